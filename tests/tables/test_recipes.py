"""Each recipe of docs/recorded.md, as it is written there, on what its tool writes."""

import json
import re

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from harness import ROOT, write
from pytest_claims import ClaimError, recorded

DOC = (ROOT / "docs/recorded.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^\| (\S+).* \| `(recorded\(.*\])` \|$", DOC, re.MULTILINE))


def values(claim, tool, **names):
    return claim.measure(eval(RECIPES[tool], {"recorded": recorded, **names})).values


def quoted(*rows):
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


def test_every_recipe_is_tested_here():
    assert RECIPES.keys() == {"W&B", "MLflow", "Lightning", "Transformers", "scikit-learn"}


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
    """CSVLogger("logs") sorts its columns, and writes training and validation on separate rows."""
    for n in range(3):
        rows = f"0,9,,0.1\n0,9,0.5,\n1,19,,0.9{n}\n1,19,0.{n + 1},\n"
        log = f"epoch,step,train_loss,val_acc\n{rows}".replace("\n", "\r\n")
        write(folder / f"logs/lightning_logs/version_{n}/metrics.csv", log)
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
    results = search.fit(*load_iris(return_X_y=True)).cv_results_
    pd.DataFrame(results).to_csv("cv.csv")
    expected = [results[f"split{fold}_test_score"][0] for fold in range(5)]
    for source in (results, "cv.csv"):
        assert values(claim, "scikit-learn", results=source) == pytest.approx(expected)
    folds = recorded(results, by="split")
    check = claim.greater(*(folds.where(param_n_neighbors=k)["test_score"] for k in (5, 90)))
    assert check.means == pytest.approx(results["mean_test_score"])
    assert check.folds == 5
