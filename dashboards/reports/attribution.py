"""An attribution as one HTML page."""

import re
from collections.abc import Sequence

from markupsafe import Markup

from stallwatch.batch.attribution.bisection.result import Quotes
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.result import Attribution, StepEffect, Theta
from stallwatch.batch.attribution.task_level import task_level
from stallwatch.batch.attribution.verdict import span
from stallwatch.batch.formats import UNKNOWN, figure
from stallwatch.dashboards.markup import QUOTED
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.wording import attribution as wording
from stallwatch.dashboards.wording.diagnosis import CLAIM_OF_REPLAYS, REPLAYS, patch_commands, tiers
from stallwatch.dashboards.wording.tables import Reference, Table
from stallwatch.monitor.text import printable

_CODE = Markup("<code>{}</code>")
_BRANCHES = {"observational": "Replays chose differently here.", "intervention": "All replays did the same here."}
_SOURCES = {"user": "you", "replay": "a replay", "output": "a tool's output", "oracle": "the known solution"}


def report(
    diagnosis: Diagnosis,
    quotes: Quotes,
    result: Attribution | None = None,
    others: Sequence[Attribution] = (),
    console: str | None = None,
) -> str:
    """`result` is that of the replays. The `others` of the same config are what its task level compares it with."""
    facts = (result.task, result.config, result.outcome and f"The task {result.outcome}ed") if result else ()
    about = [*filter(None, facts), f"Session {diagnosis.session}"]
    page = Page("Attribution", "What went wrong in this session", console, diagnosis.session, about=about)
    cheaper = {"tiers": tiers(diagnosis, quotes), "commands": patch_commands(quotes)}
    if result is None:
        return render("attribution.html", page, **cheaper, result=None)
    peers = [one for one in others if one.config == result.config and one.session != result.session]
    return render(
        "attribution.html",
        page,
        **cheaper,
        result=result,
        title=REPLAYS,
        claim=CLAIM_OF_REPLAYS,
        verdict=page.prose(result.verdict, result.session, _quoted_actions(result)),
        curve=plots.values(result),
        tested=_effects("Tested on fresh replays", result, is_tested=True),
        estimated=_effects("Rough estimates of the other steps", result, is_tested=False),
        choices={step.step: _choices(step) for step in result.findings},
        picks=_picks(result),
        tasks=task_level([result, *peers]),
        wording=wording,
    )


def _quoted_actions(result: Attribution) -> re.Pattern[str]:
    """Those that a sentence may quote. They may hold backticks of their own."""
    actions = {step.action for step in result.steps if step.test or step.theta}
    actions |= {theta.action.summary for step in result.steps for theta in step.alternatives}
    longest_first = sorted(map(printable, actions), key=len, reverse=True)
    return re.compile(f"`({'|'.join(map(re.escape, longest_first))})`") if actions else QUOTED


def _effects(title: str, result: Attribution, is_tested: bool) -> Table:
    """A row for each step's own action, and for each that was tried in its place."""
    rows: list[list[str]] = []
    confirmed = []
    for step in result.steps:
        effects: list[StepEffect | Theta] = [step, *step.alternatives]
        for effect in (one for one in effects if bool(one.test) == is_tested):
            if effect.significant:
                confirmed.append(len(rows))
            size = effect.effect if isinstance(effect, Theta) else effect.delta
            replays = sum(effect.test.replays) if effect.test else len(result.values[step.step].outcomes)
            where = Reference(f"Step {step.step}", result.session, step.step)
            row = [where, _action(step, effect), figure(size, "+.2f"), span(effect.interval)]
            row.append(UNKNOWN if isinstance(effect, Theta) and not effect.test else f"{replays:,}")
            if is_tested:
                row += [wording.q_value(effect.q), "yes" if effect.significant else "no"]
            rows.append(row)
    headings = ["where", "action", "effect", "95% interval", "replays"]
    note = "A step's effect is the value after it less the value before it. Another action's is the gain over the step."
    if is_tested:
        headings += ["q", "confirmed"]
        note += " Up to 1 in 20 sessions without any effect still show one."
        if result.detectable_effect:
            note += f" This budget could find a change of about {result.detectable_effect:.2f} at a single step."
    return Table(title, headings, rows, range(2, 6), note, confirmed)


def _action(step: StepEffect, effect: StepEffect | Theta) -> Markup:
    remark = Markup("<small>{}</small>")
    if isinstance(effect, Theta):
        source = remark.format(f"In place of the logged action, as {_SOURCES[effect.source]} suggested.")
        return _CODE.format(effect.action.summary) + source
    return _CODE.format(step.action) + (remark.format(_BRANCHES[step.branch]) if step.branch else "")


def _choices(step: StepEffect) -> Table:
    rows = [(_CODE.format(one.action), f"{one.replays:,}", figure(one.outcome)) for one in step.choices]
    headings = "what replays did at this step", "replays", "mean outcome"
    return Table("", headings, rows if len(rows) > 1 else [], range(1, 3))


def _picks(result: Attribution) -> Table:
    rows = [
        (str(pick.shown), Reference(f"Step {pick.step}", result.session, pick.step) if pick.step else UNKNOWN, pick.why)
        for pick in (result.judge.picks if result.judge else ())
    ]
    return Table("", ("steps shown", "its pick", "its reason"), rows)
