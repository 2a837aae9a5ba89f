"""What a curve adds to its trials in time and in size, and how that grows with its points.

Each figure compares two scripts in new interpreters. Both run the same trials, or read the same
log, and write their reports. One measures only the last point of each line. The other makes a
labelled curve, and so also draws its picture for the page, its PDF and its SVG.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

LINES = 4
SEEDS = 10
REPEATS = int(sys.argv[1]) if len(sys.argv) > 1 else 3  # of each script. The quickest counts.

ON_TRIALS = """
import numpy as np
from pytest_claims import Session, trial

def losses(*, seed, speed):
    noise = np.random.default_rng([seed, speed]).normal(0, 0.02, {points})
    return np.exp(-speed * np.linspace(0, 1, {points})) + noise

lines = {{f"speed {{speed}}": trial(losses, speed=speed) for speed in range(1, {lines} + 1)}}
with Session(report="out") as session:
    claim = session.claim("The loss falls.")
    if {is_curve}:
        claim.curve(lines, seeds={seeds}, x="step", label="training")
    else:
        for line in lines.values():
            claim.measure(line[-1], seeds={seeds})
"""

ON_A_LOG = """
from pytest_claims import Session, recorded

log = recorded("log.csv")
runs = {{f"speed {{speed}}": log.where(speed=speed) for speed in range(1, {lines} + 1)}}
with Session(report="out") as session:
    claim = session.claim("The loss falls.")
    if {is_curve}:
        claim.curve({{name: own["loss"] for name, own in runs.items()}}, x="step", label="training")
    else:
        for own in runs.values():
            claim.measure(own.last("step")["loss"])
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    record_bytes: int
    page_bytes: int
    errors: str  # what the script wrote to stderr


def write_log(path: Path, points: int) -> None:
    rng = np.random.default_rng(0)
    rows = ["speed,seed,step,loss"]
    for speed in range(1, LINES + 1):
        for seed in range(SEEDS):
            losses = np.exp(-speed * np.linspace(0, 1, points)) + rng.normal(0, 0.02, points)
            rows += [f"{speed},{seed},{step},{loss}" for step, loss in enumerate(losses)]
    path.write_text("\n".join(rows))


def cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_once(folder: Path) -> Cost:
    started, cpu_before = time.perf_counter(), cpu_seconds_of_children()
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as in an installed package
    command = [sys.executable, "script.py"]
    finished = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    return Cost(
        seconds=time.perf_counter() - started,
        cpu_seconds=cpu_seconds_of_children() - cpu_before,
        record_bytes=(folder / "out/report.json").stat().st_size,
        page_bytes=(folder / "out/report.html").stat().st_size,
        errors=finished.stderr,
    )


def cost_of(script: str, points: int, is_curve: bool) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = script.format(points=points, lines=LINES, seeds=SEEDS, is_curve=is_curve)
        (folder / "script.py").write_text(code)
        if script == ON_A_LOG:
            write_log(folder / "log.csv", points)
        return min(run_once(folder) for _ in range(REPEATS))


print(f"{LINES} lines on {SEEDS} seeds")
for source, script in ("trials", ON_TRIALS), ("a log", ON_A_LOG):
    for points in (1_000, 3_000, 10_000):
        plain, curve = cost_of(script, points, False), cost_of(script, points, True)
        assert not plain.errors + curve.errors, plain.errors + curve.errors
        print(
            f"{source}, {points:,} points: adds {curve.seconds - plain.seconds:.2f} s "
            f"({curve.cpu_seconds - plain.cpu_seconds:.2f} s of CPU), "
            f"{(curve.record_bytes - plain.record_bytes) / 1e6:.2f} MB to the record and "
            f"{(curve.page_bytes - plain.page_bytes) / 1e6:.2f} MB to the page"
        )
    refused = cost_of(script, 10_001, True)
    assert "at most 10,000 points" in refused.errors, refused.errors
    print(
        f"{source}, 10,001 points: refused, and the whole script takes {refused.seconds:.2f} s "
        f"({refused.cpu_seconds:.2f} s of CPU)"
    )
