"""Dropout and weight decay in a language model"""

import pytest

from pytest_claims import best_of, trial
from trainlab.language import train_language_model

from .settings import on

pytestmark = pytest.mark.claim_order(4.7)

TINY_LANGUAGE_MODEL = on(
    "Real English: the 39,000 characters that describe scikit-learn's data sets, which change a "
    "little with its version. The seed draws a third each for training, validation and the test. "
    "A transformer of 2 layers and 114,000 weights predicts the next character."
)
FAR_SMALLER = pytest.mark.claim_beyond(
    "The lesson speaks of very large networks. This language model is a tiny one."
)

# As on the digits, a difference is measurable from the standard error of one test score. The loss
# of one character has a standard deviation of about 2 nats, and the test text has 13,000 of them.
MEASURABLE_LOSS = 0.02


def tuned(setting, strengths):
    """The training run at the strength with the lowest validation loss, on seeds of its own."""
    runs = {strength: trial(train_language_model, **{setting: strength}) for strength in strengths}
    return best_of(runs, seeds=3, on="validation", best="lowest", label=f"tuned {setting}")


# Every side stops early, at its best validation loss, so the remedies get no credit for that.
RUNS = {
    "no remedy": trial(train_language_model),
    "dropout": tuned("dropout", (0.05, 0.1, 0.2)),
    "weight decay": tuned("weight_decay", (0.3, 1.0, 3.0)),
}


def loss_with(remedy):
    return RUNS[remedy]["test"].named(f"test loss with {remedy}", unit="nats")


@TINY_LANGUAGE_MODEL
@FAR_SMALLER
@pytest.mark.slow
@pytest.mark.cites("give measurable benefits")
def test_dropout_helps_a_language_model(claim):
    """In a language model of 114,000 weights, tuned dropout measurably lowers the test loss."""
    claim.less(loss_with("dropout"), loss_with("no remedy"), by=MEASURABLE_LOSS)


@TINY_LANGUAGE_MODEL
@FAR_SMALLER
@pytest.mark.slow
@pytest.mark.cites("give measurable benefits")
def test_weight_decay_helps_a_language_model(claim):
    """In a language model of 114,000 weights, a tuned decay measurably lowers the test loss."""
    claim.less(loss_with("weight decay"), loss_with("no remedy"), by=MEASURABLE_LOSS)


@TINY_LANGUAGE_MODEL
@pytest.mark.slow
def test_what_each_remedy_does_for_a_language_model(claim):
    """How the validation loss runs with each remedy, and how much lower the test loss is."""
    lines = {remedy: run["validation_by_step"] for remedy, run in RUNS.items()}
    claim.curve(lines, seeds=8, x="step", y="validation loss (nats)", label="language model")
    for remedy in ("dropout", "weight decay"):
        label = f"language model, {remedy}"
        claim.measure(loss_with("no remedy"), loss_with(remedy), seeds=8, label=label)
