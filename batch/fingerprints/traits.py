"""What sets each agent apart, and how far the agents are from each other."""

from collections.abc import Sequence

import numpy as np

from stallwatch.batch.fingerprints.divergence import contributions
from stallwatch.batch.fingerprints.features import habit_shares
from stallwatch.batch.fingerprints.model import Distances, KnownAgent, Trait
from stallwatch.batch.fingerprints.vocabulary import DESCRIBING_SIZE, Floats, Vocabulary, spelled
from stallwatch.batch.fingerprints.words import in_words
from stallwatch.batch.runs.habits import HABITS
from stallwatch.batch.runs.run import Run

LISTED = 3
LEAST_RATIO = 1.5  # to the others' share
LEAST_SHARE = 0.005


def describe(runs: Sequence[Run], configs: list[str], size: int) -> tuple[list[KnownAgent], Distances]:
    sessions = [spelled(run.trace.atoms) for run in runs]
    vocabulary = Vocabulary.induce(sessions, max(size, DESCRIBING_SIZE))
    members = [[row for row, run in enumerate(runs) if run.record.config == config] for config in configs]

    def by_config(shares: Floats) -> Floats:
        return np.array([shares[rows].mean(axis=0) for rows in members])

    procedures = by_config(vocabulary.shares(sessions))
    habits = by_config(habit_shares([run.trace for run in runs]))
    named = [(in_words(atoms), vocabulary.name(number)) for number, atoms in enumerate(vocabulary.procedures)]
    agents = [
        KnownAgent(
            config=config,
            runs=len(rows),
            tasks=len({runs[row].task for row in rows}),
            procedures=_telling(procedures, own, named),
            habits=_telling(habits, own, [(habit, None) for habit in HABITS]),
        )
        for own, (config, rows) in enumerate(zip(configs, members, strict=True))
    ]
    jsd = contributions(procedures[:, None], procedures[None]).sum(axis=-1)
    return agents, Distances(vocabulary=vocabulary.hash, jsd=jsd.round(4).tolist())


def _telling(means: Floats, own: int, named: Sequence[tuple[str, str | None]]) -> list[Trait]:
    """Those that it does more than the others, by what they add to its divergence from them."""
    mine = means[own]
    others = np.delete(means, own, axis=0).mean(axis=0)
    traits = []
    for column in np.argsort(-contributions(mine, others), kind="stable"):
        if mine[column] >= max(LEAST_SHARE, LEAST_RATIO * others[column]):
            words, pattern = named[column]
            share = round(mine[column], 4)
            traits.append(Trait(words=words, pattern=pattern, share=share, share_of_others=round(others[column], 4)))
    return traits[:LISTED]
