"""The files for a paper: their names, their content, and whose they are."""

import re

import matplotlib
import pytest

from pytest_claims import ClaimError, Session, recorded
from pytest_claims.record.files import load
from pytest_claims.reports.files import write_files
from pytest_claims.reports.paper_files import file_stem

LOSS = recorded([0.051, 0.047, 0.055, 0.049, 0.052])
REPORTS = {"report.html", "report.json", "report.md"}


def draw(axes, losses):
    axes.plot(losses)
    axes.set_xlabel("run")


def run(*labels, report="out"):
    """Run a session with one claim for each label, which attaches a figure of that label."""
    with Session(report=report) as session:
        for label in labels:
            claim = session.claim(f"The loss, for {label}.")
            claim.figure(draw, LOSS, caption="Losses.", label=label)
            claim.measure(LOSS)
    return session.record


def names_in(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


def test_a_labelled_figure_is_a_pdf_and_an_svg_to_which_the_page_links(folder):
    run("loss / run", None)
    out = folder / "out"
    assert names_in(out) == REPORTS | {"loss-run.pdf", "loss-run.svg", "paper-files.txt"}
    links = re.findall(r'href="(loss[^"]*)"', (out / "report.html").read_text())
    assert links == ["loss-run.pdf", "loss-run.svg"]
    pdf = (out / "loss-run.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[ 0 0 226\.8 ", pdf)  # 3.15 inches
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_the_bytes_are_the_same_in_any_run_and_from_the_record_alone(folder, command):
    run("loss")
    with matplotlib.rc_context({"axes.grid": True, "savefig.bbox": "tight"}):
        run("loss", report="again")
    command("report", "out/report.json", "--out", "redrawn")
    for name in ("loss.pdf", "loss.svg"):
        contents = {(folder / out / name).read_bytes() for out in ("out", "again", "redrawn")}
        assert len(contents) == 1


def test_stale_files_go_but_edited_ones_and_copies_stay(folder):
    run("old")
    out = folder / "out"
    (out / "copy.pdf").write_bytes((out / "old.pdf").read_bytes())
    (out / "old.svg").write_text("<svg>mine now</svg>")
    run()
    assert names_in(out) == REPORTS | {"copy.pdf", "old.svg"}


def claim_with_a_table(name, label, loss):
    return f"""
from pytest_claims import recorded

def test_{name}(claim):
    "The loss."
    claim.table({{"ours": {{"loss": recorded([{loss}, 0.2])}}}}, label="{label}")
"""


def write_two_claims(project, first_label, loss):
    project.write(claim_with_a_table("first", first_label, loss), "test_first.py")
    project.write(claim_with_a_table("second", "second", loss), "test_second.py")


@pytest.mark.parametrize("selection", ["-k first", "test_first.py", "test_first.py::test_first"])
def test_a_partial_run_renews_its_own_files_and_leaves_the_others(project, command, selection):
    out = project.path / "claims-report"
    write_two_claims(project, "first", loss=0.1)
    project.run()
    first, second = (out / "first.csv").read_text(), (out / "second.csv").read_text()
    write_two_claims(project, "first", loss=0.3)
    assert project.run(*selection.split()).code == 0
    command("report", str(out / "report.json"))
    assert (out / "first.csv").read_text() != first
    assert (out / "second.csv").read_text() == second
    # Both are still known as ours: a full run replaces one, and removes the one that is renamed.
    write_two_claims(project, "renamed", loss=0.3)
    assert project.run().code == 0
    assert (out / "second.csv").read_text() != second
    assert {path.name for path in out.glob("*.tex")} == {"renamed.tex", "second.tex"}


def test_a_run_that_is_cut_short_removes_nothing(project):
    write_two_claims(project, "first", loss=0.1)
    project.run()
    before = names_in(project.path / "claims-report")
    project.write("def test_failing():\n    assert False", "test_other.py")
    assert project.run("-x").code == 1
    assert names_in(project.path / "claims-report") == before


def test_a_label_that_changes_its_case_leaves_one_file(folder):
    write_files({}, folder / "out", {"Loss.csv": b"old", "other.csv": b"other"})
    write_files({}, folder / "out", {"loss.csv": b"new"})
    assert names_in(folder / "out") == {"loss.csv", "other.csv", "paper-files.txt"}


@pytest.mark.parametrize("name", ["loss.pdf", "paper-files.txt"])
def test_a_file_of_the_users_is_kept_and_so_are_the_results(folder, name):
    out = folder / "out"
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(ClaimError, match=f"would replace .*{name}"):
        run("loss")
    assert (out / name).read_text() == "mine"
    record = load(out / "report.json")
    assert record.claims[0].verdict == "measured"
    assert not record.passed


def test_labels_that_would_share_a_file_fail_the_run(folder):
    record = run("Loss curve", "loss/curve")
    (problem,) = record.run.problems
    assert "'Loss curve' in" in problem
    assert "would share the file Loss-curve.pdf" in problem
    assert not record.passed
    assert names_in(folder / "out") == REPORTS
    assert run("loss", "loss", report=None).passed


def test_a_claim_that_is_an_error_publishes_nothing(folder):
    with Session(report="out") as session:
        claim = session.claim("The loss.")
        claim.table({"ours": {"loss": LOSS}}, label="main")
        with pytest.raises(ClaimError):
            claim.measure(LOSS, seeds=3)
    assert names_in(folder / "out") == REPORTS


@pytest.mark.parametrize(
    ("label", "stem"),
    [
        ("../../etc/passwd", "etc-passwd"),
        ("top_1: 50%", "top_1-50"),
        ("pre\N{COMBINING ACUTE ACCENT}cision", "précision"),
        ("NUL", "NUL_"),
        ("???", "unnamed"),
        ("x" * 300, "x" * 50),
    ],
)
def test_a_label_becomes_a_safe_name(label, stem):
    assert file_stem(label) == stem


def test_a_figure_on_a_closed_session_is_refused(session, claim):
    claim.measure(LOSS)
    session.close()
    with pytest.raises(ClaimError, match="Session is closed"):
        claim.figure(draw, LOSS, caption="Too late.")
