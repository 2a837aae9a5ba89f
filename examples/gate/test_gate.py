"""Pull requests"""

from model import evaluate

from pytest_claims import trial

accuracy = trial(evaluate).named("accuracy", unit="%")


def test_no_worse_than_main(claim):
    """This change costs at most half a point of accuracy."""
    # We would give up half a point for simpler or quicker code, and no more.
    # If the change broke one run in ten, 66 seeds would show one, 999 times in 1,000.
    before = accuracy.at("main")
    claim.greater(accuracy, before, by=-0.005, resolution=1 / 500, min_seeds=66, max_seeds=200)
