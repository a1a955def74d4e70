"""Evidence to risk: the chance that a reviewer would say the defect is there."""

import math

from pydantic import BaseModel

RISK_WITHOUT_EVIDENCE = 0.03
RISK_AT_CUT = 0.55


class Calibration(BaseModel, frozen=True):
    version: int
    cuts: dict[str, float]
    """The evidence at which each defect's `warning` band begins."""

    def risk(self, defect: str, evidence: float) -> float:
        floor = _logit(RISK_WITHOUT_EVIDENCE)
        return 1 / (1 + math.exp(-floor - (_logit(RISK_AT_CUT) - floor) * evidence / self.cuts[defect]))


def _logit(risk: float) -> float:
    return math.log(risk / (1 - risk))


PRIORS = Calibration(
    version=1,
    cuts={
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
    },
)
