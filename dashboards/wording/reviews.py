"""Reviews in sentences and tables."""

from collections.abc import Iterable, Iterator, Sequence

from stallwatch.batch.formats import UNKNOWN, dollars, figure
from stallwatch.batch.reviews.result import NOTICE, Check, Opinion, Review, SideBySide
from stallwatch.batch.stats import LEVEL
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Name, Reference, Table
from stallwatch.monitor.text import counted

IN_FULL = 5  # pairs, those with the strongest opinions first
LISTED_FAULTS = 5
LISTED_STEPS = 6  # of a check
_RESULTS = {True: "pass", False: "fail", None: UNKNOWN}
_SCALE_BESIDE = "from -5 (A is better) to 5 (B is), as the mean of both orders"


def of_runs(reviews: Sequence[Review], read_by_model: int | None) -> Document:
    """`read_by_model` is the most runs that a model was given, if there was one."""
    tables = []
    warnings = []
    for review in reviews:
        tables.append(_checks(f"Formal checks of {review.session}", review))
        if review.opinion:
            tables += _opinion(review.opinion, "from 0 to 1")
        label = f"{review.session}: " if len(reviews) > 1 else ""
        warnings += [label + warning for warning in _warnings(review.opinion)]
    if read_by_model is not None and len(reviews) > read_by_model:
        warnings.append(f"The model read {read_by_model:,} of {len(reviews):,} runs.")
    return Document("Review", [_conclusion(review) for review in reviews], tables, warnings=warnings)


def of_pairs(both: SideBySide) -> Document:
    return Document("Review", [conclusion_beside(both)], list(tables_beside(both)), warnings=warnings_beside(both))


def conclusion_beside(both: SideBySide) -> str:
    a = _results(check for pair in both.pairs for check in pair.a.checks)
    b = _results(check for pair in both.pairs for check in pair.b.checks)
    tasks = counted(len(both.pairs), "task")
    sentence = f"On {tasks}, A passes {_passed_of(a)} formal checks, and B {_passed_of(b)}."
    leanings = []
    for preference in both.preferences:
        if preference.score and preference.adjusted_p is not None and preference.adjusted_p <= LEVEL:
            leanings.append(f"{'B' if preference.score > 0 else 'A'} is better on {preference.aspect}")
    return f"{sentence} In the model's opinion, {', '.join(leanings)}." if leanings else sentence


def warnings_beside(both: SideBySide) -> list[str]:
    if len(both.pairs) == 1:
        return both.warnings + _warnings(both.pairs[0].opinion)
    opinions = [pair.opinion for pair in both.pairs if pair.opinion]
    warnings = list(both.warnings)
    if shortened := [opinion for opinion in opinions if opinion.shortened]:
        warnings.append(f"In {counted(len(shortened), 'pair')}, a run was shortened for the model.")
    faults = list(dict.fromkeys(fault for opinion in opinions for fault in opinion.faults))
    return warnings + faults[:LISTED_FAULTS]


def tables_beside(both: SideBySide) -> Iterator[Table]:
    if len(both.pairs) == 1:
        [pair] = both.pairs
        yield _checks(f"Formal checks of A, {pair.a.session}", pair.a)
        yield _checks(f"Formal checks of B, {pair.b.session}", pair.b)
    else:
        yield _check_counts(both)
    yield _ratios(both)
    if len(both.pairs) > 1:
        yield _preferences(both)
    strongest_first = sorted(both.pairs, key=lambda pair: _strength(pair.opinion), reverse=True)
    opinions = [(pair.a.task, pair.opinion) for pair in strongest_first if pair.opinion]
    for task, opinion in opinions[:IN_FULL]:
        yield from _opinion(opinion, _SCALE_BESIDE, f" on {task}" if task else "")


def _conclusion(review: Review) -> str:
    results = _results(review.checks)
    sentence = f"Session {review.session} passes {results.count(True)} of {counted(len(results), 'formal check')}."
    if review.quality is None:
        return sentence
    return f"{sentence} With the model's opinion, its quality is {review.quality:.0f} of 100."


