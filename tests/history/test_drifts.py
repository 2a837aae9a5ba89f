"""A drift is a property of a series of sizes, wherever they came from."""

import numpy as np
import pytest
from msgspec.structs import replace

from pytest_claims import Session, recorded
from pytest_claims.history.drifts import find_drifts
from pytest_claims.history.series import NightlySize, SizeSeries
from pytest_claims.history.trends import follow_checks
from pytest_claims.record import Check, ClaimEntry, CountedRows
from pytest_claims.record.files import History, save_night
from pytest_claims.reports.overview import HistoryOverview
from pytest_claims.rules.ranges import mean_range
from records import make_record, night, normal_sample, simulated_claim

ERROR = 8**-0.5  # of the mean of 8 values


def slide(number, start=20, end=60, by=-3.0):
    """The true change on a night, in standard deviations."""
    return by * np.clip((number - start) / (end - start), 0, 1)


def notes(nights):
    found = HistoryOverview(History(nights, [])).notes
    return {heading: [note.text for note in listed] for heading, listed in found.items()}


def drifts_of(true_sizes, rng, error=ERROR, scatter=ERROR, alpha=0.001):
    """The drifts of sizes with normal noise, from fresh seeds on each of as many days."""
    count = len(true_sizes)
    sizes = true_sizes + rng.normal(0, scatter, count)
    series = [NightlySize(n, n, size, error, 7, True) for n, size in enumerate(sizes)]
    return find_drifts(SizeSeries(series, None), [], list(range(count)), [alpha] * count)


def recorded_night(number, values):
    rows = CountedRows(counts=[len(values)], contents={"runs.csv": str(hash(tuple(values)))})
    check = Check(
        key="a#1", verb="measure", verdict="measured", sides=["runs"], rows=rows,
        estimate=float(np.mean(values)), range=mean_range(np.array(values), 0.95),
        seeds=list(range(len(values))), values=sorted(map(float, values)),
    )  # fmt: skip
    claim = ClaimEntry(id="a", key="a", verdict="measured", outcome="passed", checks=[check])
    return make_record([claim], number, number)


def test_a_drift_is_flagged_though_no_two_nights_differ():
    nights = [night(n, versions={"torch": str(1 + (n > 30))}, a=6 + slide(n)) for n in range(80)]
    found = notes(nights)
    assert list(found) == ["Effects that drifted"]
    (text,) = found["Effects that drifted"]
    assert "against the statement. It began between 2026-01-" in text
    assert text.endswith("(changed along the way: torch: 1 -> 2, on 2026-02-01).")


def test_a_drift_is_an_alarm_only_on_the_night_that_first_shows_it(tmp_path, command):
    nights = [night(n, a=6 + slide(n, 8, 28, -4)) for n in range(30)]
    ((flagged, *_),) = follow_checks(nights)[0].drifts
    for record in nights:
        save_night(record, tmp_path)
    results = [command("compare", tmp_path, path) for path in sorted(tmp_path.glob("*.json"))]
    assert [n for n, (code, _) in enumerate(results) if code] == [flagged]
    assert "Effects that drifted" in results[flagged][1]


@pytest.mark.parametrize("seeds", ["new", "the same"])
def test_an_argument_that_changes_every_night_is_named_and_resets_nothing(seeds):
    def edited(number):
        block = number if seeds == "new" else 0
        values = normal_sample(6, block) + slide(number)
        claim = simulated_claim("a", values, block)
        claim.checks = [replace(claim.checks[0], sides=[f"a(step={number})", "0"])]
        return make_record([claim], block, number)

    nights = [edited(n) for n in range(70)]
    (drift,) = follow_checks(nights)[0].drifts
    assert drift.earliest_start <= 20 < drift.latest_start
    found = notes(nights)
    assert list(found) == ["Effects that drifted"]
    assert f"experiment: a(step={drift.earliest_start}) -> a(" in found["Effects that drifted"][0]


@pytest.mark.parametrize("rows", ["new runs", "the same runs, scored again", "yes or no"])
def test_recorded_runs_that_slide_are_one_drift(rows):
    def values(number):
        if rows == "yes or no":
            return np.random.default_rng(number).random(400) < 0.7 + slide(number, by=-0.3)
        return normal_sample(6, number if rows == "new runs" else 0, 10) + slide(number)

    nights = [recorded_night(n, 1.0 * values(n)) for n in range(70)]
    (drift,) = follow_checks(nights)[0].drifts
    assert drift.earliest_start <= 20 < drift.latest_start
    assert "the rows read from runs.csv have changed" in notes(nights)["Effects that drifted"][0]


