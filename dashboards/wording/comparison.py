"""A comparison in sentences and tables."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from stallwatch.batch.compare.figures import movement, p_text, signed, value
from stallwatch.batch.compare.gate import TOO_FEW
from stallwatch.batch.compare.measures import PASS_RATE
from stallwatch.batch.compare.result import (
    Change,
    Comparison,
    Example,
    MeasureChange,
    OneSidedError,
    ShareChange,
    Side,
    Unit,
)
from stallwatch.batch.formats import UNKNOWN
from stallwatch.dashboards.wording import reviews
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Name, Reference, Table, log_name, step_range
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.text import counted

_FIGURES = ("A", "B", "change", "95% interval", "adjusted p")
EXAMPLES_OF = 3  # changes, of each table
ERRORS = 5


def document(comparison: Comparison) -> Document:
    sides = [_side("A", comparison.a), _side("B", comparison.b)]
    warnings = list(comparison.warnings)
    if comparison.review:
        warnings += reviews.warnings_beside(comparison.review)
    return Document("Comparison", conclusions(comparison), list(_tables(comparison)), sides, warnings)


def markdown(comparison: Comparison) -> str:
    return document(comparison).as_markdown("stallwatch compare")


def conclusions(comparison: Comparison) -> list[str]:
    """On drift, on the gate, on the error that sets a side apart, and on the review if there is one."""
    sentences = [_drift(comparison), _verdict(comparison)]
    if comparison.errors and comparison.errors[0].significant:
        sentences.append(_error(comparison, comparison.errors[0]))
    if comparison.review:
        sentences.append(reviews.conclusion_beside(comparison.review))
    return sentences


def _drift(comparison: Comparison) -> str:
    if comparison.p is None:
        return "Drift cannot be told, since a side has no log with a step."
    if comparison.drift is None:
        return f"Too few runs with a log to tell drift. {TOO_FEW}"
    found = "Drift: B works differently from A." if comparison.drift else "No drift beyond the noise."
    figures = f"The divergence is {comparison.jsd:.3f} bits against a noise floor of {comparison.noise_floor:.3f}"
    return f"{found} {figures} (p = {p_text(comparison.p)})."


def _verdict(comparison: Comparison) -> str:
    if comparison.verdict == "regression":
        return f"Regression: {', '.join(movement(change) for change in comparison.measures if change.regression)}."
    if comparison.verdict == "no_regression":
        gated = [change.name for change in comparison.measures if change.gate is not None]
        if PASS_RATE in gated:
            return "No regression."
        return f"No regression in {', '.join(gated)}. The pass rate is not gated."
    sentences = ["The verdict is inconclusive:", *comparison.reasons]
    if comparison.runs_needed and comparison.regression is not None:
        sentences.append(f"About {comparison.runs_needed:,} runs a side would settle it.")
    return " ".join(sentences)


def _error(comparison: Comparison, error: OneSidedError) -> str:
    runs = {"A": (error.a, comparison.a), "B": (error.b, comparison.b)}
    met, side = runs.pop(error.side)
    [(other, (met_there, _))] = runs.items()
    own = f"{met:,} of {error.side}'s {counted(side.runs - side.without_log, 'run')}"
    return f"{own}, and {met_there or 'none'} of {other}'s, met this error: {error.what}"


def _errors(comparison: Comparison) -> Table:
    listed = comparison.errors[:ERRORS]
    rows = []
    for error in listed:
        example = error.examples[0]
        place = f"{log_name(example.source) if example.source else example.session}, step {example.step}"
        reference = Reference(place, example.session, example.step)
        rows.append((error.what, f"{error.a:,}", f"{error.b:,}", p_text(error.adjusted_p), reference))
    note = "The runs of each side that met it."
    if more := len(comparison.errors) - len(listed):
        note += f" --json has {more:,} more."
    alarming = [row for row, error in enumerate(listed) if error.significant and error.side == "B"]
    headings = "error", "A", "B", "adjusted p", "example"
    return Table("Errors that one side has and the other lacks", headings, rows, range(1, 4), note, alarming)


def _tables(comparison: Comparison) -> Iterator[Table]:
    measures = [change for change in comparison.measures if change.name not in DEFECTS or change.a or change.b]
    yield Table(
        "Outcome, cost and defects",
        ("measure", *_FIGURES, ""),
        [(Name(change.name), *_figures(change, change.unit), _judgement(change)) for change in measures],
        numbers=range(1, 6),
        note=_measures_note(comparison),
        alarming=[row for row, change in enumerate(measures) if change.regression],
    )
    if comparison.errors:
        yield _errors(comparison)
    if comparison.procedures:
        yield _shares("Procedures", comparison.procedures, "Shares of a run's procedures.")
    if comparison.habits:
        yield _shares("Habits", comparison.habits, "Shares of a run's steps.")
    if examples := _examples(comparison, measures):
        yield Table("Examples", ("of", "side", "session", "where"), examples)
    if comparison.review:
        yield from (table for table in reviews.tables_beside(comparison.review) if table.rows)


def _side(letter: str, side: Side) -> str:
    configs = side.configs[0] if len(side.configs) == 1 else counted(len(side.configs), "config")
    named = f" ({configs})" if side.configs and configs not in side.name else ""
    unlogged = f", {side.without_log:,} without a log" if side.without_log else ""
    return f"{letter} is {side.name}{named}: {counted(side.runs, 'run')} of {counted(side.tasks, 'task')}{unlogged}."


def _shares(title: str, changes: Sequence[ShareChange], note: str) -> Table:
    rows = [(change.name, *_figures(change, "share"), _direction(change)) for change in changes]
    note += " Those that add most to the divergence come first."
    return Table(title, ("the agent", *_FIGURES, ""), rows, range(1, 6), note)


def _direction(change: ShareChange) -> str:
    if not change.significant:
        return ""
    return "more" if change.difference > 0 else "less"


def _figures(change: Change, unit: Unit) -> tuple[str, ...]:
    interval = " to ".join(signed(end, unit) for end in change.interval) if change.interval else UNKNOWN
    values = value(change.a, unit), value(change.b, unit), signed(change.difference, unit)
    return *values, interval, p_text(change.adjusted_p)


def _judgement(change: MeasureChange) -> str:
    if change.regression:
        return "regression"
    if change.inconclusive:
        return "inconclusive"
    if change.significant:
        return "worse" if change.worse else "better"
    return ""


def _measures_note(comparison: Comparison) -> str:
    note = "Means for a run; every task weighs the same. For a defect, the share of runs that have it."
    gated = [change.name for change in comparison.measures if change.gate is not None]
    ungated = [change.name for change in comparison.measures if change.gate is None]
    if not gated:
        return note
    if len(gated) <= len(ungated):
        which = f"Gated: {', '.join(gated)}"
    elif ungated:
        which = f"All are gated but {', '.join(ungated)}"
    else:
        which = "All are gated"
    return f"{note} {which}. Where a gated measure is worse, p is the one-sided one that decides."


def _examples(comparison: Comparison, measures: Sequence[MeasureChange]) -> list[tuple[str, ...]]:
    """A row for each measure that has worsened, and for the first procedures and habits that have moved."""
    changes: list[Change] = [one for one in measures if one.worse and (one.significant or one.inconclusive)]
    for shares in (comparison.procedures, comparison.habits):
        changes += [one for one in shares if one.significant][:EXAMPLES_OF]
    return [_example(change, change.examples[0]) for change in changes if change.examples]


def _example(change: Change, example: Example) -> tuple[str, ...]:
    where = []
    if example.source:
        where.append(PurePath(example.source).name)
    if example.steps:
        where.append(step_range(*example.steps))
    session = Reference(example.session, example.session, example.steps[0] if example.steps else None)
    name = Name(change.name) if isinstance(change, MeasureChange) else change.name
    return name, example.side, session, ", ".join(where)
