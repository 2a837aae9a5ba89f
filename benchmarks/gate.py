"""How often a gate passes a change that collapses one run in ten, over 1,000 seed blocks."""

import random

from pytest_claims import Session, trial

BLOCKS = 1000


def before(*, seed):
    return 0.8 + 0.02 * random.Random(seed).random()


def after(*, seed, noise):
    rng = random.Random(f"{seed} after")
    return 0.2 if rng.random() < 0.1 else before(seed=seed) + rng.gauss(0, noise)


for noise, min_seeds in [(0, None), (0.0005, None), (0.0005, 66)]:
    passed = 0
    for block in range(1, BLOCKS + 1):
        with Session(seed=block, verify=False) as session:
            limits = {"min_seeds": min_seeds, "max_seeds": min_seeds}
            claim = session.claim("It costs at most half a point.")
            check = claim.greater(trial(after, noise=noise), trial(before), by=-0.005, **limits)
        passed += check.verdict == "supported"
    print(f"other runs differ by {noise}, min_seeds={min_seeds}: {passed} of {BLOCKS:,} passed")
