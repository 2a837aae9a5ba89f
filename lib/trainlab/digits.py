"""The lesson's digits experiment: a network far too large for its training set."""

from copy import deepcopy
from itertools import repeat

import torch
from torch import nn

from trainlab.augmentation import AUGMENTATIONS, every_change
from trainlab.data import Examples, digits, draw_digits
from trainlab.networks import accuracy, adam, fit, mlp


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
    """Train on n images with full-batch Adam, and score on 450 test images.

    Those are the lesson's, or with `draw_split` ones that the seed draws. `augment` names a
    change that is drawn anew at each step. With `add_copies` the changed images join the originals,
    which is what the lesson means by augmentation; without it they replace them.
    """
    split = seed if draw_split else 0
    torch.manual_seed(seed)
    network = mlp([64, *hidden, 10], dropout)
    x, y = draw_digits(seed, n, split)

    def batch() -> Examples:
        if not augment:
            return Examples(x, y)
        changed = every_change(x) if augment == "all" else AUGMENTATIONS[augment](x)
        return (
            Examples(torch.cat([x, changed]), y.repeat(2)) if add_copies else Examples(changed, y)
        )

    fit(network, adam(network, weight_decay=weight_decay), (batch() for _ in range(steps)))
    return {"accuracy": accuracy(network, digits(split)[1])}


def train_with_early_stopping(
    *, seed: int, n: int, hidden: tuple[int, ...] = (1024, 1024), steps: int = 300
) -> dict[str, float]:
    """Like `train`, but a fifth of the n images is set aside to choose when to stop."""
    torch.manual_seed(seed)
    network = mlp([64, *hidden, 10])
    drawn = draw_digits(seed, n)
    validation, training = drawn.take(slice(n // 5)), drawn.take(slice(n // 5, None))
    best, _ = fit_and_keep_best(network, training, validation, steps, patience=10)
    return {"accuracy": accuracy(best, digits()[1])}


def fit_and_keep_best(
    network: nn.Module,
    training: Examples,
    validation: Examples,
    steps: int,
    patience: int | None = None,
) -> tuple[nn.Module, list[float]]:
    """Validate every tenth step; return the best network seen, and the validation errors.

    Training ends early after `patience` validations without a new lowest error.
    """
    optimiser = adam(network)
    best, errors = network, list[float]()
    for _ in range(steps // 10):
        fit(network, optimiser, repeat(training, 10))
        errors.append(1 - accuracy(network, validation))
        if errors[-1] == min(errors):
            best = deepcopy(network)
        if len(errors) - 1 - errors.index(min(errors)) == patience:
            break
    return best, errors
