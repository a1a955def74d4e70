"""The runners. Any name that is not a built-in's is a command."""

from collections.abc import Callable

from stallwatch.batch.scae.protocol import Runner
from stallwatch.batch.scae.run import Run
from stallwatch.batch.scae.runners.claude_code import ClaudeCode
from stallwatch.batch.scae.runners.command import Command
from stallwatch.batch.scae.runners.mini_swe_agent import MiniSweAgent
from stallwatch.batch.scae.runners.setup import NotReplayable, Setup

__all__ = ["BUILT_IN", "NotReplayable", "Setup", "runner_for"]

BUILT_IN: dict[str, Callable[[Run, Setup], Runner]] = {
    "mini-swe-agent": MiniSweAgent,
    "claude-code": ClaudeCode,
}


def runner_for(run: Run, name: str, setup: Setup) -> Runner:
    """Starts nothing. Raises NotReplayable if a built-in runner could not restore the session."""
    return BUILT_IN[name](run, setup) if name in BUILT_IN else Command(run, name)
