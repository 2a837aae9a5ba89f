"""Pull requests"""

from model import evaluate

from pytest_claims import trial

accuracy = trial(evaluate).named("accuracy", unit="%")


def test_no_worse_than_main(claim):
    """This change costs at most half a point of accuracy."""
    # We would give up half a point for simpler or quicker code, and no more.
    claim.greater(accuracy, accuracy.at("main"), by=-0.005)
