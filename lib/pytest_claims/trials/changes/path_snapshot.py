"""Notes what the files at a path hold now, so that a later change to one of them can be named.

A file that is written again with the same content has not changed, and neither has a folder that
has gained a file. Reading everything would make `trial(...)` slow on a data set, so a large file is
sampled, and most files of a large folder are known by their size and time alone.

Under xdist every worker imports the test files at once, so a worker may catch a file that another
is half way through writing. So a change is ignored if this worker has written no byte to any file
since the snapshot, since the worker's own code can't have made it.
"""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.fingerprints.contents import MAX_FILES, file_digest
from pytest_claims.trials.watching.file_status import bytes_written

_MAX_FILES_READ = 50  # of one folder: more than a folder of configurations has
_MAX_BYTES_READ = 16 * 2**20  # of one file: a few hundredths of a second
# Of a larger file, so many evenly spaced pieces are read.
_PIECE_COUNT = 16
_PIECE_BYTES = 4096


class _FileVersion(NamedTuple):
    """One file as it was at some moment."""

    inode: int
    size: int
    modified_ns: int
    digest: str | None  # None if its content was not read


class FirstFiles(NamedTuple):
    """The quick first step of a `PathSnapshot`, which may show that an earlier one will do."""

    versions: dict[str, _FileVersion]  # of the first few files, with their content
    remaining: Iterator[str]  # lists the other files, when it is asked to
    worker_bytes: int | None  # how much this xdist worker had written by then


def read_first_files(path: str) -> FirstFiles:
    """Read the first few files at an absolute path, which need not exist."""
    worker_bytes = _bytes_written_by_worker()
    files = _files_at(path)
    versions = _versions_of(islice(files, _MAX_FILES_READ), read_content=True)
    return FirstFiles(versions, remaining=files, worker_bytes=worker_bytes)


class PathSnapshot:
    """A file, or the files below a folder, as they were when this was made."""

    def __init__(self, first_files: FirstFiles) -> None:
        """Go on from the first files at a path, and note the size and time of the others."""
        self.first_versions = first_files.versions
        self._worker_bytes_then = first_files.worker_bytes
        other_files = islice(first_files.remaining, MAX_FILES)
        self._versions = first_files.versions | _versions_of(other_files, read_content=False)

    def changed_files(self) -> list[str]:
        """List the files that are gone, or that now hold something else."""
        has_written_nothing = self._has_worker_written_nothing(_bytes_written_by_worker())
        changed = []
        for file, then in self._versions.items():
            now = _version_of(file, read_content=then.digest is not None)
            if now is None or _is_changed(then, now, has_written_nothing=has_written_nothing):
                changed.append(file)
        return changed

    def files_changed_in(self, later: "PathSnapshot") -> list[str]:
        """List the files that both snapshots of a path have, and that differ in `later`."""
        has_written_nothing = self._has_worker_written_nothing(later._worker_bytes_then)
        changed = []
        for file, then in self._versions.items():
            now = later._versions.get(file)
            if now is not None and _is_changed(then, now, has_written_nothing=has_written_nothing):
                changed.append(file)
        return changed

    def current_sizes_and_times(self) -> dict[str, _FileVersion | None]:
        """Return the present size, time and inode of each noted file, or None if it is gone.

        A caller compares two of these results, to learn which files were written in between.
        """
        return {file: _version_of(file, read_content=False) for file in self._versions}

    def _has_worker_written_nothing(self, worker_bytes_later: int | None) -> bool:
        """Say whether this is an xdist worker that has written to no file since the snapshot.

        `worker_bytes_later` is a later answer of `_bytes_written_by_worker`.
        """
        if worker_bytes_later is None:  # this is no worker, or the system does not count bytes
            return False
        return worker_bytes_later == self._worker_bytes_then


def _is_changed(then: _FileVersion, now: _FileVersion, *, has_written_nothing: bool) -> bool:
    """Say whether a file has changed: by its content if that was read, or else by size and time.

    If this xdist worker `has_written_nothing` in between, a change in place is another worker's,
    and is ignored.
    """
    # A new inode means that another file was renamed to this name, which needs no writing.
    if has_written_nothing and then.inode == now.inode:
        return False
    if then.digest is None or now.digest is None:
        return then.size != now.size or then.modified_ns != now.modified_ns
    return then.digest != now.digest


def _bytes_written_by_worker() -> int | None:
    """Count the bytes that this xdist worker has written. None elsewhere, or if it is unknown."""
    return bytes_written() if "PYTEST_XDIST_WORKER" in os.environ else None


def _files_at(path: str) -> Iterator[str]:
    """Yield the path itself, or the files below it if it is a folder, the nearest first.

    Hidden folders and bytecode are passed over, since tools write there at any time.
    """
    if not os.path.isdir(path):
        yield path
        return
    folders = deque([path])  # those that are yet to be listed
    while folders:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path
                elif not entry.name.startswith(".") and entry.name != "__pycache__":
                    folders.append(entry.path)


def _versions_of(files: Iterable[str], *, read_content: bool) -> dict[str, _FileVersion]:
    """Return the present version of each of these files that has one."""
    versions = {file: _version_of(file, read_content=read_content) for file in files}
    return {file: version for file, version in versions.items() if version is not None}


def _version_of(file: str, *, read_content: bool) -> _FileVersion | None:
    """Return the present version of a file, or None if it is no regular file that can be read."""
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            return None
        digest = _quick_digest(file, status.st_size) if read_content else None
    except (OSError, ValueError):
        return None
    return _FileVersion(status.st_ino, status.st_size, status.st_mtime_ns, digest)


def _quick_digest(file: str, size: int) -> str:
    """Digest all of a small file, or the size and some evenly spaced pieces of a large one."""
    if size <= _MAX_BYTES_READ:
        return file_digest(Path(file))
    digest = hashlib.sha256(str(size).encode())
    # The first piece begins the file, and the last one is at its end.
    step = (size - _PIECE_BYTES) // (_PIECE_COUNT - 1)
    with open(file, "rb", buffering=0) as stream:
        for piece in range(_PIECE_COUNT):
            stream.seek(piece * step)
            digest.update(stream.read(_PIECE_BYTES))
    return digest.hexdigest()
