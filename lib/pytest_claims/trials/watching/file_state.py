"""Refuses a trial that has read a file which another trial wrote.

Such a file is state, and the repeat can't show it: a file outlives every process, so the repeat
reads it too, and agrees. So each trial's accesses are checked against the writers of files.

The files that the author lists in `claims_data`, and libraries' download caches, are *exempt*:
trials may share them. A file that only C code reads is not seen here. If the repeat finds that
results depend on such a file, it *blames* the files that the experiment writes.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pytest_claims.errors import StateError
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.store import Store, WrittenFile
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.data_paths import DataPaths
from pytest_claims.trials.watching.scan import statuses_of
from pytest_claims.trials.watching.writers import FileWriters

_MAX_PATHS_SHOWN = 2  # in a message


class _FinishedTrial(NamedTuple):
    """One trial, with the files that it has touched."""

    keyed: KeyedExperiment
    draw: Draw
    accesses: Accesses

    @property
    def name(self) -> str:
        """A name that stays the same when the trial runs again, in this run or a later one."""
        return f"{self.keyed.digest}-{self.draw.name}"

    @property
    def text(self) -> str:
        """The start of a sentence about it, such as "on seed 3, train()"."""
        return f"on {self.draw.label}, {self.keyed.experiment.text}"


class _MixUp(NamedTuple):
    """Two files in one listed folder, of which a trial could have loaded the wrong one.

    For example, the trial wrote "best-0.91.pt", and another trial wrote "best-0.95.pt".
    """

    own_file: str
    other_file: str


class FileStateDetector:
    """Finds the state that passes from one trial to another in a file."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._writers = FileWriters(store)
        self._data_paths = DataPaths(settings)
        # Each experiment is known by its digest.
        self._experiments_that_listed_others_files: set[str] = set()
        self._experiments_run_with_cache_off: set[str] = set()

    def note_and_find_state(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses
    ) -> StateError | None:
        """Note what a finished trial has written, and return an error if it has read state.

        There are three kinds of such state: a file that trials share, a folder in which the trial
        could have picked another trial's file, and a file that a revision reads from the checkout.
        """
        trial = _FinishedTrial(keyed, draw, accesses)
        # Look up the earlier writers first, since `note_trial` replaces them with this trial.
        shared_files = self._shared_files_read_by(trial)
        self._writers.note_trial(trial.name, accesses)
        if accesses.had_cache_off:
            self._experiments_run_with_cache_off.add(keyed.digest)
        if shared_files:
            return self._shared_files_error(trial, shared_files)
        return self._note_and_find_mix_up(trial) or self._find_read_from_checkout(trial)

    def has_listed_others_files(self, keyed: KeyedExperiment) -> bool:
        """Say whether a trial of this experiment has had a `_MixUp` in a folder that it listed.

        That alone is no error. But the trial may have counted the files, or picked the latest, so
        this may explain why a repeat differs.
        """
        return keyed.digest in self._experiments_that_listed_others_files

    def has_run_with_cache_off(self, keyed: KeyedExperiment) -> bool:
        """Say whether an experiment uses Hugging Face's `datasets`, and has run without its cache.

        A repeat turns that cache off, so this may explain why the repeat differs.
        """
        return keyed.digest in self._experiments_run_with_cache_off

    def without_exempt(self, paths: Collection[str]) -> list[str]:
        """Sort these paths, and drop those that trials are allowed to share."""
        return self._data_paths.without_exempt(paths)

    def blame(
        self, keyed: KeyedExperiment, paths: Collection[str], evidence: str, seed: int
    ) -> StateError:
        """Make the error that blames a failed repeat on the files that the experiment writes.

        Those files, `paths`, are also saved in the store for `refuse_blamed`. `evidence` is a
        clause that says what the repeat on `seed` has found. The seed lets the error suggest a
        pattern that covers the files of other seeds too.
        """
        files = [WrittenFile(path, status) for path, status in statuses_of(paths).items()]
        self._store.save_file_list(name=keyed.digest, files=files)
        full_evidence = f"{evidence}, and it writes {self._describe(sorted(paths))}"
        return _state_error(full_evidence, self._data_paths.line_to_exempt(paths, seed))

    def refuse_blamed(self, keyed: KeyedExperiment) -> None:
        """Refuse an experiment if files that an earlier check has blamed are still there unchanged.

        Repeating it again would not be enough. A cache file, for example, stops changing once it is
        full, and then every repeat agrees. The files that remain are blamed anew.
        """
        blamed = self._store.load_file_list(name=keyed.digest)
        paths = self.without_exempt([file.path for file in blamed if file.is_unchanged()])
        if paths:
            evidence = f"an earlier check could not repeat {keyed.experiment.text}"
            # The earlier check's seed is not stored. It only shapes the suggested pattern.
            raise self.blame(keyed, paths, evidence, seed=0)

    def _shared_files_read_by(self, trial: _FinishedTrial) -> list[str]:
        """List the files from before a trial that it has read, and that pass state between trials.

        Either another trial wrote the file, or this trial changed it after reading it, so that
        the next trial will read what this one wrote.
        """
        shared = []
        for path, status in trial.accesses.older_files_read.items():
            is_changed_by_it = path in trial.accesses.changed
            if is_changed_by_it or self._writers.is_from_another_trial(path, status, trial.name):
                shared.append(path)
        return self.without_exempt(shared)

    def _shared_files_error(self, trial: _FinishedTrial, paths: list[str]) -> StateError:
        """Make the error for shared files. Its wording fits the first of them."""
        accesses = trial.accesses
        if paths[0] in accesses.changed:
            evidence = f"{trial.text} reads and then changes {self._describe(paths)}"
        else:
            evidence = f"{trial.text} reads {self._describe(paths)}, which another trial wrote"
        # The suggested line may name a whole folder, if that holds only files of this trial.
        touched = accesses.older_files_read.keys() | accesses.changed.keys()
        line = self._data_paths.line_to_exempt(paths, trial.draw.seed, touched)
        return _state_error(evidence, line)

    def _note_and_find_mix_up(self, trial: _FinishedTrial) -> StateError | None:
        """Return an error if a trial has loaded its own file, but could as well have got another's.

        An example is a trial that loads the best checkpoint in a shared folder. Every possible
        mix-up is noted for `has_listed_others_files`, even if it is no error.
        """
        for mix_up in self._possible_mix_ups(trial):
            self._experiments_that_listed_others_files.add(trial.keyed.digest)
            has_loaded_own_file = mix_up.own_file in trial.accesses.read_back
            # A trial that loads "model-3.pt" on seed 3 has probably asked for that very file.
            may_pick_by_seed = self._has_seed_in_path(mix_up.own_file, trial.draw.seed)
            if has_loaded_own_file and not may_pick_by_seed:
                return self._mix_up_error(trial, mix_up)
        return None

    def _possible_mix_ups(self, trial: _FinishedTrial) -> Iterator[_MixUp]:
        """Pair each of a trial's own files with the first lookalike that another trial wrote.

        A lookalike lies in the same listed folder, and its name differs only in numbers. A file
        that has no such lookalike is skipped.
        """
        for own_file, status_by_lookalike in trial.accesses.lookalikes.items():
            for path in self.without_exempt(status_by_lookalike):
                status = status_by_lookalike[path]
                if self._writers.is_from_another_trial(path, status, trial.name):
                    yield _MixUp(own_file, other_file=path)
                    break  # one is enough

    def _has_seed_in_path(self, path: str, seed: int) -> bool:
        """Say whether the seed is one of the numbers in a path, as 3 is in "run-3/best.pt"."""
        return str(seed) in re.findall(r"\d+", self._data_paths.shortened(path))

    def _mix_up_error(self, trial: _FinishedTrial, mix_up: _MixUp) -> StateError:
        return StateError(
            f"State carries over in a file: {trial.text} lists a folder and loads "
            f"{self._describe([mix_up.own_file])} from it, but could as well get "
            f"{self._describe([mix_up.other_file])}, which another trial wrote. Save each "
            "trial's files in a folder of its own, by passing FOLDER to trial."
        )

    def _find_read_from_checkout(self, trial: _FinishedTrial) -> StateError | None:
        """Return an error if a trial at a revision has read what today's code may have cached.

        Such a file in the user's checkout may come from a script of the project, and so have no
        trial as its writer.
        """
        revision = trial.keyed.revision_call
        if revision is None:
            return None
        caches = [path for path in trial.accesses.older_files_read if revision.may_be_a_cache(path)]
        paths = self.without_exempt(caches)
        if not paths:
            return None
        evidence = (
            f"{trial.keyed.experiment.text} reads {self._describe(paths)} from the checkout, where "
            "today's code may have written it"
        )
        return _state_error(evidence, self._data_paths.line_to_exempt(paths, trial.draw.seed))

    def _describe(self, paths: list[str]) -> str:
        """Name the first few paths for a message, and count the rest."""
        text = ", ".join(self._data_paths.shortened(path) for path in paths[:_MAX_PATHS_SHOWN])
        if len(paths) > _MAX_PATHS_SHOWN:
            text += f" and {len(paths) - _MAX_PATHS_SHOWN} more"
        return text


def _state_error(evidence: str, line_to_exempt: str) -> StateError:
    """Make the error for state in files. It ends with a `claims_data` line that allows them."""
    return StateError(
        f"State carries over in a file: {evidence}. Keep each trial's files in a folder of its "
        "own, by passing FOLDER to trial. If sharing them can change no result, as with "
        "downloaded data, a table that trials only add to, or a cache whose key has the seed "
        "and every setting, add this to pytest.ini (as a list in TOML, or data= in a Session):"
        f"\n\n    {line_to_exempt}"
    )
