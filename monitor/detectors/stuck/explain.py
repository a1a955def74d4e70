"""Says what the evidence is, so that a person can agree in ten seconds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stallwatch.monitor.detectors.stuck import kinds
from stallwatch.monitor.detectors.stuck.cycles import Cycle
from stallwatch.monitor.detectors.stuck.evidence import Streak
from stallwatch.monitor.detectors.stuck.symptoms import Symptom
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

WORTH_A_WORD = 0.15  # of the evidence
CURRENT = 6  # steps since its last sighting, for which a streak is still going on
LONG_CLAUSE = 160  # characters, after which a second clause would not be read
LISTED_CALLS = 3
_SAME_RESULTS = (kinds.SAME_ANSWER, kinds.NO_EFFECT)
_SAME_OUTCOMES = (kinds.SAME_FAILURE, kinds.SAME_STATE, kinds.NO_EFFECT)


class Account(NamedTuple):
    """What an alert says of its loop."""

    pattern: str
    why: str
    steps: list[int]
    """Those that it names, in order."""
    first: int
    """The first step that is part of the loop. If the loop began with a reply, the step after that."""
    began: int
    """The step with which the evidence began."""
    symptoms: Sequence[Symptom] = ()
    spent_before: Spent | None = None
    """Set if the loop began with a reply."""


def account_of_streaks(streaks: Sequence[Streak], recent: Sequence[Step], named_share: float) -> Account:
    """`named_share` is the share of the evidence that a streak needs for its steps to be named."""
    total = sum(streak.weight for streak in streaks)
    in_order = _in_telling_order(streaks, recent[-1].number if recent else 0)
    told = [replace(streak, steps=_steps_to_tell(streak, recent)) for streak in in_order]
    why, mentioned = _sentence(told, recent)
    leading = told[0]
    first = min(streak.steps[0].number if streak.steps else streak.began + 1 for streak in mentioned)
    named = [streak for streak in told if streak in mentioned or streak.weight >= named_share * total]
    steps = {step.number for streak in named for step in streak.steps if step.number >= first}
    began_with_reply = next((streak for streak in mentioned if not streak.steps and streak.began < first), None)
    return Account(
        pattern=kinds.SAME_WORDS if _has_same_words(leading) else leading.kind.name,
        why=why,
        steps=sorted(steps),
        first=first,
        began=min(first, *(streak.began for streak in mentioned)),
        symptoms=[streak.symptom for streak in named],
        spent_before=began_with_reply.spent_before if began_with_reply else None,
    )


def account_of_cycle(cycle: Cycle, recent: Sequence[Step]) -> Account:
    whole_laps = cycle.length // len(cycle.lap)
    # The present lap may have only begun, so the list starts where the cycle did.
    begun = cycle.length % len(cycle.lap)
    lap = cycle.lap[-begun:] + cycle.lap[:-begun] if begun else cycle.lap
    listed = _listed([f"`{step.summary}`" for step in lap])
    if len(lap) == 1:
        outcome = " with the same result" if lap[0].result.digest else ""  # some logs have no results
        why = f"Ran {listed} {whole_laps} times since step {cycle.first}{outcome}."
    else:
        why = f"Went round the same {len(lap)} calls {whole_laps} times since step {cycle.first}: {listed}."
    steps = [step.number for step in recent if step.number >= cycle.first]
    return Account(kinds.CYCLE, why, steps, first=cycle.first, began=cycle.first)


def _in_telling_order(streaks: Sequence[Streak], step: int) -> list[Streak]:
    """The strongest of those that are still going on comes first."""
    total = sum(streak.weight for streak in streaks)

    def is_current(streak: Streak) -> bool:
        return step - streak.last <= CURRENT and streak.weight >= WORTH_A_WORD * total

    return sorted(streaks, key=lambda streak: (not is_current(streak), -streak.weight * streak.kind.clarity))


def _steps_to_tell(streak: Streak, recent: Sequence[Step]) -> list[Step]:
    steps = streak.looping_steps
    if streak.kind is kinds.REAPPLYING:  # the edit was no symptom when it was made first
        same = [step for step in recent if step.number < steps[0].number and step.call_key == steps[0].call_key]
        return same[-1:] + steps
    return steps


def _sentence(streaks: Sequence[Streak], recent: Sequence[Step]) -> tuple[str, list[Streak]]:
    """One sentence on the first streak, and on another where that adds to the picture; and the streaks in it."""
    first = streaks[0]
    in_step = _in_step_with(first, streaks)
    is_cycle = len({streak.steps[-1].summary for streak in in_step}) > 1
    sentence = _calls_in_turn(in_step) if is_cycle else _clause(first)
    mentioned = in_step if is_cycle else [first]

    least_weight = WORTH_A_WORD * sum(streak.weight for streak in streaks)
    others = (streak for streak in streaks[1:] if streak not in in_step and streak.weight >= least_weight)
    second = next((streak for streak in others if _adds_to(first, streak)), None)
    if second and len(sentence) < LONG_CLAUSE:
        sentence += f"; {_clause(second)}"
        mentioned = [*mentioned, second]
    elif first.kind in _SAME_OUTCOMES and (in_between := _in_between(first, recent)):
        sentence += f"; {in_between}"
    return f"{sentence[0].upper()}{sentence[1:]}.", mentioned


def _in_step_with(first: Streak, streaks: Sequence[Streak]) -> list[Streak]:
    """The calls whose results have come again as often as the first's, or once less. They may form a cycle."""
    if first.kind not in _SAME_RESULTS:
        return []
    most = len(first.steps)
    alike = (streak for streak in streaks if streak.kind in _SAME_RESULTS and _is_one_call(streak))
    in_step = [streak for streak in alike if max(2, most - 1) <= len(streak.steps) <= most]
    return in_step if first in in_step else []


