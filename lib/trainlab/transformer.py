"""An experiment on normalisation in a tiny transformer, whose sequences vary in length.

The transformer reads a digit as a sequence with a *token* for each dark pixel. A digit has 13 to 30
of them.

Tokens are held in two forms. *Packed*, they have a row each, with the sequences one after another.
*Padded*, they have the shape (sequences, positions, features), and the mask `is_token` says which
positions are real. Only attention and the final mean use the padded form, so padding never enters
the statistics of a batch normalisation.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from trainlab.data import CLASSES, PIXELS
from trainlab.networks import NormFactory, accuracy, adam, fit, minibatches
from trainlab.real_data import split

WIDTH = 32  # the number of features of a token
HEADS = 2
BLOCKS = 2

NORMS: dict[str, NormFactory] = {
    "layer": nn.LayerNorm,
    "batch": nn.BatchNorm1d,
    "none": nn.Identity,
}

_DARK_FROM = 0.5  # on the pixels' scale from 0 to 1
_IMAGES_PER_CLASS = 80


def train_transformer(*, seed: int, norm: str, batch: int, step: float, steps: int = 600) -> float:
    """Train the transformer on 800 digits with Adam, and return its test accuracy.

    Parameters
    ----------
    seed : int
        Draws the split of the digits, the first weights and the batches.
    norm : {"layer", "batch", "none"}
        The normalisation.
    batch : int
        The number of images in each batch.
    step : float
        The step size.
    steps : int
        The number of training steps.
    """
    parts = split("digits", seed, _IMAGES_PER_CLASS)
    torch.manual_seed(seed)
    network = Transformer(norm)
    fit(network, adam(network, step), minibatches(parts.training, batch, steps))
    return accuracy(network, parts.test)


class Transformer(nn.Module):
    """A classifier of digits that attends to their dark pixels. `norm` is a key of `NORMS`."""

    def __init__(self, norm: str) -> None:
        super().__init__()
        make_norm = NORMS[norm]
        self.embed = nn.Embedding(PIXELS, WIDTH)
        self.blocks = nn.ModuleList(TransformerBlock(make_norm) for _ in range(BLOCKS))
        self.read_out = nn.Sequential(make_norm(WIDTH), nn.Linear(WIDTH, CLASSES))

    def forward(self, images: Tensor) -> Tensor:
        """Return each image's scores for the ten digits: the mean of its tokens' scores."""
        pixel_indices, is_token = dark_pixels(images)
        packed_tokens = self.embed(pixel_indices[is_token])
        for block in self.blocks:
            packed_tokens = block(packed_tokens, is_token)
        padded_scores = _padded(self.read_out(packed_tokens), is_token)
        token_counts = is_token.sum(dim=1, keepdim=True)
        return padded_scores.sum(dim=1) / token_counts  # the padding is zeros, and adds nothing


class TransformerBlock(nn.Module):
    """Attention and then a ReLU layer. Each normalises its input, and is added to the tokens."""

    def __init__(self, make_norm: NormFactory) -> None:
        super().__init__()
        # One linear layer gives each token's query, key and value, side by side.
        self.project = nn.Sequential(make_norm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge_heads = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            make_norm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """Return the packed tokens after this block."""
        after_attention = tokens + self.merge_heads(self._attend(tokens, is_token))
        after_feed_forward: Tensor = after_attention + self.feed_forward(after_attention)
        return after_feed_forward

    def _attend(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """Let each token attend to the tokens of its own sequence.

        The tokens come in packed, are padded for the attention, and go out packed again. Each row
        of the result has the outputs of all heads side by side.
        """
        sequences, positions = is_token.shape
        padded_projections = _padded(self.project(tokens), is_token)
        query, key, value = _split_into_heads(padded_projections)
        # No head and no position may attend to padding.
        may_attend_to = is_token.reshape(sequences, 1, 1, positions)
        attended = scaled_dot_product_attention(query, key, value, attn_mask=may_attend_to)
        by_position_and_head = attended.transpose(1, 2)  # swaps the heads and the positions
        heads_side_by_side = by_position_and_head.reshape(sequences, positions, WIDTH)
        return heads_side_by_side[is_token]  # drops the padding


def _split_into_heads(projected: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Cut padded tokens of 3 * `WIDTH` features into their queries, keys and values.

    Each of the three has the shape (sequences, heads, positions, features of a head).
    """
    sequences, positions, _features = projected.shape
    # A feature's role is to be part of the query, the key or the value.
    by_role_and_head = projected.view(sequences, positions, 3, HEADS, WIDTH // HEADS)
    sequence, position, role, head, feature = range(5)  # the numbers of those five axes
    query, key, value = by_role_and_head.permute(role, sequence, head, position, feature)
    return query, key, value


def dark_pixels(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the indices of each image's dark pixels, and the mask `is_token` for them.

    Both have a row for each image, as long as the longest sequence. A shorter sequence is padded
    with indices of light pixels, for which the mask is false.
    """
    is_dark = images >= _DARK_FROM
    # Sorting true before false brings each image's dark pixels to the front, in their own order.
    # For [False, True, True], the sorted values [True, True, False] are the mask, and their
    # original places [1, 2, 0] are the pixels' indices.
    is_token, pixel_indices = is_dark.sort(dim=1, descending=True, stable=True)
    longest = int(is_token.sum(dim=1).max())
    return pixel_indices[:, :longest], is_token[:, :longest]


def _padded(packed_tokens: Tensor, is_token: Tensor) -> Tensor:
    """Return packed tokens in the padded form, with zeros as padding."""
    sequences, positions = is_token.shape
    features = packed_tokens.shape[1]
    zeros = packed_tokens.new_zeros(sequences, positions, features)
    return zeros.index_put((is_token,), packed_tokens)
