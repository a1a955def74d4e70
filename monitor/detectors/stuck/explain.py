"""Says what the evidence is, so that a person can agree in ten seconds."""

from collections.abc import Sequence

from stallwatch.monitor.detectors.stuck import kinds
from stallwatch.monitor.detectors.stuck.evidence import Streak
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

WORTH_A_WORD = 0.15  # of the evidence
CURRENT = 6  # steps since its last sighting, for which a streak is still going on
LONG_CLAUSE = 160  # characters, after which a second clause would not be read
LISTED_CALLS = 3
_SAME_RESULTS = (kinds.SAME_ANSWER, kinds.NO_EFFECT)


def in_telling_order(streaks: Sequence[Streak], step: int) -> list[Streak]:
    """The strongest of those that are still going on comes first."""
    total = sum(streak.weight for streak in streaks)

    def is_current(streak: Streak) -> bool:
        is_recent = not streak.steps or step - streak.steps[-1].number <= CURRENT
        return is_recent and streak.weight >= WORTH_A_WORD * total

    return sorted(streaks, key=lambda streak: (not is_current(streak), -streak.weight * streak.kind.clarity))


def explain(streaks: Sequence[Streak], recent: Sequence[Step]) -> str:
    """One sentence on the first streak, and on another where that adds to the picture."""
    first = streaks[0]
    in_step = _in_step_with(first, streaks)
    is_cycle = len({streak.steps[-1].summary for streak in in_step}) > 1
    sentence = _cycle(in_step) if is_cycle else _clause(first)

    least_weight = WORTH_A_WORD * sum(streak.weight for streak in streaks)
    others = (streak for streak in streaks[1:] if streak not in in_step and streak.weight >= least_weight)
    second = next((streak for streak in others if _adds_to(first, streak)), None)
    if second and len(sentence) < LONG_CLAUSE:
        sentence += f"; {_clause(second)}"
    elif first.kind in (kinds.SAME_FAILURE, kinds.NO_EFFECT) and (in_between := _in_between(first, recent)):
        sentence += f"; {in_between}"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _in_step_with(first: Streak, streaks: Sequence[Streak]) -> list[Streak]:
    """The calls whose results have come again as often as the first's, or once less. They may form a cycle."""
    if first.kind not in _SAME_RESULTS:
        return []
    fewest = max(2, first.count - 1)
    return [streak for streak in streaks if streak.kind in _SAME_RESULTS and fewest <= streak.count <= first.count]


def _adds_to(first: Streak, streak: Streak) -> bool:
    """It is recent, is mostly about other steps, and would not read the same."""
    if streak.steps and first.steps and first.steps[-1].number - streak.steps[-1].number > 2 * CURRENT:
        return False
    shared = {step.number for step in streak.steps} & {step.number for step in first.steps}
    if len(shared) > len(streak.steps) / 2:
        return False
    return streak.kind is not first.kind or _headline(streak) != _headline(first)


def _cycle(streaks: Sequence[Streak]) -> str:
    in_order = sorted(streaks, key=lambda streak: streak.steps[0].number)
    calls = list(dict.fromkeys(map(_last_call, in_order)))
    listed = ", ".join(calls[:LISTED_CALLS])
    if len(calls) > LISTED_CALLS:
        listed += f" and {len(calls) - LISTED_CALLS} more"
    laps = streaks[0].count
    times = f"{laps} times" if all(streak.count == laps for streak in streaks) else f"{laps - 1} or {laps} times"
    return f"ran {listed} {times} each, with the same results"


def _in_between(streak: Streak, recent: Sequence[Step]) -> str | None:
    """What was changed between the streak's first step and its last, if that is known."""
    first = streak.steps[0]
    last = streak.steps[-1]
    between = [step for step in recent if first.number < step.number <= last.number]
    edits = [step for step in between if step.effects]
    if not edits:
        used_unknown_tool = any(step.operation == "other" for step in between)
        return None if used_unknown_tool or first.workspace != last.workspace else "nothing was changed in between"
    files = list(dict.fromkeys(short_path(path) for step in edits for path in step.effects))
    where = files[0] if len(files) == 1 else f"{len(files)} files"
    what = "the edit" if len(edits) == 1 else f"{len(edits)} edits"
    return f"{what} to {where} in between made no difference"


def _clause(streak: Streak) -> str:
    """Completes "The agent …"."""
    times = {1: "once", 2: "twice"}.get(streak.count, f"{streak.count} times")
    match streak.kind:
        case kinds.SAME_FAILURE:
            return f"ran {_calls(streak)} {times} with the same failure{_headline(streak)}"
        case kinds.LIKE_FAILURES:
            return f"ran {_calls(streak)} {times} with the same kind of failure{_headline(streak)}"
        case kinds.WORKAROUNDS:
            return f"ran {streak.count} commands that each failed, the last {_last_call(streak)}{_headline(streak)}"
        case kinds.SAME_ANSWER | kinds.NO_EFFECT:
            return _same_result(streak, times)
        case kinds.REREADING:
            return f"looked at {short_path(streak.key) or 'files'} {times} and saw hardly a new line"
        case kinds.FRUITLESS_SEARCH:
            return f"searched {times} in a row and found nothing, last with {_last_call(streak)}"
        case kinds.IDLING:
            return f"made {streak.count} calls that do no work, such as {_last_call(streak)}"
        case kinds.MISSED_EDIT:
            return f"edited {short_path(streak.key)} and found it unchanged {times}"
        case kinds.UNDOING:
            return f"put {short_path(streak.key)} back to an earlier state {times}"
        case kinds.RESTARTING:
            return f"threw away its edits to {short_path(streak.key)} and began again {times}"
        case kinds.SPLICING:
            return f"edited {short_path(streak.key)} {times} with no new result from any check"
        case kinds.REAPPLYING:
            return f"made the same edit to {short_path(streak.key)} {streak.count + 1} times"
        case kinds.REDOING:
            return f"repeated earlier edits to {short_path(streak.key)} {times}"
        case kinds.CHANTING:
            return f"wrote {streak.quote} in one message"
        case kinds.SAME_WORDS:
            return f"{streak.quote} {times} with no work in between"
        case kinds.COMPACTING:
            return f"had its context compacted {times} without changing anything"
    raise NotImplementedError(f"The symptom {streak.kind.name!r} has no clause.")


def _same_result(streak: Streak, times: str) -> str:
    last = streak.steps[-1]
    if last.polls and last.result.job == "over":
        return f"polled {_calls(streak)} {times} for a job that had ended{_headline(streak)}"
    headline = "" if last.operation == "read" else _headline(streak)
    return f"ran {_calls(streak)} {times} with the same result{headline}"


def _calls(streak: Streak) -> str:
    is_one_call = len({step.call_digest for step in streak.steps}) == 1
    return _last_call(streak) if is_one_call else f"calls such as {_last_call(streak)}"


def _last_call(streak: Streak) -> str:
    return f"`{streak.steps[-1].summary}`"


def _headline(streak: Streak) -> str:
    """That of its last result, in brackets and after a space."""
    headline = streak.steps[-1].result.headline.rstrip(".:") if streak.steps else ""
    return f" ({headline})" if headline else ""
