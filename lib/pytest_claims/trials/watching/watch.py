"""Watching what a trial reads and writes.

An audit hook sees what Python opens, in the trial's process and in those that it starts. What C
code writes, as `torch.save` does, shows when Python reads it back, or in a scan of the folders
that the experiment names.
"""

import math
import os
import re
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.fingerprints.project import (
    is_library_file,
    is_project_module,
    module_file,
)
from pytest_claims.trials.system.temporary import TemporaryFolder, using_the_disk
from pytest_claims.trials.watching import environ
from pytest_claims.trials.watching.startup import pytest_claims_hook as hook

_MAX_ENTRIES = 2000  # scanned in one folder
_FILE_CLOCK = 5  # Linux's CLOCK_REALTIME_COARSE, which stamps files and lags by a few milliseconds


class FileStatus(NamedTuple):
    """Enough to tell that a file has changed."""

    modified: int  # in nanoseconds
    size: int


class _Entry(NamedTuple):
    """One access in the hook's log."""

    kind: str
    caller: str  # "project", "tracker" or "library"
    status: FileStatus  # just before the access; zeros if nothing was there
    path: str


def status_of(path: str) -> FileStatus | None:
    if not os.path.isfile(path):
        return None
    with suppress(OSError):
        return FileStatus((status := os.stat(path)).st_mtime_ns, status.st_size)
    return None


@dataclass
class Accesses:
    """What one trial touched, apart from libraries' own files and its temporary ones."""

    # What its result depends on:
    read: set[str] = field(default_factory=set)  # files, and folders that it listed
    variables: dict[str, str | None] = field(default_factory=dict)  # digests, by name
    imported: list[str] = field(default_factory=list)  # the modules that it was first to import
    project_files: list[str] = field(default_factory=list)  # of the project's among those
    ran_script: bool = False  # in another process, whose imports are not seen

    # How it may meet other trials. These paths have their links resolved.
    found: dict[str, FileStatus] = field(default_factory=dict)  # read, with others' content
    left: dict[str, FileStatus] = field(default_factory=dict)  # changed, and there at its end
    written: set[str] = field(default_factory=set)  # other than by appending, as to a log
    read_back: set[str] = field(default_factory=set)  # written first, and then read
    made: set[str] = field(default_factory=set)  # new folders
    listed: set[str] = field(default_factory=set)  # folders that it listed, and wrote in
    # For each of its files that the project's code then saw in a listing, the like ones beside it.
    rivals: dict[str, dict[str, FileStatus]] = field(default_factory=dict)
    had_cache_off: bool = False  # whether that of `datasets` was disabled for it
    started: int = 0
    ended: int = 0
    bytes_written: float = 0

    def may_have_written(self, status: FileStatus) -> bool:
        """The size keeps a trial that writes nothing from being blamed for another process."""
        return self.started <= status.modified <= self.ended and status.size <= self.bytes_written


