"""Nearest neighbours on two overlapping clouds of points."""

import numpy as np

NEIGHBOURS = 25


def evaluate(*, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=1000)
    points = rng.normal(labels[:, None], 1, (1000, 2))
    distances = np.linalg.norm(points[500:, None] - points[None, :500], axis=2)
    votes = labels[distances.argsort(axis=1)[:, :NEIGHBOURS]].mean(axis=1)
    return np.mean((votes > 0.5) == labels[500:])
