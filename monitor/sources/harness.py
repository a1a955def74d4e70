"""What there is to know about a harness. Each folder in harnesses/ fills this in, and registry.py lists them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stallwatch.monitor.events import Call
from stallwatch.monitor.sources.readers.base import Format, Json
from stallwatch.monitor.sources.replies import ReplyDialect

HOOK_TIMEOUT = 10  # seconds; only a backstop, since the forwarder has its own deadline
HOLD_TIMEOUT = 600  # seconds for which a pause may hold one call, before it is denied and the model is asked again
COMMON_HOOKS = {
    "SessionStart": HOOK_TIMEOUT,
    "UserPromptSubmit": HOOK_TIMEOUT,
    "PermissionRequest": HOOK_TIMEOUT,
    "PostToolUse": HOOK_TIMEOUT,
    "SubagentStart": HOOK_TIMEOUT,
    "SubagentStop": HOOK_TIMEOUT,
    "PostCompact": HOOK_TIMEOUT,
    "Stop": HOOK_TIMEOUT,
    "PreToolUse": HOLD_TIMEOUT,
    "SessionEnd": 3,  # not every harness allows more
}
"""The hooks that several harnesses have under the same names, with their time-outs in seconds."""


class Place(NamedTuple):
    """A path on the user's machine: `path` below the folder that `variable` names, or else below `default`."""

    variable: str
    default: str
    path: str
    name_variable: str | None = None
    """A variable that, if it is set, replaces the last part of `path`."""


@dataclass(frozen=True)
class Installation:
    """Where `stallwatch connect` puts our hooks and finds the logs, and what `doctor` looks at."""

    aliases: tuple[str, ...]
    """Other names that a user may type."""
    hooks_file: Place
    logs: Place
    timeouts: Mapping[str, int] = field(default_factory=dict)
    """The hooks that we add to its JSON settings, each with its time-out in the harness's own unit."""
    allows_comments: bool = False
    """Its settings may have comments, though they are JSON."""
    plugin: str | None = None
    """The file in `stallwatch.client` that is installed as `hooks_file`, if the harness takes a plugin instead."""
    archive: str | None = None
    """The folder beside `logs` into which it moves a log, perhaps before we have read its end."""
    project_folder: str | None = None
    """The folder of a project's own settings, if `disableAllHooks` there or in `hooks_file` switches our hooks off."""
    off_variables: tuple[str, ...] = ()
    """The environment variables that switch our hooks off."""
    first_step: str | None = None
    """A sentence on what the user must do after `connect`, before the hooks run."""


@dataclass(frozen=True)
class Hooks:
    """A harness's hooks: what they tell, what they obey, and how ours are installed."""

    translate: Callable[[Json], Iterator[Json]]
    """Turns one payload into drafts, as hooks.py describes."""
    replies: ReplyDialect
    installation: Installation
    nests_subagent_calls: bool = False
    """Where they give no call ids, they report a sub-agent's calls as its parent's, within the call that started it."""


class Telemetry(NamedTuple):
    """How a harness's OpenTelemetry records are known and translated."""

    marks: tuple[str, ...]
    """How a record's scope or name begins. Users rename the service, so that is no mark."""
    translator: str
    """As `module:function`. It is only named here, since it needs protobuf, which is slow to import."""


class Header(NamedTuple):
    """What the first line of a file says of it."""

    session: str
    is_stream: bool
    """The file is printed output, which is best read after the log that it repeats."""


class RunFiles(NamedTuple):
    """How the files that hold parts or copies of one run are known, before they are read."""

    header_keys: tuple[str, ...]
    """A first line is worth parsing only if one of these keys stands near the start."""
    read_header: Callable[[object], Header | None]
    session_in_log: re.Pattern[bytes] | None = None
    """Finds the session's id in a log that has no header."""


@dataclass(frozen=True)
class Harness:
    """A program that runs a coding agent. It needs only a name; the rest says what stallwatch can do with it."""

    name: str
    """As in a session's `harness`."""
    formats: tuple[type[Format], ...] = ()
    """Its logs, in the order in which they are tried."""
    run_files: RunFiles | None = None
    hooks: Hooks | None = None
    telemetry: Telemetry | None = None
    usual_steps: int | None = None
    """The median of a passing run's longest turn, in the corpus of docs/benchmarks.md."""
    time_limit: Callable[[Call], float | None] = lambda call: None
    """Gives the seconds after which the harness breaks a call off, if they are known."""
    shell_tool: str = "bash"
    """The tool with which its agent runs a command."""
