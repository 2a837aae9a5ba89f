"""Experiments on how dropout, weight decay and early stopping act.

`digits.py` measures how much these remedies gain in the lesson's own experiment. The experiments
here look at their mechanisms, and at settings in which they have more to gain.
"""

from copy import deepcopy
from itertools import repeat

import torch
from torch import Tensor, nn

from trainlab.data import CLASSES, PIXELS, Examples, digits, draw_digits, mnist1d
from trainlab.digits import STEPS_PER_VALIDATION, fit_and_keep_best
from trainlab.networks import accuracy, adam, fit, minibatches, mlp

_STEPS = 300  # of full-batch Adam, as in the lesson
_HIDDEN_NEURONS = 128  # in the experiments on dropout
_RANDOM_HALVES = 20  # how many `remove_neurons` tries

_MNIST1D_POINTS = 40
_MNIST1D_BATCH_SIZE = 128
_MNIST1D_STEPS = 1875  # as many examples as 60 passes over the 4,000 training signals


@torch.no_grad()
def dropout_scaling(*, seed: int, p: float, masks: int = 2000) -> dict[str, float]:
    """Compare each hidden neuron's mean value under dropout with its value when dropout is off.

    The ratio of the two should be 1, since dropout scales up the neurons that it keeps. The network
    is untrained and sees one digit. Only neurons that are active for it count.

    Parameters
    ----------
    seed : int
        Draws the weights, the image and the masks.
    p : float
        The chance that a neuron is dropped.
    masks : int
        The number of dropout masks that the mean is taken over.

    Returns
    -------
    dict
        "mean_ratio": the mean of the neurons' ratios.
        "worst_error": the largest distance of any neuron's ratio from 1.

    Examples
    --------
    >>> round(dropout_scaling(seed=0, p=0.5)["mean_ratio"], 1)
    1.0
    """
    torch.manual_seed(seed)
    network = mlp([PIXELS, _HIDDEN_NEURONS, CLASSES], dropout=p)
    hidden_layer = network[:-1]  # all but the output layer
    image = draw_digits(seed, n=1).x

    hidden_layer.train()
    copies = image.expand(masks, -1)  # each copy gets a mask of its own
    mean_with_dropout = hidden_layer(copies).mean(dim=0)
    hidden_layer.eval()
    without_dropout = hidden_layer(image)[0]

    is_active = without_dropout > 0
    ratios = mean_with_dropout[is_active] / without_dropout[is_active]
    return {"mean_ratio": float(ratios.mean()), "worst_error": float((ratios - 1).abs().max())}


def remove_neurons(*, seed: int, dropout: float) -> dict[str, float]:
    """Train 128 hidden neurons on 100 digits, and measure the harm of silencing half of them.

    Parameters
    ----------
    seed : int
        Draws the images, the first weights, the dropout and the silenced halves.
    dropout : float
        The chance that a hidden neuron is dropped in training.

    Returns
    -------
    dict
        "accuracy": the test accuracy of the whole network.
        "accuracy_lost": how much lower it is without a random half, on average over 20 halves.

    Examples
    --------
    >>> remove_neurons(seed=0, dropout=0.0)["accuracy_lost"] > 0
    True
    """
    torch.manual_seed(seed)
    network = mlp([PIXELS, _HIDDEN_NEURONS, CLASSES], dropout)
    training = draw_digits(seed, n=100)
    fit(network, adam(network), repeat(training, _STEPS))
    _, test = digits()
    whole_accuracy = accuracy(network, test)
    halved_accuracy = _mean_accuracy_of_random_halves(network, test, seed)
    return {"accuracy": whole_accuracy, "accuracy_lost": whole_accuracy - halved_accuracy}


def _mean_accuracy_of_random_halves(network: nn.Sequential, test: Examples, seed: int) -> float:
    """Return the network's mean accuracy when only a random half of its hidden neurons is kept."""
    # With a generator of their own, the halves are the same with and without dropout.
    generator = torch.Generator().manual_seed(seed)
    accuracies = []
    for _ in range(_RANDOM_HALVES):
        # Each neuron draws a different number, and the half with the lowest numbers is kept.
        number_by_neuron = torch.randperm(_HIDDEN_NEURONS, generator=generator)
        is_kept = number_by_neuron < _HIDDEN_NEURONS // 2
        accuracies.append(accuracy(_with_half_of_neurons(network, is_kept), test))
    return sum(accuracies) / len(accuracies)


