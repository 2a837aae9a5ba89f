"""`.at(revision)`, in real git repositories."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import git, run_script, write
from pytest_claims import SEED, ClaimError, Session, trial

pytestmark = pytest.mark.processes

MODEL = """
import json, pathlib, random
LEVEL = 5

def evaluate(*, seed, level=0):
    offset = json.loads(pathlib.Path("config.json").read_text())
    data = float((pathlib.Path(__file__).parent.parent / "data/value").read_text())
    return LEVEL + level + offset + data + random.Random(seed).random() * (1 + offset / 100)
"""
GATE = """
from pytest_claims import command, trial
from project.model import LEVEL, evaluate

def glue(*, seed):
    return evaluate(seed=seed) + LEVEL

def test_it(claim):
    now = trial(%s)
    claim.greater(now, now.at("main"), by=-0.5, seeds=5, alpha=0.05)
"""
SCRIPT = "import sys; from project.model import evaluate; print(evaluate(seed=int(sys.argv[1])))"


def commit(folder):
    write(folder / "project/__init__.py", "")
    write(folder / "project/model.py", MODEL)
    write(folder / "run.py", SCRIPT)
    write(folder / "config.json", "0")
    write(folder / "data/value", "100")
    write(folder / ".gitignore", "data/\n__pycache__/")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")


def gate(folder, experiment="evaluate", **settings):
    write(folder / "test_it.py", GATE % experiment)
    return run_script(folder, **settings).claims[0].checks[0]


@pytest.mark.parametrize("experiment", ["evaluate", "glue", "command('python -S run.py {seed}')"])
def test_a_harmless_change_passes_and_a_regression_fails(folder, experiment):
    commit(folder)
    write(folder / "project/model.py", f"{MODEL}\nUNUSED = 1")
    write(folder / "test_it.py", GATE % experiment)
    before = git(folder, "status", "--porcelain"), (folder / ".git/index").read_bytes()
    check = gate(folder, experiment)
    assert (check.verdict, check.verified) == ("supported", True)
    assert git(folder, "rev-parse", "main")[:10] in check.experiments[1].call
    assert before[1] == (folder / ".git/index").read_bytes()
    assert before[0] == git(folder, "status", "--porcelain")

    write(folder / "project/model.py", MODEL.replace("LEVEL = 5", "LEVEL = 4.0"))
    write(folder / "config.json", "-1")
    check = gate(folder, experiment)
    lost = 3 if experiment == "glue" else 2
    assert (check.verdict, check.estimate) == ("refuted", pytest.approx(-lost, abs=0.01))


@pytest.mark.parametrize("kind", ["str", "pathlib.Path"])
def test_a_file_that_an_argument_names_is_the_revisions(folder, kind):
    reader = "def read(*, seed, file): return float(open(file).read()) + random.gauss() * 0.1**seed"
    write(folder / "reader.py", f"import random\n{reader}")
    commit(folder)
    write(folder / "config.json", "-2")
    call = f"reader.read, file={kind}({str(folder / 'config.json')!r})"
    write(folder / "test_it.py", f"import pathlib, reader{GATE % call}")
    assert run_script(folder).claims[0].checks[0].estimate == pytest.approx(-2)


def test_an_experiment_in_a_test_file_is_the_revisions_too(folder):
    write(folder / "test_it.py", GATE.replace("+ LEVEL", "* 1.5") % "glue")
    commit(folder)
    assert gate(folder, "glue").verdict == "refuted"


def test_data_that_git_does_not_track_is_not_reused_once_changed(folder):
    commit(folder)
    for value in ("100", "2000"):
        write(folder / "data/value", value)
        check = gate(folder, "command('python -S run.py {seed}')", reuse=True)
        assert check.means[0] == check.means[1] > float(value)


def test_the_pickle_in_a_revisions_key_is_the_same_in_every_run(folder):
    program = """
        from pytest_claims import FOLDER, SEED, trial
        from pytest_claims.trials.revisions.pickling import pickle_for_revision

        (experiment,) = trial(dict, a=1, b=2, random_state=SEED, out=FOLDER).experiments
        print(pickle_for_revision(experiment, ".", {}).data.hex())
    """
    command = [sys.executable, write(folder / "pickled.py", program)]
    pickles = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        for hash_seed in ("1", "2")
    }
    assert len(pickles) == 1


def test_under_xdist_with_the_project_on_an_outside_path(project, monkeypatch):
    commit(project.path)
    project.write(GATE % "evaluate", "checks/test_it.py", prelude="")
    monkeypatch.setenv("PYTHONPATH", str(project.path), prepend=":")
    project.write("-1", "config.json", prelude="")
    assert project.run("-n", "2").verdicts == {"it": "refuted"}


def test_what_the_revision_lacks(folder):
    commit(folder)
    write(folder / "project/model.py", f"{MODEL}\ndef newer(*, seed): return seed")
    with pytest.raises(ClaimError, match=r"its project\.model has no newer"):
        gate(folder, "__import__('project.model').model.newer")
    with pytest.raises(ClaimError, match="at the top level of a module"):
        gate(folder, "lambda seed: seed")


def test_an_unknown_revision_and_a_shallow_clone(folder, monkeypatch):
    def message(revision):
        with Session() as session, pytest.raises(ClaimError) as raised:
            session.claim("It holds.").greater(trial(shutil.which, cmd=SEED).at(revision), 0)
        return str(raised.value)

    assert "git says: fatal: not a git repository" in message("main")
    commit(folder)
    assert "knows no revision '--help'" in message("--help")
    assert message("mian").endswith("one of the branches: main.")
    git(folder, "commit", "--allow-empty", "-m", "More")
    git(folder, "clone", "--depth=1", folder.as_uri(), "shallow")
    monkeypatch.chdir(folder / "shallow")
    assert "fetch-depth: 0" in message("main~1")


def test_identical_sides_list_the_files_that_differ(folder):
    write(folder / "level.json", "0")
    commit(folder)
    write(folder / "level.json", "-3")
    check = gate(folder)
    assert (check.identical, "level.json" in check.notes[0]) == (True, True)
