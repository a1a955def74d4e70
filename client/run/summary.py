"""Words what the monitor says of a command's sessions.

It goes to standard error. An alert's own sentence quotes the log, so only a token that may also `read` gets it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stallwatch.client.text import counted

MOST_LISTED = 10  # sessions, and alerts of one
_DONE = {"nudge": "Nudged", "deny": "Denied a call", "pause": "Paused", "resume": "Resumed", "stop": "Stopped"}
_REACHED = ("delivered", "obeyed", "ignored")


def lines(summaries: Sequence[Any], where: Callable[[str], str]) -> Iterator[str]:
    """`where` tells a person how to see a session. Of many sessions, the last with alerts are listed."""
    listed = summaries
    if len(summaries) > MOST_LISTED:
        listed = [summary for summary in summaries if summary["alerts"] or summary["is_stopped"]][-MOST_LISTED:]
    for summary in listed:
        yield f"Session {summary['session']}: {_figures([summary])}."
        yield from (f"  {line}" for line in _story(summary))
        if summary["alerts"] or summary["is_stopped"]:
            yield f"  See {where(summary['session'])}"
    if len(summaries) > 1:
        yield f"{counted(len(summaries), 'session')} in all: {_figures(summaries)}."


def _figures(summaries: Sequence[Any]) -> str:
    costs = [summary["cost_usd"] for summary in summaries if summary["cost_usd"] is not None]
    cost = "cost unknown"
    is_partial = len(costs) < len(summaries) or any(summary["cost_is_lower_bound"] for summary in summaries)
    if sum(costs) or not is_partial:
        cost = f"{'at least ' if is_partial else ''}${sum(costs):,.{4 if sum(costs) < 0.1 else 2}f}"
    alerts = sum(len(summary["alerts"]) for summary in summaries)
    parts = [counted(sum(summary["steps"] for summary in summaries), "step"), cost]
    parts.append(counted(alerts, "alert") if alerts else "no alert")
    if lost := sum(summary["lost_events"] for summary in summaries):
        parts.append(f"{counted(lost, 'event')} lost")
    return ", ".join(parts)


def _story(summary: Any) -> Iterator[str]:
    alerts = summary["alerts"][-MOST_LISTED:]
    for alert in alerts:
        until = "" if alert["resolved_step"] is None else f", until step {alert['resolved_step']}"
        yield f"It {alert['headline']} at step {alert['step']}{until}. {alert['why'] or ''}".rstrip()
    has_causes = all(alert["why"] for alert in alerts)
    for signal in summary["signals"][-MOST_LISTED:]:
        cause = f"by the rule `{signal['rule']}`" if signal["rule"] else "by a person"
        if signal["state"] in _REACHED:
            # For a token that may not read, the words of a nudge are all that tells of the loop.
            is_quoted = signal["text"] and (not signal["rule"] or (signal["action"] == "nudge" and not has_causes))
            ending = f": {signal['text']}" if is_quoted else "."
            yield f"{_DONE[signal['action']]} at step {signal['step']}, {cause}{ending}"
        elif signal["state"] == "observed" and signal["action"] == "stop":
            yield f"With `--control enforce`, the monitor would have stopped it at step {signal['step']}."
