"""Normalisation"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.normalisation import batch_moments, change_company, train_deep, train_wine

# Some of these runs diverge, so the claims count seeds. "Usually" is on most of them, and "far
# better" is 20 points of accuracy: ten times what the test set's own noise could account for.
MOST = 0.5
FAR = 0.2

# An identity must hold on more than nine seeds in ten, up to float32's rounding.
NEARLY_ALL = 0.9
ROUNDING = 1e-5

# The variance is 1 only up to the layer's own epsilon. A hundredth is too little to matter.
UNIT_VARIANCE = 0.01


def gain_from_batch_norm(**settings):
    return trial(train_deep, norm="batch", **settings) - trial(train_deep, norm=None, **settings)


def test_batch_norm_standardises_each_neuron(claim):
    """Batch normalisation gives each neuron mean 0 and variance 1 over the batch."""
    worst = trial(batch_moments)
    claim.usually(worst["mean_error"] < ROUNDING, share=NEARLY_ALL, label="mean")
    claim.usually(worst["variance_error"] < UNIT_VARIANCE, share=NEARLY_ALL, label="variance")


@pytest.mark.expect_refuted(
    "The layer divides by sqrt(variance + 1e-5), so it reaches 1 only for sums whose variance is "
    "well above 1e-5. With a hundredth of He's weights, the weakest neuron gets about a third."
)
def test_batch_norm_standardises_a_faint_signal(claim):
    """Batch normalisation gives variance 1 however small the weights are."""
    worst = trial(batch_moments, weight_scale=0.01)
    claim.usually(worst["variance_error"] < UNIT_VARIANCE, share=NEARLY_ALL)


def test_batch_norm_forgives_the_initialisation(claim):
    """With batch normalisation, weights ten times too small or too large train far better."""
    claim.usually(gain_from_batch_norm(weight_scale=0.1) > FAR, share=MOST, label="too small")
    claim.usually(gain_from_batch_norm(weight_scale=10) > FAR, share=MOST, label="too large")


def test_batch_norm_widens_the_range_of_step_sizes(claim):
    """Batch normalisation trains at the usual step size, and also at one ten times bigger."""
    # "Trains" is 90% accuracy. The plain network must fail at the big step, or nothing is wider.
    with_norm = [trial(train_deep, norm="batch", step=step) > 0.9 for step in (0.1, 1.0)]
    claim.usually(with_norm[0] & with_norm[1], share=MOST, label="trains at 0.1 and at 1")
    claim.usually(gain_from_batch_norm(step=1.0) > FAR, share=MOST, label="far better at 1")


def test_layer_norm_works_with_small_batches(claim):
    """With batches of 2, layer normalisation trains far better than batch normalisation."""
    layer, batch = (
        trial(train_deep, norm=norm, batch=2, step=0.01, steps=600) for norm in ("layer", "batch")
    )
    claim.usually(layer - batch > FAR, share=MOST)


def test_layer_norm_treats_each_example_alone(claim):
    """Batch mates and sequence length change batch normalisation's output, but not layer's."""
    layer, batch = trial(change_company, norm="layer"), trial(change_company, norm="batch")
    for change in ("batch_mates", "length"):
        alone = (layer[change] < ROUNDING) & (batch[change] > ROUNDING)
        claim.usually(alone, share=NEARLY_ALL, label=change.replace("_", " "))


def test_unequal_scales_hurt(claim):
    """Inputs on very different scales worsen the conditioning, and training with it."""
    raw, scaled = trial(train_wine, standardise=False), trial(train_wine, standardise=True)
    # Condition numbers are read in orders of magnitude, so "worse" is at least one.
    worse = (raw["condition_number"] / scaled["condition_number"]).log()
    claim.greater(worse, log(10), label="conditioning")
    claim.usually(scaled["accuracy"] > raw["accuracy"], share=MOST, max_seeds=500, label="training")