def test_real_recorded_runs_that_slide(folder):
    with Session() as session:
        for number in range(30):
            runs = recorded(normal_sample(6, number, 10) + slide(number, 10, 30))
            session.claim(f"Night {number}.").greater(runs, 0, label="size")
    claims = [replace(claim, key="a") for claim in session.record.claims]
    for claim in claims:
        claim.checks = [replace(claim.checks[0], key="a#size")]
    (trend,) = follow_checks([make_record([claim], n, n) for n, claim in enumerate(claims)])
    assert [drift.rises for drift in trend.drifts] == [False]


@pytest.mark.parametrize("rows", ["renewed monthly", "growing", "the latest 30"])
def test_nights_that_repeat_rows_are_no_new_evidence(rows):
    def values(pool, number):
        if rows == "renewed monthly":
            return pool[number // 30 * 10 :][:10]
        return pool[: number + 5] if rows == "growing" else pool[number : number + 30]

    for pool in np.random.default_rng(0).normal(6, 1, (12, 160)):
        (trend,) = follow_checks([recorded_night(n, values(pool, n)) for n in range(120)])
        assert trend.drifts == []


@pytest.mark.parametrize("nights_per_block", [20, 80])
def test_nights_that_repeat_seeds_are_no_new_evidence(nights_per_block):
    """The values jitter, as on a GPU, so that no night repeats another exactly."""
    rng = np.random.default_rng(0)
    for first_block in range(0, 40, 5):
        nights = []
        for number in range(80):
            block = first_block + number // nights_per_block
            values = normal_sample(6, block) + rng.normal(0, 0.001, 64)
            nights.append(make_record([simulated_claim("a", values, block)], block, number))
        assert follow_checks(nights)[0].drifts == []


def test_a_shift_is_no_drift_and_does_not_split_one():
    (trend,) = follow_checks([night(n, a=9 + 8 * (n >= 20)) for n in range(50)])
    assert (len(trend.shifts), trend.drifts) == (1, [])
    (trend,) = follow_checks(
        [night(n, a=9 + slide(n, 10, 90, -6) + 8 * (n >= 50)) for n in range(90)]
    )
    assert (len(trend.shifts_outside_drifts()), len(trend.drifts)) == (1, 1)


@pytest.mark.parametrize(("end", "by"), [(60, -3), (120, -3), (160, 9), (40, 2)])
def test_one_steady_drift_is_one_drift_with_an_honest_start(end, by):
    rng = np.random.default_rng(end)
    true_sizes = slide(np.arange(160), 30, end, by)
    found = [drifts_of(true_sizes, rng, alpha=2e-5) for _ in range(40)]
    assert [len(drifts) for drifts in found] == [1] * 40
    covered = [drift.earliest_start <= 30 < drift.latest_start for (drift,) in found]
    assert sum(covered) >= 36
    assert np.median([drift.latest_start - drift.earliest_start for (drift,) in found]) < 25
    assert np.mean([drift.after - drift.before for (drift,) in found]) == pytest.approx(by, rel=0.1)


@pytest.mark.parametrize("second", [-3, 3])
def test_a_drift_after_a_pause_is_another_drift(second):
    nights = np.arange(200)
    true_sizes = slide(nights, 20, 50) + slide(nights, 130, 160, second)
    rng = np.random.default_rng(0)
    for _ in range(10):
        first, later = drifts_of(true_sizes, rng, alpha=2e-5)
        assert (first.end, later.latest_start) == pytest.approx((50, 134), abs=10)


def test_nights_that_scatter_more_than_their_seeds_explain_raise_few_alarms():
    """So do timings on a shared machine. Each of 60 nights is allowed one alarm in 1,000."""
    rng = np.random.default_rng(0)
    alarms = [bool(drifts_of(np.zeros(60), rng, scatter=5 * ERROR)) for _ in range(200)]
    assert sum(alarms) <= 12


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_drift_does_not_depend_on_the_unit(unit):
    sizes = slide(np.arange(80))
    (usual,) = drifts_of(sizes, np.random.default_rng(0))
    (other,) = drifts_of(sizes * unit, np.random.default_rng(0), ERROR * unit, ERROR * unit)
    assert other[:5] == usual[:5]
