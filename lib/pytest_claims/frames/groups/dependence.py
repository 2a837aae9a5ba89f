"""Tests whether values depend on a label, by an analysis of variance."""

import numpy as np

from pytest_claims.frames.cells import Array

# The p-value below which a pattern in the rows stops a check. It is a judgement: many columns are
# tested in each check, and a false alarm is an error that the user must answer.
BEYOND_CHANCE = 1e-3

# A floor for the variance of values that are scaled to at most 1. Without it, labels that explain
# the values perfectly would cause a division by 0.
_SMALLEST_VARIANCE = 1e-24


def depends_on(values: Array, labels: Array, within: Array) -> bool:
    """Tell whether the values differ from label to label far beyond chance, by an F test.

    For example: does the loss depend on the step, within each run? `labels` then has each value's
    step, and `within` has its run, both as whole numbers. Each run's mean is subtracted from its
    values first, so that differences between runs play no part. Values that are not finite are
    ignored.
    """
    from scipy.special import fdtrc

    is_finite = np.isfinite(values)
    values = values[is_finite]
    labels = labels[is_finite]
    within = within[is_finite]
    # Count the degrees of freedom. Each mean that is subtracted uses up one.
    label_count = len(np.unique(labels))
    label_freedom = label_count - 1
    residual_freedom = len(values) - label_freedom - len(np.unique(within))
    if label_freedom < 1 or residual_freedom < 1:
        return False

    explained, residuals = _split_by_label(values, labels, within)
    explained_variance = (explained**2).sum() / label_freedom
    residual_variance = (residuals**2).sum() / residual_freedom
    f_ratio = explained_variance / max(residual_variance, _SMALLEST_VARIANCE)
    p_value = fdtrc(label_freedom, residual_freedom, f_ratio)  # the F distribution's upper tail
    return bool(p_value < BEYOND_CHANCE)


def _split_by_label(values: Array, labels: Array, within: Array) -> tuple[Array, Array]:
    """Split each value into the mean of the values with its label, and the rest.

    Before that, the values are scaled to at most 1 in size. They are also centred, by subtracting
    the mean of the values that have the same number in `within`.
    """
    largest = np.abs(values).max()
    scaled = values / largest if largest > 0 else values  # so that no square overflows
    centred = scaled - group_means(scaled, within)
    explained = group_means(centred, labels)
    return explained, centred - explained


def group_means(values: Array, groups: Array) -> Array:
    """Replace each value by the mean of its group. `groups` has a whole number for each value."""
    sums = np.bincount(groups, weights=values)
    sizes = np.bincount(groups).clip(min=1)  # a number that no value has must not divide by 0
    return np.asarray((sums / sizes)[groups])
