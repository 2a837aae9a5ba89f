"""Splitting the data"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.splitting import (
    WINE_TEST_SIZE,
    choose_model,
    estimate_accuracy,
    forecast_walk,
    standardise_wine,
)

pytestmark = pytest.mark.claim_order(1)

# These effects are small beside the noise between seeds, and the trials take milliseconds.
SEEDS = 3000

walk = trial(forecast_walk)
future = walk["future"].log().named("error in the future")


def score_and_truth(chosen_on):
    model = trial(choose_model)
    return (
        model[f"score_on_{chosen_on}"].named("test score", unit="%"),
        model[f"truth_on_{chosen_on}"].named("true accuracy", unit="%"),
    )


def test_choosing_on_the_test_set_is_optimistic(claim):
    """Choosing a model on the test set makes its test score optimistic."""
    # By more than one of the 100 test images, the least that such a score can show.
    claim.greater(*score_and_truth("test"), by=0.01, resolution=0.01, max_seeds=SEEDS)


def test_choosing_on_a_validation_set_is_not(claim):
    """Choosing a model on a validation set leaves its test score honest."""
    # The same line, one test image.
    claim.equal(*score_and_truth("validation"), within=0.01, resolution=0.01, max_seeds=SEEDS)


@pytest.mark.claim_beyond("The lesson advises cross-validation, and compares it with nothing.")
def test_cross_validation_estimates_better(claim):
    """With 100 examples, cross-validation misses the true accuracy by less than a single split."""
    miss = trial(estimate_accuracy)
    folds = miss["cross_validation"].named("cross-validation's miss", unit="% points")
    single = miss["single_split"].named("a single split's", unit="% points")
    # The statement gives a direction and no size.
    claim.less(folds, single, resolution=0.01, max_seeds=SEEDS)


@pytest.mark.claim_beyond("The lesson warns against this leak. Finding no harm is no support.")
def test_leaking_the_mean_and_variance_does_not_show_on_wine(claim):
    """On wine, taking the mean and variance from all the data moves accuracy by under a point."""
    leaky = trial(standardise_wine, leak=True).named("with the leak", unit="%")
    sound = trial(standardise_wine, leak=False).named("without", unit="%")
    # A point is about half of one of the 54 test wines.
    claim.equal(leaky, sound, within=0.01, resolution=1 / WINE_TEST_SIZE, max_seeds=SEEDS)


def test_shuffling_time_is_optimistic(claim):
    """On data in time, a shuffled split promises a smaller error than the future brings."""
    # Errors compare as ratios. The statement gives a direction and no size.
    claim.greater(future, walk["shuffled"].log().named("in a shuffled split"))


def test_splitting_by_time_is_honest(claim):
    """On data in time, testing on what comes after the training data gives an honest error."""
    # An estimate of an error is honest if it is typically right to within a quarter.
    by_time = walk["by_time"].log().named("in a split by time")
    claim.equal(future, by_time, within=log(1.25), max_seeds=SEEDS)
