"""The former name of power.py, until its last users have moved."""

from stallwatch.batch.attribution.power import FEWEST_A_SIDE, detectable_effect

__all__ = ["FEWEST_A_SIDE", "detectable_effect"]
