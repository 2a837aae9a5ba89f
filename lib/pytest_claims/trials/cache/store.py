"""The trial store, `.claims_cache/`.

    runs/<run>/     this run's results and locks, and what its workers tell each other
    kept/<machine>/ results for --claims-reuse, by the versions and CPU that gave them
    written/        the files that trials have written, each with the trial that wrote it

When the store fails, trials are computed again.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_claims import atomic
from pytest_claims.digest import sha
from pytest_claims.trials.cache.dependencies import Dependencies, are_unchanged
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.watching.watch import FileStatus, status_of

MAX_KEPT_BYTES = 200 * 2**20
MAX_MACHINES = 4
_BLOCK_BYTES = 4096


# A file's path, its status as a trial left it, and that trial's name.
_WrittenFile = tuple[str, FileStatus | None, str]


def run_folder(root: Path, run_id: str) -> Path:
    return root / "runs" / run_id


def mark_idle(root: Path, run_id: str, worker: str) -> None:
    """Offer the slot of a worker that has run out of tests to the checks of the others."""
    with suppress(OSError):
        (run_folder(root, run_id) / f"{worker}.idle").touch()


def make_folder(root: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        atomic.write(root / ".gitignore", "*\n")


def _lock(path: Path) -> FileLock:
    """Never waited for, and only the system's own: a lock file would outlive a dead worker."""
    return FileLock(path, timeout=0, fallback_to_soft=False)


def _read_written(note: Path) -> list[_WrittenFile]:
    with suppress(OSError, ValueError, TypeError):
        entries = json.loads(note.read_bytes())
        return [(path, FileStatus(*status), trial) for path, status, trial in entries]
    return []


def _checksum(name: str, result: TrialResult, dependencies: Dependencies) -> str:
    return sha([name, sha(result.text.encode()), replace(result, text=""), dependencies])


class Store:
    """Results, locks and notes that the processes of one run share."""

    def __init__(
        self, root: Path, run_id: str, machine: str | None, reuse: bool, warn: Callable[[str], None]
    ) -> None:
        """Without the machine's digest, nothing is kept, or taken from earlier runs."""
        self._root = root
        self._folder = run_folder(root, run_id)
        self._kept = root / "kept" / machine if machine else None
        self._earlier = self._kept if reuse else None
        self._warn = warn
        self._written: dict[str, list[_WrittenFile]] = {}  # should the disk refuse them
        self.working = True
        with self._guarded():
            for folder in filter(None, (self._folder, self._kept)):
                make_folder(root, folder)
                os.utime(folder)

    def load(self, name: str) -> TrialResult | None:
        """None if it is missing, or if something that it depends on has changed."""
        result = self._read(self._folder, name)
        if result is None and self._earlier and (result := self._read(self._earlier, name)):
            with suppress(OSError):
                os.utime(self._earlier / f"{name}.json")  # the longest unused are dropped first
        return result

    def save(
        self, name: str, result: TrialResult, dependencies: Dependencies, keep: bool = True
    ) -> None:
        path = self._folder / f"{name}.json"
        content = json.dumps(
            {
                **vars(result),
                "dependencies": dependencies,
                "sha256": _checksum(name, result, dependencies),
            }
        )
        with self._guarded():
            atomic.write(path, content)
        if keep and self._kept:
            with self._guarded(), atomic.replacing(self._kept / path.name) as temporary:
                try:
                    os.link(path, temporary)
                except OSError:  # a file system without hard links
                    temporary.write_text(content)

    def note_writer(self, path: str, status: FileStatus, trial: str) -> None:
        self._note_written(path, [(path, status, trial)])

    def writer(self, path: str, status: FileStatus) -> str | None:
        """The trial, of this run or an earlier one, that left the file as it is."""
        return next((trial for _, left, trial in self._noted(path) if left == status), None)

    def note_suspects(self, digest: str, paths: Collection[str]) -> None:
        """Remember, as they are now, files that seem to change this experiment's results."""
        self._note_written(digest, [(path, now, "") for path in paths if (now := status_of(path))])

    def unchanged_suspects(self, digest: str) -> list[str]:
        return [path for path, status, _ in self._noted(digest) if status_of(path) == status]

    def _note_written(self, name: str, files: list[_WrittenFile]) -> None:
        self._written[name] = files
        with self._guarded():
            (self._root / "written").mkdir(exist_ok=True)
            atomic.write(self._root / "written" / sha(name), json.dumps(files))

    def _noted(self, name: str) -> list[_WrittenFile]:
        return _read_written(self._root / "written" / sha(name)) + self._written.get(name, [])

    def read_note(self, name: str) -> str | None:
        with suppress(OSError):
            return (self._folder / f"{name}.note").read_text()
        return None

    def write_note(self, name: str, text: str) -> None:
        """For the run's other processes."""
        with self._guarded():
            atomic.write(self._folder / f"{name}.note", text)

    def idle_workers(self) -> list[str]:
        """The names of the xdist workers that have run out of tests."""
        return [path.name for path in self._folder.glob("*.idle")]

    @contextmanager
    def holding(self, name: str) -> Iterator[bool]:
        """Yield whether the caller has the lock of this name: False while another holds it.

        The system releases the lock of a process that dies.
        """
        lock = _lock(self._folder / f"{name}.lock")
        busy = False
        with self._guarded():
            try:
                lock.acquire()
            except Timeout:
                busy = True
        try:
            yield not busy
        finally:
            lock.release()

    try_lock = holding  # BRIDGE

    writer_of = writer  # BRIDGE

    @property
    def is_working(self) -> bool:  # BRIDGE
        return self.working

    def _read(self, folder: Path, name: str) -> TrialResult | None:
        path = folder / f"{name}.json"
        try:
            fields = json.loads(path.read_bytes())
            checksum, dependencies = fields.pop("sha256"), fields.pop("dependencies")
            result = TrialResult(**fields)
            if checksum == _checksum(name, result, dependencies):
                return result if are_unchanged(dependencies) else None
        except OSError:  # it is missing, or the disk has a passing fault: nothing is damaged
            return None
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            pass
        self._warn(f"A stored trial in {self._root} was damaged, and was recomputed.")
        with suppress(OSError):
            path.unlink()
        return None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.working = False
            self._warn(
                f"The trial store {self._root} can't be written or locked ({error.strerror}), so "
                "trials may have run twice or out of turn, and may not be kept."
            )


