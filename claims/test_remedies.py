"""More data against the other remedies"""

import pytest

from pytest_claims import across, trial
from trainlab.real_data import DATA_SETS
from trainlab.remedies import PER_CLASS, REMEDIES, train_on, tune_remedy

from .margins import DIGITS
from .settings import FOUR_DATA_SETS, on

pytestmark = pytest.mark.claim_order(4.5)

TUNED_ON_DIGITS = on("100 real digits, split by the seed; two hidden layers of 256.")


def doubled(data):
    return trial(train_on, data=data, per_class=2 * PER_CLASS).named("twice the data", unit="%")


def with_dropout(data):
    return trial(train_on, data=data, dropout=0.5).named("dropout", unit="%")


def tuned(remedy, data="digits"):
    return trial(tune_remedy, data=data, remedy=remedy).named(remedy, unit="%")


def on_all(side):
    return across({data: side(data) for data in DATA_SETS})


@FOUR_DATA_SETS
@pytest.mark.slow
@pytest.mark.cites("most effective remedy")
def test_more_data_beats_dropout_across_data_sets(claim):
    """Across four data sets, twice the data gains more accuracy than dropout 0.5."""
    # A ranking, so there is no margin.
    claim.greater(on_all(doubled), on_all(with_dropout), max_seeds=500)


@FOUR_DATA_SETS
@pytest.mark.slow
def test_how_far_more_data_leads_on_each_data_set(claim):
    """The lead of twice the data over dropout 0.5, on each data set and across them."""
    leads = {data: doubled(data) - with_dropout(data) for data in DATA_SETS}
    lines = {"twice the data over dropout": leads, "no lead": 0}
    claim.curve(lines, seeds=60, x="data set", y="lead in accuracy", label="lead by data set")
    for data in DATA_SETS:
        claim.measure(doubled(data), with_dropout(data), seeds=60, label=f"lead on {data}")
    claim.measure(on_all(doubled), on_all(with_dropout), seeds=60, label="lead on all four")


@TUNED_ON_DIGITS
@pytest.mark.slow
@pytest.mark.cites("most effective remedy")
def test_more_data_beats_every_tuned_remedy(claim):
    """Twice the data beats each of the other four remedies, tuned on validation data."""
    more_data, *others = REMEDIES
    claim.greater(tuned(more_data), {remedy: tuned(remedy) for remedy in others}, **DIGITS)


@TUNED_ON_DIGITS
@pytest.mark.slow
def test_how_each_remedy_compares_with_each_other(claim):
    """The lead of each row's remedy over each column's, all tuned on validation data."""
    everything = [*REMEDIES, "none"]
    leads = {
        remedy: {other: tuned(remedy) - tuned(other) for other in everything[place:]}
        for place, remedy in enumerate(REMEDIES, 1)
    }
    claim.table(leads, seeds=30, best=None, label="remedy against remedy")


@FOUR_DATA_SETS
@pytest.mark.slow
def test_what_each_tuned_remedy_gains(claim):
    """What each remedy gains over none, tuned on validation data."""
    gains = {
        remedy: {data: tuned(remedy, data) - tuned("none", data) for data in DATA_SETS}
        for remedy in REMEDIES
    }
    claim.table(gains, seeds=30, overall="mean", label="tuned remedies")
