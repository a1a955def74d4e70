"""Detectors watch a session's steps and other items, and give evidence, findings and alerts.

protocol.py says what a detector is, registry.py lists them all, and dispatcher.py runs them so that each fails alone.

    stuck/                  the `stuck` alert
    defects/                the defects of the scorecard
    control_preservation/   whether a person could still follow the agent and take over
    integrity/              acts that make a pass worthless
    patterns/               users' own alerts
    budget.py, silence.py   the `budget` and `silent` alerts
    blocked.py, waits.py    the `blocked` alert, and the record's list of long waits
    finished.py             the notice that a long unattended turn is over

docs/extending.md shows how to add one.
"""
