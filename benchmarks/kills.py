"""Parallel runs with one xdist worker killed at a random moment. Exits 1 if any goes wrong.

The moment is after the first worker has collected. Earlier, xdist may be starting the worker, and
then gives up with an internal error and no claim run.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from scratch import evidence, project, record, start

SOURCE = """
import time
import numpy as np
import pytest
from pytest_claims import trial

def sleeps(*, seed, group):
    time.sleep(0.04)
    return np.random.normal(1.5)

@pytest.mark.parametrize("group", range(3))
@pytest.mark.parametrize("margin", [0, 0.5, 3, 1.5])
def test_it(claim, group, margin):
    claim.greater(trial(sleeps, group=group), 0, by=margin, max_seeds=30)
"""


def kill_a_worker(controller: int, rng: random.Random) -> bool:
    with suppress(psutil.Error, IndexError):
        children = psutil.Process(controller).children()
        rng.choice([child for child in children if "-u" in child.cmdline()]).kill()
        return True
    return False


def begun(folder: Path) -> subprocess.Popen[bytes]:
    report = folder / "claims-report" / "report.json"
    report.unlink(missing_ok=True)
    process = start(folder, "-n", "2")
    while process.poll() is None and not report.exists():
        time.sleep(0.01)
    return process


def disturbed(folder: Path, expected: dict, moment: float, rng: random.Random) -> str:
    process = begun(folder)
    time.sleep(moment)
    killed = kill_a_worker(process.pid, rng)
    try:
        code = process.wait(timeout=60)
    except subprocess.TimeoutExpired:
        process.kill()
        return "WRONG: hung"
    if not killed:
        return "missed"
    found = evidence(folder)
    if found.keys() != expected.keys() or not record(folder)["run"]["complete"]:
        return f"WRONG: lost a claim (killed at {moment:.2f} s, exit code {code})"
    differing = [found[name][0] for name in expected if found[name] != expected[name]]
    if differing not in ([], ["error"]):
        return f"WRONG: other verdicts {differing}"
    return "one claim is an error, the rest equal" if differing else "all claims equal"


def main() -> int:
    runs, rng = int(sys.argv[1]) if sys.argv[1:] else 50, random.Random(0)
    outcomes: Counter[str] = Counter()
    with project(SOURCE) as folder:
        process = begun(folder)
        started = time.monotonic()
        process.wait()
        seconds = time.monotonic() - started
        expected = evidence(folder)
        while outcomes.total() - outcomes["missed"] < runs:
            outcomes[disturbed(folder, expected, rng.uniform(0, seconds), rng)] += 1
    for outcome, count in outcomes.most_common():
        print(count, outcome)
    return any(outcome.startswith("WRONG") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
