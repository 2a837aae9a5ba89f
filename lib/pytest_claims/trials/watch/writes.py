"""Noting which files a trial changes.

The audit hook sees what Python opens. What C code writes, as `torch.save` does, shows when Python
reads it back, or as a change in a folder that the experiment names.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from pytest_claims.trials.watch.accesses import Accesses

_MOST_ENTRIES = 2000  # looked at in one folder
_MOST_ENDINGS, _ENDING_BYTES = 20, 4096


class _Status(NamedTuple):
    """Enough to tell that a file has changed."""

    modified: int
    size: int
    inode: int


class WriteWatcher:
    """Fills the fields of `Accesses` that say what one trial changes."""

    def __init__(
        self, accesses: Accesses, matters: Callable[[str], bool], names: Collection[str]
    ) -> None:
        self._accesses, self._matters, self._names = accesses, matters, names
        self._when_read: dict[str, _Status | None] = {}
        self._started = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        before = _files_named(self._names)
        latest = nlargest(_MOST_ENDINGS, ((now, path) for path, now in before.items() if now))
        endings = {path: (status.size, _ending(path, status.size)) for status, path in latest}
        self._started = time.time_ns()
        try:
            yield
        finally:
            after, found = _files_named(self._names), self._accesses
            seen = {path for path in after if after[path] != before.get(path)}
            unexplained = (seen & endings.keys()) - found.written
            found.appended |= {p for p in unexplained if _only_grew(p, *endings[p])}
            existing = {path: was for path, was in self._when_read.items() if was}
            found.rewritten = {path for path, was in existing.items() if was != _status(path)}
            changed = found.written | seen | found.read_back | found.rewritten
            found.written = {path for path in changed - found.appended if self._matters(path)}
            found.found_times = {path: was.modified for path, was in existing.items()}
            found.left_times = {p: now.modified for p in found.changed if (now := _status(p))}

    def on_read(self, path: str) -> None:
        if path not in self._when_read and path not in self._accesses.read_back:
            status = _status(path)
            is_new = status is not None and self._started < status.modified <= time.time_ns()
            if is_new or path in self._accesses.written:
                self._accesses.read_back.add(path)
            else:
                self._when_read[path] = status

    def on_write(self, path: str, appends: bool) -> None:
        (self._accesses.appended if appends else self._accesses.written).add(path)


def _status(path: str) -> _Status | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return _Status(status.st_mtime_ns, status.st_size, status.st_ino)


def _ending(path: str, size: int) -> bytes:
    """The last few of the file's first `size` bytes."""
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(size - _ENDING_BYTES, 0))
        return file.read(min(size, _ENDING_BYTES))
    return b""


def _only_grew(path: str, old_size: int, old_ending: bytes) -> bool:
    """Whether another process, or C code, has appended to the file and not replaced it."""
    now = _status(path)
    return bool(
        old_ending and now and now.size > old_size and _ending(path, old_size) == old_ending
    )


def _files_named(names: Collection[str]) -> dict[str, _Status | None]:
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
    return {path: _status(path) for path in paths if os.path.isfile(path)}


def _entries(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in islice(entries, _MOST_ENTRIES) if entry.name[0] != "."]
    return []
