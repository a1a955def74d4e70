"""Says what the evidence is, so that a person can agree in ten seconds."""

from collections.abc import Callable, Sequence

from stallwatch.monitor.detectors.stuck import kinds
from stallwatch.monitor.detectors.stuck.evidence import Streak
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

WORTH_A_WORD = 0.15  # of the evidence
CURRENT = 6  # steps
LONG = 160  # characters, after which a second clause would not be read
LISTED_CALLS = 3


def in_telling_order(streaks: Sequence[Streak], step: int) -> list[Streak]:
    """The strongest of those that are still going on comes first."""
    total = sum(streak.weight for streak in streaks)

    def is_current(streak: Streak) -> bool:
        return streak.weight >= WORTH_A_WORD * total and (not streak.steps or step - streak.steps[-1].number <= CURRENT)

    return sorted(streaks, key=lambda streak: (not is_current(streak), -streak.weight * streak.kind.clarity))


def explain(streaks: Sequence[Streak], recent: Sequence[Step]) -> str:
    """The first streak, with the next where that adds to the picture."""
    first, total = streaks[0], sum(streak.weight for streak in streaks)
    alike = (
        [t for t in streaks if t.kind in _ANSWERS and max(2, first.count - 1) <= t.count <= first.count]
        if first.kind in _ANSWERS
        else []
    )
    is_cycle = len({streak.steps[-1].summary for streak in alike}) > 1
    clauses = [_cycle(alike) if is_cycle else _CLAUSES[first.kind](first)]
    others = (t for t in streaks[1:] if t not in alike and t.weight >= WORTH_A_WORD * total and _adds(t, first))
    if len(clauses[0]) < LONG and (second := next(others, None)):
        clauses.append(_CLAUSES[second.kind](second))
    elif first.kind in (kinds.SAME_FAILURE, kinds.NO_EFFECT):
        clauses += _in_between(first, recent)
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _adds(streak: Streak, first: Streak) -> bool:
    shared = {step.number for step in streak.steps} & {step.number for step in first.steps}
    if streak.steps and first.steps and first.steps[-1].number - streak.steps[-1].number > 2 * CURRENT:
        return False
    return len(shared) <= len(streak.steps) / 2 and (
        streak.kind is not first.kind or _headline(streak) != _headline(first)
    )


def _calls(streak: Streak) -> str:
    last = f"`{streak.steps[-1].summary}`"
    return last if len({step.call_digest for step in streak.steps}) == 1 else f"calls such as {last}"


def _headline(streak: Streak) -> str:
    headline = streak.steps[-1].result.headline.rstrip(".:") if streak.steps else ""
    return f" ({headline})" if headline else ""


def _times(streak: Streak) -> str:
    return {1: "once", 2: "twice"}.get(streak.count, f"{streak.count} times")


def _cycle(streaks: Sequence[Streak]) -> str:
    calls = list(dict.fromkeys(f"`{t.steps[-1].summary}`" for t in sorted(streaks, key=lambda t: t.steps[0].number)))
    more = f" and {len(calls) - LISTED_CALLS} more" if len(calls) > LISTED_CALLS else ""
    laps = streaks[0].count
    times = f"{laps} times" if all(streak.count == laps for streak in streaks) else f"{laps - 1} or {laps} times"
    return f"ran {', '.join(calls[:LISTED_CALLS])}{more} {times} each, with the same results"


def _in_between(streak: Streak, recent: Sequence[Step]) -> list[str]:
    between = [step for step in recent if streak.steps[0].number < step.number <= streak.steps[-1].number]
    edits = [step for step in between if step.effects]
    files = list(dict.fromkeys(short_path(path) for step in edits for path in step.effects))
    if not edits:
        known = streak.steps[0].workspace == streak.steps[-1].workspace and all(
            step.operation != "other" for step in between
        )
        return ["nothing was changed in between"] if known else []
    where = files[0] if len(files) == 1 else f"{len(files)} files"
    them = "the edit" if len(edits) == 1 else f"{len(edits)} edits"
    return [f"{them} to {where} in between made no difference"]


def _same_answer(streak: Streak) -> str:
    job_over = streak.steps[-1].polls and streak.steps[-1].result.job == "over"
    if job_over:
        return f"polled {_calls(streak)} {_times(streak)} for a job that had ended{_headline(streak)}"
    headline = "" if streak.steps[-1].operation == "read" else _headline(streak)
    return f"ran {_calls(streak)} {_times(streak)} with the same result{headline}"


_ANSWERS = (kinds.SAME_ANSWER, kinds.NO_EFFECT)
_CLAUSES: dict[kinds.SymptomKind, Callable[[Streak], str]] = {
    kinds.SAME_FAILURE: lambda t: f"ran {_calls(t)} {_times(t)} with the same failure{_headline(t)}",
    kinds.LIKE_FAILURES: lambda t: f"ran {_calls(t)} {_times(t)} with the same kind of failure{_headline(t)}",
    kinds.WORKAROUNDS: lambda t: (
        f"ran {t.count} commands that each failed, the last `{t.steps[-1].summary}`{_headline(t)}"
    ),
    kinds.MISSED_EDIT: lambda t: f"edited {short_path(t.key)} and found it unchanged {_times(t)}",
    kinds.SAME_ANSWER: _same_answer,
    kinds.NO_EFFECT: _same_answer,
    kinds.REREADING: lambda t: f"looked at {short_path(t.key) or 'files'} {_times(t)} and saw hardly a new line",
    kinds.FRUITLESS_SEARCH: lambda t: (
        f"searched {_times(t)} in a row and found nothing, last with `{t.steps[-1].summary}`"
    ),
    kinds.IDLING: lambda t: f"made {t.count} calls that do no work, such as `{t.steps[-1].summary}`",
    kinds.UNDOING: lambda t: f"put {short_path(t.key)} back to an earlier state {_times(t)}",
    kinds.RESTARTING: lambda t: f"threw away its edits to {short_path(t.key)} and began again {_times(t)}",
    kinds.SPLICING: lambda t: f"edited {short_path(t.key)} {_times(t)} with no new result from any check",
    kinds.REAPPLYING: lambda t: f"made the same edit to {short_path(t.key)} {t.count + 1} times",
    kinds.REDOING: lambda t: f"repeated earlier edits to {short_path(t.key)} {_times(t)}",
    kinds.CHANTING: lambda t: f"wrote {t.quote} in one message",
    kinds.SAME_WORDS: lambda t: f"{t.quote} {_times(t)} with no work in between",
    kinds.COMPACTING: lambda t: f"had its context compacted {_times(t)} without changing anything",
}
