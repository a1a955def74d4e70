"""Where the money goes, by procedure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from stallwatch.batch.fingerprints.vocabulary import Vocabulary
from stallwatch.batch.runs import Run


@dataclass
class Bill:
    times: int = 0
    usd: float = 0
    added_tokens: float = 0
    """Late steps pay for a longer context. This is what the procedure itself put there."""


def bills(runs: Sequence[Run], vocabulary: Vocabulary) -> dict[int, Bill]:
    """By the procedure's number. What no step accounts for, as in a log with only a total, is in no bill."""
    found: dict[int, Bill] = defaultdict(Bill)
    for run in runs:
        spans, usd = list(vocabulary.spans(run.trace.atoms)), _cost_of_steps(run)
        added = {line.number: line.added_tokens for line in run.trace.lines}
        sharers = Counter(step for _, (first, last) in spans for step in range(first, last + 1))
        for procedure, (first, last) in spans:
            bill = found[procedure]
            bill.times += 1
            for step in range(first, last + 1):
                bill.usd += usd.get(step, 0) / sharers[step]
                bill.added_tokens += added.get(step, 0) / sharers[step]
    return found


def _cost_of_steps(run: Run) -> dict[int, float]:
    """A request's cost is split among the calls that it made."""
    batches = [list(lines) for _, lines in groupby(run.trace.lines, lambda line: line.batch)]
    marks = [batch[0].usd_before or 0 for batch in batches]
    if not any(marks):
        return {}
    spans = pairwise([*marks, run.record.cost_usd or marks[-1]])
    return {
        line.number: (after - before) / len(batch)
        for batch, (before, after) in zip(batches, spans, strict=True)
        for line in batch
    }
