"""Noting the environment variables that a trial reads. Reading one raises no audit event."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.system import process_settings

# The plugin sets these for each trial.
_OURS = (*process_settings.THREAD_VARIABLES, *process_settings.INCIDENTAL_VARIABLES, "PYTHONPATH")


def variable_state(name: str) -> str | None:
    """A digest, since a variable may hold a secret."""
    return None if (text := os.environ.get(name)) is None else sha(text)


@contextmanager
def watching(read: dict[str, str | None]) -> Iterator[None]:
    """Enter in `read` the state of each variable that the project's code reads and has not set."""
    environ: Any = os.environ
    if is_real := type(os.environ) is os._Environ:  # a test may have put a dict in its place
        environ.__class__ = _WatchedEnviron
        environ.read, environ.assigned, environ.being_copied = read, set(), set()
    try:
        yield
    finally:
        if is_real:
            environ.__class__ = os._Environ


class _WatchedEnviron(os._Environ):  # type: ignore[type-arg]
    """Stands in for the class of `os.environ` while a trial runs."""

    read: dict[str, str | None]
    assigned: set[str]
    being_copied: set[str]

    def __iter__(self) -> Iterator[str]:
        # To copy the whole environment is not to depend on each of its variables.
        names: list[str] = list(super().__iter__())
        self.being_copied = set(names)
        return iter(names)

    def __getitem__(self, name: str) -> Any:
        if name in self.being_copied:
            self.being_copied.remove(name)
            return super().__getitem__(name)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        text = None
        try:
            return (text := super().__getitem__(name))
        finally:
            is_given = (
                type(name) is str and name not in self.assigned and not name.startswith(_OURS)
            )
            if is_given and not is_library_file(frame.f_code.co_filename):
                self.read.setdefault(name, None if text is None else sha(text))

    def __setitem__(self, name: str, text: str) -> None:
        self.assigned.add(name)
        self.read.pop(name, None)
        super().__setitem__(name, text)
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if "importlib._bootstrap" in takewhile(
            "pytest_claims.trials.backends.isolation".__ne__, callers
        ):
            process_settings.set_by_imports[name] = text
