"""Each recipe of docs/recorded.md, as it is written there, on what its tool writes.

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

DOC = (ROOT / "docs/recorded.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^\| (\S+).* \| `(recorded\(.*)` \|$", DOC, re.MULTILINE))


def values(claim, tool, **names):
    return claim.measure(eval(RECIPES[tool], {"recorded": recorded, **names})).values


def quoted(*rows):
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


def test_every_recipe_is_tested_here():
    assert RECIPES.keys() == {
        *("W&B", "MLflow", "MLflow's", "Lightning", "Transformers", "TensorBoard", "Optuna"),
        *("Inspect", "lm-evaluation-harness", "scikit-learn"),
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
    size = claim.measure(
        eval(RECIPES["Inspect"], {"recorded": recorded, "samples_df": lambda _: samples})
    )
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
