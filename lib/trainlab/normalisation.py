"""Experiments on normalising a network's inputs, each batch, or each example.

Batch normalisation standardises each neuron over the examples of a batch. Layer normalisation
standardises each example over the neurons of a layer. `transformer.py` tries both on sequences.
"""

from itertools import repeat

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from trainlab.data import CLASSES, PIXELS, as_examples, digits, draw_digits
from trainlab.networks import (
    HE_GAIN,
    NormFactory,
    accuracy,
    adam,
    fit,
    minibatches,
    mlp,
    redraw_weights,
    sgd,
)
from trainlab.splitting import split_wine

NORMS: dict[str, NormFactory] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}

_WINE_FEATURES = 13
_WINE_CLASSES = 3


def train_deep(
    *,
    seed: int,
    norm: str | None,
    weight_scale: float = 1.0,
    step: float = 0.1,
    batch: int = 64,
    steps: int = 200,
) -> float:
    """Train four hidden layers of 64 on the digits with SGD, and return the test accuracy.

    Parameters
    ----------
    seed : int
        Draws the first weights and the batches.
    norm : {"batch", "layer"} or None
        The normalisation before each ReLU.
    weight_scale : float
        A factor on the first weights, which are otherwise drawn by He's rule.
    step : float
        The step size.
    batch : int
        The number of images in each batch.
    steps : int
        The number of training steps.

    Examples
    --------
    >>> train_deep(seed=0, norm="batch", steps=50) > 0.8
    True
    """
    torch.manual_seed(seed)
    network = mlp([PIXELS, 64, 64, 64, 64, CLASSES], norm=NORMS[norm] if norm else None)
    redraw_weights(network, HE_GAIN, scale=weight_scale)
    training, test = digits()
    fit(network, sgd(network, step), minibatches(training, batch, steps))
    return accuracy(network, test)


@torch.no_grad()
def batch_moments(*, seed: int, weight_scale: float = 1.0) -> dict[str, float]:
    """Measure how exactly batch normalisation standardises 64 neurons, on a batch of 64 digits.

    Parameters
    ----------
    seed : int
        Draws the weights and the images.
    weight_scale : float
        A factor on the weights, which are otherwise drawn by He's rule. A small one makes the
        variance so small that the epsilon which the layer adds to it, before dividing, matters.

    Returns
    -------
    dict
        "mean_error": the largest distance of any neuron's mean from 0.
        "variance_error": the largest distance of any neuron's variance from 1.

    Examples
    --------
    >>> batch_moments(seed=0)["variance_error"] < 0.01
    True
    """
    neurons = 64
    torch.manual_seed(seed)
    layer = nn.Linear(PIXELS, neurons, bias=False)
    nn.init.normal_(layer.weight, std=weight_scale * (HE_GAIN / PIXELS) ** 0.5)
    batch_norm = nn.BatchNorm1d(neurons, affine=False)
    images = draw_digits(seed, n=64).x
    outputs = batch_norm(layer(images))
    return {
        "mean_error": _largest_difference(outputs.mean(dim=0), 0),
        "variance_error": _largest_difference(outputs.var(dim=0, correction=0), 1),
    }


def learn_moments(*, seed: int) -> dict[str, float]:
    """Train a batch normalisation alone to give each of 16 neurons a random mean and spread.

    This shows that the layer's learnt scale and shift can undo its standardising.

    Parameters
    ----------
    seed : int
        Draws the layer's inputs, and the means and standard deviations that it has to reach.

    Returns
    -------
    dict
        "mean_error": the largest distance of any neuron's mean from the wanted one.
        "spread_error": the same for the standard deviation.
        "parameters": how many parameters the layer has for each neuron.

    Examples
    --------
    >>> learn_moments(seed=0)["parameters"]
    2.0
    """
    neurons = 16
    torch.manual_seed(seed)
    inputs = 3 * torch.randn(64, neurons) + 5  # a batch that is far from standardised
    wanted_mean = torch.randn(neurons)
    wanted_spread = torch.rand(neurons) + 0.5
    wanted_outputs = _with_mean_and_spread(inputs, wanted_mean, wanted_spread)

    layer = nn.BatchNorm1d(neurons)
    _fit_to_outputs(layer, inputs, wanted_outputs)
    outputs = layer(inputs).detach()
    return {
        "mean_error": _largest_difference(outputs.mean(dim=0), wanted_mean),
        "spread_error": _largest_difference(outputs.std(dim=0, correction=0), wanted_spread),
        "parameters": sum(parameter.numel() for parameter in layer.parameters()) / neurons,
    }


