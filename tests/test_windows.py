"""What Windows refuses, with stand-ins for its refusals."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from experiments import normal
from harness import HOLDS, git, write
from pytest_claims import ClaimError, trial
from pytest_claims.plugin import commands
from pytest_claims.reports import files
from pytest_claims.settings import new_settings


@pytest.mark.processes
def test_a_revision_without_the_right_to_make_links(claim, folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(22, "A required privilege is not held by the client")

    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    write(folder / "data.csv", "")
    monkeypatch.setattr(Path, "symlink_to", refuse)
    with pytest.raises(ClaimError, match=r"can't make a link.*Developer Mode"):
        claim.greater(trial(normal).at("main"), 0)


def test_a_report_that_is_open_takes_no_other_with_it(tmp_path, monkeypatch):
    def replace_unless_open(source, target, replace=os.replace):
        if target.name == "report.html":
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    files.write_files({"report.json": "old", "report.html": "old"}, tmp_path)
    monkeypatch.setattr(files.ownership, "belongs_to_user", lambda path: False)
    monkeypatch.setattr(os, "replace", replace_unless_open)
    with pytest.raises(PermissionError):
        files.write_files({"report.json": "new", "report.html": "new"}, tmp_path)
    assert [file.read_text() for file in sorted(tmp_path.glob("report.*"))] == ["old", "new"]


def test_a_command_has_double_quotes(project, monkeypatch):
    (item,) = project.pytester.inline_genitems(project.write(HOLDS, "my tests/test_it.py"))[0]
    monkeypatch.setattr(commands, "sys", SimpleNamespace(platform="win32"))
    command = commands.ClaimCommands(item, new_settings(project.path)).start_of_command
    assert command == 'pytest "my tests/test_it.py::test_holds"'
