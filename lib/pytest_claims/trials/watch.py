"""Watching what a trial reads, writes and starts.

An audit hook sees what Python opens. What C code writes, as `torch.save` does, shows when Python
reads it back, or as a change in a folder that the experiment names.
"""

import os
import re
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from heapq import nlargest
from itertools import islice
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials.ambient import INCIDENTAL_VARIABLES, THREAD_VARIABLES
from pytest_claims.trials.identity.project import is_library_file

_MOST_ENTRIES = 2000  # looked at in one folder
_MOST_ENDINGS, _ENDING_BYTES = 20, 4096
_EVENTS = {
    *("open", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect"),
    *("tempfile.mkstemp", "tempfile.mkdtemp", "subprocess.Popen", "os.system"),
}

Signature = tuple[int, int, int] | None  # when a file was modified, its size and its inode


@dataclass
class Footprint:
    """Libraries' own files and the trial's temporary ones are left out. Paths are absolute."""

    read: set[str] = field(default_factory=set)  # files, and folders that were listed
    written: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)  # a log disturbs no other trial
    read_back: set[str] = field(default_factory=set)  # written, and then read
    carried: set[str] = field(default_factory=set)  # read, and then changed for the next trial
    variables: dict[str, str | None] = field(default_factory=dict)  # read by the project's code
    variables_set: set[str] = field(default_factory=set)
    ran_script: bool = False  # in another process, whose imports can't be seen
    imported: set[str] = field(default_factory=set)

    @property
    def changed(self) -> set[str]:
        return self.written | self.appended


def variable_state(name: str) -> str | None:
    """A digest, since a variable may hold a secret."""
    return None if (text := os.environ.get(name)) is None else sha(text)


class Watch:
    """A context for one trial. With `names`, it also looks at the folders that those suggest."""

    active: "Watch | None" = None

    def __init__(self, names: Collection[str] = ()) -> None:
        self.footprint = Footprint()
        self._names, self.looks = names, bool(names)
        self._when_read: dict[str, Signature] = {}
        self._private: list[str] = []

    def ignore(self, folder: os.PathLike[str] | None) -> None:
        """One that is this trial's alone."""
        self._private += [os.fspath(folder)] if folder else []

    def __enter__(self) -> None:
        _install_hook()
        self._before = _look(self._names)
        self._endings = _endings_of_the_latest(self._before)
        self._modules, self._started = len(sys.modules), time.time_ns()
        self._outer, Watch.active = Watch.active, self
        self._environ: Any = os.environ
        self._its_class = type(self._environ)
        if self._its_class is os._Environ:  # and not a test's stand-in
            self._environ.__class__ = _WatchedEnviron

    def __exit__(self, *error: object) -> None:
        Watch.active = self._outer
        if self._its_class is os._Environ:
            self._environ.__class__ = self._its_class
        found = self.footprint
        if (new_modules := len(sys.modules) - self._modules) > 0:
            found.imported = set(list(sys.modules)[-new_modules:])
        after = _look(self._names)
        seen = {path for path in after if after[path] != self._before.get(path)}
        found.appended |= {path for path in seen if self._only_grew(path, after[path])}
        found.carried = {p for p, was in self._when_read.items() if was and was != _signature(p)}
        found.carried -= found.read_back
        changed = found.written | seen | found.read_back | found.carried
        found.written = {path for path in changed - found.appended if self._matters(path)}

    def hear(self, event: str, args: tuple[Any, ...], caller: str) -> None:
        found = self.footprint
        if event in ("subprocess.Popen", "os.system"):
            words, folder = args[1:3] if event == "subprocess.Popen" else (args[0], None)
            self._started_process(words if isinstance(words, list | tuple) else [words], folder)
            return
        given = args[1 if event == "os.rename" else 0]
        if isinstance(given, int) or caller.startswith(("importlib", "_frozen_importlib")):
            return
        path = os.path.abspath(os.fsdecode(given or "."))
        if event.startswith("tempfile"):
            self._private.append(path)
        elif caller == "tempfile" or not self._matters(path):
            return
        elif event in ("os.listdir", "os.scandir"):
            found.read.add(path)
        elif not os.path.isdir(path):
            flags = {"open": args[-1], "os.rename": os.O_WRONLY}.get(event, os.O_RDONLY)
            self._opened(path, flags)

    def _started_process(self, given: Sequence[Any], folder: Any) -> None:
        arguments = list(map(os.fsdecode, given))
        words = {*arguments, *re.split(r"[\s=]", " ".join(arguments))}
        named = {os.path.abspath(os.path.join(os.fsdecode(folder or ""), word)) for word in words}
        files = {path for path in named if os.path.isfile(path) and self._matters(path)}
        files -= {sys.executable}
        self.footprint.read |= files
        self.footprint.ran_script |= bool(files) or "-m" in words

    def _only_grew(self, path: str, now: Signature) -> bool:
        """As a log does. For files that another process or C code writes."""
        was, ending = self._before.get(path), self._endings.get(path)
        if not (was and now and ending) or path in self.footprint.written:
            return False
        return now[1] > was[1] and _ending(path, was[1]) == ending

    def _opened(self, path: str, flags: int) -> None:
        found = self.footprint
        if not flags & (os.O_WRONLY | os.O_TRUNC):
            signature = _signature(path)
            is_new = signature is not None and self._started < signature[0] <= time.time_ns()
            if path not in self._when_read and (is_new or path in found.written):
                found.read_back.add(path)
            elif path not in found.read_back:
                found.read.add(path)
                self._when_read.setdefault(path, signature)
        if flags & (os.O_WRONLY | os.O_RDWR):
            (found.appended if flags & os.O_APPEND else found.written).add(path)

    def _matters(self, path: str) -> bool:
        generated = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        elsewhere = path.startswith(("/dev/", "/proc/", "/sys/", *self._private))
        return not (generated or elsewhere or is_library_file(path))


