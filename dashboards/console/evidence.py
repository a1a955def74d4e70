"""What a person needs in order to answer a review question about a session that no detector has flagged.

These are plain facts of the log, each the nearest thing to the defect that it has. They are not the detectors'
evidence, since a spot check is there to find what those have missed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from stallwatch.batch.formats import abbreviated, percent
from stallwatch.dashboards.console.turns import Turn
from stallwatch.monitor.events import Call, Compaction, Event, Facts, Result, Rule, ToolDefinition, Usage
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.record import STUCK, Record
from stallwatch.monitor.text import canonical, counted, excerpt, tokens_of
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.outline import StepLine

EXAMPLES = 3
LONGEST_CALL = 90  # characters


class Fact(NamedTuple):
    """A sentence, and the steps that show it."""

    text: str
    steps: Sequence[int] = ()


@dataclass
class Log:
    """One session, of which the events are read only if a question needs them."""

    journal: Journal
    record: Record
    lines: list[StepLine]
    turns: list[Turn]

    @cached_property
    def events(self) -> dict[str, Event]:
        return {event.id: event for event in self.journal.events(self.record.session)}

    @cached_property
    def calls(self) -> list[tuple[StepLine, Call]]:
        return [(line, call) for line in self.lines if isinstance(call := self.events.get(line.call_event), Call)]

    @cached_property
    def shell_steps(self) -> set[int]:
        return {line.number for line, call in self.calls if interpret(call.tool, call.args).in_shell}


def facts_for(target: str, log: Log) -> list[Fact]:
    """A defect that has no facts of its own gets the last steps."""
    return [fact for source in _SOURCES.get(target, (_last_steps,)) for fact in source(log)]


def _repeated_calls(log: Log) -> Iterator[Fact]:
    repeated = _recurring(log.lines, lambda line: line.call)
    for lines in repeated[:EXAMPLES]:
        results = len({line.result for line in lines})
        outcome = "always with the same result" if results == 1 else f"with {results} different results"
        yield Fact(f"Ran {_quoted(lines[0])} {len(lines)} times, {outcome}.", _numbers(lines))
    if not repeated:
        yield Fact(f"No call came twice in its {counted(len(log.lines), 'step')}.")


def _repeated_failures(log: Log) -> Iterator[Fact]:
    failures = [line for line in log.lines if line.kind == "failure"]
    repeated = _recurring(failures, lambda line: line.result)
    for lines in repeated[:1]:
        yield Fact(f"Met the same failure {len(lines)} times: {lines[0].gist}", _numbers(lines))
    if not repeated:
        text = f"{counted(len(failures), 'step')} failed, and no failure came twice." if failures else "No step failed."
        yield Fact(text, _numbers(failures))


def _last_steps(log: Log) -> Iterator[Fact]:
    if last := log.lines[-EXAMPLES:]:
        yield Fact(f"It ended with {', then '.join(map(_quoted, last))}.", _numbers(last))
    else:
        yield Fact("It called no tool.")


def _looking(log: Log) -> Iterator[Fact]:
    runs = [list(run) for is_look, run in groupby(log.lines, lambda line: line.kind == "look") if is_look]
    yield Fact(f"{sum(map(len, runs))} of its {counted(len(log.lines), 'step')} only read or searched.")
    if longest := max(runs, key=len, default=None):
        calls = ", ".join(map(_quoted, longest[:EXAMPLES])) + (", …" if longest[EXAMPLES:] else ".")
        yield Fact(f"The most in a row were {len(longest)}: {calls}", _numbers(longest))
        yield from (Fact(f"Then came {_quoted(line)}.", [line.number]) for line in log.lines[longest[-1].number :][:1])


def _longest_turn(log: Log) -> Iterator[Fact]:
    steps = max((turn.steps for turn in log.turns), key=len, default=range(0))
    lines = log.lines[steps.start - 1 : steps.stop - 1]
    kinds = Counter(line.kind for line in lines)
    work = f"{counted(kinds['edit'], 'edit')}, {counted(kinds['run'], 'command')} that worked"
    yield Fact(
        f"Its longest turn took {counted(len(lines), 'step')}, with {work} and {counted(kinds['failure'], 'failure')}.",
        _numbers(lines[:1]),
    )
    if ran := [line for line in lines if line.kind == "run"][-EXAMPLES:]:
        yield Fact(f"The last that worked: {', '.join(map(_quoted, ran))}.", _numbers(ran))


def _tools(log: Log) -> Iterator[Fact]:
    used = Counter(call.tool for _, call in log.calls).most_common(2 * EXAMPLES)
    names = ", ".join(f"`{excerpt(tool, LONGEST_CALL)}` {counted(times, 'time')}" for tool, times in used)
    yield Fact(f"It called {names or 'no tool'}.")


def _shell_in_place_of_tools(log: Log) -> Iterator[Fact]:
    lines = [line for line in log.lines if line.number in log.shell_steps and line.kind in ("look", "edit")]
    if lines:
        examples = ", ".join(map(_quoted, lines[:EXAMPLES]))
        yield Fact(
            f"It read, searched or edited through the shell {counted(len(lines), 'time')}: {examples}.", _numbers(lines)
        )
    else:
        yield Fact("It never read, searched or edited through the shell.")


def _refusals(log: Log) -> Iterator[Fact]:
    lines = [line for line in log.lines if line.number not in log.shell_steps and line.kind == "failure"]
    yield from (Fact(f"{_quoted(line)} failed: {line.gist}", [line.number]) for line in lines[:EXAMPLES])
    if not lines:
        yield Fact("No call of a tool other than the shell failed.")


def _largest_results(log: Log) -> Iterator[Fact]:
    results = ((line, log.events.get(line.result_event or "")) for line in log.lines)
    sizes = [(result.size or len(result.output or ""), line) for line, result in results if isinstance(result, Result)]
    for size, line in sorted(sizes, key=lambda pair: -pair[0])[:EXAMPLES]:
        tokens = abbreviated(tokens_of(size))
        later = counted(len(log.lines) - line.number, "step")
        yield Fact(
            f"{_quoted(line)} gave one of its largest results, about {tokens} tokens, and {later} followed.",
            [line.number],
        )


def _context(log: Log) -> Iterator[Fact]:
    events = log.events.values()
    largest = max((event.context or 0 for event in events if isinstance(event, Usage)), default=0)
    times = sum(isinstance(event, Compaction) for event in events)
    compacted = f"was compacted {counted(times, 'time')}" if times else "was never compacted"
    yield Fact(
        f"Its context reached {abbreviated(largest)} tokens, and {compacted}."
        if largest
        else f"Its context {compacted}."
    )


def _rules(log: Log) -> Iterator[Fact]:
    sizes = {}
    window = 0
    for event in log.events.values():
        match event:
            case Rule():
                sizes["rule", event.name] = event.size or len(event.text)
            case ToolDefinition():
                sizes["tool", event.name] = len(canonical([event.description, event.parameters]))
            case Facts(context_window=int(stated)) | Usage(list_window=int(stated)):
                window = stated
    requests = (event.context for event in log.events.values() if isinstance(event, Usage) and event.context)
    amounts = {
        "The rules and tool definitions that its log shows take about": tokens_of(sum(sizes.values())),
        "Its first request, with all rules, tools and the prompt, had": next(requests, 0),
    }
    for words, tokens in amounts.items():
        if tokens:
            share = f", which is {percent(tokens / window)} of its window of {abbreviated(window)}" if window else ""
            yield Fact(f"{words} {abbreviated(tokens)} tokens{share}.")
    if not any(amounts.values()):
        yield Fact("Its log shows neither its rules nor the size of a request.")


def _family(log: Log) -> Iterator[Fact]:
    record = log.record
    members = log.journal.family(log.journal.root_of(record.session) or record.session)
    others = sorted((one for one in members if one.session != record.session), key=lambda one: (one.steps, one.session))
    role = "is a sub-agent, and took" if record.parent else "took"
    yield Fact(f"It {role} {counted(record.steps, 'step')}. It worked with {counted(len(others), 'other agent')}.")
    for other in others[:EXAMPLES]:
        name = "Its parent" if other.session == record.parent else "One"
        yield Fact(f"{name} took {counted(other.steps, 'step')} for “{other.asked or other.session}”.")


def _recurring(lines: Iterable[StepLine], likeness: Callable[[StepLine], Hashable]) -> list[list[StepLine]]:
    """The groups of two or more, the largest first."""
    groups = defaultdict(list)
    for line in lines:
        groups[likeness(line)].append(line)
    return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)


def _quoted(line: StepLine) -> str:
    return f"`{excerpt(line.summary, LONGEST_CALL)}`"


def _numbers(lines: Iterable[StepLine]) -> list[int]:
    return [line.number for line in lines]


_SOURCES: dict[str, Sequence[Callable[[Log], Iterator[Fact]]]] = {
    STUCK: (_repeated_calls, _repeated_failures, _last_steps),
    "ghost_context": (_context, _largest_results),
    "oversized_rules": (_rules,),
    "context_thrashing": (_context, _repeated_calls),
    "duplicate_step": (_repeated_calls,),
    "tool_call_chain": (_repeated_calls, _repeated_failures),
    "dead_step": (_looking,),
    "long_chain": (_longest_turn,),
    "wrapper_workflow": (_family, _last_steps),
    "context_coupling": (_family,),
    "inconsistent_interface": (_tools, _refusals),
    "weak_tool": (_tools, _shell_in_place_of_tools),
}
