"""Works out which files a trial has read and written, from the entries of the audit hook's log.

An entry says only that a file was opened, in which mode, and with which status: its time of
modification and its size. What matters is whose content the trial saw: its own, or what was there
before. So the entries are followed in order.

The hook can't see what C code writes, as `torch.save` does. Such a write is inferred with
`Accesses.may_have_written`: the file changed while the trial ran, and is no larger than all that
the trial wrote. It is missed if the trial neither reads the file back, nor lists its folder, nor
names the place in its code.

A *tracker* is a library such as MLflow, whose reads of its own records don't reach the result.
"""

import os

from pytest_claims.trials.watching.access_log import LogEntry, PathFilter, entries_that_matter
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.file_status import FileStatus, status_of
from pytest_claims.trials.watching.listings import Listings
from pytest_claims.trials.watching.scan import statuses_of


def enter_file_uses(
    accesses: Accesses, log: bytes, growth_by_scanned_file: dict[str, int], paths: PathFilter
) -> None:
    """Fill in the fields of `accesses` that are about files, after a trial has ended.

    The trial's writes are gathered from three sources: the files that it opened from Python, the
    scanned files that changed, and the files that changed in the folders that it listed. The last
    two show what C code has written.

    Parameters
    ----------
    accesses
        Already has the trial's times, and the number of bytes that it wrote.
    log
        What the audit hook has logged during the trial.
    growth_by_scanned_file
        The files that differ between a scan before the trial and one after it, each with the bytes
        by which it has grown.
    paths
        The filter that says which paths matter.
    """
    entries = entries_that_matter(log, paths)
    opened = _OpenedFiles(accesses, entries)
    scanned = _scanned_files_written(growth_by_scanned_file, accesses.bytes_written, paths)
    # A scan also sees a log file grow, but appending counts only as `changed`, not as `written`.
    known_writes = opened.all_written() | (scanned - opened.appended)
    listings = Listings(accesses, entries, known_writes, opened.appended)
    writes_in_listed_folders = set(filter(paths.matters, listings.own_files()))

    accesses.written = known_writes | writes_in_listed_folders
    accesses.changed = statuses_of(accesses.written | opened.appended)
    accesses.read = _inputs(entries, accesses.written)
    accesses.read_back = opened.read_back
    accesses.older_files_read = opened.older_files_read
    accesses.made_folders = _made_folders(entries)
    accesses.lookalikes = listings.lookalikes(opened.read_back)
    accesses.listed_output_folders = listings.folders & _output_folders(accesses)
    accesses.ran_program = any(map(_is_start_of_program, entries))
    accesses.had_cache_off = any(entry.kind == "uncached" for entry in entries)


class _OpenedFiles:
    """The files that a trial has opened from Python, sorted by what it did with them.

    Attributes
    ----------
    appended
        The files that it opened for appending.
    read_back
        The files that it read after it had written them.
    older_files_read
        The files that it read with content from before the trial, each with its status then.
    """

    def __init__(self, accesses: Accesses, entries: list[LogEntry]) -> None:
        """Follow the entries in their order. `accesses` has the trial's times and bytes."""
        self.appended: set[str] = set()
        self.read_back: set[str] = set()
        self.older_files_read: dict[str, FileStatus] = {}
        self._accesses = accesses
        self._overwritten: set[str] = set()  # opened for writing
        self._updated: set[str] = set()  # opened for both reading and writing
        self._created: set[str] = set()  # missing until it was opened for appending or updating
        for entry in entries:
            self._note_if_opened_to_change(entry)
            if _reads_existing_file(entry):
                self._note_read(entry)

    def all_written(self) -> set[str]:
        """Return the opened files that the trial has written, from Python or from C.

        Opening a file for appending is not enough. Such files are in `appended`.
        """
        read_files = self._updated | self.older_files_read.keys()
        changed_after_reading = set(filter(self._was_changed_after_reading, read_files))
        return self._overwritten | self.read_back | changed_after_reading

    def _note_if_opened_to_change(self, entry: LogEntry) -> None:
        """Note a file that was opened for writing, appending or updating."""
        if entry.kind == "write":
            self._overwritten.add(entry.real_path)
        elif entry.kind == "append":
            self.appended.add(entry.real_path)
        elif entry.kind == "update":
            self._updated.add(entry.real_path)
        if entry.kind in ("append", "update") and not entry.existed:
            self._created.add(entry.real_path)

    def _note_read(self, entry: LogEntry) -> None:
        """Note a file as read back or as older. A tracker's read of an older file is ignored."""
        if self._holds_only_own_content(entry):
            self.read_back.add(entry.real_path)
        elif entry.caller != "tracker":
            self.older_files_read.setdefault(entry.real_path, entry.status)

    def _holds_only_own_content(self, entry: LogEntry) -> bool:
        """Say whether the trial had written all of a file, by the moment of this entry."""
        path = entry.real_path
        if path in self._overwritten or path in self._created:
            return True
        if path in self.appended or path in self._updated:  # These keep the older content.
            return False
        # Python has not opened the file to change it, but C code such as `torch.save` may have.
        return self._accesses.may_have_written(entry.status)

    def _was_changed_after_reading(self, path: str) -> bool:
        """Say whether a file that the trial has read is different now, by the trial's own doing."""
        status_now = status_of(path)
        status_when_read = self.older_files_read.get(path)  # None if no older content was read
        if status_now is None or status_now == status_when_read:  # deleted, or unchanged
            return False
        # The change is the trial's if it opened the file to update it, or if time and size fit.
        return path in self._updated or self._accesses.may_have_written(status_now)


def _reads_existing_file(entry: LogEntry) -> bool:
    """Say whether an entry reads or updates a path that was already there and is no folder."""
    is_reading = entry.kind in ("read", "update")
    return is_reading and entry.existed and not os.path.isdir(entry.real_path)


def _scanned_files_written(
    growth_by_file: dict[str, int], bytes_written: float, paths: PathFilter
) -> set[str]:
    """Return the changed files that can be the work of a trial which has written so many bytes.

    If it wrote nothing, or less than a file has grown, another process has changed that file.
    """
    if bytes_written <= 0:
        return set()
    small_enough = [file for file, growth in growth_by_file.items() if growth <= bytes_written]
    return set(filter(paths.matters, small_enough))


def _inputs(entries: list[LogEntry], written: set[str]) -> set[str]:
    """Return the paths that a trial has read, listed or given to a program, and has not written."""
    inputs = set()
    for entry in entries:
        is_input = entry.kind in ("read", "update", "list", "argument")
        if is_input and entry.caller != "tracker" and entry.real_path not in written:
            inputs |= {entry.path, entry.real_path}  # a symbolic link may later point elsewhere
    return inputs


def _made_folders(entries: list[LogEntry]) -> set[str]:
    """Return the folders for which the trial called `mkdir`, and that were not there before."""
    return {entry.path for entry in entries if entry.kind == "folder" and not entry.existed}


def _output_folders(accesses: Accesses) -> set[str]:
    """Return the folders in which the trial has written a file or made a folder."""
    outputs = accesses.written | set(map(os.path.realpath, accesses.made_folders))
    return {os.path.dirname(output) for output in outputs}


def _is_start_of_program(entry: LogEntry) -> bool:
    """Say whether an entry shows the start of a program on a file or a module.

    Examples are `python train.py` and `python -m train`. A tracker's programs don't count.
    """
    return entry.kind in ("argument", "module") and entry.caller != "tracker"
