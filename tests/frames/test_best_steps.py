"""`.highest()` and `.lowest()` give each run's value at its best step, or an error."""

import json
import math
import random

import pandas as pd
import pytest

from harness import write
from pytest_claims import ClaimError, Session, recorded


def logs(folder, header, rows_of, runs=3):
    for run in range(runs):
        lines = [header, *(",".join(map(str, row)) for row in rows_of(run))]
        write(folder / f"run{run}.csv", "\n".join(lines))
    return recorded("run*.csv")


def test_random_logs_give_what_pandas_gives(claim):
    for number in range(30):
        rng = random.Random(number)
        table = pd.DataFrame(
            {"seed": seed, "epoch": epoch, "val": rng.randint(0, 4) / 4, "test": rng.random()}
            for seed in range(4)
            for epoch in range(rng.randint(2, 9))
        )
        by_seed = table.groupby("seed")["val"]  # its idxmax and idxmin take the first of a tie
        log = recorded(table.sample(frac=1, random_state=number), by="seed")
        assert claim.measure(log.highest("val")["test"]).values == list(
            table.test[by_seed.idxmax()]
        )
        assert claim.measure(log.lowest("val")["test"]).values == list(table.test[by_seed.idxmin()])


def test_scores_on_separate_rows_are_joined_by_their_step(claim, folder):
    def rows_of(run):
        for step, val in enumerate([0.5, 0.9, 0.7]):
            yield from [(step, "", "", 9), (step, val, "", ""), (step, "", 10 * step + run, "")]

    best = logs(folder, "step,val,test,loss", rows_of).highest("val")
    assert claim.measure(best["test"]).values == [10, 11, 12]
    assert claim.measure(best["test"] + best["loss"] + best["step"]).values == [20, 21, 22]


def test_no_value_is_taken_from_another_step(claim, folder):
    log = logs(
        folder,
        "epoch,step,val,test",
        lambda run: [(0, 8, 0.9, ""), (0, 9, "", run), (1, 18, 0.5, ""), (1, 19, "", 7)],
    )
    with pytest.raises(ClaimError, match=r"row 1 of run0\.csv.*highest 'val'.*step=\"epoch\""):
        claim.measure(log.highest("val")["test"])
    assert claim.measure(log.highest("val", step="epoch")["test"]).values == [0, 1, 2]


def test_a_run_that_diverges_keeps_its_best_step(claim, folder):
    rows = [(0, 3, 0), (1, 2, 5), (2, "inf", 0), (3, "nan", 0)]
    check = claim.measure(logs(folder, "epoch,loss,test", lambda _: rows).lowest("loss")["test"])
    assert check.values == [5, 5, 5]
    assert any("'loss' is NaN in row 4 of run0.csv" in note for note in check.notes)


@pytest.mark.parametrize("no_score", ["nan", "", "n/a"])
def test_a_run_with_no_score_has_no_value(claim, folder, no_score):
    log = logs(folder, "epoch,val,test", lambda run: [(n, run or no_score, run) for n in (0, 1)])
    with pytest.raises(ClaimError, match=r"'val' is empty or NaN throughout.*run0\.csv"):
        claim.measure(log.highest("val")["test"])
    check = claim.measure(log.highest("val").dropna()["test"])
    assert (check.values, check.rows.dropped) == ([1, 2], 1)
    assert claim.measure(log.highest("val")["test"].fillna(-1)).values == [-1, 1, 2]


def test_steps_that_were_replaced_on_resuming_do_not_count(claim, folder):
    def rows_of(run):
        for epoch, val, test in [(0, 1, 0), (1, 2, 0), (2, 9, 0), (1, 5, run + 1), (2, 3, 0)]:
            yield from [(epoch, val, ""), (epoch, "", test)]

    best = logs(folder, "epoch,val,test", rows_of).highest("val")
    assert claim.measure(best["test"]).values == [1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, "a", 1, 0), (1, "a", 2, 0), (0, "b", 3, 0), (1, "b", 4, 0)], "'model' splits"),
        ([(0, "a", 1, 0), (1, "a", 2, 0), (0, "a", 3, 0), (1, "a", 4, 0)], "starts again"),
        ([(0, "a", 1, 0), (0, "a", 2, 0)], "several values of 'val' at its best step"),
        ([(0, "a", 1, ""), (0, "a", "", 1), (0, "a", "", 2)], "several values of 'test'"),
        ([(0, "a", 1, 0), (1, "a", "oom", 0)], "'val' is 'oom' in row 2"),
        ([(0, "a", "91%", 0), (1, "a", 90, 0)], "in per cent in other rows"),
    ],
)
def test_a_doubtful_best_step_is_refused(claim, folder, rows, message):
    log = logs(folder, "epoch,model,val,test", lambda _: rows)
    with pytest.raises(ClaimError, match=message):
        claim.measure(log.highest("val")["test"])


def test_a_log_without_steps_is_in_the_order_of_its_rows(claim, folder):
    log = logs(folder, "val,test", lambda run: [(1, 0), (2, run), (2, 9)])
    assert claim.measure(log.highest("val")["test"]).values == [0, 1, 2]
    mixed = logs(folder, "model,val", lambda _: [("a", 1), ("a", 2), ("b", 3), ("b", 4)])
    with pytest.raises(ClaimError, match="'model' splits"):
        claim.measure(mixed.highest("val")["val"])


def test_the_best_and_the_last_step_of_a_run_are_paired(claim, folder):
    log = logs(folder, "epoch,val,test", lambda run: [(0, 2, 10 * run), (1, 1, run)])
    assert claim.measure(log.highest("val")["test"], log.last()["test"]).values == [0, 9, 18]


def test_reading_the_score_that_chose_the_step_is_said_to_flatter(claim, folder):
    log = logs(folder, "epoch,Val,test", lambda run: [(0, 1, run), (1, 2 + run, run)])
    (note,) = claim.measure(log.highest("val")["VAL"]).notes
    assert "The highest 'Val' of up to 2 steps is partly luck" in note
    assert claim.measure(log.highest("val")["test"]).notes == []


def test_the_record_and_every_view_say_how_the_step_was_chosen(folder):
    log = logs(folder, "epoch,loss,test", lambda run: [(n, abs(n - run), run) for n in range(5)])
    with Session(report="out") as session:
        check = session.claim("It is low.").less(log.lowest("loss")["test"], 100)
    assert "each at its lowest 'loss' ('epoch' 0 to 2)" in str(check)
    for suffix in ("md", "html"):
        assert "each at its lowest" in (folder / f"out/report.{suffix}").read_text()
    (claim,) = json.loads((folder / "out/report.json").read_text())["claims"]
    (source,) = claim["checks"][0]["rows"]["sources"]
    assert (source["best"], source["best_in"], source["ends"]) == ("lowest", "loss", [0, 2])


def test_wrong_calls_say_what_to_write(claim):
    log = recorded({"seed": [0, 1], "epoch": [0, 0], "val_acc": [0.5, math.pi]})
    with pytest.raises(ClaimError, match="takes the name of a column"):
        log.highest(log["val_acc"])
    with pytest.raises(ClaimError, match="keyword step takes a column's name"):
        log.lowest("val_acc", step=3)
    with pytest.raises(ClaimError, match="only one of last, highest and lowest"):
        log.last().highest("val_acc")
    with pytest.raises(ClaimError, match="Did you mean 'val_acc'"):
        claim.measure(log.highest("valacc")["epoch"])
