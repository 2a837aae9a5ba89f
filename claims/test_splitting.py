"""Splitting the data"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.series import SERIES, forecast
from trainlab.splitting import (
    WINE_TEST_SIZE,
    choose_model,
    estimate_accuracy,
    forecast_walk,
    standardise_wine,
)

from .settings import LINEAR, RANDOM_WALK, WINE, on

pytestmark = pytest.mark.claim_order(1)

# These effects are small beside the noise between seeds, and the trials take milliseconds.
SEEDS = 3000

REAL_SERIES = on("Three real series; five nearest neighbours, which see the last eight values.")

walk = trial(forecast_walk)
future = walk["future"].log().named("error in the future")


def real_errors(series):
    errors = trial(forecast, series=series)
    return (
        errors["future"].log().named("error in the future"),
        errors["shuffled"].log().named("in a shuffled split"),
    )


def score_and_truth(chosen_on):
    model = trial(choose_model)
    return (
        model[f"score_on_{chosen_on}"].named("test score", unit="%"),
        model[f"truth_on_{chosen_on}"].named("true accuracy", unit="%"),
    )


@LINEAR
@pytest.mark.cites("the estimate is optimistic")
def test_choosing_on_the_test_set_is_optimistic(claim):
    """Choosing a model on the test set makes its test score optimistic."""
    # By more than one of the 100 test images, the least that such a score can show.
    claim.greater(*score_and_truth("test"), by=0.01, resolution=0.01, max_seeds=SEEDS)


@LINEAR
@pytest.mark.cites("used only once")
def test_choosing_on_a_validation_set_is_not(claim):
    """Choosing a model on a validation set leaves its test score honest."""
    # The same line, one test image.
    claim.equal(*score_and_truth("validation"), within=0.01, resolution=0.01, max_seeds=SEEDS)


@LINEAR
@pytest.mark.claim_beyond("The lesson advises cross-validation, and compares it with nothing.")
@pytest.mark.cites("cross-validation is used")
def test_cross_validation_estimates_better(claim):
    """With 100 examples, cross-validation misses the true accuracy by less than a single split."""
    miss = trial(estimate_accuracy)
    folds = miss["cross_validation"].named("cross-validation's miss", unit="% points")
    single = miss["single_split"].named("a single split's", unit="% points")
    # The statement gives a direction and no size.
    claim.less(folds, single, resolution=0.01, max_seeds=SEEDS)


@WINE
@pytest.mark.claim_beyond("The lesson warns against this leak. Finding no harm is no support.")
@pytest.mark.cites("before any normalisation")
def test_leaking_the_mean_and_variance_does_not_show_on_wine(claim):
    """On wine, taking the mean and variance from all the data moves accuracy by under a point."""
    leaky = trial(standardise_wine, leak=True).named("with the leak", unit="%")
    sound = trial(standardise_wine, leak=False).named("without", unit="%")
    # A point is about half of one of the 54 test wines.
    claim.equal(leaky, sound, within=0.01, resolution=1 / WINE_TEST_SIZE, max_seeds=SEEDS)


@REAL_SERIES
@pytest.mark.cites("not mixed in")
def test_shuffling_time_is_optimistic(claim):
    """On data in time, a shuffled split promises a smaller error than the future brings."""
    # Errors compare as ratios. The statement gives a direction and no size.
    for series in SERIES:
        claim.greater(*real_errors(series), max_seeds=SEEDS, label=series)


# A walk that is predicted from its index alone must be easier between known points than after them.
@RANDOM_WALK
@pytest.mark.claim_identity
@pytest.mark.cites("test must come after")
def test_splitting_by_time_comes_nearer(claim):
    """On data in time, a later test usually comes nearer the future's error than a shuffled one."""
    # That it is right on average would follow from symmetry alone, so this compares run by run.
    by_time, shuffled = (
        abs((walk[split] / walk["future"]).log()).named(f"miss of the {name} test", unit="")
        for split, name in (("by_time", "later"), ("shuffled", "shuffled"))
    )
    claim.usually(by_time < shuffled, share=0.5, max_seeds=SEEDS)


@REAL_SERIES
@pytest.mark.slow
def test_how_optimistic_a_shuffled_split_is(claim):
    """The future's error, as a multiple of what a shuffled split promises."""
    for series in SERIES:
        claim.measure(*real_errors(series), seeds=500, label=f"shuffled {series}")


@RANDOM_WALK
@pytest.mark.slow
def test_how_far_each_split_in_time_is_off(claim):
    """How optimistic a shuffled split is, and how often a later test is right within a quarter."""
    claim.measure(future, walk["shuffled"].log().named("promised"), seeds=500, label="shuffled")
    is_near = abs((walk["by_time"] / walk["future"]).log()) < log(1.25)
    claim.measure(is_near.named("within a quarter"), seeds=500, label="later test is near")