@cache
def _install_hook() -> None:
    """Python can't remove an audit hook, so one serves every trial."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS and (watch := Watch.active):
            with suppress(TypeError, ValueError, OSError):  # the call itself will say so
                watch.hear(event, args, sys._getframe(1).f_globals.get("__name__", ""))

    sys.addaudithook(hook)


class _WatchedEnviron(os._Environ):  # type: ignore[type-arg]
    """Stands in for the class of `os.environ`, whose reading raises no audit event."""

    _being_copied: Collection[str] = ()

    def __iter__(self) -> Iterator[str]:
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
            ours = name in THREAD_VARIABLES or name.startswith(INCIDENTAL_VARIABLES)
            if Watch.active and not ours and not is_library_file(frame.f_code.co_filename):
                found = Watch.active.footprint
                if name not in found.variables_set:
                    found.variables.setdefault(name, None if text is None else sha(text))

    def __setitem__(self, name: str, text: str) -> None:
        if Watch.active:
            Watch.active.footprint.variables_set.add(name)
            Watch.active.footprint.variables.pop(name, None)
        super().__setitem__(name, text)


def _signature(path: str) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _ending(path: str, size: int) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(size - _ENDING_BYTES, 0))
        return file.read(min(size, _ENDING_BYTES))
    return b""


def _endings_of_the_latest(files: dict[str, Signature]) -> dict[str, bytes]:
    latest = nlargest(_MOST_ENDINGS, ((now, path) for path, now in files.items() if now))
    return {path: _ending(path, size) for (_, size, _), path in latest}


def _look(names: Collection[str]) -> dict[str, Signature]:
    """The files in and just below each named folder, and others whose names hold one of these."""
    if not names:
        return {}
    named = {os.path.abspath(name) for name in names if os.path.isdir(name)}
    beside = {os.path.dirname(os.path.abspath(name)) for name in names} - named
    parts = {os.path.basename(name) for name in names} - {""}
    paths = [path for folder in named for path in _entries(folder)]
    paths += [path for folder in paths[:100] for path in _entries(folder)]
    paths += [
        path
        for folder in beside
        for path in _entries(folder)
        if any(part in os.path.basename(path) for part in parts)
    ]
    return {path: _signature(path) for path in paths if os.path.isfile(path)}


def _entries(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in islice(entries, _MOST_ENTRIES) if entry.name[0] != "."]
    return []
