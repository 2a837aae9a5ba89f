"""The manual's list of the lesson's experiments is complete, and names their real arguments."""

import ast
import importlib
import inspect
import pkgutil
import re

import pytest

import trainlab
from harness import ROOT

PAGE = (ROOT / "docs/recipes/add-a-claim-to-the-lesson.md").read_text(encoding="utf-8")
ROW = re.compile(r"^\| `(?P<name>\w+\.\w+)` \|[^|]*\|(?P<arguments>[^|]*)\|", re.MULTILINE)
LISTED_ARGUMENTS = {row["name"]: row["arguments"] for row in ROW.finditer(PAGE)}


def is_experiment(function):
    """Say whether a function is public and takes `seed` by keyword only, as no helper does."""
    seed = inspect.signature(function).parameters.get("seed")
    if seed is None or function.__name__.startswith("_"):
        return False
    return seed.kind is inspect.Parameter.KEYWORD_ONLY


def find_experiments():
    """Return all of trainlab's experiments, under names such as "digits.train"."""
    experiments = {}
    for listed in pkgutil.iter_modules(trainlab.__path__):
        module = importlib.import_module(f"trainlab.{listed.name}")
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and is_experiment(function):
                experiments[f"{listed.name}.{name}"] = function
    return experiments


EXPERIMENTS = find_experiments()


def test_the_page_lists_exactly_the_experiments_that_exist():
    assert "digits.train" in EXPERIMENTS
    assert LISTED_ARGUMENTS.keys() == EXPERIMENTS.keys()


@pytest.mark.parametrize("experiment", LISTED_ARGUMENTS)
def test_a_row_has_every_required_argument_and_true_defaults(experiment):
    parameters = inspect.signature(EXPERIMENTS[experiment]).parameters
    cell = LISTED_ARGUMENTS[experiment]

    required = {name for name, each in parameters.items() if each.default is each.empty}
    listed_without_default = set(re.findall(r"`([a-z_]+)`", cell))
    assert listed_without_default == required - {"seed"}

    for name, default in re.findall(r"`(\w+)=([^`]+)`", cell):
        assert parameters[name].default == ast.literal_eval(default), name
