"""Rows that follow each other: `time=`, and the question that is asked without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from pytest_claims import ClaimError, metric, recorded

DAYS = pd.date_range("2020-11-20", periods=400)


def drifting(count=400, seed=3):
    """Give values with a true mean of 0, each of which keeps most of the last."""
    return signal.lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=count))


def forecasts(mean=0.0):
    gain = drifting()
    return pd.DataFrame({"date": DAYS, "gain": gain - gain.mean() + mean})


def range_of_eight_means(values):
    means = np.reshape(np.asarray(values), (8, -1)).mean(axis=1)
    return pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))


def shuffled(table):
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        np.arange(400) / 4,
        *map(DAYS.strftime, ["%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%Y"]),
        *map(DAYS.strftime, ["%A, %B %d, %Y", "%d%b%Y", "%Y-%m-%d_%H-%M-%S"]),
        pd.date_range("2020-01-31", periods=400, freq="17min").strftime("%m/%d/%Y %I:%M %p"),
        *map(pd.period_range("1990", periods=400, freq="M").strftime, ["%Y-%m", "%m.%Y", "%b %Y"]),
        pd.period_range("1920", periods=400, freq="Q"),
    ],
    ids=lambda dates: str(dates[0]),
)
def test_periods_follow_time_and_not_the_file(claim, folder, dates):
    table = forecasts().assign(date=dates)
    shuffled(table).to_csv("days.csv", index=False)
    check = claim.measure(recorded("days.csv", time="date")["gain"])
    assert check.range == range_of_eight_means(table.gain)
    assert "400 rows in 8 periods of consecutive rows" in repr(check)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ([f"{a}/{b}/2020" for a in (1, 2, 3) for b in (4, 5, 6)], "which part is the day"),
        (["12/30/2020"] * 8 + ["30/12/2020"], "'30/12/2020' in row 9"),
        ([*DAYS[:8], "soon"], "'soon' in row 9"),
        ([*DAYS[:8], None], "'date', which groups the rows, is empty in row 9"),
        ([*DAYS[:8], "2021-01-01T00:00Z"], "in row 9"),
        ([*DAYS[:3]] * 3, "has 3 periods"),
    ],
)
def test_times_that_give_no_order(claim, dates, message):
    with pytest.raises(ClaimError, match=message):
        claim.measure(recorded({"date": dates, "gain": drifting(9)}, time="date")["gain"])


def test_dates_may_be_ambiguous_if_their_order_is_not(claim):
    months = [f"01/{month:02}/{year}" for year in (2020, 2021) for month in range(1, 13)]
    check = claim.measure(recorded({"month": months, "gain": drifting(24)}, time="month")["gain"])
    assert check.range == range_of_eight_means(drifting(24))


def test_the_rows_of_one_day_share_a_period(claim):
    table = forecasts().assign(date=DAYS[np.arange(400) // 80])
    check = claim.measure(recorded(shuffled(table), time="date")["gain"])
    means = table.groupby("date").gain.mean()
    assert check.range == pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))


def test_paired_and_independent_sides(claim):
    ours, base = forecasts(), forecasts().assign(gain=drifting(seed=4))
    timed = recorded(shuffled(base), by="date", time="date")["gain"]
    paired = claim.measure(recorded(ours, by="date")["gain"], timed)
    assert paired.range == range_of_eight_means(ours.gain - base.gain)
    apart = claim.measure(*(recorded(table, time="date")["gain"] for table in (ours, base)))
    means = (table.gain.to_numpy().reshape(8, -1).mean(axis=1) for table in (ours, base))
    welch = stats.ttest_ind(*means, equal_var=False)
    assert apart.range == pytest.approx(tuple(welch.confidence_interval()))


def test_a_table_compares_by_periods(claim):
    table = forecasts(mean=1).assign(base=np.random.default_rng(0).normal(0, 0.1, 400))
    for options, is_tied in (({"time": "date"}, True), ({"independent": True}, False)):
        rows = recorded(table, **options)
        cells = claim.table({name: {"x": rows[name]} for name in ("gain", "base")})
        assert cells["base", "x"].bold == is_tied


def test_a_metric_and_tasks_count_periods_too(claim):
    table = shuffled(forecasts())
    score = claim.measure(metric(np.mean, recorded(table, time="date")["gain"]))
    assert (score.basis.count, "8 periods of consecutive rows" in repr(score)) == (8, True)
    shops = pd.concat([table.assign(shop="north"), table.assign(shop="south")])
    check = claim.measure(recorded(shops, time="date")["gain"].across("shop"))
    assert check.range == range_of_eight_means(forecasts().gain)
    assert "2 tasks, 8 periods of consecutive rows each" in repr(check)
    for quantity in (
        metric(np.mean, recorded(table)["gain"]),
        recorded(shops)["gain"].across("shop"),
    ):
        with pytest.raises(ClaimError, match="time='date'"):
            claim.measure(quantity)


def test_a_sample_without_a_bad_streak_does_not_rule_one_out(claim):
    for misses in (0, 1):
        wins = recorded({"date": DAYS, "won": np.arange(400) >= misses}, time="date")["won"]
        for share, verdict in ((0.8, "supported"), (0.97, "inconclusive")):
            assert claim.usually(wins == 1, share=share).verdict == verdict
            assert claim.greater(wins, share).verdict == verdict


def test_a_condition_quotes_no_range_that_ignores_time(claim):
    check = claim.usually(recorded(forecasts(), time="date")["gain"] > -99, share=0.5)
    assert (check.verdict, repr(check).count("95% range")) == ("supported", 1)


def test_a_yes_or_no_without_streaks_keeps_its_verdict(claim):
    rng = np.random.default_rng(0)
    table = {"date": DAYS, "ours": rng.random(400) < 0.8, "base": rng.random(400) < 0.3}
    for paired in (True, False):
        rows = recorded(table, time="date", paired=paired)
        assert claim.greater(rows["ours"], rows["base"], by=0.1).verdict == "supported"
        low, high = claim.measure(rows["ours"], rows["base"]).range
        assert 0.3 < low < 0.5 < high < 0.7


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (shuffled(forecasts(1)), "date"),
        (forecasts(1).assign(date=DAYS.strftime("%d/%m/%Y")).rename(columns={"date": "ds"}), "ds"),
        (forecasts(1).assign(date=[None, *DAYS[1:]]), "date"),
        (forecasts(1).drop(columns="date").assign(t=range(400)), "t"),
        (forecasts(1).set_index(DAYS).drop(columns="date"), "index"),
        ({"when": DAYS.to_numpy("datetime64[ns]"), "gain": forecasts(1).gain}, "when"),
    ],
)
def test_rows_that_follow_each_other_are_asked_about(claim, table, column):
    with pytest.raises(ClaimError, match=f"not be supported.*time='{column}'.*independent=True"):
        claim.greater(recorded(table)["gain"], 0)
    assert claim.greater(recorded(table, independent=True)["gain"], 0).verdict == "supported"


@pytest.mark.parametrize(
    "table",
    [
        forecasts(30),
        forecasts().assign(gain=np.random.default_rng(0).normal(0.3, 1, 400)),
        forecasts(1).assign(run_id=range(400)),
        forecasts(1).drop(columns="date").assign(time=lambda table: 20 + table.gain),
    ],
    ids=["the same verdict", "no memory", "a tracker's runs", "a duration"],
)
def test_other_dated_rows_are_not(claim, table):
    assert claim.greater(recorded(table)["gain"], 0).verdict == "supported"


def test_groups_that_cut_across_periods_are_still_asked_about(claim):
    rng = np.random.default_rng(0)
    lean = rng.normal(size=20)
    gain = np.tile(lean - lean.mean() + 0.2, 20) + rng.normal(0, 0.1, 400)
    table = {"date": DAYS[np.arange(400) // 20], "shop": np.arange(400) % 20, "gain": gain}
    with pytest.raises(ClaimError, match="cluster by 'shop'"):
        claim.greater(recorded(table, time="date")["gain"], 0)


def test_an_average_over_several_times_has_no_place_in_time(claim):
    table = forecasts().assign(shop=np.arange(400) % 20)
    with pytest.raises(ClaimError, match="averages rows that differ in 'date'"):
        claim.measure(recorded(table, by="shop", average=True, time="date")["gain"])
    with pytest.raises(ClaimError, match="neither group nor folds"):
        recorded(table, time="date", group="shop")
