"""Which arguments of a gate need `same=`. `.at` asks before it runs anything or needs git."""

import ast
import functools
import importlib
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from harness import forget_modules, write
from pytest_claims import FOLDER, SEED, ClaimError, command, sampled_from, trial
from pytest_claims import trial as run

RATE = 0.1
DATA = Path("test.csv")
SETTINGS = {"rate": RATE}
LAYERS = [np.tanh, np.exp]


def evaluate(model=None, *, seed=0, **settings):
    return seed


class Model:
    def __init__(self, level):
        self.level = level

    def __call__(self, *, seed):
        return self.level

    def score(self, *, seed):
        return self.level

    @classmethod
    def load_and_score(cls, *, seed):
        return seed


class Stateless:
    def __call__(self, *, seed):
        return seed


MODEL = Model(0.9)
BOUND = partial(evaluate, rate=0.1)


def asked(quantity, same=()):
    """Return the names that the error offers, having seen that they are accepted."""
    try:
        quantity.at("main", same=same)
    except ClaimError as error:
        names = ast.literal_eval(re.search(r'\.at\("main", same=(.*)\)$', str(error))[1])
        assert all(each.revision == "main" for each in quantity.at("main", same=names).experiments)
        return names
    return []


@pytest.mark.parametrize(
    "build",
    [
        lambda: trial(evaluate, rate=-1e-3, name="é", on=True, share=1 / 3, most=float("inf")),
        lambda: trial(evaluate, widths=[64] * 2, more={"a": (1, {2})}, **{"decay": 0.5}),
        lambda: trial(evaluate, more={"seed": SEED, "layers": [np.tanh, Model], "rate": 0.1}),
        lambda: trial(evaluate, more=dict(data=DATA, rate=0.1)),  # noqa: C408
        lambda: trial(evaluate, data=DATA, out=FOLDER / "a", example=sampled_from([1])["a"]),
        lambda: trial(evaluate, **{name: DATA for name in ("train", "test")}),  # noqa: C420
        lambda: trial(evaluate, optimizer=partial(Model, level=0.1)),
        lambda: trial(functools.partial(evaluate, "small", rate=0.1)),
        lambda: trial(partial(evaluate, rate=RATE), rate=0.2),
        lambda: trial(Model.load_and_score) + trial(Stateless()),
        lambda: trial(command("python train.py {seed} {rate}"), rate=0.1),
        lambda: run(evaluate, rate=0.1).local()["loss"].named("loss"),
        lambda: [trial(evaluate, rate=0.1) for _ in range(99)][-1],
    ],
)
def test_what_is_written_out_or_each_sides_own_needs_no_answer(build):
    assert asked(build()) == []


@pytest.mark.parametrize(
    ("build", "names"),
    [
        (lambda: trial(evaluate, model=MODEL, rate=RATE, steps=3), ["model", "rate"]),
        (lambda: trial(evaluate, a=2 * RATE, b=f"{RATE}", c=float(RATE)), ["a", "b", "c"]),
        (lambda: trial(evaluate, a=[1, RATE], b={"rate": RATE}, c={**SETTINGS}), ["a", "b", "c"]),
        (lambda: trial(evaluate, a=LAYERS, b=[*LAYERS], c=Model(0.9)), ["a", "b", "c"]),
        (lambda: trial(evaluate, a=MODEL.score, b=lambda: 1, c=BOUND), ["a", "b", "c"]),
        (lambda: trial(evaluate, backend=np), ["backend"]),
        (lambda: trial(evaluate, steps=3, **SETTINGS), ["rate"]),
        (lambda: next(trial(evaluate, rate=rate) for rate in (0.1, 0.2)), ["rate"]),
        (lambda: partial(trial, model=MODEL)(evaluate, rate=0.1), ["model"]),
        (lambda: trial(partial(evaluate, MODEL, rate=RATE, steps=3)), ["model", "rate"]),
        (lambda: trial(partial(BOUND, steps=3)), ["rate"]),
        (lambda: trial(MODEL.score), ["self"]),
        (lambda: trial(partial(MODEL)), ["self"]),
        (lambda: trial(evaluate, rate=RATE) - trial(evaluate, model=MODEL), ["rate", "model"]),
    ],
)
def test_anything_else_is_asked_about(build, names):
    assert asked(build()) == names


def test_each_call_is_read_for_itself():
    literal, variable = trial(evaluate, rate=0.1), trial(evaluate, rate=RATE)
    nested = trial(
        evaluate,
        steps=3,
        rate=len([trial(evaluate, rate=0.1)]),
    )
    assert [asked(each) for each in (literal, variable, nested)] == [[], ["rate"], ["rate"]]


def test_a_call_in_an_assert_that_pytest_has_rewritten():
    assert not asked(trial(evaluate, rate=0.1))
    assert asked(trial(evaluate, rate=RATE, steps=3)) == ["rate"]
    assert asked(trial(evaluate, rate=RATE)) != asked(trial(evaluate, steps=3, rate=0.1))


def test_the_error_gives_both_ways_out_and_keeps_what_is_answered():
    quantity = trial(evaluate, model=MODEL, rate=RATE)
    with pytest.raises(ClaimError, match=r"today's `model` and `rate`.*inside the experiment"):
        quantity.at("main")
    assert asked(quantity, same="rate") == ["rate", "model"]
    assert asked(quantity, same=iter(["rate", "model"])) == []


def test_same_takes_the_names_of_arguments():
    quantity = trial(evaluate, model=MODEL)
    with pytest.raises(ClaimError, match=r"no such argument.*Did you mean 'model'"):
        quantity.at("main", same=["modle"])
    with pytest.raises(ClaimError, match=r"as text.*type Model"):
        quantity.at("main", same=[MODEL])


def test_a_call_that_has_no_source():
    quantity = eval("trial(evaluate, rate=0.1, data=DATA)")
    assert asked(quantity) == ["rate"]
    with pytest.raises(ClaimError, match="source of that call can't be read"):
        quantity.at("main")


def test_a_project_that_was_moved_with_its_bytecode(folder):
    source = "from pytest_claims import SEED, trial\nmade = trial(dict, a=SEED, rate=0.1)"
    names = {"__file__": str(write(folder / "test_it.py", source))}
    exec(compile(source, folder / "before" / "test_it.py", "exec"), names)
    assert asked(names["made"]) == []


def test_a_file_that_was_edited_and_imported_again(folder):
    for value, names in (("0.1", []), ("abs(1)", ["rate"])):
        write(
            folder / "gate.py",
            f"from pytest_claims import *\nq = trial(dict, a=SEED, rate={value})",
        )
        forget_modules(folder)
        assert asked(importlib.import_module("gate").q) == names
