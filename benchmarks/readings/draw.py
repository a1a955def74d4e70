"""Draws runs to be labelled: flagged and quiet ones, each with a known chance."""

import hashlib
from collections import Counter

from stallwatch.monitor.detectors.registry import DEFECTS

FLAGGED = 24  # runs that are expected from each stratum of flagged ones
AT_ERROR = "error"  # the stratum of which all are drawn
QUIET = {"compacted": 4, "everyday": 10, "any": 24}
"""The same for the strata that ask no detector."""
STUDIED = ("3d3ff00ea4cc", "10b523a609ca", "7103d7ac0e21", "c9d6ba07e06c")
"""Sessions that are set aside, but whose false findings were known when the detectors were mended. None is scored."""


def is_unseen(run):
    return not run.path.name.startswith(STUDIED)


def strata_of(run, record, was_compacted):
    strata = {name for name in DEFECTS if record.defect(name).band != "none"}
    strata |= {finding.defect for finding in record.control_findings}
    strata.add("any")
    if any(record.defect(name).band == "error" for name in DEFECTS):
        strata.add(AT_ERROR)
    if run.source == "everyday":
        strata.add("everyday")
    if was_compacted:
        strata.add("compacted")
    return strata


def drawn(strata_by_run):
    """Yields runs with their chances. A run has the chance of the rarest stratum that it is in."""
    sizes = Counter(stratum for strata in strata_by_run.values() for stratum in strata)
    chances = {stratum: min(1, QUIET.get(stratum, FLAGGED) / size) for stratum, size in sizes.items()}
    chances[AT_ERROR] = 1
    for run, strata in strata_by_run.items():
        chance = round(max(chances[stratum] for stratum in strata), 3)
        if _lot_of(run) < chance:
            yield run, chance


def _lot_of(run):
    """It is the same in every draw, so a run's chance over several draws is the highest of them."""
    digest = hashlib.sha256(f"defects {run.path.name}".encode()).digest()
    return int.from_bytes(digest[:4], "big") / 2**32
