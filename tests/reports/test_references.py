"""Citations in names and captions: commands in LaTeX, and keys in brackets elsewhere."""

import shutil
import subprocess

import pytest

from pytest_claims import recorded
from pytest_claims.reports import escape
from pytest_claims.reports.plot_text import for_matplotlib

SMITH = r"Smith et al.~\cite{smith_2020}"


@pytest.fixture
def table(claim):
    cells = {"ours": {"x": recorded([0.9, 0.8])}, SMITH: {"x": 0.7}}
    return claim.table(cells, caption=r"As in Section~\ref{sec:m}")


@pytest.mark.parametrize("name", [SMITH, r"\citep{a, b-2}", r"$k$-NN \citet{a/b.c}", r"\ref{s:m}"])
def test_a_reference_stays_a_command(name):
    assert escape.latex(name) == name


@pytest.mark.parametrize(
    "name",
    [
        r"\cite{\input{a}}",
        r"\cite{a%}",
        r"\cite{a",
        r"\cite{}",
        r"\cite[p]{a}",
        r"\cited{a}",
        "a~b",
    ],
)
def test_anything_else_stays_text(name):
    written = escape.latex(name)
    assert not any(code in written for code in (r"\cite", r"\input", "~"))


def test_other_views_show_the_keys_in_brackets(table):
    for view in repr(table), table.to_markdown().replace("\\", ""), table._repr_html_():
        assert "Smith et al. [smith_2020]" in view
        assert "Section [sec:m]." in view
    assert for_matplotlib(SMITH) == "Smith et al. [smith_2020]"


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No pdflatex was found on the PATH.")
def test_pdflatex_takes_the_references_for_its_own(table, tmp_path):
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text("\n".join([start, table.to_latex(), r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Citation `smith_2020'" in done.stdout
    assert "Reference `sec:m'" in done.stdout
