"""Each night is drawn and described from its own record."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from experiments import normal
from pytest_claims import Session, trial
from pytest_claims.record.files import History, dumps, read_history, save_night
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, night

ACCURACY = trial(normal, mean=0.9, sd=0.01).named("accuracy", unit="%")
MEMORY = trial(normal, mean=40).named("memory", unit="MB")


def history_of(folder, *nights, same_seeds=False):
    for number, check in enumerate(nights, 1):
        with Session(history="history", seed=1 if same_seeds else number, verify=False) as session:
            check(session.claim("It holds."))
    return HistoryOverview(read_history(folder / "history"))


def drawn(overview, name):
    """The heights in the first plot's path of this name, and its axis."""
    plot = overview.plot(overview.trends[0]).plot
    heights = [float(y) for y in re.findall(r"M[\d.]+ ([\d.]+)", plot.paths[name])]
    ys, labels = zip(*plot.y_ticks, strict=True)
    return np.polyval(np.polyfit(ys, list(map(float, labels)), 1), heights), plot.y_label


@pytest.mark.parametrize("same_seeds", [False, True])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_an_edited_bar_moves_the_boundary_and_no_value(folder, command, same_seeds, is_reversed):
    def above(bar):
        return lambda claim: (
            claim.less(bar, ACCURACY) if is_reversed else claim.greater(ACCURACY, bar)
        )

    overview = history_of(folder, above(0.8), above(0.8), above(0.95), same_seeds=same_seeds)
    assert drawn(overview, "value")[0] == pytest.approx([90] * 3, abs=1)
    assert drawn(overview, "boundary")[0] == pytest.approx([80, 95], abs=0.1)
    assert "Effects that moved" not in overview.notes
    assert (
        "margin: above 80% -> above 95%" in overview.texts.night_notes(overview.trends[0])[2].text
    )
    text = command("compare", *sorted((folder / "history").glob("*.json"))[1:])[1]
    assert ("got worse" in text, "moved:" in text, "experiments" in text) == (True, False, False)


def test_a_new_unit_starts_a_new_series(folder):
    def measuring(quantity):
        return lambda claim: claim.measure(quantity, seeds=9, label="size")

    overview = history_of(folder, measuring(MEMORY), measuring(MEMORY), measuring(ACCURACY))
    assert [list(trend.states) for trend in overview.trends] == [[0, 1], [2]]
    assert drawn(overview, "value") == (pytest.approx([40, 40], abs=1), "memory, MB")
    assert ["until" in overview.title(trend) for trend in overview.trends] == [True, False]
    assert overview.notes == {}


def test_a_measurement_is_followed_when_one_is_added_above_it(folder, command):
    def measuring(*means):
        return lambda claim: [claim.measure(trial(normal, mean=mean), seeds=9) for mean in means]

    overview = history_of(folder, measuring(40), measuring(1, 40))
    means = [[round(check.mean, -1) for check in t.estimates.values()] for t in overview.trends]
    assert (means, overview.notes) == ([[40, 40], [0]], {})
    assert command("compare", *sorted((folder / "history").glob("*.json")))[0] == 0


def test_a_difference_keeps_its_order_when_its_sign_changes(folder):
    def ahead(by):
        ours = trial(lambda seed: normal(seed=seed + 1, mean=by, sd=0.1)).named("ours")
        return lambda claim: claim.greater(ours, trial(normal, sd=0.1).named("base"))

    overview = history_of(folder, ahead(3), ahead(-3))
    assert drawn(overview, "value") == (pytest.approx([3, -3], abs=0.2), "ours minus base")


def test_a_measurement_of_five_seeds_that_drifts_is_flagged(folder):
    def at(mean):
        size = trial(lambda seed: normal(seed=seed, mean=mean)).named("size")
        return lambda claim: claim.measure(size, seeds=5)

    overview = history_of(folder, *map(at, np.linspace(-9, -12, 20)))
    assert "downwards" in overview.notes["Effects that drifted"][0][1]


@pytest.mark.parametrize("gap", ["skipped", "absent"])
def test_changes_count_from_a_claims_last_result(tmp_path, command, gap):
    versions = [{f"library{k}": version for k in range(9)} for version in "122"]
    nights = [
        make_record(night(n, a=mean).claims, n, n, commit=commit, versions=versions[n])
        for n, (mean, commit) in enumerate([(3, "good"), (3, "bad"), (-3, "bad")])
    ]
    skipped = replace(nights[1].claims[0], verdict=None, outcome="skipped", checks=[])
    nights[1].claims = [skipped] * (gap == "skipped")
    overview = HistoryOverview(History(nights, []))
    (trend,) = overview.trends
    for record in nights[:2]:
        save_night(record, tmp_path)
    (tmp_path / "new.txt").write_text(dumps(nights[2]))
    code, compared = command("compare", tmp_path, tmp_path / "new.txt")
    told = [
        notes[0][1] for notes in (overview.notes["Red now"], overview.notes["Effects that moved"])
    ]
    for text in [*told, overview.texts.night_notes(trend)[2].text, compared]:
        assert ("commit: good -> bad" in text, text.count(": 1 -> 2")) == (True, 9)
    assert (code, "supported -> refuted" in compared, "Effects that moved" in compared) == (1, 1, 1)


def test_a_refuted_claim_that_later_crashes():
    nights = [night(n, a=mean) for n, mean in enumerate((3, -3, -3))]
    crash = {"verdict": "error", "checks": [], "message": "KeyError: 'x'\nmore"}
    nights[2].claims = [replace(nights[2].claims[0], **crash)]
    overview = HistoryOverview(History(nights, []))
    check, own_code = overview.notes["Red now"]
    assert check.text.startswith("Red since 2026-01-02")
    assert check.text.endswith(
        "): refuted. It was not reached while red, from 2026-01-03 03:00 UTC."
    )
    assert overview.texts.night_notes(check.trend)[2].text.startswith("not reached")
    assert overview.title(own_code.trend) == "a holds. (outside its checks)"
    assert own_code.text.startswith("Red since 2026-01-03")
    assert own_code.text.endswith("): error, KeyError: 'x'.")
