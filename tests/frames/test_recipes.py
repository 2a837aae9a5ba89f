"""Each snippet of docs/recipes/results-of-other-tools.md, run on what its tool writes.

The tools are large, so apart from scikit-learn's, their tables are written out here.
"""

import json
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from harness import ROOT, write
from pytest_claims import ClaimError, recorded

PAGE = (ROOT / "docs/recipes/results-of-other-tools.md").read_text(encoding="utf-8")
SNIPPET_BY_TOOL = dict(re.findall(r"^## (\S+).*?^```python\n(.*?)^```", PAGE, re.M | re.S))


def run_snippet(tool, **names):
    """Run the tool's snippet with these names defined, and return the quantity that it makes."""
    namespace = {"recorded": recorded, **names}
    exec(SNIPPET_BY_TOOL[tool], namespace)
    return namespace["ours"]


def values(claim, tool, **names):
    return claim.measure(run_snippet(tool, **names)).values


def quoted(*rows):
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


def test_every_recipe_is_tested_here():
    assert PAGE.count("```python") == len(SNIPPET_BY_TOOL)
    assert SNIPPET_BY_TOOL.keys() == {
        *("W&B", "MLflow", "MLflow's", "Lightning", "Transformers", "TensorBoard", "Optuna"),
        *("Inspect", "lm-evaluation-harness", "scikit-learn"),
        *("Ultralytics", "MTEB", "hyperfine", "promptfoo", "trec_eval"),
    }


def test_wandb(claim, folder):
    """The web page's export of its table of runs."""
    header = "Name", "State", "Notes", "User", "Tags", "Runtime", "seed", "epoch", "accuracy"
    runs = [(f"run-{n}", "finished", "-", "", "", 60, n, 9 - n, f"0.9{n}") for n in range(3)]
    crashed = "run-3", "crashed", "a, b", "", "", 1, 3, 0, 0.1
    write(folder / "export.csv", quoted(header, *runs, crashed))
    assert values(claim, "W&B") == [0.9, 0.91, 0.92]
    with pytest.raises(ClaimError, match="'State' is 'crashed'"):
        claim.measure(recorded("export.csv")["accuracy"])


def test_mlflow(claim, folder):
    """As the web page's CsvUtils.ts writes it, with an apostrophe before a minus sign."""
    header = "Start Time", "Duration", "Run ID", "Name", "Source Type", "Source Name", "User"
    runs = [
        ("2020-01-01 10:00:00", "2.1s", f"ab{n}", f"run-{n}", "LOCAL", "train.py", "", status, n, x)
        for n, (status, x) in enumerate([("FINISHED", "'-0.5"), ("FINISHED", 0.25), ("FAILED", 9)])
    ]
    write(folder / "runs.csv", quoted((*header, "Status", "seed", "reward"), *runs))
    assert values(claim, "MLflow") == [-0.5, 0.25]


def test_lightning(claim, folder):
    """CSVLogger sorts its columns, and writes training and validation on separate rows."""
    for n in range(3):
        rows = f"0,9,,0.1\n0,9,0.5,\n1,19,,0.9{n}\n1,19,0.{n + 1},\n"
        log = f"epoch,step,train_loss,val_acc\n{rows}".replace("\n", "\r\n")
        write(folder / f"logs/ours/version_{n}/metrics.csv", log)
    assert values(claim, "Lightning") == [0.9, 0.91, 0.92]
    logs = recorded("logs/**/metrics.csv")
    gap = claim.measure(logs.last()["val_acc"], logs.last()["train_loss"])
    assert gap.values == pytest.approx([0.62, 0.71, 0.8])
    with pytest.raises(ClaimError, match="several rows of one run that differ in 'epoch'"):
        claim.measure(logs["val_acc"].dropna())


