"""What a policy would have done, and whether it has helped."""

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
_MILDEST_FIRST = ("notify", "nudge", "deny", "pause", "stop")
_FORMS = {"steps": ",.1f", "tokens": ",.0f", "usd": ",.2f"}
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
    reached: Counter[str] = Counter()
    for rehearsal in rehearsals:
        reached.update({signal.action for signal in rehearsal.signals})
    counts = [f"{action} {reached[action]:,}" for action in _MILDEST_FIRST if reached[action]]
    sentences = [f"Under {mode}, of {counted(len(rehearsals), 'session')}: {', '.join(counts) or 'no signal'}."]
    stopped = [rehearsal for rehearsal in rehearsals if rehearsal.steps_after_stop is not None]
    if stopped:
        sentences.append(f"The stops would have cut {_savings(stopped)}.")
    if outcomes := [rehearsal.outcome for rehearsal in stopped if rehearsal.outcome]:
        passes = outcomes.count("pass")
        sentences.append(f"Of the stopped with a known outcome, {passes} of {len(outcomes)} went on to pass.")
    return Text(" ".join(sentences), "bold")


def _savings(stopped: Sequence[Rehearsal]) -> str:
    steps = counted(sum(rehearsal.steps_after_stop or 0 for rehearsal in stopped), "step")
    priced = [rehearsal.usd_after_stop for rehearsal in stopped if rehearsal.usd_after_stop is not None]
    if not priced:
        return steps
    if len(priced) < len(stopped):
        return f"{steps} and at least {dollars(sum(priced))}"
    return f"{steps} and {dollars(sum(priced))}"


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
    form = ".0%" if name in SHARES else _FORMS[name]
    groups = [
        UNKNOWN if group.value is None else f"{group.value:{form}} (n={group.sessions:,})"
        for group in (measure.steered, measure.held_out)
    ]
    if measure.interval is None:
        return [*groups, UNKNOWN, UNKNOWN]
    return [*groups, f"{measure.difference:+{form}}", " to ".join(f"{end:+{form}}" for end in measure.interval)]
