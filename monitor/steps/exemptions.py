"""Reasons for which doing the same again is right: waiting, debugging, chasing a flake, and doing as told."""

import re

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps.results import LOOKS
from stallwatch.monitor.steps.step import Exemption, Progress, Step

SHORTEST_PAUSE = 5  # seconds; an agent that waits less is spinning, unless its waits grow
SLOW_POLL = 20  # seconds between two polls that are as good as a pause
PAUSE_LASTS = 2  # steps after a pause that are still part of the polling
SPARE_RUNS = 1  # beyond those that were asked for
MOST_RUNS = 100
PROMPT_KEPT = 4000  # characters

_NUMBERS = {
    word: number
    for number, words in {
        3: "three drei trois tres",
        4: "four vier quatre cuatro",
        5: "five fünf cinq cinco",
        6: "six sechs seis",
        7: "seven sieben sept siete",
        8: "eight acht huit ocho",
        9: "nine neun neuf nueve",
        10: "ten zehn dix diez dez",
        12: "twelve dozen zwölf douze doce",
        15: "fifteen quinze quince",
        20: "twenty zwanzig vingt veinte",
        50: "fifty",
        100: "hundred hundert cent cien",
    }.items()
    for word in words.split()
}
_ASKED_TIMES = re.compile(
    rf"(?<![\w.])(\d{{1,3}}|{'|'.join(_NUMBERS)})[ -]?(?:more |consecutive |separate )?"
    r"(?:times|runs|rounds|iterations|attempts|tries|reruns|repetitions|mal|fois|veces|vezes|volte|раза?"
    r"|(?<=\d)[x×](?! ?\d| \w+er\b))\b"
    r"|(\d{1,3}) ?[次回遍번]"
)
# "It failed 20 times" asks for nothing.
_ORDER = re.compile(
    r"\b(?:(?:re-?)?run|repeat|execute|(?:re)?try|call|poll|check|do|send|hit|loop|start|invoke|measure|give|make|perform)\b"
    r"|führ|wiederhol|exécut|lance|répét|ejecut|repit|rode|esegui|запус|повтор|実行|运行|执行|실행"
)
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。]")
_WORD = re.compile(r"\w{2,}")
_CHARACTER_CLASS = re.compile(r"\\[a-z]")


class Exemptions:
    """Finds the exemptions of the steps of one turn."""

    def __init__(self, prompt: str = "") -> None:
        self._prompt = prompt[-PROMPT_KEPT:].lower()
        self._requested_runs = _requested_runs(self._prompt)
        self._last: Step | None = None
        self._last_pause: tuple[int, float] | None = None
        """Its step and its seconds."""
        self._paced_until = 0
        self._is_debugging = False
        self._flaky_calls: Recent[str, bool] = Recent(limit=8)

    def mark(self, step: Step) -> None:
        """Completes a new step: sets its `exemption`, `requested_runs` and `search_was_requested`."""
        self._follow_pauses(step)
        if step.effects:
            self._is_debugging = step.adds_debugging
        if step.progress is Progress.BREAKTHROUGH and step.is_unchanged_rerun:
            self._flaky_calls.swap(step.call_digest, True)
        step.exemption = self._exemption(step)
        step.requested_runs = self._requested_runs
        step.search_was_requested = self._was_requested(step)
        self._last = step.without_text

    def _follow_pauses(self, step: Step) -> None:
        if step.mutates or step.effects:
            self._paced_until = 0  # a pause after a restart is part of the attempt, not patience
            return
        if not step.pause:
            return
        backs_off = False
        if self._last_pause:
            number, seconds = self._last_pause
            backs_off = step.number - number <= PAUSE_LASTS + 1 and step.pause > seconds
        self._last_pause = (step.number, step.pause)
        follows_restart = self._last and self._last.mutates
        if (step.pause >= SHORTEST_PAUSE or backs_off) and not follows_restart:
            self._paced_until = step.number + PAUSE_LASTS

    def _exemption(self, step: Step) -> Exemption:
        if step.result.job == "over" and step.is_repeat:
            return Exemption.NONE  # no pace excuses waiting for what has ended
        polls = step.polls or (step.result.job == "alive" and step.operation not in ("read", "search"))
        if step.number <= self._paced_until or (polls and self._has_waited(step)):
            is_in_vain = step.operation == "test" and step.result.failure  # waiting fixes few tests
            return Exemption.POLLING if is_in_vain else Exemption.PACED
        if polls:
            return Exemption.POLLING
        if step.call_digest in self._flaky_calls:
            return Exemption.FLAKY
        is_known_failure = step.result.failure and step.result_seen_before
        if is_known_failure and not step.output_seen_before and step.operation != "spawn":
            return Exemption.DEBUGGING
        if self._is_debugging and step.executes and not step.is_unchanged_rerun:
            return Exemption.DEBUGGING
        return Exemption.NONE

    def _has_waited(self, step: Step) -> bool:
        if not (step.time and self._last and self._last.time):
            return False
        return (step.time - self._last.time).total_seconds() >= SLOW_POLL

    def _was_requested(self, search: Step) -> bool:
        if search.operation not in LOOKS or not search.result.empty or search.is_repeat:
            return False
        sought = _WORD.findall(_CHARACTER_CLASS.sub(" ", search.search_pattern.lower()))
        return bool(sought) and all(word in self._prompt for word in sought)


def _requested_runs(prompt: str) -> int:
    """
    >>> _requested_runs("run the tests ten times."), _requested_runs("it failed ten times.")
    (11, 0)
    """
    counts = []
    for sentence in _SENTENCE_END.split(prompt):
        if _ORDER.search(sentence):
            counts += [_NUMBERS.get(word) or int(word or digits) for word, digits in _ASKED_TIMES.findall(sentence)]
    return min(max(counts), MOST_RUNS) + SPARE_RUNS if counts else 0
