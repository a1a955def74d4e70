"""A module for each defect that is planted. `DEFECT` lists its forms, and `LOOK_ALIKES` what must not count."""

from importlib import import_module
from importlib.util import find_spec

from stallwatch.monitor.detectors.registry import DEFECTS

PLANTERS = {defect: import_module(f"{__name__}.{defect}") for defect in DEFECTS if find_spec(f"{__name__}.{defect}")}
