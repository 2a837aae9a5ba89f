"""File systems without locks, as on many clusters, and locks that are never let go."""

import pytest
from filelock import FileLock

from pytest_claims.reports import files

pytestmark = pytest.mark.forks

NO_LOCKS = """
    import errno, fcntl

    def refuse(*args):
        raise OSError(errno.{}, "no locks here")

    fcntl.flock = refuse
"""

SHARED = """
    def slow(*, seed):
        if os.path.exists("doomed"):
            os.remove("doomed")
            time.sleep(0.5)
            os._exit(1)
        time.sleep(0.02)
        return normal(seed=seed, mean=9)

    @pytest.mark.parametrize("bar", [0, 1])
    def test_it(claim, bar):
        claim.greater(trial(slow), bar)
"""


@pytest.mark.parametrize("code", ["ENOSYS", "ENOLCK"])
def test_a_run_needs_no_locks(project, code):
    project.write(NO_LOCKS.format(code), "conftest.py", prelude="")
    project.write(SHARED)
    run = project.run("-n", "2")
    assert list(run.verdicts.values()) == ["supported"] * 2
    assert "can't be written or locked (no locks here)" in run.text


def test_the_lock_file_of_a_dead_worker_holds_nobody_up(project):
    project.write(NO_LOCKS.format("ENOSYS"), "conftest.py", prelude="")
    project.write(SHARED)
    (project.path / "doomed").touch()
    assert "supported" in project.run("-n", "2").verdicts.values()


def test_reports_are_written_past_a_lock_that_is_never_released(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LOCK_SECONDS", 0.05)
    with FileLock(tmp_path / files.LOCK_NAME):
        files.write_files({"report.md": "new"}, tmp_path)
    assert (tmp_path / "report.md").read_text() == "new"
