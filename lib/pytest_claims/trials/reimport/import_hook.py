"""Running code before and after each module's import.

A finder on `sys.meta_path` sees only the modules that no earlier finder takes, and would have to
replace their loaders. So this wraps the one function through which importlib runs every module.
importlib holds that module's lock meanwhile, which keeps other threads waiting until the wrapper
is done.
"""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec
from typing import Any


def around_each_import(context: Callable[[ModuleSpec], AbstractContextManager[None]]) -> None:
    """Import every later module inside `with context(spec)`, for as long as this process lives."""
    bootstrap: Any = importlib.import_module("importlib._bootstrap")
    load = bootstrap._load_unlocked

    def load_in_context(spec: ModuleSpec) -> Any:
        with context(spec):
            return load(spec)

    bootstrap._load_unlocked = load_in_context
