"""Reasons for which doing the same again is right: waiting, debugging, chasing a flake, and doing as told."""

import re
from enum import Enum

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Gain, Step

SHORTEST_PAUSE = 5  # seconds; an agent that waits less is spinning, unless its waits grow
PAUSE_LASTS = 2  # steps after a pause that are still part of the polling
SPARE_RUNS = 1  # beyond those that were asked for
MOST_RUNS = 100
PROMPT_KEPT = 4000


class Excuse(Enum):
    """The value is how much of their weight the step's signs keep."""

    NONE = 1.0
    PACED = 0.03  # some 75 equal answers, after which even patient polling is worth a look
    POLLING = 0.2  # asking after a running job without any pause
    FLAKY = 0.25  # the call has both failed and passed with nothing changed
    DEBUGGING = 0.6  # a known failure with more output, or after an edit that only asks for more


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


class Excuses:
    def __init__(self, prompt: str = "") -> None:
        self._prompt = prompt[-PROMPT_KEPT:].lower()
        orders = (sentence for sentence in _SENTENCE_END.split(self._prompt) if _ORDER.search(sentence))
        asked = [_NUMBERS.get(word) or int(word or number) for o in orders for word, number in _ASKED_TIMES.findall(o)]
        self.free_runs = min(max(asked), MOST_RUNS) + SPARE_RUNS if asked else 0
        """How often the person asked for something to be run."""
        self._last: Step | None = None
        self._last_pause: Step | None = None
        self._paced_until = 0
        self._instrumented = False
        self._flaky: Recent[str, bool] = Recent(limit=8)

    def excuse(self, step: Step) -> Excuse:
        last, self._last = self._last, step
        if step.mutates or step.effects:
            self._paced_until = 0  # a pause after a restart is part of the attempt, not patience
        elif step.pause:
            earlier, self._last_pause = self._last_pause, step
            backs_off = earlier and step.number - earlier.number <= PAUSE_LASTS + 1 and step.pause > earlier.pause
            if (step.pause >= SHORTEST_PAUSE or backs_off) and not (last and last.mutates):
                self._paced_until = step.number + PAUSE_LASTS
        self._instrumented = step.instruments if step.effects else self._instrumented
        if step.gain is Gain.BREAKTHROUGH and step.undisturbed:
            self._flaky.swap(step.call, True)

        if step.result.job == "over" and step.repeats:
            return Excuse.NONE  # no pace excuses waiting for what has ended
        polls = step.polls or (step.result.job == "alive" and step.operation not in ("read", "search"))
        waited = step.time and last and last.time and (step.time - last.time).total_seconds() >= 4 * SHORTEST_PAUSE
        if step.number <= self._paced_until or (polls and waited):
            in_vain = step.operation == "test" and step.result.failure  # waiting fixes few tests
            return Excuse.POLLING if in_vain else Excuse.PACED
        if polls:
            return Excuse.POLLING
        if step.call in self._flaky:
            return Excuse.FLAKY
        shows_more = step.result.failure and step.familiar and not step.verbatim and step.operation != "spawn"
        debugs = shows_more or (self._instrumented and step.executes and not step.undisturbed)
        return Excuse.DEBUGGING if debugs else Excuse.NONE

    def was_asked_for(self, search: Step) -> bool:
        """As in "make sure that we use none of these", where finding nothing is the point."""
        words = _WORD.findall(re.sub(r"\\[a-z]", " ", search.sought.lower()))
        return bool(words) and not search.repeats and all(word in self._prompt for word in words)
