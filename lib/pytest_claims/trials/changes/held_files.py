"""Notes what the files at a path hold now, so that a later change to one of them can be named.

A file that is written again with the same content has not changed, and neither has a folder that
has gained a file. Reading everything would make `trial(...)` slow on a data set, so a large file is
sampled, and most files of a large folder are known by their size and time alone.

Under xdist every worker imports the test files at once, so a worker may catch a file that another
is half way through writing. A change is not held against a worker that has written nothing since.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.fingerprints.contents import MAX_FILES, file_digest
from pytest_claims.trials.watching.watch import _bytes_written

_FILES_READ = 50  # of one folder: more than a folder of configurations has
_MAX_BYTES_READ = 16 * 2**20  # of one file: a few hundredths of a second
_SAMPLES = 16
_BYTES_OF_A_SAMPLE = 4096


class _FileState(NamedTuple):
    """One file as it was."""

    inode: int
    size: int
    modified: int
    digest: str | None  # None if it was not read


class HeldFiles:
    """A path, and the state of each file there when this was made."""

    def __init__(self, path: str) -> None:
        """`path` is absolute. Only its first files are noted until `note_the_rest` is called."""
        self.path = path
        self._own_bytes = _bytes_written_by_worker()
        self._unseen: Iterator[str] = _files_at(path)
        first = islice(self._unseen, _FILES_READ)
        self._first = _states(first, is_read=True)
        self._states = dict(self._first)

    def begins_like(self, other: "HeldFiles") -> bool:
        return self._first == other._first

    def note_the_rest(self) -> None:
        self._states |= _states(islice(self._unseen, MAX_FILES), is_read=False)
        self._unseen = iter(())

    def changed(self) -> list[str]:
        """Lists the files that are gone or that now hold something else."""
        own_bytes = _bytes_written_by_worker()
        found = []
        for file, then in self._states.items():
            now = _state_of(file, is_read=then.digest is not None)
            if now is None or self._is_changed(then, now, own_bytes):
                found.append(file)
        return found

    def changed_in(self, later: "HeldFiles") -> list[str]:
        """Lists the files that held something else when a later note of this path was made."""
        common = self._states.keys() & later._states.keys()
        return [
            file
            for file in common
            if self._is_changed(self._states[file], later._states[file], later._own_bytes)
        ]

    def stamps(self) -> dict[str, object]:
        """Gives each file's size and time as they are now, without reading it."""
        return {file: _state_of(file, is_read=False) for file in self._states}

    def _is_changed(self, then: _FileState, now: _FileState, own_bytes: int | None) -> bool:
        has_written_nothing = own_bytes is not None and own_bytes == self._own_bytes
        if has_written_nothing and then.inode == now.inode:  # a rename needs no writing
            return False
        if then.digest is None or now.digest is None:
            return (then.size, then.modified) != (now.size, now.modified)
        return then.digest != now.digest


def _bytes_written_by_worker() -> int | None:
    """Gives None outside xdist's workers, and on a system that keeps no count."""
    return _bytes_written() if "PYTEST_XDIST_WORKER" in os.environ else None


def _files_at(path: str) -> Iterator[str]:
    """Hidden folders and bytecode are passed over, since tools write there at any time."""
    if not os.path.isdir(path):
        yield path
        return
    folders = [path]
    for folder in folders:  # grows as folders turn up
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path
                elif not entry.name.startswith(".") and entry.name != "__pycache__":
                    folders.append(entry.path)


def _states(files: Iterator[str], is_read: bool) -> dict[str, _FileState]:
    states = {file: _state_of(file, is_read) for file in files}
    return {file: state for file, state in states.items() if state is not None}


def _state_of(file: str, is_read: bool) -> _FileState | None:
    with suppress(OSError, ValueError):
        status = os.stat(file)
        if stat.S_ISREG(status.st_mode):
            digest = _digest(file, status.st_size) if is_read else None
            return _FileState(status.st_ino, status.st_size, status.st_mtime_ns, digest)
    return None


def _digest(file: str, size: int) -> str:
    if size <= _MAX_BYTES_READ:
        return file_digest(Path(file))
    digest = hashlib.sha256(str(size).encode())
    step = (size - _BYTES_OF_A_SAMPLE) // (_SAMPLES - 1)
    with open(file, "rb", buffering=0) as opened:
        for sample in range(_SAMPLES):
            opened.seek(sample * step)
            digest.update(opened.read(_BYTES_OF_A_SAMPLE))
    return digest.hexdigest()
