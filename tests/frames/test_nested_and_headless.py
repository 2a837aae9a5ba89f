"""`rows=` follows a dotted path into JSON, and `columns=` names the columns of a bare file."""

import json

import openpyxl
import pytest

from harness import write
from pytest_claims import ClaimError, recorded
from pytest_claims.frames.formats import columns

TIMINGS = {
    "scale": 10,
    "results": [
        {"tool": {"name": "zip"}, "mean": 4, "times": [3, 6, 3.5]},
        {"tool": {"name": "xz"}, "mean": 8, "times": [[7], [9.5]]},
    ],
}


def saved(folder, data, **options):
    write(folder / "runs.json", json.dumps(data))
    return recorded("runs.json", **options)


def test_a_path_descends_through_objects_and_lists(claim, folder):
    in_python = recorded(TIMINGS, rows="results.times")
    for runs in (saved(folder, TIMINGS, rows="results.times"), in_python):
        assert claim.measure(runs["times"]).values == [3, 3.5, 6, 7, 9.5]
        chosen = runs.where(scale=10, **{"tool.name": "xz"})
        assert claim.measure(chosen["times"]).values == [7, 9.5]
    assert claim.measure(recorded(TIMINGS, rows="results")["mean"]).values == [4, 8]


def test_a_key_may_have_dots_and_a_path_may_end_at_an_object(claim, folder):
    lines = [{"eval.test": {"scores": {"f1": n}}} for n in (1, 2)]
    write(folder / "runs.jsonl", "\n".join(map(json.dumps, lines)))
    assert claim.measure(recorded("runs.jsonl", rows="eval.test.scores")["f1"]).values == [1, 2]


def test_a_row_without_a_field_does_not_get_the_one_above(claim, folder):
    write(folder / "a.json", json.dumps({"acc": 9, "runs": [{"acc": 1}, {"acc": 2}, {"n": 0}]}))
    write(folder / "b.json", json.dumps({"acc": 9, "runs": []}))
    write(folder / "c.json", json.dumps({"acc": 9}))
    runs = recorded("*.json", rows="runs")
    with pytest.raises(ClaimError, match=r"row 3 of a\.json, row 1 of b\.json, row 1 of c\.json"):
        claim.measure(runs["acc"])
    assert claim.measure(runs.dropna()["acc"]).values == [1, 2]


def test_a_field_above_the_rows_is_not_counted_once_for_each(claim, folder):
    with pytest.raises(ClaimError, match="copies of one value"):
        claim.measure(saved(folder, TIMINGS, rows="results.times")["mean"])
    by_tool = saved(folder, TIMINGS, rows="results.times", by="tool.name", average=True)
    assert claim.measure(by_tool["mean"]).values == [4, 8]


def test_equal_fields_of_different_objects_are_no_copies(claim, folder):
    for name in "ab":
        write(folder / f"{name}.json", json.dumps([{"won": 1, "log": [{"t": 0}]}] * 2))
    assert claim.measure(recorded("*.json", rows="log")["won"]).values == [1] * 4


@pytest.mark.parametrize(
    ("path", "column", "message"),
    [
        ("results.time", "time", "leads to no rows in runs.json. .* 'tool', 'mean', 'times'"),
        ("result.times", "times", "has 'scale', 'results'"),
        ("results", "times", "That is a list. .* rows="),
        (None, "times", "give rows='results'"),
    ],
)
def test_a_wrong_path_says_what_there_is(claim, folder, path, column, message):
    with pytest.raises(ClaimError, match=message):
        claim.measure(saved(folder, TIMINGS, rows=path)[column])


def test_copied_fields_count_towards_the_limit(claim, folder, monkeypatch):
    monkeypatch.setattr(columns, "MAX_CELLS", 19)
    with pytest.raises(ClaimError, match="over 19 cells"):
        claim.measure(saved(folder, TIMINGS, rows="results.times")["times"])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,0.5\n1,0.75\n", {}),
        ("\n0;0,5\r\n\r\n1;0,75", {"decimal": ","}),
        ("0 0,5\n1 0,75", {"decimal": ","}),
        ("0    \t0.5\n1    \t0.75\n", {}),
        ("  0   0.5 \n  1  0.75 \n", {}),
        ("seed,score\n0,0.5\n1,0.75\n", {}),
        ("run,x\n0,0.5\n1,0.75\n", {"skip": 1}),
    ],
)
def test_a_file_with_no_header_loses_no_row(claim, folder, text, options):
    write(folder / "scores.out", text)
    runs = recorded("scores.out", by="seed", columns=["seed", "score"], **options)
    assert claim.measure(runs["score"]).values == [0.5, 0.75]


def test_one_column_and_a_sheet_need_no_header(claim, folder):
    write(folder / "scores.txt", "0.5\n0.75\n")
    book = openpyxl.Workbook()
    for score in (0.5, 0.75):
        book.active.append([score])
    book.save("scores.xlsx")
    for name in ("scores.txt", "scores.xlsx"):
        assert claim.measure(recorded(name, columns=["score"])["score"]).values == [0.5, 0.75]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.csv", {"columns": ["x", "y", "z"]}, "Line 1 .* 2 cells where columns= has 3"),
        ("a.csv", {"columns": ["x"]}, "Line 1 .* 2 cells where columns= has 1"),
        ("a.csv", {"columns": ["x", "x"]}, "a name of its own"),
        ("a.csv", {"columns": []}, "a name of its own"),
        ("a.csv", {"columns": [0, 1]}, "takes a column's name"),
        ("a.json", {"columns": ["x", "y"]}, "names its own columns"),
        ("a.csv", {"rows": "x"}, "no JSON file"),
        ("a.json", {"rows": ["x"]}, "keys joined by dots"),
        ({"x": [1, 2]}, {"columns": ["x"]}, "for a file with no header"),
    ],
)
def test_options_that_do_not_fit_are_refused(claim, folder, name, options, message):
    write(folder / "a.csv", "0,1\n2,3\n")
    write(folder / "a.json", '[{"x": 1}]')
    with pytest.raises(ClaimError, match=message):
        claim.measure(recorded(name, **options)["x"])