def _adds_to(first: Streak, streak: Streak) -> bool:
    """It is recent, is mostly about other steps, and would not read the same."""
    if first.last - streak.last > 2 * CURRENT or streak.kind is kinds.NOTHING_NEW:
        return False
    shared = {step.number for step in streak.steps} & {step.number for step in first.steps}
    if len(shared) > len(streak.steps) / 2:
        return False
    return streak.kind is not first.kind or _headline(streak) != _headline(first)


def _calls_in_turn(streaks: Sequence[Streak]) -> str:
    in_order = sorted(streaks, key=lambda streak: streak.steps[0].number)
    counts = sorted({len(streak.steps) for streak in streaks})
    times = " or ".join(map(str, counts))
    listed = _listed([_last_call(streak) for streak in in_order])
    return f"ran {listed} {times} times each since step {in_order[0].steps[0].number}, with the same results"


def _listed(calls: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(calls))
    more = f" and {len(distinct) - LISTED_CALLS} more" if len(distinct) > LISTED_CALLS else ""
    return ", ".join(distinct[:LISTED_CALLS]) + more


def _in_between(streak: Streak, recent: Sequence[Step]) -> str | None:
    """What was changed between the streak's first step and its last, if that is known."""
    first = streak.steps[0]
    last = streak.steps[-1]
    if first.number < recent[0].number:
        return None
    between = [step for step in recent if first.number < step.number <= last.number]
    edits = [step for step in between if step.effects]
    if not edits:
        others = (step for step in between if step.call_key != last.call_key)
        may_have_changed = any(step.executes or step.mutates for step in others)
        return None if may_have_changed or first.workspace != last.workspace else "nothing was changed in between"
    files = list(dict.fromkeys(short_path(path) for step in edits for path in step.effects))
    where = files[0] if len(files) == 1 else f"{len(files)} files"
    what = "the edit" if len(edits) == 1 else f"{len(edits)} edits"
    return f"{what} to {where} in between made no difference"


