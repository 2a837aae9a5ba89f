"""A small network, 32 seeds at a time"""

from network import train_many

from pytest_claims import SEEDS, trial

quick = trial(train_many, seeds=SEEDS(32), rate=0.3).named("step 0.3", unit="%")
slow = trial(train_many, seeds=SEEDS(32), rate=0.01).named("step 0.01")


def test_a_larger_step_gets_further(claim):
    """In 200 steps, a step size of 0.3 gains over 2 points on one of 0.01."""
    # On 500 test images, 2 points is about the standard error of one run's accuracy.
    claim.greater(quick, slow, by=0.02, resolution=1 / 500)
    claim.measure(quick, seeds=256, label="accuracy")
