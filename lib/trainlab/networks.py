"""The network and the training loop that the experiments have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from trainlab.data import Examples


def mlp(
    widths: Sequence[int], dropout: float = 0.0, norm: Callable[[int], nn.Module] | None = None
) -> nn.Sequential:
    """A ReLU network: each hidden layer is linear, `norm`, ReLU, dropout."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        if norm:
            layers.append(norm(outputs))
        layers.append(nn.ReLU(inplace=True))
        if dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def adam(network: nn.Module, step: float = 1e-3, weight_decay: float = 0.0) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), lr=step, weight_decay=weight_decay, fused=True)


def minibatches(examples: Examples, size: int, steps: int) -> Iterator[Examples]:
    for rows in torch.randint(len(examples.y), (steps, size)):
        yield examples.take(rows)


def fit(network: nn.Module, optimiser: torch.optim.Optimizer, batches: Iterable[Examples]) -> None:
    """Take one step down the cross-entropy for each batch."""
    network.train()
    for x, y in batches:
        optimiser.zero_grad()
        torch.autograd.backward(cross_entropy(network(x), y))
        optimiser.step()


@torch.no_grad()
def accuracy(network: nn.Module, examples: Examples) -> float:
    """The share classified correctly. An output that is not finite counts as a mistake."""
    network.eval()
    scores = network(examples.x)
    correct = (scores.argmax(dim=1) == examples.y) & scores.isfinite().all(dim=1)
    return int(correct.sum()) / len(examples.y)