def _clause(streak: Streak) -> str:
    """Completes "The agent …"."""
    if not streak.steps:
        return _clause_without_call(streak)
    count = len(streak.steps)
    since = f"since step {streak.steps[0].number}"
    times = f"{_times(count)} {since}"
    file = short_path(streak.key)
    match streak.kind:
        case kinds.SAME_FAILURE | kinds.SAME_STATE:
            return f"ran {_calls(streak)} {times} with the same failure{_headline(streak)}"
        case kinds.LIKE_FAILURES:
            return f"ran {_calls(streak)} {times} with the same kind of failure{_headline(streak)}"
        case kinds.WORKAROUNDS:
            return f"met a new failure {times}, last with {_last_call(streak)}{_headline(streak)}"
        case kinds.SAME_ANSWER | kinds.NO_EFFECT:
            return _same_result(streak, times)
        case kinds.REREADING:
            return f"looked at {file or 'files'} in another way {times} and saw hardly a new line"
        case kinds.PAGING | kinds.BROWSING:
            return f"read {count} small windows of {file or 'files'} {since}, and no search, edit or run led anywhere"
        case kinds.FRUITLESS_SEARCH | kinds.SAME_SEARCH:
            return f"searched {times} and found nothing, last with {_last_call(streak)}"
        case kinds.IDLING:
            return f"made {count} calls that do no work {since}, such as {_last_call(streak)}"
        case kinds.NOTHING_NEW:
            return f"made {count} calls {since} that brought nothing new, such as {_last_call(streak)}"
        case kinds.MISSED_EDIT:
            return f"edited {file} and found it unchanged {times}"
        case kinds.UNDOING:
            return f"put {file} back to an earlier state {times}"
        case kinds.RESTARTING:
            return f"threw away its edits to {file} and began again {times}"
        case kinds.SPLICING:
            return f"edited {file} by line number or script {times} with no new result from any check"
        case kinds.REAPPLYING if _is_one_call(streak):
            return f"made the same edit to {file} {times}"
        case kinds.REAPPLYING:
            return f"wrote to {file} what it had just written {times}"
        case kinds.REDOING:
            return f"repeated earlier edits to {file} {times}"
    raise NotImplementedError(f"The symptom {streak.kind.name!r} has no clause.")


def _clause_without_call(streak: Streak) -> str:
    since = f"since step {streak.began}" if streak.began else "since the start"
    times = f"{_times(streak.count)} {since}"
    if streak.kind is kinds.CHANTING:
        return f"wrote {streak.quote} in one message" + (f" after step {streak.last}" if streak.last else "")
    if streak.kind is kinds.COMPACTING:
        return f"had its context compacted {times} without changing anything"
    if streak.is_error:
        return f"was asked {times} and did no work; the last request ended in “{streak.quote}”"
    if _has_same_words(streak):
        return f"said “{streak.quote}” {times} with no work in between"
    last_words = f"last with “{streak.quote}”" if streak.quote else "last with no words at all"
    return f"replied {times} with no work in between, {last_words}"


def _has_same_words(streak: Streak) -> bool:
    return streak.kind is kinds.NO_WORK and streak.has_same_words and bool(streak.quote) and not streak.is_error


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _same_result(streak: Streak, times: str) -> str:
    last = streak.steps[-1]
    if last.polls and last.result.job == "over":
        return f"polled {_calls(streak)} {times} for a job that had ended{_headline(streak)}"
    headline = "" if last.operation == "read" else _headline(streak)
    is_exact = len({step.result.own_digest for step in streak.steps}) == 1
    return f"ran {_calls(streak)} {times} with {'' if is_exact else 'much '}the same result{headline}"


def _is_one_call(streak: Streak) -> bool:
    return len({step.call_digest for step in streak.steps}) == 1


def _calls(streak: Streak) -> str:
    return _last_call(streak) if _is_one_call(streak) else f"calls such as {_last_call(streak)}"


def _last_call(streak: Streak) -> str:
    return f"`{streak.steps[-1].summary}`"


def _headline(streak: Streak) -> str:
    """That of its last result, in brackets and after a space."""
    headline = streak.steps[-1].result.headline.rstrip(".:") if streak.steps else ""
    return f" ({headline})" if headline else ""
