"""The lesson's signal experiment: random inputs pass through 20 untrained layers.

The size of the first weights decides whether the signal fades, explodes or keeps its size. A
*scheme* is a rule for the variance of those weights. All matrices of inputs and activations have a
row for each input and a column for each neuron. The layers have no biases.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

# The sizes of the lesson's experiment.
INPUTS = 1000  # how many random inputs there are
WIDTH = 256
DEPTH = 20

# The variance of each scheme, at the width `WIDTH`. The order is that in which the lesson draws
# them, and `printed_table` depends on it.
WEIGHT_VARIANCE = {"small": 0.01**2, "large": 1.0, "xavier": 1 / WIDTH, "he": 2 / WIDTH}

# For networks whose layers are not square: the width of the input, and then that of each layer.
SHAPES = {
    "narrowing": np.geomspace(512, 128, DEPTH + 1).round().astype(int).tolist(),
    "widening": np.geomspace(128, 512, DEPTH + 1).round().astype(int).tolist(),
    "alternating": [128, 512] * (DEPTH // 2) + [128],  # one to four, as in a transformer
}


def relu(sums: Matrix) -> Matrix:
    return np.maximum(sums, 0)


ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {"relu": relu, "tanh": np.tanh}


def draw_weights(rng: np.random.Generator, scheme: str, width: int = WIDTH) -> Matrix:
    """Draw the weights of `DEPTH` square layers, as a stack of the shape (DEPTH, width, width).

    At the lesson's `WIDTH`, the variance is the scheme's `WEIGHT_VARIANCE`. Layers that are half as
    wide get twice that variance, as He's and Xavier's rules demand. The other schemes follow suit.
    """
    variance = WEIGHT_VARIANCE[scheme] * (WIDTH / width)
    return rng.normal(0, np.sqrt(variance), size=(DEPTH, width, width))


def forward(
    inputs: Matrix, weights_by_layer: Iterable[Matrix], activation: str = "relu"
) -> dict[str, list[float]]:
    """Pass inputs through the layers, and return each layer's "std" and "sum_variance".

    They are the standard deviation of its activations, and the variance of its weighted sums.
    """
    std_by_layer = []
    sum_variance_by_layer = []
    activations = inputs
    for weights in weights_by_layer:
        sums = activations @ weights
        activations = ACTIVATIONS[activation](sums)
        sum_variance_by_layer.append(float(sums.var()))
        std_by_layer.append(float(activations.std()))
    return {"std": std_by_layer, "sum_variance": sum_variance_by_layer}


def signal(
    *, seed: int, scheme: str, activation: str = "relu", input_std: float = 1.0, width: int = WIDTH
) -> dict[str, list[float]]:
    """Measure the size of a random signal in each of 20 untrained square layers.

    Parameters
    ----------
    seed : int
        Draws the inputs and the weights.
    scheme : {"small", "large", "xavier", "he"}
        The initialisation.
    activation : {"relu", "tanh"}
        The activation function.
    input_std : float
        The standard deviation of the normal inputs.
    width : int
        The number of neurons in each layer.

    Returns
    -------
    dict
        "std": for each layer, the standard deviation of its activations.
        "sum_variance": for each layer, the variance of its weighted sums before the activation.

    Examples
    --------
    >>> std = signal(seed=0, scheme="small", width=16)["std"]
    >>> len(std), std[-1] < 1e-10
    (20, True)
    """
    rng = np.random.default_rng(seed)
    inputs = rng.normal(0, input_std, size=(INPUTS, width))
    return forward(inputs, draw_weights(rng, scheme, width), activation)


def shaped_signal(*, seed: int, scheme: str, shape: str) -> dict[str, list[float]]:
    """Measure the size of a random signal in each of 20 untrained ReLU layers that are not square.

    Parameters
    ----------
    seed : int
        Draws the inputs and the weights.
    scheme : {"small", "large", "xavier", "he", "glorot"}
        The initialisation. "glorot" gives a layer's weights a variance of 2 / (inputs + outputs).
        The other schemes have a variance in inverse proportion to the layer's inputs alone.
    shape : {"narrowing", "widening", "alternating"}
        How the width changes from layer to layer. `SHAPES` has the widths.

    Returns
    -------
    dict
        "std" and "sum_variance", as for `signal`.
    """
    rng = np.random.default_rng(seed)
    widths = SHAPES[shape]
    inputs = rng.standard_normal((INPUTS, widths[0]))
    weights_by_layer = (
        _draw_layer(rng, scheme, input_width, output_width)
        for input_width, output_width in pairwise(widths)
    )
    return forward(inputs, weights_by_layer)


def _draw_layer(
    rng: np.random.Generator, scheme: str, input_width: int, output_width: int
) -> Matrix:
    """Draw the weights of one layer of any shape."""
    if scheme == "glorot":
        variance = 2 / (input_width + output_width)
    else:
        # The table is for `WIDTH` inputs, and a variance is inversely proportional to the inputs.
        variance = WEIGHT_VARIANCE[scheme] * WIDTH / input_width
    return rng.normal(0, np.sqrt(variance), size=(input_width, output_width))


def printed_table(*, seed: int) -> dict[str, list[float]]:
    """Return the numbers of the table that the lesson prints: the size of each layer's activations.

    Parameters
    ----------
    seed : int
        Draws the inputs, and then the weights of one scheme after another, as the lesson does.

    Returns
    -------
    dict
        "small", "large", "xavier", "he": the standard deviation of each layer's activations.
    """
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((INPUTS, WIDTH))
    return {scheme: forward(inputs, draw_weights(rng, scheme))["std"] for scheme in WEIGHT_VARIANCE}


def gradient(*, seed: int, scheme: str) -> float:
    """Return the standard deviation of a gradient that has passed back through 20 ReLU layers.

    The layers are untrained. A forward pass of random inputs finds which neurons are active. Then
    a standard-normal gradient enters at the last layer, and is passed back to the inputs.

    Parameters
    ----------
    seed : int
        Draws the inputs, the weights and the gradient at the top.
    scheme : {"small", "large", "xavier", "he"}
        The initialisation.
    """
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((INPUTS, WIDTH))
    weights_by_layer = draw_weights(rng, scheme)
    is_active_by_layer = _active_neurons(inputs, weights_by_layer)
    gradients = rng.standard_normal((INPUTS, WIDTH))
    for layer in reversed(range(len(weights_by_layer))):
        # A ReLU passes a gradient back only where it was active.
        gradients_of_sums = gradients * is_active_by_layer[layer]
        gradients = gradients_of_sums @ weights_by_layer[layer].T
    return float(gradients.std())


def _active_neurons(inputs: Matrix, weights_by_layer: Iterable[Matrix]) -> list[NDArray[np.bool_]]:
    """Pass inputs through ReLU layers, and return a mask of each layer's positive activations."""
    is_active_by_layer = []
    activations = inputs
    for weights in weights_by_layer:
        activations = relu(activations @ weights)
        is_active_by_layer.append(activations > 0)
    return is_active_by_layer


