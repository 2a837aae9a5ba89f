"""Watching what a trial reads and writes.

An audit hook sees what Python opens, in the trial's process and in those that it starts. What C
code writes, as `torch.save` does, shows when Python reads it back, or in a scan of the folders
that the experiment names.
"""

import math
import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.cache import environ
from pytest_claims.trials.cache.project import is_library_file, is_project_module, module_file
from pytest_claims.trials.cache.startup import sitecustomize as hook
from pytest_claims.trials.temporary import TemporaryFolder, using_the_disk

_MAX_ENTRIES = 2000  # scanned in one folder
_FILE_CLOCK = 5  # Linux's CLOCK_REALTIME_COARSE, which stamps files and lags by a few milliseconds


class FileStatus(NamedTuple):
    """Enough to tell that a file has changed."""

    modified: int  # in nanoseconds
    size: int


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
    def watching(self, accesses: Accesses, own_folder: Path | None, scans: bool) -> Iterator[None]:
        """Fill `accesses`. The caller puts the environment variables back."""
        before = _scan(self._names) if scans else {}
        paths = os.path.dirname(hook.__file__), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        os.environ[hook.LOG_VARIABLE] = self._path
        accesses.started = time.time_ns()
        while self._expects_writes and _file_time() < accesses.started:
            time.sleep(0.001)  # so that its writes can be told from earlier ones by their time
        modules, bytes_before = len(sys.modules), _bytes_written()
        try:
            with environ.watching(accesses.variables):
                hook.log_to(self._path)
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
        for kind, status, path in self._entries(log, accesses):
            real = os.path.realpath(path)
            if kind in ("write", "append"):
                (accesses.written if kind == "write" else appended).add(real)
            else:
                accesses.read |= {path, real}
                accesses.ran_script |= kind == "argument"
            if kind == "update":
                updated.add(real)
            if kind == "write" or (kind in ("append", "update") and not status.modified):
                own.add(real)
            elif kind in ("read", "update") and status.modified and not os.path.isdir(real):
                is_from_c = real not in appended | updated and accesses.may_have_written(status)
                if real in own or is_from_c:
                    accesses.read_back.add(real)
                else:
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
        accesses.left = {p: new for p in accesses.written | appended if (new := status_of(p))}
        accesses.read = {p for p in accesses.read if os.path.realpath(p) not in accesses.written}

    def _entries(self, log: bytes, accesses: Accesses) -> Iterator[tuple[str, FileStatus, str]]:
        for entry in dict.fromkeys(log.split(b"\0")[:-1]):
            kind, modified, size, path = os.fsdecode(entry).split(" ", 3)
            if kind == "temporary":
                self._temporary |= {path, os.path.realpath(path)}
            elif kind == "folder":
                accesses.made.update([path] if modified == "0" and self._matters(path) else [])
            elif kind == "module":
                accesses.ran_script = True
            elif self._matters(path):
                yield kind, FileStatus(int(modified), int(size)), path

    def _matters(self, path: str) -> bool:
        generated = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        is_device = path.startswith(("/dev/", "/proc/", "/sys/")) and "/shm/" not in path
        if generated or is_device or is_library_file(path):
            return False
        return self._temporary.isdisjoint([path, *map(str, Path(path).parents)])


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
