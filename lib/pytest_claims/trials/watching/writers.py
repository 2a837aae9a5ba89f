"""Remembers which trial has written which file, also from earlier runs, until the file changes.

A trial's accesses show most of its writes. What its C code writes may go unseen, and is put down
to it later, from the file's *status*: its time of modification and its size.
"""

from collections import deque
from typing import NamedTuple

from pytest_claims.trials.cache.store import Store, WrittenFile
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.file_status import FileStatus

# This bounds the memory and the search. It is a judgement: several checks' worth of trials.
_MAX_RECENT_WRITERS = 1000


class _RecentWriter(NamedTuple):
    """A trial that has written some bytes, perhaps from C code to files that nobody has seen.

    Of its `Accesses`, only the fields that `may_have_written` needs are held: `started`, `ended`
    and `bytes_written`.
    """

    trial: str
    times_and_bytes: Accesses


class FileWriters:
    """Knows the trial that has written each file. A trial is known by a name."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent_writers: deque[_RecentWriter] = deque(maxlen=_MAX_RECENT_WRITERS)

    def note_trial(self, trial: str, accesses: Accesses) -> None:
        """Note a trial as the writer of the files that it has changed, in place of earlier ones."""
        for path, status in accesses.changed.items():
            self._note_writer(path, status, trial)
        if accesses.bytes_written:
            times_and_bytes = Accesses(
                started=accesses.started, ended=accesses.ended, bytes_written=accesses.bytes_written
            )
            self._recent_writers.append(_RecentWriter(trial, times_and_bytes))

    def is_from_another_trial(self, path: str, status: FileStatus, trial: str) -> bool:
        """Say whether a trial other than this one has left the file with this status."""
        writer = self._noted_writer(path, status) or self._infer_writer(path, status)
        return writer is not None and writer != trial

    def _note_writer(self, path: str, status: FileStatus, trial: str) -> None:
        """Save that this trial has left the file with this status, for this run and later ones."""
        # The store holds named lists of files. Each path gets a list of one, named after itself.
        self._store.save_file_list(name=path, files=[WrittenFile(path, status, trial)])

    def _noted_writer(self, path: str, status: FileStatus) -> str | None:
        """Name the trial that is noted as a file's writer, unless the file has changed since."""
        for file in self._store.load_file_list(name=path):
            if file.status == status:
                return file.trial
        return None

    def _infer_writer(self, path: str, status: FileStatus) -> str | None:
        """Name the recent trial whose C code seems to have written a file, and note it as such.

        That is the latest trial that was running when the file changed, and that wrote at least as
        many bytes as the file has. The result is None if there is no such trial.
        """
        if path.endswith(".py"):  # an editor may save one while a trial runs
            return None
        if not self._has_changed_since_oldest_writer(status):  # saves the search, for data sets
            return None
        for writer in reversed(self._recent_writers):
            if writer.times_and_bytes.may_have_written(status):
                self._note_writer(path, status, writer.trial)
                return writer.trial
        return None

    def _has_changed_since_oldest_writer(self, status: FileStatus) -> bool:
        """Say whether there are recent writers, and a file has changed since the oldest began."""
        if not self._recent_writers:
            return False
        oldest_writer = self._recent_writers[0]
        return status.modified >= oldest_writer.times_and_bytes.started
