"""An experiment on dropout and weight decay in a tiny language model.

The model is a transformer that predicts each character of a text from the 32 before it. It has
114,000 weights and trains on only 13,000 characters, so it soon starts to learn them by heart.

The text is the 39,000 characters that describe scikit-learn's data sets, since it needs no
download. It is edited now and then, so another version of scikit-learn gives slightly different
results.

A *loss* is the mean cross-entropy of the next character, in nats. Guessing gives about 4.5.
"""

import copy
import math
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple, TypedDict

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trainlab.data import Examples
from trainlab.networks import fit

CONTEXT = 32  # the most characters from which the next is predicted
WIDTH = 64  # the number of features of a character
HEADS = 4
LAYERS = 2

# Without a remedy, the validation loss is lowest about half way through these steps.
STEPS = 1000
STEPS_BETWEEN_VALIDATIONS = 50
STEP_SIZE = 3e-3
BATCH = 16

# The text is split by whole passages, so that no piece of training text overlaps the test text.
# A passage holds eight contexts, and the character that follows the last.
PASSAGE = 8 * CONTEXT + 1


class Passages(NamedTuple):
    """The three parts of the text. Each has a row of character codes for each of its passages."""

    training: Tensor
    validation: Tensor
    test: Tensor


class Losses(TypedDict):
    """What one training run gives."""

    validation_by_step: dict[int, float]
    validation: float  # the lowest of those
    test: float  # at the step of the lowest validation loss


def train_language_model(*, seed: int, dropout: float = 0.0, weight_decay: float = 0.0) -> Losses:
    """Train the model with AdamW, and return its losses when it is stopped at its best step.

    Training always goes on to `STEPS`, so that the whole curve is known. The test loss is that of
    the step with the lowest validation loss, which is early stopping with unlimited patience.

    Parameters
    ----------
    seed : int
        Draws the split of the text, the first weights, the batches and the dropout.
    dropout : float
        The chance that a feature or an attention weight is dropped in training.
    weight_decay : float
        AdamW's decay. Each step shrinks the weights by this times the step size.
    """
    text = read_text()
    torch.manual_seed(seed)
    passages = split_text(text)
    network = LanguageModel(alphabet_size=len(set(text)), dropout=dropout)
    optimiser = torch.optim.AdamW(
        network.parameters(), lr=STEP_SIZE, weight_decay=weight_decay, fused=True
    )
    # The batches have a generator of their own, so that dropout does not change which are drawn.
    batch_seed = int(torch.randint(2**31, size=()))
    batch_generator = torch.Generator().manual_seed(batch_seed)

    return _train_and_validate(network, optimiser, passages, batch_generator)


def _train_and_validate(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    passages: Passages,
    batch_generator: torch.Generator,
) -> Losses:
    """Train for all `STEPS`, validate at regular steps, and test the network of the best step."""
    validation_by_step = {}
    lowest_loss = math.inf
    best_network = network
    validated_steps = range(STEPS_BETWEEN_VALIDATIONS, STEPS + 1, STEPS_BETWEEN_VALIDATIONS)
    for step in validated_steps:  # 50, 100, ..., 1000
        batches = random_batches(passages.training, STEPS_BETWEEN_VALIDATIONS, batch_generator)
        fit(network, optimiser, batches)
        loss = loss_on(network, passages.validation)
        validation_by_step[step] = loss
        if loss < lowest_loss:
            lowest_loss = loss
            best_network = copy.deepcopy(network)

    return Losses(
        validation_by_step=validation_by_step,
        validation=lowest_loss,
        test=loss_on(best_network, passages.test),
    )


def read_text() -> str:
    """Return the descriptions of scikit-learn's data sets, with one space between any two words."""
    folder = files("sklearn.datasets.descr")
    names = sorted(entry.name for entry in folder.iterdir() if entry.name.endswith(".rst"))
    descriptions = [(folder / name).read_text(encoding="utf-8") for name in names]
    words = " ".join(descriptions).split()
    return " ".join(words)


def split_text(text: str) -> Passages:
    """Cut a text into passages, and draw a third of them for each part.

    A character's code is its place among the text's sorted characters. What is left over after the
    last whole passage is dropped.
    """
    code_of = {character: code for code, character in enumerate(sorted(set(text)))}
    codes = torch.tensor([code_of[character] for character in text])
    passages = codes.unfold(0, size=PASSAGE, step=PASSAGE)
    shuffled = passages[torch.randperm(len(passages))]
    third = len(passages) // 3
    return Passages(
        validation=shuffled[:third],
        test=shuffled[third : 2 * third],
        training=shuffled[2 * third :],
    )


def random_batches(passages: Tensor, count: int, generator: torch.Generator) -> Iterator[Examples]:
    """Yield `count` batches of pieces of text, which may start anywhere in any passage."""
    pieces = _pieces(passages, stride=1)
    for rows in torch.randint(len(pieces), (count, BATCH), generator=generator):
        yield _next_character_examples(pieces[rows])


@torch.no_grad()
def loss_on(network: nn.Module, passages: Tensor) -> float:
    """Return the network's loss on whole passages, with dropout off.

    Each character is predicted once, except a passage's first, which has nothing before it.
    """
    network.eval()
    examples = _next_character_examples(_pieces(passages, stride=CONTEXT))
    return float(cross_entropy(network(examples.x), examples.y))


def _pieces(passages: Tensor, stride: int) -> Tensor:
    """Return pieces of `CONTEXT` + 1 characters, one in each row, that start `stride` apart."""
    pieces_by_passage = passages.unfold(1, size=CONTEXT + 1, step=stride)
    return pieces_by_passage.reshape(-1, CONTEXT + 1)


def _next_character_examples(pieces: Tensor) -> Examples:
    """Label each character with the one that follows it: "hello" gives "hell" and "ello"."""
    return Examples(x=pieces[:, :-1], y=pieces[:, 1:])


class LanguageModel(nn.Module):
    """A transformer in which each character attends only to itself and to those before it."""

    def __init__(self, alphabet_size: int, dropout: float) -> None:
        super().__init__()
        self.embed_character = nn.Embedding(alphabet_size, WIDTH)
        self.embed_position = nn.Embedding(CONTEXT, WIDTH)
        # By default, embeddings have a standard deviation of 1. That would drown what the layers
        # add to them, and the model would learn slowly.
        nn.init.normal_(self.embed_character.weight, std=0.02)
        nn.init.normal_(self.embed_position.weight, std=0.02)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                d_model=WIDTH,
                nhead=HEADS,
                dim_feedforward=4 * WIDTH,
                dropout=dropout,
                batch_first=True,
                norm_first=True,
            )
            for _ in range(LAYERS)
        )
        self.read_out = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, alphabet_size))

    def forward(self, pieces: Tensor) -> Tensor:
        """Score each possible next character, at each position of each piece of text.

        The result has the shape (pieces, alphabet, positions), as `cross_entropy` expects.
        """
        # Every piece has all `CONTEXT` positions, so the whole table of their embeddings is added.
        position_features = self.embed_position.weight
        features = self.embed_character(pieces) + position_features
        hides_the_future = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        for layer in self.layers:
            features = layer(features, src_mask=hides_the_future, is_causal=True)
        scores: Tensor = self.read_out(features)
        return scores.transpose(1, 2)
