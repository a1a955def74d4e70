"""Real runs' events, played as a fleet's live traffic."""

import itertools
from datetime import UTC, datetime

from benchmarks import runs


def sample(data, unpacked, count):
    """The events of that many runs, spread over the corpus."""
    corpus = runs.corpus(data, unpacked)
    return [run.events() for run in corpus[:: max(1, len(corpus) // count)][:count]]


def drawn(data, unpacked, events, chance):
    """Runs drawn from the corpus until they have that many events. None comes twice unless all have come."""
    corpus, recorded = runs.corpus(data, unpacked), []
    for run in itertools.cycle(chance.sample(corpus, len(corpus))):
        recorded.append(run.events())
        if (events := events - len(recorded[-1])) <= 0:
            return recorded


def as_session(events, name):
    """The same run under another name, happening now."""
    own = {"session": name, "parent": None, "root": None, "time": None}
    return (e.model_copy(update=own | {"id": f"e{n}", "seen": datetime.now(UTC)}) for n, e in enumerate(events))


def fleet(recorded, sessions, together, prefix="s"):
    """Lists of `together` events of one session. The sessions take turns until all have run out."""
    playing = [as_session(events, f"{prefix}{n}") for n, events in zip(range(sessions), itertools.cycle(recorded))]
    while playing:
        turns = [(player, list(itertools.islice(player, together))) for player in playing]
        playing = [player for player, turn in turns if turn]
        yield from (turn for _, turn in turns if turn)
