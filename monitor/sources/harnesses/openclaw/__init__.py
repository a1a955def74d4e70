"""OpenClaw. Its sessions are in Pi's format, so the code in that folder reads them.

Newer versions keep them in a database, which streams/logs/containers/openclaw_database.py reads.
"""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.pi.hooks import HOOKS

HARNESS = Harness(name="openclaw", hooks=HOOKS, shell_tool="exec")
