"""Fits a model on each config's latest runs: how far apart the configs are, and what sets each apart."""

from collections import defaultdict

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_runs
from stallwatch.streams.store.jobs import Gauge, JobResult
from stallwatch.streams.store.notes import completed_sessions
from stallwatch.streams.store.reports import Draft

CONFIGS = 12  # those with the most runs
FEWEST_RUNS, MOST_RUNS = 10, 100  # of a config


def run(context: Context) -> JobResult:
    by_config = defaultdict(list)
    for summary, _, _ in completed_sessions(context.journal.database):
        if summary.config and summary.steps and not summary.parent:
            by_config[summary.config].append(summary.session)
    known = sorted((some for some in by_config.values() if len(some) >= FEWEST_RUNS), key=len)[-CONFIGS:]
    if len(known) < 2:
        return JobResult()
    from stallwatch.batch.fingerprints.fitting import fit
    from stallwatch.dashboards.reports import fingerprints_page
    from stallwatch.dashboards.wording import fingerprints as wording

    model = fit(list(stored_runs(context.journal, (session for some in known for session in some[-MOST_RUNS:]))))
    meaning = "The divergence of the config's procedures from the nearest other config's, in bits."
    gauges = [
        Gauge("fingerprint_distance", meaning, {"config": agent.config}, min(row[:own] + row[own + 1 :]))
        for own, (agent, row) in enumerate(zip(model.agents, model.distances.jsd, strict=True))
    ]
    about = {"text": wording.verdict(model), **model.model_dump(mode="json", include={"agents", "distances"})}
    report = Draft("fingerprints", "latest", "Fingerprints", about, fingerprints_page(model))
    return JobResult(gauges=gauges, reports=[report])
