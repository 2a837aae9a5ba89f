"""Simulated years of 50 claims with three planted faults, and how small a shift is seen.

`year.py [SEED ...]` simulates a year for each seed, or for the seed 0. `--more` adds the smallest
shifts that are seen, and the false alarms of ten years without a fault.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from scratch import ROOT

from pytest_claims import cli
from pytest_claims.history import soundness
from pytest_claims.history.compare import compare
from pytest_claims.history.shifts import has_moved
from pytest_claims.history.trends import follow_checks
from pytest_claims.record import Check, Record
from pytest_claims.record.files import save_night

sys.path.insert(0, str(ROOT / "tests"))
from records import make_record, simulated_claim

NIGHTS, SHIFTED_FROM, DRIFTING_FROM = 365, 200, 100
rng = np.random.default_rng(0)


def night(number: int, planted: bool) -> Record:
    """40 means from 1 to 8 deviations above their boundary, 5 discrete ones, and 5 shares."""
    samples = {f"mean {i}": rng.normal(m, 1, 200) for i, m in enumerate(np.geomspace(1, 8, 40))}
    later = planted and number >= SHIFTED_FROM
    if planted:
        drift = 3 * np.clip((number - DRIFTING_FROM) / 60, 0, 1)
        samples["shifted"] = samples.pop("mean 20") + 6 * later
        samples["drifting"] = samples.pop("mean 35") - drift
        samples["diverging"] = samples.pop("mean 39") - 80 * (rng.random(200) < 0.05)
    claims = [simulated_claim(name, values, number) for name, values in samples.items()]
    for i in range(5):
        steps, hits = rng.binomial(4, 0.5, 200), rng.random(200) < 0.9
        claims.append(simulated_claim(f"discrete {i}", steps, number, resolution=1))
        claims.append(simulated_claim(f"share {i}", hits, number, "usually", (0.5, None)))
    return make_record(claims, number, number, versions={"library": "2" if later else "1"})


def flags(nights: list[Record]) -> dict[str, dict[str, list[int]]]:
    """By claim and kind, the nights of its flags. Pooled values are looked at every 30 nights."""
    found: dict[str, dict[str, list[int]]] = {}

    def note(claim: str, kind: str, number: int) -> None:
        found.setdefault(claim, {}).setdefault(kind, []).append(number)

    for number, pair in enumerate(pairwise(nights), 1):
        for claim in compare(*pair).worse:
            note(claim.was.key, "worse", number)
    for trend in follow_checks(nights):
        for shift in trend.shifts:
            note(trend.claim.key, "moved", shift.night)
        for drift in trend.drifts:
            note(trend.claim.key, "drifted", drift.flagged)
    for number in range(30, len(nights), 30):
        for trend in follow_checks(nights[: number + 1]):
            check, by_seed = trend.estimates[number], trend.pooled_values()
            wrong = soundness.wrong_verdict_rate(check, np.array(list(by_seed.values())))
            if wrong and wrong.is_too_often:
                note(trend.claim.key, "unsuited", number)
            if soundness.find_outliers(check, by_seed):
                note(trend.claim.key, "outliers", number)
    return found


def false_alarms(found: dict[str, dict[str, list[int]]]) -> list[tuple[int, str, str]]:
    return sorted(
        (n, claim, kind) for claim in found for kind in found[claim] for n in found[claim][kind]
    )


def year(folder: Path) -> None:
    nights = [night(number, planted=True) for number in range(NIGHTS)]
    found = flags(nights)
    for claim in ("shifted", "drifting", "diverging"):
        print(claim, {kind: (len(at), at[:5]) for kind, at in found.pop(claim, {}).items()})
    print(f"false alarms in {NIGHTS} nights:", false_alarms(found))
    (drifting,) = [trend for trend in follow_checks(nights) if trend.claim.key == "drifting"]
    for drift in drifting.drifts:
        print(f"the drift began between nights {drift.earliest_start} and {drift.latest_start}")
    for record in nights:
        save_night(record, folder)
    page = folder / "history.html"
    started, cpu_started = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        cli.main(["history", str(folder), "--out", str(page)])
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    size = page.stat().st_size / 1e6
    print(f"history page: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {size:.1f} MB")


def decade() -> None:
    """One year has too few nights to measure a rate of a few in a thousand."""
    years = ([night(number, planted=False) for number in range(NIGHTS)] for _ in range(10))
    kinds = Counter(kind for nights in years for *_, kind in false_alarms(flags(nights)))
    print(f"false alarms in {10 * NIGHTS} quiet nights: {kinds.total()}", dict(kinds))


def smallest_shift(seeds: int, checks: int) -> float:
    """In standard deviations, seen on nine nights in ten, when both nights have this many seeds."""

    def check(block: int, mean: float) -> Check:
        values, first = rng.normal(mean, 1, seeds).tolist(), block * seeds
        return Check(
            verb="greater", verdict="supported", rule="t", estimate=mean, values=values,
            seeds=list(range(first, first + seeds)),
        )  # fmt: skip

    return next(
        shift
        for shift in np.arange(0.5, 8, 0.1)
        if np.mean([has_moved(check(0, 0), check(1, shift), checks) for _ in range(400)]) >= 0.9
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--more", action="store_true")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        print(f"seed {seed}:")
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as scratch:
            year(Path(scratch))
    if arguments.more:
        for count in (1, 50):
            shifts = {n: round(float(smallest_shift(n, count)), 1) for n in (8, 16, 32, 64)}
            print(f"{count} checks:", shifts)
        decade()
