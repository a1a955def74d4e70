"""What the console finds sessions and steps by, so that no page has to read a whole session or all sessions."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from sqlalchemy import Connection, bindparam, select, update

from stallwatch.monitor.detectors.registry import FAMILY_DEFECTS
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.record import Summary
from stallwatch.monitor.session import Session
from stallwatch.monitor.steps.results import ParsedResult, only_looks, parse_result
from stallwatch.monitor.steps.summaries import summary_of
from stallwatch.monitor.text import digest, excerpt
from stallwatch.streams.store.bulk import Row
from stallwatch.streams.store.tables import listings

ENDED, LIVE, ALERTING = 0, 100, 1000
"""The ranks at which these kinds of session begin."""
LONGEST_CALL = 160
LONGEST_FACT = 200  # of those that are filtered by
_LIST_ITEM = re.compile(r"[-*] |\d{1,2}[.)] ")
_WRAPPER = re.compile(r"^<!--.{0,200}-->$|^\s{0,20}</?[a-z_-]{1,40}>|</[a-z_-]{1,40}>\s{0,20}$", re.MULTILINE)


def step_row(session: str, exchange: Exchange, result: ParsedResult) -> Row:
    action = exchange.action
    is_command = action.in_shell and action.subject
    return {
        "session": session,
        "number": exchange.number,
        "kind": _kind(exchange, result),
        "call": digest(action.identity),
        "result": result.failure or result.digest,
        "summary": excerpt(action.subject, LONGEST_CALL) if is_command else summary_of(exchange.call.tool, action),
        "gist": result.headline,
        "happened": exchange.call.happened,
        "usd_before": exchange.spent_before[1],
        "call_event": exchange.call.id,
        "result_event": exchange.result and exchange.result.id,
    }


def open_step_rows(session: Session) -> list[Row]:
    """Of the calls that the detectors have yet to see. The rows are replaced when they have."""
    return [
        step_row(session.id, exchange, parse_result(exchange.result, exchange.action))
        for exchange in session.merger.open_calls
    ]


def listing_row(session: Session, summary: Summary) -> Row:
    alerts = [alert for alert in session.alerts.latest if alert.label is not False]
    facts = {"harness": summary.harness, "config": summary.config, "project": summary.tags.get("project")}
    names = (session.id, summary.config, summary.model, summary.task, *summary.tags.values())
    about, told = (name and name[:256] for name in names), (alert.why for alert in alerts[-2:])
    return {
        "session": session.id,
        "parent": summary.parent,
        "rank": _rank(session, summary),
        "active": session.merger.activity.last_heard,
        "steps": summary.steps,
        "state": summary.state,
        "title": _title(session.merger.info.first_prompt or ""),
        **{name: fact and fact[:LONGEST_FACT] for name, fact in facts.items()},
        "alerts": _list(alert.kind for alert in alerts),
        "defects": _flagged(summary, summary.defects),
        "words": " ".join(" ".join(filter(None, (*about, session.merger.info.first_prompt, *told))).casefold().split()),
    }


def save_family_defects(connection: Connection, members: Sequence[Summary]) -> None:
    """Writes only what has changed, since this transaction has not locked the relatives."""
    flagged = {member.session: _flagged(member, FAMILY_DEFECTS) for member in members}
    stored = select(listings.c.session, listings.c.family_defects).where(listings.c.session.in_(flagged))
    rows = connection.execute(stored.order_by(listings.c.session))
    if changed := [{"id": id, "family_defects": flagged[id]} for id, names in rows if names != flagged[id]]:
        connection.execute(update(listings).where(listings.c.session == bindparam("id")), changed)


def _title(prompt: str) -> str | None:
    r"""Harnesses wrap a task in tags, and lead up to it in lines that are the same for every task.

    >>> _title("<task>\nConsider this issue:\n# Totals are a cent off\nTo reproduce…")
    'Totals are a cent off'
    """
    lines = [line for line in (raw.strip().lstrip("# ") for raw in _WRAPPER.sub("\n", prompt).splitlines()) if line]
    own = (line for line, after in pairwise([*lines, "- "]) if not line.endswith(":") or _LIST_ITEM.match(after))
    return excerpt(next(own, prompt), LONGEST_CALL) or None


def _kind(exchange: Exchange, result: ParsedResult) -> str:
    if exchange.result is None:
        return "open"
    if result.failure:
        return "failure"
    if exchange.action.writes:
        return "edit"
    return "look" if only_looks(exchange.action) else "run"


def _rank(session: Session, summary: Summary) -> int:
    """Risks count in coarse steps, so that rows do not change places under the pointer for little."""
    if summary.state == "ended":
        return ENDED
    tier = ALERTING if summary.open_alerts else LIVE
    burning = {"paused": 1, "running": 2}.get(summary.state, 0)
    return tier + 100 * burning + round(5 * session.risks.stuck_risk)


def _flagged(summary: Summary, defects: Iterable[str]) -> str:
    return _list(name for name in defects if summary.defect(name).band != "none")


def _list(names: Iterable[str]) -> str:
    """Each name has a space on either side, so that LIKE finds it whole."""
    return "".join(f" {name} " for name in sorted(set(names)))
