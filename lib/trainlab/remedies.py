"""Experiments that try the lesson's remedies for overfitting on each of four real data sets.

In `digits.py`, the claim fixes a remedy's setting. Here each remedy may use the best of several
settings, so that none loses through a poor choice.
"""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainlab.augmentation import AUGMENTATIONS, Augmentation, every_change
from trainlab.data import Examples
from trainlab.digits import fit_and_keep_best
from trainlab.networks import accuracy, adam, fit, mlp
from trainlab.real_data import ThreeWaySplit, split

# As in the lesson: ten training examples of each class, and 300 steps of full-batch Adam.
PER_CLASS = 10
STEPS = 300
# The network is a quarter as wide as the lesson's, and ten times as quick.
HIDDEN = (256, 256)

REMEDIES = ("twice the data", "augmentation", "dropout", "weight decay", "early stopping")


class RemedySetting(NamedTuple):
    """How one network is trained. The defaults use no remedy."""

    dropout: float = 0.0
    weight_decay: float = 0.0
    augmentation: Augmentation | None = None  # each step also trains on copies changed by this
    stop_early: bool = False


def train_on(*, seed: int, data: str, per_class: int = PER_CLASS, dropout: float = 0.0) -> float:
    """Train one network on a few examples of the data set `data`, and return its test accuracy.

    Unlike `tune_remedy`, this tunes nothing: the caller fixes the amount of data and the dropout.

    Parameters
    ----------
    seed : int
        Draws the split, the first weights and the dropout.
    data : {"digits", "wine", "breast cancer", "iris"}
        The data set.
    per_class : int
        The number of training examples of each class.
    dropout : float
        The chance that a hidden neuron is dropped in training.
    """
    parts = split(data, seed, per_class)
    network = _train_network(seed, parts, RemedySetting(dropout=dropout))
    return accuracy(network, parts.test)


def tune_remedy(*, seed: int, data: str, remedy: str) -> float:
    """Return the test accuracy of a remedy, at the setting that does best on the validation set.

    Parameters
    ----------
    seed : int
        Draws the split, the first weights, the dropout and the augmentation.
    data : {"digits", "wine", "breast cancer", "iris"}
        The data set.
    remedy : str
        One of `REMEDIES`, or "none" for training without one.
    """
    per_class = 2 * PER_CLASS if remedy == "twice the data" else PER_CLASS
    parts = split(data, seed, per_class)
    networks = (_train_network(seed, parts, setting) for setting in _settings_to_try(remedy, data))
    best = max(networks, key=lambda network: accuracy(network, examples=parts.validation))
    return accuracy(best, parts.test)


def _settings_to_try(remedy: str, data: str) -> list[RemedySetting]:
    """Return the settings of a remedy among which the validation set chooses."""
    settings_by_remedy = {
        "none": [RemedySetting()],
        "twice the data": [RemedySetting()],  # `tune_remedy` gives it a larger training set
        "augmentation": [RemedySetting(augmentation=change) for change in _augmentations_for(data)],
        "dropout": [RemedySetting(dropout=chance) for chance in (0.2, 0.5, 0.8)],
        "weight decay": [RemedySetting(weight_decay=decay) for decay in (1e-4, 1e-3, 1e-2)],
        "early stopping": [RemedySetting(stop_early=True)],
    }
    return settings_by_remedy[remedy]


def _augmentations_for(data: str) -> list[Augmentation]:
    """Return the augmentations that suit a data set.

    The digits get each change for images, such as a shift or a turn, and a random mix of all. The
    other data sets are no images, and get noise of three sizes.
    """
    if data == "digits":
        return [*AUGMENTATIONS.values(), every_change]
    return [partial(_add_normal_noise, std=std) for std in (0.1, 0.3, 1.0)]


def _add_normal_noise(inputs: Tensor, std: float) -> Tensor:
    return inputs + std * torch.randn_like(inputs)


def _train_network(seed: int, parts: ThreeWaySplit, setting: RemedySetting) -> nn.Module:
    """Train a new network with one setting. With one seed, all settings start from equal weights.

    With `stop_early`, the network is returned as it was at its lowest validation error. Weight
    decay and augmentation are then not applied, since remedies are tried one at a time.
    """
    training = parts.training
    feature_count = training.x.shape[1]
    class_count = len(set(training.y.tolist()))
    torch.manual_seed(seed)
    network = mlp([feature_count, *HIDDEN, class_count], setting.dropout)
    if setting.stop_early:
        best, _ = fit_and_keep_best(network, training, parts.validation, STEPS)
        return best

    optimiser = adam(network, weight_decay=setting.weight_decay)
    fit(network, optimiser, _full_batches(training, setting.augmentation))
    return network


def _full_batches(training: Examples, augment: Augmentation | None) -> Iterator[Examples]:
    """Give the whole training set for each step, with newly changed copies if `augment` is set."""
    if augment is None:
        return repeat(training, STEPS)
    return (training.with_changed_copies(augment(training.x)) for _ in range(STEPS))
