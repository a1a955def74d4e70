"""Stand-ins for `json` and `contextlib`, for the modules that every hook call loads.

Those two import `re`, `enum`, `functools` and `collections`, which takes half as long again as the interpreter's start.
So the C functions behind `json` are called directly. Whatever they do not take goes to `json` itself.
"""

from __future__ import annotations

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from typing import Any


class _Defaults:
    """The options of `json.loads`, as its scanner asks for them."""

    strict = True
    object_hook = None
    object_pairs_hook = None
    parse_float = float
    parse_int = int
    parse_constant = float


def loads(text: str | bytes) -> Any:
    try:
        import _json

        plain = (text if isinstance(text, str) else text.decode()).strip(" \t\r\n")
        value, end = _json.make_scanner(_Defaults)(plain, 0)  # type: ignore[arg-type]
        if end == len(plain):
            return value
    except Exception:  # noqa: BLE001, S110 - `json` raises it again, in its own words
        pass
    import json

    return json.loads(text)


def dumps(value: object) -> str:
    try:
        import _json

        encoder = _json.make_encoder({}, _refuse, _json.encode_basestring_ascii, None, ": ", ", ", False, False, True)
        return "".join(encoder(value, 0))
    except Exception:  # noqa: BLE001 - as above
        import json

        return json.dumps(value)


def _refuse(value: object) -> None:
    raise TypeError(value)


class suppress:
    """As `contextlib.suppress`."""

    def __init__(self, *kinds: type[BaseException]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        return kind is not None and issubclass(kind, self._kinds)
