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
from pytest_claims.trials.revisions.own_versions import is_top_level, original_if_copied


class PickledExperiment(NamedTuple):
    """An experiment's pickle, and the names of the modules in which it looks something up."""

    data: bytes
    modules: set[str]


def pickle_for_revision(
    experiment: Experiment, top: str, todays_paths: dict[str, Any]
) -> PickledExperiment:
    """Pickle an experiment for a revision of the checkout whose top folder is `top`.

    `todays_paths` has the path arguments that the author has named in `.at(..., same=)`, as in
    {"data": "/home/ann/lab/data"}. These full paths replace the arguments, and the pickler does not
    mark them, so the revision reads them from today's checkout.

    This raises ClaimError if the revision could not look the experiment up.
    """
    buffer = io.BytesIO()
    pickler = _RevisionPickler(buffer, top, todays_paths.values())
    try:
        _dump_if_revision_can_load(pickler, experiment, todays_paths)
    except Exception as error:
        raise ClaimError(
            f"{experiment.text} can't be looked up at that revision: {error}. Define it, and the "
            "functions and classes in its arguments, at the top level of a module or test file. "
            "Build inside the experiment whatever can't be pickled."
        ) from None
    return PickledExperiment(buffer.getvalue(), pickler.modules)


def _dump_if_revision_can_load(
    pickler: "_RevisionPickler", experiment: Experiment, todays_paths: dict[str, Any]
) -> None:
    """Pickle the experiment, or raise PicklingError if a revision could not look its code up.

    `todays_paths` replace the experiment's arguments of the same names.
    """
    if not is_top_level(_code_behind(experiment.fn)):
        raise pickle.PicklingError("it is a lambda, or is defined inside a function")
    # This pickle enters the key, so it must be the same in each run, and a set's order is not. The
    # revision's process has no use for the set `same`, so that is emptied.
    sent = replace(experiment, kwargs=experiment.kwargs | todays_paths, same=frozenset())
    pickler.dump(sent)
    # Only now is it known in which modules the revision would have to look something up.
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
            original = original_if_copied(value)
            if original is not value:
                # `trial` has copied a decorated function. Only the original can be found by name.
                return _save_instead(original)
            global_name = importable_name(value)
            if global_name is not None:
                return self._save_as_name(value, global_name)
        return super().reducer_override(value)

    def _save_as_name(self, value: Any, global_name: GlobalName) -> Any:
        """Note a callable's module, and tell pickle to save the callable as its name alone.

        The result is for `reducer_override` to return, and follows pickle's protocol for that.
        """
        module, name = global_name
        self.modules.add(module)
        if isinstance(value, type):
            return NotImplemented  # This asks for pickle's default, which saves a class by name.
        return name  # To pickle, a string means "save the global of this name".

    def persistent_id(self, value: Any) -> bytes | None:
        """Mark a value if it is a path that the revision is to read from its own copy.

        pickle calls this for each value. It saves any bytes that are returned in the value's place,
        and saves the value as usual after None. `Path("/lab/data")` in the checkout becomes
        b"P/lab/data", which `loader` later turns into the same path in the copy.
        """
        # A subclass of `str`, such as an enum, is left alone, as it would come back as plain text.
        if not isinstance(value, Path) and type(value) is not str:
            return None
        if not self._needs_redirecting(value):
            return None
        mark = PATH_MARK if isinstance(value, Path) else TEXT_MARK
        return mark + os.fsencode(str(value))

    def _needs_redirecting(self, path: Path | str) -> bool:
        """Say whether this is a full path into the checkout, which the sides are not to share."""
        text = str(path)
        # Text with a line break or a zero byte is not taken for a path, even if it begins with "/".
        looks_like_a_full_path = os.path.isabs(text) and text.isprintable()
        if not looks_like_a_full_path or self._stays_todays(path):
            return False
        return Path(os.path.realpath(text)).is_relative_to(self._top)

    def _stays_todays(self, path: Path | str) -> bool:
        """Say whether both sides use this path: it is Python's own, or is named in `same=`."""
        if str(path) == sys.executable:
            return True
        # `is` tells the argument in `same=` from another argument that has an equal path.
        return any(path is named for named in self._todays_paths)


def _save_instead(replacement: Any) -> tuple[Any, ...]:
    """Return the answer of `reducer_override` that saves `replacement` in a value's place."""
    # pickle does not accept another object as the answer, only a call that will build one. So it
    # gets a call that simply returns the replacement: `[replacement][0]`.
    return operator.getitem, ([replacement], 0)


def _code_behind(function: Any) -> Any:
    """Return the function or class that the revision has to supply for this callable.

    `partial(train, 0.1)` gives `train`. The method `model.fit` gives the class of `model`, and so
    do a class method of that class and a callable `model` itself.
    """
    if isinstance(function, partial):
        return _code_behind(function.func)
    if isinstance(function, MethodType):
        return _code_behind(function.__self__)
    if isinstance(function, FunctionType | type) or is_top_level(function):
        return function
    return type(function)
