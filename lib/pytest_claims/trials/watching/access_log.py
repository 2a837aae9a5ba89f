"""Works out a trial's `Accesses` from the log that the audit hook has written.

The log says only that a file was opened, in which mode, and with which status. What matters is
whose content the trial saw: its own, or what was there before. So the entries are followed in
order, and then completed with the writes that the hook can't see, which are those of C code.

Such a write is inferred from a file's time and size. It is missed if the trial neither reads the
file back, nor lists its folder, nor names the place in its code.

Some words that are used here:

- A file's **status** is its time of modification and its size. `Accesses.may_have_written(status)`
  says that the file changed while the trial ran, and is no larger than all that the trial wrote.
- A **scan** has the status of each file in the places that the experiment's code names.
- A **tracker** is a library such as MLflow, whose reads of its own records don't reach the result.

These fields of `Accesses` are filled in:

- `read`: what the trial read or listed, and did not write. Its result depends on these paths.
- `preexisting`: the files that it read with content from before the trial, with their status then.
- `read_back`: the files that it wrote first and then read.
- `written`: the files that it changed other than by appending.
- `left`: all the files that it changed, with their status at its end.
- `made`, `listed`: the folders that it created, and those that it both listed and wrote in.
- `lookalikes`: the files that a listing could have given it in place of its own.
- `ran_script`: whether it started another program on a file or a module.
- `had_cache_off`: whether the cache of Hugging Face's `datasets` was off.
"""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.file_status import FileStatus, status_of
from pytest_claims.trials.watching.scan import Scan, statuses_of, visible_entries

_NUMBER = re.compile(r"-?\d+(\.\d+)?")  # such as 12 or -0.95
# The kinds of entry that neither read nor write a file, which are called events here.
_EVENT_KINDS = ("temporary", "folder", "module", "uncached")


class _LogEntry(NamedTuple):
    """One access in the hook's log."""

    # "read", "write", "append" or "update" (for reading and writing) if a file was opened, "list"
    # for a folder, "pattern" for a call of `glob`, and "argument" for a file on a program's command
    # line. `AccessLogReader._note_event` has the other kinds.
    kind: str
    caller: str  # whose code made it: "project", "tracker" or "library"
    status: FileStatus  # just before the access; zeros if nothing was there
    path: str

    @property
    def existed(self) -> bool:
        """Whether anything was at the path just before the access."""
        return self.status.modified != 0


