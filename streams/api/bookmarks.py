"""Packs a log's reader for its sender to keep, so that no gateway has to. client/logs/ explains the exchange.

A bookmark is a pickle that has been in a client's hands. So it is opened only if it is authenticated, with a key that
only the journal has, and then only the engine's own classes and plain containers can come out of it.
"""

import base64
import hmac
import io
import pickle
import zlib
from functools import cached_property
from typing import Any

from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader
from stallwatch.streams.logs.files import clock
from stallwatch.streams.pipeline.checkpoints import build
from stallwatch.streams.store.journal import Journal

_MAC_BYTES = 32
_PLAIN = {
    "builtins": ("list", "dict", "set", "frozenset", "int", "float"),
    "collections": ("Counter", "OrderedDict", "defaultdict", "deque"),
    "datetime": ("datetime", "timedelta", "timezone"),
    "encodings.utf_8_sig": ("IncrementalDecoder",),
}


class Bookmarks:
    """The maker and opener of bookmarks. All gateways of one journal and one build open each other's."""

    def __init__(self, journal: Journal, intake: Intake) -> None:
        self._journal = journal
        self._shared: dict[str, Any] = {"intake": intake, "clock": clock}

    def new_reader(self, source: str) -> LogReader:
        return LogReader(source, self._shared["intake"], clock)

    def pack(self, reader: LogReader) -> str:
        buffer = io.BytesIO()
        _Packer(buffer, self._shared).dump(reader)
        body = zlib.compress(buffer.getvalue(), level=1)
        return base64.b64encode(self._mac(body) + body).decode()

    def unpack(self, bookmark: str) -> LogReader | None:
        """None if another monitor or another build has made it."""
        try:
            sealed = base64.b64decode(bookmark, validate=True)
        except ValueError:
            return None
        body = sealed[_MAC_BYTES:]
        if not hmac.compare_digest(sealed[:_MAC_BYTES], self._mac(body)):
            return None
        reader: LogReader = _Unpacker(io.BytesIO(zlib.decompress(body)), self._shared).load()
        return reader

    @cached_property
    def _key(self) -> bytes:
        """Not from the redaction key, which agents' machines have too."""
        return hmac.digest(self._journal.signals.holdout_key(), f"bookmark {build()}".encode(), "sha256")

    def _mac(self, body: bytes) -> bytes:
        return hmac.digest(self._key, body, "sha256")


class _Packer(pickle.Pickler):
    """Leaves out what each gateway has of its own. The intake holds the redaction key."""

    def __init__(self, file: io.BytesIO, shared: dict[str, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._names = {id(value): name for name, value in shared.items()}

    def persistent_id(self, value: object) -> str | None:
        return self._names.get(id(value))


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: dict[str, Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, name: str) -> Any:
        return self._shared[name]

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("stallwatch.monitor."):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"A reader's state holds {module}.{name}, which a bookmark may not.")
