"""Reads the log that the audit hook has written for one trial, and keeps the entries that matter.

`startup/pytest_claims_hook.py` writes the log, and `file_uses` works out what its entries mean.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.watching.file_status import FileStatus

_KINDS_WITHOUT_A_PATH = ("pattern", "module", "uncached")


@dataclass
class LogEntry:
    """One thing that a trial did, such as opening a file for reading.

    Attributes
    ----------
    kind
        What was done:

        - "read", "write", "append" or "update" (for reading and writing): a file was opened.
        - "list": a folder was listed. "folder": `mkdir` was called.
        - "temporary": `tempfile` made this path.
        - "argument": a file was on a program's command line.
        - "pattern": `glob` was given the pattern in `path`.
        - "module": a program was run with `-m`.
        - "uncached": the cache of Hugging Face's `datasets` was turned off.
    caller
        Whose code made the access: "project", "library", or "tracker" for the record keeping of a
        library such as MLflow.
    status
        The file's time and size just before the access. Both are 0 if nothing was there.
    path
        The file or folder. The kinds "pattern", "module" and "uncached" have no real path here.
    """

    kind: str
    caller: str
    status: FileStatus
    path: str

    @property
    def existed(self) -> bool:
        """Whether anything was at the path just before the access."""
        return self.status.modified != 0

    @cached_property
    def real_path(self) -> str:
        """The path with its symbolic links resolved."""
        return os.path.realpath(self.path)


class PathFilter:
    """Picks out the paths that may be a trial's input, or may pass state between trials."""

    def __init__(self, temporary_paths: set[str], own_folder: Path | None) -> None:
        """`own_folder` is the trial's `FOLDER`, if it has one.

        `temporary_paths` are the files and folders that `tempfile` has made in this process. All
        its trials share that set, since one may use an earlier one's temporary folder.
        """
        self._temporary_paths = temporary_paths
        self._own_folder = str(own_folder) if own_folder else None

    def add_temporary(self, entry: LogEntry) -> None:
        """Ignore the entry's path and all below it, in this trial and in later ones."""
        self._temporary_paths |= {entry.path, entry.real_path}

    def matters(self, path: str) -> bool:
        """Say whether an access to this path is worth noting, which it is for most paths.

        It is not for bytecode, the plugin's store, any file whose name ends in .lock, a device, a
        file of an installed library, or a temporary file.
        """
        is_bookkeeping = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        # /dev/shm is an exception, since it holds ordinary files.
        is_device = path.startswith(("/dev/", "/proc/", "/sys/")) and "/shm/" not in path
        if is_bookkeeping or is_device or is_library_file(path):
            return False
        return not self._is_temporary(path)

    def _is_temporary(self, path: str) -> bool:
        """Say whether a path lies within the trial's own folder, or within a temporary one."""
        path_and_parents = {path, *map(str, Path(path).parents)}
        is_in_own_folder = self._own_folder in path_and_parents
        return is_in_own_folder or bool(path_and_parents & self._temporary_paths)


def entries_that_matter(log: bytes, paths: PathFilter) -> list[LogEntry]:
    """List the entries of a log in their order, without those on paths that don't matter.

    The temporary paths that the log mentions are added to the filter on the way.
    """
    entries = []
    for entry in _parse(log):
        if entry.kind == "temporary":
            paths.add_temporary(entry)
        elif entry.kind in _KINDS_WITHOUT_A_PATH or paths.matters(entry.path):
            entries.append(entry)
    return entries


def _parse(log: bytes) -> Iterator[LogEntry]:
    """Yield each distinct entry of a log, in the order in which they were first written."""
    # Each entry ends in a zero byte, so whatever follows the last one is not a whole entry.
    *whole_entries, _unfinished = log.split(b"\0")
    # A loop that opens one file again and again writes equal entries, which say nothing new.
    distinct_entries = dict.fromkeys(whole_entries)
    for text in distinct_entries:
        # An entry is "kind caller time size path". Only the path may contain spaces.
        kind, caller, modified, size, path = os.fsdecode(text).split(" ", 4)
        yield LogEntry(kind, caller, FileStatus(int(modified), int(size)), path)
