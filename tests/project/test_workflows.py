"""The scripts behind the nightly workflow, against a local git remote and a stand-in for gh."""

import os
import subprocess

import pytest

from harness import ROOT

SCRIPTS = ROOT / ".github" / "scripts"


def sh(folder, *command, **variables):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    sh(tmp_path, "git", "init", "-q", "--bare", "remote.git")

    def fresh(name, branch):
        sh(tmp_path, "git", "clone", "-q", "remote.git", name)
        sh(tmp_path / name, SCRIPTS / "history.sh", "restore", branch, "reports/history")
        return tmp_path / name

    return fresh


def keep(clone, branch, name):
    (clone / "reports/history" / name).write_text("{}")
    sh(clone, SCRIPTS / "history.sh", "keep", branch, "reports/history")


def nights(clone):
    return sorted(path.name for path in clone.glob("reports/history/*.json"))


def test_each_job_keeps_its_own_history_across_checkouts(checkout):
    first, rival = checkout("first", "history/pinned"), checkout("rival", "history/pinned")
    keep(first, "history/pinned", "1.json")
    keep(rival, "history/pinned", "2.json")
    keep(checkout("newest", "history/newest"), "history/newest", "3.json")
    later = checkout("later", "history/pinned")
    assert nights(later) == ["1.json", "2.json"]
    sh(later, SCRIPTS / "history.sh", "keep", "history/pinned", "reports/history")
    assert nights(checkout("other", "history/newest")) == ["3.json"]


def test_an_unreachable_remote_is_not_taken_for_an_empty_history(tmp_path):
    sh(tmp_path, "git", "init", "-q")
    sh(tmp_path, "git", "remote", "add", "origin", str(tmp_path / "gone"))
    with pytest.raises(AssertionError, match="gone"):
        sh(tmp_path, SCRIPTS / "history.sh", "restore", "history/pinned", "history")


@pytest.mark.parametrize(("existing", "action"), [("", "issue create"), ("7", "issue comment 7")])
def test_one_tracking_issue_is_opened_or_updated(tmp_path, existing, action):
    gh = tmp_path / "gh"
    gh.write_text(f'#!/bin/sh\n[ "$2" = list ] && echo {existing} || {{ echo "$@"; cat; }}\n')
    gh.chmod(0o755)
    (tmp_path / "reports/pinned").mkdir(parents=True)
    (tmp_path / "reports/pinned/report.md").write_text("# Failed: $(touch hacked)\n")
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    output = sh(tmp_path, SCRIPTS / "alarm.sh", "reports", PATH=path, RUN_URL="the-run")
    assert output.startswith(action)
    assert "# Failed: $(touch hacked)" in output
    assert not (tmp_path / "hacked").exists()
