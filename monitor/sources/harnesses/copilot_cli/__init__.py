"""GitHub Copilot CLI."""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.copilot_cli.hooks import HOOKS
from stallwatch.monitor.sources.harnesses.copilot_cli.log import CopilotCli

HARNESS = Harness(name="copilot-cli", formats=(CopilotCli,), hooks=HOOKS)
