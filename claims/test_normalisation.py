"""Normalisation"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.normalisation import (
    batch_moments,
    change_company,
    learn_moments,
    train_deep,
    train_wine,
)
from trainlab.transformer import NORMS, train_transformer

from .settings import FOUR_LAYERS, RANDOM_SUMS, on

pytestmark = pytest.mark.claim_order(3)

# Some of these runs diverge, so the claims count seeds. "Usually" is on most of them, and "far
# better" is 20 points of accuracy: ten times what the test set's own noise could account for.
MOST = 0.5
FAR = 0.2

# An identity must hold on more than nine seeds in ten, up to float32's rounding.
NEARLY_ALL = 0.9
ROUNDING = 1e-5

# The variance is 1 only up to the layer's own epsilon. A hundredth is too little to matter.
HUNDREDTH = 0.01

UNTRAINED = on("Real 8 x 8 digits; one untrained layer of 64.")
TRANSFORMER = on(
    "800 real digits, each as a sequence of 13 to 30 dark pixels; a transformer of two blocks."
)


def in_transformer(norm, batch, step):
    steps = 600 if batch == 2 else 200  # small batches need more of them
    accuracy = trial(train_transformer, norm=norm, batch=batch, step=step, steps=steps)
    return accuracy.named(norm, unit="%")


def gain_from(norm, **settings):
    gain = trial(train_deep, norm=norm, **settings) - trial(train_deep, norm=None, **settings)
    return gain.named(f"gain from {norm} normalisation", unit="% points")


def variance_error(**settings):
    worst = trial(batch_moments, **settings)["variance_error"]
    return worst.named("worst neuron's distance from variance 1")


@UNTRAINED
@pytest.mark.claim_identity
@pytest.mark.cites("mean 0, variance 1")
def test_batch_norm_standardises_each_neuron(claim):
    """Batch normalisation gives each neuron mean 0 and variance 1 over the batch."""
    mean_error = trial(batch_moments)["mean_error"].named("worst neuron's distance from mean 0")
    claim.usually(mean_error < ROUNDING, share=NEARLY_ALL, label="mean")
    claim.usually(variance_error() < HUNDREDTH, share=NEARLY_ALL, label="variance")


@UNTRAINED
@pytest.mark.claim_beyond("A limit that the lesson does not mention: the layer adds an epsilon.")
def test_batch_norm_falls_short_on_a_faint_signal(claim):
    """With a hundredth of He's weights, batch normalisation leaves the variance short of 1."""
    claim.usually(variance_error(weight_scale=0.01) > HUNDREDTH, share=NEARLY_ALL)


@RANDOM_SUMS
@pytest.mark.claim_identity
@pytest.mark.cites("two learned parameters")
def test_batch_norm_learns_a_mean_and_a_spread(claim):
    """Batch normalisation learns two parameters a neuron, which set its mean and its spread."""
    learnt = trial(learn_moments)
    count = learnt["parameters"].named("parameters a neuron")
    claim.reproduces(count, 2, seeds=[0], within=ROUNDING, label="two")
    for moment in ("mean", "spread"):
        error = learnt[f"{moment}_error"].named(f"worst neuron's distance from the wanted {moment}")
        claim.usually(error < HUNDREDTH, share=NEARLY_ALL, label=moment)


@FOUR_LAYERS
@pytest.mark.cites("less sensitive to initialisation")
def test_batch_norm_forgives_the_initialisation(claim):
    """With batch normalisation, weights ten times too small or too large train far better."""
    claim.usually(gain_from("batch", weight_scale=0.1) > FAR, share=MOST, label="too small")
    claim.usually(gain_from("batch", weight_scale=10) > FAR, share=MOST, label="too large")


@FOUR_LAYERS
@pytest.mark.cites("allows larger steps")
def test_batch_norm_widens_the_range_of_step_sizes(claim):
    """Batch normalisation trains at the usual step size, and also at one ten times bigger."""
    # "Trains" is 90% accuracy. The plain network must fail at the big step, or nothing is wider.
    usual, big = (trial(train_deep, norm="batch", step=step) > 0.9 for step in (0.1, 1.0))
    both = (usual & big).named("accuracy above 90% at both step sizes")
    claim.usually(both, share=MOST, label="trains at 0.1 and at 1")
    claim.usually(gain_from("batch", step=1.0) > FAR, share=MOST, label="far better at 1")


@FOUR_LAYERS
@pytest.mark.cites("even with small batches")
def test_layer_norm_works_with_small_batches(claim):
    """With batches of 2, layer normalisation rescues small weights, and beats batch by far."""
    small = {"batch": 2, "step": 0.01, "steps": 600}
    # To work is to do what batch normalisation does in large batches, which doing nothing can't.
    claim.usually(gain_from("layer", weight_scale=0.1, **small) > FAR, share=MOST, label="rescues")
    lead = trial(train_deep, norm="layer", **small) - trial(train_deep, norm="batch", **small)
    lead = lead.named("layer's lead over batch normalisation", unit="% points")
    claim.usually(lead > FAR, share=MOST, label="beats batch")


@TRANSFORMER
@pytest.mark.slow
@pytest.mark.cites("In transformers layer normalisation", "sequences of variable length")
def test_layer_norm_works_in_a_transformer(claim):
    """In batches of 2, a transformer does better with layer than with batch or no normalisation."""
    # Rankings, with no margin. The lesson's gain over none is that it allows larger steps.
    for rival, step in ("batch", 0.001), ("none", 0.01):
        is_ahead = in_transformer("layer", 2, step) > in_transformer(rival, 2, step)
        claim.usually(is_ahead, share=MOST, max_seeds=500, label=f"over {rival}, step {step}")


@TRANSFORMER
@pytest.mark.slow
def test_what_each_normalisation_gives_a_transformer(claim):
    """A transformer's accuracy with each normalisation, by batch size and step size."""
    settings = [(batch, step) for batch in (2, 32) for step in (0.001, 0.01)]
    cells = {
        norm: {f"batch {b}, step {s}": in_transformer(norm, b, s) for b, s in settings}
        for norm in NORMS
    }
    claim.table(cells, seeds=15, label="transformer")


@RANDOM_SUMS
@pytest.mark.claim_identity
@pytest.mark.cites("a single example", "sequences of variable length")
def test_layer_norm_treats_each_example_alone(claim):
    """Batch mates and sequence length change batch normalisation's output, but not layer's."""
    layer, batch = trial(change_company, norm="layer"), trial(change_company, norm="batch")
    for change in ("batch_mates", "length"):
        alone = (layer[change] < ROUNDING) & (batch[change] > ROUNDING)
        alone = alone.named("only batch normalisation's output changes")
        claim.usually(alone, share=NEARLY_ALL, label=change.replace("_", " "))


@on("Real wines, split by the seed; one hidden layer of 32.")
@pytest.mark.cites("worsen the conditioning", "must be normalised")
def test_unequal_scales_hurt(claim):
    """Inputs on very different scales worsen the conditioning, and training with it."""
    raw, scaled = trial(train_wine, standardise=False), trial(train_wine, standardise=True)
    # Condition numbers are read in orders of magnitude, so "worse" is at least one.
    worse = (raw["condition_number"] / scaled["condition_number"]).log()
    claim.greater(worse.named("condition number without scaling"), log(10), label="conditioning")
    better = scaled["accuracy"].named("scaled", unit="%") > raw["accuracy"].named("unscaled")
    claim.usually(better, share=MOST, max_seeds=500, label="training")
