"""Risk to band."""

from stallwatch.monitor.record import Band

WARNING = 0.55
ERROR = 0.70
HYSTERESIS = 0.1


def band_of(risk: float, held: Band = "none") -> Band:
    """A band that is held is left only when the risk is clearly below it.

    >>> band_of(0.65), band_of(0.65, "error"), band_of(0.5, "error"), band_of(0.4, "error")
    ('warning', 'error', 'warning', 'none')
    """
    error_from = ERROR - HYSTERESIS if held == "error" else ERROR
    warning_from = WARNING if held == "none" else WARNING - HYSTERESIS
    if risk >= error_from:
        return "error"
    return "warning" if risk >= warning_from else "none"
