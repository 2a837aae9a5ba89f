"""`SEED` and `FOLDER`, and the arguments and results that people have."""

import re
import shutil
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from experiments import normal
from pytest_claims import FOLDER, SEED, ClaimError, sampled_from, trial

seen = []


@dataclass(frozen=True)
class Config:
    seed: int
    out: Path = None


class Scores(NamedTuple):
    loss: float
    seed: int


def apply(config, pick):
    return pick(config)


def seed_of(config):
    return config.seed


def seed_of_model(model):
    return model[-1].random_state


def write(*, seed, out, fail=False):
    seen.append((out.parent, list(out.parent.iterdir())))
    out.write_text(str(seed))
    if fail:
        raise ValueError("it diverged")
    return normal(seed=int(out.read_text()), mean=9)


@pytest.mark.parametrize(
    ("config", "pick"),
    [
        ({"a": [(SEED,)]}, lambda config: config["a"][0][0]),
        (Config(SEED), seed_of),
        (Config(**asdict(Config(SEED))), seed_of),
        (Namespace(seed=SEED), seed_of),
        (make_pipeline(Ridge(random_state=SEED)), seed_of_model),
    ],
)
def test_seed_is_filled_in_wherever_it_is_and_no_other_is_passed(claim, config, pick):
    check = claim.reproduces(trial(apply, config=config, pick=pick), 5, seeds=[3, 7], within=1)
    assert check.values == [3, 7]
    assert (check.experiments[0].unshared is None) == (pick.__name__ != "<lambda>")


def test_estimators_that_differ_are_not_shared(session):
    def key(alpha):
        (experiment,) = trial(apply, config=Ridge(alpha, random_state=SEED), pick=seed_of).inputs
        return session._engine.key_experiments([experiment], "")[experiment].key

    assert key(1) == key(1) != key(2)


def test_each_trial_gets_an_empty_folder_that_is_then_removed(claim):
    seen.clear()
    claim.greater(trial(write, out=FOLDER / "model.pt").local(), 0)
    folders, contents = zip(*seen, strict=True)
    assert len(set(folders)) == len(folders) == 8
    assert not any(contents)
    assert not any(folder.exists() for folder in folders)


def test_the_folder_of_a_failed_trial_is_kept_and_named(claim):
    with pytest.raises(ValueError, match="it diverged") as raised:
        claim.greater(trial(write, out=FOLDER / "log", fail=True), 0)
    folder = Path(re.search("is kept: (.*)", "\n".join(raised.value.__notes__))[1])
    assert (folder / "log").read_text() == "0"
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("misuse", "way_out"),
    [
        (lambda: f"run-{SEED}", "Pass SEED as it is"),
        (lambda: f"run-{SEED:03d}", "Pass SEED as it is"),
        (lambda: f"run-{SEED!r}", "Pass SEED as it is"),
        (lambda: f"run-{SEED!a:>8}", "Pass SEED as it is"),
        (lambda: f"{SEED=}", "Pass SEED as it is"),
        (lambda: "run-{!r}".format(SEED), "Pass SEED as it is"),  # noqa: UP032
        (lambda: f"--out={FOLDER / 'log'!r}", 'write FOLDER / "name"'),
        (lambda: f"Answer this: {sampled_from(['why?'])!r}", r'example\["name"\]'),
        (lambda: "run-%d" % SEED, "Pass SEED as it is"),  # noqa: UP031
        (lambda: SEED + 1, "inside the experiment"),
        (lambda: float(SEED), "inside the experiment"),
        (lambda: Path(FOLDER), 'write FOLDER / "name"'),
        (lambda: f"{FOLDER}/best.pt", 'write FOLDER / "name"'),
        (lambda: f"Answer this: {sampled_from(['why?'])}", r'example\["name"\]'),
    ],
)
def test_a_placeholder_has_no_value_outside_a_trial(misuse, way_out):
    with pytest.raises(ClaimError, match=f"has no value until a trial runs.*{way_out}"):
        misuse()


def test_an_object_that_holds_a_placeholder_can_still_be_shown():
    class Settings(Namespace):
        def __repr__(self):
            return ", ".join(f"{name}={value!r}" for name, value in vars(self).items())

    assert repr(Settings(seed=SEED)) == "seed=SEED"
    assert repr(Config(SEED, FOLDER / "log")) == "Config(seed=SEED, out=FOLDER / 'log')"
    assert repr(Ridge(random_state=SEED)) == "Ridge(random_state=SEED)"
    assert repr([SEED]) == "[SEED]"


@pytest.mark.parametrize(
    "wrap", [Config, lambda seed: Scores(0.5, seed), lambda seed: pd.Series({"seed": seed})]
)
def test_results_are_picked_by_name_or_as_attributes(claim, wrap):
    result = trial(lambda seed: wrap(seed))
    for picked in (result["seed"], result.map(seed_of)):
        assert claim.reproduces(picked, 5, seeds=[3, 7], within=1).values == [3, 7]
    with pytest.raises(ClaimError, match=r"has no \['sed'\]: .*'seed'"):
        claim.greater(result["sed"], 0)


def test_a_named_tuple_is_still_a_tuple(claim):
    result = trial(lambda seed: Scores(0.5, seed))
    assert claim.reproduces(result[1] + result.map(sum), 6.5, seeds=[3], within=1).values == [6.5]
