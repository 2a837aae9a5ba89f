"""Trackers and Hugging Face's datasets, with stand-ins that use the disk as the real ones do."""

import importlib
import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from experiments import normal
from harness import QUICK, write
from pytest_claims import ClaimError, Session, command, trial

pytestmark = [pytest.mark.forks, pytest.mark.usefixtures("slow_clock")]

LIBRARIES = {
    "mlflow/__init__.py": """
        from mlflow.store.artifact.local_artifact_repo import download_artifacts, log_artifact
        from mlflow.store.tracking.abstract_store import AbstractStore
        from mlflow.store.tracking.stores import start_run

        def autolog(train):
            return train()
    """,
    "mlflow/store/tracking/abstract_store.py": """
        import sqlite3

        class AbstractStore:
            db_uri = "sqlite:///mlflow.db"

            def search_runs(self):
                return sqlite3.connect("mlflow.db").execute("select id from runs").fetchall()
    """,
    "mlflow/store/tracking/stores.py": """
        import os, pathlib, sqlite3

        def start_run():
            with sqlite3.connect("mlflow.db") as database:
                database.execute("create table if not exists runs (id)")
                database.execute("insert into runs values (1)")
            os.makedirs("mlruns", exist_ok=True)
            runs = [file.read_text() for file in pathlib.Path("mlruns").glob("*/meta.yaml")]
            os.mkdir(run := f"mlruns/{len(runs)}")
            pathlib.Path(run, "meta.yaml").write_text("running")
            return run
    """,
    "mlflow/store/artifact/local_artifact_repo.py": """
        import pathlib, shutil

        def log_artifact(file, run):
            shutil.copy(file, run)

        def download_artifacts(file, run):
            return pathlib.Path(run, file).read_text()
    """,
    "datasets/__init__.py": "from datasets.arrow_dataset import mapped\nimport datasets.load",
    "datasets/load.py": "",
    "datasets/fingerprint.py": """
        state = {"caching": True}
        def is_caching_enabled(): return state["caching"]
        def enable_caching(): state["caching"] = True
        def disable_caching(): state["caching"] = False
    """,
    "datasets/arrow_dataset.py": """
        import os, pathlib
        from datasets.fingerprint import is_caching_enabled

        def mapped(function, *arguments):
            if not is_caching_enabled():
                return function(*arguments)
            cached = pathlib.Path(os.environ["HF_HOME"], f"{function.__name__}{arguments}")
            if not cached.exists():
                cached.write_text(str(function(*arguments)))
            return float(cached.read_text())
    """,
}


@pytest.fixture(autouse=True)
def libraries(folder, monkeypatch):
    for name, source in LIBRARIES.items():
        write(folder / "site-packages" / name, source)
    monkeypatch.syspath_prepend(folder / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(folder / "site-packages"), prepend=os.pathsep)
    (folder / "hub").mkdir()
    monkeypatch.setenv("HF_HOME", str(folder / "hub"))


def decide(quantity, **options):
    with Session(**QUICK) as session:
        return session.claim("It holds.").greater(quantity, 0, **options)


def tracked(*, seed, then):
    mlflow = importlib.import_module("mlflow")
    run = mlflow.start_run()
    Path("model.txt").write_text(str(normal(seed=seed, mean=9)))
    mlflow.log_artifact("model.txt", run)
    with open("train.log", "a") as log:
        print(seed, file=log)
    mlflow.log_artifact("train.log", run)
    return float(then(mlflow, run))


def loads_its_own_artifact(mlflow, run):
    return mlflow.download_artifacts("model.txt", run)


def loads_the_first_runs_artifact(mlflow, run):
    return mlflow.download_artifacts("model.txt", "mlruns/0")


def loads_it_in_a_callback(mlflow, run):
    return mlflow.autolog(Path("mlruns/0/model.txt").read_text)


def counts_the_runs(mlflow, run):
    with closing(sqlite3.connect("mlflow.db")) as database:
        return database.execute("select count(*) from runs").fetchone()[0]


def searches_the_runs(mlflow, run):
    return len(mlflow.AbstractStore().search_runs())


def test_a_trackers_store_needs_no_setting_in_this_run_or_the_next():
    for _ in range(2):
        check = decide(trial(tracked, then=loads_its_own_artifact))
        assert (check.verdict, check.verified) == ("supported", True)


@pytest.mark.parametrize(
    ("then", "file"),
    [
        (loads_the_first_runs_artifact, "mlruns/0/model.txt"),
        (loads_it_in_a_callback, "mlruns/0/model.txt"),
        (counts_the_runs, "mlflow.db"),
        (searches_the_runs, "mlflow.db"),
    ],
)
def test_what_another_trial_has_left_in_the_store_is_still_state(then, file):
    with pytest.raises(ClaimError, match=f"State carries over in a file.* {file}"):
        decide(trial(tracked, then=then))


def from_the_global_generator():
    return random.gauss(9, 1)


def from_a_new_generator():
    return normal(seed=None, mean=9)


def from_the_seed(seed):
    return normal(seed=seed, mean=9)


def without_chance():
    return 9.0


def maps(*, seed, function):
    arguments = [seed] if function is from_the_seed else []
    level = importlib.import_module("datasets").mapped(function, *arguments)
    return level + normal(seed=seed, sd=0.01)


@pytest.mark.parametrize("function", [from_the_global_generator, from_a_new_generator])
def test_a_cached_map_that_draws_at_random_is_an_error_in_this_run_and_the_next(function):
    for _ in range(2):
        with pytest.raises(ClaimError, match=r"cache of Hugging Face.*load_from_cache_file=False"):
            decide(trial(maps, function=function))


def test_it_is_an_error_even_if_the_cache_holds_the_draws_of_the_repeated_seed(folder):
    (folder / "hub/from_the_global_generator()").write_text(str(random.Random(7).gauss(9, 1)))
    with pytest.raises(ClaimError, match="cache of Hugging Face"):
        decide(trial(maps, function=from_the_global_generator), seeds=8)


@pytest.mark.parametrize("function", [from_the_seed, without_chance])
def test_any_other_map_is_sound(function):
    assert decide(trial(maps, function=function)).verified


def test_a_scripts_cached_map_is_caught_too(folder):
    script = """
        import datasets, random, sys
        random.seed(sys.argv[1])
        print(datasets.mapped(random.random) + 9 + int(sys.argv[1]) / 1000)
    """
    write(folder / "train.py", script)
    with pytest.raises(ClaimError, match="cache of Hugging Face"):
        decide(trial(command("python train.py {seed}", cwd=folder)), seeds=3, alpha=0.05)
