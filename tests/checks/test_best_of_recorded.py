"""`best_of` on recorded runs: it chooses on the first runs, which every paired side leaves out."""

import math
import random

import pytest

from experiments import normal
from harness import QUICK
from pytest_claims import ClaimError, Session, across, best_of, recorded, trial

pytestmark = pytest.mark.filterwarnings("error")

RATES = (0.01, 0.1)
SEEDS = range(8)


def run(method, rate, seed, **other_cells):
    """The rate 0.01 is the better on the seeds 0 to 2, and much the worse on the others."""
    is_better = (rate == 0.01) == (seed < 3)
    val = 0.8 + (0.01 if seed < 3 else 0.1) * is_better + seed / 1000
    test = rate + normal(seed=seed + 100 * len(method), sd=0.01) + (0.5 if method == "ours" else 0)
    return {"method": method, "rate": rate, "seed": seed, "val": val, "test": test, **other_cells}


def all_rows():
    rows = [run("ours", rate, seed) for rate in RATES for seed in SEEDS]
    rows += [run("old", 0.1, seed) for seed in SEEDS]
    random.Random(0).shuffle(rows)
    return rows


def column(method, rate, seeds=SEEDS[3:]):
    return [run(method, rate, seed)["test"] for seed in seeds]


def tune(runs, **options):
    candidates = {rate: runs.where(method="ours", rate=rate) for rate in RATES}
    return best_of(candidates, **{"seeds": 3, "on": "val", **options})


RUNS = recorded(all_rows(), by="seed")
TUNED = tune(RUNS)
OLD = RUNS.where(method="old")["test"]


def test_it_chooses_on_the_first_runs_and_is_the_winner_on_the_rest(claim):
    check = claim.measure(TUNED["test"])
    assert (check.seeds, check.values) == ([3, 4, 5, 6, 7], column("ours", 0.01))
    assert check.names == ["tuned ours test"]
    (choice,) = check.choices
    assert (choice.chosen, choice.seeds, choice.run_column) == ("0.01", [0, 1, 2], "seed")
    assert [candidate.mean for candidate in choice.candidates] == pytest.approx([0.811, 0.801])
    assert "on 3 runs that the checks leave out (seed 0, 1, 2)" in repr(check)


def test_columns_are_candidates_too(claim):
    tuned = best_of({rate: RUNS.where(method="ours", rate=rate)["test"] for rate in RATES}, seeds=3)
    assert claim.measure(tuned).values == column("ours", 0.1)


def test_a_paired_rival_leaves_out_the_same_runs(claim):
    gains = [a - b for a, b in zip(column("ours", 0.01), column("old", 0.1), strict=True)]
    under_another_name = recorded({"run": SEEDS, "test": column("old", 0.1, SEEDS)}, by="run")
    for rival in (OLD, under_another_name["test"]):
        assert claim.greater(TUNED["test"], rival).values == gains
        assert claim.measure(TUNED["test"] - rival).values == gains
        assert claim.usually(rival < TUNED["test"], share=0.5, alpha=0.05).size == 5
    assert claim.measure(OLD).size == 8


def test_an_independent_rival_keeps_all_its_runs(claim):
    assert claim.greater(TUNED["test"], recorded(column("old", 0.1, SEEDS))).rows.counts == [5, 8]
    assert claim.greater(TUNED["test"], trial(normal, sd=0.1), seeds=6).rows.counts == [5, 6]


def test_two_tuned_sides_leave_out_the_runs_of_both(claim):
    assert claim.measure(TUNED["test"], tune(RUNS, seeds=5)["test"]).seeds == [5, 6, 7]


def test_the_cells_of_a_tuned_column_stay_paired_and_other_columns_keep_their_runs(claim):
    untuned = RUNS.where(method="ours", rate=0.1)["test"]
    table = claim.table({"old": {"a": OLD, "b": OLD}, "ours": {"a": TUNED["test"], "b": untuned}})
    assert [[cell.count for cell in row] for row in table.cells] == [[5, 8], [5, 8]]
    assert table.paired


def test_a_figure_draws_none_of_the_tuning_runs(folder):
    drawn = []
    with Session(**QUICK) as session:
        claim = session.claim("It holds.")
        claim.figure(lambda axes, *lists: drawn.extend(lists), TUNED["test"], OLD, caption="Both")
        claim.measure(OLD)
    assert drawn == [column("ours", 0.01), column("old", 0.1)]


