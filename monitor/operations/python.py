"""The files that a short Python script plainly writes."""

import ast
import re
import warnings

from stallwatch.monitor.operations.action import Effects, Write

_MAY_WRITE = re.compile(r"""write_(?:text|bytes)\(|["'][war]\+?[bt]?["']\s*[,)]""")
# A script that imports no more than these does nothing but its edit.
_EDITING_MODULES = frozenset(["io", "json", "os", "pathlib", "re", "sys", "textwrap"])


def run_python(source: str, effects: Effects) -> None:
    """Notes the writes of the script, and that it executes unless it does nothing else."""
    tree = parsed(source) if _MAY_WRITE.search(source) else None  # most scripts are spared the parsing
    script = _Script(tree) if tree else None
    only_edits = False
    if script and script.files:
        effects.write(*script.writes(source))
        only_edits = script.modules <= _EDITING_MODULES
    if not only_edits:
        effects.does("run", executes=True)


def parsed(source: str | bytes) -> ast.Module | None:
    """None if it is no valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Script:
    """What a script imports, opens and writes. A text is None where it is known only when the script runs."""

    def __init__(self, tree: ast.Module) -> None:
        self.modules: set[str] = set()
        self.files: dict[str, str] = {}
        """Those that it opens for writing, with the mode of each."""
        self._variables: dict[str, str | None] = {}
        self._replacements: list[tuple[str | None, str | None]] = []
        self._written: list[str | None] = []
        self._edits_otherwise = False
        pending: list[ast.AST] = [tree]
        while pending:  # in the order of the text, so that a name has the value last given to it
            node = pending.pop()
            self._visit(node)
            pending += reversed(list(ast.iter_child_nodes(node)))

    def writes(self, source: str) -> list[Write]:
        if len(self.files) == 1 and not self._edits_otherwise:
            ((path, mode),) = self.files.items()
            text = self._written[0] if len(self._written) == 1 else None
            if text is not None:
                return [Write(path, "append" if "a" in mode else "create", new=text)]
            known = [Write(path, "replace", old, new) for old, new in self._replacements if old and new is not None]
            if known and len(known) == len(self._replacements):
                return known
        return [Write(path, "change", new=source) for path in self.files]

    def _visit(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names=names):
                self.modules.update(alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(module=module):
                self.modules.add((module or "").partition(".")[0])
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self._variables[name] = self._text(value)
            case ast.AugAssign(target=ast.Name(id=name)):
                self._variables[name] = None
            case ast.For() | ast.While() | ast.Call(func=ast.Attribute(attr="sub" | "subn" | "insert")):
                self._edits_otherwise = True
            case ast.Call(func=ast.Name(id="open"), args=[path, *rest], keywords=keywords):
                self._open(path, rest + [keyword.value for keyword in keywords if keyword.arg == "mode"])
            case ast.Call(func=ast.Attribute(value=path, attr="open"), args=rest):
                self._open(path, rest)
            case ast.Call(func=ast.Attribute(value=path, attr="write_text" | "write_bytes"), args=[text, *_]):
                self._open(path, [ast.Constant("w")])
                self._written.append(self._text(text))
            case ast.Call(func=ast.Attribute(attr="write"), args=[text]):
                self._written.append(self._text(text))
            case ast.Call(func=ast.Attribute(attr="replace"), args=[old, new, *_]):
                self._replacements.append((self._text(old), self._text(new)))
            case ast.Call(func=ast.Name(id="exec") | ast.Attribute(attr="system" | "popen")):
                self.modules.add("subprocess")

    def _open(self, path: ast.expr, rest: list[ast.expr]) -> None:
        name = self._text(path)
        mode = self._text(rest[0]) if rest else None
        if name and mode and re.fullmatch(r"[wax][bt+]*|r[bt]?\+[bt]?", mode):
            self.files[name] = mode

    def _text(self, node: ast.expr) -> str | None:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name):
                return self._variables.get(name)
            case ast.Call(func=ast.Name(id="Path") | ast.Attribute(attr="Path"), args=[inner]):
                return self._text(inner)
        return None
