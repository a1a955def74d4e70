"""Which of a repository's Python, JavaScript and TypeScript files import which."""

import ast
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from stallwatch.batch.runs.paths import Files
from stallwatch.monitor.operations.python import parsed

_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")
_NOT_OURS = ("node_modules", "site-packages", "venv", "__pycache__")
_RELATIVE_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]{1,9}["'](\.[^"'\n]{1,300})["']""")


class ImportGraph:
    """The imports among a repository's files, without direction: a file is as near to its users as to its imports."""

    def __init__(self, repository: Path) -> None:
        paths = {path for path in files_in(repository) if path.endswith((".py", *_SCRIPTS))}
        self._files = Files(paths)
        self._edges: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            source = (repository / path).read_bytes()
            imports = python_imports(path, parsed(source)) if path.endswith(".py") else _script_imports(path, source)
            for target in resolved(imports, paths) - {path}:
                self._edges[path].add(target)
                self._edges[target].add(path)

    def __bool__(self) -> bool:
        return bool(self._edges)

    def nearest(self, visited: Iterable[str], count: int) -> list[str]:
        """Unvisited files by distance to the visited ones, then by the number of ways there."""
        ring = {max(known, key=len) for path in visited if (known := self._files.matching(path))}
        reached = set(ring)
        found: list[str] = []
        while ring and len(found) < count:
            ways = Counter(other for path in ring for other in self._edges.get(path, ()) if other not in reached)
            found += sorted(ways, key=lambda path: (-ways[path], path))
            ring = set(ways)
            reached |= ring
        return found[:count]


def files_in(repository: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(repository):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_OURS]
        files = (Path(parent, name) for name in names)
        yield from (file.relative_to(repository).as_posix() for file in files if file.is_file())


def resolved(imports: Iterable[list[str]], paths: Container[str]) -> set[str]:
    """The files that the imports mean: for each, the first of its spellings that exists."""
    found = (next((name for name in spellings if name in paths), None) for spellings in imports)
    return set(filter(None, found))


def python_imports(path: str, tree: ast.Module | None) -> Iterator[list[str]]:
    """For each import, the files that it may mean, the likeliest first."""
    if tree is None:
        return
    folders = path.split("/")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            module = node.module or ""
            level = node.level
        elif isinstance(node, ast.Import):
            module = ""
            level = 0
        else:
            continue
        roots = ["/".join(folders[: len(folders) + 1 - level])] if level else ["", "src", "lib", "/".join(folders)]
        for alias in node.names:
            names = [name.replace(".", "/").strip("/") for name in (f"{module}.{alias.name}", module)]
            stems = [posixpath.join(root, name).rstrip("/") for name in names for root in roots if name or level]
            yield [stem + ending for stem in stems for ending in (".py", "/__init__.py")]


def _script_imports(path: str, source: bytes) -> Iterator[list[str]]:
    for name in _RELATIVE_IMPORT.findall(source.decode(errors="replace")):
        stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), name)).removesuffix(".js")
        yield [stem, *(stem + index + ending for index in ("", "/index") for ending in _SCRIPTS)]
