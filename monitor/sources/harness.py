"""What there is to know about a harness. Each folder in harnesses/ fills this in, and registry.py lists them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from stallwatch.monitor.events import Call
from stallwatch.monitor.sources.readers.base import Format, Json
from stallwatch.monitor.sources.replies import ReplyDialect


@dataclass(frozen=True)
class Hooks:
    """A harness's hooks: what they tell, and what they obey. client/connect/harnesses/ installs ours."""

    translate: Callable[[Json], Iterator[Json]]
    """Turns one payload into drafts, as hooks.py describes."""
    replies: ReplyDialect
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
    """A first line is worth parsing only if one of these keys stands near the start. Each is a regular expression."""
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
