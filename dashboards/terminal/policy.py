"""The reports of `policy`. They are put together here, since `dashboards` may not import `batch`."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Group
from rich.table import Column
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, dollars
from stallwatch.batch.policy.holdout import FEWEST, SHARES, Difference, HoldoutComparison
from stallwatch.batch.policy.rehearsal import Rehearsal
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import text
from stallwatch.monitor.text import counted

_NAMES = {
    "recovered": "left the loop",
    "passed": "passed the task",
    "steps": "steps from then on",
    "tokens": "tokens from then on",
    "usd": "dollars from then on",
}
_STYLES = {"better": "green", "worse": "bold red", "too few to tell": "dim"}


def show_rehearsals(rehearsals: Sequence[Rehearsal], mode: str) -> None:
    touched = [rehearsal for rehearsal in rehearsals if rehearsal.signals]
    screen.show(screen.paragraphs([*map(_rehearsal, touched), _tally(rehearsals, mode)]))


def show_comparisons(comparisons: Sequence[HoldoutComparison]) -> None:
    screen.show(screen.paragraphs(map(_comparison, comparisons)))


def _rehearsal(rehearsal: Rehearsal) -> Group:
    about = [counted(rehearsal.steps, "step"), rehearsal.outcome, rehearsal.source]
    heading = Text.assemble(text(rehearsal.session, "bold"), text(f"  {', '.join(filter(None, about))}", "dim"))
    table = screen.table(Column("step", justify="right"), Column("signal"), Column("rule"), Column(overflow="fold"))
    for signal in rehearsal.signals:
        said = f"“{signal.text}”" if signal.text else signal.why
        table.add_row(str(signal.step), signal.action, text(signal.rule), text(said))
    return Group(heading, screen.indented(table))


def _tally(rehearsals: Sequence[Rehearsal], mode: str) -> Text:
    reached = Counter(action for r in rehearsals for action in {signal.action for signal in r.signals})
    counts = [
        f"{action} {reached[action]:,}" for action in ("notify", "nudge", "deny", "pause", "stop") if reached[action]
    ]
    told = f"Under {mode}, of {counted(len(rehearsals), 'session')}: {', '.join(counts) or 'no signal'}."
    if stopped := [r for r in rehearsals if r.steps_after_stop is not None]:
        priced = [r.usd_after_stop for r in stopped if r.usd_after_stop is not None]
        told += f" The stops would have cut {counted(sum(r.steps_after_stop or 0 for r in stopped), 'step')}"
        told += f" and {'at least ' * (len(priced) < len(stopped))}{dollars(sum(priced))}." if priced else "."
        if outcomes := [r.outcome for r in stopped if r.outcome]:
            told += (
                f" Of the stopped with a known outcome, {outcomes.count('pass')} of {len(outcomes)} went on to pass."
            )
    return Text(told, "bold")


def _comparison(comparison: HoldoutComparison) -> Group:
    heading = Text.assemble(
        (f"Under {comparison.mode}, with a holdout of {comparison.share * 100:g}%: ", "bold"),
        f"{comparison.steered:,} steered, {comparison.held_out:,} held out",
        f", {comparison.running:,} of them still running." if comparison.running else ".",
    )
    numbers = (Column(name, justify="right") for name in ("steered", "held out", "difference", "interval"))
    table = screen.table(Column(), *numbers, Column("steering is"))
    for name, measure in comparison.measures.items():
        table.add_row(_NAMES[name], *_cells(name, measure), Text(measure.verdict, _STYLES.get(measure.verdict, "")))
    note = f"The intervals hold together at 95%. A measure needs {FEWEST} sessions in each group."
    return Group(heading, screen.indented(table), Text(note, "dim"))


def _cells(name: str, measure: Difference) -> list[str]:
    form = ".0%" if name in SHARES else {"steps": ",.1f", "tokens": ",.0f", "usd": ",.2f"}[name]
    groups = [
        UNKNOWN if group.value is None else f"{group.value:{form}} (n={group.sessions:,})"
        for group in (measure.steered, measure.held_out)
    ]
    if measure.interval is None:
        return [*groups, UNKNOWN, UNKNOWN]
    return [*groups, f"{measure.difference:+{form}}", " to ".join(f"{end:+{form}}" for end in measure.interval)]