def test_transformers(claim, folder):
    """Trainer.save_state(): rows of training, of evaluation, and a closing summary."""
    for n in range(3):
        history = [
            {"epoch": 1.0, "grad_norm": 2.0, "learning_rate": 1e-5, "loss": 0.6, "step": 10},
            {"epoch": 1.0, "eval_accuracy": 0.99, "eval_loss": 0.5, "step": 10},
            {"epoch": 2.0, "grad_norm": 1.0, "learning_rate": 0.0, "loss": 0.3, "step": 20},
            {"epoch": 2.0, "eval_accuracy": 0.5 + n / 4, "eval_loss": 0.4, "step": 20},
            {"epoch": 2.0, "step": 20, "total_flos": 1.0, "train_loss": 0.45, "train_runtime": 3.0},
        ]
        state = {"best_metric": None, "epoch": 2.0, "global_step": 20, "log_history": history}
        write(folder / f"runs/{n}/trainer_state.json", json.dumps(state, indent=2))
    assert values(claim, "Transformers") == [0.5, 0.75, 1.0]


def test_scikit_learn(claim, folder):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [5, 90]})
    with threadpool_limits(1):  # an old OpenMP's threads would keep later tests from forking
        results = search.fit(*load_iris(return_X_y=True)).cv_results_
    pd.DataFrame(results).to_csv("cv.csv")
    expected = [results[f"split{fold}_test_score"][0] for fold in range(5)]
    for source in (results, "cv.csv"):
        assert values(claim, "scikit-learn", results=source) == pytest.approx(expected)
    folds = recorded(results, by="split")
    check = claim.greater(*(folds.where(param_n_neighbors=k)["test_score"] for k in (5, 90)))
    assert check.means == pytest.approx(results["mean_test_score"])
    assert check.folds == 5


def test_mlflows_store(claim):
    """Parameters come as text."""
    columns = {"status": ["FAILED", "FINISHED", "FINISHED"], "metrics.reward": [9, 0.5, 0.25]}
    runs = pd.DataFrame(columns | {"run_id": list("abc"), "params.seed": ["2", "1", "0"]})
    assert values(claim, "MLflow's", mlflow=SimpleNamespace(search_runs=lambda **_: runs)) == [
        0.25,
        0.5,
    ]


def test_tensorboard(claim):
    scalars = pd.DataFrame(
        {"step": step, "tag": tag, "value": sign * (10 * run + step), "dir_name": f"seed{run}"}
        for run in range(2)
        for tag, sign in (("loss", -1), ("val/acc", 1))
        for step in range(3)
    )
    assert values(
        claim, "TensorBoard", SummaryReader=lambda *_, **__: SimpleNamespace(scalars=scalars)
    ) == [2, 12]


def test_optuna(claim):
    assert values(claim, "Optuna", studies=[SimpleNamespace(best_value=x) for x in (0.8, 0.9)]) == [
        0.8,
        0.9,
    ]
    times = dict.fromkeys(["datetime_start", "datetime_complete"], ["2020-01-01"] * 3)
    with pytest.raises(ClaimError, match="trials of an Optuna study"):
        claim.measure(recorded({"number": range(3), "value": [0.1, 0.5, 0.6], **times})["value"])


def test_inspect(claim):
    samples = pd.DataFrame(
        {
            "sample_id": f"x{n}{epoch}",
            "id": str(n),
            "epoch": epoch,
            "score_includes": "CI"[n % 3 == 0],
            "error": "",
        }
        for epoch in (1, 2)
        for n in range(9)
    )
    size = claim.measure(run_snippet("Inspect", samples_df=lambda _: samples))
    assert (size.mean, size.basis.count) == (pytest.approx(2 / 3), 9)


def test_lm_evaluation_harness(claim, folder):
    rows = (
        {"doc_id": n, "doc": {"q": "Total?"}, "resps": [[["-0.2", "False"]]], "acc": n % 2 / 1}
        for n in range(4)
    )
    write(
        folder / "out/ours/model/samples_mine_2020-01-01T00-00-00.jsonl",
        "\n".join(map(json.dumps, rows)),
    )
    assert values(claim, "lm-evaluation-harness") == [0, 1, 0, 1]


