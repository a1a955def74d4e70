"""The calibration in use and its quality, as metrics."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallwatch.streams.store.calibrations import Calibrations

_QUALITY = {
    "ece": "The expected calibration error on recent labels, each forecast before it was learnt.",
    "ece_floor": "The error that a perfect forecaster would show on as many labels.",
    "brier": "The Brier score on recent labels.",
    "base_rate_brier": "The Brier score of always saying the share of yes.",
    "drifting": "1 if the forecasts' errors have changed lately.",
}


class CalibrationCollector(Collector):
    """A collector that reads the calibrations' status at each scrape."""

    def __init__(self, calibrations: Calibrations) -> None:
        self._calibrations = calibrations

    def collect(self) -> Iterator[Metric]:
        status = self._calibrations.status()
        yield GaugeMetricFamily("stallwatch_calibration_version", "With which new sessions begin.", status.version)
        yield GaugeMetricFamily("stallwatch_calibration_waiting_labels", "Not yet learnt.", status.waiting)
        received = {name: target.received for name, target in status.targets.items()}
        yield _by_target("labels", "Labels or outcomes that the learner has read.", received)
        qualities = {name: target.quality for name, target in status.targets.items() if target.quality}
        for measure, meaning in _QUALITY.items():
            scored = {name: getattr(quality, measure) for name, quality in qualities.items()}
            yield _by_target(measure, meaning, scored)


def _by_target(name: str, meaning: str, values: dict[str, float] | dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"stallwatch_calibration_{name}", meaning, labels=["target"])
    for target, value in values.items():
        family.add_metric([target], value)
    return family
