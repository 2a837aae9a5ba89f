"""Normalising the inputs, each batch, or each example."""

from collections.abc import Callable
from itertools import repeat

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import nn

from trainlab.data import as_examples, digits, draw_digits
from trainlab.networks import accuracy, adam, fit, minibatches, mlp
from trainlab.splitting import split_wine

NORMS: dict[str, Callable[[int], nn.Module]] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


def train_deep(
    *,
    seed: int,
    norm: str | None,
    weight_scale: float = 1.0,
    step: float = 0.1,
    batch: int = 64,
    steps: int = 200,
) -> float:
    """Test accuracy of 4 layers of 64 after SGD on digits, from He's weights times a scale."""
    torch.manual_seed(seed)
    network = mlp([64, 64, 64, 64, 64, 10], norm=NORMS[norm] if norm else None)
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=weight_scale * (2 / layer.in_features) ** 0.5)
            nn.init.zeros_(layer.bias)
    training, test = digits()
    optimiser = torch.optim.SGD(network.parameters(), lr=step, fused=True)
    fit(network, optimiser, minibatches(training, batch, steps))
    return accuracy(network, test)


@torch.no_grad()
def batch_moments(*, seed: int, weight_scale: float = 1.0) -> dict[str, float]:
    """How far the worst of 64 batch-normalised neurons is from mean 0, and from variance 1."""
    torch.manual_seed(seed)
    layer = nn.Linear(64, 64, bias=False)
    nn.init.normal_(layer.weight, std=weight_scale * (2 / 64) ** 0.5)
    out = nn.BatchNorm1d(64, affine=False)(layer(draw_digits(seed, 64).x))
    return {
        "mean_error": float(out.mean(dim=0).abs().max()),
        "variance_error": float((out.var(dim=0, correction=0) - 1).abs().max()),
    }


def learn_moments(*, seed: int) -> dict[str, float]:
    """Train batch normalisation alone to give each of 16 neurons a drawn mean and spread.

    Returns how far the worst neuron then is from each, and the layer's parameters per neuron.
    """
    torch.manual_seed(seed)
    sums, mean, spread = 3 * torch.randn(64, 16) + 5, torch.randn(16), torch.rand(16) + 0.5
    wanted = mean + spread * (sums - sums.mean(dim=0)) / sums.std(dim=0, correction=0)
    layer = nn.BatchNorm1d(16)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
    for _ in range(50):
        optimiser.zero_grad()
        (layer(sums) - wanted).square().mean(dim=0).sum().backward()
        optimiser.step()
    out = layer(sums).detach()
    return {
        "mean_error": float((out.mean(dim=0) - mean).abs().max()),
        "spread_error": float((out.std(dim=0, correction=0) - spread).abs().max()),
        "parameters": sum(parameter.numel() for parameter in layer.parameters()) / 16,
    }


@torch.no_grad()
def change_company(*, seed: int, norm: str) -> dict[str, float]:
    """The largest change in a normalised sequence when only what surrounds it changes."""
    torch.manual_seed(seed)
    layer = NORMS[norm](32)

    def normalise(sequences: torch.Tensor) -> torch.Tensor:
        tokens: torch.Tensor = layer(sequences.flatten(0, 1))
        return tokens.view(sequences.shape)

    batch = torch.randn(4, 10, 32)  # sequences, positions, features
    other_mates = torch.cat([batch[:1], torch.randn(3, 10, 32)])
    longer = torch.cat([batch, torch.randn(4, 10, 32)], dim=1)
    before = normalise(batch)[0]
    return {
        "batch_mates": float((normalise(other_mates)[0] - before).abs().max()),
        "length": float((normalise(longer)[0, :10] - before).abs().max()),
    }


def train_wine(*, seed: int, standardise: bool) -> dict[str, float]:
    """The inputs' condition number, and test accuracy after 100 steps of Adam at 0.01."""
    x_train, x_test, y_train, y_test = split_wine(seed)
    if standardise:
        scaler = StandardScaler().fit(x_train)
        x_train, x_test = scaler.transform(x_train), scaler.transform(x_test)
    torch.manual_seed(seed)
    network = mlp([13, 32, 3])
    fit(network, adam(network, step=0.01), repeat(as_examples(x_train, y_train), 100))
    return {
        "condition_number": float(np.linalg.cond(np.cov(x_train, rowvar=False))),
        "accuracy": accuracy(network, as_examples(x_test, y_test)),
    }
