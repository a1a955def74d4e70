"""mini-swe-agent's trajectory file, which alone holds the exact messages and the run's settings."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from stallwatch.monitor.text import json_text

Json = dict[str, Any]


def mini_log(source: Path) -> Any:
    """None if it is gone, or is no JSON."""
    try:
        content = source.read_bytes() if source.is_file() else b""
        return json.loads(json_text(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content))
    except (OSError, ValueError, EOFError, RecursionError, zlib.error):
        return None
