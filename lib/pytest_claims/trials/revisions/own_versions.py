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
    """Say whether a value is a `Path` or the like, or text with a full path into a git checkout.

    Other text, such as "data" or "/v1/chat", may not be meant as a path at all.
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
    return callable(value) and importable_name(uncopied_wrapper(value)) is not None


def uncopied_wrapper(value: Any) -> Any:
    """Return the wrapper in its module if `value` is a copy of that, and otherwise `value`.

    Say that `@Timed` is a class, and so turns `def train` into an object. `trial` copies that
    object, as it does any argument. Only the original can be looked up by the name `train`.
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
