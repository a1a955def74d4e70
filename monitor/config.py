"""The settings of the engine."""

from stallwatch.monitor.detectors.config import DetectorConfig
from stallwatch.monitor.policy.rules import Mode, Policy


class EngineConfig(DetectorConfig):
    """What a user wants to be told of, and what is to be done about it."""

    control: Mode = "observe"
    policy: Policy = Policy()
