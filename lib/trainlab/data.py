"""The data sets. Each ships with a library or is generated; none is downloaded."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor

Array = NDArray[Any]

DIGITS_TEST_SIZE = 450


class Examples(NamedTuple):
    """Inputs and their labels."""

    x: Tensor
    y: Tensor

    def take(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.x[rows], self.y[rows])


def as_examples(x: Array, y: Array) -> Examples:
    return Examples(torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.int64))


@cache
def all_digits() -> tuple[Array, Array]:
    """scikit-learn's 1,797 images of 8 x 8 pixels, scaled to [0, 1], and their labels."""
    x, y = load_digits(return_X_y=True)
    return x / 16, y


@lru_cache(maxsize=2)
def digits(split: int = 0) -> tuple[Examples, Examples]:
    """1,347 images to train on and 450 to test on. The lesson's split is number 0."""
    x, y = all_digits()
    x_train, x_test, y_train, y_test = train_test_split(
        x, y, test_size=0.25, random_state=split, stratify=y
    )
    return as_examples(x_train, y_train), as_examples(x_test, y_test)


def draw_digits(seed: int, n: int, split: int = 0) -> Examples:
    """n training images. With one seed, a smaller draw is the start of a larger one."""
    pool, _ = digits(split)
    if not 0 < n <= len(pool.y):
        raise ValueError(f"n must be between 1 and {len(pool.y)}, not {n}")
    order = torch.randperm(len(pool.y), generator=torch.Generator().manual_seed(seed))
    return pool.take(order[:n])


def shuffled_digits(rng: np.random.Generator) -> tuple[Array, Array]:
    x, y = all_digits()
    order = rng.permutation(len(y))
    return x[order], y[order]


@cache
def mnist1d() -> tuple[Examples, Examples]:
    """Greydanus and Kobak's MNIST-1D: 4,000 + 1,000 signals of 40 points.

    Generating it reseeds the global generators, so call this before seeding anything.
    """
    from mnist1d.data import make_dataset

    made = make_dataset()
    return as_examples(made["x"], made["y"]), as_examples(made["x_test"], made["y_test"])
