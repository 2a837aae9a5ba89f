"""What many nights show that two can't: outliers, and a rule that doesn't suit its values."""

import numpy as np
import pytest
from msgspec.structs import replace

from pytest_claims.history.trends import follow_checks
from pytest_claims.record.files import History
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, night, normal_sample, simulated_claim

UNSUITED = "Checks whose rule does not suit their values"


def diverging(number, **fields):
    values = normal_sample(3, number) - 80 * (np.random.default_rng([1, number]).random(64) < 0.05)
    return make_record([simulated_claim("a", values, number, **fields)], number, number)


def notes(nights):
    found = HistoryOverview(History(nights, [])).notes
    return {heading: " ".join(note.text for note in lines) for heading, lines in found.items()}


def test_steady_nights_raise_no_flag():
    assert notes([night(n, a=3) for n in range(120)]) == {}


@pytest.mark.parametrize("edit", ["a step", "another experiment"])
def test_values_are_pooled_from_the_last_change(edit):
    nights = [night(n, a=3 if n < 20 else 10 if edit == "a step" else 3) for n in range(40)]
    for record in nights[20:] if edit == "another experiment" else []:
        record.claims[0].checks = [replace(record.claims[0].checks[0], sides=["a(lr=9)", "0"])]
    (trend,) = follow_checks(nights)
    assert not trend.drifts
    assert trend.pooled_values().keys() == {
        s for r in nights[20:] for s in r.claims[0].checks[0].seeds
    }


def test_the_same_seeds_on_many_nights_count_once():
    claims = [[simulated_claim("a", normal_sample(3 + (n >= 20), 0))] for n in range(40)]
    (trend,) = follow_checks([make_record(each, 0, n) for n, each in enumerate(claims)])
    assert (trend.shifts, trend.drifts, len(trend.pooled_values())) == ([(20, 19, True)], [], 8)


def test_a_run_in_twenty_that_diverges_is_flagged_with_the_verb_to_use():
    nights = [diverging(n) for n in range(20)]
    found = notes(nights)
    assert "wrongly supported" in found[UNSUITED]
    assert "Use claim.usually(a - b > margin, share=0.5)" in found[UNSUITED]
    pooled = follow_checks(nights)[0].pooled_values()
    assert f"{sum(value < -40 for value in pooled.values())} of its" in found["Rare outliers"]
    assert f"--claims-replay={min(pooled, key=pooled.get)}." in found["Rare outliers"]


def test_a_rule_that_holds_for_any_values_is_not_flagged():
    found = notes([diverging(n, bounds=(-100, 100), region=(-60.0, None)) for n in range(20)])
    assert (UNSUITED in found, "Rare outliers" in found) == (False, True)


@pytest.mark.parametrize("region", [(0.0, None), (None, 0.0), (0.0, 3.0)])
@pytest.mark.parametrize("resolution", [None, 1])
def test_resampled_verdicts_are_those_of_the_rule(region, resolution):
    check = simulated_claim("a", [1, 2, 3], region=region, resolution=resolution).checks[0]
    rule, rng = check.sequential_rule(), np.random.default_rng(0)
    noise = rng.normal(rng.normal(0, 2, (100, 1)), 1, (100, 24))
    noise = noise.round() if resolution else noise
    found = rule.simulate_verdicts(0.5 + noise)
    expected = [
        next(filter(None, (rule.verdict(0.5 + row[:n]) for n in range(2, 25))), None)
        for row in noise
    ]
    assert set(expected) == {"supported", "refuted", None}
    for verdict, rows in found.items():
        assert rows.tolist() == [each == verdict for each in expected]
