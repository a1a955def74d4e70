"""The tags that a run gets from a manifest or from a benchmark's result files."""

from stallwatch.monitor.record import Summary

NO_LOG = "no_log"
"""Marks a session that stands in for a run without a log. Its value names what listed the run."""
TRIAL = "harbor_trial"
"""The folder of a Harbor trial. All the logs of a trial are one run."""
TRIAL_STEP = "harbor_step"
"""The part of a multi-step trial that a log covers."""
REWARD = "harbor_reward"


def has_log(session: Summary) -> bool:
    return NO_LOG not in session.tags
