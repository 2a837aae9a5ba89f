"""Measurements from one run to the next, and the ranges of older records."""

import pytest
from scipy import stats

from experiments import normal
from harness import ROOT
from pytest_claims import Session, recorded, trial
from pytest_claims.record.files import load


def run(name, mean, block):
    with Session(report=name, history="history", seed=block) as session:
        claim = session.claim("Sizes.")
        claim.measure(trial(normal, mean=mean), seeds=5, label="gain")
        claim.measure(recorded([normal(seed=block + n, mean=mean) for n in range(9)]), label="old")
        claim.table({"ours": {"x": trial(normal, mean=mean)}}, seeds=6, label="main")
    return f"{name}/report.json"


def test_compare_and_the_history_follow_measurements(folder, command):
    first, same, moved = run("a", 0, 1), run("b", 0, 20), run("c", 30, 40)
    assert command("compare", first, same)[0] == 0
    code, text = command("compare", same, moved)
    assert (code, text.count("upwards"), text.count("95% range")) == (1, 3, 6)
    code, text = command("history", "history")
    assert (code, "Sizes. (main: ours, x)" in text.partition("Effects that moved")[2]) == (0, True)


@pytest.mark.parametrize("name", ["format-1", "second-release"])
def test_an_older_record_gets_the_ranges_that_its_values_give(name):
    checks = [c for claim in load(ROOT / f"tests/data/{name}.json").claims for c in claim.checks]
    means = [c for c in checks if c.rule == "t" and c.mean is not None and not c.identical]
    assert means
    for check in means:
        expected = stats.ttest_1samp(check.values, 0).confidence_interval()
        assert check.range == pytest.approx(tuple(expected))
