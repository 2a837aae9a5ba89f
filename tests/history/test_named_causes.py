"""The words on a history blame the right night, and say no more than the records show."""

import os
import sys

import pytest
from msgspec.structs import replace

from pytest_claims import cli, record
from pytest_claims.history.compare import compare, compare_with_history
from pytest_claims.record.files import History, save_night
from pytest_claims.reports import changes
from pytest_claims.reports.overview import HistoryOverview
from records import make_record, night


def edited(number, mean, code, **fields):
    """A night whose one check has this true mean, and this digest of its code."""
    result = night(number, a=mean)
    (claim,) = result.claims
    size = claim.checks[0].mean
    experiment = record.ExperimentEntry(call="a()", inputs={"module:model": code})
    fields = {"experiments": [experiment], "range": (size - 0.2, size + 0.2)} | fields
    claim.checks = [replace(claim.checks[0], **fields)]
    return result


def notes(nights):
    found = HistoryOverview(History(nights, [])).notes
    return {heading: " ".join(note.text for note in each) for heading, each in found.items()}


def test_claims_that_a_broken_run_lacks_are_neither_removed_nor_added():
    broken = make_record([], night=1)
    assert "Removed" in changes.sections(compare(night(0, a=3), broken))
    broken.run.complete = False
    lost = changes.sections(compare(night(0, a=3), broken))
    assert ("Removed" in lost, lost["No result in the new run"]) == (False, ["a holds. (a)"])
    assert "nothing changed" not in str(lost)
    found = changes.sections(compare(broken, night(2, a=3)))
    assert ("Added" in found, len(found["No result in the old run"])) == (False, 1)


def test_a_streak_names_the_changes_of_its_later_nights():
    nights = [edited(0, 3, "x"), edited(1, -3, "y"), edited(2, -3, "y", max_seeds=32)]
    cut = "rule: the budget, max_seeds 64 -> 32"
    assert f"Still red on 2026-01-03 03:00 UTC (changed then: {cut})" in notes(nights)["Red now"]
    assert HistoryOverview(History(nights, [])).runs[2].changes == [f"a: {cut}"]


def test_a_long_streak_names_each_changed_thing_once():
    text = notes([edited(number, -3, str(number)) for number in range(9)])["Red now"]
    assert text.count("model has changed") == 1
    assert "on 8 nights" in text


def test_many_packages_are_counted_and_a_new_version_is_named():
    versions = {f"extra{number}": "1" for number in range(19)} | {"numpy": "2"}
    nights = [night(0, versions={"numpy": "1"}, a=3), night(1, versions=versions, a=-3)]
    assert "numpy: 1 -> 2; 19 other packages added or removed)" in notes(nights)["Red now"]
    assert len(changes.sections(compare(*nights))["Changed environment"]) == 20


def test_a_move_too_small_to_flag_is_shown_and_is_no_alarm():
    nights = [edited(0, 3, "x"), edited(1, 3.8, "y")]
    comparison = compare(*nights)
    assert not comparison.is_alarm
    assert "an effect may have moved" in changes.summary(comparison)
    assert "luck is not ruled out" in changes.sections(comparison)["Effects that may have moved"][0]
    assert "model has changed" in notes(nights)["Effects that may have moved"]


def test_undoing_an_edit_is_no_alarm():
    nights = [edited(0, 3, "x"), edited(1, 9, "y"), edited(2, 3, "x", range=(2, 4))]
    comparison = compare_with_history(nights[:2], nights[2])
    assert not comparison.is_alarm
    assert "its size of 2026-01-01" in changes.sections(comparison)["Effects that returned"][0]
    assert "on 2026-01-03" in notes(nights)["Effects that returned"]
    assert "on 2026-01-03" not in notes(nights)["Effects that moved"]


@pytest.mark.parametrize(
    ("mean", "code", "nights_between"), [(3, "z", 1), (3, "y", 1), (20, "x", 1), (3, "x", 8)]
)
def test_any_other_move_is_an_alarm(mean, code, nights_between):
    between = [edited(1 + n, 9, "y", range=(8, 10)) for n in range(nights_between)]
    last = edited(10, mean, code, range=(mean - 1, mean + 1))
    assert compare_with_history([edited(0, 3, "x"), *between], last).is_alarm


def test_the_edit_that_mends_an_error_is_named():
    crash = edited(1, 3, "y", verdict="error", estimate=None, values=[], seeds=[])
    crash.claims = [replace(crash.claims[0], verdict="error", outcome="failed")]
    nights = [edited(0, 3, "x"), crash, edited(2, 3, "x")]
    assert "model has changed" in notes(nights)["Red before"].partition("since the error")[2]
    sections = changes.sections(compare_with_history(nights[:2], nights[2]))
    assert "model has changed" in sections["Changed since an error"][0]


def test_a_closed_pipe_leaves_the_exit_code_as_it_is(tmp_path, monkeypatch):
    save_night(night(0, a=3), tmp_path)
    save_night(night(1, a=-3), tmp_path)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert cli.main(["compare", *map(str, sorted(tmp_path.glob("*.json")))]) == 1
