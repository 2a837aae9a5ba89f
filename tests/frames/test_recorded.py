"""Recorded runs: the designs, and what counts as a run."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness import ROOT, write
from pytest_claims import ClaimError, Session, combine, recorded, trial
from pytest_claims.record.files import load
from pytest_claims.reports import pages

OURS, BASE = [0.91, 0.935, 0.92, 0.95], [0.85, 0.88, 0.862, 0.884]
ROWS = [
    {"model": model, "seed": seed, "accuracy": value}
    for model, values in (("ours", OURS), ("base", BASE))
    for seed, value in enumerate(values)
]


def compare(claim, runs, column="accuracy"):
    ours, base = (runs.where(model=name)[column] for name in ("ours", "base"))
    return claim.greater(ours, base, by=0.01, alpha=0.05)


@pytest.mark.parametrize(
    "table",
    [ROWS, ROWS[::-1], pd.DataFrame(ROWS).set_index("seed"), pd.DataFrame(ROWS).to_dict("list")],
)
def test_paired_by_seed_in_any_order(claim, table):
    check = compare(claim, recorded(table, by="seed"))
    assert check.interval == pytest.approx(stats.ttest_rel(OURS, BASE).confidence_interval(0.9))
    assert (check.verdict, check.seeds) == ("supported", [0, 1, 2, 3])
    assert str(check).startswith("Supported: ours accuracy 0.929, base accuracy 0.869: 0.0598 more")


def test_without_by_the_samples_are_independent(claim):
    expected = stats.ttest_ind(OURS, BASE, equal_var=False).confidence_interval(0.9)
    lists = claim.greater(recorded(OURS), recorded(np.array(BASE)), alpha=0.05)
    for check in (compare(claim, recorded(ROWS)), lists):
        assert (check.test, check.interval) == ("welch", pytest.approx(expected))
        assert "4 and 4 independent runs" in str(check)
    with pytest.raises(ClaimError, match="can be compared but not combined"):
        claim.usually(recorded(OURS) > recorded(BASE), 0.5)


def test_three_runs_that_lie_close_by_chance_are_no_evidence(claim):
    many = np.random.default_rng(0).normal(size=30)
    check = claim.greater(recorded([1.0, 1.1, 1.2]), recorded(many))
    assert (check.verdict, check.notes) == ("inconclusive", [])


def test_new_trials_against_old_runs(claim):
    new = trial(lambda seed: 1 + math.sin(seed) / 100)
    check = claim.greater(new, recorded(BASE), seeds=3, alpha=0.05)
    assert (check.verdict, check.rows.counts, check.verified) == ("supported", [3, 4], True)
    with pytest.raises(ClaimError, match="say how many to run"):
        claim.greater(new, recorded(BASE))


def test_across_data_sets_a_tie_counts_against(claim):
    rows = [
        {"dataset": f"d{n}", "model": model, "score": score + (model == "ours" and n > 0)}
        for n in range(9)
        for model, scores in (("ours", [0.1, 0.2, 0.3]), ("base", [0.3, 0.2, 0.1]))
        for score in scores
    ]
    sets = recorded(rows, by="dataset", average=True)
    wins = sets.where(model="ours")["score"] > sets.where(model="base")["score"]
    check = claim.usually(wins, 0.5, alpha=0.05)
    assert (check.p_value, "8 of 9 data sets" in str(check)) == (pytest.approx(10 / 512), True)


def test_example_by_example_with_a_small_record(folder):
    rng = np.random.default_rng(0)
    truth = rng.choice(["cat", "dog"], 5000)
    ours, base = (np.where(rng.random(5000) < p, truth, "fox") for p in (0.9, 0.8))
    runs = recorded({"truth": truth, "ours": ours, "base": base})
    with Session(report="out") as session:
        claim = session.claim("Ours is better.")
        claim.figure(lambda axes, labels: axes.hist(labels), runs["ours"], caption="Labels")
        right = combine(lambda a, b: a == b, runs["base"], runs["truth"])
        claim.greater(runs["ours"] == runs["truth"], right)
        claim.greater(recorded(OURS), recorded(BASE), alpha=0.05)
    record = load(folder / "out/report.json")
    check = record.claims[0].checks[0]
    assert check.estimate == pytest.approx((ours == truth).mean() - (base == truth).mean())
    assert (record.passed, check.size, len(check.values)) == (True, 5000, 2000)
    assert f"{((ours == truth) > (base == truth)).sum()} of 5,000 rows" in pages.report_page(record)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ROWS[0]], "2 rows for seed=0: row 1 of the table, row 9"),
        (ROWS[:-1], r"seed=3 \(row 4 of the table\) has no partner in .*'base'"),
        ([*ROWS[:-1], ROWS[-1] | {"accuracy": math.nan}], "empty or NaN in row 8"),
        ([*ROWS[:-1], ROWS[-1] | {"accuracy": "crashed"}], "is 'crashed' in row 8"),
        ([*ROWS[:-1], ROWS[-1] | {"accuracy": math.inf}], "is 'inf' in row 8"),
        ([*ROWS[:-1], ROWS[-1] | {"seed": None}], "'seed', which pairs the rows, is empty"),
        ([*ROWS[:-1], ROWS[-1] | {"model": "Base"}], "model='Base' as well as 'base'"),
        (ROWS[:4], "No row of the table has model='base'. There are \\['ours'\\]"),
        ([{"acuracy": 1, "seed": 0}], "no column 'accuracy'.* Did you mean 'acuracy'"),
        (ROWS[::4], "has 1 run, and this check needs 2"),
    ],
)
def test_bad_tables(claim, rows, message):
    with pytest.raises(ClaimError, match=message):
        compare(claim, recorded(rows, by="seed"))


def test_what_is_dropped_is_counted(claim):
    check = compare(
        claim, recorded([*ROWS[:-1], ROWS[-1] | {"accuracy": None}], by="seed").dropna()
    )
    assert (check.seeds, check.rows.dropped) == ([0, 1, 2], 1)
    assert check.notes == ["Dropped 1 row with no 'accuracy', each with its partner."]
    assert claim.greater(recorded([1, None, 2, 3]).dropna(), 0).rows.dropped == 1


def test_columns_of_different_lengths(claim):
    runs = recorded({"a": [*OURS[:3], None], "b": BASE})
    assert claim.greater(runs["a"].dropna(), runs["b"].dropna()).rows.counts == [3, 4]
    assert claim.greater(runs.dropna()["a"], runs.dropna()["b"]).rows.counts == [3]
    assert claim.greater((runs["a"] - runs["b"]).dropna(), 0).rows.counts == [3]
    lists = recorded({"a": OURS, "b": BASE}, paired=False)
    assert claim.greater(lists["a"], lists["b"]).rows.counts == [4, 4]


def test_a_row_cannot_be_on_both_sides(claim):
    runs = recorded(ROWS, independent=True)
    with pytest.raises(ClaimError, match="Both sides count row 5"):
        claim.greater(runs["accuracy"], runs.where(lambda row: row["model"] == "base")["accuracy"])


@pytest.mark.parametrize("name", ["{}", "Run {}"])
def test_summary_rows_are_not_runs(claim, name):
    rows = [{"run": name.format(n), "accuracy": value} for n, value in enumerate(OURS)]
    summaries = {"Mean": 0.929, "Std. dev.": 0.0175, "max:": 0.95}
    rows += [{"run": label, "accuracy": value} for label, value in summaries.items()]
    check = claim.greater(recorded(rows)["accuracy"], 0)
    assert check.values == sorted(OURS)
    assert "Not counted, as summaries and not runs: 'Mean', 'Std. dev.', 'max:'" in check.notes[0]


def test_a_setting_that_sounds_like_a_summary(claim):
    rows = [row | {"pool": "mean" if row["model"] == "base" else "cls"} for row in ROWS]
    assert compare(claim, recorded(rows, by="seed")).size == 4
    rows = [{"pool": p, "accuracy": v} for p, v in zip(["a", "max", "b", "c"], OURS, strict=True)]
    check = claim.greater(recorded(rows)["accuracy"], 0)
    assert (check.size, "Counted as runs" in check.notes[0]) == (4, True)


def test_a_label_that_the_numbers_do_not_bear_out(claim):
    rows = [{"run": n, "accuracy": v} for n, v in zip([1, 2, 3, "Mean"], OURS, strict=True)]
    with pytest.raises(ClaimError, match="'Mean' in row 4 of the table may label a summary"):
        claim.greater(recorded(rows)["accuracy"], 0)
    assert claim.greater(recorded(rows, keep=["Mean"])["accuracy"], 0).size == 4


def test_tasks_named_like_statistics_are_runs(claim):
    scores = {"copy": 5, "sort": 4.9, "parity": 5.2, "count": -30, "sum": -25}
    tasks = recorded([{"task": task, "gain": gain} for task, gain in scores.items()], by="task")
    assert sorted(claim.greater(tasks["gain"], 0).values) == sorted(scores.values())


def test_text_stays_text(claim):
    rows = [
        {"penalty": penalty, "code": code, "accuracy": value}
        for penalty, code, values in (("none", "007", BASE), ("l2", "1_0", OURS))
        for value in values
    ]
    for test in (lambda row: row["penalty"] != "none", lambda row: row["code"] == "1_0"):
        assert claim.greater(recorded(rows).where(test)["accuracy"], 0).values == sorted(OURS)


def test_settings_and_repeats_are_not_counters(claim):
    rows = [{"max_iter": 100 * n, "accuracy": value} for n, value in enumerate(OURS)]
    assert claim.greater(recorded(rows)["accuracy"], 0).size == 4
    rows = [{"data": d, "iteration": i, "x": d + d * i % 3} for d in range(6) for i in range(5)]
    assert claim.greater(recorded(rows, by="data", average=True)["x"], 0).size == 6


@pytest.mark.parametrize("options", [{}, {"by": "seed", "average": True}, {"by": "seed"}])
def test_epochs_are_not_runs(claim, options):
    rows = [row | {"epoch": e, "accuracy": row["accuracy"] * e / 2} for e in (2, 1) for row in ROWS]
    with pytest.raises(ClaimError, match=r"\.last\("):
        compare(claim, recorded(rows, **options))
    assert compare(claim, recorded(rows, **options).last()).means[0] == pytest.approx(np.mean(OURS))


@pytest.mark.processes
def test_rows_need_no_table_reader_and_files_say_what_to_install(folder):
    script = """
        import sys
        sys.modules.update(duckdb=None, pandas=None, torch=None)
        from pytest_claims import Session, recorded
        claim = Session().claim("It holds.")
        print(claim.greater(recorded([{"a": 1}, {"a": 1.1}, {"a": 1.2}])["a"], 0, alpha=0.05))
        claim.greater(recorded("runs.parquet")["a"], 0)
    """
    write(folder / "runs.parquet", "a\n1\n2")
    command = [sys.executable, write(folder / "script.py", script)]
    done = subprocess.run(command, capture_output=True, text=True, env={"PYTHONPATH": ROOT / "lib"})
    assert done.stdout.startswith("Supported")
    assert 'pip install ".[tables]" in a checkout' in done.stderr
