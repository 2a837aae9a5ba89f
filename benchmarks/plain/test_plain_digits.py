"""The default run's digits claims as plain pytest: 30 fixed seeds, a t-test, nothing shared.

The costliest test comes first, so that xdist spreads the work evenly.
"""

import numpy as np
import pytest
import torch
from scipy.stats import ttest_1samp

from trainlab.digits import train

torch.set_num_threads(1)


def accuracies(seeds=30, **settings):
    return np.array([train(seed=seed, **settings)["accuracy"] for seed in range(seeds)])


def above(differences, margin):
    return ttest_1samp(differences, margin, alternative="greater").pvalue < 0.001


def test_more_data_helps():
    assert above(accuracies(n=200) - accuracies(n=100), 0.02)


def test_weight_decay_hurts():
    assert above(accuracies(n=100) - accuracies(n=100, weight_decay=0.01), 0)


def test_weight_decay_hurts_only_slightly():
    assert above(accuracies(n=100, weight_decay=0.01) - accuracies(n=100), -0.051)


def test_more_data_beats_dropout():
    assert above(accuracies(n=200) - accuracies(n=100, dropout=0.5), 0)


def test_more_data_beats_weight_decay():
    assert above(accuracies(n=200) - accuracies(n=100, weight_decay=0.01), 0)


@pytest.mark.parametrize("n", [100, 50])
def test_dropout_is_within_two_points(n):
    gain = accuracies(n=n, dropout=0.5) - accuracies(n=n)
    assert above(gain, -0.02)
    assert above(-gain, -0.02)


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ({"n": 50}, 0.779),
        ({"n": 50, "dropout": 0.5}, 0.778),
        ({"n": 100}, 0.891),
        ({"n": 100, "dropout": 0.5}, 0.895),
        ({"n": 100, "weight_decay": 0.01}, 0.860),
    ],
)
def test_printed_accuracy(settings, printed):
    assert accuracies(seeds=5, **settings).mean() == pytest.approx(printed, abs=0.005)
