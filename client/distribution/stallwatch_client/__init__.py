"""The package `stallwatch_client`, which holds the client as `stallwatch/client`, and has its command.

A .pth file puts this folder on Python's path. Its `stallwatch` has no __init__.py, so the whole product comes first
wherever that is installed too.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def main() -> None:
    sys.path.append(os.path.dirname(__file__))  # .pth files are not read after `pip install --target`
    package = find_spec("stallwatch")
    has_whole_product = package is not None and package.origin is not None
    import_module("stallwatch.cli" if has_whole_product else "stallwatch.client.cli").main()
