"""Keeping a fork from corrupting the files that the claim's process holds open for writing.

A fork gets a copy of each buffer, and shares each file's position with its parent. For a *stream*,
which is what `open` returns, it is enough to empty the buffers before the fork and after each
trial, and both can then write to it. An *archive*, such as a gzip or a zip file, also has state
that no flush empties, so a single byte from a fork would corrupt it. The fork is cut off from
those, and a trial that writes to one fails.

Python keeps no list of these objects, so they are searched for among all that the garbage collector
knows. A buffer that C code keeps is not found.
"""

import io
import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from pytest_claims.errors import ClaimError
from pytest_claims.trials.system.objects import instances_of

_STREAM_CLASSES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# The module and class of each kind of archive, and its attribute for the file that it writes to.
_ARCHIVE_KINDS = (
    ("gzip", "GzipFile", "fileobj"),
    ("bz2", "BZ2File", "_fp"),
    ("lzma", "LZMAFile", "_fp"),
    ("compression.zstd", "ZstdFile", "_fp"),
    ("zipfile", "ZipFile", "fp"),
    ("tarfile", "TarFile", "fileobj"),
    ("tarfile", "_Stream", "fileobj"),
    ("tarfile", "_LowLevelFile", "fd"),
)


class OpenFile(NamedTuple):
    """A file that this process has open.

    The inode is kept because a descriptor's number is used again once its file has been closed.
    """

    descriptor: int
    inode: int
    is_writable: bool


# What the searches so far have found.
_streams: WeakSet[Any] = WeakSet()
_archives: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # each with its file's descriptor
# The files for which a search has found no stream or archive, as when C code writes them.
_searched_in_vain: set[OpenFile] = set()


def flush_before_fork(writable_files: Collection[OpenFile]) -> None:
    """In the parent: find the streams and archives that write these files, and flush the streams.

    The search is slow. So it is made only if some file has no known writer, and has not been
    searched for before.
    """
    files_to_search_for = _files_without_known_writer(writable_files) - _searched_in_vain
    if files_to_search_for:
        _search_for_writers()
        _searched_in_vain.update(_files_without_known_writer(writable_files))
    flush_streams()


def flush_streams() -> None:
    """Empty the buffer of each stream that has been found."""
    for stream in list(_streams):
        with suppress(OSError, ValueError):  # It is closed.
            stream.flush()


def finish_own_files() -> None:
    """As a fork ends: write out what its trials have left open, as an interpreter's end would."""
    # So far only the parent has searched for archives, so all the known ones are the parent's.
    parents_archives = set(_archives)
    _search_for_writers()  # This adds the streams and archives that the trials have opened.
    flush_streams()
    own_archives = [archive for archive in _archives if archive not in parents_archives]
    _close_archives(own_archives)
    flush_streams()  # A closing archive writes its last bytes, which may lie in a stream's buffer.


def _close_archives(archives: list[Any]) -> None:
    """Close the outermost of these archives, which finishes the ones inside them too."""
    for archive in _outermost(archives):
        with suppress(OSError, ValueError):
            archive.close()


def _outermost(archives: list[Any]) -> list[Any]:
    """Return the archives that no other one writes to: of a .tar.gz, the tar and not the gzip."""
    inner_ids = {id(_underlying_file(archive)) for archive in archives}
    return [archive for archive in archives if id(archive) not in inner_ids]


def cut_off_inherited_archives() -> "InheritedArchives":
    """In a new fork: send later writes to the parent's archives into memory, and watch for them."""
    descriptor_by_archive = _open_archives()
    # The paths are read first, since a diverted descriptor no longer leads to its file.
    path_by_archive = {
        archive: os.readlink(f"/proc/self/fd/{descriptor}")
        for archive, descriptor in descriptor_by_archive.items()
    }
    for descriptor in set(descriptor_by_archive.values()):
        _divert_to_memory(descriptor)
    return InheritedArchives(path_by_archive)


def _open_archives() -> dict[Any, int]:
    """Return the known archives that are still open, each with its file's descriptor."""
    return {
        archive: descriptor
        for archive, descriptor in _archives.items()
        if _descriptor_of(archive) == descriptor  # A closed archive has none.
    }


