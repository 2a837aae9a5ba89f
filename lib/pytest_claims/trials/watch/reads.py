"""Noting what a trial depends on: files, environment variables, modules and scripts."""

import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import IO, Any

from pytest_claims.digest import sha
from pytest_claims.trials import process_settings
from pytest_claims.trials.identity.project import is_library_file
from pytest_claims.trials.watch.accesses import Accesses

# The modules that were first imported in the middle of a trial, in this process.
imported_by_trials: set[str] = set()


def variable_state(name: str) -> str | None:
    """A digest, since a variable may hold a secret."""
    return None if (text := os.environ.get(name)) is None else sha(text)


class ReadWatcher:
    """Fills the fields of `Accesses` that say what one trial depends on."""

    def __init__(self, accesses: Accesses, matters: Callable[[str], bool]) -> None:
        self._accesses, self._matters = accesses, matters
        self._process = os.getpid()
        self._read_by_forks: IO[bytes] | None = None
        self._variables_set: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        modules, environ = len(sys.modules), os.environ
        outer, _WatchedEnviron.watcher = _WatchedEnviron.watcher, self
        if is_real := type(environ) is os._Environ:  # a test may have put a dict in its place
            environ.__class__ = _WatchedEnviron
        try:
            yield
        finally:
            _WatchedEnviron.watcher = outer
            if is_real:
                environ.__class__ = os._Environ
            if (added := len(sys.modules) - modules) > 0:
                self._accesses.imported = set(list(sys.modules)[-added:])
                imported_by_trials.update(self._accesses.imported)
            if self._read_by_forks:
                with self._read_by_forks as file:
                    file.seek(0)
                    self._accesses.read.update(map(os.fsdecode, file.read().split(b"\0")[:-1]))

    def on_read(self, path: str) -> None:
        if self._read_by_forks and os.getpid() != self._process and path not in self._accesses.read:
            self._read_by_forks.write(os.fsencode(path) + b"\0")
        self._accesses.read.add(path)

    def on_fork(self) -> None:
        """A fork, such as a DataLoader's worker, inherits the hook and reports through a file."""
        self._read_by_forks = self._read_by_forks or tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def on_process(self, command: Any, folder: Any) -> None:
        """What another program reads can't be seen, apart from the files on its command line."""
        given = command if isinstance(command, list | tuple) else [command]
        arguments = list(map(os.fsdecode, given))
        words = {*arguments, *re.split(r"[\s=]", " ".join(arguments))}
        named = {os.path.abspath(os.path.join(os.fsdecode(folder or ""), word)) for word in words}
        files = {path for path in named if os.path.isfile(path) and self._matters(path)}
        files -= {sys.executable}
        self._accesses.read |= files
        self._accesses.ran_script |= bool(files) or "-m" in words

    def on_variable_read(self, name: str, text: str | None) -> None:
        ours = name in process_settings.THREAD_VARIABLES
        incidental = name.startswith(process_settings.INCIDENTAL_VARIABLES)
        if not (ours or incidental or name in self._variables_set):
            self._accesses.variables.setdefault(name, None if text is None else sha(text))

    def on_variable_set(self, name: str, old: str | None, new: str) -> None:
        self._variables_set.add(name)
        self._accesses.variables.pop(name, None)
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if "importlib._bootstrap" in takewhile("pytest_claims.trials.isolation".__ne__, callers):
            before, _ = process_settings.set_by_imports.get(name, (old, new))
            process_settings.set_by_imports[name] = before, new


class _WatchedEnviron(os._Environ):  # type: ignore[type-arg]
    """Stands in for the class of `os.environ`, whose reading raises no audit event."""

    watcher: ReadWatcher | None = None
    _being_copied: Collection[str] = ()

    def __iter__(self) -> Iterator[str]:
        # To copy the whole environment is not to depend on each of its variables.
        names: list[str] = list(super().__iter__())
        self._being_copied = set(names)
        return iter(names)

    def __getitem__(self, name: str) -> Any:
        if isinstance(self._being_copied, set) and name in self._being_copied:
            self._being_copied.remove(name)
            return super().__getitem__(name)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        text = None
        try:
            return (text := super().__getitem__(name))
        finally:
            if self.watcher and not is_library_file(frame.f_code.co_filename):
                self.watcher.on_variable_read(name, text)

    def __setitem__(self, name: str, text: str) -> None:
        try:
            old = super().__getitem__(name)
        except KeyError:
            old = None
        super().__setitem__(name, text)
        if self.watcher:
            self.watcher.on_variable_set(name, old, text)