def _with_mean_and_spread(batch: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """Shift and stretch each neuron's column of a batch to the given mean and spread."""
    centred = batch - batch.mean(dim=0)
    return mean + spread * centred / batch.std(dim=0, correction=0)


def _fit_to_outputs(layer: nn.Module, inputs: Tensor, wanted_outputs: Tensor) -> None:
    """Train a layer in place, with 50 steps down the squared error of its outputs."""
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
    for _ in range(50):
        optimiser.zero_grad()
        loss_by_neuron = (layer(inputs) - wanted_outputs).square().mean(dim=0)
        loss_by_neuron.sum().backward()
        optimiser.step()


@torch.no_grad()
def change_company(*, seed: int, norm: str) -> dict[str, float]:
    """Measure how much a normalised sequence changes when only the rest of its batch changes.

    The rest of the batch is the sequence's "company". It is changed in two ways: the other
    sequences, its "mates", are replaced, or every sequence gets more positions at its end.

    Parameters
    ----------
    seed : int
        Draws the sequences.
    norm : {"batch", "layer"}
        The normalisation.

    Returns
    -------
    dict
        "batch_mates": the largest change in the sequence when the other sequences are replaced.
        "length": the largest change in it when all sequences are continued to twice their length.

    Examples
    --------
    >>> change_company(seed=0, norm="layer")["batch_mates"] < 1e-6
    True
    >>> change_company(seed=0, norm="batch")["batch_mates"] < 1e-6
    False
    """
    sequences = 4
    length = 10
    features = 32
    torch.manual_seed(seed)
    layer = NORMS[norm](features)

    def first_sequence_normalised_in(batch: Tensor) -> Tensor:
        """Normalise a batch, and return the first `length` positions of its first sequence.

        The batch's axes are sequence, position and feature. Each position counts as an example.
        """
        row_per_position = batch.flatten(0, 1)
        normalised: Tensor = layer(row_per_position).view(batch.shape)
        return normalised[0, :length]

    original = torch.randn(sequences, length, features)
    new_mates = torch.randn(sequences - 1, length, features)
    with_new_mates = torch.cat([original[:1], new_mates])
    new_positions = torch.randn(sequences, length, features)
    twice_as_long = torch.cat([original, new_positions], dim=1)

    before = first_sequence_normalised_in(original)
    return {
        "batch_mates": _largest_difference(first_sequence_normalised_in(with_new_mates), before),
        "length": _largest_difference(first_sequence_normalised_in(twice_as_long), before),
    }


def train_wine(*, seed: int, standardise: bool) -> dict[str, float]:
    """Train a small network on wines, whose 13 features differ widely in scale.

    The network has 32 hidden neurons, and takes 100 steps of full-batch Adam.

    Parameters
    ----------
    seed : int
        Draws the split of the wines and the first weights.
    standardise : bool
        Whether each feature is standardised, by its mean and variance in the training set.

    Returns
    -------
    dict
        "condition_number": the condition number of the training inputs' covariance matrix. It is
        large if the features' scales differ.
        "accuracy": the share of the 54 test wines that are classified correctly.

    Examples
    --------
    >>> train_wine(seed=0, standardise=True)["accuracy"] > 0.9
    True
    """
    x_train, x_test, y_train, y_test = split_wine(seed)
    if standardise:
        scaler = StandardScaler().fit(x_train)
        x_train = scaler.transform(x_train)
        x_test = scaler.transform(x_test)
    torch.manual_seed(seed)
    network = mlp([_WINE_FEATURES, 32, _WINE_CLASSES])
    batches = repeat(as_examples(x_train, y_train), times=100)
    fit(network, adam(network, step=0.01), batches)
    covariance = np.cov(x_train, rowvar=False)
    return {
        "condition_number": float(np.linalg.cond(covariance)),
        "accuracy": accuracy(network, as_examples(x_test, y_test)),
    }


def _largest_difference(values: Tensor, reference: Tensor | float) -> float:
    return float((values - reference).abs().max())
