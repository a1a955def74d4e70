"""What all detectors know of a session besides its steps."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from stallwatch.monitor import events
from stallwatch.monitor.detectors.alerts import Alerts
from stallwatch.monitor.detectors.config import DetectorConfig
from stallwatch.monitor.detectors.evaluations import is_evaluation
from stallwatch.monitor.detectors.restarts.attempt import Attempt
from stallwatch.monitor.detectors.stuck.traits import Traits
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import LongWait
from stallwatch.monitor.steps import Exemption, Step, words
from stallwatch.monitor.text import tokens_of

TEXT_KEPT = 4000  # characters of a prompt or a message
MAX_TOOLS = 256
SHRUNK_TO = 0.6  # a context that shrinks to this share was compacted, whether or not the log says so
SMALLEST_SHRINKING = 8000  # tokens


class Calibrated(Protocol):
    """What detectors may ask of the session's calibration. The risk stage answers."""

    def risk(self, target: str, evidence: float) -> float:
        """The risk that this evidence stands for, at the present step."""

    def healthy_evidence(self, false_alarms: float) -> float:
        """The evidence of being stuck that only this share of healthy sessions passes."""

    @property
    def stuck_weights(self) -> Mapping[str, float]:
        """By the pattern of `stuck`, what its evidence is multiplied with. One that is missing has a weight of 1."""


@dataclass
class StuckState:
    """What the stuck detector shares with the other detectors and the later stages."""

    alert: str | None = None
    """The id of the episode that is open."""
    last_symptom: int | None = None
    """The last step that added notably to the evidence."""
    closest_call: float = 0.0
    """The highest evidence that could have raised an alert, over the allowance for its step."""
    weighings: int = 0
    """How often evidence has been added, and compared with the threshold."""
    shares: dict[Traits, float] = field(default_factory=dict)
    """What was compared the last time, before the calibration's weights."""
    ceiling: dict[Traits, float] = field(default_factory=dict)
    """The same for an exact cycle that has reached its last allowed lap. It is a loop if they weigh 1 or more."""
    threshold: float = 0.0
    """What `shares` were compared with."""
    idle_replies: int = 0
    """Counts what has added notably to the evidence without being a step, such as a reply that made no call."""


class Conversation:
    """The context that the detectors of one session share. It is up to date before they are given an item."""

    def __init__(self, session: Merger, config: DetectorConfig, calibrated: Calibrated) -> None:
        self.session = session
        self.config = config
        self.calibrated = calibrated
        self.alerts = Alerts(session.info.id)
        self.stuck = StuckState()
        self.attempt: Attempt | None = None
        """The session as an attempt at a job that may be restarted. None if it is none."""
        self.waits: list[LongWait] = []
        """The calls that stayed open for long."""
        self.step = 0
        """The last one that the detectors were given."""
        self.turn = 0
        """Counts a person's prompts."""
        self.prompt = ""
        """The start and the end of the last one."""
        self.last_message = ""
        """The start of the agent's last message."""
        self.vocabulary: set[int] = set()
        """The rare words of the agent's messages and calls, up to the step before this one."""
        self.context: int | None = None
        """The size of the last model request, in tokens."""
        self.compactions = 0
        self.tools: Recent[str, int] = Recent(MAX_TOOLS)
        """Those on offer, with the tokens of their definitions."""
        self._compacted_after = -1
        self._expects_shrinking = False
        self._model: str | None = None
        self._listed_window: int | None = None
        self._largest_context = 0

    @property
    def facts(self) -> events.Facts:
        """The latest value of each, such as `harness` and `cwd`."""
        return self.session.info.facts

    @property
    def tags(self) -> Mapping[str, str]:
        return self.session.info.tags

    @property
    def window(self) -> int | None:
        """The model's context window. A request that was served shows it to be at least that large."""
        stated = self.facts.context_window or self.config.context_window or self._listed_window
        return max(stated, self._largest_context) if stated else None

    @property
    def integrity(self) -> str:
        """A tag can make one session an evaluation. It cannot switch the checks off, since an agent could send it."""
        if self.tags.get("integrity") == "evaluation":
            return "evaluation"
        if self.config.integrity == "auto":
            return "evaluation" if is_evaluation(self.facts, self.tags) else "everyday"
        return self.config.integrity

    @property
    def is_exempt(self) -> bool:
        """The settings say that this session is never stuck or silent."""
        return self.config.exempts_session(self.tags)

    def reason_to_repeat(self, step: Step) -> str | None:
        """Why doing this again is right, however often. It is worded for a finding's `exempt`."""
        if self.config.exempts_call(step.tool, step.subject):
            return "exempt in the settings"
        return "polling" if step.exemption in (Exemption.PACED, Exemption.DELEGATED, Exemption.POLLING) else None

    def on_item(self, item: Step | Item) -> None:
        match item:
            case Step():
                self.step = item.number
            case items.Prompt():
                self.turn += 1
                self.prompt = _start_and_end(item.text)
            case items.Text(role="agent", is_late=False):
                self.last_message = item.text[:TEXT_KEPT]
            case items.ModelRequest():
                self._on_request(item.usage)
            case items.Compacted() if not item.is_late or self._expects_shrinking or not self.compactions:
                self._count_compaction()
                self._expects_shrinking = True
                self.context = item.tokens_after or self.context
            case events.ToolDefinition():
                size = len(item.description or "") + len(json.dumps(item.parameters or ""))
                self.tools.swap(item.name, max(tokens_of(size), self.tools.get(item.name, 0)))

    def after_step(self, step: Step) -> None:
        """Called when all detectors have seen the step."""
        self.vocabulary = words.joined(self.vocabulary, step.message_words | step.call_words)

    def _on_request(self, usage: events.Usage) -> None:
        if not usage.context:
            return
        before = self.context or 0
        has_shrunk = usage.context < min(SHRUNK_TO * before, before - SMALLEST_SHRINKING)
        if has_shrunk and usage.model != self._model:
            return  # an aside with a cheaper model, such as for a title
        if has_shrunk and not self._expects_shrinking:
            self._count_compaction()
        if usage.context != before:
            self._expects_shrinking = False
        self.context = usage.context
        self._model = usage.model
        self._largest_context = max(self._largest_context, usage.context)
        self._listed_window = usage.list_window

    def _count_compaction(self) -> None:
        if self._compacted_after != self.step:
            self.compactions += 1
            self._compacted_after = self.step


def _start_and_end(text: str) -> str:
    half = TEXT_KEPT // 2
    return text if len(text) <= TEXT_KEPT else f"{text[:half]}\n{text[-half:]}"
