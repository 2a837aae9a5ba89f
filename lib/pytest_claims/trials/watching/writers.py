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
    """A trial that has written some bytes, perhaps to files that nobody has seen."""

    trial: str
    times_and_bytes: Accesses  # only `started`, `ended` and `bytes_written` are filled in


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
        if self._is_older_than_recent_writers(status):  # a short cut, for files of data
            return None
        for writer in reversed(self._recent_writers):
            if writer.times_and_bytes.may_have_written(status):
                self._note_writer(path, status, writer.trial)
                return writer.trial
        return None

    def _is_older_than_recent_writers(self, status: FileStatus) -> bool:
        if not self._recent_writers:
            return True
        oldest_writer = self._recent_writers[0]
        return status.modified < oldest_writer.times_and_bytes.started
