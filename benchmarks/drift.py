"""How often `compare` and the scheduler find drift where there is none, and where there is.

It draws from the configs that have at least 30 runs, and the draws overlap. The scheduler's test looks after every 5
runs of a shuffled series.
"""

import random
from itertools import combinations

from benchmarks import traced
from stallwatch.batch.compare import compare
from stallwatch.batch.compare.turning import likeliest_turn
from stallwatch.batch.fingerprints.fitting import usable
from stallwatch.batch.formats import percent_with_interval
from stallwatch.batch.stats import share

RUNS = 30  # a side
SERIES, LOOK_EVERY = 60, 5  # runs


def rate(found):
    return f"{sum(found)} of {len(found)}, {percent_with_interval(share(enumerate(found)))}"


def halves(configs, chance, trials):
    """Of at most 60 runs. Tasks fall as they may, so some are on both sides and most on one."""
    print("| random halves of | drift | regression |\n|---|---|---|")
    everything = []
    for config, own in configs.items():
        drawn = (chance.sample(own, min(len(own), 2 * RUNS)) for _ in range(trials))
        everything += (results := [compare(some[::2], some[1::2], seed=seed) for seed, some in enumerate(drawn)])
        print(
            f"| {config} | {sum(r.drift for r in results)} | {sum(r.regression is True for r in results)} |", flush=True
        )
    print(f"| all | {rate([r.drift for r in everything])} | {rate([r.regression is True for r in everything])} |")


def pairs(configs):
    """Two models in one harness with the same tools."""
    return [(a, b) for a, b in combinations(configs, 2) if a.partition("/")[0] == b.partition("/")[0]]


def models(configs, chance, trials):
    print("| A | B | told apart |\n|---|---|---|")
    everything = []
    for a, b in pairs(configs):
        drawn = ((chance.sample(configs[a], RUNS), chance.sample(configs[b], RUNS)) for _ in range(trials // 2))
        everything += (found := [compare(*sides, seed=seed).drift for seed, sides in enumerate(drawn)])
        print(f"| {a} | {b} | {sum(found)} of {len(found)} |", flush=True)
    print(f"| all | | {rate(everything)} |")


def series(configs, chance, trials):
    """As the job sees them: a series that is looked at again as it grows."""

    def first_alarm(runs, start):
        looks = range(start, len(runs) + 1, LOOK_EVERY)
        return next((end for end in looks if (turn := likeliest_turn(runs[:end])) and turn.is_real), None)

    long = [own for own in configs.values() if len(own) >= SERIES]
    false = [first_alarm(chance.sample(own, SERIES), 10) is not None for own in long for _ in range(trials // 4)]
    print(f"Series of {SERIES} runs of one config, looked at every {LOOK_EVERY}, with an alarm: {rate(false)}.")
    delays = []
    for a, b in pairs(configs) * (trials // 10):
        alarm = first_alarm(chance.sample(configs[a], RUNS) + chance.sample(configs[b], RUNS), RUNS + LOOK_EVERY)
        delays.append(alarm - RUNS if alarm else float("inf"))
    for most in (5, 10, RUNS):
        print(f"A new model after {RUNS} runs, found within {most} of its own: {rate([d <= most for d in delays])}.")


def main():
    parts = {part.__name__: part for part in (halves, models, series)}
    parser = traced.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--trials", type=int, default=40, help="for each config")
    arguments = parser.parse_args()
    configs = {c: own for c, own in traced.by_config(usable(traced.corpus(arguments))).items() if len(own) >= RUNS}
    for name in [arguments.only] if arguments.only else parts:
        parts[name](configs, random.Random(0), arguments.trials)
        print()


if __name__ == "__main__":
    main()
