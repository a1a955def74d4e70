"""Attribution on simulated agents: `python -m benchmarks.attribution [--runs N] [--budget N] [--leads]`.

The agents have 30 steps, with the effects at random ones, and their values jump as the search assumes. With 200 runs a
row, a share near 5% or 95% has a standard error of 1.5 points. "Uniform" is the paper's allocation: 8 replays for
every prefix, and a test of every step. An alternative "to be found" is one of two files that the previous output
named.

It also checks the size of change that a report says it could have found, which comes from a formula fitted to short
simulations. With --leads, an agent has one to three leads, in an order that tells nothing. "Named" means that step and
no other. With a budget of 80, only a lead is tested.
"""

import argparse
import random
from collections import defaultdict
from functools import cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from benchmarks.attribution_agents import Agent, levels, shell
from stallwatch.batch import stats
from stallwatch.batch.attribution.aim import Aim
from stallwatch.batch.attribution.alternatives import Alternative
from stallwatch.batch.attribution.budget import FOR_A_LEAD, ReplayBudget, forecast
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.attribution.task_level import icc

STEPS = 30
SIZES = ((10, 120), (30, 240), (100, 240), (30, 600))  # steps and budget


def changes(start, *sizes, **traits):
    """The steps that have an effect are drawn anew for each run."""

    def make(rng):
        places = sorted(rng.sample(range(1, STEPS + 1), len(sizes)))
        return Agent(levels(STEPS, start, dict(zip(places, sizes, strict=True))), **traits), []

    return make


def slow_decline(_):
    return Agent([0.8 - 0.6 * prefix / STEPS for prefix in range(STEPS + 1)]), []


def fixed_policy(told):
    def make(rng):
        step = rng.randrange(2, STEPS + 1)
        action = shell("make clean" if told else f"cat {rng.choice(['lead', 'note'])}_{step - 1}.py")
        agent = Agent(levels(STEPS, 0.1, {}), fixed=True, better={(step, action): 0.8})
        return agent, [Alternative(step, action)] * told

    return make


SCENARIOS = {
    "no effect, value 0.5": changes(0.5),
    "no effect, value 0.1": changes(0.1),
    "no effect, fractions": changes(0.5, fractional=True),
    "no effect, fixed policy": changes(0.3, fixed=True),
    "one drop, 0.75 to 0.25": changes(0.75, -0.5),
    "one drop, 0.55 to 0.05": changes(0.55, -0.5),
    "one drop, 0.75 to 0.25, fixed policy": changes(0.75, -0.5, fixed=True),
    "one drop, 0.65 to 0.35": changes(0.65, -0.3),
    "two drops, 0.9 to 0.5 to 0.1": changes(0.9, -0.4, -0.4),
    "two that cancel, 0.75 to 0.25 and back": changes(0.75, -0.5, 0.5),
    "slow decline, 0.8 to 0.2": slow_decline,
    "fixed policy, alternative given (0.1 to 0.8)": fixed_policy(told=True),
    "fixed policy, alternative to be found": fixed_policy(told=False),
}


