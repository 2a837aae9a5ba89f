"""How often the mean of score(seed + fold) is supported at its boundary, on blocks 0 and 1."""

import tempfile
from contextlib import chdir

import numpy as np

from pytest_claims import Session, trial

CHECKS, FOLDS = 500, 10


def cross_validate(*, seed: int, problem: int) -> float:
    return np.mean([np.random.default_rng([problem, seed + f]).normal() for f in range(FOLDS)])


if __name__ == "__main__":
    for block in (0, 1):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), Session(seed=block) as session:
            checks = (
                session.claim(f"Problem {n}.").greater(trial(cross_validate, problem=n).local(), 0)
                for n in range(CHECKS)
            )
            wrong = sum(check.verdict == "supported" for check in checks)
        print(f"block {block}: supported {wrong} times in {CHECKS}")
