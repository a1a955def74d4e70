"""What a session's sources have said about it."""

from typing import Any

from stallwatch.client.redact import without_digests
from stallwatch.monitor import events
from stallwatch.monitor.calibration import Features
from stallwatch.monitor.calibration.features import context_of
from stallwatch.monitor.recent import Recent

MAX_TAGS = 64
_REPORTED = ("source", "harness", "model", "config", "task", "repository", "base_commit", "dirty")


class About:
    def __init__(self) -> None:
        self.tags: Recent[str, str] = Recent(MAX_TAGS)
        self._facts: dict[str, Any] = dict.fromkeys((*_REPORTED, "outcome")) | {"lost_events": 0}

    def learn(self, event: events.Facts | events.Outcome | events.Gap) -> None:
        if isinstance(event, events.Outcome):
            self._facts["outcome"] = event.outcome
        elif isinstance(event, events.Gap):
            self._facts["lost_events"] += event.lost or 1
        else:
            for name in _REPORTED:
                if (value := getattr(event, name)) not in (None, ""):
                    self._facts[name] = without_digests(value) if isinstance(value, str) else value
            for name, value in (event.tags or {}).items():
                # What is guessed from a folder's name must not replace what the user has set.
                if name not in self.tags or not (event.cwd or event.source):
                    self.tags.swap(name, without_digests(value))

    @property
    def outcome(self) -> str | None:
        outcome: str | None = self._facts["outcome"]
        return outcome

    def context(self, model_used: str | None) -> Features:
        return context_of(self._facts["harness"], model_used or self._facts["model"])

    def fields(self, model_used: str | None) -> dict[str, Any]:
        """As the session record has them."""
        model = model_used or self._facts["model"]
        config = self._facts["config"] or "/".join(filter(None, (self._facts["harness"], model))) or None
        return self._facts | {"model": model, "config": config, "tags": dict(self.tags)}
