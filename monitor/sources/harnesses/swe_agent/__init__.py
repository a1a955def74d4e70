"""SWE-agent."""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.swe_agent.log import SweAgent

HARNESS = Harness(name="swe-agent", formats=(SweAgent,))