@contextmanager
def store_in_use(root: Path, run_id: str) -> Iterator[None]:
    """Held by the controller for the length of a run; afterwards the store is tidied."""
    folder = run_folder(root, run_id)
    alive = _lock(folder / "alive.lock")
    with suppress(OSError):
        make_folder(root, folder)
        alive.acquire()
    try:
        yield
    finally:
        alive.release()
        shutil.rmtree(folder, ignore_errors=True)
        # Another run may be tidying too, and whatever is missed now goes next time.
        with suppress(OSError):
            _drop_dead_runs(root / "runs")
        with suppress(OSError):
            trim(root / "kept")
        with suppress(OSError):
            _drop_changed_files(root / "written")


def _drop_changed_files(folder: Path) -> None:
    for note in folder.iterdir():
        if not any(status_of(path) == status for path, status, _ in _read_written(note)):
            note.unlink()


def _drop_dead_runs(runs: Path) -> None:
    for folder in runs.iterdir():
        # A young folder may belong to a run that is still collecting, and has no lock yet.
        if time.time() - folder.stat().st_mtime > 600:
            with suppress(Timeout), _lock(folder / "alive.lock"):
                shutil.rmtree(folder, ignore_errors=True)


def trim(kept: Path, most_bytes: int = MAX_KEPT_BYTES) -> None:
    """Keep the latest few machines' folders, and the most recently used trials that fit."""
    folders = sorted(kept.iterdir(), key=lambda folder: folder.stat().st_mtime, reverse=True)
    for folder in folders[MAX_MACHINES:]:
        shutil.rmtree(folder, ignore_errors=True)
    files = [(entry.stat(), entry.path) for s in folders[:MAX_MACHINES] for entry in os.scandir(s)]
    for status, path in sorted(files, key=lambda file: file[0].st_mtime, reverse=True):
        most_bytes -= max(status.st_size, _BLOCK_BYTES)
        if most_bytes < 0:
            os.unlink(path)


in_use = store_in_use  # BRIDGE
