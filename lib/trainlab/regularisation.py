"""How dropout, weight decay and early stopping act, beyond the lesson's digits experiment."""

from copy import deepcopy
from itertools import repeat

import torch

from trainlab.data import Examples, digits, draw_digits, mnist1d
from trainlab.digits import fit_and_keep_best
from trainlab.networks import accuracy, adam, fit, minibatches, mlp


@torch.no_grad()
def dropout_scaling(*, seed: int, p: float, masks: int = 2000) -> dict[str, float]:
    """Compare each active neuron of `mlp`, averaged over many masks, with its value in use."""
    torch.manual_seed(seed)
    hidden = mlp([64, 128, 10], p)[:-1]
    image = draw_digits(seed, 1).x
    in_training, in_use = hidden.train()(image.expand(masks, -1)), hidden.eval()(image)[0]
    ratios = (in_training.mean(dim=0) / in_use)[in_use > 0]
    return {"mean_ratio": float(ratios.mean()), "worst_error": float((ratios - 1).abs().max())}


def remove_neurons(*, seed: int, dropout: float) -> dict[str, float]:
    """Train 128 hidden neurons on 100 digits, then silence random halves of them."""
    torch.manual_seed(seed)
    network = mlp([64, 128, 10], dropout)
    fit(network, adam(network), repeat(draw_digits(seed, 100), 300))
    test = digits()[1]
    whole = accuracy(network, test)

    readout = network.get_parameter(f"{len(network) - 1}.weight")
    weights = readout.detach().clone()
    halves = torch.Generator().manual_seed(seed)
    damaged = []
    for _ in range(20):
        kept = torch.randperm(128, generator=halves) < 64
        readout.data = 2 * weights * kept  # doubled, so that the sums keep their size
        damaged.append(accuracy(network, test))
    return {"accuracy": whole, "accuracy_lost": whole - sum(damaged) / len(damaged)}


def noisy_labels(*, seed: int, redrawn: float = 0.3, patience: int = 3) -> dict[str, float]:
    """Train on 200 digits and validate on 200, with a share of all their labels redrawn.

    One copy of the network takes all 300 steps. Another stops once `patience` validations in a row
    have brought no new lowest error, and goes back to the lowest.
    """
    torch.manual_seed(seed)
    network = mlp([64, 256, 256, 10])
    x, y = draw_digits(seed, 400)
    noisy = Examples(x, torch.where(torch.rand(400) < redrawn, torch.randint(10, (400,)), y))
    parts = noisy.take(slice(200)), noisy.take(slice(200, None))
    stopped, errors_until_stop = fit_and_keep_best(deepcopy(network), *parts, 300, patience)
    _, errors = fit_and_keep_best(network, *parts, 300)
    test = digits()[1]
    return {
        # Fixed steps, since the lowest of many noisy errors is below the last one by chance alone.
        "validation_error_at_10": errors[0],
        "validation_error_at_40": errors[3],
        "validation_error_at_300": errors[-1],
        "stopped_at": 10 * len(errors_until_stop),
        "accuracy_stopped": accuracy(stopped, test),
        "accuracy_at_end": accuracy(network, test),
    }


def train_mnist1d(
    *, seed: int, dropout: float = 0.0, weight_decay: float = 0.0
) -> dict[str, float]:
    """Train two layers of 256 on MNIST-1D for 60 epochs' worth of batches of 128."""
    training, test = mnist1d()
    torch.manual_seed(seed)
    network = mlp([40, 256, 256, 10], dropout)
    fit(network, adam(network, weight_decay=weight_decay), minibatches(training, 128, 1875))
    return {"accuracy": accuracy(network, test)}