def uniform(agent, budget, rng):
    """The paper's way: as many replays for every prefix, and a test of every step."""
    each = -(-budget // len(agent.values))
    samples = [[rng.random() < value for _ in range(each)] for value in agent.values]
    p_values = [_p(tuple(sorted(a)), tuple(sorted(b))) for a, b in pairwise(samples)]
    return {step for step, q in enumerate(stats.q_values(p_values), 1) if q <= stats.LEVEL}


_p = cache(stats.p_value)


def measure(make, runs, budget):
    """For each measure, whether it held in each case."""
    tally = defaultdict(list)
    for seed in range(runs):
        rng = random.Random(seed)
        agent, alternatives = make(rng)
        result = attribute(agent.run, agent, ReplayBudget(budget), alternatives=alternatives, seed=seed)
        real = {step for step in range(1, STEPS + 1) if abs(agent.delta(step)) > 1e-9} | {s for s, _ in agent.better}
        named = {step.step for step in result.findings}
        tally["a wrong step"].append(bool(named - real))
        if real:
            tally["a real step"].append(bool(named & real))
            tally["exactly the real steps"].append(named == real)
        if not agent.fractional:  # 30 permutation tests a run would take most of the time
            evenly = uniform(agent, budget, rng)
            tally["uniform: exactly"] += [evenly == real] * bool(real)
            tally["uniform: a wrong step"].append(bool(evenly - real))
        for step in result.steps:
            truths = [(theta, agent.theta(step.step, theta.action)) for theta in step.alternatives]
            for effect, truth in [(step, agent.delta(step.step)), *truths]:
                if effect.interval:
                    tally["tested intervals cover" if effect.test else "rough ones"].append(
                        covers(effect.interval, truth)
                    )
        tally["the band"] += [covers(value.band, agent.values[value.prefix]) for value in result.values]
    return tally


def covers(interval, truth):
    return interval[0] - 1e-4 <= truth <= interval[1] + 1e-4


def found_at_the_stated_size(runs, steps, budget):
    """The size that `--dry-run` says can be found, and how often just the step with a drop of that size is named."""
    size, hits = forecast(Agent(levels(steps, 0.5, {})).run, ReplayBudget(budget)).detectable_effect, []
    for seed in range(runs):
        planted = random.Random(seed).randint(1, steps)
        agent = Agent(levels(steps, 0.5 + size / 2, {planted: -size}))
        hits.append(
            [one.step for one in attribute(agent.run, agent, ReplayBudget(budget), seed=seed).findings] == [planted]
        )
    return size, fmean(hits)


class LeadScenario(NamedTuple):
    """A run with at most one drop, and the leads that come with it."""

    start: float
    drop: float
    leads: int
    is_right: bool = True
    """Whether the drop is at one of the leads, whose order then tells nothing."""


LEAD_SCENARIOS = {
    "the right lead, 0.75 to 0.25": LeadScenario(0.75, 0.5, 1),
    "the right lead, 0.55 to 0.05": LeadScenario(0.55, 0.5, 1),
    "the right lead, 0.95 to 0.05": LeadScenario(0.95, 0.9, 1),
    "the right lead, 0.65 to 0.35": LeadScenario(0.65, 0.3, 1),
    "one of two leads, 0.75 to 0.25": LeadScenario(0.75, 0.5, 2),
    "one of three leads, 0.75 to 0.25": LeadScenario(0.75, 0.5, 3),
    "a wrong lead, no effect, value 0.5": LeadScenario(0.5, 0, 1),
    "three wrong leads, no effect, value 0.5": LeadScenario(0.5, 0, 3),
    "a wrong lead, 0.75 to 0.25 elsewhere": LeadScenario(0.75, 0.5, 1, is_right=False),
    "three wrong leads, 0.75 to 0.25 elsewhere": LeadScenario(0.75, 0.5, 3, is_right=False),
}
LEAD_COLUMNS = ("the real step", "within 80 replays", "a wrong step", "tested intervals cover", "mean replays")


def measure_leads(scenario, seeds, budget):
    tally = defaultdict(list)
    for seed in seeds:
        rng = random.Random(seed)
        other, *leads = rng.sample(range(1, STEPS + 1), scenario.leads + 1)
        planted = rng.choice(leads) if scenario.is_right else other
        agent = Agent(levels(STEPS, scenario.start, {planted: -scenario.drop}))
        result = attribute(agent.run, agent, ReplayBudget(budget, aim=Aim.of(agent.run, leads)), seed=seed)
        named = {step.step for step in result.findings}
        real = {planted} if scenario.drop else set()
        if real:
            tally["the real step"].append(named == real)
            tally["within 80 replays"].append(named == real and result.replays <= FOR_A_LEAD)
        tally["a wrong step"].append(bool(named - real))
        tally["tested intervals cover"] += [covers(s.interval, agent.delta(s.step)) for s in result.steps if s.test]
        tally["mean replays"].append(result.replays)
    return tally


def print_leads(seeds, budget):
    print(f"| leads and agent | {' | '.join(LEAD_COLUMNS)} |\n|{'---|' * (len(LEAD_COLUMNS) + 1)}")
    for name, scenario in LEAD_SCENARIOS.items():
        tally = measure_leads(scenario, seeds, budget)
        shares = (f"{fmean(tally[column]):.1%}" if tally[column] else "" for column in LEAD_COLUMNS[:-1])
        print(f"| {name} | {' | '.join(shares)} | {fmean(tally['mean replays']):.0f} |", flush=True)


def icc_coverage(runs, tasks=12):
    """Each task's chance of success is drawn from Beta(1, 1), so a third of the variance lies between tasks."""
    rng = random.Random(0)
    chances = ([rng.random() for _ in range(tasks)] for _ in range(runs))
    found = (icc([[rng.random() < chance for _ in range(STEPS + 1)] for chance in some]) for some in chances)
    return fmean(covers(one.interval, 1 / 3) for one in found)


COLUMNS = (
    *("exactly the real steps", "a real step", "a wrong step", "uniform: exactly", "uniform: a wrong step"),
    *("tested intervals cover", "rough ones", "the band"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help="by default all, and then the stated sizes and the ICC")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--budget", type=int, default=240)
    parser.add_argument("--leads", action="store_true", help="the scenarios with leads instead")
    parser.add_argument("--first-seed", type=int, default=10_000, help="for --leads; the design was tuned from 0 on")
    options = parser.parse_args()
    if options.leads:
        print_leads(range(options.first_seed, options.first_seed + options.runs), options.budget)
        return
    print(f"| agent | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name in options.scenarios or SCENARIOS:
        tally = measure(SCENARIOS[name], options.runs, options.budget)
        cells = (f"{fmean(tally[column]):.1%}" if tally[column] else "" for column in COLUMNS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if options.scenarios:
        return
    print("\n| steps | budget | stated size | found |\n|---|---|---|---|")
    for steps, budget in SIZES:
        size, found = found_at_the_stated_size(options.runs, steps, budget)
        print(f"| {steps} | {budget} | {size:.2f} | {found:.1%} |", flush=True)
    print(f"\nThe ICC's interval covers in {icc_coverage(options.runs):.1%}.")


if __name__ == "__main__":
    main()
