"""What the initialisation does to a deep network that is trained."""

from functools import partial

import torch
from torch import nn

from trainlab.networks import accuracy, adam, fit, minibatches, mlp
from trainlab.real_data import split

# The weights' variance, times a neuron's number of inputs.
GAINS = {"he": 2.0, "xavier": 1.0}
STEP_SIZES = {"SGD": (0.01, 0.03, 0.1, 0.3), "Adam": (3e-4, 1e-3, 3e-3)}


def initialised(scheme: str, depth: int) -> nn.Sequential:
    network = mlp([64, *[64] * depth, 10])
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=(GAINS[scheme] / layer.in_features) ** 0.5)
            nn.init.zeros_(layer.bias)
    return network


def train_from(*, seed: int, scheme: str, depth: int, optimiser: str, steps: int = 300) -> float:
    """Test accuracy on digits, at the step size that does best on the validation set.

    The network has `depth` ReLU layers of 64, and trains on 800 images in batches of 32.
    """
    parts = split("digits", seed, 80)

    def train(step: float) -> nn.Module:
        torch.manual_seed(seed)
        network = initialised(scheme, depth)
        descent = torch.optim.SGD(network.parameters(), lr=step, fused=True)
        chosen = adam(network, step) if optimiser == "Adam" else descent
        fit(network, chosen, minibatches(parts.training, 32, steps))
        return network

    networks = map(train, STEP_SIZES[optimiser])
    return accuracy(max(networks, key=partial(accuracy, examples=parts.validation)), parts.test)
