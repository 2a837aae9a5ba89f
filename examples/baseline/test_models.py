"""Our model"""

from models import TEST_SIZE, accuracy

from pytest_claims import trial

ours = trial(accuracy, model="ours")
baseline = trial(accuracy, model="baseline")


def test_ours_beats_the_baseline(claim):
    """Our model beats the baseline by more than 5 points."""
    # For less than 5 points we would ship the baseline, which is far cheaper to run.
    claim.greater(ours, baseline, by=0.05, resolution=1 / TEST_SIZE)


def test_ours_is_reliable(claim):
    """Our model reaches 90% on more than three splits in four."""
    claim.usually(ours > 0.9, share=0.75)
