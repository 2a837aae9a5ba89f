"""A file that one trial writes and another reads is state.

A file outlives a process, so the repeat would read it too, and agree. The store therefore keeps
the writer of each file, also for later runs, until the file changes.
"""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import replace

from pytest_claims.errors import StateError
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.watching.data_paths import DataPaths
from pytest_claims.trials.watching.watch import Accesses, FileStatus


class FileState:
    """Is told what each trial touched, and refuses a trial that has read another's file."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._data = DataPaths(settings)
        # The latest trials that wrote any bytes: C code may have put those in any file.
        self._recent: deque[tuple[str, Accesses]] = deque(maxlen=1000)
        # The digests of the experiments that have listed other trials' files beside their own,
        self.listers: set[str] = set()
        # and of those whose repeat has run with the cache of `datasets` off.
        self.cache_users: set[str] = set()

    def check(self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses) -> StateError | None:
        """Note the trial's writes, and give the error if it has read state."""
        trial = f"{keyed.digest}-{draw.name}"
        shared = [
            path
            for path, status in accesses.found.items()
            if path in accesses.left or self._writer(path, status) not in (None, trial)
        ]
        for path, status in accesses.left.items():
            self._store.note_writer(path, status, trial)
        if accesses.bytes_written:
            span = Accesses(started=accesses.started, ended=accesses.ended)
            self._recent.append((trial, replace(span, bytes_written=accesses.bytes_written)))
        if accesses.had_cache_off:
            self.cache_users.add(keyed.digest)

        state = self.without_data(shared)
        if not state:
            choice = self._choice_by_listing(keyed, draw, trial, accesses)
            return choice or self._cache_of_the_checkout(keyed, draw, accesses)
        if state[0] in accesses.left:
            deed = f"reads and then changes {self._listed(state)}"
        else:
            deed = f"reads {self._listed(state)}, which another trial wrote"
        touched = accesses.found.keys() | accesses.left.keys()
        evidence = f"on {draw.label}, {keyed.experiment.text} {deed}"
        return self._error(evidence, state, draw.seed, touched)

    def _choice_by_listing(
        self, keyed: KeyedExperiment, draw: Draw, trial: str, accesses: Accesses
    ) -> StateError | None:
        """Refuse a trial that has picked a file from a listing which also offered other trials'.

        It got its own this time, but that rested on how the names or the times happened to sort.
        """
        for own, rivals in accesses.rivals.items():
            others = (
                path
                for path in self.without_data(rivals)
                if self._writer(path, rivals[path]) not in (None, trial)
            )
            other = next(others, None)
            if other is None:
                continue
            self.listers.add(keyed.digest)
            may_pick_by_seed = str(draw.seed) in re.findall(r"\d+", self._data.shown(own))
            if own in accesses.read_back and not may_pick_by_seed:
                return StateError(
                    f"State carries over in a file: on {draw.label}, {keyed.experiment.text} lists "
                    f"a folder and loads {self._listed([own])} from it, but could as well get "
                    f"{self._listed([other])}, which another trial wrote. Save each trial's files "
                    "in a folder of its own, by passing FOLDER to trial."
                )
        return None

    def _cache_of_the_checkout(
        self, keyed: KeyedExperiment, draw: Draw, accesses: Accesses
    ) -> StateError | None:
        """It may have been filled outside any trial, as by the project's own script."""
        found = filter(keyed.revision.may_be_a_cache, accesses.found) if keyed.revision else ()
        if not (paths := self.without_data(list(found))):
            return None
        evidence = f"{keyed.experiment.text} reads {self._listed(paths)} from the checkout"
        return self._error(f"{evidence}, where today's code may have written it", paths, draw.seed)

    def blame(
        self, keyed: KeyedExperiment, paths: Collection[str], evidence: str, seed: int = 0
    ) -> StateError:
        """For files that a repeat has shown to be state, though nothing saw them being read."""
        self._store.note_suspects(keyed.digest, paths)
        return self._error(f"{evidence}, and it writes {self._listed(sorted(paths))}", paths, seed)

    def refuse_blamed(self, keyed: KeyedExperiment) -> None:
        """By a later run such files may have stopped changing, and every repeat would agree."""
        if paths := self.without_data(self._store.unchanged_suspects(keyed.digest)):
            raise self.blame(
                keyed, paths, f"an earlier check could not repeat {keyed.experiment.text}"
            )

    def without_data(self, paths: Collection[str]) -> list[str]:
        return self._data.without_data(paths)

    def _writer(self, path: str, status: FileStatus) -> str | None:
        if writer := self._store.writer(path, status):
            return writer
        is_recent = self._recent and self._recent[0][1].started <= status.modified
        if is_recent and not path.endswith(".py"):  # an editor may save one while a trial runs
            for trial, accesses in reversed(self._recent):
                if accesses.may_have_written(status):
                    self._store.note_writer(path, status, trial)
                    return trial
        return None

    def _error(
        self, evidence: str, paths: Collection[str], seed: int, touched: Collection[str] = ()
    ) -> StateError:
        return StateError(
            f"State carries over in a file: {evidence}. Keep each trial's files in a folder of its "
            "own, by passing FOLDER to trial. If sharing them can change no result, as with "
            "downloaded data, a table that trials only add to, or a cache whose key has the seed "
            "and every setting, add this to pytest.ini (as a list in TOML, or data= in a Session):"
            f"\n\n    {self._data.line_for(paths, seed, touched)}"
        )

    def _listed(self, paths: list[str]) -> str:
        more = f" and {len(paths) - 2} more" if len(paths) > 2 else ""
        return ", ".join(map(self._data.shown, paths[:2])) + more