def _with_half_of_neurons(network: nn.Sequential, is_kept: Tensor) -> nn.Sequential:
    """Return a copy of the network in which the hidden neurons that are not kept have no effect.

    Their weights in the output layer become 0. The rest are doubled, so that sums keep their size.
    """
    halved = deepcopy(network)
    output_layer = halved[-1]
    weights = output_layer.get_parameter("weight")  # a column for each hidden neuron
    weights.data = torch.where(is_kept, 2 * weights.data, 0)
    return halved


def noisy_labels(*, seed: int, redrawn: float = 0.3, patience: int = 3) -> dict[str, float]:
    """Compare early stopping with training to the end, on digits of which some have wrong labels.

    Two copies of a network train on 200 images and validate on 200 more. One takes all 300 steps.
    The other stops early, and goes back to its lowest validation error.

    Parameters
    ----------
    seed : int
        Draws the images, the first weights and the wrong labels.
    redrawn : float
        The chance that a training or validation label is replaced by a random one.
    patience : int
        The number of validations without a new lowest error after which training stops.

    Returns
    -------
    dict
        "validation_error_at_10", "validation_error_at_40", "validation_error_at_300": the error
        after that many steps, which shows whether it falls and then rises. The step 40 is fixed
        beforehand, since the lowest of many noisy errors would show such a dip by chance alone.
        "stopped_at": the number of steps that the stopping copy took.
        "accuracy_stopped", "accuracy_at_end": the accuracy of each copy on the true test labels.
    """
    torch.manual_seed(seed)
    network = mlp([PIXELS, 256, 256, CLASSES])
    examples = _with_redrawn_labels(draw_digits(seed, n=400), redrawn)
    training, validation = examples.split_at(200)

    stopped_network, errors_until_stop = fit_and_keep_best(
        deepcopy(network), training, validation, _STEPS, patience
    )
    error_after = _fit_to_the_end(network, training, validation)
    _, test = digits()
    return {
        "validation_error_at_10": error_after[10],
        "validation_error_at_40": error_after[40],
        "validation_error_at_300": error_after[300],
        "stopped_at": STEPS_PER_VALIDATION * len(errors_until_stop),
        "accuracy_stopped": accuracy(stopped_network, test),
        "accuracy_at_end": accuracy(network, test),
    }


def _fit_to_the_end(
    network: nn.Module, training: Examples, validation: Examples
) -> dict[int, float]:
    """Train a network in place for all steps, and return its validation error by step."""
    _best, errors = fit_and_keep_best(network, training, validation, _STEPS)
    validated_steps = range(STEPS_PER_VALIDATION, _STEPS + 1, STEPS_PER_VALIDATION)
    return dict(zip(validated_steps, errors, strict=True))


def _with_redrawn_labels(examples: Examples, chance: float) -> Examples:
    """Return the examples with each label replaced, with this chance, by a random digit."""
    count = len(examples.y)
    is_redrawn = torch.rand(count) < chance
    random_labels = torch.randint(CLASSES, size=(count,))
    return Examples(examples.x, torch.where(is_redrawn, random_labels, examples.y))


def train_mnist1d(
    *, seed: int, dropout: float = 0.0, weight_decay: float = 0.0
) -> dict[str, float]:
    """Train two hidden layers of 256 with Adam on MNIST-1D, which is harder than the digits.

    Parameters
    ----------
    seed : int
        Draws the first weights, the batches and the dropout.
    dropout : float
        The chance that a hidden neuron is dropped in training.
    weight_decay : float
        Adam's weight decay.

    Returns
    -------
    dict
        "accuracy": the share of the 1,000 test signals that are classified correctly.
    """
    training, test = mnist1d()  # before the seeding, since it reseeds the global generators
    torch.manual_seed(seed)
    network = mlp([_MNIST1D_POINTS, 256, 256, CLASSES], dropout)
    batches = minibatches(training, _MNIST1D_BATCH_SIZE, _MNIST1D_STEPS)
    fit(network, adam(network, weight_decay=weight_decay), batches)
    return {"accuracy": accuracy(network, test)}
