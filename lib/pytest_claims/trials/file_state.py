"""A file that one trial writes and another reads is state.

A file outlives a process, so the repeat would read it too, and agree. The store therefore keeps
the writer of each file, also for later runs, until the file changes.
"""

import os
import shlex
import tempfile
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_claims.errors import StateError
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import Task
from pytest_claims.trials.cache.project import project_modules
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.cache.watch import Accesses, FileStatus
from pytest_claims.trials.draws import Draw

# Where well-known libraries keep downloads and compiled kernels.
_IN_USER_CACHE = (
    "huggingface",
    "torch",
    "torch_extensions",
    "matplotlib",
    "clip",
    "whisper",
    "vllm",
)
_IN_HOME = (
    *("scikit_learn_data", "nltk_data", "tensorflow_datasets", "gensim-data", "seaborn-data"),
    *(".keras", ".matplotlib", ".triton", ".nv", ".cupy"),
)
_IN_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME", "KERAS_HOME", "MPLCONFIGDIR"),
    *("SCIKIT_LEARN_DATA", "TFDS_DATA_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"),
)
_IN_TEMPORARY = ("torchinductor_", "data-gym-cache")  # the beginnings of names


class FileState:
    """Is told what each trial touched, and refuses a trial that has read another's file."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        # The latest trials that wrote any bytes: C code may have put those in any file.
        self._recent: deque[tuple[str, Accesses]] = deque(maxlen=1000)

    def check(self, task: Task, draw: Draw, accesses: Accesses) -> StateError | None:
        """Note the trial's writes, and give the error if it has read state."""
        trial = f"{task.digest}-{draw.name}"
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
        if not (state := self.without_data(shared)):
            return self._cache_of_the_checkout(task, accesses)
        how = "reads and then changes" if state[0] in accesses.left else "reads"
        whose = "" if state[0] in accesses.left else ", which another trial wrote"
        found = f"on {draw.label}, {task.experiment.text} {how} {self._listed(state)}{whose}"
        return self._error(found, state)

    def _cache_of_the_checkout(self, task: Task, accesses: Accesses) -> StateError | None:
        """It may have been filled outside any trial, as by the project's own script."""
        found = filter(task.revision.may_be_a_cache, accesses.found) if task.revision else ()
        if not (paths := self.without_data(list(found))):
            return None
        evidence = f"{task.experiment.text} reads {self._listed(paths)} from the checkout"
        return self._error(f"{evidence}, where today's code may have written it", paths)

    def blame(self, task: Task, paths: Collection[str], evidence: str) -> StateError:
        """For files that a repeat has shown to be state, though nothing saw them being read."""
        self._store.note_suspects(task.digest, paths)
        return self._error(f"{evidence}, and it writes {self._listed(sorted(paths))}", paths)

    def refuse_blamed(self, task: Task) -> None:
        """By a later run such files may have stopped changing, and every repeat would agree."""
        if paths := self.without_data(self._store.unchanged_suspects(task.digest)):
            raise self.blame(
                task, paths, f"an earlier check could not repeat {task.experiment.text}"
            )

    def without_data(self, paths: Collection[str]) -> list[str]:
        if not paths:
            return []
        data = tuple(self._data_prefixes())
        return sorted(path for path in paths if not (path + os.sep).startswith(data))

    def _data_prefixes(self) -> Iterator[str]:
        home = Path(os.path.expanduser("~"))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
        folders = [cache / name for name in _IN_USER_CACHE] + [home / name for name in _IN_HOME]
        named = filter(None, map(os.environ.get, _IN_VARIABLES))
        for path in (*self._settings.data, *map(str, folders), *named):
            yield os.path.join(os.path.realpath(path), "")
        for name in _IN_TEMPORARY:
            yield os.path.join(os.path.realpath(tempfile.gettempdir()), name)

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

    def _error(self, evidence: str, paths: Collection[str]) -> StateError:
        added = dict.fromkeys(map(self._data_folder, sorted(paths)))
        listed = [*self._settings.data, *list(added)[:5]]
        line = " ".join(shlex.quote(self._shown(path)) for path in listed)
        return StateError(
            f"State carries over in a file: {evidence}. Write a trial's own files to FOLDER, and "
            "delete this one. If it depends on neither the seed nor the side, as downloaded data "
            f"does, add this to pytest.ini (as a list in TOML, or data= in a Session):\n\n"
            f"    claims_data = {line}"
        )

    def _data_folder(self, path: str) -> str:
        """The outermost folder around the file that is the project's own and holds no code."""
        found, root = Path(path), Path(self._settings.root).resolve()
        code = [Path(file).resolve() for file in project_modules().values()]
        bases = root, Path(os.path.expanduser("~/.cache")).resolve()
        for folder in found.parents:
            is_inside = any(base in folder.parents for base in bases)
            if not is_inside or any(folder in file.parents for file in code):
                break
            found = folder
        return str(found)

    def _listed(self, paths: list[str]) -> str:
        more = f" and {len(paths) - 2} more" if len(paths) > 2 else ""
        return ", ".join(map(self._shown, paths[:2])) + more

    def _shown(self, path: str) -> str:
        shown = Path(os.path.realpath(path))
        for base, sign in ((self._settings.root, ""), (os.path.expanduser("~"), "~")):
            if shown.is_relative_to(real := os.path.realpath(base)):
                shown = Path(sign, shown.relative_to(real))
                break
        return shown.as_posix() + "/" * os.path.isdir(path)