@pytest.mark.parametrize("width", [0, 23])
def test_ultralytics(claim, folder, width):
    """Older releases pad each cell to 23 characters. A resumed run appends to its file."""
    header = "epoch", "train/box_loss", "metrics/mAP50(B)", "metrics/mAP50-95(B)", "val/box_loss"
    for run, name in enumerate(["ours", "ours2", "ours3"]):
        epochs = [(1, 0.9, 0.1), (2, 0.8, 0.2), (2, 0.8, 0.2), (3, f"0.7{run}", 0.5), (4, 0.8, 0.4)]
        rows = [header, *((epoch, 1.5, map50, full, "nan") for epoch, map50, full in epochs)]
        lines = [",".join(str(cell).rjust(width) for cell in row) for row in rows]
        write(folder / f"runs/detect/{name}/results.csv", "\n".join(lines))
    assert values(claim, "Ultralytics") == [0.7, 0.71, 0.72]


def test_mteb(claim, folder):
    """A file for each task, with a list of subsets for each split, beside the model's own file."""
    revision = folder / "results/ours/e4ce98"
    write(revision / "model_meta.json", json.dumps({"name": "ours", "revision": "e4ce98"}))
    for task, scores in {"ArguAna": [0.4], "Massive": [0.5, 1.0], "mFollowIR": [0.1]}.items():
        subsets = [
            {"hf_subset": f"l{n}", "languages": ["eng-Latn"], "main_score": score}
            for n, score in enumerate(scores)
        ]
        splits = {"validation": [{"hf_subset": "l0", "main_score": 9}], "test": subsets}
        result = {"mteb_version": "2.1.0", "scores": splits, "task_name": task}
        write(revision / f"{task}.json", json.dumps(result, indent=2))
    assert values(claim, "MTEB") == [0.1, 0.4, 0.75]
    write(revision / "MSMARCO.json", json.dumps({"task_name": "MSMARCO", "scores": {"dev": []}}))
    write(revision / "Old.json", json.dumps({"mteb_dataset_name": "Old", "test": {"f1": 0.5}}))
    with pytest.raises(ClaimError, match=r"NaN in row 1 of MSMARCO\.json, row 1 of Old\.json"):
        values(claim, "MTEB")


def test_hyperfine(claim, folder):
    results = [
        {"command": name, "mean": 2.0, "max": 3.0, "times": times, "exit_codes": [0, 0, 0]}
        for name, times in {"old": [2.0, 2.5, 2.1], "new": [1.0, 1.5, 1.1]}.items()
    ]
    write(folder / "times.json", json.dumps({"results": results}, indent=2))
    assert values(claim, "hyperfine") == [1.0, 1.1, 1.5]


def test_promptfoo(claim, folder):
    """Results come in the order in which they finished, and a failed assertion fills "error"."""
    results = [
        {"id": f"{prompt}-{test}", "promptIdx": prompt, "testIdx": test, "success": test > prompt}
        | {"provider": {"id": "echo", "label": ""}, "vars": {"question": f"q{test}"}}
        | ({"failureReason": 0} if test > prompt else {"failureReason": 1, "error": "Expected 56"})
        for test in (2, 0, 1)
        for prompt in (1, 0)
    ]
    summary = {"version": 3, "timestamp": "2025-01-01T10:00:00Z", "results": results}
    summary |= {"prompts": [{"label": "a"}, {"label": "b"}], "stats": {"errors": 0}}
    write(folder / "results.json", json.dumps({"evalId": "eval-1", "results": summary}))
    assert values(claim, "promptfoo") == [0, 1, 1]


@pytest.mark.parametrize("queries", [["301", "302", "303"], ["MB01", "MB02", "MB03"]])
@pytest.mark.parametrize("gap", ["\t", " "])
def test_trec_eval(claim, folder, queries, gap):
    """The rows of "all" have the means, and one of them has the name of the run for its value."""
    rows = []
    for query, score in zip(queries, ["0.0324", "0.4175", "0.0858"], strict=True):
        rows += [("num_ret", query, "500"), ("map", query, score), ("P_5", query, "0.2000")]
    rows += [("runid", "all", "ours"), ("num_q", "all", "3"), ("map", "all", "0.1785")]
    lines = [gap.join([measure.ljust(22), query, value]) for measure, query, value in rows]
    write(folder / "ours.eval", "\n".join(lines))
    assert sorted(values(claim, "trec_eval")) == [0.0324, 0.0858, 0.4175]
