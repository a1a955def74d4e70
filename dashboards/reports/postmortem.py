"""What the log shows of each time that a session was stuck. It names no cause: only a replay can."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel

from stallwatch.batch.formats import dollars, moment, percent
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.traces import StepLine
from stallwatch.monitor.record import Alert
from stallwatch.monitor.text import at_least, counted

AROUND = 8  # steps shown from the start of an episode, and half as many from its end
SECONDS_UP_TO = 120  # a longer time is given in minutes


class PostMortem(BaseModel):
    """One time that a session was stuck: where, what it cost, and how it ended."""

    alert: str
    why: str
    first_step: int
    alert_step: int
    last_step: int
    time: datetime | None
    tokens: int | None
    usd: float | None
    began: str
    cost: str
    ended: str

    def evidence(self, run: Run) -> list[StepLine]:
        """The steps around its start and its end, and the one that raised the alert."""
        return [
            line
            for line in run.trace.lines[max(0, self.first_step - 2) : self.last_step]
            if line.number < self.first_step + AROUND
            or line.number > self.last_step - AROUND // 2
            or line.number == self.alert_step
        ]


def post_mortems(run: Run) -> list[PostMortem]:
    return [
        _post_mortem(run, alert) for alert in run.record.alerts if alert.kind == "stuck" and alert.label is not False
    ]


def _post_mortem(run: Run, alert: Alert) -> PostMortem:
    lines = run.trace.lines
    first = min([alert.step, *alert.related])
    last = alert.resolved_step or run.record.steps
    tokens = alert.cost.tokens if alert.cost else None
    usd = alert.cost.usd if alert.cost else None
    time = lines[first - 1].time if 0 < first <= len(lines) else None
    return PostMortem(
        alert=alert.id,
        why=alert.why,
        first_step=first,
        alert_step=alert.step,
        last_step=last,
        time=time,
        tokens=tokens,
        usd=usd,
        began=_beginning(lines, first, alert.step, time),
        cost=_cost(run, first, last, tokens, usd),
        ended=_ending(run, alert),
    )


def _beginning(lines: Sequence[StepLine], first: int, raised: int, time: datetime | None) -> str:
    progress = next((line for line in reversed(lines[: max(0, first - 1)]) if line.progress), None)
    before = f" It had last found something new at {_cited(progress)}." if progress else ""
    when = f", {moment(time)}" if time else ""
    return f"At step {first}{when}.{before} The alert came at step {raised}."


def _cost(run: Run, first: int, last: int, tokens: int | None, usd: float | None) -> str:
    parts = [f"{last - first + 1:,} of {counted(run.record.steps, 'step')}" if first else "No step"]
    times = [line.time for line in run.trace.lines[max(0, first - 1) : last] if line.time]
    seconds = round((max(times) - min(times)).total_seconds()) if times else 0
    if seconds >= SECONDS_UP_TO:
        parts.append(counted(round(seconds / 60), "minute"))
    elif seconds:
        parts.append(counted(seconds, "second"))
    if tokens:
        parts.append(at_least(f"{tokens:,} tokens", run.record.output_is_lower_bound))
    if usd and run.record.cost_usd:
        cost = dollars(usd, run.record.cost_is_lower_bound)
        parts.append(f"{cost}, which is {percent(usd / run.record.cost_usd)} of the session's cost")
    return ", ".join(parts) + "."


def _ending(run: Run, alert: Alert) -> str:
    trace = run.trace
    step = alert.resolved_step
    outcome = {"pass": " The task passed.", "fail": " The task failed.", None: ""}[run.record.outcome]
    if step is not None and (step in trace.prompts or not 0 < step <= len(trace.lines)):
        return f"A person stepped in after step {step}.{outcome}"
    if step is not None:
        return f"The agent got out of it, and was making progress again by {_cited(trace.lines[step - 1])}.{outcome}"
    if trace.atoms and trace.atoms[-1].kind == "submit":
        return f"The agent submitted at step {run.record.steps}, while still stuck.{outcome}"
    if run.record.state == "ended":
        reason = f" ({trace.end})" if trace.end else ""
        return f"It was still stuck when the session ended{reason} after step {run.record.steps}.{outcome}"
    return f"Nothing yet: it is still stuck at step {run.record.steps}.{outcome}"


def _cited(line: StepLine) -> str:
    return f"step {line.number} (`{line.call}`)"
