"""A trial that crashes or hangs, and a run that is cut short, leave no process behind."""

import multiprocessing
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from experiments import log_call, normal
from harness import calls, is_gone, wait_for
from pytest_claims import FOLDER, ClaimError, Session, trial
from pytest_claims.trials.system import temporary

pytestmark = pytest.mark.forks

HANGS = """
    import ctypes, signal, subprocess
    from pytest_claims import FOLDER

    def experiment(*, seed, out):
        if seed == 1:
            log_call(subprocess.Popen(["sleep", "600"]).pid, out)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            ctypes.PyDLL(None).sleep(600)  # which holds the interpreter's lock
        return normal(seed=seed, mean=9)

    def test_it(claim):
        claim.greater(trial(experiment, out=FOLDER), 0)
"""


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        (signal.SIGINT, ""),
        (signal.SIGTERM, ""),
        (signal.SIGKILL, ""),
        (signal.SIGKILL, "-o claims_fork=false"),
        (signal.SIGKILL, "-n 2"),
    ],
)
def test_a_run_that_is_cut_short(project, ending, options):
    project.write(HANGS)
    process = project.start(*options.split())
    (line,) = wait_for(project.calls)
    family = psutil.Process(process.pid).children(recursive=True)
    assert int(line.split()[0]) in {member.pid for member in family}
    os.killpg(process.pid, ending)
    assert project.finish(process).code != 0
    wait_for(lambda: all(is_gone(member.pid) for member in family), 15)
    Session().close()
    assert not Path(line.split()[1]).exists()


def test_a_crash_leaves_nothing_that_its_trial_started(claim, folder):
    def crashes(*, seed):
        log_call(subprocess.Popen(["sleep", "600"]).pid)
        return os._exit(1) if seed else 0

    with pytest.raises(ClaimError, match="exit code 1"):
        claim.greater(trial(crashes), 0)
    wait_for(lambda: all(map(is_gone, map(int, calls(folder)))), 5)


def test_only_abandoned_folders_are_removed():
    def abandon(into):
        into.put(temporary.TemporaryFolder().path)
        os._exit(0)

    living, kept = temporary.TemporaryFolder(), temporary.TemporaryFolder()
    kept.keep()
    context = multiprocessing.get_context("fork")
    process = context.Process(target=abandon, args=[queue := context.SimpleQueue()])
    process.start()
    process.join()
    temporary.remove_abandoned()
    assert [path.exists() for path in (living.path, kept.path, queue.get())] == [True, True, False]
    living.remove()
    kept.remove()


def test_a_full_temporary_disk_is_named(claim, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(ClaimError, match=f"folder {tempfile.gettempdir()} .*No space left"):
        claim.greater(trial(lambda seed, out: 1, out=FOLDER), 0)
    monkeypatch.undo()


def test_a_trials_folder_is_its_own_behind_a_link(claim, folder, monkeypatch):
    def saves(*, seed, out):
        (out.resolve() / "model").write_text("")
        return normal(seed=seed, mean=9)

    (folder / "private").mkdir()
    (folder / "var").symlink_to("private")
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "var"))
    assert claim.greater(trial(saves, out=FOLDER), 0).verified
    assert not list(folder.glob(".claims_cache/written/*"))