def _warnings(opinion: Opinion | None) -> list[str]:
    return [*opinion.shortened, *opinion.faults] if opinion else []


def _results(checks: Iterable[Check]) -> list[bool]:
    """Those that are known."""
    return [check.passed for check in checks if check.passed is not None]


def _passed_of(results: list[bool]) -> str:
    return f"{results.count(True):,} of {len(results):,}"


def _strength(opinion: Opinion | None) -> float:
    return sum(abs(aspect.score or 0) for aspect in opinion.aspects.values()) if opinion else 0


def _ratios(both: SideBySide) -> Table:
    rows = [
        (Name(ratio.name), figure(ratio.value), "" if ratio.level == "none" else ratio.level) for ratio in both.ratios
    ]
    alarming = [row for row, ratio in enumerate(both.ratios) if ratio.level == "alert"]
    return Table("Ratios", ("measure", "B to A", ""), rows, range(1, 2), alarming=alarming)


def _preferences(both: SideBySide) -> Table:
    rows = [
        (one.aspect, figure(one.score, "+.2f"), str(one.tasks), str(one.order_mattered), figure(one.adjusted_p, ".2g"))
        for one in both.preferences
    ]
    headings = "aspect", "score", "tasks", "order mattered", "adjusted p"
    return Table("Opinion over all tasks", headings, rows, range(1, 5), f"Scores are {_SCALE_BESIDE}. {NOTICE}")


def _checks(title: str, review: Review) -> Table:
    checks = review.checks
    rows = []
    for check in checks:
        steps = sorted(set(check.steps))[:LISTED_STEPS]
        where = Reference(", ".join(map(str, steps)), review.session, steps[0]) if steps else ""
        rows.append((Name(check.name), _RESULTS[check.passed], where, check.why))
    failed = [row for row, check in enumerate(checks) if check.passed is False]
    notes = [f"Its task is {review.task}."] if review.task else []
    if any(check.passed is None for check in checks):
        notes.append(f"A check marked “{UNKNOWN}” has no answer in the log, and is not counted.")
    return Table(title, ("check", "result", "steps", "why"), rows, note=" ".join(notes), alarming=failed)


def _check_counts(both: SideBySide) -> Table:
    a = [check for pair in both.pairs for check in pair.a.checks]
    b = [check for pair in both.pairs for check in pair.b.checks]

    def cell(name: str, checks: list[Check]) -> str:
        results = _results(check for check in checks if check.name == name)
        return _passed_of(results) if results else UNKNOWN

    names = dict.fromkeys(check.name for check in a + b)
    rows = [(Name(name), cell(name, a), cell(name, b)) for name in names]
    return Table("Formal checks passed", ("check", "A", "B"), rows, range(1, 3))


def _opinion(opinion: Opinion, scale: str, about: str = "") -> Iterator[Table]:
    rows = []
    rejected = []
    for name, aspect in opinion.aspects.items():
        score = figure(aspect.score, "g")
        if aspect.orders:
            score += f" ({', '.join(figure(one, 'g') for one in aspect.orders)})"
        claims = [(f"{one.side or ''} {one.step}".strip(), one.says, f"“{one.quote}”") for one in aspect.claims]
        first, *others = claims or [("", "", "")]
        rows.append((name, score, *first))
        rows += [("", "", *claim) for claim in others]
        rejected += [(name, claim.fault or "", claim.says, f"“{claim.quote}”") for claim in aspect.rejected]
    notes = [f"Scores are {scale}.", NOTICE]
    if opinion.cost_usd is not None:
        notes.append(f"It cost {dollars(opinion.cost_usd)}.")
    if about:
        notes += opinion.shortened
    headings = "aspect", "score", "step", "claim", "quotation"
    yield Table(f"Opinion of {opinion.judge}{about}", headings, rows, note=" ".join(notes))
    yield Table(f"Rejected claims{about}", ("aspect", "because", "claim", "quotation"), rejected)
