"""Fits a model on each config's latest runs: how far apart the configs are, and what sets each apart."""

from collections import defaultdict

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_runs
from stallwatch.streams.store.jobs import Gauge, JobResult
from stallwatch.streams.store.notes import completed_sessions

CONFIGS = 12  # those with the most runs
FEWEST_RUNS = 10  # of a config
MOST_RUNS = 100


def run(context: Context) -> JobResult:
    by_config = defaultdict(list)
    for summary, _, _ in completed_sessions(context.journal.database):
        if summary.config and summary.steps and not summary.parent:
            by_config[summary.config].append(summary.session)
    eligible = [sessions for sessions in by_config.values() if len(sessions) >= FEWEST_RUNS]
    largest = sorted(eligible, key=len)[-CONFIGS:]
    if len(largest) < 2:
        return JobResult()
    from stallwatch.batch.fingerprints.fitting import fit

    latest = [session for sessions in largest for session in sessions[-MOST_RUNS:]]
    model = fit(list(stored_runs(context.journal, latest)))
    meaning = "The divergence of the config's procedures from the nearest other config's, in bits."
    gauges = []
    for own, (agent, distances) in enumerate(zip(model.agents, model.distances.jsd, strict=True)):
        nearest = min(distances[:own] + distances[own + 1 :])
        gauges.append(Gauge("fingerprint_distance", meaning, {"config": agent.config}, nearest))
    return JobResult(gauges=gauges, reports=[context.reporter.fingerprints(model)])
