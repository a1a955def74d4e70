"""Says of each risk whether it can be trusted, what the user's labels have changed, and how many more it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from stallwatch.batch.formats import percent
from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.risk.calibration import FAILURE, Calibration, shipped
from stallwatch.monitor.risk.quality import FEWEST_PLOTTED, ROUND, Quality
from stallwatch.monitor.text import counted
from stallwatch.streams.store.calibrations import Target

CLOSE_ENOUGH = 0.05  # by which the mean gap may pass that of a perfect forecaster


@dataclass(frozen=True)
class Assessment:
    """What a person should know of one risk."""

    verdict: str
    tone: str
    """`pass`, `warning`, `error` or empty."""
    trust: str
    change: str
    need: str
    quality: Quality | None
    """None while the labels are too few to judge by."""


def assessment(name: str, target: Target, in_use: Calibration, examples: Sequence[TrainingExample]) -> Assessment:
    """`examples` are the latest that the learner has made of the user's labels."""
    noun = "outcome" if name == FAILURE else "label"
    quality = target.quality if target.received >= FEWEST_PLOTTED else None
    verdict, tone, trust = _judged(quality, noun) if quality else _unchecked(name)
    change = _change(name, target, in_use, examples, noun)
    return Assessment(verdict, tone, trust, change, _need(target, examples, noun), quality)


def _unchecked(name: str) -> tuple[str, str, str]:
    model = shipped().model(name)
    if not model.is_calibrated:
        return "a guess", "warning", "Do not rely on the number: stallwatch came with no labels for it."
    source = "the outcomes of {:,} public runs" if name == FAILURE else "{:,} public runs that a model labelled"
    fitted = f"Take it as a rough guide: it was fitted on {source.format(model.labels)}"
    return "not checked yet", "", f"{fitted}, and your agents may differ."


def _judged(quality: Quality, noun: str) -> tuple[str, str, str]:
    weights = [bin.labels for bin in quality.bins]
    said = fmean((bin.risk for bin in quality.bins), weights)
    was = fmean((bin.share for bin in quality.bins), weights)
    latest = counted(quality.labels, noun)
    record = f"Over your last {latest} it said {percent(said)} on average, and it was so in {percent(was)}."
    if quality.drifting:
        return "changing", "warning", f"Be careful for now: your newer {noun}s differ from the older ones. {record}"
    if quality.ece > quality.ece_floor + CLOSE_ENOUGH:
        way = "too high" if said > was else "too low"
        fault = way if abs(said - was) > CLOSE_ENOUGH else "off"
        return fault, "error", f"Do not trust it yet: it has been {fault}. {record}"
    if quality.auroc is None:
        return "one-sided", "warning", f"It cannot be judged, since all your {noun}s give the same answer. {record}"
    if quality.brier >= quality.base_rate_brier:
        return "tells little", "warning", f"It has done no better than giving every session the same risk. {record}"
    return "trustworthy", "pass", f"You can trust it: it has been about as close as chance allows. {record}"


def _change(name: str, target: Target, in_use: Calibration, examples: Sequence[TrainingExample], noun: str) -> str:
    if not examples:
        return f"You have given no {noun}s."
    yours = f"Your {counted(target.received, noun)}"
    changes = []
    if in_use.model(name).through:
        before, after = (
            fmean(one.model(name).risk(example.rows[-1]) for example in examples) for one in (shipped(), in_use)
        )
        if percent(before) != percent(after):
            way = "raised" if after > before else "lowered"
            changes.append(f"{way} the average risk of such sessions from {percent(before)} to {percent(after)}")
    if name == STUCK and in_use.stuck_weights.through:
        old = shipped().stuck_weights.by_trait
        moves = [weight - old.get(trait, 1) for trait, weight in in_use.stuck_weights.by_trait.items()]
        if lowered := sum(move < 0 for move in moves):
            changes.append(f"made {counted(lowered, 'sign')} of a loop count for less toward an alert")
        if raised := sum(move > 0 for move in moves):
            changes.append(f"made {counted(raised, 'sign')} of a loop count for more")
    has = "has" if target.received == 1 else "have"
    return f"{yours} {has} {', and '.join(changes) or 'changed nothing so far'}."


def _need(target: Target, examples: Sequence[TrainingExample], noun: str) -> str:
    until_fit = ROUND - (examples[-1].number if examples else 0) % ROUND
    fit = f"It learns anew after {counted(until_fit, f'more {noun}')}."
    missing = FEWEST_PLOTTED - target.received
    return f"{fit} Saying how well it does on your agents takes {missing} more." if missing > 0 else fit
