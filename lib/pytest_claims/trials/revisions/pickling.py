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
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name
from pytest_claims.trials.revisions.loader import PATH_MARK, TEXT_MARK
from pytest_claims.trials.revisions.own_versions import is_top_level, uncopied_wrapper


class PickledExperiment(NamedTuple):
    """An experiment's pickle, and the names of the modules in which it looks something up."""

    data: bytes
    modules: set[str]


def pickle_for_revision(
    experiment: Experiment, top: str, todays_paths: dict[str, Any]
) -> PickledExperiment:
    """Pickle an experiment for a revision of the checkout whose top folder is `top`.

    `todays_paths` has the path arguments that the author has named in `.at(..., same=)`, each as a
    full path under the argument's name. They are sent in place of those arguments, and are not led
    to the copy. This raises ClaimError if the revision could not look the experiment up.
    """
    buffer = io.BytesIO()
    pickler = _RevisionPickler(buffer, top, todays_paths.values())
    try:
        _dump_by_name(pickler, experiment, todays_paths)
    except Exception as error:
        raise ClaimError(
            f"{experiment.text} can't be looked up at that revision: {error}. Define it, and the "
            "functions and classes in its arguments, at the top level of a module or test file. "
            "Build inside the experiment whatever can't be pickled."
        ) from None
    return PickledExperiment(buffer.getvalue(), pickler.modules)


def _dump_by_name(
    pickler: "_RevisionPickler", experiment: Experiment, todays_paths: dict[str, Any]
) -> None:
    """Pickle the experiment, with `todays_paths` in place of the arguments of those names.

    If its code has no name that a revision could look up, raise PicklingError with the reason.
    """
    if not is_top_level(_code_behind(experiment.fn)):
        raise pickle.PicklingError("it is a lambda, or is defined inside a function")
    # This pickle enters the key, so it must be the same in each run, and a set's order is not. The
    # revision's process has no use for the set `same`, so that is emptied.
    sent = replace(experiment, kwargs=experiment.kwargs | todays_paths, same=frozenset())
    pickler.dump(sent)
    if "__main__" in pickler.modules:
        raise pickle.PicklingError("it is defined in the running script or notebook")


class _RevisionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles functions and classes by name, and marks paths into the checkout."""

    def __init__(self, file: io.BytesIO, top: str, todays_paths: Collection[Any]) -> None:
        super().__init__(file)
        self._top = top
        self._todays_paths = todays_paths
        self.modules: set[str] = set()  # those in which something is to be looked up

    def reducer_override(self, value: Any) -> Any:
        """Tell pickle to save a top-level callable as its name, and leave all else to cloudpickle.

        pickle calls this for each object.
        """
        if callable(value):
            original = uncopied_wrapper(value)
            if original is not value:  # `trial` has copied a decorator's object, which has no name
                return _pickled_as(original)
            global_name = importable_name(value)
            if global_name is not None:
                return self._pickled_by_name(value, global_name)
        return super().reducer_override(value)

    def _pickled_by_name(self, value: Any, global_name: GlobalName) -> Any:
        """Note a callable's module, and give the answer that makes pickle save only its name."""
        module, name = global_name
        self.modules.add(module)
        if isinstance(value, type):
            return NotImplemented  # This asks for pickle's default, which saves a class by name.
        return name

    def persistent_id(self, value: Any) -> bytes | None:
        """Return a marked form of a full path into the checkout, and None for any other value.

        pickle saves the marked form in the value's place, for `loader` to lead to the copy. A path
        that both sides are to share is not marked.
        """
        # A subclass of `str`, such as an enum, is left alone, as it would come back as plain text.
        if not isinstance(value, Path) and type(value) is not str:
            return None
        text = str(value)
        # Text with a line break or a zero byte is not taken for a path, even if it begins with "/".
        looks_like_a_full_path = os.path.isabs(text) and text.isprintable()
        if not looks_like_a_full_path or self._stays_todays(value):
            return None
        is_in_checkout = Path(os.path.realpath(text)).is_relative_to(self._top)
        if not is_in_checkout:
            return None
        mark = PATH_MARK if isinstance(value, Path) else TEXT_MARK
        return mark + os.fsencode(text)

    def _stays_todays(self, path: Path | str) -> bool:
        """Say whether both sides use this path: it is Python's own, or is named in `same=`."""
        if str(path) == sys.executable:
            return True
        # `is` tells the argument in `same=` from another argument that has an equal path.
        return any(path is named for named in self._todays_paths)


def _pickled_as(replacement: Any) -> tuple[Any, ...]:
    """Return the answer of `reducer_override` that saves `replacement` in a value's place."""
    # pickle wants a function and its arguments. This call is `[replacement][0]`.
    return operator.getitem, ([replacement], 0)


def _code_behind(function: Any) -> Any:
    """Return the function or class that the revision has to supply for this callable.

    For a partial, that is what it calls. For a method or a callable object, it is the class.
    """
    if isinstance(function, partial):
        return _code_behind(function.func)
    if isinstance(function, MethodType):
        return _code_behind(function.__self__)
    if isinstance(function, FunctionType | type) or is_top_level(function):
        return function
    return type(function)
