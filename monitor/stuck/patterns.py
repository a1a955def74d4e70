"""The ways of getting nowhere, and how much each says. Evidence of about 1 raises an alert."""

from collections.abc import Callable
from dataclasses import dataclass

from stallwatch.monitor.steps import Gain, Step


@dataclass(frozen=True, eq=False)
class Pattern:
    name: str
    idle: tuple[float, ...]
    """What the 1st, 2nd… sighting adds if nothing was changed since the one before. The last holds for the rest."""
    busy: tuple[float, ...]
    """The same if something was changed, so that the agent had reason to expect another result."""
    ended_by: Callable[[Step, Step], bool] = lambda _last, _step: False
    """Given its last sighting: whether a later step shows that it was harmless."""
    counts_afresh: bool = False
    """After a change, `idle` begins at the start again."""
    telling: float = 1
    """How well it explains an alert, beside others of the same weight."""

    def __reduce__(self) -> str:
        """Patterns are compared by identity, so a session that is packed keeps just their names."""
        return next(name for name, value in globals().items() if value is self)


def _news(_last: Step, step: Step) -> bool:
    return step.gain >= Gain.INFORMATION


def _change(_last: Step, step: Step) -> bool:
    return step.gain >= Gain.CHANGE


def _verdict(_last: Step, step: Step) -> bool:
    return step.gain >= Gain.VERDICT


def _experiment(last: Step, step: Step) -> bool:
    """The tests had something new to say, and not just that the edit broke the file."""
    return _verdict(last, step) and step.operation == "test" and step.result.failure_kind != "syntax"


def _cure(last: Step, step: Step) -> bool:
    accepted = last.operation == "edit" and not last.executes and last.tool == step.tool and step.gain is Gain.CHANGE
    return (accepted and last.targets == step.targets) or (step.gain is Gain.BREAKTHROUGH and step.call == last.call)


def _supply(last: Step, step: Step) -> bool:
    return _cure(last, step) or (step.operation == "install" and step.gain is Gain.CHANGE)


def _remedy(_last: Step, step: Step) -> bool:
    worked = not step.result.failure and (
        step.operation in ("edit", "install") or step.executes and not step.result.empty
    )
    return worked or step.gain is Gain.BREAKTHROUGH


def _effect_elsewhere(last: Step, step: Step) -> bool:
    """A click or a batch update always answers the same, and another call shows what it did."""
    return last.executes and step.gain is Gain.VERDICT and step.world == last.world and not step.result.failure


def _next_item(last: Step, step: Step) -> bool:
    """One job for item after item: each command is new, succeeds alike, and follows no edit."""
    alike = step.result.digest == last.result.digest and not step.repeats and not step.after_edit
    vouched_for = step.operation != "spawn" and (step.operation != "other" or step.result.status == "ok")
    return (alike and vouched_for) or _effect_elsewhere(last, step)


# Three or four sightings are normal in an investigation.
SAME_FAILURE = Pattern(
    "same failure", idle=(0, 0.2, 0.4, 0.5), busy=(0, 0.08, 0.18, 0.28, 0.36, 0.45), ended_by=_cure, telling=1.5
)
# One kind of error about ever other names, as when prose goes to the shell.
LIKE_FAILURES = Pattern(
    "like failures", idle=(0, 0.05, 0.15, 0.25), busy=(0, 0, 0.05, 0.1, 0.15, 0.2), ended_by=_supply
)
# One failure after another, as when a tool or port is missing and each way round fails anew.
WORKAROUNDS = Pattern("workarounds", idle=(0, 0, 0, 0.05, 0.12, 0.2), busy=(0, 0, 0, 0.05, 0.12, 0.2), ended_by=_remedy)
# A second look is common, and so is a status check after each change.
SAME_ANSWER = Pattern("same answer", idle=(0, 0.04, 0.3, 0.7), busy=(0, 0, 0.03, 0.06), ended_by=_effect_elsewhere)
# A script prints the same after each edit, and does not say that all is well.
NO_EFFECT = Pattern("no effect", idle=(0, 0.04, 0.3, 0.5), busy=(0, 0.1, 0.2, 0.3), ended_by=_next_item)
REREADING = Pattern(
    "rereading", idle=(0.02, 0.04, 0.08, 0.14), busy=(0, 0.02, 0.04, 0.04, 0.06), counts_afresh=True, telling=0.5
)
FRUITLESS_SEARCH = Pattern("fruitless search", idle=(0, 0.02, 0.05, 0.1, 0.14), busy=(0,), ended_by=_news)
IDLING = Pattern("idling", idle=(0, 0.05, 0.1, 0.2), busy=(0,), ended_by=_news)
# Taking back an experiment is ordinary. Starting over, or trying what was tried, is less so.
UNDOING = Pattern("undoing", idle=(0.05,), busy=(0.02, 0.05, 0.08))
RESTARTING = Pattern("restarting", idle=(0.05, 0.2, 0.3), busy=(0.05, 0.2, 0.3), ended_by=_experiment)
REDOING = Pattern("redoing", idle=(0.06, 0.12, 0.18, 0.22), busy=(0.06, 0.12, 0.18, 0.22))
# Only ever a side sign: an orderly pass down a file looks the same.
SPLICING = Pattern("splicing", idle=(0,), busy=(0, 0, 0, 0.02, 0.04, *[0.06] * 5, 0), ended_by=_verdict)
MISSED_EDIT = Pattern("missed edit", idle=(0.05, 0.2, 0.3), busy=(0.05, 0.2, 0.3))
REAPPLYING = Pattern("reapplying", idle=(0.1, 0.3, 0.6), busy=(0.1, 0.25, 0.4))
# These need no call.
CHANTING = Pattern("chanting", idle=(1.5,), busy=(1.5,))
SAME_WORDS = Pattern("same words", idle=(0, 0.1, 0.25, 0.35), busy=(0,), ended_by=_news)
COMPACTING = Pattern("compacting", idle=(0, 0.15, 0.35, 0.5), busy=(0,), ended_by=_change)

# What is left of the evidence after a step. A loop often has new reads and new edits in each lap, so they count little.
KEPT_AFTER = {
    Gain.NOTHING: 0.995,
    Gain.INFORMATION: 0.97,
    Gain.CHANGE: 0.98,
    Gain.VERDICT: 0.9,
    Gain.BREAKTHROUGH: 0.7,
}
