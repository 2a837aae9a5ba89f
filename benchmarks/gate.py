"""How often a gate passes a change that collapses one run in ten, over 1,000 seed blocks."""

import random

from pytest_claims import Session, trial

BLOCKS = 1000


def before(*, seed):
    return 0.8 + 0.02 * random.Random(seed).random()


def after(*, seed):
    """The runs that don't collapse differ a little, so that no two values tie."""
    rng = random.Random(f"{seed} after")
    return 0.2 if rng.random() < 0.1 else before(seed=seed) + rng.gauss(0, 0.0005)


sides = trial(after).local(), trial(before).local()  # which saves the forks, and changes no value
passed = 0
for block in range(1, BLOCKS + 1):
    with Session(seed=block) as session:
        check = session.claim("It costs at most half a point.").greater(*sides, by=-0.005)
    passed += check.verdict == "supported"
print(f"{passed} of {BLOCKS:,} passed")
