"""What the risk of a defect, or of being stuck, is a function of. Stored calibrations depend on these constants."""

import math
from functools import lru_cache

from stallwatch.monitor.calibration.model import Features

USUAL_STEPS = 40
USUAL_ALERT = 0.9
# The evidence at which a defect's prior enters the `warning` band.
CUTS = {
    "ghost_context": 0.2,
    "oversized_rules": 0.25,
    "context_thrashing": 0.3,
    "duplicate_step": 0.55,
    "tool_call_chain": 0.6,
    "dead_step": 0.35,
    "long_chain": 0.5,
    "wrapper_workflow": 0.45,
    "context_coupling": 0.55,
    "inconsistent_interface": 0.35,
    "weak_tool": 0.55,
}


@lru_cache(maxsize=256)
def context_of(harness: str | None, model: str | None) -> Features:
    return {f"{kind}:{name[:100]}": 1.0 for kind, name in (("harness", harness), ("model", model)) if name}


def features_of(target: str, evidence: float, steps: int, context: Features) -> Features:
    """The horizon is there because a long session piles up evidence by chance."""
    scaled = math.log((evidence + 0.2) / (USUAL_ALERT + 0.2)) if target == "stuck" else evidence / CUTS[target] - 1
    return {"bias": 1.0, "evidence": scaled, "horizon": math.log((1 + steps) / (1 + USUAL_STEPS)), **context}


def allowance(steps: int) -> float:
    """A budget's threshold grows by this factor, so that short and long healthy sessions reach it equally often."""
    return math.pow((steps + 10) / (USUAL_STEPS + 10), 0.4)
