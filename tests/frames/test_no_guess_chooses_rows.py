"""A guess at what a column or a row means may stop a check, but never picks what it counts."""

import math
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from harness import ROOT, write
from pytest_claims import ClaimError, metric, recorded
from pytest_claims.frames import column_names
from pytest_claims.frames.refusals import failures

VALUES = [0.91, 0.935, 0.92, 0.95, 0.94, 0.9]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("state", ["OK", "TX", "NY"]),
        ("state", [200, 450, 500]),
        ("random_state", [200, 400, 600]),
        ("order_status", ["complete", "cancelled", "returned"]),
        ("spelling_error", ["teh", None, None]),
        ("min_samples_split", [2, 4, 8]),
    ],
)
def test_an_ordinary_column_leaves_every_row_in(claim, column, cells):
    runs = recorded({column: [*cells, cells[0]], "x": [*VALUES[:3], None]})
    assert claim.measure(runs.dropna()["x"]).size == 3


def test_the_guide_lists_the_names_that_are_known():
    guide = (ROOT / "docs/reference/recorded-files.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| an? (status|error|fold) \| (.*) \|$", guide, re.MULTILINE))
    assert {kind: set(re.findall(r"\w+", names)) for kind, names in rows.items()} == {
        "status": failures.STATUS_COLUMNS,
        "error": failures.ERROR_COLUMNS,
        "fold": column_names.FOLD_COLUMNS,
    }


def scores(column, ids, **options):
    values = np.random.default_rng(len(ids)).random(len(ids))
    return recorded({column: list(ids), "task": ["one"] * len(ids), "x": values}, **options)["x"]


@pytest.mark.parametrize(
    "column", ["query_id", "Question ID", "docId", "qid", "id", "index", "patient_id"]
)
def test_sides_that_share_only_some_examples(claim, column):
    ours, base = scores(column, range(40)), scores(column, range(50))
    message = f"only 40 of their 50 values of '{column}'.*row 41.*paired=False"
    for sides in ((ours, base), (base, ours), (metric(np.mean, ours), metric(np.mean, base))):
        with pytest.raises(ClaimError, match=message):
            claim.greater(*sides)
    with pytest.raises(ClaimError, match=message):
        claim.greater(ours.across("task"), base.across("task"))
    assert claim.measure(scores(column, range(40), paired=False), base).size == 90
    assert claim.measure(scores(column, range(50, 90)), base).size == 90
    assert claim.measure(scores(column, range(50)), base).size == 100


@pytest.mark.parametrize(
    ("column", "count"), [("seed", 40), ("run_id", 40), ("id", 5), ("index", 5)]
)
def test_sides_may_share_some_seeds_or_runs(claim, column, count):
    check = claim.measure(scores(column, range(count)), scores(column, range(count + 3)))
    assert check.rows.counts == [count, count + 3]


def test_the_same_rows_under_other_spellings(claim, folder):
    write(folder / "runs.csv", "seed,acc\n" + "\n".join(f"{n},{x}" for n, x in enumerate(VALUES)))
    runs = recorded("runs.csv")
    for again in (runs, recorded("./runs.csv"), recorded("*.csv")):
        with pytest.raises(ClaimError, match="Both sides count row 3"):
            claim.greater(runs.where(seed=range(4))["ACC"], again.where(seed=range(2, 6))["acc"])


def save_book(sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("runs.xlsx")


def test_sheets_are_found_despite_spaces_and_are_samples_of_their_own(claim, folder):
    save_book({"Ours ": [["x"], [1], [2]], "Base": [["x"], [3], [5]]})
    ours, base = (recorded("runs.xlsx", sheet=name)["x"] for name in ("Ours", "base "))
    assert claim.measure(ours, base).means == [1.5, 4]


@pytest.mark.parametrize("name", ["runs.xlsx", "runs.csv"])
@pytest.mark.parametrize("note", [["Last year", 0.926], ["GPU hours", 12], [None, 0.5]])
def test_notes_under_the_mean_are_no_runs(claim, folder, name, note):
    rows = [["run", "x"], *enumerate(VALUES), ["Mean", 0.926], [None, None], note]
    save_book({"Results": rows})
    pd.DataFrame(rows).to_csv("runs.csv", header=False, index=False)
    with pytest.raises(ClaimError, match=r"in row \d of .* under the summary in row 7") as raised:
        claim.measure(recorded(name).dropna()["x"])
    keep = eval(str(raised.value).rpartition("keep=")[2].removesuffix("."))
    assert claim.measure(recorded(name, keep=keep, independent=True)["x"]).size == 7
    assert claim.measure(recorded(name).where(run=range(6))["x"]).size == 6


@pytest.mark.parametrize(
    "lines",
    [
        "Mean,4 a,1 b,2 c,6 d,7",
        "a,1 b,2 Mean,4 c,6 d,7",
        "a,1 b,2 Mean,1.5 c,6 d,7 Mean,6.5",
        "a,1 b,2 c,6 d,7 Mean,4 Checked,",
    ],
)
def test_runs_may_stand_under_a_mean_that_does_not_close_them(claim, folder, lines):
    write(folder / "runs.csv", "\n".join(["run,x", *lines.split()]))
    assert claim.measure(recorded("runs.csv").dropna()["x"]).values == [1, 2, 6, 7]


def test_a_task_called_max_that_ties_for_the_best_score(claim):
    table = {"task": ["copy", "max", "sort", "parity"], "x": [1.0, 1.0, 0.8, 0.5]}
    with pytest.raises(ClaimError, match=r"'max' in row 2 .* keep=\['max'\]"):
        claim.measure(recorded(table)["x"])
    assert claim.measure(recorded(table, keep=["max"])["x"]).size == 4


def test_a_run_with_no_value_at_all_is_no_gap(claim, folder):
    table = pd.DataFrame({"x": [0.5, math.nan, 0.7]})
    table.to_csv("runs.csv", index=False)
    table.to_json("runs.jsonl", orient="records", lines=True)
    for source in (table, table.assign(y=table.x), "runs.csv", "runs.jsonl"):
        with pytest.raises(ClaimError, match="'x' is empty or NaN in row 2"):
            claim.measure(recorded(source)["x"])
        assert claim.measure(recorded(source).dropna()["x"]).rows.dropped == 1
    assert claim.measure(recorded(table.assign(seed=[0, None, 1]))["x"]).size == 2


def test_many_splits_may_be_repeats(claim):
    results = {f"split{n}_test_score": [x, x - n / 100] for n, x in enumerate(VALUES)}
    results["param_k"] = [1, 2]
    for options in ({}, {"average": True}):
        with pytest.raises(ClaimError, match=r"has 6 splits.*folds="):
            claim.measure(recorded(results, by="split", **options).where(param_k=1)["test_score"])
        folds = recorded(results, by="split", folds=3, **options).where(param_k=1)
        assert "6 splits of a 3-fold cross-validation" in repr(claim.measure(folds["test_score"]))


def test_infinity_takes_part_in_a_condition_but_not_in_a_mean(claim):
    table = {"seed": range(20), "ours": np.linspace(1, 2, 20), "base": [math.inf, 3.0] * 10}
    runs = recorded(table, by="seed")
    check = claim.usually(runs["ours"] < runs["base"], share=0.5)
    assert (check.verdict, "base was infinite on 10" in repr(check)) == ("supported", True)
    averages = recorded(table, by="seed", average=True)
    for quantity in (runs["base"], runs["base"] - runs["ours"], averages["base"] > 0):
        with pytest.raises(ClaimError, match="'base' is 'inf' in row 1"):
            claim.measure(quantity)
