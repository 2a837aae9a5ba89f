"""Which trial wrote a file that another trial reads.

A file outlives a process, so a new process would read it too, and agree. A check that rests on
such a file can't be verified.
"""

import os
from bisect import bisect_right
from itertools import islice
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.identity.keys import Task, trial_name
from pytest_claims.trials.store import Store
from pytest_claims.trials.watch.accesses import Accesses

_MOST_NOTED = 1000  # files of one trial


class FileWriters:
    """Knows the writes that any worker's trials were seen to make, and when our own trials ran."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._root = store, settings.root
        self._run_started = int((settings.started - 1) * 1e9)
        self._spans: list[tuple[int, int, str]] = []

    def note_span(self, task: Task, draw: Draw, started: int, ended: int) -> None:
        """No hook sees what C code writes, but the file's time falls within the trial."""
        self._spans.append((started, ended, _name(task, draw)))

    def note_writes(self, task: Task, draw: Draw, accesses: Accesses) -> None:
        for path, modified in islice(accesses.left_times.items(), _MOST_NOTED):
            self._store.write_note(f"writer-{sha(path)}", f"{modified} {_name(task, draw)}")

    def written_by_others(self, task: Task, draw: Draw, accesses: Accesses) -> list[str]:
        """Of the files that this trial read, those that another trial of the run wrote.

        A log that it reads and appends to is one of them.
        """
        return sorted(
            path
            for path, modified in accesses.found_times.items()
            if path in accesses.appended
            or (
                modified > self._run_started
                and not self._is_a_librarys_cache(path)
                and self._writer(path, modified) not in (None, _name(task, draw))
            )
        )

    def _writer(self, path: str, modified: int) -> str | None:
        noted, _, trial = (self._store.read_note(f"writer-{sha(path)}") or "").partition(" ")
        if noted == str(modified):
            return trial
        if path.endswith(".py"):
            return None  # no C code writes these, but an editor may while a trial runs
        position = bisect_right(self._spans, (modified,))
        if position and modified <= self._spans[position - 1][1]:
            return self._spans[position - 1][2]
        return None

    def _is_a_librarys_cache(self, path: str) -> bool:
        """Such as downloads in ~/.cache, and the kernels that torch.compile has built."""
        hidden_in_home = path.startswith(os.path.expanduser(os.path.join("~", ".")))
        return (hidden_in_home and not Path(path).is_relative_to(self._root)) or (
            "torchinductor_" in path
        )


def _name(task: Task, draw: Draw) -> str:
    return trial_name(task.digest, draw)
