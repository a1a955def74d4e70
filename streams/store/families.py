"""Assesses the defects that span a family of sessions, from what the journal has of each member."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from stallwatch.monitor.detectors.family import Member
from stallwatch.monitor.record import Finding, Summary
from stallwatch.monitor.risk import family
from stallwatch.streams.store.calibrations import Calibrations
from stallwatch.streams.store.tables import sessions


def assess_families(
    connection: Connection, roots: Collection[str], calibrations: Calibrations
) -> dict[str, tuple[Summary, list[Finding]]]:
    """For each session that has relatives, its summary with the family's defects, and the findings of those."""
    return family.assess(_members(connection, roots), calibrations.get)


def shared_evidence(connection: Connection, roots: Collection[str]) -> dict[str, dict[str, dict[str, float]]]:
    """For each family with sub-agents, each member's evidence of the defects that span it."""
    by_id = {summary.session: (summary, member) for summary, member in _members(connection, roots)}
    evidence, _ = family.evidence_of(by_id)
    by_root: dict[str, dict[str, dict[str, float]]] = {}
    for id, (_, member) in by_id.items():
        by_root.setdefault(member.root, {})[id] = evidence.get(id, {})
    return by_root


def _members(connection: Connection, roots: Collection[str]) -> list[tuple[Summary, Member]]:
    is_sub_agent = sessions.c.root.in_(roots) & (sessions.c.root != sessions.c.id)
    has_relatives = sessions.c.root.in_(select(sessions.c.root).where(is_sub_agent))
    rows = connection.execute(select(sessions.c.summary, sessions.c.member).where(has_relatives))
    return [(Summary.model_validate_json(row.summary), Member.model_validate_json(row.member)) for row in rows]
