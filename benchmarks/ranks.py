"""How often a ranking parts rows that are truly equal, and how its time grows with its size."""

import tempfile
import time

import numpy as np
import pandas as pd

from pytest_claims import Session, recorded
from pytest_claims.rules.ranks import rank_rows

REPEATS = 2000
ALPHA = 0.05
RUNS = 5


def normal_scores(rng, shape):
    return rng.normal(size=shape)


def tied_accuracies(rng, shape):
    """Accuracies on test sets of 20 examples, which often tie. Each column has its difficulty."""
    return rng.binomial(20, rng.uniform(0.5, 0.99, size=shape[1]), size=shape) / 20


def skewed_losses(rng, shape):
    """Long-tailed losses, on scales that differ a thousandfold between columns."""
    return rng.lognormal(size=shape) * 10 ** rng.uniform(0, 3, size=shape[1])


def share_wrongly_parted(draw_scores, rows, columns):
    """Return the share of tables of equal rows in which any two rows are told apart."""
    rng = np.random.default_rng(0)
    roundings = np.full((rows, columns), 1e-13)
    parted = 0
    for _ in range(REPEATS):
        scores = draw_scores(rng, (rows, columns))
        parted += rank_rows(scores, roundings, ALPHA).told_apart.any()
    return parted / REPEATS


def time_ranking(rows, columns):
    """Return the seconds, on the clock and of the CPU, from a DataFrame to the written reports."""
    keys = pd.MultiIndex.from_product(
        [[f"m{n}" for n in range(rows)], [f"d{n}" for n in range(columns)], range(RUNS)],
        names=["method", "dataset", "seed"],
    )
    frame = keys.to_frame(index=False)
    frame["accuracy"] = np.random.default_rng(0).uniform(0.5, 1, len(frame))
    started, cpu_started = time.perf_counter(), time.process_time()
    runs = recorded(frame, by="seed")
    cells = {
        method: {
            dataset: runs.where(method=method, dataset=dataset)["accuracy"]
            for dataset in frame["dataset"].unique()
        }
        for method in frame["method"].unique()
    }
    with tempfile.TemporaryDirectory() as folder, Session(report=folder) as session:
        session.claim("The ranks.").table(cells, overall="rank", label="ranks")
    assert session.record.passed
    return time.perf_counter() - started, time.process_time() - cpu_started


if __name__ == "__main__":
    print(f"Tables of equal rows with a wrong parting, at alpha {ALPHA}, of {REPEATS:,}:")
    for draw_scores in (normal_scores, tied_accuracies, skewed_losses):
        for rows, columns in ((2, 12), (2, 128), (4, 30), (10, 60)):
            share = share_wrongly_parted(draw_scores, rows, columns)
            print(f"  {draw_scores.__name__}, {rows} rows on {columns} columns: {share:.1%}")

    time_ranking(10, 12)  # so that the imports are not counted
    print(f"The time to rank recorded runs, with {RUNS} in each cell:")
    for rows, columns in ((10, 50), (10, 200), (10, 1000), (50, 200)):
        seconds, cpu_seconds = time_ranking(rows, columns)
        print(f"  {rows} rows on {columns} columns: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU")
