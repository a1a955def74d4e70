"""What a journal would have known at the start of each run, had the runs come in a shuffled order."""

import random
from collections import defaultdict
from statistics import median_low

from stallwatch.monitor.events import Precedent
from stallwatch.monitor.risk.forecast import precedent_features
from stallwatch.streams.store.results import FEWEST_OF_A_CONFIG, LATEST


def features_by_run(runs):
    """The runs must have outcomes."""
    outcomes, steps, features = defaultdict(list), defaultdict(list), {}
    for run in random.Random(0).sample(runs, len(runs)):
        lengths = steps[run.config][-LATEST:]
        known = {
            "task_passes": outcomes[run.task].count("pass"),
            "task_failures": outcomes[run.task].count("fail"),
            "usual_steps": median_low(lengths) if len(lengths) >= FEWEST_OF_A_CONFIG else None,
        }
        features[run] = precedent_features(Precedent(v=1, id="-", session="-", type="precedent", **known))
        outcomes[run.task].append(run.outcome)
        steps[run.config].append(run.steps)
    return features
