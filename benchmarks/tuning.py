"""How often tuning and then comparing supports a gain that is not there.

In each study, 12 candidates and a baseline are all the same noise, so any support is wrong. The
naive way takes the best candidate on five seeds, and compares it with the baseline on those seeds.
`best_of` chooses on five seeds, and the check reads five others.

    python benchmarks/tuning.py [studies]
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir

from pytest_claims import Check, Claim, Session, best_of, recorded, trial

STUDIES = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
ALPHA = 0.05
SEEDS = 5
CANDIDATES = range(12)
BASELINE = -1  # stands where a candidate's number does


def score(seed: int, study: int, candidate: int) -> float:
    return random.Random(f"{study} {candidate} {seed}").gauss(0, 1)


def naive(claim: Claim, study: int) -> Check:
    def total_on_the_seeds_of_the_check(candidate: int) -> float:
        return sum(score(seed, study, candidate) for seed in range(SEEDS))  # those of block 0

    winner = max(CANDIDATES, key=total_on_the_seeds_of_the_check)
    ours = trial(score, study=study, candidate=winner).local()
    baseline = trial(score, study=study, candidate=BASELINE).local()
    return claim.greater(ours, baseline, seeds=SEEDS, alpha=ALPHA)


def best_of_trials(claim: Claim, study: int) -> Check:
    candidates = {n: trial(score, study=study, candidate=n).local() for n in CANDIDATES}
    baseline = trial(score, study=study, candidate=BASELINE).local()
    return claim.greater(best_of(candidates, seeds=SEEDS), baseline, seeds=SEEDS, alpha=ALPHA)


def best_of_recorded_runs(claim: Claim, study: int) -> Check:
    seeds = range(2 * SEEDS)
    columns = {str(n): [score(seed, study, n) for seed in seeds] for n in [*CANDIDATES, BASELINE]}
    runs = recorded({"seed": seeds, **columns}, by="seed")
    tuned = best_of({n: runs[str(n)] for n in CANDIDATES}, seeds=SEEDS)
    return claim.greater(tuned, runs[str(BASELINE)], alpha=ALPHA)


def count_supported(way: Callable[[Claim, int], Check]) -> int:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Session(seed=0) as session:
        checks = [way(session.claim(f"Study {study}."), study) for study in range(STUDIES)]
    assert all(check.size == SEEDS for check in checks)
    return sum(check.verdict == "supported" for check in checks)


if __name__ == "__main__":
    for way in (naive, best_of_trials, best_of_recorded_runs):
        started = time.process_time()
        wrong = count_supported(way)
        seconds = time.process_time() - started
        print(
            f"{way.__name__}: wrong support in {wrong:,} of {STUDIES:,} studies "
            f"({wrong / STUDIES:.1%}) at alpha {ALPHA}, {seconds:.0f} s of CPU"
        )
