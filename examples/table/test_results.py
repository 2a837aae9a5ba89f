"""Last week's runs"""

from pytest_claims import recorded

runs = recorded("results.csv", by="seed")


def accuracy(model):
    return runs.where(model=model)["accuracy"].named(model, unit="%")


def test_ours_beats_the_baseline(claim):
    """Our model beats the baseline by more than a point."""
    claim.greater(accuracy("ours"), accuracy("baseline"), by=0.01, alpha=0.05)
