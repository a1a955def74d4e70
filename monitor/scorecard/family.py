"""The defects that span a parent and its sub-agents."""

from collections.abc import Sequence

from stallwatch.monitor.record import Finding, Summary
from stallwatch.monitor.scorecard.member import Member


def assess(sessions: Sequence[tuple[Summary, Member]]) -> dict[str, tuple[Summary, list[Finding]]]:
    return {}
