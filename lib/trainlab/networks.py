"""The network, the training loop and the score that the experiments have in common.

All randomness here comes from torch's global generator, so an experiment calls `torch.manual_seed`
first. A `step` is an optimiser's step size, which is also called the learning rate.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from trainlab.data import Examples

# Makes a normalising layer for a given number of neurons, as `nn.LayerNorm` does.
NormFactory = Callable[[int], nn.Module]

# He's initialisation gives the weights a variance of this, divided by a neuron's number of inputs.
HE_GAIN = 2.0


def mlp(
    widths: Sequence[int], dropout: float = 0.0, norm: NormFactory | None = None
) -> nn.Sequential:
    """Build a multilayer perceptron with ReLU activations and torch's default initialisation.

    Parameters
    ----------
    widths : sequence of int
        The number of inputs, the width of each hidden layer, and the number of classes.
    dropout : float
        The chance that a hidden neuron is dropped in training. With 0, there is no such layer.
    norm : callable, optional
        Makes the normalising layer that stands before each ReLU.

    Examples
    --------
    >>> [type(layer).__name__ for layer in mlp([64, 32, 10], dropout=0.5)]
    ['Linear', 'ReLU', 'Dropout', 'Linear']
    """
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):  # the hidden layers
        layers.append(nn.Linear(inputs, outputs))
        if norm:
            layers.append(norm(outputs))
        layers.append(nn.ReLU(inplace=True))
        if dropout:
            layers.append(nn.Dropout(dropout))
    output_layer = nn.Linear(widths[-2], widths[-1])
    return nn.Sequential(*layers, output_layer)


def redraw_weights(network: nn.Sequential, gain: float, scale: float = 1.0) -> None:
    """Give each linear layer normal weights and zero biases.

    The weights' variance is `gain` divided by the layer's number of inputs. So a gain of 2 is He's
    rule, and 1 is Xavier's. The weights are then multiplied by `scale`.
    """
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=scale * (gain / layer.in_features) ** 0.5)
            nn.init.zeros_(layer.bias)


def adam(network: nn.Module, step: float = 1e-3, weight_decay: float = 0.0) -> torch.optim.Adam:
    """Return an Adam optimiser for the network, with `step` as its learning rate."""
    return torch.optim.Adam(network.parameters(), lr=step, weight_decay=weight_decay, fused=True)


def sgd(network: nn.Module, step: float) -> torch.optim.SGD:
    """Return an optimiser for plain stochastic gradient descent, at the learning rate `step`."""
    return torch.optim.SGD(network.parameters(), lr=step, fused=True)


def minibatches(examples: Examples, size: int, steps: int) -> Iterator[Examples]:
    """Yield one batch of `size` examples for each of the steps, drawn with replacement."""
    for rows in torch.randint(len(examples.y), (steps, size)):
        yield examples.take(rows)


def fit(network: nn.Module, optimiser: torch.optim.Optimizer, batches: Iterable[Examples]) -> None:
    """Train the network in place, with one step down the cross-entropy for each batch."""
    network.train()
    for x, y in batches:
        optimiser.zero_grad()
        loss = cross_entropy(network(x), y)
        torch.autograd.backward(loss)  # the same as `loss.backward()`
        optimiser.step()


@torch.no_grad()
def accuracy(network: nn.Module, examples: Examples) -> float:
    """Return the share of the examples that the network classifies correctly, with dropout off.

    An output that is not finite counts as a mistake, so a network that has diverged scores 0.
    """
    network.eval()
    scores = network(examples.x)
    predicted = scores.argmax(dim=1)
    is_finite = scores.isfinite().all(dim=1)
    is_correct = (predicted == examples.y) & is_finite
    return int(is_correct.sum()) / len(examples.y)
