"""Times the import of a test file that calls `trial` 500 times, in CPU seconds.

Each call notes what its experiment reads, so the cases give the experiments large things to read.
"""

import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

TRIALS = 500
FILES = 20_000
LARGE_FILE_BYTES = 2**30

MODEL = """
import numpy as np

OPTIONS = {f"option {number}": number for number in range(50)}
ROWS = [{"text": f"row {number}", "label": number % 2} for number in range(100_000)]
PIXELS = np.ones((10_000, 784))

def plain(*, seed, number, data=None):
    return OPTIONS["option 1"] + np.random.default_rng(seed).normal()

def large(*, seed, number):
    return len(ROWS) + PIXELS.mean() + plain(seed=seed, number=number)
"""

CASES = {
    "a small configuration": "model.plain",
    "100,000 rows and an array of 60 MB": "model.large",
    f"a folder of {FILES:,} files": "model.plain, data=Path('images')",
    "a file of 1 GB": "model.plain, data=Path('weights')",
}


def lay_out() -> None:
    Path("model.py").write_text(MODEL)
    Path("images").mkdir()
    for number in range(FILES):
        Path("images", f"{number}.png").write_text("pixels")
    with open("weights", "wb") as weights:
        weights.truncate(LARGE_FILE_BYTES)
    for position, call in enumerate(CASES.values()):
        Path(f"case_{position}.py").write_text(
            "from pathlib import Path\nimport model\nfrom pytest_claims import trial\n"
            f"QUANTITIES = [trial({call}, number=number) for number in range({TRIALS})]\n"
        )
    time.sleep(2)  # the digest of a file that has just been written is not remembered


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.path.insert(0, folder)
        lay_out()
        importlib.import_module("model")
        importlib.import_module("pytest_claims.quantities.quantity")
        for position, name in enumerate(CASES):
            started = time.process_time()
            importlib.import_module(f"case_{position}")
            print(f"{name}: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
