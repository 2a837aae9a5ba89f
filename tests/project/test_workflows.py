"""The scripts behind the nightly workflow, against a local git remote and a stand-in for gh."""

import os
import runpy
import subprocess

import pytest
from markdown_it import MarkdownIt

from harness import ROOT, write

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


@pytest.mark.processes
def test_each_job_keeps_its_own_history_across_checkouts(checkout):
    first, rival = checkout("first", "history/pinned"), checkout("rival", "history/pinned")
    keep(first, "history/pinned", "1.json")
    keep(rival, "history/pinned", "2.json")
    keep(checkout("newest", "history/newest"), "history/newest", "3.json")
    later = checkout("later", "history/pinned")
    assert nights(later) == ["1.json", "2.json"]
    sh(later, SCRIPTS / "history.sh", "keep", "history/pinned", "reports/history")
    assert nights(checkout("other", "history/newest")) == ["3.json"]


@pytest.mark.processes
def test_an_unreachable_remote_is_not_taken_for_an_empty_history(tmp_path):
    sh(tmp_path, "git", "init", "-q")
    sh(tmp_path, "git", "remote", "add", "origin", str(tmp_path / "gone"))
    with pytest.raises(AssertionError, match="gone"):
        sh(tmp_path, SCRIPTS / "history.sh", "restore", "history/pinned", "history")


def alarm(folder, report, existing=""):
    gh = folder / "gh"
    gh.write_text(f'#!/bin/sh\n[ "$2" = list ] && echo {existing} || {{ echo "$@"; cat; }}\n')
    gh.chmod(0o755)
    for job in ("newest", "pinned"):
        write(folder / "reports" / job / "report.md", report)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return sh(folder, SCRIPTS / "alarm.sh", "reports", PATH=path, RUN_URL="the-run")


@pytest.mark.parametrize(("existing", "action"), [("", "issue create"), ("7", "issue comment 7")])
@pytest.mark.processes
def test_one_tracking_issue_is_opened_or_updated(tmp_path, existing, action):
    output = alarm(tmp_path, "# Failed: $(touch hacked)\n", existing)
    assert output.startswith(action)
    assert "# Failed: $(touch hacked)" in output
    assert not (tmp_path / "hacked").exists()


@pytest.mark.parametrize("fence", ["```", "````"])
@pytest.mark.processes
def test_a_long_report_is_not_left_inside_a_code_fence(tmp_path, fence):
    inner = f"{fence[1:]}\n" + "a line of a traceback\n" * 5000
    output = alarm(tmp_path, f"```\nshort\n```\n\n{fence}text\n{inner}{fence}\n")
    assert len(output) < 25_000
    page = MarkdownIt().render(output)
    assert "<h1>pinned</h1>" in page
    assert page.count("<em>Cut short.") == 2


@pytest.mark.parametrize(
    ("python", "mac", "processor", "told"),
    [
        ((3, 10), "", "x86_64", "Python 3.11 to 3.14"),
        ((3, 15), "", "x86_64", "Python 3.11 to 3.14"),
        ((3, 12), "15.1", "x86_64", "Apple silicon"),
        ((3, 12), "13.6", "arm64", "macOS 14"),
        ((3, 14), "14.0", "arm64", None),
        ((3, 11), "", "aarch64", None),
    ],
)
def test_platforms_that_the_pins_do_not_serve(python, mac, processor, told):
    refusal = runpy.run_path(ROOT / ".ci" / "check_platform.py")["refusal"](python, mac, processor)
    assert told in refusal if told else not refusal
