"""Experiments that compare grid search with random search, for three hyperparameters.

The hyperparameters are, in this order: the step size, the weight decay, and the scale of the first
weights. A *candidate* is one choice of all three. Both searches first pick points of the unit cube,
which are then stretched over the hyperparameters' ranges. A *decade* is a factor of ten.
"""

from itertools import permutations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trainlab.data import CLASSES, PIXELS, Examples, NumpyArray, digits, draw_digits
from trainlab.networks import HE_GAIN

# How many values of each hyperparameter a grid has. A random search gets as many candidates in all.
GridShape = tuple[int, ...]
CUBE = (3, 3, 3)

# Every way to lay out 24 candidates with at least two values of each hyperparameter.
SHAPES_OF_24 = sorted({*permutations((4, 3, 2)), *permutations((6, 2, 2))})

# The middle of each hyperparameter's range, as a base-10 logarithm.
_LOG_MIDDLES = (-1.0, -4.5, -0.5)
_WEIGHT_DECAY_DECADES = 3
_WEIGHT_SCALE_DECADES = 1
_STEP_SIZE = 0  # its index among the hyperparameters

# Each candidate's network and training are small, since a claim may need thousands of searches.
_HIDDEN_NEURONS = 32
_TRAINING_STEPS = 60
_TRAINING_IMAGES = 200
_VALIDATION_IMAGES = 300


def tune(
    *,
    seed: int,
    method: str,
    shape: GridShape | None = CUBE,
    step_decades: float = 4,
    steps_by_decade: bool = True,
    step_middle: float | None = None,
) -> dict[str, Any]:
    """Search for the best hyperparameters of a small network on digits, and score the winner.

    The winner is chosen on a validation set and scored on a test set. The seed shifts each range by
    up to a sixth either way, so that no grid is always aligned with the best setting.

    Parameters
    ----------
    seed : int
        Shifts the ranges, and draws the random candidates, the images and the first weights.
    method : {"grid", "random"}
        The kind of search.
    shape : tuple of three ints, or None
        The grid's number of values for each hyperparameter. A random search gets as many
        candidates. With None, the seed draws one of `SHAPES_OF_24`.
    step_decades : float
        The width of the range of step sizes, in decades.
    steps_by_decade : bool
        Whether the step sizes are spread evenly over the decades, as 0.01, 0.1 and 1 are.
        Otherwise they are spread on a linear scale, as 0.1, 0.2 and 0.3 are.
    step_middle : float, optional
        The step size in the middle of its range, before the shift. The default is 0.1.

    Returns
    -------
    dict
        "accuracy": the winner's test accuracy.
        "settings": an array with a row for each candidate, and a column for each hyperparameter.
        "validation": an array with each candidate's validation accuracy.

    Examples
    --------
    >>> tune(seed=0, method="random", shape=(2, 2, 2))["settings"].shape
    (8, 3)
    """
    rng = np.random.default_rng(seed)
    ranges = _draw_ranges(rng, step_decades, step_middle)
    if not shape:  # The caller leaves the grid's shape to the seed.
        shape = SHAPES_OF_24[rng.integers(len(SHAPES_OF_24))]
    points = unit_points(rng, method, shape)
    settings = ranges.settings_at(points, steps_by_decade=steps_by_decade)
    validation_accuracies, test_accuracies = train_candidates(seed, settings)
    winner = validation_accuracies.argmax()
    return {
        "accuracy": test_accuracies[winner],
        "settings": settings,
        "validation": validation_accuracies,
    }


class _Ranges(NamedTuple):
    """The ranges that a search covers. Each array has an item for each hyperparameter.

    The methods stretch points of the unit cube over them: 0 is a range's low end, and 1 its high.
    """

    log_lowest: NumpyArray  # the base-10 logarithm of the low end
    decades: NumpyArray  # the width

    def settings_at(self, points: NumpyArray, *, steps_by_decade: bool) -> NumpyArray:
        """Return a row of three settings for each point.

        All are on a logarithmic scale, except that without `steps_by_decade` the step size is on a
        linear one.
        """
        settings = self.logarithmic_settings(points)
        if not steps_by_decade:
            settings[:, _STEP_SIZE] = self.linear_step_sizes(points)
        return settings

    def logarithmic_settings(self, points: NumpyArray) -> NumpyArray:
        """Return a row of settings for each point. In the range 0.01 to 1, the point 0.5 is 0.1."""
        return np.asarray(10 ** (self.log_lowest + points * self.decades))

    def linear_step_sizes(self, points: NumpyArray) -> NumpyArray:
        """Return a step size for each point. In the range 0.01 to 1, the point 0.5 is 0.505."""
        lowest = 10 ** self.log_lowest[_STEP_SIZE]
        highest = 10 ** (self.log_lowest[_STEP_SIZE] + self.decades[_STEP_SIZE])
        return np.asarray(lowest + points[:, _STEP_SIZE] * (highest - lowest))


def _draw_ranges(
    rng: np.random.Generator, step_decades: float, step_middle: float | None
) -> _Ranges:
    """Return the three ranges, each shifted at random by up to a sixth of its width.

    The range of step sizes is `step_decades` wide, and lies around `step_middle` if that is given.
    """
    decades = np.array([step_decades, _WEIGHT_DECAY_DECADES, _WEIGHT_SCALE_DECADES])
    log_middles = np.array(_LOG_MIDDLES)
    if step_middle is not None:
        log_middles[_STEP_SIZE] = np.log10(step_middle)
    shifts = rng.uniform(-decades / 6, decades / 6)
    return _Ranges(log_lowest=log_middles - decades / 2 + shifts, decades=decades)


