"""The lesson's remedies for overfitting, on any of the real data sets."""

from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import torch
from torch import Tensor, nn

from trainlab.augmentation import AUGMENTATIONS, every_change
from trainlab.data import Examples
from trainlab.digits import fit_and_keep_best
from trainlab.networks import accuracy, adam, fit, mlp
from trainlab.real_data import Split, split

# As in the lesson: ten examples of each class, and 300 steps of full-batch Adam. The network is a
# quarter as wide as the lesson's, and ten times as quick.
PER_CLASS, STEPS, HIDDEN = 10, 300, (256, 256)

REMEDIES = ("twice the data", "augmentation", "dropout", "weight decay", "early stopping")


def jitter(x: Tensor, spread: float) -> Tensor:
    return x + spread * torch.randn_like(x)


def candidates(remedy: str, data: str) -> list[dict[str, Any]]:
    """The settings of `train_network` among which the validation set chooses."""
    changes: list[Callable[[Tensor], Tensor]] = [*AUGMENTATIONS.values(), every_change]
    if data != "digits":  # a row of measurements can't be shifted or turned
        changes = [partial(jitter, spread=spread) for spread in (0.1, 0.3, 1.0)]
    settings: dict[str, list[dict[str, Any]]] = {
        "none": [{}],
        "twice the data": [{}],
        "augmentation": [{"change": change} for change in changes],
        "dropout": [{"dropout": p} for p in (0.2, 0.5, 0.8)],
        "weight decay": [{"weight_decay": decay} for decay in (1e-4, 1e-3, 1e-2)],
        "early stopping": [{"stop_early": True}],
    }
    return settings[remedy]


def train_network(
    seed: int,
    parts: Split,
    dropout: float = 0.0,
    weight_decay: float = 0.0,
    change: Callable[[Tensor], Tensor] | None = None,
    stop_early: bool = False,
) -> nn.Module:
    """With `change`, each step also trains on a changed copy of each example."""
    torch.manual_seed(seed)
    x, y = parts.training
    network = mlp([x.shape[1], *HIDDEN, len(set(y.tolist()))], dropout)
    if stop_early:
        return fit_and_keep_best(network, parts.training, parts.validation, STEPS)[0]
    batches = (
        Examples(torch.cat([x, change(x)]), y.repeat(2)) if change else batch
        for batch in repeat(parts.training, STEPS)
    )
    fit(network, adam(network, weight_decay=weight_decay), batches)
    return network


def train_on(*, seed: int, data: str, per_class: int = PER_CLASS, dropout: float = 0.0) -> float:
    """The test accuracy with one fixed setting."""
    parts = split(data, seed, per_class)
    return accuracy(train_network(seed, parts, dropout), parts.test)


def tune_remedy(*, seed: int, data: str, remedy: str) -> float:
    """The test accuracy of a remedy at the setting that does best on the validation set."""
    parts = split(data, seed, PER_CLASS * (2 if remedy == "twice the data" else 1))
    networks = (train_network(seed, parts, **setting) for setting in candidates(remedy, data))
    return accuracy(max(networks, key=partial(accuracy, examples=parts.validation)), parts.test)
