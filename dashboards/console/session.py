"""All that a session's page shows."""

from collections import defaultdict

from stallwatch.dashboards.console import alerts, fleet, timeline
from stallwatch.dashboards.console.addresses import session_url
from stallwatch.dashboards.console.attribution import AttributionView
from stallwatch.dashboards.console.laps import Loop, echoes, loop_of
from stallwatch.dashboards.console.turns import Turn, texts_of, turns_of
from stallwatch.dashboards.wording.findings import concerns, cost_in_words, coverage
from stallwatch.monitor.events import HALTS
from stallwatch.monitor.record import Finding, Record
from stallwatch.streams.store.history import History, history_of
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.reports import list_reports

SIGNALS_SHOWN = 20
FINDINGS_SHOWN = 5  # of each kind, the latest; every finding is also shown at its step


class SessionView:
    """The content of one session's page, read from the journal when it is made."""

    def __init__(self, journal: Journal, record: Record, wishes: timeline.Wishes) -> None:
        self.record = record
        self.wishes = wishes
        self.sought_turn: tuple[int, str] | None = None
        """The number of the turn that a search has led to, with `prompt` or `answer`."""
        self.top_alerts, self.folded_alerts = alerts.latest_alerts(record.alerts)
        self.alerts = [*self.top_alerts, *self.folded_alerts]
        self.signals = record.signals[-SIGNALS_SHOWN:]
        self.halt = next(
            (signal for signal in reversed(record.signals) if signal.open and signal.action in HALTS), None
        )
        self.attribution = AttributionView(journal, record)
        self.reports = list_reports(journal.database, session=record.session)
        self._sort_findings()
        self._read_relatives(journal)
        with history_of(journal.database, record.session) as history:
            self._read_outline(history)
            self._read_unfolded(history)

    def _sort_findings(self) -> None:
        record = self.record
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self.findings_at: dict[int, list[Finding]] = defaultdict(list)
        for finding in (*record.findings, *record.control_findings, *record.integrity_findings):
            self.findings[finding.defect].append(finding)
            self.findings_at[finding.step].append(finding)
        self.concerns = concerns(record)
        self.coverage = coverage(record)
        self.standing = {name: sum(one.label is not False for one in some) for name, some in self.findings.items()}
        """By detector, the number of findings that were not marked as wrong."""
        self.dismissed = sum(finding.label is False for finding in record.findings)
        self.flags_at: dict[int, list[str]] = defaultdict(list)
        """What a closed step is marked with: the detectors whose findings there are shown by default."""
        for concern in self.concerns:
            for step in {finding.step for finding in concern.findings}:
                self.flags_at[step].append(concern.name)

    def _read_relatives(self, journal: Journal) -> None:
        session = self.record.session
        self.family = journal.listings.family_cost(session)
        self.sub_agents = fleet.sub_agents(journal, session) if self.family.sub_agents else []
        self.started_at: dict[int, list[fleet.Entry]] = defaultdict(list)
        """By step, the sub-agents that it has started."""
        if self.sub_agents:
            by_id = {entry.summary.session: entry for entry in self.sub_agents}
            with history_of(journal.database, session) as history:
                for child, step in history.steps_that_started(by_id).items():
                    self.started_at[step].append(by_id[child])
        self.parent_title = self.parent_step = None
        if self.record.parent:
            with history_of(journal.database, self.record.parent) as history:
                listing = history.listing()
                self.parent_title = listing and (listing.title or self.record.parent)
                self.parent_step = history.steps_that_started([session]).get(session)

    def _read_outline(self, history: History) -> None:
        """Reads every step as a dot, and decides what is folded."""
        self.listing = history.listing()
        self.dots = history.dots()[: self.record.steps]  # it may have gone on since the record was read
        self.turns = turns_of(history.remarks(), len(self.dots))
        self.echoes = echoes(self.dots)
        stuck = (alert for alert in self.record.alerts if alert.kind == "stuck")
        self.loops = {alert.id: loop_of(alert, self.dots) for alert in stuck}
        marked = {number for alert in self.alerts for number in (alert.step, alert.resolved_step or 0)}
        marked |= {signal.step for signal in self.signals} | self.started_at.keys()
        for turn in self.turns if self.wishes.said else ():
            self._seek_in(turn)
        self.parts = timeline.fold(self.dots, self.turns, [*self.loops.values()], marked, self.wishes)

    def _seek_in(self, turn: Turn) -> None:
        """What the agent said in mid-turn is shown with the step that followed."""
        for remark in (turn.prompt, *turn.said):
            if remark is None or remark.event != self.wishes.said:
                continue
            if remark.kind == "answer" and remark.step + 1 in turn.steps:
                self.wishes = self.wishes.model_copy(update={"step": remark.step + 1})
            else:
                self.sought_turn = (turn.number, remark.kind)
                turns = [*self.wishes.turns, f"{turn.number}-{turn.number}"]
                self.wishes = self.wishes.model_copy(update={"turns": turns})

    def _read_unfolded(self, history: History) -> None:
        """Reads the lines and the texts of the steps and turns that the page shows."""
        stretches = [stretch for part in self.parts for stretch in part.stretches]
        self.shown = {number for stretch in stretches if not stretch.is_folded for number in stretch.numbers}
        loops = [self.loops[alert.id] for alert in self.alerts if alert.id in self.loops]
        self.lines = history.lines(self.shown.union(*map(alerts.steps_to_name, loops)))
        turns = [part.turns[0] for part in self.parts if not part.is_folded]
        self.texts = texts_of(turns, history.events([id for turn in turns for id in turn.events]))
        self.labels = history.labels()
        self.end = history.end() if self.record.state == "ended" else None

    @property
    def title(self) -> str | None:
        return self.listing.title if self.listing else None

    @property
    def state(self) -> str:
        return self.listing.state if self.listing else self.record.state

    @property
    def is_halted_from_above(self) -> bool:
        return self.halt is None and self.state in ("paused", "stopping", "stopped") and bool(self.record.parent)

    @property
    def last_answered(self) -> int | None:
        """The number of the last turn that has an answer. A session may end with a command such as `/exit`."""
        return max((number for number, text in self.texts.items() if text.answer), default=None)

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
        return alerts.typical_lap(loop)

    def count_by_now(self, loop: Loop) -> str:
        return alerts.count_by_now(loop, self.lines, self.dots)

    def link(self, first: int, last: int | None = None) -> str:
        """The address of a step, unfolded with those up to `last`, or with its neighbours."""
        if first in self.shown and (last is None or last in self.shown):
            return f"#step-{first}"
        near = timeline.NEIGHBOURS
        wish = f"{max(1, first - near)}-{first + near}" if last is None else f"{first}-{last}"
        return f"{self._address([*self.wishes.show, wish], self.wishes.turns)}#step-{first}"

    def link_to_turns(self, first: int, last: int) -> str:
        return f"{self._address(self.wishes.show, [*self.wishes.turns, f'{first}-{last}'])}#turn-{first}"

    def _address(self, show: list[str], turns: list[str]) -> str:
        latest = slice(-timeline.UNFOLDINGS, None)
        return session_url(self.record.session, show=show[latest], turns=turns[latest])
