"""--claims-reuse, and the store behind it."""

import os

import pytest

from experiments import normal
from harness import PRELUDE, run_script, write
from pytest_claims.trials.store import MOST_STAMPS, trim

CLAIM = """
from pathlib import Path
import helper

def experiment(*, seed, data):
    time.sleep(0.002)
    return helper.shift() + float(data.read_text()) + normal(seed=seed)

def test_it(claim):
    claim.greater(trial(experiment, data=Path("data.txt")), 0, by=1)
"""


def lay_out(folder):
    write(folder / "helper.py", "def shift():\n    return 20")
    write(folder / "data.txt", "0")
    write(folder / "script.py", "")
    write(folder / "library-1.dist-info/METADATA", "Name: library\nVersion: 1")
    write(folder / "test_it.py", CLAIM, PRELUDE)


@pytest.fixture
def first(folder):
    lay_out(folder)
    return run_script(folder)


def counts(record):
    return record.run.trials.computed, record.run.trials.reused


def values(record):
    return record.claims[0].checks[0].values


def test_only_on_request_and_across_a_changed_margin(folder, first):
    assert counts(run_script(folder)) == (8, 0)
    write(folder / "test_it.py", CLAIM.replace("by=1", "by=40"), PRELUDE)
    again = run_script(folder, reuse=True)
    assert (counts(again), again.claims[0].verdict) == ((0, 8), "refuted")
    assert values(again) == values(first)


def test_pytest_reuses_with_and_without_workers(project):
    lay_out(project.path)
    first = project.run("-n", "2")
    for mode in ((), ("-n", "2")):
        run = project.run(*mode, "--claims-reuse")
        assert run.evidence == first.evidence
        assert "0 computed, 0 shared, 8 reused" in run.text


def test_whatever_could_change_a_result_recomputes(folder, first):
    changes = {
        "helper.py": "def shift():\n    return 300",
        "data.txt": "5",
        "script.py": "# the experiment might run this",
        "library-1.dist-info/METADATA": "Name: library\nVersion: 2",
        "test_it.py": PRELUDE + CLAIM + "\nnp.random.seed(3)",
    }
    for name, content in changes.items():
        write(folder / name, content)
        assert counts(again := run_script(folder, reuse=True)) == (8, 0), name
    assert values(again)[0] == pytest.approx(values(first)[0] + 285)
    assert counts(run_script(folder, reuse=True, threads=2)) == (8, 0)
    assert len(list(folder.glob(".claims_cache/kept/*"))) <= MOST_STAMPS
    assert not list(folder.glob(".claims_cache/runs/*"))


def test_a_damaged_trial_is_recomputed(folder, first):
    files = sorted(folder.glob(".claims_cache/kept/*/*.json"))
    files[0].write_text(files[0].read_text()[:20])
    files[1].write_bytes(b"\xff\x00garbage")
    files[2].write_text("[]")
    files[3].write_text(files[3].read_text().replace('"text": "', '"text": "-'))
    files[4].write_text(files[5].read_text())
    again = run_script(folder, reuse=True)
    assert (counts(again), values(again)) == ((5, 3), values(first))
    assert "was damaged" in again.run.warnings[0]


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
def test_a_store_that_cannot_be_written_only_warns(project, mode, code, only):
    lay_out(project.path)
    project.write(REFUSE.format(code=code, only=only), "conftest.py", "")
    run = project.run(*mode, "-W", "error")
    assert (run.code, run.values("it")) == (0, [20 + normal(seed=seed) for seed in range(8)])
    assert f"can't be written ({code})" in run.text
    assert run.record["run"]["warnings"]


def test_a_file_in_the_place_of_the_store_only_warns(project, mode):
    project.write("", ".claims_cache", "")
    project.write("def test_it(claim):\n    claim.less(trial(normal), 9)")
    run = project.run(*mode)
    assert run.code == 0
    assert "ran unshared" in run.text


def test_nothing_is_stored_for_a_seed_that_raised(folder):
    claim = """
        def experiment(*, seed):
            time.sleep(0.002)
            assert seed != 5 or os.path.exists("mended")
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """
    write(folder / "test_it.py", claim, PRELUDE)
    with pytest.raises(AssertionError):
        run_script(folder)
    write(folder / "mended", "")
    assert counts(run_script(folder, reuse=True)) == (3, 5)


def test_the_longest_unused_trials_are_dropped_first(tmp_path):
    (tmp_path / "stamp").mkdir()
    for age in range(5):
        path = tmp_path / "stamp" / f"{age}.json"
        path.write_bytes(bytes(5000))
        os.utime(path, (1000 - age, 1000 - age))
    trim(tmp_path, most_bytes=12_000)
    assert sorted(path.stem for path in tmp_path.glob("*/*")) == ["0", "1"]
