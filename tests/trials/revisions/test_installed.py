"""The gate in projects that pip has really installed."""

import os
import subprocess
import sys

import pytest

from harness import Run, git, write

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "gated"
version = "1"
[tool.setuptools.packages.find]
where = ["%s"]
"""
MODEL = "import random\ndef evaluate(*, seed): return %d * random.Random(seed).uniform(0.95, 1.05)"
SCRIPT = "import sys, gated; print(gated.evaluate(seed=int(sys.argv[1])))"
GATE = """
import sys
from gated import evaluate
from pytest_claims import command, trial

def test_gate(claim):
    now = trial(%s)
    claim.greater(now, now.at("main"), by=-0.5, seeds=5, alpha=0.05)
"""
STRICT = ["--config-settings", "editable_mode=strict", "-e"]
# The project's folder, the folder of its packages, pip's options, and the experiment.
INSTALLS = {
    "strict editable": (".", "src", STRICT, "evaluate"),
    "a copy": (".", "python", [], "evaluate"),
    "one of several": ("packages/core", "code", ["-e"], "command('python run.py {seed}')"),
}


@pytest.mark.parametrize("install", INSTALLS)
def test_a_planted_regression_is_caught(project, tmp_path, install):
    home, packages, options, experiment = INSTALLS[install]
    venv, model = tmp_path / "venv", project.path / home / packages / "gated/__init__.py"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    libraries = [folder for folder in sys.path if folder.endswith("site-packages")]
    write(next(venv.glob("lib/*/site-packages")) / "outer.pth", "\n".join(libraries))
    write(project.path / home / "pyproject.toml", PYPROJECT % packages)
    write(project.path / "run.py", SCRIPT)
    write(project.path / "test_it.py", GATE % experiment)
    write(model, MODEL % 5)
    git(project.path, "init", "-b", "main")
    git(project.path, "add", ".")
    git(project.path, "commit", "-m", "Start")

    def python(*words):
        environment = os.environ | {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            [venv / "bin/python", "-m", *words], env=environment, capture_output=True, text=True
        )
        return Run(done.returncode, done.stdout + done.stderr, project.path)

    write(model, MODEL % 3)
    pip = python("pip", "install", "--no-build-isolation", "--no-index", *options, f"./{home}")
    assert pip.code == 0, pip.output
    run = python("pytest", "test_it.py")
    assert run.verdicts == {"gate": "refuted"}, run.output
    assert run.values("gate") == pytest.approx([-2] * 5, abs=0.1)
    if not options:
        write(model, MODEL % 1)
        assert "The module gated is imported from an installed copy" in python("pytest").text
