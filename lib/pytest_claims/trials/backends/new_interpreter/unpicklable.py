"""Finding the argument or variable that keeps an experiment from being pickled.

pickle's own error names only a type, as in "cannot pickle 'generator' object". To name the culprit,
each part of the experiment is pickled alone until one fails.
"""

import inspect
import warnings
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from pytest_claims.trials.backends.pickling import Pickling
from pytest_claims.trials.cache.keys import KeyedExperiment


class _Suspect(NamedTuple):
    """A value that is pickled along with an experiment."""

    label: str  # as the message names it, such as "its argument model"
    value: Any


def why_unpicklable(keyed: KeyedExperiment, pickling: Pickling, error: Exception) -> str:
    """Say, as a clause for a message, why pickling the whole experiment has raised this error."""
    for label, value in _with_functions_last(_suspects(keyed, pickling)):
        try:
            with warnings.catch_warnings(action="ignore"):
                pickling.dumps(value)
        except Exception as suspects_error:
            return _blame(label, value, suspects_error)
    return f"it can't be pickled ({_describe_error(error)})"


def _with_functions_last(suspects: list[_Suspect]) -> list[_Suspect]:
    """Move the ordinary functions to the end of the list.

    If `train` reads an open file `LOG`, neither can be pickled, but `LOG` is the one to name.
    """
    return sorted(suspects, key=lambda suspect: _is_uncompiled_function(suspect.value))


def _blame(label: str, value: Any, error: Exception) -> str:
    """Say, as a clause for a message, that the value with this label can't be pickled, and why."""
    if _is_compiled_by_torch(value):
        return (
            f"{label} was made by torch.compile and can't be pickled. Compile it inside "
            "the experiment, or in a module that is no test file"
        )
    return f"{label} can't be pickled ({_describe_error(error)})"


def _suspects(keyed: KeyedExperiment, pickling: Pickling) -> list[_Suspect]:
    """List the values that are pickled along with an experiment, each with a label.

    These are its arguments, the globals of test files that it reads, and the variables that its
    function closes over.
    """
    experiment = keyed.experiment
    suspects = [
        _Suspect(f"its argument {name}", value) for name, value in experiment.kwargs.items()
    ]
    for (module, name), value in keyed.global_values.items():
        # These modules are the test files, whose globals are pickled along with their functions.
        if module in pickling.modules_by_value:
            suspects.append(_Suspect(f"the global {module}.{name}", value))
    function = experiment.fn.func if isinstance(experiment.fn, partial) else experiment.fn
    if isinstance(function, FunctionType):
        suspects += _variables_of(function, pickling)
    return suspects


def _variables_of(function: FunctionType, pickling: Pickling) -> list[_Suspect]:
    """List the variables that a function closes over, and its globals if it is in a test file."""
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # One of them has not been assigned yet.
        return []
    suspects = []
    for name, value in variables.nonlocals.items():
        suspects.append(_Suspect(f"its variable {name}", value))
    # `_suspects` has usually listed these globals already, from the experiment's fingerprint. They
    # are listed again here for an experiment that could not be fingerprinted.
    if function.__module__ in pickling.modules_by_value:
        for name, value in variables.globals.items():
            suspects.append(_Suspect(f"the global {name}", value))
    return suspects


def _is_uncompiled_function(value: Any) -> bool:
    """Say whether a value is a Python function that has not come from `torch.compile`.

    A compiled function can't be pickled whatever it reads, so it is itself the one to name.
    """
    return type(value) is FunctionType and not _is_compiled_by_torch(value)


def _is_compiled_by_torch(value: Any) -> bool:
    """Say whether a value came from `torch.compile`, which leaves this attribute on it."""
    return "_torchdynamo_orig_callable" in getattr(value, "__dict__", ())


def _describe_error(error: Exception) -> str:
    """Give an error of pickling as a user can understand it."""
    if isinstance(error, RecursionError):
        # pickle also recurses without end on an object whose `__getattr__` answers every name.
        return "it is nested too deeply, or makes up any attribute that is asked for"
    return f"{type(error).__name__}: {error}"
