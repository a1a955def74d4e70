"""A module for each defect. `DEFECT` lists its forms, and `LOOK_ALIKES` what resembles it and must not count."""

from importlib import import_module

from stallwatch.monitor.detectors.registry import DEFECTS

PLANTERS = {defect: import_module(f"{__name__}.{defect}") for defect in DEFECTS}
