"""What the risk of a defect, or of being stuck, is a function of. Stored calibrations depend on these constants."""

import math
from functools import lru_cache

from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import STUCK

Features = dict[str, float]
"""Each is 0 for a usual session, so one that a log does not show is left out."""

USUAL_STEPS = 40
USUAL_ALERT = 0.9  # the evidence of being stuck at the default threshold


@lru_cache(maxsize=256)
def context_of(harness: str | None, model: str | None) -> Features:
    """The features that say who is at work."""
    return {f"{kind}:{name[:100]}": 1.0 for kind, name in (("harness", harness), ("model", model)) if name}


def features_of(target: str, evidence: float, steps: int, context: Features) -> Features:
    """The horizon is among them because a long session piles up evidence by chance."""
    if target == STUCK:
        scaled = math.log((evidence + 0.2) / (USUAL_ALERT + 0.2))
    else:
        scaled = evidence / DEFECTS[target].warning_evidence - 1
    return {"bias": 1.0, "evidence": scaled, "horizon": math.log((1 + steps) / (1 + USUAL_STEPS)), **context}
