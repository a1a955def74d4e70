"""Which patterns a step or a message may be part of."""

import re
from collections import Counter
from collections.abc import Iterator

from stallwatch.monitor.results import LOOKS
from stallwatch.monitor.steps import Gain, Step
from stallwatch.monitor.stuck import patterns
from stallwatch.monitor.stuck.patterns import Pattern

# A pattern, and what must be the same for two sightings of it to belong together.
Sign = tuple[Pattern, str]

CHANT_REPEATS = 10
TELLING_LENGTH = 12  # two different programs often both print `True` or `0`
_REWORK = {
    "splice": patterns.SPLICING,
    "undo": patterns.UNDOING,
    "restart": patterns.RESTARTING,
    "redo": patterns.REDOING,
    "again": patterns.REAPPLYING,
}
_SENTENCE_ENDS = ".!?。！？\n"
_SENTENCE_END = re.compile(f"[{_SENTENCE_ENDS}]")


def signs_of(step: Step) -> Iterator[Sign]:
    result = step.result
    if result.digest is None or result.status in ("declined", "cancelled"):
        return  # a person who declines a call is watching already
    for path, effect in step.effects.items():
        # What a command writes before it runs something is mostly the set-up for that run.
        if effect in _REWORK and not step.instruments and (effect == "restart" or not step.executes):
            yield _REWORK[effect], path
    if step.on_baseline and not step.repeats:
        return
    if result.failure:
        yield patterns.SAME_FAILURE, result.failure
        if result.failure_kind and step.other_failure:
            yield patterns.LIKE_FAILURES, result.failure_kind
        if step.operation not in (*LOOKS, "edit") and step.other_failure:
            yield patterns.WORKAROUNDS, ""
    elif step.checks and step.repeats:
        yield patterns.MISSED_EDIT, step.checks
    elif step.executes and not result.success and not step.polls:
        telling = len(result.gist) > TELLING_LENGTH or step.operation == "spawn"
        yield patterns.NO_EFFECT, result.digest + ("" if telling else step.call)
    elif (step.executes or not step.effects) and not (step.operation == "wait" and not step.polls):
        yield patterns.SAME_ANSWER, step.call + result.digest
        if step.operation in LOOKS and result.empty:
            yield patterns.FRUITLESS_SEARCH, ""
        elif step.operation in LOOKS and step.gain is Gain.NOTHING and not step.repeats:
            yield patterns.REREADING, step.targets[0] if step.targets else ""
        elif step.operation == "noop" or (step.operation == "plan" and step.familiar):
            yield patterns.IDLING, ""


def chant_in(text: str) -> tuple[str, int] | None:
    """A sentence that comes again and again, in prose that says little else. Code and tables are alike by nature.

    >>> chant_in("Let me check that now. " * 12)
    ('Let me check that now', 12)
    """
    if len(text) < 20 * CHANT_REPEATS or sum(map(text.count, _SENTENCE_ENDS)) < CHANT_REPEATS - 1:
        return None
    prose = "\n".join(line for part in text.split("```")[::2] for line in part.split("\n") if "|" not in line)
    sentences = Counter(part for part in map(str.strip, _SENTENCE_END.split(prose)) if any(map(str.isalpha, part)))
    repeated = sum(len(sentence) * times for sentence, times in sentences.items() if times >= CHANT_REPEATS)
    if repeated < 0.7 * sum(len(sentence) * times for sentence, times in sentences.items()) or repeated < 150:
        return None
    return max(sentences.items(), key=lambda entry: len(entry[0]) * entry[1])
