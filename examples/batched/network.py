"""A small network on scikit-learn's digits, trained for one seed or for many at once."""

from functools import cache

import torch
from sklearn.datasets import load_digits
from torch.func import vmap
from torch.nn.functional import cross_entropy

# `torch.cuda.is_available()` would start the driver here, and no fork could then use the card.
DEVICE = "cuda" if torch.cuda.device_count() else "cpu"
EXAMPLES, TESTS, HIDDEN, STEPS = 50, 500, 16, 200


@cache
def digits():
    images, labels = load_digits(return_X_y=True)
    return torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)


def start(seed):
    """All that the seed decides, from a generator of its own: the weights, and the split."""
    generator = torch.Generator().manual_seed(seed)
    first = torch.randn(64, HIDDEN, generator=generator) * (2 / 64) ** 0.5
    second = torch.randn(HIDDEN, 10, generator=generator) * (2 / HIDDEN) ** 0.5
    images, labels = digits()
    order = torch.randperm(len(images), generator=generator)
    train, test = order[:EXAMPLES], order[-TESTS:]
    return first, second, images[train], labels[train], images[test], labels[test]


def logits(first, second, images):
    return (images @ first).relu() @ second


def fit(forward, rate, first, second, images, labels, test_images, test_labels):
    """Each seed's loss is added to the others', so each gets the gradient that it would alone."""
    optimiser = torch.optim.SGD([first.requires_grad_(), second.requires_grad_()], rate / EXAMPLES)
    for _ in range(STEPS):
        optimiser.zero_grad()
        scores = forward(first, second, images)
        cross_entropy(scores.view(-1, 10), labels.view(-1), reduction="sum").backward()
        optimiser.step()
    return (forward(first, second, test_images).argmax(-1) == test_labels).sum(-1) / TESTS


def train_one(*, seed, rate):
    return fit(logits, rate, *(part.to(DEVICE) for part in start(seed)))


def train_many(*, seeds, rate):
    stacked = (torch.stack(parts).to(DEVICE) for parts in zip(*map(start, seeds), strict=True))
    return fit(vmap(logits), rate, *stacked)
