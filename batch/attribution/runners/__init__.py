"""The runners. Any name that is not a built-in's is a command."""

from pkgutil import resolve_name

from stallwatch.batch.attribution.protocol import Runner
from stallwatch.batch.attribution.runners.command import CommandRunner
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.batch.runs.trajectory import Trajectory

__all__ = ["BUILT_IN", "NotReplayable", "Setup", "runner_for", "runner_of", "why_not_replayable"]

# Each is a module in this folder and a class in it, which is made from a `Trajectory` and a `Setup`.
BUILT_IN = {
    "mini-swe-agent": "mini_swe_agent:MiniSweAgentRunner",
    "claude-code": "claude_code:ClaudeCodeRunner",
    "codex": "codex:CodexRunner",
}


def runner_for(trajectory: Trajectory, name: str, setup: Setup) -> Runner:
    """Starts nothing. Raises NotReplayable if a built-in runner could not restore the session."""
    if name not in BUILT_IN:
        return CommandRunner(trajectory, name)
    runner: Runner = resolve_name(f"{__package__}.{BUILT_IN[name]}")(trajectory, setup)
    return runner


def runner_of(trajectory: Trajectory) -> str | None:
    """The built-in runner for the session's harness."""
    harness: str | None = trajectory.facts.get("harness")
    return harness if harness in BUILT_IN else None


def why_not_replayable(trajectory: Trajectory) -> str | None:
    """None if a built-in runner can replay the session, given its files, a check and a model. It only reads the log."""
    name = runner_of(trajectory)
    if name is None:
        return f"no built-in runner replays its harness, {trajectory.facts.get('harness') or 'which is unknown'}"
    if not trajectory.steps:
        return "it has no steps"
    try:
        resolve_name(f"{__package__}.{BUILT_IN[name]}").check_log(trajectory)
    except NotReplayable as refusal:
        return refusal.because
    return None