class AccessLogReader:
    """Fills in the `Accesses` of one trial from its log.

    Parameters
    ----------
    accesses
        What is filled in. It already has the trial's times and the bytes that it wrote.
    temporary
        The temporary files and folders of this process, which are ignored. Those that the log
        mentions are added to the set, so that they stay ignored in later trials.
    """

    def __init__(self, accesses: Accesses, temporary: set[str]) -> None:
        self._accesses = accesses
        self._temporary = temporary
        self._appended: set[str] = set()
        self._updated: set[str] = set()  # opened for both reading and writing
        self._own: set[str] = set()  # files that hold nothing from before the trial

    def read(self, log: bytes, scan_before: Scan, scan_after: Scan) -> None:
        """Fill in the accesses. The scans are from before and after the trial, and may be empty."""
        accesses = self._accesses
        entries = self._note_events_and_keep_the_rest(log)
        for entry in entries:
            if entry.kind != "pattern":  # A `glob` pattern is no path. `_note_listings` uses it.
                self._note_access(entry)

        # Add the writes that the log does not show.
        self._add_writes_seen_by_scans(scan_before, scan_after)
        self._add_writes_to_opened_files()
        accesses.written |= accesses.read_back  # C code may have written some of those
        self._note_listings(entries)  # This uses the writes so far, and may find more.

        # Only now are all the writes known. A file that the trial wrote is no input of its result.
        accesses.left = statuses_of(accesses.written | self._appended)
        accesses.read = {
            path for path in accesses.read if os.path.realpath(path) not in accesses.written
        }

    def _note_events_and_keep_the_rest(self, log: bytes) -> list[_LogEntry]:
        """Note the log's events, and return its `glob` patterns and the accesses that matter."""
        entries = []
        for entry in _parse(log):
            if entry.kind in _EVENT_KINDS:
                self._note_event(entry)
            elif entry.kind == "pattern" or self._matters(entry.path):
                entries.append(entry)
        return entries

    def _note_event(self, entry: _LogEntry) -> None:
        """Note an entry that neither reads nor writes a file."""
        if entry.kind == "temporary":  # `tempfile` has made this path
            self._temporary |= {entry.path, os.path.realpath(entry.path)}
        elif entry.kind == "folder":  # `mkdir` was called
            if not entry.existed and self._matters(entry.path):
                self._accesses.made.add(entry.path)
        elif entry.kind == "module":  # a program was run with `-m`
            if entry.caller != "tracker":
                self._accesses.ran_script = True
        elif entry.kind == "uncached":  # the cache of `datasets` was turned off
            self._accesses.had_cache_off = True

    def _note_access(self, entry: _LogEntry) -> None:
        """Note that the trial has opened a file, listed a folder, or passed a file to a program."""
        real_path = os.path.realpath(entry.path)
        self._note_if_input(real_path, entry)
        self._note_if_output(real_path, entry)
        self._note_whose_content(real_path, entry)

    def _note_if_input(self, real_path: str, entry: _LogEntry) -> None:
        """Add the entry's path to `read`, unless it is only written to, or a tracker reads it."""
        if entry.kind in ("write", "append") or entry.caller == "tracker":
            return
        # Both paths count, since a symbolic link may later point elsewhere.
        self._accesses.read |= {entry.path, real_path}
        if entry.kind == "argument":
            self._accesses.ran_script = True

    def _note_if_output(self, real_path: str, entry: _LogEntry) -> None:
        """Note the file as written, appended to or updated, if it was opened for one of those."""
        if entry.kind == "write":
            self._accesses.written.add(real_path)
        elif entry.kind == "append":
            self._appended.add(real_path)
        elif entry.kind == "update":
            self._updated.add(real_path)

    def _note_whose_content(self, real_path: str, entry: _LogEntry) -> None:
        """Keep track of whether a file holds the trial's own content, or content from before it.

        A file that the trial overwrites or creates is its own from then on. When it reads an
        existing file, the file goes into `read_back` or `preexisting`, by whose content it holds.
        """
        is_created = entry.kind in ("append", "update") and not entry.existed
        if entry.kind == "write" or is_created:
            self._own.add(real_path)
        elif entry.kind in ("read", "update") and entry.existed and not os.path.isdir(real_path):
            self._classify_read_file(real_path, entry)

    def _classify_read_file(self, real_path: str, entry: _LogEntry) -> None:
        """Add a file that was read to `read_back` if the trial wrote it, or else to `preexisting`.

        The trial wrote it if Python has overwritten or created it, or if its status suggests a
        write by the trial's C code. An older file that only a tracker reads goes into neither.
        """
        # Appending or updating also gives a file a new status, but may leave older content in it.
        changed_from_python = real_path in self._appended or real_path in self._updated
        written_from_c = not changed_from_python and self._accesses.may_have_written(entry.status)
        if real_path in self._own or written_from_c:
            self._accesses.read_back.add(real_path)
        elif entry.caller != "tracker":
            self._accesses.preexisting.setdefault(real_path, entry.status)

    def _add_writes_seen_by_scans(self, before: Scan, after: Scan) -> None:
        """Count each file that has changed between the two scans as written by the trial.

        Left out are the files that it has appended to, those that can't be its work, and those
        that don't matter, such as temporary ones.
        """
        bytes_written = self._accesses.bytes_written
        for path, status in after.items():
            if status == before.get(path) or path in self._appended:
                continue
            old_size = before[path].size if path in before else 0
            growth = status.size - old_size
            # If the trial wrote nothing, or less than the file has grown, another process did this.
            may_be_its_work = bytes_written > 0 and bytes_written >= growth
            if may_be_its_work and self._matters(path):
                self._accesses.written.add(path)

    def _add_writes_to_opened_files(self) -> None:
        """Count a file that the trial has read as written too, if the trial then changed it."""
        accesses = self._accesses
        for path in self._updated | accesses.preexisting.keys():
            status = status_of(path)
            if status is None or status == accesses.preexisting.get(path):
                continue
            # The file has changed. That was this trial if it had the file open for writing, or if
            # the time and the size fit a write by its C code.
            if path in self._updated or accesses.may_have_written(status):
                accesses.written.add(path)

    def _note_listings(self, entries: list[_LogEntry]) -> None:
        """Fill in `lookalikes` and `listed`, from the folders that the trial has listed.

        The files in those folders that the trial seems to have written are added to `written`.
        """
        listings = [entry for entry in entries if entry.kind == "list"]
        if not listings:
            return
        patterns = [os.path.basename(entry.path) for entry in entries if entry.kind == "pattern"]
        # Code that lists a folder before it writes there is choosing a new name, as a logger does.
        # Code that lists it afterwards may be choosing among the files, as for the best checkpoint.
        for folder in self._listed_after_a_change(listings):
            own_files, other_files = self._own_and_other_files(folder)
            # C code may have written some of the trial's own files unseen.
            self._accesses.written |= {path for path in own_files if self._matters(path)}
            self._note_lookalikes(own_files, other_files, patterns)
        listed_folders = {os.path.realpath(listing.path) for listing in listings}
        self._accesses.listed = listed_folders & self._folders_with_outputs()

    def _listed_after_a_change(self, listings: list[_LogEntry]) -> set[str]:
        """Return the folders that changed during the trial, and that the project then listed."""
        return {
            os.path.realpath(listing.path)
            for listing in listings
            if listing.caller == "project" and listing.status.modified >= self._accesses.started
        }

    def _folders_with_outputs(self) -> set[str]:
        """Return the folders in which the trial has written a file or made a folder."""
        made = {os.path.realpath(folder) for folder in self._accesses.made}
        return {os.path.dirname(output) for output in self._accesses.written | made}

    def _note_lookalikes(self, own_files: set[str], other_files: Scan, patterns: list[str]) -> None:
        """Add to `lookalikes` the other files of a folder that resemble the trial's own there.

        `patterns` are those that the trial has given to `glob`.
        """
        # Only a file that the trial loads can be mixed up with another. If it was seen to load none
        # of its own, C code may have loaded any of them.
        seen_loaded = own_files & self._accesses.read_back
        possibly_loaded = seen_loaded or own_files
        self._accesses.lookalikes |= _find_lookalikes(possibly_loaded, other_files, patterns)

    def _own_and_other_files(self, folder: str) -> tuple[set[str], Scan]:
        """Split a folder's files into those that the trial seems to have written, and the rest."""
        own_files = set()
        other_files = {}
        for path, status in statuses_of(visible_entries(folder)).items():
            is_written = path in self._accesses.written or self._accesses.may_have_written(status)
            if is_written and path not in self._appended:
                own_files.add(path)
            else:
                other_files[path] = status
        return own_files, other_files

    def _matters(self, path: str) -> bool:
        """Say whether a path can carry anything from the user, or from one trial to another.

        These are taken to carry nothing: bytecode, the store, lock files, devices, the files of
        installed libraries, and whatever is in a temporary file or folder.
        """
        is_bookkeeping = "__pycache__" in path or ".claims_cache" in path or path.endswith(".lock")
        # /dev/shm is an exception, since it holds ordinary files.
        is_device = path.startswith(("/dev/", "/proc/", "/sys/")) and "/shm/" not in path
        if is_bookkeeping or is_device or is_library_file(path):
            return False
        path_and_parents = [path, *map(str, Path(path).parents)]
        return self._temporary.isdisjoint(path_and_parents)


