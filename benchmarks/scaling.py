"""One claim of 64 trials that each SLEEP: this measures scheduling, not cores.

python benchmarks/scaling.py [SECONDS]    of each trial; 1 by default
"""

import sys

from distributed import LocalCluster
from scratch import evidence, project, timed

SOURCE = """
import time
import numpy as np
from pytest_claims import trial

def sleeps(*, seed):
    time.sleep(%s)
    return np.random.normal() + (-1) ** seed * 10

def test_it(claim):
    claim.greater(trial(sleeps), 0, max_seeds=64)  # on the boundary, so it takes its whole budget
"""


CALLS = """
import time
from pytest_claims import sampled_from, trial

def answers(*, question):
    time.sleep(0.25)
    return question % 3 > 0

def test_it(claim):
    claim.measure(trial(answers, question=sampled_from(range(64), ahead=16)))
"""


def main() -> None:
    with project(SOURCE % float([*sys.argv, 1][1])) as folder:
        serial = timed(folder).seconds
        expected = evidence(folder)
        assert [len(values) for _, values in expected.values()] == [64]
        print(f"| Workers | Seconds | Speed-up |\n|---|--:|--:|\n| no xdist | {serial:.1f} | 1.0 |")

        def row(name: str, *args: str) -> None:
            seconds = timed(folder, *args).seconds
            assert evidence(folder) == expected
            print(f"| {name} | {seconds:.1f} | {serial / seconds:.1f} |", flush=True)

        for workers in (1, 4, 8):
            row(f"`-n {workers}`", "-n", str(workers))
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with LocalCluster(n_workers=4, **options) as cluster:
            row("4 Dask workers", f"--claims-dask={cluster.scheduler_address}")
    with project(CALLS) as folder:
        print(f"64 calls with ahead=16 and no xdist: {timed(folder).seconds:.1f} s")


if __name__ == "__main__":
    main()
