"""From records of the lesson: how well each run used its workers, and the risk to its budgets.

python benchmarks/lesson.py RECORD...
"""

import sys
from pathlib import Path

import numpy as np

from pytest_claims.history.budgets import risk_of_running_out
from pytest_claims.record import Check
from pytest_claims.record.files import load

RESAMPLES = 5000


def main() -> None:
    checks: dict[str, Check] = {}
    values: dict[str, dict[int, float]] = {}
    for name in sys.argv[1:]:
        record = load(Path(name))
        run, trials = record.run, record.run.trials
        of_record = [check for claim in record.claims for check in claim.checks]
        seeds = sum(len(check.seeds) for check in of_record)
        print(
            f"block {run.seed}: {'passed' if record.passed else 'FAILED'}, {len(record.claims)} "
            f"claims, {seeds} seeds, {trials.computed} trials, {trials.cpu_seconds:.0f} CPU s, "
            f"{trials.repeated} repeats, "
            f"{run.seconds:.0f} s, {run.seconds * run.workers / trials.cpu_seconds:.2f} of ideal"
        )
        for check in of_record:
            if check.rule:
                checks[key := check.key] = check
                values.setdefault(key, {}).update(zip(check.seeds, check.numbers, strict=False))
    risks = {
        key: risk_of_running_out(
            c.sequential_rule(), np.array(list(values[key].values())), c.max_seeds, RESAMPLES
        )
        for key, c in checks.items()
    }
    print(f"chance of an inconclusive check in a run: {sum(risks.values()):.2%}")
    print({key: share for key, share in risks.items() if share})


if __name__ == "__main__":
    main()
