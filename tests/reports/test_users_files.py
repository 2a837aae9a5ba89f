"""A report never replaces a file that pytest-claims did not write."""

import re

import pytest

from experiments import normal
from harness import HOLDS, QUICK, write
from pytest_claims import ClaimError, Session, trial
from pytest_claims.record.files import load

THESIS = "# My thesis\n\nSeed block 0. Trials: 8 computed.\n"


def run(**settings):
    with Session(**QUICK, report="out", **settings) as session:
        session.claim("It holds.").greater(trial(normal, mean=9), 0)
    return session.record


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def as_an_earlier_release_wrote(out):
    for name, mark in (
        ("report.md", r"\n<!--.*-->\n"),
        ("report.html", r'<meta name="generator.*'),
    ):
        (out / name).write_text(re.sub(mark, "", (out / name).read_text("utf-8")), "utf-8")


@pytest.mark.parametrize("name", ["report.json", "report.md", "report.html", "source.html"])
def test_a_session_does_not_start_and_adds_nothing(folder, name):
    write(folder / "out" / name, THESIS)
    write(folder / "paper.md", "It holds.")
    with pytest.raises(ClaimError, match=rf"would replace \S*{name}.*Choose another folder"):
        Session(report="out", history="nights", source="paper.md")
    assert contents(folder / "out") == {name: THESIS}
    assert not (folder / "nights").exists()


def test_other_files_in_the_folder_are_left_alone(folder):
    theirs = dict.fromkeys(["README.md", "source.html", ".lock"], THESIS)
    for name in theirs:
        write(folder / "out" / name, THESIS)
    assert [run().passed for _ in range(2)] == [True, True]
    assert theirs.items() <= contents(folder / "out").items()


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("edit", [lambda ours: THESIS, lambda ours: ours + "\nMy own remark.\n"])
def test_a_file_in_the_place_of_a_report_is_kept_and_the_run_is_not_green(folder, is_old, edit):
    run()
    if is_old:
        as_an_earlier_release_wrote(folder / "out")
    report = folder / "out/report.md"
    theirs = edit(report.read_text("utf-8"))
    write(report, theirs)
    with pytest.raises(ClaimError, match="would replace"):
        run()
    assert report.read_text("utf-8") == theirs
    assert not load(folder / "out/report.json").passed


def test_a_file_that_appears_during_the_run_is_kept(folder):
    session = Session(report="out")
    write(folder / "out/report.html", THESIS)
    with pytest.raises(ClaimError, match="would replace"):
        session.close()
    assert (folder / "out/report.html").read_text() == THESIS


def test_reports_of_an_earlier_release_or_of_a_killed_run_are_replaced(folder):
    out = folder / "out"
    run()
    as_an_earlier_release_wrote(out)
    run()
    (out / "report.json").unlink()
    (out / "report.html").write_text("")
    (out / "report.md").write_bytes((out / "report.md").read_bytes().replace(b"\n", b"\r\n"))
    assert run().run.id == load(out / "report.json").run.id


def test_pytest_refuses_before_any_trial(project, mode):
    project.write(HOLDS + "    log_call('ran')")
    write(project.path / "docs/report.md", THESIS)
    run = project.run(*mode, "--claims-report=docs", agree=False)
    assert (run.code, project.calls()) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "--claims-report" in run.text
    assert contents(project.path / "docs") == {"report.md": THESIS}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("report out/report.json --out docs", "docs/report.md"),
        ("compare out/report.json out/report.json --markdown notes.md", "notes.md"),
        ("history nights", "nights/history.html"),
        ("history nights --out index.html", "index.html"),
    ],
)
def test_the_command_replaces_only_its_own_files(folder, command, words, name):
    run(history="nights")
    assert [command(*words.split())[0] for _ in range(2)] == [0, 0]
    write(folder / name, THESIS)
    code, text = command(*words.split())
    assert (code, (folder / name).read_text()) == (2, THESIS)
    assert "Choose another place with --" in text
