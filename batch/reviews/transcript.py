"""A run as a model is shown it: a line of JSON for each passage, which no text in a log can break out of."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from stallwatch.batch.runs.traces import Passage
from stallwatch.client.redact import without_digests
from stallwatch.monitor.text import ends

SHORTEST = 160  # characters of a passage; below that, steps are left out instead
PROMPTS_GET = 8  # times as much, since all else is judged against them
SHORTEST_QUOTE = 6


@dataclass(frozen=True)
class Transcript:
    """The passages of a run, shortened to fit a model's room."""

    passages: list[Passage]
    left_out: range = range(0)
    cut_to: int | None = None

    @classmethod
    def within(cls, room: int, whole: Sequence[Passage]) -> "Transcript":
        """In at most that many characters, where its first and last step alone allow it."""
        whole = [passage._replace(text=without_digests(passage.text)) for passage in whole]
        last = max((passage.step for passage in whole), default=0)
        longest = max((len(passage.text) for passage in whole), default=0)

        def made(length: int, kept: int) -> Transcript:
            """With `kept` steps, and passages of at most `length` characters."""
            gap = range(kept // 3 + 1, last - (kept - kept // 3) + 1)  # the end tells more than the beginning
            shown = [passage for passage in whole if passage.step not in gap]
            cut = [_cut(passage, length) for passage in shown]
            return cls(cut, gap, length if cut != shown else None)

        def size(length: int, kept: int) -> int:
            return len(made(length, kept).lines())

        if size(longest, last) <= room:
            return made(longest, last)
        if size(SHORTEST, last) <= room:
            too_long = bisect_right(range(longest), room, SHORTEST, key=lambda length: size(length, last))
            return made(too_long - 1, last)
        too_many = bisect_right(range(last), room, key=lambda kept: size(SHORTEST, kept))
        return made(SHORTEST, max(1, too_many - 1))

    def lines(self) -> str:
        rows: list[dict[str, object]] = [{"step": step, part: text} for step, part, text in self.passages]
        if gap := self.left_out:
            place = sum(passage.step < gap[0] for passage in self.passages)
            rows.insert(place, {"left_out": f"steps {gap[0]} to {gap[-1]}"})
        return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)

    def shortening(self) -> str | None:
        """What the model does not see, in words."""
        parts = []
        if self.left_out:
            parts.append(f"steps {self.left_out[0]} to {self.left_out[-1]} were left out")
        if self.cut_to:
            parts.append(f"texts of over {self.cut_to:,} characters lost their middle")
        return " and ".join(parts) or None

    def fault_of(self, step: int | None, quote: str) -> str | None:
        """What is wrong with a citation. A quotation may differ in its spaces, and keep JSON's escapes."""
        texts = [passage.text for passage in self.passages if passage.step == step]
        if not texts:
            return "it cites no step" if step is None else f"it was shown no step {step}"
        quoted = _squeezed(quote)
        spellings = [_squeezed(one) for text in texts for one in (text, json.dumps(text, ensure_ascii=False))]
        if not quoted or (len(quoted) < SHORTEST_QUOTE and quoted not in spellings):
            return "it quotes too little"
        return None if any(quoted in one for one in spellings) else f"step {step} does not hold the quotation"


def _cut(passage: Passage, length: int) -> Passage:
    if passage.part == "user":
        length *= PROMPTS_GET
    return passage._replace(text=ends(passage.text, length))


def _squeezed(text: str) -> str:
    return "".join(text.split())
