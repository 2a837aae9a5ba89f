"""Tables in files, as people and their tools save them."""

import json

import duckdb
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from harness import write
from pytest_claims import ClaimError, recorded
from pytest_claims.tables import files, rows

CLEAN = "seed,ours,base\n1,0.91,0.85\n2,0.935,0.88\n3,0.92,0.862\n"
GAINS = pytest.approx([0.06, 0.055, 0.058])
LINES = [
    {"seed": int(s), "ours": float(a), "base": float(b)}
    for s, a, b in (line.split(",") for line in CLEAN.split()[1:])
]


def gains(claim, folder, content, name="runs.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    runs = recorded(name, by="seed", **options)
    return claim.greater(runs["ours"], runs["base"]).values


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN, {"name": "runs [1].csv"}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {"name": "runs.tsv"}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\n\n") + ",,\n,,\n", {}),
        (CLEAN.replace(",", " , ").replace("\n", "\n  \n"), {}),
        (f"Results of May\n\n{CLEAN}", {}),
        (f"Results of May,,\n{CLEAN}", {"skip": 1}),
        (f"{CLEAN}Mean,0.92,0.86\n", {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("\ufeff" + "\r\n\r\n".join(map(json.dumps, LINES)), {"name": "runs.jsonl"}),
        (json.dumps(LINES, indent=1), {"name": "runs.json"}),
    ],
)
def test_the_clean_files_result(claim, folder, content, options):
    assert gains(claim, folder, content, **options) == GAINS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (f"Results of May,,\n{CLEAN}", {}, "header seems to be further down.*skip="),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "'0,91' in row 1 .* decimal"),
        (CLEAN.replace("0.91", "91%"), {}, "without %"),
        (CLEAN.encode("utf-16"), {}, "not utf-8 text"),
        (CLEAN.replace("base", "ours"), {}, "two columns named 'ours'"),
        (CLEAN + CLEAN, {}, "2 rows for seed=1"),
        ("", {}, "has no rows"),
        ('{"seed": 1}\n{"seed": ', {"name": "runs.jsonl"}, "Line 2 of runs.jsonl is not JSON"),
        (CLEAN, {"name": "runs.xlsx"}, "is no .csv"),
        (CLEAN, {"name": "runs.parquet"}, "runs.parquet can't be read as a table"),
    ],
)
def test_a_message_that_names_the_cause(claim, folder, content, options, message):
    with pytest.raises(ClaimError, match=message):
        gains(claim, folder, content, **options)


def test_an_average_without_a_label_gets_a_word(claim, folder):
    write(folder / "runs.csv", f"{CLEAN},0.922,0.864")
    assert (
        "mean of the rows above it: row 4"
        in claim.greater(recorded("runs.csv")["ours"], 0).notes[0]
    )


def test_parquet(claim, folder):
    duckdb.read_csv(write(folder / "runs.csv", CLEAN)).write_parquet("made.parquet")
    assert gains(claim, folder, (folder / "made.parquet").read_bytes(), "runs.parquet") == GAINS


def test_the_limits(claim, folder, monkeypatch):
    with open("huge.csv", "wb") as file:
        file.truncate(files.MOST_BYTES + 1)
    with pytest.raises(ClaimError, match="over the limit of 200 MB"):
        claim.greater(recorded("huge.csv")["a"], 0)
    monkeypatch.setattr(rows, "MOST_CELLS", 8)
    with pytest.raises(ClaimError, match="over 8 cells"):
        gains(claim, folder, CLEAN)


def test_a_path_is_relative_to_its_file_or_else_to_the_root(project, mode):
    project.write(CLEAN, "checks/beside.csv", prelude="")
    project.write(CLEAN, "results/root.csv", prelude="")
    claims = """
        from pytest_claims import recorded
        @pytest.mark.parametrize("path", ["beside.csv", "results/*.csv", "absent.csv"])
        def test_it(claim, path):
            claim.greater(recorded(path)["ours"], 0)
    """
    project.write(claims, "checks/test_it.py")
    run = project.run(*mode)
    assert list(run.verdicts.values()) == ["supported", "supported", "error"]
    assert "No file matches 'absent.csv'" in run.text


def test_a_wandb_or_mlflow_export(claim, folder):
    head = '"Name","State","Notes","_step","epoch","params.lr","val/acc"'
    runs = [f'"run-{n}","finished","-","{90 + n}","{n}","1e-3","0.9{n}"' for n in range(3)]
    write(
        folder / "export.csv", "\n".join([head, *runs, '"x","crashed","a, b","1","0","1e-3","0.1"'])
    )
    table = recorded("export.csv").where(**{"params.lr": 0.001})
    assert "State is not finished: row 4" in claim.greater(table["val/acc"], 0).notes[0]
    assert claim.greater(table.where(State="finished")["val/acc"], 0).values == [0.9, 0.91, 0.92]


def test_lightnings_logs(claim, folder):
    for n in range(3):
        log = (
            f"epoch,step,loss,val_acc\n0,9,0.5,\n0,9,,0.1\n1,19,0.{n + 1},\n1,19,,0.9{n}\n2,20,0.1,"
        )
        write(folder / f"logs/version_{n}/metrics.csv", log)
    logs = recorded("logs/*/metrics.csv")
    with pytest.raises(ClaimError, match="several rows of one run that differ in 'epoch'"):
        claim.greater(logs["val_acc"].dropna(), 0)
    assert claim.greater(logs.last()["val_acc"], logs.last()["loss"]).values == pytest.approx(
        [0.8, 0.81, 0.82]
    )


def test_cv_results(claim, folder):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [5, 90]})
    results = search.fit(*load_iris(return_X_y=True)).cv_results_
    pd.DataFrame(results).to_csv("cv.csv")
    for source in (results, "cv.csv"):
        folds = recorded(source, by="split")
        check = claim.greater(*(folds.where(param_n_neighbors=k)["test_score"] for k in (5, 90)))
        assert check.means == pytest.approx(results["mean_test_score"])
        assert (check.size, "Folds share" in check.notes[0]) == (5, True)
