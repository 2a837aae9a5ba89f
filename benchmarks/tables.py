"""The time to decide a claim on a CSV file of examples and to write its reports."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CLAIM = """
from pytest_claims import Session, recorded

examples = recorded("examples.csv", by="example")
with Session(report="out") as session:
    check = session.claim("Ours is right more often.").greater(examples["ours"], examples["base"])
print(f"read and decided in {check.seconds:.1f} s")
assert session.record.passed
"""

for count in (100_000, 1_000_000):
    rng = np.random.default_rng(0)
    right = (rng.random((count, 2)) < [0.82, 0.8]).astype(int).tolist()
    with tempfile.TemporaryDirectory() as name:
        lines = (f"q{n},{ours},{base}" for n, (ours, base) in enumerate(right))
        Path(name, "examples.csv").write_text("\n".join(["example,ours,base", *lines]))
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", CLAIM], cwd=name, check=True)
        seconds, page = time.perf_counter() - started, Path(name, "out/report.html").stat().st_size
    print(f"{count:,} examples: {seconds:.1f} s in all, page {page / 1e6:.2f} MB")
