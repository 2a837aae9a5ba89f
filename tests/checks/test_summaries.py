"""`metric` and `across`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

from harness import write
from pytest_claims import ClaimError, Session, across, metric, recorded, sampled_from, trial
from pytest_claims.record.files import load
from records import moved_checks

rng = np.random.default_rng(0)
Y = rng.random(120) < 0.4
NEW, OLD = Y ^ (rng.random(120) < 0.08), Y ^ (rng.random(120) < 0.35)
ANSWERS = {"id": range(120), "label": Y.astype(int), "new": NEW.astype(int), "old": OLD.astype(int)}


def f1(y, guess):
    return 2 * (y * guess).sum() / (y.sum() + guess.sum())


def auc(y, score):
    return (stats.rankdata(score)[y].mean() - (y.sum() + 1) / 2) / (~y).sum()


@pytest.mark.parametrize(("rows", "tolerance"), [(200, 0.02), (2000, 0.1)])
def test_a_difference_of_aucs_has_delongs_error(claim, rows, tolerance):
    rng = np.random.default_rng(1)
    y, shared = rng.random(rows) < 0.3, rng.normal(size=rows)
    a, b = (skill * y + shared + rng.normal(size=rows) for skill in (2, 1))
    wins = (a[y, None] > a[~y]) * 1.0 - (b[y, None] > b[~y])
    error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    check = claim.greater(metric(auc, y, a), metric(auc, y, b))
    assert check.mean == pytest.approx(roc_auc_score(y, a) - roc_auc_score(y, b))
    assert check.range[1] - check.mean == pytest.approx(1.96 * error, rel=tolerance)


def test_columns_and_arrays_agree_and_the_order_of_keyed_rows_does_not_matter(claim):
    plain = claim.greater(metric(f1, Y, NEW), metric(f1, Y, OLD))
    new, old = recorded(ANSWERS, by="id"), recorded(pd.DataFrame(ANSWERS)[::-1], by="id")
    keyed = claim.greater(
        metric(f1_score, new["label"], new["new"], average="binary"),
        metric(f1, old["label"], old["old"]),
    )
    assert (keyed.verdict, keyed.range) == ("supported", pytest.approx(plain.range))
    assert keyed.means == pytest.approx([f1_score(Y, NEW), f1_score(Y, OLD)])


def test_the_metric_of_a_mean_is_students(claim):
    x = np.random.default_rng(2).normal(size=50)
    mean = metric(np.mean, list(x))
    assert claim.measure(2 * mean).interval == pytest.approx(
        claim.measure(recorded(2 * x)).interval
    )
    assert (
        claim.equal(mean, 0, within=1).verdict
        == claim.reproduces(mean, x.mean(), within=1e-9).verdict
        == "supported"
    )
    grouped = claim.measure(metric(np.mean, x, group=np.arange(50) // 5))
    assert grouped.interval == pytest.approx(
        claim.measure(recorded(x.reshape(10, 5).mean(axis=1))).interval
    )
    assert "50 rows in 10 groups" in repr(grouped)


def test_text_arrives_as_lists(claim):
    def overlap(said, meant):
        assert type(said) is type(meant) is list
        return np.mean([len(set(a) & set(b)) for a, b in zip(said, meant, strict=True)])

    said = [f'"{n} cats"' if n % 5 else str(n) for n in range(40)]
    meant = [f"{n * n} hats" for n in range(40)]
    rows = recorded({"said": said, "meant": meant})
    for columns in ((said, meant), (rows["said"], rows["meant"])):
        assert claim.measure(metric(overlap, *columns)).mean == overlap(said, meant)


def test_a_metric_is_asked_about_its_groups(claim):
    copies = pd.concat([pd.DataFrame(ANSWERS)[:24].rename(columns={"id": "text"})] * 8)
    rows = recorded(copies)
    with pytest.raises(ClaimError, match="cluster by 'text'"):
        claim.greater(*(metric(f1, rows["label"], rows[name]) for name in ("new", "old")))


def run(*, seed, level, task=0):
    return np.random.default_rng([seed, task, round(100 * level)]).normal(level + task, 0.05)


def on_tasks(level, statistic="mean", count=3):
    return across({n: trial(run, level=level, task=n) for n in range(count)}, statistic)


RUNS = np.random.default_rng(3).normal(np.arange(7)[:, None] + [[[0.5]], [[0]]], 0.2, (2, 7, 5))
ROWS = [
    {"method": method, "game": f"game {task}", "seed": seed, "score": RUNS[side, task, seed]}
    for side, method in enumerate(("ours", "base"))
    for task, seed in np.ndindex(7, 5)
]


def by_game(method, statistic="mean", rows=ROWS, **options):
    return recorded(rows, **options).where(method=method)["score"].across("game", statistic)


@pytest.mark.parametrize("by", [None, "seed", ["game", "seed"]])
def test_the_error_across_tasks_comes_from_the_runs_within_each(claim, by):
    check = claim.greater(by_game("ours", by=by), by_game("base", by=by))
    variances = (RUNS[0] - RUNS[1]).var(axis=1, ddof=1) if by else RUNS.var(axis=2, ddof=1)
    assert check.basis.error == pytest.approx(np.sqrt(variances.sum() / 5) / 7)
    assert (check.verdict, check.mean) == ("supported", pytest.approx((RUNS[0] - RUNS[1]).mean()))
    assert sorted(t.mean for t in check.tasks) == pytest.approx(
        sorted((RUNS[0] - RUNS[1]).mean(axis=1))
    )
    assert "7 tasks, 5 runs each" in repr(check)
    assert "speaks of these tasks" in repr(check)


def test_the_iqm_is_scipys_from_any_source_and_each_task_counts_alike(claim, folder):
    lists = {f"game {n}": runs.tolist() for n, runs in enumerate(RUNS[0])}
    write(folder / "runs.json", json.dumps(lists | {"game 0": lists["game 0"] * 3}))
    from_json = {game: recorded("runs.json")[game] for game in lists}
    found = [claim.measure(q) for q in (by_game("ours", "iqm"), across(lists, "iqm"))]
    assert [each.mean for each in found] == pytest.approx(
        [stats.trim_mean(RUNS[0], 0.25, None)] * 2
    )
    assert found[0].interval == pytest.approx(found[1].interval)
    assert claim.measure(across(from_json)).mean == pytest.approx(RUNS[0].mean())


def test_a_seed_that_all_tasks_share_is_asked_about(claim):
    luck = np.random.default_rng(4).normal(0, 1, 5)
    rows = [row | {"score": row["score"] + luck[row["seed"]]} for row in ROWS]
    rows = [row | {"game": f"{row['game']} {n}"} for row in rows for n in range(9)]
    with pytest.raises(ClaimError, match="cluster by 'seed'"):
        claim.measure(by_game("ours", rows=rows))
    by_seed = claim.measure(recorded(RUNS[0].mean(axis=0) + luck))
    assert claim.measure(by_game("ours", rows=rows, group="seed")).interval == pytest.approx(
        by_seed.interval
    )


def test_across_trials(claim):
    sequential = claim.greater(on_tasks(0.5), on_tasks(0.2))
    assert (sequential.verdict, sequential.rule, sequential.verified) == ("supported", "t", True)
    assert [task.mean for task in sequential.tasks] == pytest.approx([0.3] * 3, abs=0.1)
    iqm = claim.greater(on_tasks(0.5, "iqm"), on_tasks(0.2, "iqm"), seeds=10)
    values = [run(seed=seed, level=0.5, task=n) for n in range(3) for seed in range(10)]
    assert (iqm.verdict, iqm.verified, len(iqm.experiments)) == ("supported", True, 6)
    assert (iqm.means[0], "3 tasks, 10 seeds each" in repr(iqm)) == (
        pytest.approx(stats.trim_mean(values, 0.25)),
        True,
    )
    rivals = claim.less(
        on_tasks(0.5, "iqm"), {"high": on_tasks(0.9, "iqm"), "a level": 1}, seeds=10
    )
    assert [check.verdict for check in rivals.values()] == ["supported", "refuted"]


def test_across_test_sets(claim):
    sets = {"short": sampled_from(range(30)), "long": sampled_from(range(100, 190))}
    check = claim.measure(across({name: trial(float_of, x=each) for name, each in sets.items()}))
    assert (check.mean, "2 tasks, 30 to 90 examples each" in repr(check)) == (
        pytest.approx(79.5),
        True,
    )


def float_of(*, x):
    return float(x)


@pytest.mark.parametrize("statistic", ["mean", "iqm"])
@pytest.mark.parametrize(
    ("best", "bold"), [("highest", [True, True, False]), ("lowest", [False, False, True])]
)
def test_a_tables_overall_column(claim, statistic, best, bold):
    levels = {"a": 0.5, "b": 0.5, "c": 0.2}
    cells = {name: {n: trial(run, level=x, task=n) for n in range(3)} for name, x in levels.items()}
    table = claim.table(cells | {"d": {0: cells["a"][0]}}, seeds=6, overall=statistic, best=best)
    name = table.columns[-1]
    assert (name.lower(), table["d", name]) == (statistic, None)
    assert [table[row, name].bold for row in levels] == bold
    assert table["a", name].mean == claim.measure(on_tasks(0.5, statistic), seeds=6).mean
    assert ("standard error" in table.to_markdown()) == (statistic == "iqm")


def only_one_positive():
    return metric(roc_auc_score, np.arange(30) == 0, np.arange(30.0))


REFUSED = {
    "different lengths: 120, 119": lambda c: c.measure(metric(f1, Y, NEW[1:])),
    "different lengths, 30 and 29": lambda c: c.measure(
        metric(f1, recorded([1] * 30), recorded([1] * 29))
    ),
    "raised ZeroDivisionError on all rows": lambda c: c.measure(metric(lambda x: 1 / 0, Y)),
    "is nan on all rows": lambda c: c.measure(metric(lambda x: np.nan, Y)),
    "with 1 of its rows left out": lambda c: c.measure(only_one_positive()),
    "must return one number": lambda c: c.measure(metric(np.cumsum, Y)),
    "Too few rows move": lambda c: c.measure(metric(np.max, np.arange(50.0))),
    "only about 2 rows": lambda c: c.greater(across(dict.fromkeys("ab", [1] * 99 + [0])), 0.96),
    "has 9 rows": lambda c: c.measure(metric(f1, Y[:9], NEW[:9])),
    "usually can't count": lambda c: c.usually(metric(f1, Y, NEW) > 0.5, share=0.5),
    "only with another metric": lambda c: c.greater(metric(f1, Y, NEW), recorded([1, 2])),
    "inside the experiment": lambda c: metric(f1, trial(run, level=1)),
    "lacks the task '2'": lambda c: c.greater(on_tasks(1), on_tasks(1, count=2)),
    "lacks the task 'c'": lambda c: c.greater(*(across({"a": [1, 2], n: [3, 5]}) for n in "bc")),
    "lacks the task 'game 6'": lambda c: c.greater(
        by_game("ours"), by_game("base", rows=ROWS[:-5])
    ),
    "'game 6' has a single run": lambda c: c.measure(by_game("base", rows=ROWS[:-4])),
    "A single run says nothing": lambda c: across({"a": 0.9}),
    "as in seeds=10": lambda c: c.greater(on_tasks(1, "iqm"), 0),
    "an IQM needs 15": lambda c: c.greater(on_tasks(1, "iqm"), 0, seeds=3),
    '"mean" or "iqm"': lambda c: on_tasks(1, "median"),
    "same way is better": lambda c: c.table(
        {"a": dict.fromkeys("xy", recorded([1, 2]))}, best=["highest", "lowest"], overall="mean"
    ),
}


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize("message", REFUSED)
def test_an_error_names_its_cause(claim, message):
    with pytest.raises(ClaimError, match=message):
        REFUSED[message](claim)


def test_the_page_the_text_and_the_history(folder, visit, command):
    def night(shift):
        rows = [
            r
            | {
                "score": r["score"]
                + shift * (r["method"] == "ours")
                - 2 * (r["game"] == "game 3") * (r["method"] == "ours"),
                "game": f"<b>{r['game']}",
            }
            for r in ROWS
        ]
        with Session(report="out", history="nights") as session:
            session.claim("Tasks.").greater(
                by_game("ours", rows=rows), by_game("base", rows=rows), label="gain"
            )
            session.claim("F1.").greater(metric(f1, Y, NEW), metric(f1, Y, OLD))
        return load(folder / "out/report.json")

    assert moved_checks(night(3), night(0)) == ["Tasks.#gain"]
    bars = visit(folder / "out/report.html").locator(".tasks li")
    assert (bars.count(), bars.first.text_content()[:10]) == (7, "<b>game 3✗")
    assert (
        bars.first.locator(".bar").bounding_box()["x"]
        < bars.last.locator(".bar").bounding_box()["x"]
    )
    write(folder / "a.md", "<!-- claim: gain | result --><!-- /claim -->")
    assert (command("fill", "out/report.json", "a.md")[0], command("history", "nights")[0]) == (
        0,
        0,
    )
    assert "7 tasks, 5 runs each" in (folder / "a.md").read_text()


def test_the_mean_of_a_metric_across_tasks(claim):
    rows = recorded(
        ANSWERS | {"id": [*range(50), *range(70)], "task": [0] * 50 + [1] * 70}, by="id"
    )
    cells = {
        name: {
            task: metric(f1, *(rows.where(task=task)[c] for c in ("label", name)))
            for task in (0, 1)
        }
        for name in ("new", "old")
    }
    singly = [claim.measure(cells["new"][task], cells["old"][task]) for task in (0, 1)]
    check = claim.greater(across(cells["new"]), across(cells["old"]))
    assert check.mean == pytest.approx(np.mean([each.mean for each in singly]))
    assert check.basis.error == pytest.approx(np.hypot(*(each.basis.error for each in singly)) / 2)
    assert (len(check.tasks), "2 tasks, 50 to 70 rows each" in repr(check)) == (2, True)
    table = claim.table(cells, overall="mean")
    assert [table[name, "Mean"].bold for name in cells] == [True, False]
