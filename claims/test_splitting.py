"""Splitting the data"""

from pytest_claims import trial
from trainlab.splitting import (
    WINE_TEST_SIZE,
    choose_model,
    estimate_accuracy,
    forecast_walk,
    standardise_wine,
)

# These effects are small beside the noise between seeds, and the trials take milliseconds.
SEEDS = 3000

optimism = trial(choose_model)


def test_choosing_on_the_test_set_is_optimistic(claim):
    """Choosing a model on the test set makes its test score optimistic."""
    # By more than one of the 100 test images, the least that such a score can show.
    claim.greater(optimism["on_test"], 0, by=0.01, resolution=0.01, max_seeds=SEEDS)


def test_choosing_on_a_validation_set_is_not(claim):
    """Choosing a model on a validation set leaves its test score honest."""
    # The same line, one test image.
    claim.equal(optimism["on_validation"], 0, within=0.01, resolution=0.01, max_seeds=SEEDS)


def test_cross_validation_estimates_better(claim):
    """With 100 examples, cross-validation misses the true accuracy by less than a single split."""
    miss = trial(estimate_accuracy)
    # The statement gives a direction and no size.
    claim.less(miss["cross_validation"], miss["single_split"], resolution=0.01, max_seeds=SEEDS)


def test_leaking_the_mean_and_variance_does_not_show_on_wine(claim):
    """On wine, taking the mean and variance from all the data moves accuracy by under a point."""
    leaky, sound = trial(standardise_wine, leak=True), trial(standardise_wine, leak=False)
    # A point is about half of one of the 54 test wines.
    claim.equal(leaky, sound, within=0.01, resolution=1 / WINE_TEST_SIZE, max_seeds=SEEDS)


def test_shuffling_time_is_optimistic(claim):
    """On data in time, a shuffled split promises a smaller error than the future brings."""
    error = trial(forecast_walk)
    # Errors compare as ratios. The statement gives a direction and no size.
    claim.greater(error["future"].log(), error["shuffled"].log())
