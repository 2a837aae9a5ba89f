"""Results"""

import pytest
from models import accuracy

from pytest_claims import trial


def scaled(data):
    return trial(accuracy, data=data, scale=True).named("scaled", unit="%")


def raw(data):
    return trial(accuracy, data=data, scale=False).named("raw", unit="%")


@pytest.mark.cites("gains over 10 points")
def test_scaling_helps_on_wine(claim):
    """On wine, scaling gains over 10 points of accuracy."""
    claim.greater(scaled("wine"), raw("wine"), by=0.10)
    claim.measure(scaled("wine"), raw("wine"), seeds=30, label="gain")


@pytest.mark.cites("wins on most splits")
def test_scaling_wins_on_most_splits(claim):
    """On the breast cancer data, scaling wins on most splits."""
    claim.usually(scaled("breast_cancer") > raw("breast_cancer"), share=0.5, max_seeds=500)


@pytest.mark.cites("three data sets")
def test_the_table(claim):
    """Accuracy with and without scaling."""
    names = ("wine", "breast_cancer", "iris")
    rows = {"scaled to \N{GREEK SMALL LETTER SIGMA} = 1": scaled, "raw": raw}
    cells = {row: {name: side(name) for name in names} for row, side in rows.items()}
    claim.table(cells, seeds=30, label="accuracy")
