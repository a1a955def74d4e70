"""The Jensen–Shannon divergence, in bits."""

import numpy as np
from scipy.special import rel_entr

from stallwatch.batch.fingerprints.vocabulary import Floats


def contributions(p: Floats, q: Floats) -> Floats:
    """What each procedure adds to it. The last axis holds the shares.

    >>> contributions(np.array([1.0, 0.0]), np.array([0.0, 1.0])).tolist()
    [0.5, 0.5]
    """
    middle = (p + q) / 2
    parts: Floats = np.maximum(0, rel_entr(p, middle) + rel_entr(q, middle)) / (2 * np.log(2))
    return parts
