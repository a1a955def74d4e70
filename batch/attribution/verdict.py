"""The sentences that are fields of an attribution: its verdict and its warnings."""

from collections.abc import Iterator
from itertools import pairwise

from stallwatch.batch.attribution.budget import FEWEST_FOR_BOTH
from stallwatch.batch.attribution.power import FEWEST_A_SIDE
from stallwatch.batch.attribution.result import Attribution, Span, StepEffect, Test
from stallwatch.batch.formats import UNKNOWN, dollars
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.text import counted

MANY_FAILURES = 0.1  # of the replays
NOTABLE_DRIFT = 0.25  # in the expected outcome
LISTED_STEPS = 10


def verdict(result: Attribution) -> str:
    if not result.has_outcomes:
        cause = f": {result.failures[0].cause.rstrip('.')}" if result.failures else ""
        return f"No replay gave an outcome{cause}."
    if result.findings:
        return " ".join(sentence for step in result.findings for sentence in _finding(step)) + _elsewhere(result)
    if result.detectable_effect is None:
        return f"No step could be tested: it takes more than {counted(result.replays - result.failed, 'outcome')}."
    if not result.searched:
        return _unconfirmed_lead(result)
    if result.detectable_effect >= 1:
        return f"No step stands out, but {result.replays:,} replays are too few to find even a large effect."
    return (
        f"No step stands out. With {result.replays:,} replays, a step that changed the expected outcome by about"
        f" {result.detectable_effect:.2f} or more would likely have been found; a smaller effect may be there."
    ) + _course(result)


def _unconfirmed_lead(result: Attribution) -> str:
    lead = next(step for step in result.steps if step.test)
    assert lead.test
    return (
        f"No step stands out, but only step {lead.step} (`{lead.action}`) was tested. Across it the expected outcome"
        f" went {_change(lead.test, lead.interval)}."
        f" With a budget of {FEWEST_FOR_BOTH} replays or more, the others are searched too."
    )


def span(interval: Span | None) -> str:
    return f"{interval[0]:+.2f} to {interval[1]:+.2f}" if interval else UNKNOWN


def _finding(step: StepEffect) -> Iterator[str]:
    if step.significant and step.test and step.delta is not None:
        verb = "lowered" if step.delta < 0 else "raised"
        yield f"Step {step.step} (`{step.action}`) {verb} the expected outcome {_change(step.test, step.interval)}."
    for theta in step.alternatives:
        if theta.significant and theta.test:
            verb = "lowers" if theta.effect < 0 else "raises"
            sentence = (
                f"At step {step.step}, `{theta.action.summary}` in place of `{step.action}` {verb} the expected"
                f" outcome {_change(theta.test, theta.interval)}."
            )
            if theta.source == "oracle":
                sentence += " That alternative comes from the gold files, which the agent could not know."
            yield sentence


def _change(test: Test, interval: Span | None) -> str:
    before, after = test.means
    return f"from {before:.2f} to {after:.2f} (95% interval of the change: {span(interval)})"


def _elsewhere(result: Attribution) -> str:
    """A small budget confirms one step, which must not pass for the only one."""
    if not result.searched:
        return " It was a lead, so the other steps were not searched."
    cuts = [0, *(step.step for step in result.steps if step.significant), len(result.values)]
    stretches = ([one.fitted or 0 for one in result.curve if low <= one.prefix < high] for low, high in pairwise(cuts))
    if any(max(stretch) - min(stretch) >= NOTABLE_DRIFT for stretch in stretches if stretch):
        return " The value seems to change elsewhere too; a larger budget may confirm where."
    return ""


def _course(result: Attribution) -> str:
    if not result.curve:
        return ""
    first = result.curve[0].fitted
    last = result.curve[-1].fitted
    if first is not None and last is not None and abs(last - first) >= NOTABLE_DRIFT:
        return f" The value seems to go from {first:.2f} to {last:.2f} along the run, but no single step was confirmed."
    if result.recoverability and result.recoverability.lost_from == result.curve[0].prefix:
        return (
            " Replays rarely succeed even from the start: the task is too hard, the agent always errs alike, or the"
            " check of the outcome cannot pass."
        )
    return ""


def warnings(result: Attribution, trajectory: Trajectory, untested: int) -> Iterator[str]:
    if result.failed and result.has_outcomes:
        yield f"{result.failed} of {result.replays} replays failed, and are left out. {_failures(result)}"
    if result.diverged:
        yield _divergence(result)
    yield from result.caveats
    whole = result.values[-1].outcomes
    opposite = {"pass": 0, "fail": 1}.get(result.outcome or "")
    if len(whole) >= FEWEST_A_SIDE and set(whole) == {opposite}:
        yield (
            f"The session {result.outcome}ed, but every replay of all its steps gave {opposite}. The"
            " replays' check, or their environment, may not be the session's."
        )
    if result.turn is None:
        yield from _unfixed_state(trajectory)
    if result.stopped in ("time", "money"):
        yield f"The budget of {result.stopped} ran out, so a test may have had fewer replays than were planned."
    if untested:
        yield f"{untested} of your alternatives had no test: the budget was too small, or their replays failed."


def _unfixed_state(trajectory: Trajectory) -> Iterator[str]:
    """The replays of a turn are resumed with the whole conversation, so none of this concerns them."""
    if trajectory.compacted_after is not None:
        step = trajectory.compacted_after
        yield f"The context was compacted after step {step}, so later prefixes do not fix the state."
    if later := next((steps for steps, _ in trajectory.prompts if 0 < steps < len(trajectory.steps)), None):
        yield f"A person spoke after step {later}. A prefix holds only steps, so it does not fix the state from there."
    if trajectory.facts.get("continued"):
        yield "The log opens in mid-conversation, so the agent knew more than its prefixes hold."


def too_dear(costliest: float, least_cap: float) -> str:
    return (
        f"A replay cost up to {dollars(costliest)}, so confirming a step takes a cap of {dollars(least_cap)} or more."
    )


def _divergence(result: Attribution) -> str:
    steps = ", ".join(map(str, result.diverged[:LISTED_STEPS]))
    if len(result.diverged) > LISTED_STEPS:
        steps += ", …"
    noun = "steps" if len(result.diverged) > 1 else "step"
    return (
        f"When run again, {noun} {steps} did not go as in the log. From there on, replays may start from"
        f" another state than the run had. {result.difference or ''}"
    ).rstrip()


def _failures(result: Attribution) -> str:
    text = f"The commonest cause: {result.failures[0].cause.rstrip('.')}."
    if result.failed <= MANY_FAILURES * result.replays:
        return text
    text += " So many can bias the result."
    if result.value_with_failures:
        low, high = result.value_with_failures
        text += f" With failures as 0 and as 1, replays from the start give {low:.2f} to {high:.2f}."
    for step in result.findings:
        for test in (step.test, *(theta.test for theta in step.alternatives)):
            if test and test.with_failures:
                text += f" The effect at step {step.step} is then {span(test.with_failures)}."
    return text
