"""The files that the claim's process holds open for writing while it is forked.

A fork gets a copy of each buffer, and shares each file's position with its parent. For a plain file
it is enough to empty the buffers before the fork and after each trial, and both can then write to
it. An archive, such as a gzip or a zip file, also has state that no flush empties, so a single byte
from a fork would corrupt it. The fork is cut off from those, and a trial that writes to one fails.
"""

import io
import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.instances import instances_of

_STREAMS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# The module and class of each kind of archive, and the attribute that holds the file below it.
_ARCHIVES = (
    ("gzip", "GzipFile", "fileobj"),
    ("bz2", "BZ2File", "_fp"),
    ("lzma", "LZMAFile", "_fp"),
    ("compression.zstd", "ZstdFile", "_fp"),
    ("zipfile", "ZipFile", "fp"),
    ("tarfile", "TarFile", "fileobj"),
    ("tarfile", "_Stream", "fileobj"),
    ("tarfile", "_LowLevelFile", "fd"),
)

_streams: WeakSet[Any] = WeakSet()
_archives: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # each with its file's descriptor
_without_stream: set[tuple[int, int]] = set()  # descriptors, with inodes, that only C code writes


def prepare(writable: Collection[tuple[int, int]]) -> None:
    """In the parent: empty the buffers over these descriptors, each given with its inode."""
    # The search is slow, so it waits for a file that no known stream accounts for.
    if _unaccounted(writable) - _without_stream:
        _search()
        _without_stream.update(_unaccounted(writable))
    flush()


def flush() -> None:
    for stream in list(_streams):
        with suppress(OSError, ValueError):  # it is closed
            stream.flush()


def finish_own() -> None:
    """As a fork ends: write out what its trials have left open, as an interpreter's end would."""
    inherited = set(_archives)
    _search()  # the parent's objects are frozen, so this finds only the fork's own
    flush()
    own = [archive for archive in _archives if archive not in inherited]
    inner = {id(_below(archive)) for archive in own}
    for archive in own:
        if id(archive) not in inner:
            with suppress(OSError, ValueError):
                archive.close()
    flush()


class InheritedArchives:
    """In a fork: leads the parent's open archives to nowhere, and notices a write to one."""

    def __init__(self) -> None:
        still_open = [(a, fd) for a, fd in _archives.items() if _descriptor_of(a) == fd]
        self._names = {archive: os.readlink(f"/proc/self/fd/{fd}") for archive, fd in still_open}
        for descriptor in {descriptor for _, descriptor in still_open}:
            nowhere = os.memfd_create("archive")
            os.lseek(nowhere, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(nowhere, descriptor, inheritable=False)
            os.close(nowhere)
        self._progress = {archive: _progress(archive) for archive in self._names}

    def lost_write(self, call: str) -> ClaimError | None:
        """Return the error for a trial of this call that has written to one of them."""
        for archive, name in self._names.items():
            if _progress(archive) != self._progress[archive]:
                return ClaimError(
                    f"{call} writes to {name}, which the claim has open. Only one process can "
                    "write to a compressed file or an archive, so that write was left out and the "
                    "file is whole. Return the data from the experiment, write it to FOLDER, or "
                    "use .local()."
                )
        return None


def _progress(archive: Any) -> object:
    """Return something that changes whenever data is added to the archive."""
    with suppress(OSError, ValueError, AttributeError):
        return archive.tell() if hasattr(archive, "tell") else _below(archive).tell()
    return None


def _unaccounted(writable: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
    known = {_descriptor_of(writer) for writer in (*_streams, *_archives)}
    return {(descriptor, inode) for descriptor, inode in writable if descriptor not in known}


def _search() -> None:
    archives = [kind for kind, _ in _kinds_of_archive()]
    for kind in archives:  # grows as subclasses turn up
        archives += kind.__subclasses__()
    for writer in instances_of([*_STREAMS, *archives]):
        descriptor = _descriptor_of(writer)
        if descriptor is None:
            continue
        if type(writer) in _STREAMS:
            _streams.add(writer)
        else:
            _archives[writer] = descriptor


def _kinds_of_archive() -> Iterator[tuple[type, str]]:
    for module, name, attribute in _ARCHIVES:
        kind = getattr(sys.modules.get(module), name, None)
        if isinstance(kind, type):
            yield kind, attribute


def _below(archive: Any) -> Any:
    for kind, attribute in _kinds_of_archive():
        if isinstance(archive, kind):
            return getattr(archive, attribute, None)
    return None


def _descriptor_of(writer: Any) -> int | None:
    """Return the descriptor of the file that it writes to, if that is open and a regular one."""
    while _below(writer) is not None:
        writer = _below(writer)
    with suppress(OSError, ValueError, AttributeError):
        descriptor = writer if isinstance(writer, int) else writer.fileno()
        is_writable = os.lstat(f"/proc/self/fd/{descriptor}").st_mode & stat.S_IWUSR
        if is_writable and stat.S_ISREG(os.fstat(descriptor).st_mode):
            return int(descriptor)
    return None
