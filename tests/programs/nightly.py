"""The claims of the history in data/history-df956ee. On its third night, RUNS were 0.5 lower."""

import random

from pytest_claims import recorded, trial

RUNS = [0.91, 0.93, 0.92, 0.94, 0.90]


def score(*, seed, level):
    return random.Random(f"{seed} {level}").gauss(level, 0.1)


ours = trial(score, level=3).named("ours")
base = trial(score, level=2).named("base")


def test_ahead(claim):
    """Ours is ahead."""
    claim.greater(ours, base, by=0.5)
    claim.usually(ours > base, share=0.5)


def test_recorded(claim):
    """The recorded accuracy is over 80%."""
    claim.greater(recorded({"acc": RUNS})["acc"].named("accuracy", unit="%"), 0.8)


def test_sizes(claim):
    """The scores."""
    claim.measure(ours, base, seeds=5)
    claim.table({"ours": {"score": ours}, "base": {"score": base}}, seeds=5, label="main")
