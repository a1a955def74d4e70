"""All that a session's page shows."""

from collections import defaultdict

from stallwatch.dashboards.console import fleet, timeline
from stallwatch.dashboards.console.addresses import session_url
from stallwatch.dashboards.console.laps import Loop, echoes, loop_of
from stallwatch.dashboards.wording.findings import concerns, cost_in_words, coverage
from stallwatch.monitor.events import HALTS, Message
from stallwatch.monitor.record import Alert, Finding, Record
from stallwatch.streams.store.history import History, history_of
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.reports import list_reports

ALERTS_SHOWN = 20
SIGNALS_SHOWN = 20
FINDINGS_SHOWN = 5  # of each kind, the latest; every finding is also shown at its step
LAP_NAMED = 5  # steps
NEIGHBOURS = 3  # steps that a link unfolds on either side


class SessionView:
    """The content of one session's page, read from the journal when it is made."""

    def __init__(self, journal: Journal, record: Record, wishes: timeline.Wishes) -> None:
        self.record = record
        self._wishes = wishes
        self.alerts = sorted(record.alerts, key=_most_urgent_first)[:ALERTS_SHOWN]
        self.signals = record.signals[-SIGNALS_SHOWN:]
        self.halt = next(
            (signal for signal in reversed(record.signals) if signal.open and signal.action in HALTS), None
        )
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self.findings_at: dict[int, list[Finding]] = defaultdict(list)
        for finding in (*record.findings, *record.control_findings, *record.integrity_findings):
            self.findings[finding.defect].append(finding)
            self.findings_at[finding.step].append(finding)
        self.concerns = concerns(record)
        self.coverage = coverage(record)
        self.flags_at: dict[int, list[str]] = defaultdict(list)
        """What a folded step is marked with: the detectors whose findings there are shown by default."""
        for concern in self.concerns:
            for step in {finding.step for finding in concern.findings}:
                self.flags_at[step].append(concern.name)
        self.reports = list_reports(journal.database, session=record.session)
        self.sub_agents = fleet.sub_agents(journal, record.session)
        self.family = journal.family(record.session) if self.sub_agents else []
        with history_of(journal.database, record.session) as history:
            self._read_outline(history)
            self._read_unfolded(history)

    def _read_outline(self, history: History) -> None:
        """Reads every step as a dot, and decides which steps are folded."""
        self.listing = history.listing()
        self.dots = history.dots()[: self.record.steps]  # it may have gone on since the record was read
        self.echoes = echoes(self.dots)
        stuck = (alert for alert in self.record.alerts if alert.kind == "stuck")
        self.loops = {alert.id: loop_of(alert, self.dots) for alert in stuck}
        marked = {number for alert in self.alerts for number in (alert.step, alert.resolved_step or 0)}
        marked |= {signal.step for signal in self.signals}
        self.stretches = timeline.fold(self.dots, [*self.loops.values()], marked, self._wishes.steps)

    def _read_unfolded(self, history: History) -> None:
        """Reads the lines, prompts and labels of the steps that the page shows."""
        unfolded = [stretch.numbers for stretch in self.stretches if not stretch.is_folded]
        self.shown = {number for numbers in unfolded for number in numbers}
        named = {number for alert in self.alerts if alert.id in self.loops for number in self.lap(self.loops[alert.id])}
        self.lines = history.lines(self.shown | named)
        self.prompts: dict[int, list[Message]] = {}
        if not self.record.steps:
            self.prompts = history.prompts(range(1, 1))
        for numbers in unfolded:
            self.prompts |= history.prompts(numbers)
        listed = (finding.step for name in self.findings for finding in self.latest_findings(name))
        self.labels = history.labels({*listed, *(self.shown & self.findings_at.keys())})

    @property
    def title(self) -> str | None:
        return self.listing.title if self.listing else None

    @property
    def family_usd(self) -> float | None:
        costs = [member.cost_usd for member in self.family if member.cost_usd is not None]
        return sum(costs) if costs else None

    @property
    def stuck_usd(self) -> float | None:
        standing = (alert for alert in self.record.alerts if alert.label is not False)
        costs = [alert.cost.usd for alert in standing if alert.cost and alert.cost.usd is not None]
        return sum(costs) if costs else None

    def cost_of(self, finding: Finding) -> str:
        return cost_in_words(finding.cost, self.record)

    def latest_findings(self, name: str) -> list[Finding]:
        return self.findings.get(name, [])[-FINDINGS_SHOWN:]

    def lap(self, loop: Loop) -> range:
        """A short lap that stands for them all: the last before the alert. Empty where they differ too much."""
        whole = [lap for lap in loop.laps[: loop.own_laps - 1] if lap.start <= loop.alert.step]
        if not whole:
            return range(0)
        last = whole[-1]
        alike = [lap for lap in whole if len(lap) == len(last)]
        is_typical = 2 * len(alike) > len(whole)
        return last if is_typical and len(last) <= LAP_NAMED else range(0)

    def link(self, first: int, last: int | None = None) -> str:
        """The address of a step, unfolded with those up to `last`, or with its neighbours."""
        if first in self.shown and (last is None or last in self.shown):
            return f"#step-{first}"
        wish = f"{max(1, first - NEIGHBOURS)}-{first + NEIGHBOURS}" if last is None else f"{first}-{last}"
        show = [*self._wishes.show, wish][-timeline.UNFOLDINGS :]
        return f"{session_url(self.record.session, show=show)}#step-{first}"


def _most_urgent_first(alert: Alert) -> tuple[bool, bool, int]:
    is_wrong = alert.label is False
    is_resolved = alert.resolved_step is not None
    return is_wrong, is_resolved, -alert.step
