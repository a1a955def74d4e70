"""Turns the detectors' evidence into calibrated risks, and those into bands and scores.

A calibration (calibration.py) has one logistic model for each target: `stuck`, each defect, and the failure of the
task. features.py and forecast.py make what the models take. tracker.py follows the risks of one session step by step,
scores.py makes its scorecard, and family.py adds the defects that span a parent and its sub-agents.

This stage only evaluates coefficients. `monitor.learning` fits them.
"""
