"""Watching a trial's files changes nothing for the trial, in any Python."""

import inspect
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

from experiments import normal
from harness import write
from pytest_claims import command, trial


def uses_stat_in_every_way(*, seed):
    class Accessor:  # as in pathlib up to Python 3.10
        stat = os.stat

    assert Accessor().stat("link", follow_symlinks=False).st_ino == os.lstat("link").st_ino
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        assert os.stat in supported
    assert os.stat.__name__ == "stat"
    assert "dir_fd" in inspect.signature(os.stat).parameters
    assert pickle.loads(pickle.dumps(os.stat))(path=".").st_ino == os.stat(".").st_ino
    Path("copy").unlink(missing_ok=True)
    shutil.copy2("link", "copy", follow_symlinks=False)
    assert os.path.islink("copy")
    return normal(seed=seed, mean=9)


def test_the_stand_in_for_stat_passes_for_the_real_one(claim, folder):
    (folder / "link").symlink_to("nowhere")
    assert claim.greater(trial(uses_stat_in_every_way), 0).verified


def find_python(version):
    """Return a working interpreter of this version, from pyenv or the PATH, or skip the test."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    candidates = [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    for python in filter(None, candidates):
        if subprocess.run([python, "-S", "-V"], capture_output=True).returncode == 0:
            return python
    pytest.skip(f"Python {version} is not installed.")


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.8", "3.10"])
@pytest.mark.processes
def test_a_command_may_run_an_old_python(claim, folder, monkeypatch, version):
    write(folder / "site/sitecustomize.py", "import sys\nsys.level = 9")
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    script = """
        import sys
        if sys.version_info[0] > 2:
            import pathlib
            assert pathlib.Path("level.py").stat().st_size
        print(sys.level + int(sys.argv[1]))
    """
    write(folder / "level.py", script)
    level = command([find_python(version), "level.py", "{seed}"], cwd=folder)
    assert claim.measure(trial(level), seeds=2).mean == 9.5
