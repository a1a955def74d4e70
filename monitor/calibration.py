"""Evidence to risk: the chance that a reviewer would say the defect is there."""

import math

from pydantic import BaseModel

from stallwatch.monitor.record import DEFECTS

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


PRIORS = Calibration(version=1, cuts=dict.fromkeys(DEFECTS, 0.5))
