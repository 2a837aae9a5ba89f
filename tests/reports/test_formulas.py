"""Formulas in names: which stay mathematics in LaTeX, and that pdflatex takes all that do."""

import random
import shutil
import subprocess

import pytest

from pytest_claims.reports import escape, formulas

FORMULAS = [
    r"$k$-NN",
    r"R$^2$",
    r"$\alpha = 10^{-3}$ and $\beta_1 \le 0.9$",
    r"$\frac{1}{\sqrt{d}}$",
    r"$\mathcal{L}_\mathrm{val}$",
    r"$x_\text{top 5}'$",
    r"$\left(\log n\right)^2$",
    r"$\|w\|_2$, $5\%$",
]
TEXTS = [
    r"$\input{notes}$",
    r"$\def\a{b}$",
    r"$\text{\input{notes}}$",
    r"$^^5cinput{notes}$",
    r"$5 to $10",
    r"$5-$10",
    r"$a_b_c$",
    r"$x^$",
    r"$\frac{1}$",
    r"${x$",
    r"$x}$",
    r"$\left(x$",
    r"$a & b$",
    r"$5%$",
    r"$a \\ b$",
    r"$$x$$",
    "$" + "{" * 2000 + "}" * 2000 + "$",
]


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_stays_as_it_is(name):
    assert escape.latex(name) == name


@pytest.mark.parametrize("name", TEXTS, ids=lambda name: name[:30])
def test_anything_else_stays_text(name):
    assert "$" not in escape.latex(name).replace(r"\$", "")


def test_the_text_around_a_formula_is_escaped():
    assert escape.latex(r"a_b $a_b$ 5% $\a$") == r"a\_b $a_b$ 5\% \$\textbackslash{}a\$"


def random_formulas(count):
    """Jumble the known commands with brackets and scripts, and keep what counts as a formula."""
    commands = [*formulas._SYMBOLS, *formulas._OPERATORS_AND_SPACES, *formulas._ARGUMENT_COUNTS]
    commands.sort()
    others = [*"{}{}^_^_'x2[]( ", r"\left(", r"\right]", r"\text{a b}", "{x}"]
    rng = random.Random(0)
    found = []
    while len(found) < count:
        tokens = [rng.choice(rng.choice([commands, others, others])) for _ in range(5)]
        code = " ".join(tokens)
        if formulas.is_formula(code):
            found.append(f"${code}$")
    return found


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No pdflatex was found on the PATH.")
def test_pdflatex_compiles_every_name(tmp_path):
    names = [*FORMULAS, *TEXTS, *random_formulas(3000)]
    lines = [r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"]
    lines += [rf"\textbf{{{escape.latex(name)}}}\par" for name in names]
    (tmp_path / "names.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "names.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
