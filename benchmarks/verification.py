"""What the repeat costs a project without torch, and the memory of a worker's process tree.

python benchmarks/verification.py            the time of the first verification and of later ones
python benchmarks/verification.py ARGS...    the peak memory of `pytest ARGS...` in this repository
"""

import statistics
import sys
import time

import psutil
from scratch import ROOT, project, record, start, timed

SOURCE = """
import numpy as np
import pytest
from pytest_claims import trial

def score(*, seed, level):
    return level + np.random.normal()

@pytest.mark.parametrize("level", range(100, 141))
def test_it(claim, level):
    claim.greater(trial(score, level=level), 0)
"""


def claim_seconds(*args: str) -> tuple[float, float]:
    """Of the first claim, and the mean of the later ones; each the median of five runs."""
    runs = []
    with project(SOURCE) as folder:
        for _ in range(5):
            assert timed(folder, *args).code == 0
            first, *later = (claim["seconds"] for claim in record(folder)["claims"])
            runs.append((first, statistics.mean(later)))
    first, later = map(statistics.median, zip(*runs, strict=True))
    return first, later


def report_times() -> None:
    off = claim_seconds("-o", "claims_verify=false")
    for name, args in {"fork": (), "new interpreter": ("-o", "claims_fork=false")}.items():
        first, later = (on - without for on, without in zip(claim_seconds(*args), off, strict=True))
        print(f"{name}: the first adds {first:.2f} s, and each later one {later * 1000:.0f} ms")


def megabytes(worker: psutil.Process) -> float:
    """Proportional set sizes, so that pages which a fork shares with its parent count once."""
    try:
        return sum(p.memory_full_info().pss for p in [worker, *worker.children(True)]) / 2**20
    except psutil.Error:  # one of them has just ended
        return 0


def report_memory(args: list[str]) -> None:
    run, peak = start(ROOT, *args, variables={}), 0.0
    controller = psutil.Process(run.pid)
    while run.poll() is None:
        peak = max([peak, *map(megabytes, controller.children())])
        time.sleep(1)
    print(f"A worker with its children: {peak:.0f} MB at most")


if __name__ == "__main__":
    report_memory(sys.argv[1:]) if sys.argv[1:] else report_times()
