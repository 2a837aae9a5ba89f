"""Refuses a trial that has read a file which another trial wrote.

Such a file is state, and the repeat can't show it: a file outlives every process, so the repeat
reads it too, and agrees. The store therefore notes which trial wrote each file, also for later
runs, until the file changes. Each trial's accesses are checked against those notes.

Files that the author lists in `claims_data`, and libraries' download caches, are exempt. A file
that only C code reads is not seen here. `FileState.blame` is for those that the repeat finds.

In this module, **data** means those exempt files, and a file's **status** is its time of
modification and its size. These fields of a trial's `Accesses` are used:

- `preexisting`: the files that it read with content from before the trial, with their status then.
- `left`: the files that it changed, with their status at its end.
- `read_back`: the files that it wrote first and then read.
- `lookalikes`: for each file of its own in a folder that it listed, the files there whose names
  differ only in numbers, as "best-0.91.pt" and "best-0.87.pt" do.
"""

import re
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from pytest_claims.errors import StateError
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.data_paths import DataPaths
from pytest_claims.trials.watching.file_status import FileStatus

# This bounds the memory and the search. It is a judgement: several checks' worth of trials.
_MAX_RECENT_WRITERS = 1000
_MAX_PATHS_SHOWN = 2  # in a message


class _RecentWriter(NamedTuple):
    """A trial that wrote some bytes, kept in order to guess who has written a file unseen.

    Writes from C code are not seen. `_infer_writer` puts such a file down to a trial that was
    running when the file changed, and that wrote enough bytes.
    """

    trial: str  # its name: the digest of its experiment, and the name of its draw
    accesses: Accesses  # Only `started`, `ended` and `bytes_written` are filled in.


