"""Reviews of single runs, and of two groups side by side, task by task.

Side by side, each task's latest runs are shown in both orders, and a sign-flip test over tasks says whether a
preference is more than chance.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean

import numpy as np

from stallwatch.batch.compare.measures import MEASURES
from stallwatch.batch.compare.shuffling import Design
from stallwatch.batch.reviews.formal import formal_review
from stallwatch.batch.reviews.judge import Judge
from stallwatch.batch.reviews.result import ASPECTS, Aspect, Preference, Ratio, Review, ReviewPair, SideBySide
from stallwatch.batch.runs.run import Run, roots
from stallwatch.batch.scanning.summary import without_log_note
from stallwatch.batch.stats import holm
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import counted, digest

# Outside the first range a ratio warns, and outside the second it alerts. They are AgentLens's.
RATIOS = {"steps": ((0.8, 1.3), (0.5, 2)), "tokens": ((0.8, 1.3), (0.5, 2)), "cost_usd": ((0.9, 1.2), (0.66, 1.5))}


def review(run: Run, judge: Judge | None) -> Review:
    """The run's trace must have its text."""
    done = formal_review(run)
    if judge and run.has_log:
        done.opinion = judge.alone(run)
        scores = [done.formal, *(aspect.score for aspect in done.opinion.aspects.values())]
        done.quality = None if None in scores else round(100 * fmean(score or 0 for score in scores), 1)
    return done


def paired(a: Sequence[Run], b: Sequence[Run]) -> list[tuple[Run, Run]]:
    """The latest run of each task, in an order that is the same every night and follows no repository."""
    a, b = (roots(runs) or list(runs) for runs in (a, b))
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]
    latest_a = _latest_by_task(a)
    latest_b = _latest_by_task(b)
    shared = latest_a.keys() & latest_b.keys()
    if not shared:
        raise UserError("A review side by side needs tasks that both sides have; a manifest gives each run its task.")
    return [(latest_a[task], latest_b[task]) for task in sorted(shared, key=digest)]


def _latest_by_task(runs: Sequence[Run]) -> dict[str, Run]:
    in_order = sorted(runs, key=lambda run: run.record.started.timestamp() if run.record.started else 0)
    return {run.task: run for run in in_order}


def side_by_side(
    pairs: Sequence[tuple[Run, Run]],
    judge: Judge | None,
    most: int,
    with_text: Callable[[Run], Run] = lambda run: run,
    progress: Callable[[Sequence[tuple[Run, Run]]], Iterable[tuple[Run, Run]]] = iter,
) -> SideBySide:
    """The judge reads the first `most` pairs."""
    done = []
    for number, pair in enumerate(progress(pairs)):
        a, b = map(with_text, pair)
        has_logs = a.has_log and b.has_log
        opinion = judge.beside(a, b) if judge and has_logs and number < most else None
        done.append(ReviewPair(a=formal_review(a), b=formal_review(b), opinion=opinion))
    warnings = []
    if judge and len(pairs) > most:
        warnings.append(f"The model read {most:,} of {counted(len(pairs), 'pair')}.")
    if any(a.record.task != b.record.task for a, b in pairs):
        warnings.append("The two runs name different tasks.")
    if without_log := [run for pair in pairs for run in pair if not run.has_log]:
        warnings.append(without_log_note(len(without_log)))
    preferences = _preferences(done) if judge else []
    return SideBySide(ratios=list(_ratios(pairs)), preferences=preferences, pairs=done, warnings=warnings)


def _ratios(pairs: Sequence[tuple[Run, Run]]) -> Iterator[Ratio]:
    for name, ((low, high), (lowest, highest)) in RATIOS.items():
        values = ((MEASURES[name].of(a), MEASURES[name].of(b)) for a, b in pairs)
        known = [(a, b) for a, b in values if a is not None and b is not None]
        if base := sum(a for a, _ in known):
            value = sum(b for _, b in known) / base
            if low <= value <= high:
                yield Ratio(name=name, value=value, level="none")
            else:
                yield Ratio(name=name, value=value, level="warning" if lowest <= value <= highest else "alert")


def _depends_on_order(aspect: Aspect) -> bool:
    a_first, b_first = aspect.orders
    return (a_first or 0) * (b_first or 0) < 0


def _preferences(pairs: Sequence[ReviewPair]) -> list[Preference]:
    found = {}
    p_values = {}
    for name in ASPECTS:
        aspects = [pair.opinion.aspects[name] for pair in pairs if pair.opinion]
        scores = [aspect.score for aspect in aspects if aspect.score is not None]
        found[name] = Preference(
            aspect=name,
            score=fmean(scores) if scores else None,
            tasks=len(scores),
            order_mattered=sum(map(_depends_on_order, aspects)),
            adjusted_p=None,
        )
        tasks = list(map(str, range(len(scores))))
        design = Design(tasks, tasks)
        if design.is_enough:
            values = np.array([0] * len(scores) + scores, float)  # with A at 0, swapping a task's sides flips its sign
            p_values[name] = design.means(values[:, None], seed=0).p()[0]
    for name, p in holm(p_values).items():
        found[name].adjusted_p = p
    return list(found.values())
