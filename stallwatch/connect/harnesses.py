"""Where each harness keeps its hooks and its logs, and which of its events we want."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from stallwatch.connect import switches
from stallwatch.connect.hooks import Hooks, JsonHooks, Plugin
from stallwatch.monitor.errors import UserError

TIMEOUT = 10  # seconds; only a backstop, since the forwarder has its own deadline
HOLD = 600  # seconds for which a pause may hold one call, before it is denied and the model is asked again


@dataclass(frozen=True)
class Harness:
    """A coding agent that takes hooks."""

    name: str
    aliases: tuple[str, ...]
    hooks: Hooks
    file: Callable[[], Path]
    logs: Callable[[], Path]
    switched_off: Callable[[Path, Path], Iterable[str]] = lambda file, folder: ()
    """What keeps the hooks in `file` from running in `folder`. Codex is asked instead."""


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _timeouts(events: str, timeout: int = TIMEOUT) -> dict[str, int]:
    return dict.fromkeys(events.split(), timeout)


_COMMON = _timeouts("SessionStart UserPromptSubmit PostToolUse SubagentStart SubagentStop PostCompact Stop")
_COMMON |= _timeouts("PreToolUse", HOLD)
_COMMON |= _timeouts("SessionEnd", 3)  # Codex allows no more

HARNESSES = (
    Harness(
        "claude-code",
        ("claude",),
        # An edit whose old text is missing fires only PostToolBatch.
        JsonHooks(_COMMON | _timeouts("PostToolUseFailure PostToolBatch Notification")),
        file=lambda: _folder("CLAUDE_CONFIG_DIR", "~/.claude") / "settings.json",
        logs=lambda: _folder("CLAUDE_CONFIG_DIR", "~/.claude") / "projects",
        switched_off=switches.claude_code,
    ),
    Harness(
        "codex",
        ("codex-cli",),
        JsonHooks(_COMMON | _timeouts("Interrupt", 3)),
        file=lambda: _folder("CODEX_HOME", "~/.codex") / "hooks.json",
        logs=lambda: _folder("CODEX_HOME", "~/.codex") / "sessions",
    ),
    Harness(
        "gemini-cli",
        ("gemini",),
        JsonHooks(
            _timeouts("SessionStart BeforeAgent AfterTool AfterAgent SessionEnd", TIMEOUT * 1000)
            | _timeouts("BeforeTool", HOLD * 1000),
            allows_comments=True,
        ),
        file=lambda: _folder("GEMINI_CLI_HOME", "~") / ".gemini/settings.json",
        logs=lambda: _folder("GEMINI_CLI_HOME", "~") / ".gemini/tmp",
        switched_off=switches.gemini_cli,
    ),
    Harness(
        "opencode",
        ("open-code",),
        Plugin(),
        file=lambda: _folder("XDG_CONFIG_HOME", "~/.config") / "opencode/plugins/stallwatch.js",
        logs=lambda: (
            _folder("XDG_DATA_HOME", "~/.local/share") / "opencode" / (os.getenv("OPENCODE_DB") or "opencode.db")
        ),
        switched_off=switches.opencode,
    ),
    Harness(
        "qoder",
        ("qoder-cli", "qodercli"),
        JsonHooks(_COMMON | _timeouts("PostToolUseFailure Notification")),
        file=lambda: _folder("QODER_CONFIG_DIR", "~/.qoder") / "settings.json",
        logs=lambda: _folder("QODER_CONFIG_DIR", "~/.qoder") / "projects",
        switched_off=switches.qoder,
    ),
)


def named(name: str) -> Harness:
    for harness in HARNESSES:
        if name.lower().replace("_", "-") in (harness.name, *harness.aliases):
            return harness
    known = ", ".join(harness.name for harness in HARNESSES)
    raise UserError(f"There are no hooks for `{name}`; choose one of {known}, or use the SDK.")
