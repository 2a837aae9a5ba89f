"""A tiny transformer that reads a digit as the sequence of its dark pixels.

A digit has 13 to 30 of them, so the sequences vary in length.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from trainlab.networks import accuracy, adam, fit, minibatches
from trainlab.real_data import split

WIDTH, HEADS, BLOCKS = 32, 2, 2

NORMS: dict[str, Callable[[int], nn.Module]] = {
    "layer": nn.LayerNorm,
    "batch": nn.BatchNorm1d,
    "none": nn.Identity,
}


def dark_pixels(images: Tensor) -> tuple[Tensor, Tensor]:
    """Their places in each image, padded to the longest sequence; and which are not padding."""
    is_dark, places = (images >= 0.5).sort(dim=1, descending=True, stable=True)
    longest = int(is_dark.sum(dim=1).max())
    return places[:, :longest], is_dark[:, :longest]


class Block(nn.Module):
    """Attention and a ReLU layer, each after a normalisation and beside a residual connection."""

    def __init__(self, norm: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.project = nn.Sequential(norm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.dense = nn.Sequential(
            norm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """`tokens` has a row for each real token, so padding never enters a batch's statistics."""
        parts = padded(self.project(tokens), is_token).view(*is_token.shape, 3, HEADS, -1)
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query, key, value, is_token[:, None, None])
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2)[is_token])
        result: Tensor = tokens + self.dense(tokens)
        return result


def padded(tokens: Tensor, is_token: Tensor) -> Tensor:
    """Sequences, positions, features, with zeros as padding."""
    return tokens.new_zeros(*is_token.shape, tokens.shape[1]).index_put((is_token,), tokens)


class Transformer(nn.Module):
    """Scores for the ten digits, from the mean of a sequence's tokens."""

    def __init__(self, norm: str) -> None:
        super().__init__()
        self.embed = nn.Embedding(64, WIDTH)
        self.blocks = nn.ModuleList(Block(NORMS[norm]) for _ in range(BLOCKS))
        self.read_out = nn.Sequential(NORMS[norm](WIDTH), nn.Linear(WIDTH, 10))

    def forward(self, images: Tensor) -> Tensor:
        places, is_token = dark_pixels(images)
        tokens = self.embed(places[is_token])
        for block in self.blocks:
            tokens = block(tokens, is_token)
        return padded(self.read_out(tokens), is_token).sum(1) / is_token.sum(1, keepdim=True)


def train_transformer(*, seed: int, norm: str, batch: int, step: float, steps: int = 600) -> float:
    """Test accuracy after Adam on 800 digits."""
    parts = split("digits", seed, 80)
    torch.manual_seed(seed)
    network = Transformer(norm)
    fit(network, adam(network, step), minibatches(parts.training, batch, steps))
    return accuracy(network, parts.test)
