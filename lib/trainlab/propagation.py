"""The lesson's signal experiment: random inputs through 20 untrained layers."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

INPUTS, WIDTH, DEPTH = 1000, 256, 20

# In the order in which the lesson draws them.
WEIGHT_VARIANCE = {"small": 0.01**2, "large": 1.0, "xavier": 1 / WIDTH, "he": 2 / WIDTH}


def relu(z: Matrix) -> Matrix:
    return np.maximum(z, 0)


ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {"relu": relu, "tanh": np.tanh}


def draw_weights(rng: np.random.Generator, scheme: str, width: int = WIDTH) -> Matrix:
    """At another width, every scheme's variance is scaled by 1/width, as He's and Xavier's are."""
    variance = WEIGHT_VARIANCE[scheme] * (WIDTH / width)
    return rng.normal(0, np.sqrt(variance), (DEPTH, width, width))


def forward(
    x: Matrix, weights: Iterable[Matrix], activation: str = "relu"
) -> dict[str, list[float]]:
    """Per layer: the activations' standard deviation and the weighted sums' variance."""
    std, sum_variance = [], []
    for w in weights:
        z = x @ w
        x = ACTIVATIONS[activation](z)
        sum_variance.append(float(z.var()))
        std.append(float(x.std()))
    return {"std": std, "sum_variance": sum_variance}


def signal(
    *, seed: int, scheme: str, activation: str = "relu", input_std: float = 1.0, width: int = WIDTH
) -> dict[str, list[float]]:
    rng = np.random.default_rng(seed)
    x = rng.normal(0, input_std, (INPUTS, width))
    return forward(x, draw_weights(rng, scheme, width), activation)


# The sizes of the input and of 20 layers that are not square.
SHAPES = {
    "narrowing": np.geomspace(512, 128, DEPTH + 1).round().astype(int).tolist(),
    "widening": np.geomspace(128, 512, DEPTH + 1).round().astype(int).tolist(),
    "alternating": [128, 512] * (DEPTH // 2) + [128],  # one to four, as in a transformer
}


def shaped_signal(*, seed: int, scheme: str, shape: str) -> dict[str, list[float]]:
    """Like `signal`. The scheme may also be "glorot", whose variance is 2 / (inputs + outputs)."""

    def variance(inputs: int, outputs: int) -> float:
        is_glorot = scheme == "glorot"
        return 2 / (inputs + outputs) if is_glorot else WEIGHT_VARIANCE[scheme] * WIDTH / inputs

    rng, sizes = np.random.default_rng(seed), SHAPES[shape]
    x = rng.standard_normal((INPUTS, sizes[0]))
    return forward(x, (rng.normal(0, np.sqrt(variance(*size)), size) for size in pairwise(sizes)))


def printed_table(*, seed: int) -> dict[str, list[float]]:
    """All four schemes from one generator, as the lesson drew its table."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((INPUTS, WIDTH))
    return {scheme: forward(x, draw_weights(rng, scheme))["std"] for scheme in WEIGHT_VARIANCE}


def gradient(*, seed: int, scheme: str) -> float:
    """The standard deviation, at the input, of a gradient that is standard normal at the top."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((INPUTS, WIDTH))
    weights = draw_weights(rng, scheme)
    active = []
    for w in weights:
        x = relu(x @ w)
        active.append(x > 0)
    grad = rng.standard_normal(x.shape)
    for w, mask in zip(weights[::-1], active[::-1], strict=True):
        grad = (grad * mask) @ w.T
    return float(grad.std())


def one_layer(*, seed: int) -> dict[str, float]:
    """Both sides of Var(z) = n Var(w) E[x^2], for inputs whose mean is not zero."""
    rng = np.random.default_rng(seed)
    x = relu(rng.standard_normal((INPUTS, WIDTH)))
    variance = WEIGHT_VARIANCE["he"]
    z = x @ rng.normal(0, np.sqrt(variance), (WIDTH, WIDTH))
    return {"measured": float(z.var()), "predicted": WIDTH * variance * float(np.mean(x**2))}


def second_moment_kept(*, seed: int) -> dict[str, float]:
    """E[relu(z)^2] / E[z^2] for three symmetric distributions."""
    rng = np.random.default_rng(seed)
    samples = {
        "normal": rng.standard_normal(100_000),
        "uniform": rng.uniform(-1, 1, 100_000),
        "laplace": rng.laplace(size=100_000),
    }
    return {name: float(np.mean(relu(z) ** 2) / np.mean(z**2)) for name, z in samples.items()}
