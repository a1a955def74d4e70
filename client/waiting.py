"""How long a server asks its clients to wait."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. HTTP also allows a date, and the model APIs have a header in milliseconds.

    >>> [retry_after({"retry-after": value}) for value in ("7", "Mon, 05 Jan 2015 09:00:00 GMT", "soon", "nan", "-1")]
    [7.0, 0.0, None, None, None]
    >>> retry_after({"retry-after": "1", "retry-after-ms": "250"})
    0.25
    """
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
