"""A repeat that crashes or hangs, and a run that is cut short, leave no process behind."""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from experiments import log_call, normal
from harness import calls, is_gone, wait_for
from pytest_claims import FOLDER, ClaimError, Session, trial
from pytest_claims.trials import runner, temporary


def fails_elsewhere(*, seed, home, how):
    if os.getpid() != home:
        log_call(os.getpid())
        is_fork = "server_main" in " ".join(sys.orig_argv)
        if how == "crashes" or (how == "only as a fork" and is_fork):
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "hangs":
            time.sleep(600)
    return normal(seed=seed, mean=9)


@pytest.mark.parametrize(("how", "words"), [("crashes", "exit code -9"), ("hangs", "not finished")])
def test_a_repeat_that_fails_leaves_the_verdict_unverified(claim, folder, monkeypatch, how, words):
    monkeypatch.setattr(runner, "SECONDS_FOR_A_TRIAL", 0.5)
    check = claim.greater(trial(fails_elsewhere, home=os.getpid(), how=how), 0)
    assert (check.verdict, check.unverified_cause) == ("supported", "unknown")
    assert words in check.notes[0]
    wait_for(lambda: all(map(is_gone, map(int, calls(folder)))))


def test_a_new_interpreter_takes_over_from_a_fork_that_fails(claim, folder):
    for mean in (0, 1):
        score = trial(fails_elsewhere, home=os.getpid(), how="only as a fork")
        assert claim.greater(score, mean, seeds=5 + mean).verified
    assert len(calls(folder)) == 3  # the second check tries no fork


def test_nothing_is_forked_on_macos(claim, folder, monkeypatch):
    monkeypatch.setattr("pytest_claims.trials.processes.launch.sys", Darwin())
    assert claim.greater(trial(fails_elsewhere, home=os.getpid(), how="only as a fork"), 0).verified
    assert len(calls(folder)) == 1


class Darwin:
    platform = "darwin"

    def __getattr__(self, name):
        return getattr(sys, name)


HANGS = """
    import ctypes, subprocess
    from pytest_claims import FOLDER
    HOME = os.getpid()

    def experiment(*, seed, out):
        if os.getpid() != HOME:
            log_call(subprocess.Popen(["sleep", "600"]).pid, out)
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
        (signal.SIGINT, "-n 2"),
        (signal.SIGKILL, "-n 2"),
    ],
)
def test_a_run_that_is_cut_short_in_a_repeat(project, ending, options):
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


def test_files_are_put_back_after_an_exception(tmp_path):
    (file := tmp_path / "checkpoint").write_text("the user's")

    def interrupted():
        with temporary.files_put_back([str(file)]):
            file.write_text("a repeat's")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert file.read_text() == "the user's"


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
    assert not list(folder.glob(".claims_cache/runs/*/writer-*"))
