"""Risk to band."""

from stallwatch.monitor.record import Band

WARNING = 0.55
ERROR = 0.9  # ProcBench has 0.70, at which three errors in ten may be false
HYSTERESIS = 0.1


def band_of(risk: float, held: Band = "none", is_calibrated: bool = True) -> Band:
    """A band that is held is left only when the risk is clearly below it. A risk that is a guess is no error.

    >>> band_of(0.85), band_of(0.85, "error"), band_of(0.5, "error"), band_of(0.4, "error")
    ('warning', 'error', 'warning', 'none')
    >>> band_of(0.99, is_calibrated=False)
    'warning'
    """
    error_from = ERROR - HYSTERESIS if held == "error" else ERROR
    warning_from = WARNING if held == "none" else WARNING - HYSTERESIS
    if risk >= error_from and is_calibrated:
        return "error"
    return "warning" if risk >= warning_from else "none"
