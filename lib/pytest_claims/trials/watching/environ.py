"""Notes the environment variables that a trial reads, since its result may depend on them.

Reading a variable raises no audit event. So while a trial runs, `os.environ` is given a subclass
that notes each look-up. Changing its class, and not the object, also reaches code that has written
`from os import environ`. What C code reads with `getenv` is not seen.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.system import process_settings

# The beginnings of the names of variables that the plugin, pytest or libraries set by themselves.
_IGNORED = (
    *process_settings.THREAD_VARIABLES,
    *process_settings.INCIDENTAL_VARIABLES,
    "PYTHONPATH",
)
# The module that calls the experiment. Any frame beyond it is no part of the trial.
_CALLER_OF_TRIALS = "pytest_claims.trials.backends.isolation"


def variable_digest(name: str) -> str | None:
    """Return a digest of an environment variable's present value, or None if it is not set.

    Comparing it with the digest that `watching` has noted shows whether the variable has changed.
    """
    return _digest(os.environ.get(name))


def _digest(text: str | None) -> str | None:
    """Digest a variable's value, which may be a secret and must not be stored as it is."""
    return None if text is None else sha(text)


@contextmanager
def watching(read: dict[str, str | None]) -> Iterator[None]:
    """Note the environment variables that the project's code reads within the `with` block.

    The caller's dict `read` is filled in: `os.getenv("MODEL")` adds "MODEL" with a digest of its
    value, or with None if it is not set. A variable that the trial sets before it reads it is no
    input, and is left out.
    """
    if type(os.environ) is not os._Environ:
        # A test has replaced `os.environ`, as with a dict, so there is nothing that can be watched.
        yield
        return
    # Turn the one `os.environ` object into a `_WatchedEnviron`, which notes each look-up. Changing
    # an object's class runs no `__init__`, so the subclass's attributes are set here.
    environ: Any = os.environ
    environ.__class__ = _WatchedEnviron
    environ.read = read
    environ.assigned = set()
    environ.just_listed = set()
    try:
        yield
    finally:
        environ.__class__ = os._Environ


class _WatchedEnviron(os._Environ):  # type: ignore[type-arg]
    """The class of `os.environ` while a trial runs."""

    read: dict[str, str | None]  # the digest of each variable that the project's code has read
    assigned: set[str]  # the variables that the trial has set
    just_listed: set[str]  # the variables that were listed, and not looked up since

    def __iter__(self) -> Iterator[str]:
        """List the names, and arrange for the next look-up of each to go unnoted.

        Code that copies the whole environment, as for a subprocess, lists the names and then looks
        up each one. That must not make the trial depend on every variable.
        """
        names: list[str] = list(super().__iter__())
        self.just_listed = set(names)
        return iter(names)

    def __getitem__(self, name: str) -> Any:
        """Look a variable up. If the project's code is reading an input, note that in `read`."""
        if name in self.just_listed:  # The look-up is part of copying the whole environment.
            self.just_listed.remove(name)
            return super().__getitem__(name)
        text = None
        try:
            text = super().__getitem__(name)
            return text
        finally:
            # This also runs if the variable is unset and the look-up raises KeyError. The trial may
            # depend on its being unset, so it is then noted with None.
            if self._is_an_input(name) and _is_read_by_the_project(sys._getframe(1)):
                self.read.setdefault(name, _digest(text))

    def __setitem__(self, name: str, text: str) -> None:
        """Set a variable, and note it in `assigned`, so that a later read of it is no input.

        The environment is restored after each trial. But if a module sets a variable as it is
        imported, the module stays loaded and may go on needing it. Such a variable is therefore
        entered in `process_settings.set_by_imports`, which lists those that are not restored.
        """
        self.assigned.add(name)
        super().__setitem__(name, text)
        if _trial_is_importing():
            process_settings.set_by_imports[name] = text

    def _is_an_input(self, name: object) -> bool:
        """Say whether a variable comes from the user, and not from the trial or the plugin."""
        return type(name) is str and name not in self.assigned and not name.startswith(_IGNORED)


def _is_read_by_the_project(frame: FrameType) -> bool:
    """Say whether this frame, which looks up a variable, does so for the project's code."""
    # `os.getenv` and `os.environ.get` only pass the look-up on, so their caller counts.
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return not is_library_file(frame.f_code.co_filename)


def _trial_is_importing() -> bool:
    """Say whether the running code belongs to the import of a module that the trial asked for.

    This walks outwards through the stack. An import counts only if it is met before the code that
    has called the trial, since the whole check may itself be running within an import.
    """
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__")
        if module == _CALLER_OF_TRIALS:
            return False
        if module == "importlib._bootstrap":
            return True
    return False
