"""A comparison in sentences and tables."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from stallwatch.batch.compare.result import Change, Comparison, Example, MeasureChange, ShareChange, Side, Unit
from stallwatch.batch.reviews import wording as reviews
from stallwatch.batch.tables import UNKNOWN, Table, as_markdown, as_markdown_text, counted, dollars, step_range
from stallwatch.monitor.record import DEFECTS

_FIGURES = ("A", "B", "change", "95% interval", "adjusted p")
EXAMPLES_OF = 3  # changes, of each table


def sides(comparison: Comparison) -> list[str]:
    return [_side("A", comparison.a), _side("B", comparison.b)]


def verdicts(comparison: Comparison) -> list[str]:
    return _findings(comparison) + ([reviews.verdict_beside(comparison.review)] if comparison.review else [])


def warnings(comparison: Comparison) -> list[str]:
    return comparison.warnings + (reviews.warnings_beside(comparison.review) if comparison.review else [])


def _findings(comparison: Comparison) -> list[str]:
    figures = f"The divergence is {comparison.jsd:.3f} bits against a noise floor of {comparison.noise_floor:.3f}"
    if comparison.drift is None:
        return ["Too few runs to tell. It takes 4 tasks a side, or 6 that both sides have, or several runs of fewer."]
    drift = "Drift: B works differently from A." if comparison.drift else "No drift beyond the noise."
    worse = ", ".join(
        f"{change.name} went from {_value(change.a, change.unit)} to {_value(change.b, change.unit)}"
        for change in comparison.measures
        if change.regression
    )
    return [f"{drift} {figures} (p = {comparison.p:.2g}).", f"Regression: {worse}." if worse else "No regression."]


def tables(comparison: Comparison) -> Iterator[Table]:
    measures = [change for change in comparison.measures if change.name not in DEFECTS or change.a or change.b]
    yield Table(
        "Outcome, cost and defects",
        ("measure", *_FIGURES, ""),
        [(change.name, *_figures(change, change.unit), _judgement(change)) for change in measures],
        numbers=range(1, 6),
        note="Means for a run; every task weighs the same. For a defect, the share of runs that have it.",
        alarming=[row for row, change in enumerate(measures) if change.regression],
    )
    if comparison.procedures:
        yield _shares("Procedures", comparison.procedures, "Shares of a run's procedures.")
    if comparison.habits:
        yield _shares("Habits", comparison.habits, "Shares of a run's steps.")
    worsened = [change for change in measures if change.regression or (change.significant and change.worse)]
    moved = (
        [c for c in changes if c.significant][:EXAMPLES_OF] for changes in (comparison.procedures, comparison.habits)
    )
    named: list[Change] = [*worsened, *(change for changes in moved for change in changes)]
    if rows := [_example(change, example) for change in named for example in change.examples[:1]]:
        yield Table("Examples", ("of", "side", "session", "where"), rows)
    if comparison.review:
        yield from (table for table in reviews.tables_beside(comparison.review) if table.rows)


def markdown(comparison: Comparison) -> str:
    blocks = [
        "## stallwatch compare",
        *(f"**{as_markdown_text(verdict)}**" for verdict in verdicts(comparison)),
        "\n".join(f"- {as_markdown_text(line)}" for line in (*sides(comparison), *warnings(comparison))),
        *map(as_markdown, tables(comparison)),
    ]
    return "\n\n".join(blocks) + "\n"


def _side(letter: str, side: Side) -> str:
    configs = side.configs[0] if len(side.configs) == 1 else counted(len(side.configs), "config")
    named = f" ({configs})" if side.configs and configs not in side.name else ""
    return f"{letter} is {side.name}{named}: {counted(side.runs, 'run')} of {counted(side.tasks, 'task')}."


def _shares(title: str, changes: Sequence[ShareChange], note: str) -> Table:
    rows = [(c.name, *_figures(c, "share"), ("more" if c.difference > 0 else "less") * c.significant) for c in changes]
    note += " Those that add most to the divergence come first."
    return Table(title, ("the agent", *_FIGURES, ""), rows, range(1, 6), note)


def _figures(change: Change, unit: Unit) -> tuple[str, ...]:
    interval = " to ".join(_signed(end, unit) for end in change.interval) if change.interval else UNKNOWN
    values = _value(change.a, unit), _value(change.b, unit), _signed(change.difference, unit)
    return *values, interval, f"{change.adjusted_p:.2g}"


def _value(value: float, unit: Unit) -> str:
    count = f"{value:,.{1 if value < 1000 else 0}f}"
    return {"share": f"{value:.1%}", "score": f"{value:.2f}", "count": count, "usd": dollars(value)}[unit]


def _signed(value: float, unit: Unit) -> str:
    return ("-" if value < 0 else "+") + _value(abs(value), unit).rstrip("%")


def _judgement(change: MeasureChange) -> str:
    return "regression" if change.regression else ("worse" if change.worse else "better") * change.significant


def _example(change: Change, example: Example) -> tuple[str, ...]:
    where = [PurePath(example.source).name] if example.source else []
    where += [step_range(*example.steps)] if example.steps else []
    return change.name, example.side, example.session, ", ".join(where)
