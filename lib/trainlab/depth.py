"""An experiment on how the initialisation affects a deep network that is trained.

`propagation.py` follows a signal through untrained layers. This asks whether the difference still
matters after training, when each initialisation may use the step size that suits it best.
"""

import torch
from torch import nn

from trainlab.data import CLASSES, PIXELS
from trainlab.networks import HE_GAIN, accuracy, adam, fit, minibatches, mlp, redraw_weights, sgd
from trainlab.real_data import split

# For each scheme, the weights' variance times a neuron's number of inputs.
GAINS = {"he": HE_GAIN, "xavier": 1.0}
# For each optimiser, the step sizes among which the validation set chooses.
STEP_SIZES = {"SGD": (0.01, 0.03, 0.1, 0.3), "Adam": (3e-4, 1e-3, 3e-3)}

_WIDTH = 64
_IMAGES_PER_CLASS = 80
_BATCH_SIZE = 32


def train_from(*, seed: int, scheme: str, depth: int, optimiser: str, steps: int = 300) -> float:
    """Train a deep network from He's or Xavier's first weights, and return its test accuracy.

    A network is trained on 800 digits at each of the optimiser's `STEP_SIZES`, from the same
    weights and on the same batches. The one that does best on the validation set is scored.

    Parameters
    ----------
    seed : int
        Draws the split of the digits, the first weights and the batches.
    scheme : {"he", "xavier"}
        The initialisation.
    depth : int
        The number of hidden layers, each of 64 neurons.
    optimiser : {"SGD", "Adam"}
        The optimiser.
    steps : int
        The number of training steps, each on 32 images.
    """
    parts = split("digits", seed, _IMAGES_PER_CLASS)  # training, validation and test sets
    make_optimiser = adam if optimiser == "Adam" else sgd

    def train_at(step_size: float) -> nn.Module:
        """Train a new network. Reseeding gives each step size the same weights and batches."""
        torch.manual_seed(seed)
        network = initialised(scheme, depth)
        batches = minibatches(parts.training, _BATCH_SIZE, steps)
        fit(network, make_optimiser(network, step_size), batches)
        return network

    networks = (train_at(step_size) for step_size in STEP_SIZES[optimiser])
    best = max(networks, key=lambda network: accuracy(network, examples=parts.validation))
    return accuracy(best, parts.test)


def initialised(scheme: str, depth: int) -> nn.Sequential:
    """Return an untrained network for digits, with `depth` hidden layers.

    Its weights are drawn by the `scheme`, which is "he" or "xavier".
    """
    hidden = [_WIDTH] * depth
    network = mlp([PIXELS, *hidden, CLASSES])
    redraw_weights(network, GAINS[scheme])
    return network
