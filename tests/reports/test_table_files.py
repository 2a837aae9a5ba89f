"""A table in its files, in `fill`, on the page and in pdflatex."""

import csv
import math
import shutil
import subprocess

import pytest

from harness import ROOT
from pytest_claims import ClaimError, Session, recorded
from pytest_claims.record.files import load
from pytest_claims.reports.fill import filled_files

OURS = r"$\alpha^2$ & ours_1"
HOSTILE = r'=HYPERLINK("x"), $\input{nothing}$'
DATA_SETS = [f"data set {number}" for number in range(8)]


@pytest.fixture
def out(folder):
    ours = recorded([0.90, 0.91, 0.92]).named("ours", unit="%")
    cells = {
        OURS: dict.fromkeys(DATA_SETS, ours),
        HOSTILE: dict.fromkeys(DATA_SETS, recorded([0.5, math.inf])),
        "Smith 2020": dict.fromkeys(DATA_SETS, 0.8135),
    }
    with Session(report="out") as session:
        claim = session.claim("The results.")
        claim.table(cells, overall="rank", caption="Top-1, in 100% of $n$ runs", label="all ranks")
        claim.table({"-": {"@a": recorded([-1.5, -2.5]), "+b": None}}, label="small")
    return folder / "out"


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_has_each_cell_unrounded_and_no_name_that_a_spreadsheet_would_run(out):
    lines = [line for line in read_csv(out / "all-ranks.csv") if line["column"] == "data set 0"]
    assert [(line["row"], line["kind"], line["diverged"]) for line in lines] == [
        (OURS, "mean", "0"),
        ("'" + HOSTILE, "diverged", "1"),
        ("Smith 2020", "published", "0"),
    ]
    assert float(lines[0]["sd"]) == pytest.approx(0.01)
    assert [line["mean"] for line in lines[1:]] == ["", "0.8135"]
    small = [(line["row"], line["column"], line["mean"]) for line in read_csv(out / "small.csv")]
    assert small == [("'-", "'@a", "-2.0"), ("'-", "'+b", "")]


def test_only_a_ranking_has_a_diagram_and_only_a_wide_table_has_advice(out):
    assert {path.suffix for path in out.glob("small.*")} == {".tex", ".csv"}
    assert {path.suffix for path in out.glob("all-ranks.*")} == {".tex", ".csv", ".pdf", ".svg"}
    wide = (out / "all-ranks.tex").read_text(encoding="utf-8")
    assert r"\caption{Top-1, in 100\% of $n$ runs. Mean" in wide
    assert "% If this table is too wide" in wide
    assert "too wide" not in (out / "small.tex").read_text(encoding="utf-8")


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No pdflatex was found on the PATH.")
def test_pdflatex_takes_the_files_and_finds_the_label(out):
    (out / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{all-ranks}\input{small}\includegraphics{all-ranks.pdf}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=out, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert r"\newlabel{tab:all-ranks}{{1}" in (out / "paper.aux").read_text()


def filled(out, marker):
    (out / "text.md").write_text(f"<!-- claim: {marker} -->?<!-- /claim -->")
    (file,) = filled_files(load(out / "report.json"), [out / "text.md"])
    return file.stale[0].new_value


def test_fill_gives_ranks_published_numbers_and_counts_of_diverged_runs(out):
    assert filled(out, "all ranks: Smith 2020, Mean rank") == "2.00"
    assert filled(out, "all ranks: Smith 2020, data set 1") == "81.35%"
    assert filled(out, "all ranks: Smith 2020, data set 1 | number") == "81.35"
    assert filled(out, "all ranks | diagram").startswith("Mean ranks over 8 columns")
    assert "Smith 2020 2.00" in filled(out, "all ranks | ranks")
    assert "1 of 2 diverged" in filled(out, "all ranks")
    assert filled(out, f"all ranks: {HOSTILE}, data set 1: diverged | size").startswith("1 of 2")


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("small | diagram", "no part 'diagram'"),
        ("all ranks: Smith 2020, data set 1 | range", "no part 'range'"),
        (f"all ranks: {HOSTILE}, data set 1", "Did you mean .*data set 1: diverged"),
    ],
)
def test_fill_refuses_what_a_cell_does_not_have(out, marker, message):
    with pytest.raises(ClaimError, match=message):
        filled(out, marker)


@pytest.mark.parametrize("width", [360, 1000])
def test_a_scrolled_table_keeps_its_rows_names_in_view(out, visit, width):
    page = visit(out / "report.html", viewport={"width": width, "height": 700})
    table = page.locator(".scrolls").first
    table.scroll_into_view_if_needed()
    assert table.evaluate("box => (box.scrollLeft = 1e6, box.scrollLeft)") > 100
    for name_or_rank in table.locator("tbody th, tbody td:last-child").all():
        assert name_or_rank.evaluate(
            """cell => {
                const box = cell.getBoundingClientRect();
                const middle = [box.x + box.width / 2, box.y + box.height / 2];
                return cell.contains(document.elementFromPoint(...middle));
            }"""
        )
    diagram = page.locator("figure.ranks img")
    assert diagram.evaluate("image => image.naturalWidth") > 0
    assert "Smith 2020 2.00" in diagram.get_attribute("alt")


def test_the_recipes_for_tables_run_on_two_workers(project):
    for name in ("tables", "ranks"):
        page = (ROOT / f"docs/recipes/{name}.md").read_text(encoding="utf-8")
        code = page.partition("```python\n")[2].partition("```")[0]
        project.write(code, f"test_{name}.py", prelude="")
    project.pytester.makeini("[pytest]")  # a reader has the defaults
    run = project.run("-n", "2")
    assert (run.code, set(run.verdicts.values())) == (0, {"measured"})
    assert "ours *94.4 ± 1.2* *89.8 ± 0.9*" in run.text
    assert "Not told apart: ours and forest." in run.text
    assert (project.path / "claims-report/ranks.pdf").read_bytes().startswith(b"%PDF")
