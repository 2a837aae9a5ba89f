"""The plugin's own cost: for each trial, for each claim, for the reports, and with no claims.

Give the record of a full run of the lesson to time its reports too.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from scratch import BARE, project, record, timed

TRIALS = """
{imports}
from pytest_claims import trial

def instant(*, seed):
    return seed

def test_it(claim):
    claim.measure(trial(instant), seeds=2000)
"""

CLAIMS = """
import numpy as np
import pytest
from pytest_claims import trial

def normal(*, seed, n):
    return np.random.normal(1.5)

@pytest.mark.parametrize("n", range({count}))
def test_it(claim, n):
    claim.greater(trial(normal, n=n), 0)
"""


def per_trial() -> None:
    for imports in ("", "import torch, sklearn.linear_model"):
        for mode in ((), ("-n", "2")):
            with project(TRIALS.format(imports=imports)) as folder:
                timed(folder, *mode)
                (check,) = record(folder)["claims"][0]["checks"]
                cost = 1000 * check["seconds"] / len(check["seeds"])
                print(f"{cost:.2f} ms a trial  {' '.join(mode)}  {imports}")


def per_claim() -> None:
    for count in (1, 50, 500):
        with project(CLAIMS.format(count=count)) as folder:
            run = timed(folder)
            trials = record(folder)["run"]["trials"]["computed"]
            print(f"{count} claims, {trials} trials: {run.seconds:.1f} s, {run.megabytes:.0f} MB")
            redraw(folder / "claims-report" / "report.json")


def redraw(path: Path) -> None:
    with project("") as out:
        started = time.perf_counter()
        command = [Path(sys.executable).with_name("pytest-claims"), "report", path, "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        seconds, size = time.perf_counter() - started, (out / "report.html").stat().st_size
        print(f"    its reports: {seconds:.2f} s, page {size / 1e6:.2f} MB")


def without_claims() -> None:
    without = BARE | {"PYTEST_PLUGINS": "xdist.plugin"}
    with project("def test_it():\n    pass\n") as folder:
        added = [
            timed(folder).seconds - timed(folder, variables=without).seconds for _ in range(40)
        ]
    print(f"no claims: the plugin adds {1000 * statistics.median(added):.0f} ms")


if __name__ == "__main__":
    per_trial()
    per_claim()
    without_claims()
    for name in sys.argv[1:]:
        print(name)
        redraw(Path(name))
