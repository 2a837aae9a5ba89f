"""The handwritten digits that most experiments use, and the harder data set MNIST-1D.

The digits come with scikit-learn and MNIST-1D is generated, so nothing is downloaded. The loaders
cache what they return, so an experiment must not change it in place.

Here an *example* is one input with its label. As in scikit-learn, `x` has a row for each example's
input, and `y` has the labels.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor

NumpyArray = NDArray[Any]

PIXELS = 64  # of a digit's image, which is 8 x 8
CLASSES = 10
DIGITS_TEST_SIZE = 450  # a quarter of the images

_DARKEST_PIXEL = 16  # in scikit-learn's images


class Examples(NamedTuple):
    """Inputs and their labels, as tensors."""

    x: Tensor
    y: Tensor

    def take(self, rows: Tensor | slice) -> "Examples":
        """Return the examples in these rows."""
        return Examples(self.x[rows], self.y[rows])

    def split_at(self, count: int) -> tuple["Examples", "Examples"]:
        """Return the first `count` examples, and the rest."""
        return self.take(slice(count)), self.take(slice(count, None))

    def with_changed_copies(self, changed_x: Tensor) -> "Examples":
        """Return these examples, followed by a changed copy of each that has the same label."""
        return Examples(torch.cat([self.x, changed_x]), self.y.repeat(2))


def as_examples(x: NumpyArray, y: NumpyArray) -> Examples:
    """Convert inputs and labels to tensors of the types that torch trains on."""
    return Examples(torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.int64))


@cache
def all_digits() -> tuple[NumpyArray, NumpyArray]:
    """Return scikit-learn's 1,797 images, as rows of 64 pixels from 0 to 1, and their labels."""
    x, y = load_digits(return_X_y=True)
    return x / _DARKEST_PIXEL, y


@lru_cache(maxsize=2)  # bounded, since some experiments ask for another split with each seed
def digits(split: int = 0) -> tuple[Examples, Examples]:
    """Return 1,347 images to train on and 450 to test on, with the classes in like proportions.

    `split` is a seed, which decides which images go into which set. The lesson that the claims test
    uses the seed 0.
    """
    x, y = all_digits()
    x_train, x_test, y_train, y_test = train_test_split(
        x, y, test_size=0.25, random_state=split, stratify=y
    )
    return as_examples(x_train, y_train), as_examples(x_test, y_test)


def draw_digits(seed: int, n: int, split: int = 0) -> Examples:
    """Draw `n` of the training images of `digits(split)`, without using torch's global generator.

    With one seed, the draw of 100 images is the first half of the draw of 200. So two sizes differ
    only by the added images, and not by the luck of a new draw.
    """
    training, _ = digits(split)
    available = len(training.y)
    if not 0 < n <= available:
        raise ValueError(f"The number of images, n, must be between 1 and {available}, not {n}.")
    order = torch.randperm(available, generator=torch.Generator().manual_seed(seed))
    return training.take(order[:n])


def shuffled_digits(rng: np.random.Generator) -> tuple[NumpyArray, NumpyArray]:
    """Return all images and their labels in a random order."""
    x, y = all_digits()
    order = rng.permutation(len(y))
    return x[order], y[order]


@cache
def mnist1d() -> tuple[Examples, Examples]:
    """Return Greydanus and Kobak's MNIST-1D: 4,000 signals to train on and 1,000 to test on.

    Each signal has 40 points. Generating them reseeds the global generators, so call this before
    seeding anything.
    """
    from mnist1d.data import make_dataset

    dataset = make_dataset()
    training = as_examples(dataset["x"], dataset["y"])
    test = as_examples(dataset["x_test"], dataset["y_test"])
    return training, test
