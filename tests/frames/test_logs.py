"""`.last()` gives the values on which the runs end, or an error."""

import math
import random

import pytest

from harness import write
from pytest_claims import ClaimError, Session, recorded


def logs(folder, header, rows_of, runs=3):
    for run in range(runs):
        lines = [header, *(",".join(map(str, row)) for row in rows_of(run))]
        write(folder / f"run{run}.csv", "\n".join(lines))
    return recorded("run*.csv")


def test_a_metric_named_like_a_counter_orders_nothing(claim, folder):
    log = logs(folder, "epoch,val_acc_epoch", lambda run: enumerate([30, 90, 50 + run]))
    assert claim.measure(log.last()["val_acc_epoch"]).values == [50, 51, 52]


def test_a_counter_with_another_name_must_be_named(claim, folder):
    log = logs(folder, "frames,reward", lambda run: [(100, 9), (200, run)])
    with pytest.raises(ClaimError, match="Name the one that orders the log"):
        claim.measure(log.last()["reward"])
    assert claim.measure(log.last("frames")["reward"]).values == [0, 1, 2]


def test_a_step_that_starts_again_in_each_epoch(claim, folder):
    log = logs(folder, "epoch,step,loss", lambda run: [(0, 0, 9), (0, 1, 8), (1, 0, run)])
    with pytest.raises(ClaimError, match="in different orders"):
        claim.measure(log.last()["loss"])
    assert claim.measure(log.last("epoch", "step")["loss"]).values == [0, 1, 2]


@pytest.mark.parametrize("ending", ["nan", "NaN", ""])
def test_a_run_that_ends_in_nan_ends_in_nan(claim, folder, ending):
    log = logs(folder, "epoch,loss", lambda run: enumerate([9, 2, run or ending]))
    with pytest.raises(ClaimError, match=r"empty or NaN in row 3 of run0\.csv"):
        claim.measure(log.last()["loss"])
    assert claim.measure(log.last().dropna()["loss"]).values == [1, 2]


def test_a_resumed_run_is_one_run_and_an_appended_one_is_refused(claim, folder):
    def rows_of(epochs):
        return lambda run: [(epoch, epoch + run) for epoch in epochs]

    resumed = logs(folder, "epoch,score", rows_of([*range(12), *range(8, 31)]))
    assert claim.measure(resumed.last()["score"]).values == [30, 31, 32]
    appended = logs(folder, "epoch,score", rows_of([*range(30), *range(22)]))
    with pytest.raises(ClaimError, match=r"'epoch' starts again at row 31 of run0\.csv"):
        claim.measure(appended.last()["score"])


def test_a_column_that_splits_a_run_is_named(claim):
    rows = [
        {"task": task, "seed": seed, "step": step, "score": steps + seed}
        for task, steps in (("long", 9), ("short", 5))
        for seed in range(2)
        for step in range(steps)
    ]
    with pytest.raises(ClaimError, match="'task' splits what would be one run"):
        claim.measure(recorded(rows).last()["score"])
    both = claim.measure(recorded(rows, by=["task", "seed"]).last()["score"])
    assert sorted(both.values) == [5, 6, 9, 10]


def test_every_view_says_what_was_read(folder):
    log = logs(folder, "epoch,loss", lambda run: enumerate([9, 2, run or "nan"]), runs=4)
    with Session(report="out") as session:
        check = session.claim("It is low.").less(log.last().dropna()["loss"], 100)
    assert str(check).startswith("Supported: loss")
    for view in (str(check), *((folder / f"out/report.{e}").read_text() for e in ("md", "html"))):
        assert all(words in view for words in ("3 runs", "3 files", "epoch", "1 empty value"))


def random_log(rng):
    """Its files by name, the metric, a counter to name if any, and each run's true last value."""
    counter = rng.choice(["epoch", "step", "Step", "global_step", "iteration", "frames", "t"])
    metric = rng.choice(["loss", "val_acc_epoch", "reward_per_step", "best_epoch", "acc"])
    names = rng.sample([counter, metric, rng.choice(["lr", "max_iter", "time_per_step"])], 3)
    in_one_file, files, ends = rng.random() < 0.4, {}, []
    for run in range(rng.randint(2, 5)):
        steps = list(range(rng.randint(0, 1), rng.randint(3, 12)))
        for _ in range(rng.choice([0, 0, 0, 1, 2])):  # resumed from a checkpoint, or begun anew
            start = rng.choice(steps)
            steps += range(start, start + rng.randint(1, 14))
        values = [rng.random() for _ in steps]
        for position in range(rng.choice([0] * 8 + [1, 3])):
            values[-1 - position % len(values)] = math.nan
        ends.append(values[-1])
        header = ",".join(["seed"] * in_one_file + names)
        lines = files.setdefault("all.csv" if in_one_file else f"{run}.csv", [header])
        for step, value in zip(steps, values, strict=True):
            cells = [str({counter: step * 10, metric: value}.get(name, 0.5)) for name in names]
            lines.append(",".join([str(run)] * in_one_file + cells))
    return files, metric, [counter] * (rng.random() < 0.5), ends


def test_random_logs_give_their_true_ends_or_an_error(claim, folder):
    answered = 0
    for number in range(300):
        files, metric, counters, ends = random_log(random.Random(number))
        for name, lines in files.items():
            write(folder / f"{number}/{name}", "\n".join(lines))
        log = recorded(f"{number}/*.csv", delimiter=",")
        try:
            values = claim.measure(log.last(*counters)[metric]).values
        except ClaimError:
            continue
        assert sorted(values) == sorted(ends), number
        answered += 1
    assert answered > 50


def test_a_log_whose_column_is_an_empty_list_is_refused(claim, folder):
    write(folder / "log.json", '{"loss": [], "step": [1, 2]}')
    with pytest.raises(ClaimError, match="'loss' is empty in every row"):
        claim.measure(recorded("log.json").last()["loss"])
