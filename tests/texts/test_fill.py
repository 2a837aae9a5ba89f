"""`pytest-claims fill`."""

import json
import shutil

import pytest

from experiments import normal
from harness import HOLDS, QUICK
from pytest_claims import Session, trial

OURS = trial(normal, mean=0.9, sd=0.02).named("ours", unit="%")
BASE = trial(normal, mean=0.85, sd=0.01).named("base")


@pytest.fixture
def fill(folder, command, runs):
    """Runs the command on a record in out/, which is made once and then copied."""
    if runs:
        shutil.copytree(runs["reports"], folder / "out")
    else:
        write_the_record()
        runs["reports"] = shutil.copytree(folder / "out", folder.with_name(f"{folder.name}-out"))
    return lambda *args: command("fill", "out/report.json", *args)


def write_the_record():
    with Session(report="out", verify=False, **QUICK) as session:
        claim = session.claim("Sizes.", key="sizes")
        claim.measure(OURS, BASE, seeds=10, label="gain")
        claim.measure(BASE, OURS, seeds=10, label="twice")
        claim.table({"a_b": {"x": OURS}, "λ ≥ 0.1": {"x": BASE}}, seeds=3, label="main")
        session.claim("Worse.", key="worse").less(OURS, BASE, label="failed")
        session.claim("Known.", expect_refuted="It is.").less(OURS, BASE, label="known")
        session.claim("Level.", key="level").measure(OURS, seeds=4, label="twice")
        with pytest.raises(ZeroDivisionError):
            session.claim("Broken.").measure(trial(lambda seed: 1 / 0), seeds=2, label="broken")


def marker(name, value="?"):
    return f"<!-- claim: {name} -->{value}<!-- /claim -->"


def test_markdown_is_filled_and_every_other_byte_is_kept(folder, fill):
    values = {"gain": "5.0 points", "gain | range": "4.2 to 5.7", "gain|seeds": "10"}
    values |= {"sizes#twice": "-5.0 points", "level | verdict": "measured, unverified"}

    def text(filled):
        found = " ".join(marker(name, value if filled else "") for name, value in values.items())
        code = f"`{marker('x')}`\r\n```\n{marker('y')}\n```"
        return f"\ufeff\u201cIt\u201d\r\n{found} \t\n{code}".encode()

    (file := folder / "real.md").write_bytes(text(filled=False))
    file.chmod(0o640)
    (folder / "a.md").symlink_to(file)
    code, said = fill("a.md", "--check")
    assert (code, 'a.md:2: gain: "" -> "5.0 points"' in said) == (1, True)
    assert file.read_bytes() == text(filled=False)
    for _ in range(2):
        assert (fill("a.md", "real.md")[0], file.read_bytes()) == (0, text(filled=True))
    assert (fill("a.md", "--check")[0], file.stat().st_mode & 0o777) == (0, 0o640)
    assert (folder / "a.md").is_symlink()


