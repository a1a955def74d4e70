"""Programs that show, filter, list and search files."""

import re
from itertools import pairwise, takewhile

from stallwatch.monitor.operations.action import Read
from stallwatch.monitor.operations.invocation import Invocation, Stream, has, split_options, values
from stallwatch.monitor.operations.sed import UNKNOWN_LINES, Span

MOST_READS = 64  # of one program; they multiply along a pipeline
_GREP_VALUED = "e f A B C m regexp file context after-context before-context max-count include exclude exclude-dir"
_RIPGREP_VALUED = _GREP_VALUED + " g t T glob iglob type max-depth"


def lines(call: Invocation, files: list[str], spans: list[Span]) -> Stream:
    """These spans of the files, or else of the input."""
    sources = [Read(path, 1) for path in files[:MOST_READS] if path != "-"]
    if not sources:
        sources = list(call.stdin.reads)
        if len(sources) > 1:  # we do not know where one ends and the next begins
            spans = [UNKNOWN_LINES]
    parts = (_part(source, span) for source in sources for span in spans[:MOST_READS])
    return Stream(reads=tuple(part for part in parts if part)[:MOST_READS])


def _part(read: Read, span: Span) -> Read | None:
    """The span counts from the first line of the read. None if it lies beyond the last."""
    if read.first is None or span.first is None:
        return Read(read.path)
    offset = read.first - 1
    first = offset + span.first
    last = read.last
    if span.last is not None and (last is None or offset + span.last < last):
        last = offset + span.last
    if last is not None and last < first:
        return None
    return Read(read.path, first, last)


def cat(call: Invocation) -> Stream:
    files = call.operands("b w s v" if call.name == "nl" else "")
    if files in ([], ["-"]):
        return call.stdin
    return lines(call, files, [Span(1, None)])


def head_or_tail(call: Invocation) -> Stream:
    options, files = split_options(_with_counts_spelled_out(call.args), ("n", "c", "lines", "bytes"))
    counts = values(options, "n lines") or ["10"]
    count = re.fullmatch(r"(?P<from_start>\+?)(?P<number>\d{1,9})", counts[-1])
    if not count or has(options, "c bytes"):
        return lines(call, files, [UNKNOWN_LINES])
    number = max(int(count["number"]), 1)
    if call.name == "head":
        return lines(call, files, [Span(1, number)])
    if count["from_start"]:
        return lines(call, files, [Span(number, None)])
    match call.stdin.reads:
        case [Read(path, int(first), int(last))] if not files:  # as in `head -20 a | tail -5`
            return Stream(reads=(Read(path, max(first, last - number + 1), last),))
    return lines(call, files, [UNKNOWN_LINES])


def _with_counts_spelled_out(args: list[str]) -> list[str]:
    """`head -5` is short for `head -n5`."""
    words = []
    for before, word in pairwise(["", *args]):
        is_bare_count = word.startswith("-") and word[1:].isdigit() and before not in ("-n", "-c")
        words.append(f"-n{word[1:]}" if is_bare_count else word)
    return words


def transform(call: Invocation) -> Stream:
    """Without knowing each such program's options, we take the operands that look like files."""
    operands = call.operands()
    if call.name in ("jq", "yq"):
        operands = operands[1:]  # the first is the filter
    files = [word for word in operands if re.search(r"\w[./]\w", word)]
    return lines(call, files, [UNKNOWN_LINES])


def listing(call: Invocation) -> None:
    paths = call.operands("L I" if call.name == "tree" else "")
    if not paths and call.name in ("ls", "tree"):
        paths = ["."]
    call.effects.does("list", *paths)


def grep(call: Invocation) -> None:
    options, operands = call.options(_RIPGREP_VALUED if call.name == "rg" else _GREP_VALUED)
    if "files" in options:
        call.effects.does("list", *(operands or ["."]))
        return
    patterns = values(options, "e regexp f")
    if not patterns and operands:
        patterns.append(operands.pop(0))
    pattern = "|".join(patterns)
    paths = operands or [read.path for read in call.stdin.reads]
    if paths:
        call.effects.search(pattern, *paths)
    elif call.effects.seen and not has(options, "v invert-match"):  # among the files that were just listed or found
        call.effects.search(pattern)
    elif call.name in ("rg", "ag", "ack", "git grep") or has(options, "r R recursive"):
        call.effects.search(pattern, ".")


def fd(call: Invocation) -> None:
    pattern, *paths = call.operands("e t d E") or [""]
    call.effects.search(pattern, *(paths or ["."]))


def find(call: Invocation) -> None:
    folders = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), call.args)) or ["."]
    wanted = [name for test, name in pairwise(call.args) if re.fullmatch("-i?(name|path|regex)", test)]
    if wanted:
        call.effects.search("|".join(wanted), *folders)
    else:
        call.effects.does("list", *folders)
