"""The runners. Any name that is not a built-in's is a command."""

from pkgutil import resolve_name

from stallwatch.batch.attribution.protocol import Runner
from stallwatch.batch.attribution.runners.command import CommandRunner
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.batch.runs.trajectory import Trajectory

__all__ = ["BUILT_IN", "NotReplayable", "Setup", "runner_for"]

# Each is a module in this folder and a class in it, which is made from a `Trajectory` and a `Setup`.
BUILT_IN = {
    "mini-swe-agent": "mini_swe_agent:MiniSweAgentRunner",
    "claude-code": "claude_code:ClaudeCodeRunner",
}


def runner_for(trajectory: Trajectory, name: str, setup: Setup) -> Runner:
    """Starts nothing. Raises NotReplayable if a built-in runner could not restore the session."""
    if name not in BUILT_IN:
        return CommandRunner(trajectory, name)
    runner: Runner = resolve_name(f"{__package__}.{BUILT_IN[name]}")(trajectory, setup)
    return runner
