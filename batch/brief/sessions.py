"""The first two sections of a brief: what needs a person now, and how each session went."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from stallwatch.batch.brief.families import Briefed, Family
from stallwatch.batch.brief.period import DAY
from stallwatch.batch.brief.result import Claim, Need, SessionLine
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.record import Alert
from stallwatch.monitor.run_tags import has_log

STILL_MATTERS = 3 * DAY  # a weekend; after that, a person has moved on from a session that they left
GUESS_MATTERS = DAY  # for a closing question or an open call, which need not mean that anything waits
_MOST_PRESSING_FIRST = (
    "stuck",
    "budget",
    "blocked",
    "paused",
    "open_call",
    "silent",
    "integrity",
    "pattern",
    "question",
)


@dataclass(frozen=True, order=True)
class RankedNeed:
    """A need, in an order that has the most pressing first."""

    rank: tuple[int, float]
    root: str
    shown: Need = field(compare=False)

    @property
    def why(self) -> str:
        return self.shown.why


def needs_of(family: Family, now: float) -> Iterator[RankedNeed]:
    """At most one, since a person has to open the session anyway."""
    root = family.root
    if _is_over(root) or root.summary.outcome or root.recap.ending == "submitted":
        return
    if root.summary.state == "ended" and now - family.active > STILL_MATTERS:
        return
    needs = []
    for member in family.members:
        # A sub-agent's trouble is over once its parent has gone on without it.
        is_current = member is root or member.summary.state != "ended" or member.recap.active >= root.recap.active
        for kind, why in _reasons(member, now) if is_current and not _is_over(member) else ():
            block = member.summary.blocked
            since = in_utc(block.since) if block else datetime.fromtimestamp(member.recap.active, UTC)
            need = Need(
                session=member.summary.session,
                asked=root.summary.asked,
                project=family.project,
                kind=kind,
                why=why,
                since=since,
            )
            needs.append(RankedNeed((_rank_of(kind), -member.recap.active), family.id, need))
    if needs:
        yield min(needs)


def _is_over(session: Briefed) -> bool:
    """A run that an API error has killed is closed too, and yet its work is left undone."""
    return session.recap.is_closed and not session.summary.blocked


def _rank_of(kind: str) -> int:
    return _MOST_PRESSING_FIRST.index(kind if kind in _MOST_PRESSING_FIRST else "pattern")


def _reasons(session: Briefed, now: float) -> Iterator[tuple[str, str]]:
    recap = session.recap
    state = session.summary.state
    for alert in _open_alerts(session):
        yield alert.kind, alert.why
    if block := session.summary.blocked:
        yield "blocked", block.why
    if state == "paused":
        yield "paused", "It is paused, and waits for `stallwatch resume`."
    if now - recap.active > GUESS_MATTERS:
        return
    if recap.ending == "open_call" and state != "running":
        yield "open_call", f"`{recap.last_words}` has had no result. It may be waiting for a permission or an answer."
    if recap.ending == "asked" and not session.summary.parent:
        yield "question", f'It asks: "{recap.last_words}"'


def _open_alerts(session: Briefed) -> list[Alert]:
    return [alert for alert in session.alerts if alert.resolved_step is None and alert.label is not False]


def session_line(family: Family, needs_you: str | None) -> SessionLine:
    summary = family.root.summary
    recap = family.root.recap
    checked = [member.recap for member in family.members if member.recap.check]
    check = recap.check or (max(checked, key=lambda one: one.active).check if checked else None)
    line = SessionLine(
        session=summary.session,
        source=summary.source,
        project=family.project,
        asked=summary.asked or summary.task,
        active=datetime.fromtimestamp(family.active, UTC),
        state=summary.state,
        ending=recap.ending,
        last_words=recap.last_words or None,
        ended_by=recap.ended_by or None,
        outcome=summary.outcome,
        needs_you=needs_you,
        last_check=None if check is None else "pass" if check.passed else "fail",
        check_command=check.command if check else None,
        edited_since_check=bool(check and check.is_outdated),
        refuted_claims=[Claim(step=claim.step, why=claim.why) for claim in recap.refuted],
        longest_wait=max(summary.waits, key=lambda wait: wait.seconds, default=None),
        files=sorted({path for member in family.members for path in member.recap.files}),
        cost_usd=family.cost_usd,
        cost_is_lower_bound=family.cost_usd is not None and family.cost_is_lower_bound,
    )
    kinds = {alert.kind for alert in _open_alerts(family.root)}
    if summary.outcome == "fail" or "stuck" in kinds or (not summary.outcome and line.last_check == "fail"):
        line.evidence = recap.evidence
    if bisection := family.root.bisection:
        line.broke = bisection.broke
        line.bisection = bisection.verdict
    if replayed := family.root.replayed:
        line.replays = replayed.verdict
    if not has_log(summary):
        line.ending = "no_log"
    elif summary.blocked:
        line.ending = "blocked"
        line.last_words = summary.blocked.why
    elif "stuck" in kinds and recap.ending in ("mid_turn", "open_call"):
        line.ending = "stuck"
    elif summary.state == "running" and recap.ending in ("mid_turn", "open_call"):
        line.ending = "working"
    return line
