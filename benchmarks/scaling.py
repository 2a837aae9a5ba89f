"""One claim of 64 trials that each SLEEP for a second: this measures scheduling, not cores."""

from distributed import LocalCluster
from scratch import evidence, project, timed

SOURCE = """
import time
import numpy as np
from pytest_claims import trial

def sleeps(*, seed):
    time.sleep(1)
    return np.random.normal() + (-1) ** seed * 10

def test_it(claim):
    claim.greater(trial(sleeps), 0)  # on the boundary, so it takes its whole budget
"""


def main() -> None:
    with project(SOURCE) as folder:
        serial = timed(folder).seconds
        expected = evidence(folder)
        assert [len(values) for _, values in expected.values()] == [64]
        print(f"| Workers | Seconds | Speed-up |\n|---|--:|--:|\n| no xdist | {serial:.1f} | 1.0 |")

        def row(name: str, *args: str) -> None:
            seconds = timed(folder, *args).seconds
            assert evidence(folder) == expected
            print(f"| {name} | {seconds:.1f} | {serial / seconds:.1f} |", flush=True)

        for workers in (1, 2, 4, 8, 16):
            row(f"`-n {workers}`", "-n", str(workers))
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with LocalCluster(n_workers=4, **options) as cluster:
            row("4 Dask workers", f"--claims-dask={cluster.scheduler_address}")


if __name__ == "__main__":
    main()
