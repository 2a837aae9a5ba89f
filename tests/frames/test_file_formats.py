"""Tables in files, as people and their tools save them."""

import json
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

from harness import write
from pytest_claims import ClaimError, recorded
from pytest_claims.frames.formats import columns, files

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
        (f"Results of May,,\n{CLEAN}", {}),
        (f"Results of May\n\n{CLEAN}", {"skip": 1}),
        (f"{CLEAN}Mean,0.92,0.86\n", {}),
        (CLEAN.upper(), {}),
        (CLEAN.replace("0.91", "91%").replace("0.935", "93.5 %").replace("0.92", "92.0%"), {}),
        (json.dumps(pd.DataFrame(LINES).to_dict("list")), {"name": "runs.json"}),
        (CLEAN.replace("\n3", "\nseed,ours,base,loss\n3").replace("862", "862,1"), {}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (pd.DataFrame(LINES).to_json(), {"name": "runs.json"}),
        (json.dumps({"step": 3, "runs": LINES}), {"name": "runs.json", "rows": "runs"}),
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
        (f"Results,of,2020\n{CLEAN}", {}, "header seems to be further down.*skip="),
        (f"{CLEAN}4,0.9", {}, "Line 5 of runs.csv, '4,0.9', has 2 cells"),
        (f'{CLEAN}4,0.9,"0.8', {}, "Line 5 of runs.csv can't be read"),
        (json.dumps({"log_history": LINES}), {"name": "runs.json"}, "give rows='log_history'"),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "'0,91' in row 1 .* decimal"),
        (CLEAN.replace("0.91", "91%").replace("0.92", "92"), {}, "in per cent in other rows"),
        (CLEAN.encode("utf-16"), {}, "not utf-8 text"),
        (CLEAN.replace("base", "ours"), {}, "two columns named 'ours'"),
        (CLEAN + CLEAN, {}, "2 rows for seed=1"),
        ("", {}, "has no rows"),
        ("\n\n", {}, "has no rows"),
        ('{"seed": 1}\n{"seed": ', {"name": "runs.jsonl"}, "Line 2 of runs.jsonl is not JSON"),
        (CLEAN, {"name": "runs.xlsx"}, "can't be read as an Excel file"),
        (CLEAN, {"name": "runs.xls"}, "is no .csv"),
        (CLEAN, {"name": "runs.parquet"}, "runs.parquet can't be read as a table"),
    ],
)
def test_a_message_that_names_the_cause(claim, folder, content, options, message):
    with pytest.raises(ClaimError, match=message):
        gains(claim, folder, content, **options)


def write_parquet(folder, name, **options):
    # The threads of DuckDB's default connection would keep later tests from forking.
    with duckdb.connect() as database:
        database.read_csv(write(folder / "runs.csv", CLEAN)).write_parquet(name, **options)


def test_parquet(claim, folder):
    write_parquet(folder, "made.parquet")
    assert gains(claim, folder, (folder / "made.parquet").read_bytes(), "runs.parquet") == GAINS


