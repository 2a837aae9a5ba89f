"""Training"""

from math import log

from pytest_claims import command, trial

train = command(
    "python train.py --seed {seed} --momentum {momentum} --out {folder}", "metrics.json"
)


def loss(momentum):
    return trial(train, momentum=momentum)["loss"].log().named(f"loss at momentum {momentum}")


def test_momentum_helps(claim):
    """Momentum more than halves the test loss."""
    claim.less(loss(0.9), loss(0), by=log(2))
