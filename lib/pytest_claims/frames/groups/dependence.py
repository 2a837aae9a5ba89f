"""Whether values depend on a label."""

import numpy as np

from pytest_claims.frames.loaded import Array

BEYOND_CHANCE = 1e-3


def depends_on(x: Array, labels: Array, within: Array) -> bool:
    """By an analysis of variance of the values, each taken from the mean of its own `within`."""
    from scipy.special import fdtrc

    is_finite = np.isfinite(x)
    x, labels, within = x[is_finite], labels[is_finite], within[is_finite]
    if not len(x):
        return False

    def means(values: Array, codes: Array) -> Array:
        return np.asarray((np.bincount(codes, values) / np.bincount(codes).clip(1))[codes])

    x = x / (np.abs(x).max() or 1)
    x = x - means(x, within)
    explained, count = means(x, labels), len(np.unique(labels))
    if (freedom := len(x) - count - len(np.unique(within)) + 1) < 1 or count < 2:
        return False
    ratio = (explained**2).sum() / (count - 1) / max(((x - explained) ** 2).sum() / freedom, 1e-24)
    return bool(fdtrc(count - 1, freedom, ratio) < BEYOND_CHANCE)