def test_an_outer_choice_takes_the_next_runs(claim):
    fixed = RUNS.where(method="ours", rate=0.1)
    check = claim.measure(best_of({"tuned": TUNED, "fixed": fixed}, seeds=2, on="val")["test"])
    assert [(c.chosen, c.seeds) for c in check.choices] == [("0.01", [0, 1, 2]), ("fixed", [3, 4])]
    assert check.values == column("ours", 0.1, seeds=[5, 6, 7])


def test_only_the_winner_needs_runs_beyond_those_of_the_tuning(claim):
    rows = [row for row in all_rows() if row["rate"] == 0.01 or row["seed"] < 3]
    assert claim.measure(tune(recorded(rows, by="seed"))["test"]).values == column("ours", 0.01)


@pytest.mark.parametrize("value", [None, math.nan, math.inf])
def test_a_candidate_that_diverged_is_not_chosen_even_after_dropna(claim, value):
    rows = all_rows()
    next(row for row in rows if (row["rate"], row["seed"]) == (0.01, 1))["val"] = value
    runs = recorded(rows, by="seed")
    for tuned in (tune(runs), tune(runs.dropna())):
        (choice,) = claim.measure(tuned["test"]).choices
        assert (choice.chosen, choice.candidates[0].diverged) == ("0.1", 1)


def test_the_methods_of_runs_and_of_columns_reach_the_winner(claim):
    rows = all_rows()
    next(row for row in rows if (row["rate"], row["seed"]) == (0.01, 7))["test"] = None
    tuned = tune(recorded(rows, by="seed"))
    finished = column("ours", 0.01, seeds=[3, 4, 5, 6])
    assert claim.measure(tuned.dropna()["test"]).values == finished
    assert claim.measure(tuned["test"].dropna()).values == finished
    assert claim.measure(tuned["test"].fillna(0)).values == [*finished, 0]
    assert claim.measure(tuned.where(seed=[2, 3, 4])["test"]).values == finished[:2]


def test_a_log_is_scored_and_read_at_the_steps_that_the_author_names(claim):
    rows = [row | {"step": 2} for row in all_rows()]
    rows += [row | {"step": 1, "val": row["rate"], "test": 0} for row in all_rows()]
    tuned = tune(recorded(rows, by="seed"), on=lambda log: log.last("step")["val"])
    assert claim.measure(tuned.last("step")["test"]).values == column("ours", 0.01)
    assert claim.measure(tuned.highest("val")["test"]).values == column("ours", 0.01)
    (line,) = claim.curve({"tuned": tuned["test"]}, x="step").lines
    assert line.means == pytest.approx([0, sum(column("ours", 0.01)) / 5])


def test_each_task_can_be_tuned_on_its_own(claim):
    rows = [row | {"game": game} for game in ("go", "pong") for row in all_rows()]
    runs = recorded(rows, by=["game", "seed"])
    by_game = {game: runs.where(game=game) for game in ("go", "pong")}
    ours = across({game: tune(of_game)["test"] for game, of_game in by_game.items()})
    old = across({game: of_game.where(method="old")["test"] for game, of_game in by_game.items()})
    check = claim.greater(ours, old)
    assert check.basis.runs == (5, 5)
    assert check.means == pytest.approx(
        [sum(column("ours", 0.01)) / 5, sum(column("old", 0.1)) / 5]
    )
    with pytest.raises(ClaimError, match="differ in 'game' and 'seed'"):
        claim.measure(tune(runs)["test"])


@pytest.mark.parametrize(
    ("tuned", "message"),
    [
        (lambda: tune(RUNS, on=None), "which column scores the candidates"),
        (lambda: tune(recorded(all_rows())), r'recorded\(\.\.\., by="seed"\)'),
        (lambda: tune(RUNS, seeds=9), "only 8 values of 'seed' in common"),
        (lambda: tune(RUNS, seeds=8), "8 of its 8 runs, which leaves 0"),
        (lambda: tune(RUNS, on="vall"), "'vall'"),
        (lambda: tune(recorded(all_rows(), by="seed", folds=8)), "depend on each other"),
        (lambda: tune(recorded(all_rows(), by="seed", time="seed")), "depend on each other"),
    ],
)
def test_what_would_mix_the_runs_up_is_refused(claim, tuned, message):
    with pytest.raises(ClaimError, match=message):
        claim.measure(tuned()["test"])
