"""Recognises the values of which each side of a gate gets its own version.

A path leads to the revision's copy of the file. A top-level function or class is looked up by its
name in the revision's code. Any other value is today's on both sides.
"""

import inspect
import os
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from pytest_claims.trials.fingerprints.names import importable_name, look_up_global


def is_path(value: Any) -> bool:
    """Say whether a value is surely meant as a path.

    A `Path` or the like always is. Text such as "data" or "/v1/chat" may mean something else, so
    text counts only if it is a full path into a git checkout, which can hardly be chance.
    """
    if isinstance(value, PurePath):
        return True
    if type(value) is not str or not os.path.isabs(value):
        return False
    folders = [Path(value), *Path(value).parents]
    return any(os.path.exists(folder / ".git") for folder in folders)


def is_top_level(value: Any) -> bool:
    """Say whether a value is a function or class that can be looked up by its name."""
    if isinstance(value, np.ufunc):  # such as `np.tanh`, which may not tell its module
        return True
    if not callable(value):
        return False
    original = original_if_copied(value)  # A copy of a decorated function has no name of its own.
    return importable_name(original) is not None


def original_if_copied(value: Any) -> Any:
    """If `value` is a copy of a decorated function, return the original. Otherwise return `value`.

    Say that `Timed` is a class, so that `@Timed` turns `def train` into a wrapping object. `trial`
    copies that object, as it does any argument. But a revision looks functions up by name, and the
    name `train` leads only to the original object in its module.
    """
    is_wrapping_object = not inspect.isroutine(value) and hasattr(value, "__wrapped__")
    if not is_wrapping_object:
        return value
    module = getattr(value, "__module__", "")
    name = getattr(value, "__qualname__", "")
    original = look_up_global((module, name))
    # A copy has the original's class, and wraps the very same function.
    is_copy = type(original) is type(value) and original.__wrapped__ is value.__wrapped__
    return original if is_copy else value
