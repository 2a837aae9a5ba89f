"""Pickles an experiment so that a revision's own functions, classes and files take today's place.

A function or class is pickled as its name, which the revision's process looks up in its own code. A
path into the checkout is marked, so that `loader` can lead it to the revision's copy. What has no
name to be looked up by, such as a lambda in `same=`, travels by value.
"""

import io
import operator
import os
import pickle
import sys
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import cloudpickle

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.names import importable_name
from pytest_claims.trials.revisions.arguments import is_top_level, original_of
from pytest_claims.trials.revisions.loader import PATH_MARK, TEXT_MARK


class PickledExperiment(NamedTuple):
    """An experiment's pickle, and the names of the modules in which it looks something up."""

    data: bytes
    modules: set[str]


def pickle_for_revision(
    experiment: Experiment, top: str, todays_paths: dict[str, Any]
) -> PickledExperiment:
    """Pickle an experiment for a revision of the checkout whose top folder is `top`.

    `todays_paths` replace the arguments of their names, and keep pointing into the checkout. This
    raises ClaimError if the revision could not look the experiment up.
    """
    buffer = io.BytesIO()
    pickler = _RevisionPickler(buffer, top, todays_paths.values())
    try:
        if not is_top_level(_code_behind(experiment.fn)):
            raise pickle.PicklingError("it is a lambda, or is defined inside a function")
        # `same` has done its work, and the order of a set would change the key from run to run.
        sent = replace(experiment, kwargs=experiment.kwargs | todays_paths, same=frozenset())
        pickler.dump(sent)
        if "__main__" in pickler.modules:
            raise pickle.PicklingError("it is defined in the running script or notebook")
    except Exception as error:
        raise ClaimError(
            f"{experiment.text} can't be looked up at that revision: {error}. Define it, and the "
            "functions and classes in its arguments, at the top level of a module or test file. "
            "Build inside the experiment whatever can't be pickled."
        ) from None
    return PickledExperiment(buffer.getvalue(), pickler.modules)


class _RevisionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles functions and classes by name, and marks paths into the checkout."""

    def __init__(self, file: io.BytesIO, top: str, todays_paths: Collection[Any]) -> None:
        super().__init__(file)
        self._top = top
        self._todays_paths = todays_paths
        self.modules: set[str] = set()  # those in which something is to be looked up

    def reducer_override(self, value: Any) -> Any:
        """Tell pickle to save a top-level callable as its name. It asks for each object."""
        if not callable(value):
            return super().reducer_override(value)
        original = original_of(value)
        if original is not value:
            # This unpickles as `[original][0]`, and so as the original does.
            return operator.getitem, ([original], 0)
        home = importable_name(value)
        if home is None:
            return super().reducer_override(value)
        module, name = home
        self.modules.add(module)
        if isinstance(value, type):
            return NotImplemented  # pickle's own way with a class is by name
        # Also for a function that a decorator has made an object, whose state would be today's.
        return name

    def persistent_id(self, value: Any) -> bytes | None:
        """Return a marked form of a full path into the checkout, and None for any other value."""
        if not isinstance(value, Path) and type(value) is not str:
            return None
        text = str(value)
        if not os.path.isabs(text) or not text.isprintable() or text == sys.executable:
            return None
        if any(value is path for path in self._todays_paths):
            return None
        if not Path(os.path.realpath(text)).is_relative_to(self._top):
            return None
        mark = PATH_MARK if isinstance(value, Path) else TEXT_MARK
        return mark + os.fsencode(text)


def _code_behind(function: Any) -> Any:
    """Return the function or class that the revision has to supply for this callable."""
    if isinstance(function, partial):
        return _code_behind(function.func)
    if isinstance(function, MethodType):
        return _code_behind(function.__self__)
    if isinstance(function, FunctionType | type) or is_top_level(function):
        return function
    return type(function)
