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


def gain_from(norm, **settings):
    gain = trial(train_deep, norm=norm, **settings) - trial(train_deep, norm=None, **settings)
    return gain.named(f"gain from {norm} normalisation", unit="% points")


def variance_error(**settings):
    worst = trial(batch_moments, **settings)["variance_error"]
    return worst.named("worst neuron's distance from variance 1")


@pytest.mark.claim_identity
@pytest.mark.cites("mean 0, variance 1")
def test_batch_norm_standardises_each_neuron(claim):
    """Batch normalisation gives each neuron mean 0 and variance 1 over the batch."""
    mean_error = trial(batch_moments)["mean_error"].named("worst neuron's distance from mean 0")
    claim.usually(mean_error < ROUNDING, share=NEARLY_ALL, label="mean")
    claim.usually(variance_error() < HUNDREDTH, share=NEARLY_ALL, label="variance")


@pytest.mark.claim_beyond("A limit that the lesson does not mention: the layer adds an epsilon.")
def test_batch_norm_falls_short_on_a_faint_signal(claim):
    """With a hundredth of He's weights, batch normalisation leaves the variance short of 1."""
    claim.usually(variance_error(weight_scale=0.01) > HUNDREDTH, share=NEARLY_ALL)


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


@pytest.mark.cites("less sensitive to initialisation")
def test_batch_norm_forgives_the_initialisation(claim):
    """With batch normalisation, weights ten times too small or too large train far better."""
    claim.usually(gain_from("batch", weight_scale=0.1) > FAR, share=MOST, label="too small")
    claim.usually(gain_from("batch", weight_scale=10) > FAR, share=MOST, label="too large")


@pytest.mark.cites("allows larger steps")
def test_batch_norm_widens_the_range_of_step_sizes(claim):
    """Batch normalisation trains at the usual step size, and also at one ten times bigger."""
    # "Trains" is 90% accuracy. The plain network must fail at the big step, or nothing is wider.
    usual, big = (trial(train_deep, norm="batch", step=step) > 0.9 for step in (0.1, 1.0))
    both = (usual & big).named("accuracy above 90% at both step sizes")
    claim.usually(both, share=MOST, label="trains at 0.1 and at 1")
    claim.usually(gain_from("batch", step=1.0) > FAR, share=MOST, label="far better at 1")


@pytest.mark.cites("even with small batches")
def test_layer_norm_works_with_small_batches(claim):
    """With batches of 2, layer normalisation does about as well as none, and batch far worse."""
    small = {"batch": 2, "step": 0.01, "steps": 600}
    # This compares single runs, not means, so "about as well" leaves room for three standard errors
    # of one accuracy on 450 images: 5 points.
    claim.usually(gain_from("layer", **small) > -0.05, share=MOST, max_seeds=500, label="layer")
    claim.usually(gain_from("batch", **small) < -FAR, share=MOST, label="batch")


@pytest.mark.claim_identity
@pytest.mark.cites("a single example", "sequences of variable length")
def test_layer_norm_treats_each_example_alone(claim):
    """Batch mates and sequence length change batch normalisation's output, but not layer's."""
    layer, batch = trial(change_company, norm="layer"), trial(change_company, norm="batch")
    for change in ("batch_mates", "length"):
        alone = (layer[change] < ROUNDING) & (batch[change] > ROUNDING)
        alone = alone.named("only batch normalisation's output changes")
        claim.usually(alone, share=NEARLY_ALL, label=change.replace("_", " "))


@pytest.mark.cites("worsen the conditioning", "must be normalised")
def test_unequal_scales_hurt(claim):
    """Inputs on very different scales worsen the conditioning, and training with it."""
    raw, scaled = trial(train_wine, standardise=False), trial(train_wine, standardise=True)
    # Condition numbers are read in orders of magnitude, so "worse" is at least one.
    worse = (raw["condition_number"] / scaled["condition_number"]).log()
    claim.greater(worse.named("condition number without scaling"), log(10), label="conditioning")
    better = scaled["accuracy"].named("scaled", unit="%") > raw["accuracy"].named("unscaled")
    claim.usually(better, share=MOST, max_seeds=500, label="training")
