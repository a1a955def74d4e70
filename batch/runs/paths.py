"""The files that a step opens, and those that a text names."""

import re
from collections.abc import Iterable

from stallwatch.monitor.operations import Action
from stallwatch.monitor.operations.action import WHOLE_TREE

_ENDINGS = (
    "py pyi pyx js jsx mjs cjs ts tsx vue svelte go rs java kt scala c h cc cpp hpp cs rb php swift m lua sh sql r jl "
    "ex exs erl hs ml html css scss md rst txt json yaml yml toml ini cfg xml proto tf gradle mod lock"
)
_WORD = re.compile(r"[\w@+./-]{3,300}")
_PATH = re.compile(rf"(?:\.{{0,2}}/)?(?:[\w@+.-]+/)*[\w.-]*\w\.(?:{'|'.join(_ENDINGS.split())})")


def named_in(text: str) -> list[str]:
    r"""In the order of their first mention.

    >>> named_in('File "/app/cart.py", line 3\n./lib/tax.py:7: import os.path  # see https://example.org/a.html')
    ['/app/cart.py', 'lib/tax.py']
    """
    words = (word.rstrip(".") for word in _WORD.findall(text) if "." in word)
    return list(dict.fromkeys(word.removeprefix("./") for word in words if _PATH.fullmatch(word)))


def opened_by(action: Action) -> list[str]:
    """Read, or changed. A file that the step makes was not there to be opened."""
    changed = (write.path for write in action.writes if write.kind in ("replace", "change", "append"))
    paths = [*(read.path for read in action.reads), *changed]
    return [path for path in dict.fromkeys(paths) if path != WHOLE_TREE]


def relative(path: str, folder: str | None) -> str:
    """
    >>> relative("/app/src/cart.py", "/app"), relative("/apple/cart.py", "/app")
    ('src/cart.py', '/apple/cart.py')
    """
    return path.removeprefix(folder.replace("\\", "/").rstrip("/") + "/") if folder else path


def is_scratch(path: str) -> bool:
    """For a path that is `relative` to the project: it lies outside, and is for a trial or the harness's own plans."""
    return path.startswith(("/tmp/", "/private/tmp/", "/var/folders/")) or "/.claude/plans/" in path


def same_file(first: str, second: str) -> bool:
    """Outputs name files from whichever folder the command ran in, so one name may be the end of the other.

    >>> same_file("/app/src/cart.py", "src/cart.py"), same_file("/app/src/cart.py", "art.py")
    (True, False)
    """
    return first == second or first.endswith(f"/{second}") or second.endswith(f"/{first}")


class Files:
    """A set of files, under any of their names."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._by_name: dict[str, set[str]] = {}
        self.update(paths)

    def update(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._by_name.setdefault(path.rpartition("/")[2], set()).add(path)

    def matching(self, path: str) -> list[str]:
        return sorted(known for known in self._by_name.get(path.rpartition("/")[2], ()) if same_file(path, known))

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and bool(self.matching(path))
