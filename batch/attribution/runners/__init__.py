"""The runners. Any name that is not a built-in's is a command."""

from collections.abc import Callable

from stallwatch.batch.attribution.protocol import Runner
from stallwatch.batch.attribution.run import Run
from stallwatch.batch.attribution.runners.claude_code import ClaudeCodeRunner
from stallwatch.batch.attribution.runners.command import CommandRunner
from stallwatch.batch.attribution.runners.mini_swe_agent import MiniSweAgentRunner
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup

__all__ = ["BUILT_IN", "NotReplayable", "Setup", "runner_for"]

BUILT_IN: dict[str, Callable[[Run, Setup], Runner]] = {
    "mini-swe-agent": MiniSweAgentRunner,
    "claude-code": ClaudeCodeRunner,
}


def runner_for(run: Run, name: str, setup: Setup) -> Runner:
    """Starts nothing. Raises NotReplayable if a built-in runner could not restore the session."""
    return BUILT_IN[name](run, setup) if name in BUILT_IN else CommandRunner(run, name)
