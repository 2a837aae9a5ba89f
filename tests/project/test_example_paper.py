"""examples/paper, from a fresh copy to its PDF."""

import re
import shutil
import subprocess

import pytest

from harness import ROOT

CHECK = ("fill", "claims-report/report.json", "paper.md", "paper.tex", "--check")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def compile_paper(folder):
    """Run pdflatex twice, as references need, and return what it says the second time."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    for _ in range(2):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    return done.stdout.replace("\n", "")  # it breaks its lines anywhere


@pytest.fixture
def paper(project):
    output = shutil.ignore_patterns("claims-report", ".claims_cache")
    shutil.copytree(ROOT / "examples/paper", project.path, dirs_exist_ok=True, ignore=output)
    return project


def test_the_paper_is_up_to_date_and_compiles_from_the_files_of_its_run(paper, command):
    assert paper.run("--claims-source=paper.tex").code == 0
    assert command(*CHECK)[0] == 0
    if not shutil.which("pdflatex"):
        pytest.skip("No pdflatex was found on the PATH.")
    said = compile_paper(paper.path)
    for name in ("accuracy.tex", "neighbours.pdf", "ranks.pdf"):
        assert f"claims-report/{name}" in said
    assert "undefined" not in said
    assert "Overfull" not in said

    if subprocess.run(["kpsewhich", "llncs.cls"], capture_output=True).returncode:
        pytest.skip("LaTeX has no class llncs.")
    edit(paper.path / "paper.tex", "{article}", "{llncs}")
    compile_paper(paper.path)


def test_a_changed_model_leaves_the_table_stale_and_a_changed_phrase_fails(paper, command):
    edit(paper.path / "models.py", "NEIGHBOURS = 15", "NEIGHBOURS = 3")
    assert paper.run("-k", "the_table").code == 0
    text = (paper.path / "paper.md").read_text(encoding="utf-8")
    table = re.search(r"<!-- claim: accuracy -->.*?<!-- /claim -->", text, re.S)[0]
    (paper.path / "table.md").write_text(table, encoding="utf-8")
    assert command("fill", "claims-report/report.json", "table.md", "--check")[0] == 1

    edit(paper.path / "paper.md", "three data sets", "four data sets")
    assert paper.run("-k", "the_table").code == 1
