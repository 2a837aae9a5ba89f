"""Results"""

import pytest
from models import DATA, NEIGHBOURS, accuracy, accuracy_by_k

from pytest_claims import best_of, trial

SCALINGS = {"\N{GREEK SMALL LETTER SIGMA} = 1": "standard", "range 1": "range", "raw": "raw"}


def knn(data, scaling, k=NEIGHBOURS):
    return trial(accuracy, data=data, scaling=scaling, k=k).named(scaling, unit="%")


def tuned(scaling):
    candidates = {k: knn("wine", scaling, k) for k in (1, 5, 15)}
    return best_of(candidates, seeds=10, label=f"{scaling} k")


@pytest.mark.cites("gains over 10 points")
def test_scaling_helps_on_wine(claim):
    """On wine, with k tuned for each side, scaling gains over 10 points of accuracy."""
    scaled, raw = tuned("standard"), tuned("raw")
    claim.greater(scaled, raw, by=0.10)  # a tenth of the test set is a gain that anyone would want
    claim.measure(scaled, raw, seeds=30, label="gain")


@pytest.mark.cites("for each number of neighbours")
def test_the_curve(claim):
    """The accuracy on wine, by the number of neighbours."""
    lines = {
        name: trial(accuracy_by_k, data="wine", scaling=scaling).named("accuracy", unit="%")
        for name, scaling in SCALINGS.items()
    }
    claim.curve(lines, seeds=10, x="neighbours $k$", log_x=True, label="neighbours")


@pytest.mark.cites("three data sets")
def test_the_table(claim):
    """The accuracy with and without scaling."""
    cells = {
        name: {data: knn(data, scaling) for data in ("wine", "breast cancer", "iris")}
        for name, scaling in SCALINGS.items()
    }
    claim.table(
        cells, seeds=10, caption=f"Accuracy with {NEIGHBOURS} neighbours.", label="accuracy"
    )


@pytest.mark.cites("over seven data sets")
def test_the_ranking(claim):
    """How the scalings rank over all data sets."""
    cells = {
        name: {data: knn(data, scaling) for data in DATA} for name, scaling in SCALINGS.items()
    }
    claim.table(cells, seeds=10, overall="rank", label="ranks")
