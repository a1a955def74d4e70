"""The calls and prompts of a session as they were before they were redacted and cut.

Running a step again takes its exact text, which only the harness's own log has. That text stays in memory: it goes into
the sandbox, and is never stored or printed.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from stallwatch.client.redact.scanning import PLACEHOLDER
from stallwatch.monitor import events
from stallwatch.monitor.sources.intake import Intake

ALTERED = re.compile(rf"{PLACEHOLDER}|\[… \d{{1,15}} (?:characters|items) cut[^\]\n]{{0,40}}…\]")


class Originals:
    """The whole texts, each under the text that stands for it in events.

    A placeholder and a cut both hold a digest of what they replace. So a stored text is found here only if the log has
    the very same text, and was read with the same key.
    """

    def __init__(self) -> None:
        self._whole: dict[str, str] = {}

    def __repr__(self) -> str:
        return "Originals()"

    def add(self, original: Any, stored: Any) -> None:
        for whole, kept in zip(_texts(original), _texts(stored), strict=False):
            if whole != kept and ALTERED.search(kept):
                self._whole[kept] = whole

    def whole(self, value: Any) -> Any:
        """The JSON value with each text put back that is known."""
        if isinstance(value, dict):
            return {name: self.whole(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.whole(item) for item in value]
        return self._whole.get(value, value) if isinstance(value, str) else value

    def is_whole(self, value: Any) -> bool:
        """Whether `whole` leaves nothing in it redacted or cut."""
        return all(text in self._whole or not ALTERED.search(text) for text in _texts(value))


class RememberingIntake(Intake):
    """An intake that keeps the originals of the calls and prompts that pass through it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.originals = Originals()

    def admit(self, draft: Any, now: datetime) -> events.Event:
        event = super().admit(draft, now)
        if isinstance(event, events.Call):
            self.originals.add(draft.get("args"), event.args)
        elif isinstance(event, events.Message) and event.role == "user":
            self.originals.add(draft["text"], event.text)
        return event


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
