"""Sends what is new in one session's logs."""

import gzip
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from stallwatch.client.connect import files
from stallwatch.client.connect.installation import Installation
from stallwatch.client.errors import UserError
from stallwatch.client.logs.files import Log, Piece, Version, version_of
from stallwatch.client.logs.redaction import LineRedactor
from stallwatch.client.logs.sessions import NotedSession
from stallwatch.client.transport import Json, request

ROUTE = "/v1/log-lines"
PATIENCE = 30.0  # seconds for one request
_STALE_BOOKMARK = 409
_REFUSED = (400, 413, 415, 422)
_HEADERS = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}


@dataclass
class _Progress:
    """How far one log has been sent. The parts belong together, so they are stored in one step."""

    position: Any = None
    bookmark: str | None = None
    exposing_calls: dict[str, int] = field(default_factory=dict)
    signature: str | None = None
    """Of the log's files, when all was sent."""
    problem: str | None = None
    """The first cause for which the monitor has left out a part."""
    refusal: str | None = None
    """Why the rest is not read. It is offered again when the log changes."""


class _StaleBookmark(OSError):
    """The monitor cannot go on from the bookmark."""


class Sender:
    """The sender of a session's logs. Hold the session's lock while it sends."""

    def __init__(self, connection: Mapping[str, Any], harness: Installation, session: NotedSession) -> None:
        self._connection = connection
        self._harness = harness
        self._session = session

    def send(self, deadline: float) -> None:
        """Sends all that is new. Raises OSError if the monitor does not take it by then."""
        for log, version, progress in list(self._changed()):
            try:
                self._send_log(log, version, progress, deadline)
            except _StaleBookmark:
                self._send_log(log, version, _Progress(), deadline)

    def has_log(self) -> bool:
        return any(map(version_of, self._logs()))

    def is_behind(self) -> bool:
        return any(self._changed())

    def refusals(self) -> list[tuple[Path, str]]:
        """The logs that cannot be read, each with the reason."""
        return [(log.path, reason) for log in self._logs() if (reason := self._progress_of(log).refusal)]

    def problems(self) -> list[str]:
        """A sentence for each log of which a part was left out."""
        causes = ((log.path, self._progress_of(log).problem) for log in self._logs())
        return [f"A part of {path} was not read: {cause.rstrip('.')}." for path, cause in causes if cause]

    def _logs(self) -> Iterator[Log]:
        """Those in a connected folder. Under `run`, the command may have chosen any."""
        folders = [Path(os.path.realpath(folder)) for folder in self._connection["logs"]]
        named = Path(self._session.log) if self._session.log else None
        for log in self._harness.session_logs(self._session.id, named, folders[0]):
            if self._connection.get("run") or any(map(log.path.is_relative_to, folders)):
                yield log

    def _changed(self) -> Iterator[tuple[Log, Version, _Progress]]:
        for log in self._logs():
            progress = self._progress_of(log)
            if (version := version_of(log)) and version.signature != progress.signature:
                yield log, version, progress

    def _send_log(self, log: Log, version: Version, progress: _Progress, deadline: float) -> None:
        progress.refusal = None
        try:
            for piece in log.pieces(progress.position):
                progress = self._send_piece(log, piece, _Progress() if piece.is_first else progress, deadline)
                self._save(log, progress)
        except UserError as refusal:
            progress.refusal = str(refusal)
        except PermissionError:
            progress.refusal = "It may not be read."
        progress.signature = version.signature
        self._save(log, progress)

    def _send_piece(self, log: Log, piece: Piece, before: _Progress, deadline: float) -> _Progress:
        after = _Progress(piece.position, before.bookmark, dict(before.exposing_calls), problem=before.problem)
        redactor = LineRedactor(self._connection["key"], after.exposing_calls)
        lines = [clean for line in piece.lines for clean in redactor.redacted(line)]
        if not lines:
            return after
        version = version_of(log)  # now, since it may have grown while it was read
        head = {"source": str(log.path), "written": version and version.written, "bookmark": before.bookmark}
        status, answer = _post(self._connection, head, lines, min(PATIENCE, deadline - time.monotonic()))
        match answer:
            case {"bookmark": str(bookmark), "problems": list(problems)} if status == 200:
                after.problem = after.problem or next(iter(problems), None)
                after.bookmark = bookmark
                return after
        if status == _STALE_BOOKMARK:
            raise _StaleBookmark
        if status in _REFUSED:
            raise UserError((answer or {}).get("detail") or f"The answer was HTTP {status}.")
        raise OSError(f"HTTP {status}")

    def _progress_of(self, log: Log) -> _Progress:
        try:
            return _Progress(**json.loads(self._file_of(log).read_bytes())["progress"])
        except (OSError, ValueError, TypeError, KeyError):
            return _Progress()

    def _save(self, log: Log, progress: _Progress) -> None:
        files.write_json(self._file_of(log), {"v": 1, "progress": asdict(progress)})

    def _file_of(self, log: Log) -> Path:
        return Path(self._session.folder, f"sent-{hashlib.sha256(os.fsencode(log.path)).hexdigest()[:16]}.json")


def probe(connection: Mapping[str, Any], seconds: float = 3.0) -> int | None:
    """The status with which the monitor answers a log without lines. None if it does not."""
    try:
        return _post(connection, {"source": "doctor"}, [], seconds)[0]
    except OSError:
        return None


def _post(connection: Mapping[str, Any], head: Any, lines: list[bytes], seconds: float) -> tuple[int, Json | None]:
    if seconds <= 0:
        raise TimeoutError("no time is left")
    body = b"\n".join([json.dumps({"v": 1, **head}).encode(), *lines, b""])
    return request(connection["url"] + ROUTE, connection["token"], gzip.compress(body, 1), seconds, _HEADERS)