def unit_points(rng: np.random.Generator, method: str, shape: GridShape = CUBE) -> NumpyArray:
    """Return a search's points in the unit cube, with a row for each.

    They are the centres of a grid's cells, or as many uniform draws. In a grid, the first axis
    changes most slowly from row to row.
    """
    if method == "grid":
        centres_by_axis = [(np.arange(cells) + 0.5) / cells for cells in shape]
        return np.array(list(product(*centres_by_axis)))
    if method == "random":
        return rng.random((prod(shape), 3))
    raise ValueError(f"The method must be 'grid' or 'random', not {method!r}.")


def train_candidates(seed: int, settings: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Train a network for each row of settings, and return their validation and test accuracies."""
    torch.manual_seed(seed)
    networks = _CandidateNetworks(settings)
    drawn = draw_digits(seed, _TRAINING_IMAGES + _VALIDATION_IMAGES)
    training, validation = drawn.split_at(_TRAINING_IMAGES)
    for _ in range(_TRAINING_STEPS):
        networks.take_step(training)
    _, test = digits()
    return networks.accuracies(validation), networks.accuracies(test)


class _CandidateNetworks:
    """A network with one hidden layer for each candidate, all trained at once for speed.

    The first axis of every tensor is the candidate. All networks start from the same weights by
    He's rule, each multiplied by its candidate's scale.
    """

    def __init__(self, settings: NumpyArray) -> None:
        """Make a network for each row of settings: its step size, weight decay and scale."""
        count = len(settings)
        by_hyperparameter = torch.tensor(settings.T, dtype=torch.float32)  # three rows
        # Each row gets the shape (candidates, 1, 1), so that it can multiply a stack of matrices.
        self._step_size, self._weight_decay, scale = by_hyperparameter.reshape(3, count, 1, 1)
        self._hidden_weights = _draw_scaled_weights(scale, PIXELS, _HIDDEN_NEURONS)
        self._output_weights = _draw_scaled_weights(scale, _HIDDEN_NEURONS, CLASSES)
        self._hidden_biases = torch.zeros(count, _HIDDEN_NEURONS, 1)
        self._output_biases = torch.zeros(count, CLASSES, 1)
        self._parameters = [
            self._hidden_weights,
            self._hidden_biases,
            self._output_weights,
            self._output_biases,
        ]
        for parameter in self._parameters:
            parameter.requires_grad_()

    def take_step(self, training: Examples) -> None:
        """Take one step of gradient descent with weight decay, in every network."""
        scores = self._class_scores(training.x)
        labels_by_candidate = training.y.expand(len(scores), -1)
        # The loss is a mean over the images, but a sum over the networks. The networks share no
        # weights, so each gets the gradient that it would get if it were trained alone.
        image_count = len(training.y)
        loss = cross_entropy(scores, labels_by_candidate, reduction="sum") / image_count
        gradients = torch.autograd.grad(loss, self._parameters)
        with torch.no_grad():
            for parameter, gradient in zip(self._parameters, gradients, strict=True):
                parameter -= self._step_size * (gradient + self._weight_decay * parameter)

    def accuracies(self, examples: Examples) -> NumpyArray:
        """Return each network's accuracy. An output that is not finite counts as a mistake."""
        scores = self._class_scores(examples.x).detach()
        predicted = scores.argmax(dim=1)
        is_finite = scores.isfinite().all(dim=1)
        is_correct = (predicted == examples.y) & is_finite
        return is_correct.double().mean(dim=1).numpy()

    def _class_scores(self, images: Tensor) -> Tensor:
        """Return the networks' outputs, with the shape (candidates, classes, images)."""
        hidden = (self._hidden_weights @ images.T + self._hidden_biases).relu()
        return self._output_weights @ hidden + self._output_biases


def _draw_scaled_weights(scales: Tensor, inputs: int, outputs: int) -> Tensor:
    """Draw one layer's weights by He's rule, and return a copy multiplied by each of the scales."""
    he_std: float = (HE_GAIN / inputs) ** 0.5
    return scales * torch.randn(outputs, inputs) * he_std


def step_size_share(result: dict[str, Any]) -> float:
    """Return the share of the variance in a grid's validation scores that the step size explains.

    `result` comes from `tune`, with the method "grid" and the shape `CUBE`.
    """
    step_sizes, weight_decays, scales = CUBE  # how many values of each the grid has
    # The candidates are in the order of their step sizes, so this gives a row for each step size.
    scores_by_step_size = result["validation"].reshape(step_sizes, weight_decays * scales)
    variance_between_step_sizes = scores_by_step_size.mean(axis=1).var()
    return float(variance_between_step_sizes / scores_by_step_size.var())


def search_bowl(*, seed: int, method: str, matter: int) -> float:
    """Return how near a search of 27 points comes to a random best point of the unit cube.

    No network is trained. The distance to the best point stands for the loss, which is thus shaped
    like a bowl with that point at its bottom.

    Parameters
    ----------
    seed : int
        Draws the best point and the random search's points.
    method : {"grid", "random"}
        The kind of search.
    matter : int
        How many of the three hyperparameters matter. Only the first so many axes count in the
        distance.

    Examples
    --------
    A grid has three values on each axis, so along one axis it misses by at most a sixth.

    >>> search_bowl(seed=0, method="grid", matter=1) <= 1 / 6
    True
    """
    rng = np.random.default_rng(seed)
    best_point = rng.random(3)
    offsets = unit_points(rng, method) - best_point
    offsets_that_matter = offsets[:, :matter]
    distances = np.linalg.norm(offsets_that_matter, axis=1)
    return float(distances.min())