def test_the_limits(claim, folder, monkeypatch):
    with open("huge.csv", "wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(ClaimError, match="over the limit of 200 MB"):
        claim.greater(recorded("huge.csv")["a"], 0)
    monkeypatch.setattr(columns, "MAX_CELLS", 8)
    with pytest.raises(ClaimError, match="over 8 cells"):
        gains(claim, folder, CLEAN)


def test_a_path_is_relative_to_its_file_or_else_to_the_root(project):
    project.write(CLEAN, "checks/beside.csv", prelude="")
    project.write(CLEAN, "results/root.csv", prelude="")
    claims = """
        from pytest_claims import recorded
        @pytest.mark.parametrize("path", ["beside.csv", "results/*.csv", "absent.csv"])
        def test_it(claim, path):
            claim.greater(recorded(path)["ours"], 0)
    """
    project.write(claims, "checks/test_it.py")
    run = project.run()
    assert list(run.verdicts.values()) == ["supported", "supported", "error"]
    assert "No file matches 'absent.csv'" in run.text


def test_parquet_in_folders_named_by_their_keys(claim, folder):
    write_parquet(folder, "runs", partition_by=["seed"])
    runs = recorded("runs", by="seed")
    assert claim.greater(runs["ours"], runs["base"]).values == GAINS


def test_one_column_with_decimal_commas(claim, folder):
    write(folder / "runs.csv", "accuracy\n0,91\n0,93\n0,92\n")
    with pytest.raises(ClaimError, match='decimal=","'):
        claim.greater(recorded("runs.csv")["accuracy"], 0)
    check = claim.greater(recorded("runs.csv", decimal=",")["accuracy"], 0)
    assert check.values == [0.91, 0.92, 0.93]


def test_a_quoted_comma_far_down(claim, folder):
    rows = "".join(f"{n},ok,0.5{n % 7}\n" for n in range(3000))
    write(folder / "runs.csv", f'id,note,accuracy\n{rows}3000,"a, b",0.5\n')
    assert claim.greater(recorded("runs.csv")["accuracy"], 0).size == 3001


def test_episodes_of_a_few_runs_are_not_independent(claim, folder):
    rng = np.random.default_rng(0)
    for run in range(3):
        rewards = "\n".join(f"{reward},200" for reward in rng.normal(190 + 25 * run, 25, 100))
        write(folder / f"run{run}.csv", f"reward,length\n{rewards}")
    with pytest.raises(ClaimError, match=r"cluster by 'file' .* its 3 values"):
        claim.greater(recorded("run*.csv")["reward"], 0)
    assert claim.greater(recorded("run*.csv", by="file", average=True)["reward"], 0).size == 3
    assert claim.greater(recorded("run*.csv", independent=True)["reward"], 0).size == 300


def test_an_excel_sheet_as_people_save_it(claim, folder):
    book = openpyxl.Workbook()
    for row in [["Results of May"], [], list(LINES[0]), *(list(line.values()) for line in LINES)]:
        book.active.append(row)
    book.active.append(["Mean", "=AVERAGE(B4:B6)", "=AVERAGE(C4:C6)"])
    book.active["B4"].number_format, book.active["B5"] = "0.0%", "93.5%"
    book.create_sheet("Notes")["A1"] = "Run in May."
    book.save("made.xlsx")
    assert gains(claim, folder, (folder / "made.xlsx").read_bytes(), "runs.xlsx") == GAINS
    book["Notes"]["A2"] = 0.5
    book.save("made.xlsx")
    with pytest.raises(ClaimError, match=r"has the sheets 'Sheet', 'Notes'.*sheet="):
        gains(claim, folder, (folder / "made.xlsx").read_bytes(), "runs.xlsx")
    assert (
        gains(claim, folder, (folder / "made.xlsx").read_bytes(), "runs.xlsx", sheet="Sheet")
        == GAINS
    )


def test_a_csv_needs_no_extra(claim, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert gains(claim, folder, CLEAN.replace(",", "|")) == GAINS


def test_pandas_quartiles_are_summaries(claim, folder):
    table = pd.DataFrame({"x": [0.91, 0.935, 0.92, 0.88, 0.95]}, index=list("abcde"))
    pd.concat([table, table.describe()]).to_csv("runs.csv")
    assert claim.measure(recorded("runs.csv")["x"]).size == 5


def test_headers_that_differ_in_case_from_file_to_file(claim, folder):
    write(folder / "a.csv", "Step,Value\n1,0.1\n2,0.8")
    write(folder / "b.csv", "step,value\n1,0.1\n2,0.9")
    assert claim.measure(recorded("*.csv").last("Step")["Value"]).values == [0.8, 0.9]


def test_lists_of_runs_may_differ_in_length_but_a_null_is_a_failed_run(claim, folder):
    write(folder / "runs.json", '{"a": [1.5, 2, 3], "b": [4, 5], "c": [1, null]}')
    runs = recorded("runs.json")
    assert claim.greater(runs["a"], runs["b"]).rows.counts == [3, 2]
    with pytest.raises(ClaimError, match="'c' is empty or NaN in row 2"):
        claim.measure(runs["c"])