class FileState:
    """Keeps track of which trial wrote which file, and finds trials that read another's.

    Attributes
    ----------
    listed_others_files
        The digests of the experiments that have listed a folder with other trials' files in it.
    repeated_with_cache_off
        The digests of the experiments that use Hugging Face's `datasets`, and whose repeat has run
        with that library's cache off.

    Both sets are only filled here. The repeat reads them, to find the cause of a mismatch.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._data = DataPaths(settings)
        self._recent_writers: deque[_RecentWriter] = deque(maxlen=_MAX_RECENT_WRITERS)
        self.listed_others_files: set[str] = set()
        self.repeated_with_cache_off: set[str] = set()

    def note_and_find_state(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses
    ) -> StateError | None:
        """Note what a finished trial did, and return an error if it has read state.

        Its writes go to the store. Its listings are looked at, and noted in `listed_others_files`,
        only if it has shared no file.
        """
        trial = f"{keyed.digest}-{draw.name}"
        # This must come first, since `_note_writes` replaces the notes on earlier writers.
        shared = self._shared_files(trial, accesses)
        self._note_writes(trial, accesses)
        if accesses.had_cache_off:
            self.repeated_with_cache_off.add(keyed.digest)
        return (
            self._error_for_shared_files(keyed, draw, accesses, shared)
            or self._note_listings_and_find_error(keyed, draw, accesses, trial)
            or self._error_for_caches_in_checkout(keyed, draw, accesses)
        )

    def blame(
        self, keyed: KeyedExperiment, paths: Collection[str], evidence: str, seed: int = 0
    ) -> StateError:
        """Make the error for files that the repeat has shown to be state, and remember them.

        This is for files that the experiment writes, and that nothing saw it read. `evidence` is a
        clause that says what the repeat found, on `seed`. The seed only shapes the suggested
        `claims_data` line, as `_state_error` says. `refuse_blamed` knows no seed, and leaves it at
        0.
        """
        self._store.note_blamed(keyed.digest, paths)  # for `refuse_blamed`
        evidence = f"{evidence}, and it writes {self._describe(sorted(paths))}"
        return self._state_error(evidence, paths, seed)

    def refuse_blamed(self, keyed: KeyedExperiment) -> None:
        """Raise the error again if files that were blamed for this experiment are unchanged.

        By a later run such files may have stopped changing, and then every repeat would agree.
        """
        paths = self.without_data(self._store.unchanged_blamed(keyed.digest))
        if paths:
            evidence = f"an earlier check could not repeat {keyed.experiment.text}"
            raise self.blame(keyed, paths, evidence)

    def without_data(self, paths: Collection[str]) -> list[str]:
        """Return, sorted, those of these paths that trials are not allowed to share."""
        return self._data.without_data(paths)

    def _shared_files(self, trial: str, accesses: Accesses) -> list[str]:
        """List the files through which trials may affect each other, among those this trial read.

        A file is one if this trial has gone on to change it, or if another trial had written it.
        """
        return [
            path
            for path, status in accesses.preexisting.items()
            if path in accesses.left or self._is_from_another_trial(path, status, trial)
        ]

    def _note_writes(self, trial: str, accesses: Accesses) -> None:
        """Remember this trial as the writer of the files that it was seen to change.

        It may have written others from C code, unseen. So a trial that wrote any bytes also joins
        the recent writers, among which `_infer_writer` searches.
        """
        for path, status in accesses.left.items():
            self._store.note_writer(path, status, trial)
        if accesses.bytes_written:
            summary = Accesses(
                started=accesses.started, ended=accesses.ended, bytes_written=accesses.bytes_written
            )
            self._recent_writers.append(_RecentWriter(trial, summary))

    def _error_for_shared_files(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses, shared: list[str]
    ) -> StateError | None:
        """Return an error for the `shared` files, or None if they are all data.

        This trial has read each of them, and either it or another trial has changed the file.
        """
        paths = self.without_data(shared)
        if not paths:
            return None
        # The paths may be of both kinds. The wording is chosen to fit the first that is shown.
        if paths[0] in accesses.left:
            action = f"reads and then changes {self._describe(paths)}"
        else:
            action = f"reads {self._describe(paths)}, which another trial wrote"
        evidence = f"on {draw.label}, {keyed.experiment.text} {action}"
        touched = accesses.preexisting.keys() | accesses.left.keys()
        return self._state_error(evidence, paths, draw.seed, touched)

    def _note_listings_and_find_error(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses, trial: str
    ) -> StateError | None:
        """Return an error if the trial loaded a file from a listing that had other trials' too.

        An example is a trial that loads the best checkpoint in a shared folder. It got its own file
        this time, but only because of how the names or the times happened to sort.

        There is no error if the trial was not seen to load its file, or may have picked it by the
        seed in its path. With or without an error, the experiment is entered in
        `listed_others_files` if a listing had other trials' files.
        """
        for own_file, similarly_named in accesses.lookalikes.items():
            other_file = self._first_from_another_trial(similarly_named, trial)
            if other_file is None:
                continue
            self.listed_others_files.add(keyed.digest)
            may_pick_by_seed = self._has_seed_in_path(own_file, draw.seed)
            has_loaded_own_file = own_file in accesses.read_back
            if has_loaded_own_file and not may_pick_by_seed:
                return StateError(
                    f"State carries over in a file: on {draw.label}, {keyed.experiment.text} lists "
                    f"a folder and loads {self._describe([own_file])} from it, but could as well "
                    f"get {self._describe([other_file])}, which another trial wrote. Save each "
                    "trial's files in a folder of its own, by passing FOLDER to trial."
                )
        return None

    def _has_seed_in_path(self, path: str, seed: int) -> bool:
        """Say whether the seed is one of the numbers in a path, as 3 is in "run-3/best.pt"."""
        return str(seed) in re.findall(r"\d+", self._data.shown(path))

    def _error_for_caches_in_checkout(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses
    ) -> StateError | None:
        """Return an error if a trial at a revision read what today's code may have cached.

        The checkout is the user's working tree. The notes on writers are no help here, since such
        a file may come from a run of the project's own script, and not from a trial.

        A file is taken for a cache if its path says so, as "cache/features.npy" does, or if the
        experiment's code both saves files and looks whether they are there.
        """
        if keyed.revision_call is None:
            return None
        caches = [path for path in accesses.preexisting if keyed.revision_call.may_be_a_cache(path)]
        paths = self.without_data(caches)
        if not paths:
            return None
        evidence = (
            f"{keyed.experiment.text} reads {self._describe(paths)} from the checkout, where "
            "today's code may have written it"
        )
        return self._state_error(evidence, paths, draw.seed)

    def _first_from_another_trial(self, files: dict[str, FileStatus], trial: str) -> str | None:
        """Return one of these files that another trial wrote and that is no data, if any is."""
        for path in self.without_data(files):
            if self._is_from_another_trial(path, files[path], trial):
                return path
        return None

    def _is_from_another_trial(self, path: str, status: FileStatus, trial: str) -> bool:
        """Say whether a trial other than this one left the file with this status."""
        writer = self._store.writer_of(path, status) or self._infer_writer(path, status)
        return writer is not None and writer != trial

    def _infer_writer(self, path: str, status: FileStatus) -> str | None:
        """Name the recent trial whose C code seems to have written a file, or return None.

        That is the latest trial that was running when the file changed, and that wrote at least as
        many bytes as the file has. It is noted in the store as the file's writer.
        """
        if not self._recent_writers:
            return None
        oldest_writer = self._recent_writers[0]
        if status.modified < oldest_writer.accesses.started:
            return None
        if path.endswith(".py"):  # an editor may save one while a trial runs
            return None
        for writer in reversed(self._recent_writers):
            if writer.accesses.may_have_written(status):
                self._store.note_writer(path, status, writer.trial)
                return writer.trial
        return None

    def _state_error(
        self, evidence: str, paths: Collection[str], seed: int, touched: Collection[str] = ()
    ) -> StateError:
        """Make the error for state in these files, with the `claims_data` line that allows them.

        With `seed`, the line covers their like on other seeds: "cache/3/a.npy" on seed 3 may give
        "cache". `touched` are all the files that the trial has read or left, if the caller gives
        them. They help `DataPaths.line_for` to choose a folder that does not cover too much.
        """
        return StateError(
            f"State carries over in a file: {evidence}. Keep each trial's files in a folder of its "
            "own, by passing FOLDER to trial. If sharing them can change no result, as with "
            "downloaded data, a table that trials only add to, or a cache whose key has the seed "
            "and every setting, add this to pytest.ini (as a list in TOML, or data= in a Session):"
            f"\n\n    {self._data.line_for(paths, seed, touched)}"
        )

    def _describe(self, paths: list[str]) -> str:
        """Name the first few paths for a message, and count the rest."""
        text = ", ".join(self._data.shown(path) for path in paths[:_MAX_PATHS_SHOWN])
        if len(paths) > _MAX_PATHS_SHOWN:
            text += f" and {len(paths) - _MAX_PATHS_SHOWN} more"
        return text
