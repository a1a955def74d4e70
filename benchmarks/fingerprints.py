"""How well the probe names a run's config, how well it knows a stranger, and how fast procedures are induced.

The vocabulary, its size and the penalty are chosen inside each of five folds, which are split by task. Configs of one
harness are the fair test, since across harnesses the tools give an agent away. Configs with one or two runs hold the
balanced accuracy down. For `unknown`, the model is fitted on mini-swe-agent's runs of half of the tasks, and asked
about the other half.

Induction is timed against plain recounting after each merge. That is our own, since ProcGrep has no release on PyPI.
"""

import time
import warnings
from collections import Counter
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks import runs, traced
from stallwatch.batch.fingerprints.fitting import fit, usable
from stallwatch.batch.fingerprints.vocabulary import ATOMS, Vocabulary, spelled

GROUPS = {
    "mini-swe-agent": lambda config: config.startswith("mini-swe-agent"),
    "its three of gemini-2.5-flash": lambda config: config.endswith("/gemini-2.5-flash"),
    "Claude Code": lambda config: config.startswith("claude-code/"),
    "all": lambda config: True,
}


def trigrams(some):
    """The baseline: a probe on runs of one to three atoms."""
    truth, tasks = [run.record.config for run in some], [run.task for run in some]
    grams = TfidfVectorizer(analyzer=lambda s: [s[i : i + n] for n in (1, 2, 3) for i in range(len(s) - n + 1)])
    probe = make_pipeline(grams, LogisticRegression(C=10, class_weight="balanced", max_iter=300))
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    guesses = cross_val_predict(probe, [spelled(run.trace.atoms) for run in some], truth, groups=tasks, cv=folds)
    return np.mean(guesses == truth), balanced_accuracy_score(truth, guesses)


def accuracy(corpus):
    print("| configs | runs | probe | trigrams | atoms alone | length alone | commonest |\n" + "|---" * 7 + "|")
    for name, belongs in GROUPS.items():
        model = fit(some := [run for run in corpus if belongs(run.record.config)])
        probe, *others = ((s.accuracy.value, s.balanced_accuracy) for s in model.validation.scores.values())
        cells = (f"{right:.1%}, {balanced:.3f}" for right, balanced in (probe, trigrams(some), *others))
        print(f"| {name} ({len(model.agents)}) | {len(some):,} |", " | ".join(cells), "|", flush=True)


def strangers(corpus):
    """Fitted on one half of the tasks without one of the models, and asked about the other half."""
    mini = [run for run in corpus if GROUPS["mini-swe-agent"](run.record.config)]
    taught = [run for run in mini if runs.half(run.task) == "tuning"]
    unseen = [run for run in corpus if runs.half(run.task) == "held-out"]

    def row(name, model, some):
        unknown = sum(identity.unknown for identity in model.identify(some))
        print(f"| {name} | {len(some)} | {unknown / len(some):.1%} |", flush=True)

    print("| runs of unseen tasks | number | called unknown |\n|---|---|---|")
    model = fit(taught)
    row("of the known configs", model, [run for run in unseen if GROUPS["mini-swe-agent"](run.record.config)])
    row("of other harnesses", model, [run for run in unseen if not GROUPS["mini-swe-agent"](run.record.config)])
    for name in ("gemini-3-pro", "gemini-2.5-flash", "deepseek"):
        model = fit([run for run in taught if name not in run.record.config])
        row(f"of {name}, left out of the fit", model, [run for run in unseen if name in run.record.config])


def recounted(sessions, size):
    """Byte-pair encoding as it is usually written: every pair is counted again after each merge."""

    def merged(session, left, right, new):
        result, at = [], 0
        while at < len(session):
            is_pair = session[at] == left and at + 1 < len(session) and session[at + 1] == right
            result.append(new if is_pair else session[at])
            at += 1 + is_pair
        return result

    numbers, spellings, merges = {atom: n for n, atom in enumerate(ATOMS)}, [(atom,) for atom in ATOMS], []
    working = encoded = [[numbers[atom] for atom in session] for session in sessions]
    for _ in range(size - len({atom for session in sessions for atom in session})):
        counts = Counter(pair for session in working for pair in pairwise(session))
        if (most := max(counts.values(), default=0)) < 2:
            break
        tied = (pair for pair, count in counts.items() if count == most)
        merges.append(pair := min(tied, key=lambda pair: ([spellings[n] for n in pair], pair)))
        spellings.append(spellings[pair[0]] + spellings[pair[1]])
        working = [merged(session, *pair, len(spellings) - 1) for session in working]
    for new, pair in enumerate(merges, len(ATOMS)):
        encoded = [merged(session, *pair, new) for session in encoded]
    return merges, [Counter(session) for session in encoded]


def named(atoms):
    return [atom.kind + ":failed" * atom.failed for atom in atoms]


def speed(corpus):
    print("| vocabulary | stallwatch | recounting | ratio |\n|---|---|---|---|")
    words = [named(run.trace.atoms) for run in corpus]
    for size in (64, 192):
        began = time.process_time()
        vocabulary = Vocabulary.induce(sessions := [spelled(run.trace.atoms) for run in corpus], size)
        vocabulary.shares(sessions)
        middle = time.process_time()
        merges, _ = recounted(words, size)
        ours, theirs = middle - began, time.process_time() - middle
        assert merges == vocabulary.merges
        print(f"| {size} | {ours:.3f} s | {theirs:.2f} s | {ours / theirs:.3f} |", flush=True)


def main():
    parts = {part.__name__: part for part in (accuracy, strangers, speed)}
    parser = traced.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    corpus = usable(traced.corpus(arguments))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for name in [arguments.only] if arguments.only else parts:
            parts[name](corpus)
            print()


if __name__ == "__main__":
    main()
