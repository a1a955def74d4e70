"""An attribution as one HTML page."""

import re
from collections.abc import Callable, Sequence

from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from stallwatch.batch.attribution.bisection.result import Quotes
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.result import Attribution
from stallwatch.batch.attribution.task_level import task_level
from stallwatch.batch.attribution.verdict import span
from stallwatch.dashboards.markup import with_code
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.drawing import BLUE, GREY, RED, drawing, svg
from stallwatch.dashboards.wording import attribution as wording
from stallwatch.dashboards.wording.diagnosis import CLAIM_OF_REPLAYS, REPLAYS, patch_commands, tiers


def report(
    diagnosis: Diagnosis, quotes: Quotes, result: Attribution | None = None, others: Sequence[Attribution] = ()
) -> str:
    """`result` is that of the replays. The `others` of the same config are what its task level compares it with."""
    cheaper = {"session": diagnosis.session, "tiers": tiers(diagnosis, quotes), "commands": patch_commands(quotes)}
    if result is None:
        return render("attribution.html", **cheaper, result=None)
    peers = [one for one in others if one.config == result.config and one.session != result.session]
    return render(
        "attribution.html",
        **cheaper,
        result=result,
        title=REPLAYS,
        claim=CLAIM_OF_REPLAYS,
        curve=_curve(result) if result.curve else None,
        tasks=task_level([result, *peers]),
        wording=wording,
        mark_actions=_action_marker(result),
        span=span,
    )


def _action_marker(result: Attribution) -> Callable[[str], Markup]:
    """Sets the actions that a sentence quotes as code. They may hold backticks of their own."""
    actions = {step.action for step in result.steps if step.test or step.theta}
    actions |= {theta.action.summary for step in result.steps for theta in step.alternatives}
    quoted = re.compile(f"`({'|'.join(map(re.escape, sorted(actions, key=len, reverse=True)))})`")

    def mark_actions(text: str) -> Markup:
        return with_code(quoted.split(text))

    return mark_actions


def _curve(result: Attribution) -> Markup:
    prefixes = [value.prefix for value in result.curve]
    low, high = zip(*(value.band or (0, 1) for value in result.curve), strict=True)
    seen = [value for value in result.curve if value.outcomes]
    with drawing(height=3.4) as axes:
        axes.fill_between(prefixes, low, high, color=BLUE, alpha=0.15, linewidth=0, label="95% band")
        axes.plot(prefixes, [value.fitted or 0 for value in result.curve], label="fitted value")
        most = max(len(value.outcomes) for value in seen)
        sizes = [6 + 110 * len(value.outcomes) / most for value in seen]
        means = [value.mean or 0 for value in seen]
        label = "mean of replays (larger: more)"
        axes.scatter([value.prefix for value in seen], means, sizes, color=GREY, zorder=3, label=label)
        for step in result.findings:
            axes.axvspan(step.step - 1, step.step, color=RED, alpha=0.15, linewidth=0)
            axes.text(step.step - 0.5, 1.07, f"step {step.step}", color=RED, horizontalalignment="center")
            if step.theta and step.theta.significant and step.theta.test:
                axes.scatter(step.step, step.theta.test.means[1], 70, color=RED, marker="D", zorder=4)
        axes.set(xlabel="logged steps kept", ylabel="expected outcome", ylim=(-0.05, 1.05))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
        return svg(axes)
