"""GitHub Copilot CLI."""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.copilot_cli.log import CopilotCli

HARNESS = Harness(name="copilot-cli", formats=(CopilotCli,))
