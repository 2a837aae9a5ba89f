"""Rows that may be no finished run are an error, and answers that look like labels are runs."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness import write
from pytest_claims import ClaimError, recorded

VALUES = [0.91, 0.935, 0.92, 0.95, 0.94]


@pytest.mark.parametrize(
    ("column", "fine", "failed"),
    [
        ("status", "success", "error"),
        ("State", "finished", "running"),
        ("run_status", "OK", "timeout"),
        ("status_code", 200, 429),
        ("error", None, "RateLimitError: 429"),
        ("error", "None", "boom"),
        ("exception", None, {"message": "boom"}),
        ("failed", False, True),
    ],
)
def test_a_failed_call_is_not_counted_unless_asked_for(claim, column, fine, failed):
    listed = [
        {
            "task": n,
            "model": model,
            "x": x + (model == "new") * n,
            column: failed if (model, n) == ("old", 2) else fine,
        }
        for n, x in enumerate(VALUES)
        for model in ("new", "old")
    ]

    def gain(runs):
        return claim.measure(runs.where(model="new")["x"], runs.where(model="old")["x"])

    runs = recorded(listed, by="task")
    for table in (runs, runs.dropna()):
        with pytest.raises(ClaimError, match=r"marks row 6 .* as failed.*flatters") as raised:
            gain(table)
    message = str(raised.value)
    keep = eval(message.rpartition("keep=")[2].removesuffix("."))
    assert gain(recorded(listed, by="task", keep=keep)).seeds == [0, 1, 2, 3, 4]
    finished = eval("runs" + re.search(r"out with (\.where\(.*?\))", message)[1])
    assert claim.measure(finished.where(model="old")["x"]).seeds == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("column", "cells"),
    [("test_error", VALUES), ("error", [0, 1, 0, 0, 1]), ("state", ["TX", "CA", "NY", "TX", "WA"])],
)
def test_other_columns_of_such_names_mark_nothing(claim, column, cells):
    assert claim.measure(recorded({"x": VALUES, column: cells})["x"]).size == 5


def test_a_claim_may_be_about_the_status(claim):
    runs = recorded({"x": VALUES, "status": ["ok", "ok", "error", "error", "ok"]})
    assert claim.measure(runs["status"] == "ok").mean == 0.6
    assert claim.measure(runs.where(status="error")["x"]).size == 2


@pytest.mark.parametrize("column", ["seed", "id", "run_id"])
def test_rows_with_the_same_seed_or_id(claim, column):
    table = {column: [0, 1, 2, 1, 3], "x": VALUES}
    with pytest.raises(
        ClaimError, match=rf"same {column}: row 2 .*, row 4 .* by='{column}', average"
    ):
        claim.measure(recorded(table)["x"])
    assert claim.measure(recorded(table, by=column, average=True)["x"]).size == 4
    assert claim.measure(recorded(table, independent=True)["x"]).size == 5


def test_a_seed_is_the_same_in_any_file_but_a_name_or_an_id_need_not_be(claim, folder):
    for name in "ab":
        write(folder / f"{name}.csv", "seed,x\n0,0.5\n1,0.7\n")
        write(folder / f"{name}.txt", "id,name,x\n0,ours,0.5\n1,ours,0.7\n")
    with pytest.raises(ClaimError, match=r"same seed: row 1 of a\.csv, row 1 of b\.csv"):
        claim.measure(recorded("*.csv")["x"])
    assert claim.measure(recorded("*.txt")["x"]).size == 4
    assert claim.measure(recorded({"name": ["ours"] * 5, "x": VALUES})["x"]).size == 5


@pytest.mark.parametrize("last", [",0.931", "Mittelwert,0.931", ",0.93100000", "5,0.93"])
def test_a_row_that_is_the_mean_of_the_rest(claim, folder, last):
    write(folder / "r.csv", "\n".join(["run,x", *(f"{n},{x}" for n, x in enumerate(VALUES)), last]))
    assert claim.measure(recorded("r.csv", independent=True)["x"]).size == 6
    if last.startswith("5"):  # it has a number of its own
        assert claim.measure(recorded("r.csv")["x"]).size == 6
    else:
        with pytest.raises(ClaimError, match=r"row 6 of r\.csv is the mean.*independent=True"):
            claim.measure(recorded("r.csv")["x"])


ANSWERS = ["All of the above", "Average", "Total", "max", "Mean of 2 and 4", "Median (the middle)"]


@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("every", [3, 100])
@pytest.mark.parametrize(
    ("columns", "scores"),
    [(["doc_id"], (0, 1)), ([], (0, 1)), (["question"], (1, 2, 3, 4, 5)), (["doc_id"], (2, 3, 4))],
)
def test_an_answer_that_looks_like_a_label_is_a_run(claim, answer, every, columns, scores):
    listed = [
        {"doc_id": n, "question": f"What is {n}?", "x": scores[n * n % 7 % len(scores)]}
        | {"answer": answer if n % every == 1 else f"Option {n % 11}"}
        for n in range(60)
    ]
    found = claim.measure(recorded(pd.DataFrame(listed)[[*columns, "answer", "x"]])["x"])
    assert (found.size, found.notes) == (60, [])


def test_a_parquet_files_own_column_beats_its_folder(claim, folder):
    duckdb = pytest.importorskip("duckdb")
    for name in ("acc=0.5/lr=0.1/a", "acc=0.5/lr=1/b", "_temporary/0/acc=0.5/lr=1/b"):
        write(path := folder / f"out/{name}.parquet", "")
        duckdb.connect(config={"threads": 1}).execute(
            f"copy (select unnest([0.8, 0.9]::double[]) as acc) to '{path}'"
        )
    for source in ("out", "out/**/*.parquet"):
        assert claim.measure(recorded(source)["acc"]).values == [0.8, 0.8, 0.9, 0.9]
    assert claim.measure(recorded("out").where(lr=0.1)["acc"]).size == 2


def trainer_states(folder, *afterwards):
    for n in range(2):
        history = [
            {"epoch": 1.0, "eval_accuracy": 0.9 + n / 20, "step": 10},
            {"epoch": 2.0, "eval_accuracy": 0.5, "step": 20},
            {"epoch": 2.0, "step": 20, "train_loss": 0.45, "train_runtime": 3.0},
            *({"epoch": 2.0, "eval_accuracy": x + n / 20, "step": 20} for x in afterwards),
        ]
        state = {"best_metric": 0.9 + n / 20, "best_model_checkpoint": "out/checkpoint-10"}
        write(folder / f"{n}/trainer_state.json", json.dumps(state | {"log_history": history}))
    return recorded("*/trainer_state.json", rows="log_history")


def test_a_trainers_discarded_model_is_not_read(claim, folder):
    log = trainer_states(folder)
    with pytest.raises(ClaimError, match=r"load_best_model_at_end.*best_metric.*step=20"):
        claim.measure(log.last("step")["eval_accuracy"])
    assert claim.measure(recorded("*/trainer_state.json")["best_metric"]).mean == pytest.approx(
        0.925
    )
    assert claim.measure(log.where(step=20).last("step")["eval_accuracy"]).mean == 0.5


def test_an_evaluation_after_training_is_of_the_kept_model(claim, folder):
    kept = trainer_states(folder, 0.9).last("step")["eval_accuracy"]
    assert claim.measure(kept).mean == pytest.approx(0.925)
    with pytest.raises(ClaimError, match="Two rows end one run"):
        claim.measure(trainer_states(folder, 0.9, 0.7).last("step")["eval_accuracy"])


def test_folds_get_nadeau_and_bengios_correction(claim):
    x = np.random.default_rng(0).normal(0.02, 0.03, 50)
    t = x.mean() / math.sqrt((1 / 50 + 1 / 9) * x.var(ddof=1))
    check = claim.greater(recorded(x, folds=10), 0)
    assert (check.verdict, check.p_value) == ("inconclusive", pytest.approx(stats.t.sf(t, 49)))
    assert check.range[0] == pytest.approx(x.mean() * (1 - stats.t.ppf(0.975, 49) / t))
    with pytest.raises(ClaimError, match="Folds share their training data"):
        claim.usually(recorded(x, folds=10) > 0, share=0.5)


def test_epochs_are_averaged_only_if_the_values_do_not_follow_them(claim):
    noise, epoch = np.random.default_rng(0).normal(0, 0.01, 45), np.arange(45) % 9
    columns = {
        "seed": np.arange(45) // 9,
        "epoch": epoch,
        "flat": noise,
        "peak": noise - abs(epoch - 4),
    }
    runs = recorded(columns, by="seed", average=True)
    assert claim.measure(runs["flat"]).size == 5
    with pytest.raises(ClaimError, match="differ in 'epoch'"):
        claim.measure(runs["peak"])


def test_cv_results_that_are_read_twice_share_their_rows(claim, folder):
    header = "param_k,split0_test_score,split1_test_score,split2_test_score,split3_test_score"
    write(folder / "cv.csv", f"{header}\n1,0.5,0.6,0.75,0.8\n2,0.4,0.65,0.7,0.9")

    def scores(path, **values):
        return recorded(path, independent=True).where(**values)["test_score"]

    with pytest.raises(ClaimError, match=r"Both sides count row 1 of cv\.csv"):
        claim.greater(scores("cv.csv", param_k=1), scores("c*.csv", param_k=[1, 2]))
    halves = claim.measure(scores("cv.csv", split=[0, 1]), scores("c*.csv", split=[2, 3]))
    assert halves.rows.counts == [4, 4]


@pytest.mark.parametrize("label", ["count", "Count", "COUNT"])
def test_a_count_that_was_dragged_across_the_ids_is_no_run(claim, folder, label):
    rows = [f"{model},{n},0.{n + 5}1" for n, model in enumerate("aabb")]
    footer = f"{label},4,4\nMean,1.5,0.66"
    write(folder / "runs.csv", "\n".join(["model,id,score", *rows, footer]))
    assert claim.measure(recorded("runs.csv")["score"]).values == [0.51, 0.61, 0.71, 0.81]


def test_a_run_with_its_own_id_may_be_the_exact_mean_of_those_above(claim):
    scores = [39 / 130, 28 / 130, 38 / 130, 35 / 130]
    runs = recorded({"iteration": [0, 1, 2, 3], "accuracy": scores}, by="iteration")
    assert claim.measure(runs["accuracy"]).values == scores
    with pytest.raises(ClaimError, match="is the mean of the rows above"):
        claim.measure(recorded({"seed": [0, 1, 8, 3], "accuracy": scores})["accuracy"])
