"""What a trial is given: copies of its arguments, and whatever `os.environ` is."""

import importlib
import os
import threading

import numpy as np
import pytest

from experiments import normal
from harness import write
from pytest_claims import trial
from pytest_claims.trials.fingerprints import project

pytestmark = pytest.mark.forks


def grows(*, seed, items, lock=None):
    items.append(seed)
    return {"length": np.array([len(items)])}


def test_changes_in_place_reach_no_other_seed_or_reader(claim):
    def spoil(result):
        result["length"] += 100
        return result["length"][0]

    items = []
    q = trial(grows, items=items)
    items.append("too late")
    assert claim.usually((q.map(spoil) == 101) & (q["length"][0] == 1), 0.5).values == [1] * 11
    assert claim.usually(q["length"][0] == 1, 0.5).values == [1] * 11


def test_an_argument_that_cannot_be_copied_is_passed_as_it_is(claim):
    q = trial(grows, items=[], lock=threading.Lock())
    assert claim.usually(q["length"][0] == 1, share=0.5).verified


def test_an_experiment_runs_under_a_stand_in_for_the_environment(claim, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert claim.greater(trial(normal, mean=9), 0).verified


def test_a_variable_that_an_import_sets_stays(claim, folder):
    def score(*, seed):
        importlib.import_module("backend")
        return normal(seed=seed, mean=int(os.environ["BACKEND_LEVEL"]))

    write(folder / "backend.py", "import os\nos.environ['BACKEND_LEVEL'] = '9'")
    assert claim.greater(trial(score), 0).verified


def test_the_standard_library_behind_a_link_is_not_the_projects(folder):
    (folder / "opt").symlink_to(os.path.dirname(os.__file__))
    assert not project.is_project_file(str(folder / "opt" / "os.py"))
