"""The lesson's digits experiment: a network that is far too large for its training set.

The defaults are the lesson's recipe. The other settings are remedies for overfitting, which the
claims compare with each other and with more data.
"""

from copy import deepcopy
from itertools import repeat

import torch
from torch import nn

from trainlab.augmentation import AUGMENTATIONS, every_change
from trainlab.data import CLASSES, PIXELS, Examples, digits, draw_digits
from trainlab.networks import accuracy, adam, fit, mlp

STEPS_PER_VALIDATION = 10


def train(
    *,
    seed: int,
    n: int,
    dropout: float = 0.0,
    weight_decay: float = 0.0,
    augment: str | None = None,
    hidden: tuple[int, ...] = (1024, 1024),
    steps: int = 300,
    draw_split: bool = False,
    add_copies: bool = False,
) -> dict[str, float]:
    """Train a network on `n` digits with full-batch Adam, and score it on 450 test images.

    Parameters
    ----------
    seed : int
        Draws the training images, the first weights, the dropout and the augmentation.
    n : int
        The number of training images, up to 1,347.
    dropout : float
        The chance that a hidden neuron is dropped in training.
    weight_decay : float
        Adam's weight decay.
    augment : {"noise", "lighting", "rotation", "shift", "all"}, optional
        A change to the images, which is drawn anew at each step. With "all", each image gets one of
        the other four at random.
    hidden : tuple of int
        The widths of the hidden layers.
    steps : int
        The number of training steps.
    draw_split : bool
        Whether the seed also decides which images are for training and which for testing.
        Otherwise every seed has the lesson's test images.
    add_copies : bool
        Whether the changed images join the originals, which is what the lesson means by
        augmentation. Otherwise they replace them.

    Returns
    -------
    dict
        "accuracy": the share of the test images that are classified correctly.

    Examples
    --------
    >>> train(seed=0, n=200, hidden=(128,), steps=100)["accuracy"] > 0.85
    True
    """
    split_seed = seed if draw_split else 0  # 0 gives the lesson's training and test images
    torch.manual_seed(seed)
    network = mlp([PIXELS, *hidden, CLASSES], dropout)
    training = draw_digits(seed, n, split_seed)
    batches = (_augmented(training, augment, add_copies=add_copies) for _ in range(steps))
    fit(network, adam(network, weight_decay=weight_decay), batches)
    _, test = digits(split_seed)
    return {"accuracy": accuracy(network, test)}


def _augmented(examples: Examples, augment: str | None, *, add_copies: bool) -> Examples:
    """Return the examples with a newly drawn change to their images, if `augment` names one.

    With `add_copies`, the changed images follow the originals. Otherwise they replace them.
    """
    if not augment:
        return examples
    change = every_change if augment == "all" else AUGMENTATIONS[augment]
    changed_images = change(examples.x)
    if add_copies:
        return examples.with_changed_copies(changed_images)
    return Examples(changed_images, examples.y)


def train_with_early_stopping(
    *, seed: int, n: int, hidden: tuple[int, ...] = (1024, 1024), steps: int = 300
) -> dict[str, float]:
    """Train a network on digits, with a fifth of the `n` images set aside to choose when to stop.

    Training stops after 10 validations without a new lowest error, and the best network is scored.

    Parameters
    ----------
    seed : int
        Draws the images and the first weights.
    n : int
        The number of images, for training and validation together.
    hidden : tuple of int
        The widths of the hidden layers.
    steps : int
        The most training steps.

    Returns
    -------
    dict
        "accuracy": the share of the lesson's 450 test images that are classified correctly.

    Examples
    --------
    >>> train_with_early_stopping(seed=0, n=200, hidden=(128,), steps=100)["accuracy"] > 0.7
    True
    """
    torch.manual_seed(seed)
    network = mlp([PIXELS, *hidden, CLASSES])
    validation, training = draw_digits(seed, n).split_at(n // 5)
    best, _ = fit_and_keep_best(network, training, validation, steps, patience=10)
    _, test = digits()
    return {"accuracy": accuracy(best, test)}


def fit_and_keep_best(
    network: nn.Module,
    training: Examples,
    validation: Examples,
    steps: int,
    patience: int | None = None,
) -> tuple[nn.Module, list[float]]:
    """Train with full-batch Adam, and validate after every `STEPS_PER_VALIDATION` steps.

    Training ends after `steps` steps, or after `patience` validations without a new lowest error.
    With no `patience`, all steps are taken. The given network keeps the weights of the last step.

    An error that ties with the lowest replaces the best network, but does not renew the patience.
    With the errors [0.3, 0.1, 0.2, 0.1] and a patience of 2, training ends at the fourth
    validation, whose network is the best.

    Returns
    -------
    best : nn.Module
        A copy of the network at its lowest validation error.
    errors : list of float
        The error at each validation.
    """
    optimiser = adam(network)
    best = network
    errors: list[float] = []
    for _ in range(steps // STEPS_PER_VALIDATION):
        fit(network, optimiser, repeat(training, STEPS_PER_VALIDATION))
        error = 1 - accuracy(network, validation)
        errors.append(error)
        if error == min(errors):
            best = deepcopy(network)
        if patience is not None and _validations_since_new_lowest(errors) == patience:
            break
    return best, errors


def _validations_since_new_lowest(errors: list[float]) -> int:
    """Count the errors after the first one that is the lowest: 2 for [0.3, 0.1, 0.2, 0.1]."""
    first_lowest = errors.index(min(errors))
    return len(errors) - 1 - first_lowest
