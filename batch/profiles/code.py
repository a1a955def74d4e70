"""A Python file's callables and imports. A callable is a function or method, with all that is nested in it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

from stallwatch.batch.attribution.imports import python_imports
from stallwatch.monitor.operations.python import parsed

Function = ast.FunctionDef | ast.AsyncFunctionDef
_BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.Assert, ast.match_case)


@dataclass(frozen=True)
class Module:
    """What the indicators need of one Python file."""

    texts: dict[str, bytes]
    """Of each callable, by its dotted name. A property's getter and setter are one."""
    masses: dict[str, float]
    imports: list[list[str]]

    @classmethod
    def of(cls, path: str, source: bytes) -> "Module | None":
        r"""Mass is cyclomatic complexity times the root of the lines, without blanks, comments and the docstring.

        >>> Module.of("a.py", b"def f(x):\n  'Doc'\n  if x and x > 1:\n\n    return 1\n  return 0\n").masses
        {'f': 6.0}
        """
        tree = parsed(source)
        if not tree:
            return None
        lines = source.splitlines()
        texts: dict[str, bytes] = defaultdict(bytes)
        masses: dict[str, float] = defaultdict(float)
        for name, function in _callables(tree):
            first = min(node.lineno for node in (function, *function.decorator_list))
            texts[name] += b"\n".join(lines[first - 1 : function.end_lineno])
            masses[name] += _complexity(function) * sqrt(_source_lines(function, lines))
        return cls(dict(texts), dict(masses), list(python_imports(path, tree)))


def _callables(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif not isinstance(node, ast.expr):
            yield from _callables(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)


def _complexity(function: Function) -> int:
    paths = 1
    for node in ast.walk(function):
        if isinstance(node, _BRANCHES):
            paths += 1
        elif isinstance(node, ast.BoolOp):
            paths += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            paths += 1 + len(node.ifs)
    return paths


def _source_lines(function: Function, lines: list[bytes]) -> int:
    code = _line_numbers(function)
    if ast.get_docstring(function):
        code -= _line_numbers(function.body[0])
    return sum(lines[number - 1].strip()[:1] not in (b"", b"#") for number in code | {function.lineno})


def _line_numbers(node: ast.stmt) -> set[int]:
    return set(range(node.lineno, (node.end_lineno or node.lineno) + 1))
