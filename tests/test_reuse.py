"""--claims-reuse, and the store behind it."""

import os

import pytest

from pytest_claims.trials.store import MOST_STAMPS, trim

CLAIM = """
from pathlib import Path
import helper

def experiment(*, seed, data):
    log_call(seed)
    return helper.shift() + float(data.read_text()) + normal(seed=seed)

def test_it(claim):
    claim.greater(trial(experiment, data=Path("data.txt")), 0, by=1)
"""


@pytest.fixture
def first(project, mode):
    project.write("def shift():\n    return 20", "helper.py", "")
    project.write("0", "data.txt", "")
    project.write("", "script.py", "")
    project.write("Name: library\nVersion: 1", "library-1.dist-info/METADATA", "")
    project.write(CLAIM)
    return project.run(*mode)


def counts(run):
    return run.trials["computed"], run.trials["reused"]


def test_only_on_request_and_across_a_changed_margin(project, first, mode):
    assert counts(project.run(*mode)) == (8, 0)
    project.write(CLAIM.replace("by=1", "by=40"))
    before = len(project.calls())
    run = project.run(*mode, "--claims-reuse")
    assert (counts(run), run.verdicts) == ((0, 8), {"it": "refuted"})
    assert run.values("it") == first.values("it")
    assert len(project.calls()) == before
    assert "8 reused" in run.text


def test_whatever_could_change_a_result_recomputes(project, first, mode):
    changes = [
        ("helper.py", "def shift():\n    return 300"),
        ("data.txt", "5"),
        ("script.py", "# the experiment might run this"),
        ("library-1.dist-info/METADATA", "Name: library\nVersion: 2"),
        ("test_it.py", (project.path / "test_it.py").read_text() + "\nnp.set_printoptions(3)"),
    ]
    for name, content in changes:
        project.write(content, name, prelude="")
        run = project.run(*mode, "--claims-reuse")
        assert counts(run) == (8, 0), name
    assert run.values("it")[0] == pytest.approx(first.values("it")[0] + 285)
    assert counts(project.run(*mode, "--claims-reuse", "-o", "claims_threads=2")) == (8, 0)
    assert len(list(project.path.glob(".claims_cache/kept/*"))) <= MOST_STAMPS
    assert not list(project.path.glob(".claims_cache/runs/*"))


def test_a_damaged_trial_is_recomputed(project, first, mode):
    files = sorted(project.path.glob(".claims_cache/kept/*/*.json"))
    files[0].write_text(files[0].read_text()[:20])
    files[1].write_bytes(b"\xff\x00garbage")
    files[2].write_text("[]")
    files[3].write_text(files[3].read_text().replace('"text": "', '"text": "-'))
    files[4].write_text(files[5].read_text())
    run = project.run(*mode, "--claims-reuse")
    assert (counts(run), run.evidence) == ((5, 3), first.evidence)
    assert "was damaged" in run.text


# Root may write anywhere, so the system's refusals are put in from outside the plugin.
REFUSE = """
import errno, sys

def refuse(event, args):
    writes = event in ("os.mkdir", "os.link") or (event == "open" and args[2] & 3)
    if writes and ".claims_cache" in str(args[0]) and {only!r} in str(args[0]):
        raise OSError(errno.{code}, "{code}")

sys.addaudithook(refuse)
"""


@pytest.mark.parametrize(("code", "only"), [("EROFS", ""), ("ENOSPC", ".tmp")])
def test_a_store_that_cannot_be_written_only_warns(project, first, mode, code, only):
    project.write(REFUSE.format(code=code, only=only), "conftest.py", "")
    run = project.run(*mode, "-W", "error")
    assert (run.code, run.evidence) == (0, first.evidence)
    assert f"can't be written ({code})" in run.text
    assert run.record["run"]["warnings"]


def test_a_file_in_the_place_of_the_store_only_warns(project, mode):
    project.write("", ".claims_cache", "")
    project.write("def test_it(claim):\n    claim.less(trial(normal), 9)")
    run = project.run(*mode)
    assert run.code == 0
    assert "ran unshared" in run.text


def test_nothing_is_stored_for_a_seed_that_raised(project, mode):
    project.write("""
        def experiment(*, seed):
            assert seed != 5 or os.path.exists("mended")
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """)
    assert project.run(*mode).verdicts == {"it": "error"}
    project.write("", "mended", "")
    assert counts(project.run(*mode, "--claims-reuse")) == (3, 5)


def test_the_longest_unused_trials_are_dropped_first(tmp_path):
    (tmp_path / "stamp").mkdir()
    for age in range(5):
        path = tmp_path / "stamp" / f"{age}.json"
        path.write_bytes(bytes(5000))
        os.utime(path, (1000 - age, 1000 - age))
    trim(tmp_path, most_bytes=12_000)
    assert sorted(path.stem for path in tmp_path.glob("*/*")) == ["0", "1"]