class Watcher:
    """Watches the trials of one process. `names` are the strings in the experiment's code."""

    def __init__(self, names: Collection[str]) -> None:
        self._names, self._folder = names, TemporaryFolder()
        self._path = str(self._folder.path / "accesses")
        with using_the_disk():
            self._log = open(self._path, "w+b", buffering=0)  # noqa: SIM115
        self._temporary: set[str] = set()
        self._expects_writes = True

    def close(self) -> None:
        self._log.close()
        self._folder.remove()

    @contextmanager
    def watching(
        self,
        accesses: Accesses,
        own_folder: Path | None,
        scans: bool,
        without_caches: bool = False,
    ) -> Iterator[None]:
        """Fill `accesses`. The caller puts the environment variables back."""
        before = _scan(self._names) if scans else {}
        paths = os.path.dirname(hook.__file__), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        os.environ[hook.LOG_VARIABLE] = self._path
        if without_caches:
            os.environ[hook.NO_CACHES_VARIABLE] = "1"
        accesses.started = time.time_ns()
        while self._expects_writes and _file_time() < accesses.started:
            time.sleep(0.001)  # so that its writes can be told from earlier ones by their time
        modules, bytes_before = len(sys.modules), _bytes_written()
        try:
            with environ.watching(accesses.variables):
                hook.log_to(self._path, without_caches)
                yield
        finally:
            hook.log_to(None)
            log, accesses.ended = self._log.read(), time.time_ns()
            is_counted = bytes_before is not None
            written = (_bytes_written() or 0) - (bytes_before or 0) - len(log)
            accesses.bytes_written = written if is_counted else math.inf
            if len(sys.modules) > modules:
                accesses.imported = list(sys.modules)[modules:]
                ours = filter(is_project_module, accesses.imported)
                accesses.project_files = [module_file(name) or "" for name in ours]
            after = _scan(self._names) if scans else {}
            scanned = {path: now for path, now in after.items() if now != before.get(path)}
            self._temporary.add(str(own_folder or self._folder.path))
            self._interpret(log, scanned, before, accesses)
            self._temporary.discard(str(own_folder))
            self._expects_writes = bool(accesses.written)

    def _interpret(
        self,
        log: bytes,
        scanned: dict[str, FileStatus],
        before: dict[str, FileStatus],
        accesses: Accesses,
    ) -> None:
        """`scanned` are the files that a scan found changed, and `before` is its first pass."""
        appended, updated = set[str](), set[str]()
        own = set[str]()  # files that hold nothing from before the trial
        entries = list(self._entries(log, accesses))
        for kind, caller, status, path in entries:
            if kind == "pattern":
                continue
            real = os.path.realpath(path)
            # What a tracker reads to keep its records does not reach the trial's result.
            is_an_input = caller != "tracker"
            if kind in ("write", "append"):
                (accesses.written if kind == "write" else appended).add(real)
            elif is_an_input:
                accesses.read |= {path, real}
                accesses.ran_script |= kind == "argument"
            if kind == "update":
                updated.add(real)
            is_new = kind in ("append", "update") and not status.modified
            if kind == "write" or is_new:
                own.add(real)
            elif kind in ("read", "update") and status.modified and not os.path.isdir(real):
                is_from_c = real not in appended | updated and accesses.may_have_written(status)
                if real in own or is_from_c:
                    accesses.read_back.add(real)
                elif is_an_input:
                    accesses.found.setdefault(real, status)
        for path, now in scanned.items():
            growth = now.size - before[path].size if path in before else now.size
            if (
                0 < accesses.bytes_written >= growth
                and path not in appended
                and self._matters(path)
            ):
                accesses.written.add(path)
        for path in updated | accesses.found.keys():
            changed = (new := status_of(path)) != accesses.found.get(path)
            if changed and new and (path in updated or accesses.may_have_written(new)):
                accesses.written.add(path)
        accesses.written |= accesses.read_back
        self._interpret_listings(entries, appended, accesses)
        accesses.left = {p: new for p in accesses.written | appended if (new := status_of(p))}
        accesses.read = {p for p in accesses.read if os.path.realpath(p) not in accesses.written}

    def _interpret_listings(
        self, entries: list[_Entry], appended: set[str], accesses: Accesses
    ) -> None:
        """Note the folders that the trial both listed and wrote in.

        Code that lists a folder before it writes there is choosing a new name, as a logger does.
        Code that lists it afterwards may be choosing among the files, as for the best checkpoint.
        """
        listings = [entry for entry in entries if entry.kind == "list"]
        if not listings:
            return
        listed_after_a_change = {
            os.path.realpath(entry.path)
            for entry in listings
            if entry.caller == "project" and entry.status.modified >= accesses.started
        }
        patterns = [os.path.basename(entry.path) for entry in entries if entry.kind == "pattern"]
        for folder in listed_after_a_change:
            files = {path: status for path in _listing(folder) if (status := status_of(path))}
            own = {
                path
                for path in files.keys() - appended
                if path in accesses.written or accesses.may_have_written(files[path])
            }
            accesses.written |= set(filter(self._matters, own))
            others = {path: files[path] for path in files.keys() - own}
            accesses.rivals |= _rivals(own & accesses.read_back or own, others, patterns)

        outputs = accesses.written | set(map(os.path.realpath, accesses.made))
        folders = {os.path.realpath(entry.path) for entry in listings}
        accesses.listed = folders & set(map(os.path.dirname, outputs))

    def _entries(self, log: bytes, accesses: Accesses) -> Iterator[_Entry]:
        for entry in dict.fromkeys(log.split(b"\0")[:-1]):
            kind, caller, modified, size, path = os.fsdecode(entry).split(" ", 4)
            if kind == "temporary":
                self._temporary |= {path, os.path.realpath(path)}
            elif kind == "folder":
                accesses.made.update([path] if modified == "0" and self._matters(path) else [])
            elif kind == "module":
                accesses.ran_script |= caller != "tracker"
            elif kind == "uncached":
                accesses.had_cache_off = True
            elif kind == "pattern" or self._matters(path):
                yield _Entry(kind, caller, FileStatus(int(modified), int(size)), path)

    def _matters(self, path: str) -> bool:
        generated = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        is_device = path.startswith(("/dev/", "/proc/", "/sys/")) and "/shm/" not in path
        if generated or is_device or is_library_file(path):
            return False
        return self._temporary.isdisjoint([path, *map(str, Path(path).parents)])


def _rivals(
    own: set[str], others: dict[str, FileStatus], patterns: list[str]
) -> dict[str, dict[str, FileStatus]]:
    """For one own file of each form of name, find the others that a listing offers in its place.

    Their names differ only in numbers, and a pattern of `glob` that finds the one finds them too.
    """

    def form(path: str) -> str:
        return re.sub(r"-?\d+(\.\d+)?", "0", os.path.basename(path))

    def is_found(path: str, pattern: str) -> bool:
        return fnmatch(os.path.basename(path), pattern)

    rivals = {}
    for own_form, own_file in {form(path): path for path in sorted(own)}.items():
        used = [pattern for pattern in patterns if is_found(own_file, pattern)] or ["*"]
        rivals[own_file] = {
            path: status
            for path, status in others.items()
            if form(path) == own_form and any(is_found(path, pattern) for pattern in used)
        }
    return rivals


def _file_time() -> float:
    return time.clock_gettime_ns(_FILE_CLOCK) if sys.platform == "linux" else math.inf


def _bytes_written() -> int | None:
    """By this process and the children that it has waited for. Only Linux counts them."""
    with suppress(OSError), open("/proc/self/io", "rb", buffering=0) as file:
        return int(file.read(99).split()[3])
    return None


def _scan(names: Collection[str]) -> dict[str, FileStatus]:
    """The files in and just below each named folder, and others whose names hold one of these."""
    named = {os.path.realpath(name) for name in names if os.path.isdir(name)}
    beside = {os.path.dirname(os.path.realpath(name)) for name in names} - named
    parts = {os.path.basename(name) for name in names} - {""}
    paths = [path for folder in named for path in _listing(folder)]
    paths += [path for folder in paths[:100] for path in _listing(folder)]
    paths += [
        path
        for folder in beside
        for path in _listing(folder)
        if any(part in os.path.basename(path) for part in parts)
    ]
    return {path: status for path in paths if (status := status_of(path))}


def _listing(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in islice(entries, _MAX_ENTRIES) if entry.name[0] != "."]
    return []