def one_layer(*, seed: int) -> dict[str, float]:
    """Test the lesson's formula for the variance of a weighted sum, on a single random layer.

    For n inputs x and weights w, the formula is n Var(w) E[x^2]. The inputs come out of a ReLU, so
    their mean is not zero, and E[x^2] differs from their variance.

    Parameters
    ----------
    seed : int
        Draws the inputs and the weights.

    Returns
    -------
    dict
        "measured", "predicted": the variance of the weighted sums, found in each way.

    Examples
    --------
    >>> variance = one_layer(seed=0)
    >>> 0.8 < variance["measured"] / variance["predicted"] < 1.2
    True
    """
    rng = np.random.default_rng(seed)
    inputs = relu(rng.standard_normal((INPUTS, WIDTH)))
    weight_variance = WEIGHT_VARIANCE["he"]
    weights = rng.normal(0, np.sqrt(weight_variance), size=(WIDTH, WIDTH))
    sums = inputs @ weights
    return {
        "measured": float(sums.var()),
        "predicted": WIDTH * weight_variance * float(np.mean(inputs**2)),
    }


def second_moment_kept(*, seed: int) -> dict[str, float]:
    """Measure the share of the mean square that a ReLU keeps, for three symmetric distributions.

    Parameters
    ----------
    seed : int
        Draws 100,000 values z from each distribution.

    Returns
    -------
    dict
        "normal", "uniform", "laplace": E[relu(z)^2] / E[z^2] for that distribution.

    Examples
    --------
    >>> round(second_moment_kept(seed=0)["uniform"], 1)
    0.5
    """
    size = 100_000
    rng = np.random.default_rng(seed)
    samples = {
        "normal": rng.standard_normal(size),
        "uniform": rng.uniform(-1, 1, size),
        "laplace": rng.laplace(size=size),
    }
    return {name: float(np.mean(relu(z) ** 2) / np.mean(z**2)) for name, z in samples.items()}
