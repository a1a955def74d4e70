"""Feeds one session's detectors, and keeps what they measure."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from stallwatch.monitor import events, integrity
from stallwatch.monitor.record import DEFECTS, Finding
from stallwatch.monitor.scorecard import control, defects
from stallwatch.monitor.scorecard.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.scorecard.detector import Detector, Observation
from stallwatch.monitor.scorecard.member import Measures, Member
from stallwatch.monitor.scorecard.relatives import Delegations

DETECTORS: tuple[type[Detector], ...] = (*defects.DETECTORS, *control.DETECTORS, *integrity.DETECTORS, Delegations)


class Fault(NamedTuple):
    detector: str
    error: Exception


class Scorecard:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._detectors = {kind.name: kind(conversation) for kind in DETECTORS}
        self.peaks: dict[str, float] = {}
        """The highest evidence of each observable defect."""
        self._findings: list[Finding] = []
        self._faults: list[Fault] = []

    def observe(self, seen: Observation) -> None:
        self._conversation.step = seen.step.number
        self._show("observe", seen)
        self._conversation.passed(seen.named)

    def hear(self, event: events.Event, behind: bool) -> None:
        conversation = self._conversation
        # Not every log marks the end of a turn, but a person's next prompt implies it.
        is_prompt = isinstance(event, events.Message) and event.role == "user"
        closing = (isinstance(event, events.Wait) and event.closing) or conversation.closing
        if closing and (is_prompt or isinstance(event, events.Wait | events.End)):
            conversation.closing = ""
            self._show("conclude", closing[:TEXT_KEPT])
        conversation.hear(event, behind)
        self._show("hear", event)

    def take_news(self) -> tuple[list[Finding], list[Fault]]:
        news, self._findings, self._faults = (self._findings, self._faults), [], []
        return news

    def values(self, names: Collection[str]) -> dict[str, float]:
        """As they are now."""
        return {d.name: d.value for d in self._detectors.values() if d.name in names and d.value is not None}

    def member(self, root: str, measures: Measures) -> Member:
        shared = {name: value for d in self._detectors.values() for name, value in d.for_family().items()}
        return Member(root=root, measures=measures, **shared)

    def _show(self, method: str, what: object) -> None:
        shown: type = type(what)
        for name, is_defect in _those_with(method, shown):
            if (detector := self._detectors.get(name)) is None:
                continue
            try:
                self._findings += getattr(detector, method)(what)
            except Exception as error:  # noqa: BLE001 - one detector's fault must not cost the session its alerts
                self._faults.append(Fault(name, error))
                del self._detectors[name]
                self.peaks.pop(name, None)
                continue
            if is_defect and (value := detector.value) is not None and value > self.peaks.get(name, -1):
                self.peaks[name] = value


@cache
def _those_with(method: str, shown: type) -> list[tuple[str, bool]]:
    own = (kind for kind in DETECTORS if getattr(kind, method) is not getattr(Detector, method))
    return [(kind.name, kind.name in DEFECTS) for kind in own if method != "hear" or issubclass(shown, kind.hears)]
