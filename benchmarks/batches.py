"""The time to measure 256 seeds of examples/batched, singly and in batches, with the repeat."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "examples" / "batched"))

from network import DEVICE, train_many, train_one

from pytest_claims import SEEDS, Session, trial


def measured(quantity, seeds):
    with Session(seed=1) as session:
        started = time.perf_counter()
        size = session.claim("Its accuracy.").measure(quantity, seeds=seeds)
        assert size.verified
        return time.perf_counter() - started, size.values


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    measured(trial(train_many, seeds=SEEDS(2), rate=0.1), 2)  # the imports, here and in the server
    singly, values = measured(trial(train_one, rate=0.3), 256)
    print(f"singly on {DEVICE}: {singly:.1f} s")
    for size in (16, 32, 64):
        seconds, batched = measured(trial(train_many, seeds=SEEDS(size), rate=0.3), 256)
        same = sum(a == b for a, b in zip(values, batched, strict=True))
        print(f"SEEDS({size}): {seconds:.1f} s, {singly / seconds:.1f} times sooner, {same} equal")
