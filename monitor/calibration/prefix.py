"""What the forecast of failure knows of a session so far. Stored calibrations depend on these constants."""

import math
from collections import Counter

from stallwatch.monitor import events
from stallwatch.monitor.calibration.model import Features
from stallwatch.monitor.integrity.weakenings import is_test_file
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.scorecard import words
from stallwatch.monitor.scorecard.detector import Observation

_HESITANT = b"wait hmm actually however but maybe perhaps alternatively"
_DOUBTS = frozenset([b"might", *_HESITANT.split(), *_HESITANT.title().split()])
# Of each count, for a session that is half done.
_USUAL = {
    "steps": 25,
    "output_tokens": 6000,
    "result_tokens": 15_000,
    "steps_to_first_fix": 15,
    "tokens_to_first_fix": 10_000,
    "prompt_characters": 6000,
    "doubts": 10,
    "fixes": 1,
    "fixed_files": 1,
    "fixed_characters": 100,
    "unchecked_fixes": 0,
    "new_files": 1,
    "restores": 0,
    "empty_searches": 0,
    "steps_since_progress": 0,
    "tests_fail": 0,
}


class Prefix:
    """A fix is an edit to a file of the project that is no test."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._read: Recent[str, bool] = Recent(128)
        self._fixed: Recent[str, bool] = Recent(64)

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.Message) and event.role == "user":
            self._counts["prompt_characters"] += event.size or len(event.text)
        elif isinstance(event, events.Message) and event.role in ("agent", "reasoning"):
            self._counts["doubts"] += sum(map(_DOUBTS.__contains__, words.english(event.text)))
            self._counts["said"] += len(event.text)

    def observe(self, seen: Observation) -> None:
        step, counts = seen.step, self._counts
        counts["steps"] += 1
        counts["result_tokens"] += seen.tokens
        counts["failures"] += bool(step.result.failure)
        counts["empty_searches"] += step.operation == "search" and step.result.empty
        counts["restores"] += "restore" in step.effects.values()
        counts["steps_since_progress"] = 0 if step.gain else counts["steps_since_progress"] + 1
        if not counts["fixes"]:
            counts["steps_to_first_fix"], counts["tokens_to_first_fix"] = counts["steps"], counts["result_tokens"]
        for read in seen.action.reads:
            self._read.swap(read.path, True)
        for write in seen.action.writes if step.effects else ():
            if write.kind == "create" and write.path not in self._read:
                counts["new_files"] += 1
            elif write.kind in ("create", "replace", "change") and not is_test_file(write.path):
                counts.update(fixes=1, unchecked_fixes=1, fixed_characters=abs(len(write.new) - len(write.old)))
                counts["fixed_files"] += not self._fixed.swap(write.path, True)
        if step.executes:
            counts["unchecked_fixes"] = 0
        if step.operation == "test":
            counts["tests_fail"] = bool(step.result.failure)

    def features(self, output_tokens: int | None, stuck: float, context: Features) -> Features:
        counts = self._counts
        counts["output_tokens"] = output_tokens or 0
        features = {name: math.log((1 + counts[name]) / (1 + usual)) for name, usual in _USUAL.items()}
        for untold in ("output_tokens", "prompt_characters"):
            if not counts[untold]:
                del features[untold]
        return features | {
            "bias": 1.0,
            "fixed_characters": features["fixed_characters"] / 3,  # it spans three times the range of the others
            "failure_rate": 3 * (counts["failures"] / max(1, counts["steps"]) - 0.1),
            "doubt_rate": counts["doubts"] / (2 + counts["said"] / 1000) - 1,
            "stuck": 2 * math.log1p(stuck),
            **context,
        }
