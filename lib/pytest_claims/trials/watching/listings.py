"""Finds the files that a trial may have mixed up with its own, when it listed a folder.

Say that a trial saves "best-0.91.pt" in a folder that all trials share, lists the folder, and loads
the file with the highest number. It may well get "best-0.95.pt", which another trial has saved. A
file whose name differs from the trial's own only in numbers is called a *lookalike*.
"""

import os
import re
from fnmatch import fnmatch
from typing import NamedTuple

from pytest_claims.trials.watching.access_log import LogEntry
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.scan import Scan, statuses_of, visible_entries

_NUMBER = re.compile(r"-?\d+(\.\d+)?")  # such as 12 or -0.95


class _FolderFiles(NamedTuple):
    """The files of one folder: those that the trial seems to have written, and all the others."""

    own: set[str]
    others: Scan


class Listings:
    """The folders that one trial has listed, and the files that it may have picked from them.

    The order matters. A trial that saves checkpoints and then lists their folder may be picking one
    to load. A trial that lists a folder before it writes there is only choosing a new name, as a
    logger does. `folders` has all listed folders, but files are gathered only from the first kind.
    """

    def __init__(
        self, accesses: Accesses, entries: list[LogEntry], written: set[str], appended: set[str]
    ) -> None:
        """`entries` are the trial's log, and `accesses` has its times and the bytes that it wrote.

        `written` and `appended` are the files that it is known to have changed in those ways.
        """
        self._accesses = accesses
        self._written = written
        self._appended = appended
        self._glob_patterns = [
            os.path.basename(entry.path) for entry in entries if entry.kind == "pattern"
        ]
        listings = [entry for entry in entries if entry.kind == "list"]
        self.folders = {listing.real_path for listing in listings}
        self._files_to_pick_from = self._files_offered_by(listings)

    def own_files(self) -> set[str]:
        """Return the files that the trial seems to have written in the folders that it picks from.

        They include files that C code wrote, which the log does not show.
        """
        own_files = set()
        for files in self._files_to_pick_from:
            own_files |= files.own
        return own_files

    def lookalikes(self, read_back: set[str]) -> dict[str, Scan]:
        """Map each own file that the trial may have loaded to its lookalikes and their statuses.

        An example is `{"out/best-0.91.pt": {"out/best-0.95.pt": status}}`. `read_back` are the
        files that the trial was seen to write and then read.
        """
        lookalikes = {}
        for files in self._files_to_pick_from:
            seen_loaded = files.own & read_back
            # If it was seen to load none of its own, C code may have loaded any of them.
            possibly_loaded = seen_loaded or files.own
            # Own files such as "1.pt" and "2.pt" resemble the same others, so one stands for all.
            for own_file in _one_of_each_series(possibly_loaded):
                lookalikes[own_file] = _lookalikes_of(own_file, files.others, self._glob_patterns)
        return lookalikes

    def _files_offered_by(self, listings: list[LogEntry]) -> list[_FolderFiles]:
        """Return the files of each folder that may have been listed in order to pick a file."""
        folders = {listing.real_path for listing in listings if self._may_pick_a_file(listing)}
        return [self._files_in(folder) for folder in folders]

    def _may_pick_a_file(self, listing: LogEntry) -> bool:
        """Say whether the project's code has listed a folder that had changed during the trial."""
        folder_changed_at = listing.status.modified  # as it was at the moment of the listing
        return listing.caller == "project" and folder_changed_at >= self._accesses.started

    def _files_in(self, folder: str) -> _FolderFiles:
        """Split a folder's files. A log that the trial has only appended to is not its own."""
        files = _FolderFiles(own=set(), others={})
        for path, status in statuses_of(visible_entries(folder)).items():
            is_written = path in self._written or self._accesses.may_have_written(status)
            if is_written and path not in self._appended:
                files.own.add(path)
            else:
                files.others[path] = status
        return files


def _one_of_each_series(paths: set[str]) -> list[str]:
    """Of files whose names differ only in numbers, such as "1.pt" and "2.pt", keep the last."""
    last_by_name = {_name_without_numbers(path): path for path in sorted(paths)}
    return list(last_by_name.values())


def _lookalikes_of(own_file: str, other_files: Scan, glob_patterns: list[str]) -> Scan:
    """Return the other files whose names differ from this one's only in numbers.

    If the trial has searched for its own file with `glob`, as with "best-*.pt", a lookalike has to
    match such a pattern too.
    """
    own_name = _name_without_numbers(own_file)
    used_patterns = [pattern for pattern in glob_patterns if _matches(own_file, pattern)]
    if not used_patterns:  # The trial has listed the whole folder, so every file was on offer.
        used_patterns = ["*"]
    lookalikes = {}
    for path, status in other_files.items():
        is_offered = any(_matches(path, pattern) for pattern in used_patterns)
        if is_offered and _name_without_numbers(path) == own_name:
            lookalikes[path] = status
    return lookalikes


def _name_without_numbers(path: str) -> str:
    """Return a file's name with each number replaced by 0."""
    return _NUMBER.sub("0", os.path.basename(path))


def _matches(path: str, pattern: str) -> bool:
    """Say whether a file's name matches a pattern of `glob`."""
    return fnmatch(os.path.basename(path), pattern)
