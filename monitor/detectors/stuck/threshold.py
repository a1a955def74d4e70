"""The evidence at which an agent is called stuck."""

import math

from stallwatch.monitor.detectors.conversation import Conversation

USUAL_STEPS = 40
_BY_SENSITIVITY = {"low": 1.5, "normal": 0.9, "high": 0.65}
_JUST_ABOVE = 1e-4


def threshold_at(step: int, conversation: Conversation, lowest: float) -> float:
    """That of the setting `sensitivity` or, with a false-alarm budget, just above what healthy sessions reach."""
    config = conversation.config
    if not config.false_alarms:
        return _BY_SENSITIVITY[config.sensitivity]
    healthy = conversation.calibrated.healthy_evidence(config.false_alarms)
    return max(lowest, healthy + _JUST_ABOVE) * allowance(step)


def allowance(steps: int) -> float:
    """A budget's threshold grows by this factor, so that short and long healthy sessions reach it equally often.

    Stored calibrations depend on it.
    """
    return math.pow((steps + 10) / (USUAL_STEPS + 10), 0.4)
