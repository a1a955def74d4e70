"""OpenHands, from before and after its SDK.

What needs input or output lies outside the engine: openhands_events.py and openhands_folder.py in
streams/logs/containers/ read its folders of events, and client/adapters/openhands_sdk.py reports a live run.
"""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.openhands.log import OpenHands
from stallwatch.monitor.sources.harnesses.openhands.sdk_log import OpenHandsSdk

HARNESS = Harness(name="openhands", formats=(OpenHands, OpenHandsSdk))
