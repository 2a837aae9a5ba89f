"""Experiments that write files, under xdist."""

import os
from contextlib import closing
from unittest import mock

import pytest

from harness import most_at_once, write
from programs.writers import write_from_c
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.watch import Watcher

pytestmark = pytest.mark.forks


def test_an_experiment_that_writes_to_a_shared_place_never_runs_beside_itself(project):
    project.copy("writers")
    run = project.run("-n", "2", "-k", "shared", "--dist=worksteal")
    assert run.code == 0, run.output
    for name in ("one_name", "another", "from_c"):
        assert most_at_once(line for line in project.calls() if line.startswith(name)) == 1


@pytest.mark.parametrize("name", ["by_seed", "temporary"])
def test_one_that_writes_to_places_of_its_own_still_runs_ahead(project, name):
    project.copy("writers")
    assert project.run("-n", "2", "-k", name).code == 0
    assert most_at_once(project.calls()) == 2


def test_one_that_lists_the_folder_that_it_writes_in_takes_turns(project):
    project.copy("writers")
    assert project.run("-n", "2", "-k", "by_listing").code == 0
    assert most_at_once(project.calls()) == 1


def test_what_c_code_writes_shows_in_the_folders_that_the_experiment_names(folder):
    write(folder / "out/old.h5", "")
    accesses, watcher = Accesses(), Watcher(possible_path_names=["out", "model_"])
    with mock.patch.dict(os.environ), closing(watcher), watcher.watching(accesses, None, True):
        for name in ("out/new.h5", "model_7.h5", "of_another_process.log"):
            write_from_c(name, "weights")
    assert {os.path.relpath(path) for path in accesses.written} == {
        "out/new.h5",
        "model_7.h5",
    }
