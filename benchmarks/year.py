"""A simulated year of 50 cheap claims with one planted shift, and how small a shift is seen."""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from scratch import ROOT

from pytest_claims import cli
from pytest_claims.history.compare import compare
from pytest_claims.history.shifts import FALSE_ALARMS, has_moved
from pytest_claims.record import Check, Record
from pytest_claims.record.files import save_night

sys.path.insert(0, str(ROOT / "tests"))
from records import make_record, simulated_claim

SHIFTED_FROM, SHIFT = 200, 6.0
rng = np.random.default_rng(0)


def night(number: int) -> Record:
    """40 means from 1 to 8 deviations above their boundary, 5 discrete ones, and 5 shares."""
    later = number >= SHIFTED_FROM
    means = np.geomspace(1, 8, 40)
    means[20] += SHIFT * later
    claims = [
        simulated_claim(f"mean {i}", rng.normal(m, 1, 200), number) for i, m in enumerate(means)
    ]
    for i in range(5):
        steps, hits = rng.binomial(4, 0.5, 200), rng.random(200) < 0.9
        claims.append(simulated_claim(f"discrete {i}", steps, number, resolution=1))
        claims.append(simulated_claim(f"share {i}", hits, number, "usually", (0.5, None)))
    return make_record(claims, number, number, versions={"library": "2" if later else "1"})


def year(folder: Path) -> None:
    nights = [night(number) for number in range(365)]
    changes = {n: compare(nights[n - 1], nights[n]) for n in range(1, 365)}
    print(
        f"night {SHIFTED_FROM}, shifted by {SHIFT} deviations:",
        [pair.now.key for pair in changes.pop(SHIFTED_FROM).moved],
    )
    print(
        f"false alarms: {sum(c.is_alarm for c in changes.values())} in {len(changes)} comparisons"
    )
    for record in nights:
        save_night(record, folder)
    started = time.perf_counter()
    cli.main(["history", str(folder)])
    size = (folder / "history.html").stat().st_size
    print(f"history page: {time.perf_counter() - started:.1f} s, {size / 1e6:.1f} MB")


def decade() -> None:
    """One year has too few comparisons to measure a rate of a few in a thousand."""
    nights = map(night, range(365, 365 + 3651))
    print(f"false alarms: {sum(compare(*pair).is_alarm for pair in pairwise(nights))} in 3650 more")


def smallest_shift(seeds: int, checks: int) -> float:
    """In standard deviations, seen on nine nights in ten, when both nights have this many seeds."""

    def check(block: int, mean: float) -> Check:
        values, first = rng.normal(mean, 1, seeds).tolist(), block * seeds
        return Check(
            verb="greater", verdict="supported", rule="t", estimate=mean, values=values,
            seeds=list(range(first, first + seeds)),
        )  # fmt: skip

    alpha = FALSE_ALARMS / checks
    return next(
        shift
        for shift in np.arange(0.5, 8, 0.1)
        if np.mean([has_moved(check(0, 0), check(1, shift), alpha) for _ in range(400)]) >= 0.9
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        year(Path(sys.argv[1] if sys.argv[1:] else scratch))
    for count in (1, 50):
        print(
            f"{count} checks:",
            {n: round(float(smallest_shift(n, count)), 1) for n in (8, 16, 32, 64)},
        )
    decade()