def test_latex_and_tables_keep_the_files_line_ends(folder, fill):
    before = "\\newcommand{\\claim}[2]{#2}\r\n% \\claim{x}{}\r\n\\claim{level}{a {b} \\}} 5\\% "
    (folder / "a.tex").write_bytes(f"{before}\\claim{{main}}{{}}\r\n".encode())
    (folder / "a.md").write_bytes(f"Table\r\n\r\n{marker('main')}".encode())
    assert (fill("a.tex", "a.md")[0], fill("a.tex", "a.md", "--check")[0]) == (0, 0)
    tex, markdown = ((folder / name).read_bytes().decode() for name in ("a.tex", "a.md"))
    assert tex.startswith(before.replace("a {b} \\}", "91.4\\%"))
    assert ("a\\_b & \\textbf{" in tex, "\r\n| a\\_b | **" in markdown) == (True, True)
    assert "\n" not in (tex + markdown).replace("\r\n", "")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("b.md", marker("gian"), "line 1: The record has no label or key 'gian'."),
        ("b.md", marker("twice"), "ambiguous. Use one of the keys sizes#twice, level#twice"),
        ("b.md", marker("sizes"), "ambiguous"),
        ("b.md", marker("gain | rang"), "no part 'rang'"),
        ("b.md", marker("broken"), "could not be run"),
        ("b.md", "\n<!-- claim: gain -->5" + marker("gain"), "line 2: This marker is not closed"),
        ("b.md", "<!-- claim gain -->5<!-- /claim -->", "closes nothing"),
        ("b.tex", "\\claim{gain}{5 % }\n", "not closed"),
        ("b.tex", "{\\claim{gain}{5 and \\claim{gain}{5}}", "not closed before the next"),
        ("b.md", "\0", "not UTF-8 text"),
        ("b.md", marker("failed"), "is refuted, so its size"),
        ("b.md", f"`{marker('gain')}`", "b.md has no marker"),
        ("b.md", "<!\u2014 claim: gain \u2014>5<!-- /claim -->", "malformed"),
        ("b.md", "<!-- claim: gain ->5<!-- /claim -->", "malformed"),
        ("b.tex", "\\claim{gain} 5", "not closed"),
        ("b.tex", "\\claim{gain}{} \\input{gone}", "no file for \\input{gone}"),
        ("b.ipynb", json.dumps({"cells": [marker("main")]}), "is a notebook"),
    ],
)
def test_a_bad_marker_leaves_every_file_as_it_was(folder, fill, name, text, words):
    (folder / "a.md").write_text(marker("gain"))
    (folder / name).write_text(text)
    code, said = fill("a.md", name)
    assert (code, words in said, (folder / "a.md").read_text()) == (2, True, marker("gain")), said


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("a.tex", r"\url{a%20b} \claim{gain}{@}", ["5.0 points"]),
        ("a.Rnw", "<<>>=\nx %*% y\n\\claim{gain | number}{@}", ["5.0"]),
        ("a.tex", r"\def\gain{\claimvalue{gain|median}{@}} \gain", ["5.1 points"]),
        ("a.tex", r"\newif\iflong \iflong\claim{gain}{@}\fi", ["5.0 points"]),
        ("a.tex", r"\iffalse\claim{old}{}\fi \claim{failed | verdict}{@}", ["refuted, unverified"]),
        ("a.tex", r"\def\claim#1{#1}\claim{So.} \claimvalue{gain|seeds}{@}", ["10"]),
        (
            "a.tex",
            r"$\claim{sizes\#twice|number}{@}$ $\claim{sizes\#twice}{@}$",
            [r"\ensuremath{-}5.0", r"\mbox{\ensuremath{-}5.0 points}"],
        ),
        ("a.md", "```{note}\n<!-- Claim: gain -->@<!-- /Claim -->\n```", ["5.0 points"]),
        (
            "a.md",
            f"- a\n  - b\n\n    ```\n    {marker('x')}\n    ```\n{marker('gain', '@')}",
            ["5.0 points"],
        ),
        ("a.md", f"    {marker('x')}\n\n| a |\n|---|\n| {marker('known | seeds', '@')} |", ["8"]),
    ],
)
def test_markers_are_found_where_a_reader_sees_their_values(folder, fill, name, text, values):
    (folder / name).write_text(text)
    assert (fill(name, "--check")[0], fill(name)[0], fill(name, "--check")[0]) == (1, 0, 0)
    for value in values:
        text = text.replace("@", value, 1)
    assert (folder / name).read_text() == text


def test_included_files_are_filled_together_or_not_at_all(folder, fill):
    (folder / "main.tex").write_text(r"\input{a} \input{a} \input{b}")
    (folder / "a.tex").write_text(r"\claim{known | number}{99}")
    (folder / "b.tex").write_text(r"\claim{unknown}{}")
    assert (fill("main.tex")[0], "99" in (folder / "a.tex").read_text()) == (2, True)
    (folder / "b.tex").write_text("No marker.")
    code, said = fill("main.tex", "a.tex", "b.tex", "--check")
    assert (code, said.count("a.tex: 1 marker, 1 stale")) == (1, 1)
    assert (fill("main.tex")[0], "99" in (folder / "a.tex").read_text()) == (0, False)


def test_a_partial_run_fills_sizes_and_no_counts(project, command):
    project.write(f"{HOLDS}\ndef test_other(claim):\n    claim.less(trial(normal, mean=3), 0)")
    project.run("-k", "holds")
    for name, code in ("test_it::test_holds", 0), ("* | block", 0), ("*", 2), ("* | claims", 2):
        project.write(marker(name), "a.md", prelude="")
        assert command("fill", "claims-report/report.json", "a.md")[0] == code


@pytest.mark.parametrize("text", [r"\claim{mains}{}", r"\claim{gain}{} \input{out/mains}"])
def test_a_missing_label_or_file_is_put_down_to_a_claims_error(folder, fill, text):
    (folder / "a.tex").write_text(text)
    code, said = fill("a.tex")
    assert (code, "ended in an error" in said, "Did you mean" in said) == (2, True, False)


def test_a_similar_name_is_offered_only_after_a_full_run(project, command):
    project.write(f"{HOLDS}\ndef test_other(claim):\n    claim.less(trial(normal, mean=3), 0)")
    project.write(marker("test_it::test_hold"), "a.md", prelude="")
    project.run("-k", "other")
    said = command("fill", "claims-report/report.json", "a.md")[1]
    assert ("Only some claims were run" in said, "Did you mean" in said) == (True, False)
    project.run()
    said = command("fill", "claims-report/report.json", "a.md")[1]
    assert "Did you mean 'test_it::test_holds'?" in said


def test_an_incomplete_record_fills_nothing(folder, fill):
    (folder / "a.md").write_text(marker("gain"))
    unfinished = Session(report="out")
    code, said = fill("a.md")
    unfinished.close()
    assert (code, "incomplete run" in said) == (2, True)