def _parse(log: bytes) -> Iterator[_LogEntry]:
    """Yield each distinct entry of a log, in the order in which they were first written."""
    # An entry is "kind caller time size path" and a zero byte. Only the path may contain spaces.
    *whole_entries, _unfinished = log.split(b"\0")
    for text in dict.fromkeys(whole_entries):
        kind, caller, modified, size, path = os.fsdecode(text).split(" ", 4)
        yield _LogEntry(kind, caller, FileStatus(int(modified), int(size)), path)


def _find_lookalikes(
    own_files: set[str], other_files: Scan, patterns: list[str]
) -> dict[str, Scan]:
    """Map a trial's own files to the other files that a listing could offer in their place."""
    # Of the own files whose names differ only in numbers, one stands for all.
    representatives = {_name_without_numbers(path): path for path in sorted(own_files)}
    return {
        own_file: _lookalikes_of(own_file, other_files, patterns)
        for own_file in representatives.values()
    }


def _lookalikes_of(own_file: str, other_files: Scan, patterns: list[str]) -> Scan:
    """Return the other files whose names differ from this one's only in numbers.

    "best-0.87.pt" is a lookalike of "best-0.91.pt". If some of the trial's `glob` `patterns` match
    the own file, one of them must match the lookalike too.
    """
    own_name = _name_without_numbers(own_file)
    used_patterns = [pattern for pattern in patterns if _matches(own_file, pattern)] or ["*"]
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
