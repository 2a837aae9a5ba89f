"""Grid search against random search, for three hyperparameters."""

from itertools import permutations, product
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trainlab.data import Array, digits, draw_digits

# A grid's cells along each axis. Random search gets as many candidates as the grid has.
Shape = tuple[int, ...]
CUBE = (3, 3, 3)

# Every way to lay out 24 candidates with at least two values of each hyperparameter.
SHAPES_OF_24 = sorted({*permutations((4, 3, 2)), *permutations((6, 2, 2))})

# The middle of each range, as a base-10 logarithm: step size, weight decay, initial weights' scale.
MIDDLE = np.array([-1.0, -4.5, -0.5])


def unit_points(rng: np.random.Generator, method: str, shape: Shape = CUBE) -> Array:
    """Points of the unit cube: the centres of a grid's cells, or as many uniform draws."""
    if method == "grid":
        return np.array(list(product(*((np.arange(cells) + 0.5) / cells for cells in shape))))
    if method == "random":
        return rng.random((prod(shape), 3))
    raise ValueError(f"method must be 'grid' or 'random', not {method!r}")


def tune(
    *,
    seed: int,
    method: str,
    shape: Shape | None = CUBE,
    step_decades: float = 4,
    steps_by_decade: bool = True,
    step_middle: float | None = None,
) -> dict[str, Any]:
    """Search a range that the seed has shifted; choose on validation, score on test.

    Without a `shape`, the seed draws one of `SHAPES_OF_24`.
    """
    rng = np.random.default_rng(seed)
    decades = np.array([step_decades, 3, 1])
    # A sixth of the range either way, so that no grid is always aligned with the best setting.
    middle = MIDDLE if step_middle is None else np.array([np.log10(step_middle), *MIDDLE[1:]])
    lowest = middle - decades / 2 + rng.uniform(-decades / 6, decades / 6)
    points = unit_points(rng, method, shape or SHAPES_OF_24[rng.integers(len(SHAPES_OF_24))])
    settings = 10 ** (lowest + points * decades)
    if not steps_by_decade:
        low, high = 10 ** lowest[0], 10 ** (lowest[0] + decades[0])
        settings[:, 0] = low + points[:, 0] * (high - low)
    validation, test = train_candidates(seed, settings)
    return {"accuracy": test[validation.argmax()], "settings": settings, "validation": validation}


def train_candidates(seed: int, settings: Array) -> tuple[Array, Array]:
    """Validation and test accuracy of a 64-32-10 network for each row of settings.

    The networks lie side by side on the first axis of each tensor and take their 60 steps of
    gradient descent together, on 200 digits; 300 more validate.
    """
    torch.manual_seed(seed)
    step, decay, scale = torch.tensor(settings.T, dtype=torch.float32)[:, :, None, None]
    w1 = scale * torch.randn(32, 64) * (2 / 64) ** 0.5
    w2 = scale * torch.randn(10, 32) * (2 / 32) ** 0.5
    b1, b2 = torch.zeros(len(settings), 32, 1), torch.zeros(len(settings), 10, 1)
    parameters = [p.requires_grad_() for p in (w1, b1, w2, b2)]

    def scores(x: Tensor) -> Tensor:  # candidates, classes, examples
        return torch.matmul(w2, (w1 @ x.T + b1).relu()) + b2

    drawn = draw_digits(seed, 500)
    x, y = drawn.take(slice(200))
    for _ in range(60):
        loss = cross_entropy(scores(x), y.expand(len(settings), -1), reduction="sum") / len(y)
        gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter -= step * (gradient + decay * parameter)

    def accuracies(x: Tensor, y: Tensor) -> Array:
        out = scores(x).detach()
        correct = (out.argmax(dim=1) == y) & out.isfinite().all(dim=1)  # diverged is wrong
        return correct.double().mean(dim=1).numpy()

    return accuracies(*drawn.take(slice(200, None))), accuracies(*digits()[1])


def step_size_share(result: dict[str, Any]) -> float:
    """The share of the variance in a grid's validation scores that the step size alone explains."""
    scores = result["validation"].reshape(3, 9)
    return float(scores.mean(axis=1).var() / scores.var())


def search_bowl(*, seed: int, method: str, matter: int) -> float:
    """How near a search comes to a random best point when only `matter` of three axes count."""
    rng = np.random.default_rng(seed)
    best = rng.random(3)
    return float(np.linalg.norm((unit_points(rng, method) - best)[:, :matter], axis=1).min())
