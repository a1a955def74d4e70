"""Reviews in sentences and tables."""

from collections.abc import Iterator, Sequence

from stallwatch.batch.formats import UNKNOWN, dollars, figure
from stallwatch.batch.reviews.result import NOTICE, Check, Opinion, Review, SideBySide
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.text import counted

IN_FULL = 5  # pairs, those with the strongest opinions first
_VERDICTS = {True: "pass", False: "fail", None: UNKNOWN}


def conclusion(review: Review) -> str:
    known = [check.passed for check in review.checks if check.passed is not None]
    quality = (
        "" if review.quality is None else f" With the model's opinion, its quality is {review.quality:.0f} of 100."
    )
    return f"Session {review.session} passes {sum(known)} of {counted(len(known), 'formal check')}.{quality}"


def warnings(opinion: Opinion | None) -> list[str]:
    return [*opinion.shortened, *opinion.faults] if opinion else []


def tables(review: Review) -> Iterator[Table]:
    yield _checks(f"Formal checks of {review.session}", review.checks)
    yield from _opinion(review.opinion, "from 0 to 1") if review.opinion else ()


def conclusion_beside(both: SideBySide) -> str:
    a, b = (sum(bool(c.passed) for p in both.pairs for c in getattr(p, side).checks) for side in "ab")
    x, y = (sum(c.passed is False for p in both.pairs for c in getattr(p, side).checks) for side in "ab")
    said = (
        f"On {counted(len(both.pairs), 'task')}, A passes {a:,} of {a + x:,} formal checks, and B {b:,} of {b + y:,}."
    )
    clear = [one for one in both.preferences if one.score and one.adjusted_p is not None and one.adjusted_p <= 0.05]
    leanings = ", ".join(f"{'B' if (one.score or 0) > 0 else 'A'} is better on {one.aspect}" for one in clear)
    return f"{said} In the model's opinion, {leanings}." if leanings else said


def warnings_beside(both: SideBySide) -> list[str]:
    opinions = [pair.opinion for pair in both.pairs if pair.opinion]
    if len(both.pairs) == 1:
        return both.warnings + warnings(both.pairs[0].opinion)
    shortened = sum(bool(opinion.shortened) for opinion in opinions)
    cut = [f"In {counted(shortened, 'pair')}, a run was shortened for the model."] * bool(shortened)
    return both.warnings + cut + list(dict.fromkeys(fault for opinion in opinions for fault in opinion.faults))[:5]


def tables_beside(both: SideBySide) -> Iterator[Table]:
    if len(both.pairs) == 1:
        yield _checks(f"Formal checks of A, {both.pairs[0].a.session}", both.pairs[0].a.checks)
        yield _checks(f"Formal checks of B, {both.pairs[0].b.session}", both.pairs[0].b.checks)
    else:
        yield _check_counts(both)
    ratios = [(ratio.name, f"{ratio.value:.2f}", ratio.level.replace("none", "")) for ratio in both.ratios]
    alarming = [row for row, ratio in enumerate(both.ratios) if ratio.level == "alert"]
    yield Table("Ratios", ("measure", "B to A", ""), ratios, range(1, 2), alarming=alarming)
    scale = "from -5 (A is better) to 5 (B is), as the mean of both orders"
    if len(both.pairs) > 1:
        rows = [
            (
                one.aspect,
                figure(one.score, "+.2f"),
                str(one.tasks),
                str(one.order_mattered),
                figure(one.adjusted_p, ".2g"),
            )
            for one in both.preferences
        ]
        headings = "aspect", "score", "tasks", "order mattered", "adjusted p"
        yield Table("Opinion over all tasks", headings, rows, range(1, 5), f"Scores are {scale}. {NOTICE}")
    read = [(pair.a.task, pair.opinion) for pair in both.pairs if pair.opinion]
    read.sort(key=lambda one: -sum(abs(aspect.score or 0) for aspect in one[1].aspects.values()))
    for task, opinion in read[:IN_FULL]:
        yield from _opinion(opinion, scale, f" on {task}" if task else "")


def _checks(title: str, checks: Sequence[Check]) -> Table:
    rows = [(c.name, _VERDICTS[c.passed], ", ".join(map(str, sorted(set(c.steps))[:6])), c.why) for c in checks]
    failed = [row for row, check in enumerate(checks) if check.passed is False]
    return Table(title, ("check", "result", "steps", "why"), rows, alarming=failed)


def _check_counts(both: SideBySide) -> Table:
    def cell(name: str, reviews: list[Review]) -> str:
        known = [c.passed for review in reviews for c in review.checks if c.name == name and c.passed is not None]
        return f"{sum(known):,} of {len(known):,}" if known else UNKNOWN

    a, b = [pair.a for pair in both.pairs], [pair.b for pair in both.pairs]
    names = dict.fromkeys(check.name for review in a + b for check in review.checks)
    return Table("Formal checks passed", ("check", "A", "B"), [(n, cell(n, a), cell(n, b)) for n in names], range(1, 3))


def _opinion(opinion: Opinion, scale: str, about: str = "") -> Iterator[Table]:
    rows, rejected = [], []
    for name, aspect in opinion.aspects.items():
        orders = " ({}, {})".format(*(figure(one, "g") for one in aspect.orders)) if aspect.orders else ""
        cited = [(f"{c.side or ''} {c.step}".strip(), c.says, f"“{c.quote}”") for c in aspect.claims] or [("", "", "")]
        rows += [(name, figure(aspect.score, "g") + orders, *cited[0]), *(("", "", *one) for one in cited[1:])]
        rejected += [(name, claim.fault or "", claim.says, f"“{claim.quote}”") for claim in aspect.rejected]
    cost = "" if opinion.cost_usd is None else f" It cost {dollars(opinion.cost_usd)}."
    note = " ".join([f"Scores are {scale}. {NOTICE}{cost}", *opinion.shortened * bool(about)])
    yield Table(
        f"Opinion of {opinion.judge}{about}", ("aspect", "score", "step", "claim", "quotation"), rows, note=note
    )
    yield Table(f"Rejected claims{about}", ("aspect", "because", "claim", "quotation"), rejected)
