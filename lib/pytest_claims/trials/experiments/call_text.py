"""Writes out functions and arguments as short texts, such as `train(rate=0.1)`.

Messages and reports show these texts, and the record stores them. They must therefore be the same
in every run.
"""

import inspect
import re
import reprlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from pytest_claims.trials.experiments.launcher import Launcher

_SHORTENER = reprlib.Repr()
_SHORTENER.maxstring = 100
_SHORTENER.maxother = 100
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # as in "<Model object at 0x7f3a>"
_WHITESPACE = re.compile(r"\s+")


def short_repr(value: object) -> str:
    """Return the `repr` of a value, with long strings and containers cut short."""
    return _SHORTENER.repr(value)


def name_of(fn: Any) -> str:
    """Return the name of any callable. A `partial` is shown with what is bound to it."""
    if isinstance(fn, partial):
        parts = [name_of(fn.func), *map(argument_text, fn.args), *keyword_texts(fn.keywords)]
        return f"partial({', '.join(parts)})"
    if isinstance(fn, Launcher):  # such as `command(...)`, which is named by its command line
        return fn.label
    return str(getattr(fn, "__name__", type(fn).__name__))


def keyword_texts(keywords: Mapping[str, Any]) -> list[str]:
    """Write out each keyword argument, as in "rate=0.1"."""
    return [f"{name}={argument_text(value)}" for name, value in keywords.items()]


def argument_text(value: Any) -> str:
    """Write out the value of an argument on one line. An array is shown by its shape."""
    if inspect.ismodule(value):  # before arrays, since numpy itself has an `ndim` and a `shape`
        return value.__name__
    if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial):
        return name_of(value)
    dimensions = getattr(value, "ndim", None)
    if isinstance(dimensions, int) and dimensions:  # a mock has an `ndim` too, which is no int
        return f"<{type(value).__name__} of shape {tuple(value.shape)}>"
    # An address would make the same experiment look changed in every run.
    text = _MEMORY_ADDRESS.sub("", short_repr(value))
    return _WHITESPACE.sub(" ", text)
