"""How time grows with seeds, examples and a global's size, and memory with that of results."""

from scratch import project, record, timed

START = """
import numpy as np
from pytest_claims import sampled_from, trial

def is_right(*, example, side):
    return example % 2 == side

def sides(example):
    return [trial(is_right, example=example, side=side) for side in (0, 1)]

def score(*, seed):
    return np.random.normal(0, 0.01) + (-1) ** seed  # on its boundary: it takes its whole budget
"""
SEEDS = {
    "greater": "claim.greater(trial(score), 0, max_seeds={})",
    "usually": "claim.usually(trial(score) > 0, share=0.5, max_seeds={})",
    "bounds": "claim.greater(trial(score), 0, bounds=(-2, 2), max_seeds={})",
    "examples": "claim.greater(*sides(sampled_from(range({}))))",
}
LARGE_RESULTS = """
def large(*, seed):
    return {"score": score(seed=seed), "weights": np.random.normal(size=1_900_000)}

def test_it(claim):
    claim.greater(trial(large)["score"], 0, max_seeds=%d)
"""
LARGE_GLOBAL = """
DATA = np.random.default_rng(0).normal(size=50_000_000)

def reads(*, seed):
    return DATA[seed] + 20

def test_it(claim):
    claim.greater(trial(reads), 0)
"""


def measure(source: str) -> tuple[float, float]:
    """The check's own seconds, and the run's peak megabytes."""
    with project(START + source) as folder:
        megabytes = timed(folder).megabytes
        return record(folder)["claims"][0]["seconds"], megabytes


if __name__ == "__main__":
    for verb, check in SEEDS.items():
        few, many = (measure(f"def test_it(claim): {check.format(n)}")[0] for n in (1500, 15_000))
        print(f"{verb}: 1,500 take {few:.1f} s, 15,000 take {many:.1f} s, x{many / few:.1f}")
    for seeds in (16, 64):
        print(f"{seeds} results near the size limit: {measure(LARGE_RESULTS % seeds)[1]:.0f} MB")
    print(f"a check that reads a 400 MB global array: {measure(LARGE_GLOBAL)[0]:.2f} s")
