"""mini-swe-agent.

What needs input or output lies outside the engine: client/adapters/mini_swe_agent.py reports a live run, and
batch/attribution/runners/mini_swe_agent.py replays a session.
"""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.mini_swe_agent.log import MiniSweAgent

HARNESS = Harness(name="mini-swe-agent", formats=(MiniSweAgent,), usual_steps=36)
