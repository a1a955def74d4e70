"""What the tiers of attribution say, for a session's page. It has no diff: that never leaves the agent's machine."""

from stallwatch.batch.runs.stored import stored_diagnosis
from stallwatch.dashboards.wording.diagnosis import Tier, next_tier, tiers
from stallwatch.monitor.record import Record
from stallwatch.streams.store.journal import Journal


class AttributionView:
    """The tiers of one session. It has none if nothing went wrong."""

    def __init__(self, journal: Journal, record: Record) -> None:
        diagnosis = stored_diagnosis(journal, record)
        self.tiers: list[Tier] = tiers(diagnosis) if diagnosis else []
        self.next = next_tier(diagnosis, record.session) if diagnosis else None
