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
    """The first few files at a path, which is the quick half of making a `PathSnapshot`.

    If these files are the same as in an earlier snapshot of the path, the caller may reuse that
    snapshot, and so avoid listing the rest of a large folder.
    """

    versions: dict[str, _FileVersion]  # of the first few files, with their content
    remaining: Iterator[str]  # lists the other files, when it is asked to
    worker_bytes: int | None  # the bytes that this xdist worker had written, or None if unknown


def read_first_files(path: str) -> FirstFiles:
    """Read the first few files at an absolute path, which need not exist."""
    worker_bytes = _bytes_written_by_worker()
    files = _files_at(path)
    versions = _versions_of(islice(files, _MAX_FILES_READ), read_content=True)
    return FirstFiles(versions, remaining=files, worker_bytes=worker_bytes)


class PathSnapshot:
    """A file, or the files below a folder, as they were when this was made."""

    def __init__(self, first_files: FirstFiles) -> None:
        """Complete what `read_first_files` has begun, by noting each other file's size and time."""
        self.first_versions = first_files.versions  # for comparing with later `FirstFiles`
        self._worker_bytes_then = first_files.worker_bytes
        other_files = islice(first_files.remaining, MAX_FILES)
        self._versions = first_files.versions | _versions_of(other_files, read_content=False)

    def files_changed_by_now(self) -> list[str]:
        """List the files that are gone, or that now hold something else."""
        ignore_rewrites = self._is_worker_without_writes(_bytes_written_by_worker())
        changed = []
        for file, then in self._versions.items():
            now = _version_of(file, read_content=then.digest is not None)
            if now is None or _is_changed(then, now, ignore_rewrites=ignore_rewrites):
                changed.append(file)
        return changed

    def files_changed_until(self, later: "PathSnapshot") -> list[str]:
        """List the files that differ between this snapshot and a later one of the same path.

        A file that only one of the two has is not listed.
        """
        ignore_rewrites = self._is_worker_without_writes(later._worker_bytes_then)
        changed = []
        for file, then in self._versions.items():
            now = later._versions.get(file)
            if now is not None and _is_changed(then, now, ignore_rewrites=ignore_rewrites):
                changed.append(file)
        return changed

    def current_sizes_and_times(self) -> dict[str, _FileVersion | None]:
        """Return the present size, time and inode of each noted file, or None if it is gone.

        A caller compares two of these results, to learn which files were written in between.
        """
        return {file: _version_of(file, read_content=False) for file in self._versions}

    def _is_worker_without_writes(self, worker_bytes_later: int | None) -> bool:
        """Say whether this is an xdist worker that has written to no file since the snapshot.

        If so, any file that was rewritten meanwhile is another worker's doing. `worker_bytes_later`
        is this worker's count of written bytes at the later of the two moments that are compared.
        """
        if worker_bytes_later is None:  # this is no worker, or the system does not count bytes
            return False
        return worker_bytes_later == self._worker_bytes_then


def _is_changed(then: _FileVersion, now: _FileVersion, *, ignore_rewrites: bool) -> bool:
    """Say whether a file has changed: by its content if that was read, or else by size and time.

    With `ignore_rewrites`, writing into the file is no change, and only replacing the file is.
    """
    # A worker that has written no byte may still have renamed another file to this name.
    was_replaced = then.inode != now.inode
    if ignore_rewrites and not was_replaced:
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
