"""Each defect planted in real runs, and its innocent look-alikes in others.

The planters are model-written, from the definitions and without sight of the detectors. The figures show which shapes
of a defect are caught. They are no accuracy in the field, and give no base rate.
"""

from .trials import cases

__all__ = ["cases"]
