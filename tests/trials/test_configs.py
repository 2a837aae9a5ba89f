"""`SEED` and `FOLDER` in the configurations of OmegaConf and pydantic."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pydantic
import pytest
from omegaconf import MISSING, OmegaConf, ValidationError
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from pytest_claims import FOLDER, SEED, ClaimError, Session, trial


@dataclass
class Schema:
    seed: int = MISSING
    out: Path = Path("out")
    name: str = "run-${seed}"


class Training(BaseModel, frozen=True):
    seed: int = Field(ge=0, lt=2**31)
    out: Path = Path("out")
    rate: float = 0.1

    @field_validator("seed")
    @classmethod
    def is_not_negative(cls, seed):
        assert seed >= 0
        return seed

    @model_validator(mode="after")
    def has_a_rate(self):
        assert self.rate > 0
        return self


class Study(BaseModel):
    training: Training
    splits: tuple[int, ...]


@pydantic.dataclasses.dataclass(frozen=True, slots=True)
class Compact:
    seed: int


class Named(BaseModel):
    seed: int
    name: str = ""

    @model_validator(mode="after")
    def add_name(self):
        self.name = f"run-{self.seed}"
        return self


class WithGenerator(BaseModel):
    seed: int

    def model_post_init(self, _):
        self._rng = np.random.default_rng(self.seed)


class Derived(BaseModel):
    seed: int
    data_seed: int = Field(default_factory=lambda fields: fields["seed"] + 1)


class Shortened(BaseModel):
    seed: Annotated[int, AfterValidator(lambda seed: seed % 1000)]


def assigned(config):
    config.seed = SEED
    return config


def read(config, pick):
    return pick(config)


def seed_of(config):
    return config.seed


def through_a_file(config):
    assert not any(config.out.parent.iterdir())
    config.out.write_text(str(config.seed))
    return int(config.out.read_text())


@pytest.mark.parametrize(
    ("build", "pick"),
    [
        (lambda: OmegaConf.create({"a": {"seeds": [SEED]}}), lambda config: config.a.seeds[0]),
        (lambda: OmegaConf.structured(Schema(SEED, FOLDER / "log")), through_a_file),
        (lambda: OmegaConf.merge(Schema, {"seed": SEED}), lambda config: int(config.name[4:])),
        (lambda: assigned(OmegaConf.structured(Schema)), seed_of),
        (lambda: Training(seed=SEED, out=FOLDER / "log"), through_a_file),
        (lambda: Training.model_validate({"seed": SEED}), seed_of),
        (
            lambda: Study(training={"seed": SEED}, splits=[0, SEED]),
            lambda study: (study.training.seed + sum(study.splits)) / 2,
        ),
        (lambda: Compact(SEED), seed_of),
    ],
)
def test_each_trial_finds_its_own_seed(claim, build, pick):
    check = claim.reproduces(trial(read, config=build(), pick=pick), 5, seeds=[3, 7], within=1)
    assert check.values == [3, 7]


@pytest.mark.processes
def test_a_new_interpreter_fills_them_in_too(folder):
    configs = [OmegaConf.structured(Schema(SEED)), Training(seed=SEED)]
    both = trial(read, config=configs, pick=lambda configs: sum(map(seed_of, configs)))
    with Session(fork=False) as session:
        check = session.claim("It holds.").reproduces(both, 10, seeds=[3, 7], within=1)
    assert check.values == [6, 14]


@pytest.mark.parametrize(
    "derive",
    [
        lambda: Named(seed=SEED),
        lambda: WithGenerator(seed=SEED),
        lambda: Derived(seed=SEED),
        lambda: Shortened(seed=SEED),
        lambda: Training(seed=SEED).seed + 1,
        lambda: pydantic.TypeAdapter(int).validate_python(SEED),
        lambda: OmegaConf.structured(Schema(SEED)).seed + 1,
    ],
)
def test_nothing_is_computed_from_a_seed_that_is_not_there_yet(derive):
    profile = sys.getprofile()
    with pytest.raises(ClaimError, match=r"SEED has no value.*inside the experiment"):
        derive()
    assert sys.getprofile() is profile


def test_other_values_are_still_checked():
    with pytest.raises(ValidationError, match="could not be converted to Path"):
        OmegaConf.structured(Schema(SEED, out=3))
    with pytest.raises(pydantic.ValidationError, match="rate"):
        Training(seed=SEED, rate="fast")
