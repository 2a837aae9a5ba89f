"""Finding the argument or variable that keeps an experiment from being pickled."""

import inspect
import warnings
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from pytest_claims.trials.backends.pickling import Pickling
from pytest_claims.trials.cache.keys import KeyedExperiment


def why_unpicklable(keyed: KeyedExperiment, pickling: Pickling, error: Exception) -> str:
    """Name the part to blame for the error that pickling the whole experiment has raised."""
    for name, value in _parts_by_value(keyed, pickling):
        try:
            with warnings.catch_warnings(action="ignore"):
                pickling.dumps(value)
        except Exception as its_error:
            if _is_compiled(value):
                return (
                    f"{name} was made by torch.compile and can't be pickled. Compile it inside the "
                    "experiment, or in a module that is no test file"
                )
            return f"{name} can't be pickled ({_described(its_error)})"
    return f"it can't be pickled ({_described(error)})"


def _parts_by_value(keyed: KeyedExperiment, pickling: Pickling) -> list[tuple[str, Any]]:
    """Plain functions come last, since one fails as soon as anything that it reads does."""
    experiment = keyed.experiment
    parts = [(f"its argument {name}", value) for name, value in experiment.kwargs.items()]
    for (module, name), value in keyed.reached.items():
        if module in pickling.by_value:
            parts.append((f"the global {module}.{name}", value))
    function = experiment.fn.func if isinstance(experiment.fn, partial) else experiment.fn
    if isinstance(function, FunctionType):
        with suppress(ValueError):  # a variable is not yet assigned
            known = inspect.getclosurevars(function)
            parts += [(f"its variable {name}", value) for name, value in known.nonlocals.items()]
            if function.__module__ in pickling.by_value:
                parts += [(f"the global {name}", value) for name, value in known.globals.items()]
    return sorted(parts, key=lambda part: _is_plain_function(part[1]))


def _is_plain_function(value: Any) -> bool:
    return type(value) is FunctionType and not _is_compiled(value)


def _is_compiled(value: Any) -> bool:
    return "_torchdynamo_orig_callable" in getattr(value, "__dict__", ())


def _described(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply, or makes up any attribute that is asked for"
    return f"{type(error).__name__}: {error}"
