"""The scorecard: 11 defects and five parts of control, measured step by step.

Each has a detector (detector.py) in defects/ or control/. card.py feeds them, family.py adds what spans a parent and
its sub-agents, and scores.py turns evidence into risks and scores.
"""