class InheritedArchives:
    """In a fork: notices whether a trial has written to an archive that the parent has open."""

    def __init__(self, paths: dict[Any, str]) -> None:
        """Note how far each archive has been written. `paths` gives the file of each."""
        self._paths = paths
        self._positions_at_fork = {archive: _position(archive) for archive in paths}

    def error_if_written(self, experiment_text: str) -> ClaimError | None:
        """Return the error to report if the experiment has written to one of the archives."""
        for archive, path in self._paths.items():
            if _position(archive) != self._positions_at_fork[archive]:
                return ClaimError(
                    f"{experiment_text} writes to {path}, which the claim has open. Only one "
                    "process can write to a compressed file or an archive, so that write was left "
                    "out and the file is whole. Return the data from the experiment, write it to "
                    "FOLDER, or use .local()."
                )
        return None


def _divert_to_memory(descriptor: int) -> None:
    """Point a descriptor at a new file in memory, at the same position, so writes do no harm."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    in_memory = os.memfd_create("archive")
    os.lseek(in_memory, position, os.SEEK_SET)
    os.dup2(in_memory, descriptor, inheritable=False)
    os.close(in_memory)


def _position(archive: Any) -> object:
    """Return an archive's `tell()`, which changes with each write, or None if that fails.

    It fails, for example, once the archive is closed.
    """
    with suppress(OSError, ValueError, AttributeError):
        if hasattr(archive, "tell"):
            return archive.tell()
        return _underlying_file(archive).tell()  # A `ZipFile`, for example, has no `tell`.
    return None


def _files_without_known_writer(files: Collection[OpenFile]) -> set[OpenFile]:
    """Return those of the files for which no stream or archive has been found."""
    known_descriptors = {_descriptor_of(writer) for writer in (*_streams, *_archives)}
    return {file for file in files if file.descriptor not in known_descriptors}


def _search_for_writers() -> None:
    """Add each object that writes to a regular file to `_streams` or to `_archives`."""
    # `instances_of` matches exact classes. A stream from `open` has exactly one of the three
    # classes, but an archive may be of a subclass, so those are listed too.
    archive_classes = _with_subclasses([cls for cls, _ in _loaded_archive_classes()])
    for writer in instances_of([*_STREAM_CLASSES, *archive_classes]):
        descriptor = _descriptor_of(writer)
        if descriptor is None:
            continue
        if type(writer) in _STREAM_CLASSES:
            _streams.add(writer)
        else:
            _archives[writer] = descriptor


def _with_subclasses(classes: list[type]) -> list[type]:
    """Return the classes, followed by their subclasses at every depth."""
    found: list[type] = []
    unvisited = list(classes)
    while unvisited:
        cls = unvisited.pop(0)
        found.append(cls)
        unvisited.extend(cls.__subclasses__())
    return found


def _loaded_archive_classes() -> Iterator[tuple[type, str]]:
    """Yield each archive class whose module is loaded, with its attribute for its file."""
    for module, class_name, attribute in _ARCHIVE_KINDS:
        cls = getattr(sys.modules.get(module), class_name, None)
        if isinstance(cls, type):
            yield cls, attribute


def _underlying_file(archive: Any) -> Any:
    """Return the stream, archive or descriptor that an archive writes to, or else None."""
    for cls, attribute in _loaded_archive_classes():
        if isinstance(archive, cls):
            return getattr(archive, attribute, None)
    return None


def _descriptor_of(writer: Any) -> int | None:
    """Return the descriptor of the regular file that a stream or an archive writes to, or None."""
    innermost = _innermost_file(writer)
    with suppress(OSError, ValueError, AttributeError):  # It is closed, or is only in memory.
        descriptor = innermost if isinstance(innermost, int) else innermost.fileno()
        if is_writable(descriptor) and stat.S_ISREG(os.fstat(descriptor).st_mode):
            return int(descriptor)
    return None


def _innermost_file(writer: Any) -> Any:
    """Return the stream or descriptor at the end of a chain such as tar, gzip, stream."""
    innermost = writer
    while _underlying_file(innermost) is not None:
        innermost = _underlying_file(innermost)
    return innermost


def is_writable(descriptor: int) -> bool:
    """Say whether a descriptor was opened for writing. The mode of its link in /proc tells."""
    link_mode = os.lstat(f"/proc/self/fd/{descriptor}").st_mode
    return bool(link_mode & stat.S_IWUSR)
