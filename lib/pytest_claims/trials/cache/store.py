"""The store: the folder `.claims_cache/`, through which processes and runs share their trials.

The problem. The workers of one run must share results and take turns, and a later run may reuse
the results. Any process can die at any moment, and the disk may be full or read-only.

The approach. Everything is a small file, which is written atomically. A result has a checksum, so
a damaged one is dropped and never misread. Locks are the operating system's, which end with their
process. The folders are:

    runs/<run>/      this run's results and locks, and the notes that its workers leave each other
    kept/<machine>/  results for --claims-reuse, by the packages and hardware that gave them
    written/         lists of the files that trials have left, to notice state in later runs too

The limits. The store is only a cache. If it fails, the run warns and computes its trials again,
and its workers can't take turns.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from pytest_claims import atomic
from pytest_claims.digest import sha
from pytest_claims.trials.cache.dependencies import Dependencies, are_unchanged
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.watching.file_status import FileStatus, status_of

# These two limits are judgements, which trade room on the disk against trials computed again.
MAX_KEPT_BYTES = 200 * 2**20
MAX_MACHINES = 4  # each upgrade of a package makes a new "machine"
_DISK_BLOCK_BYTES = 4096  # the least room that a file takes on most file systems
# A run's folder that is younger may belong to a run that is still collecting, and has no lock yet.
_MIN_SECONDS_BEFORE_REMOVAL = 600
# What reading a result raises if its file is cut short, has another shape or fails its checksum.
_ERRORS_OF_DAMAGE = (ValueError, TypeError, AttributeError, KeyError, RecursionError)


class WrittenFile(NamedTuple):
    """A file as some trial has left it."""

    path: str
    status: FileStatus
    trial: str = ""  # the name of that trial, if it is known

    def is_unchanged(self) -> bool:
        return status_of(self.path) == self.status


class Store:
    """What the processes of one run share through the disk.

    - The results of trials.
    - Locks, by which the processes take turns.
    - Notes, which are short texts that one process leaves for the others.
    - Lists of files that trials have written, by which a later trial or run notices state.
    """

    def __init__(
        self, root: Path, run_id: str, machine: str | None, reuse: bool, warn: Callable[[str], None]
    ) -> None:
        """Open the store in the folder `root`, and make its folders.

        Parameters
        ----------
        machine
            A digest of the installed packages and the hardware, under which results are kept for
            later runs. None turns off both keeping and reuse.
        reuse
            Whether to take the results that earlier runs have kept.
        warn
            Adds a warning to the run's summary.
        """
        self.is_working = True  # until something can't be written or locked
        self._root = root
        self._run_folder = run_folder(root, run_id)
        self._kept_folder = root / "kept" / machine if machine else None
        self._reuse = reuse
        self._warn = warn
        # A copy of the lists that this process has saved, in case the disk refuses them.
        self._own_file_lists: dict[str, list[WrittenFile]] = {}

        with self._disk_errors_as_warnings():
            for folder in (self._run_folder, self._kept_folder):
                if folder is not None:
                    _make_folder(root, folder)
                    os.utime(folder)  # tidying goes by when a folder was last used

    def load(self, trial: str) -> TrialResult | None:
        """Return the result of the named trial, or None if it is missing or out of date.

        This run's results are tried first, and then, with `reuse`, those kept from earlier runs.
        """
        result = self._read_result(self._run_folder, trial)
        if result is None and self._reuse:
            return self._load_kept(trial)
        return result

    def _load_kept(self, trial: str) -> TrialResult | None:
        """Return a trial's result from an earlier run, if there is one, and mark it as used."""
        if self._kept_folder is None:
            return None
        result = self._read_result(self._kept_folder, trial)
        if result is not None:
            # `trim_kept_results` removes the files with the oldest times.
            with suppress(OSError):
                os.utime(self._kept_folder / f"{trial}.json")
        return result

    def save(
        self, trial: str, result: TrialResult, dependencies: Dependencies, *, keep: bool = True
    ) -> None:
        """Store the result of the named trial for this run, and with `keep` for later runs too."""
        path = self._run_folder / f"{trial}.json"
        checksum = _checksum(trial, result, dependencies)
        content = json.dumps({**vars(result), "dependencies": dependencies, "sha256": checksum})
        with self._disk_errors_as_warnings():
            atomic.write(path, content)
        if keep and self._kept_folder is not None:
            with self._disk_errors_as_warnings():
                _link_or_write(path, self._kept_folder / path.name, content)

    def save_file_list(self, name: str, files: list[WrittenFile]) -> None:
        """Store a list of files that trials have written, for this run and for later ones.

        `name` is any text by which to find the list again, such as a file's path or an experiment's
        digest. An earlier list of that name is replaced.
        """
        self._own_file_lists[name] = files
        folder = self._root / "written"
        with self._disk_errors_as_warnings():
            folder.mkdir(exist_ok=True)
            atomic.write(folder / sha(name), json.dumps(files))

    def load_file_list(self, name: str) -> list[WrittenFile]:
        """Return the files that `save_file_list` has stored under this name, in any process.

        This process's own copy of the list is added, in case it could not be written to the disk.
        So a file may come twice.
        """
        on_disk = _read_file_list(self._root / "written" / sha(name))
        return on_disk + self._own_file_lists.get(name, [])

    def write_note(self, name: str, text: str) -> None:
        """Leave a text under this name for the run's other processes."""
        with self._disk_errors_as_warnings():
            atomic.write(self._run_folder / f"{name}.note", text)

    def read_note(self, name: str) -> str | None:
        """Return the text that a process of this run has left under this name, if one has."""
        try:
            return (self._run_folder / f"{name}.note").read_text()
        except OSError:
            return None

    def idle_workers(self) -> list[str]:
        """Name the xdist workers that have run out of tests, so that their slots can be borrowed.

        Each is named by the file that `mark_idle` has made for it, such as "gw1.idle".
        """
        return [path.name for path in self._run_folder.glob("*.idle")]

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        """Try to take the named lock for a `with` block, and yield whether the caller may go on.

        This never waits. It yields True if it has got the lock, and False if someone else holds it.
        Where locks don't work at all, it warns and yields True, so that the run goes on without
        them.
        """
        lock = _system_lock(self._run_folder / f"{name}.lock")
        may_go_on = True
        with self._disk_errors_as_warnings():
            try:
                lock.acquire()
            except Timeout:  # another holder has it, which is no fault of the disk
                may_go_on = False
        try:
            yield may_go_on
        finally:
            lock.release()

    def _read_result(self, folder: Path, trial: str) -> TrialResult | None:
        """Read a trial's result from one folder. Return None if it is missing or out of date.

        A damaged file also gives None. It is deleted, and the run gets a warning.
        """
        path = folder / f"{trial}.json"
        try:
            result, dependencies = _parse_result(path.read_bytes(), trial)
            return result if are_unchanged(dependencies) else None
        except OSError:  # it is missing, or the disk has a passing fault: nothing is damaged
            return None
        except _ERRORS_OF_DAMAGE:
            self._discard_damaged(path)
            return None

    def _discard_damaged(self, path: Path) -> None:
        """Warn of a damaged result, and delete its file."""
        self._warn(f"A stored trial in {self._root} was damaged, and was recomputed.")
        with suppress(OSError):
            path.unlink()

    @contextmanager
    def _disk_errors_as_warnings(self) -> Iterator[None]:
        """Catch an OSError in a `with` block, warn of it, and set `is_working` to False.

        The store is only a cache, so the run can go on without it.
        """
        try:
            yield
        except OSError as error:
            self.is_working = False
            self._warn(
                f"The trial store {self._root} can't be written or locked ({error.strerror}), so "
                "trials may have run twice or out of turn, and may not be kept. Check the folder's "
                "permissions and the room on its disk."
            )


def run_folder(root: Path, run_id: str) -> Path:
    """Return the folder of one run, within the store at `root`."""
    return root / "runs" / run_id


def mark_idle(root: Path, run_id: str, worker: str) -> None:
    """Note that an xdist worker has run out of tests, by making a file such as "gw1.idle".

    The other workers see that through `Store.idle_workers`, and may then use its slot.
    """
    with suppress(OSError):
        (run_folder(root, run_id) / f"{worker}.idle").touch()


def _make_folder(root: Path, folder: Path) -> None:
    """Make a folder within the store at `root`, and have git ignore the whole store."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        atomic.write(root / ".gitignore", "*\n")


def _link_or_write(source: Path, target: Path, content: str) -> None:
    """Atomically make `target` a hard link to `source`, or else write the same `content` to it."""
    with atomic.replacing(target) as temporary:  # renamed to `target` when the block ends
        try:
            os.link(source, temporary)
        except OSError:  # a file system without hard links
            temporary.write_text(content)


def _system_lock(path: Path) -> FileLock:
    """Make a lock that raises Timeout at once if it is taken, and that ends with its process.

    filelock's "soft" fallback is a plain file, which would outlive a worker that has died.
    """
    return FileLock(path, timeout=0, fallback_to_soft=False)


def _parse_result(content: bytes, trial: str) -> tuple[TrialResult, Dependencies]:
    """Parse the file of a stored result. Raise one of `_ERRORS_OF_DAMAGE` if it is damaged."""
    fields = json.loads(content)
    checksum = fields.pop("sha256")
    dependencies = fields.pop("dependencies")
    result = TrialResult(**fields)
    if checksum != _checksum(trial, result, dependencies):
        raise ValueError("the checksum is wrong")
    return result, dependencies


def _checksum(trial: str, result: TrialResult, dependencies: Dependencies) -> str:
    """Digest all that the file of a stored result says, with the name of its trial."""
    # `sha` digests bytes directly, and anything else by its `repr`, which is slow for a long text.
    # So the result's text is digested separately, as bytes.
    text_digest = sha(result.text.encode())
    result_without_text = replace(result, text="")
    return sha([trial, text_digest, result_without_text, dependencies])


def _read_file_list(list_path: Path) -> list[WrittenFile]:
    """Read one list of the folder `written/`. A missing or a damaged one is empty."""
    try:
        entries = json.loads(list_path.read_bytes())
        return [WrittenFile(path, FileStatus(*status), trial) for path, status, trial in entries]
    except (OSError, ValueError, TypeError):
        return []


@contextmanager
def store_in_use(root: Path, run_id: str) -> Iterator[None]:
    """Mark a run's folder as in use, so that no other run removes it. Afterwards, tidy the store.

    The mark is a lock, `alive.lock`. When the block ends, the run's own folder is deleted too. One
    process of each run enters this: under xdist, the controller.
    """
    folder = run_folder(root, run_id)
    alive_lock = _system_lock(folder / "alive.lock")
    with suppress(OSError):
        _make_folder(root, folder)
        alive_lock.acquire()
    try:
        yield
    finally:
        alive_lock.release()
        shutil.rmtree(folder, ignore_errors=True)
        _tidy(root)


def _tidy(root: Path) -> None:
    """Remove from the store the folders of dead runs, old kept results and outdated lists."""
    # Another run may be tidying too, and whatever is missed now goes next time.
    with suppress(OSError):
        _remove_dead_runs(root / "runs")
    with suppress(OSError):
        trim_kept_results(root / "kept")
    with suppress(OSError):
        _remove_outdated_file_lists(root / "written")


def _remove_dead_runs(runs_folder: Path) -> None:
    """Remove the folders of runs that were killed: those that are old, and that nobody locks."""
    for folder in runs_folder.iterdir():
        age_in_seconds = time.time() - folder.stat().st_mtime
        if age_in_seconds > _MIN_SECONDS_BEFORE_REMOVAL:
            # A live run holds this lock, so taking it raises Timeout and the folder stays.
            with suppress(Timeout), _system_lock(folder / "alive.lock"):
                shutil.rmtree(folder, ignore_errors=True)


def _remove_outdated_file_lists(written_folder: Path) -> None:
    """Remove each list whose files have all changed or gone since it was saved."""
    for list_path in written_folder.iterdir():
        is_still_of_use = any(file.is_unchanged() for file in _read_file_list(list_path))
        if not is_still_of_use:
            list_path.unlink()


def trim_kept_results(kept_folder: Path, max_bytes: int = MAX_KEPT_BYTES) -> None:
    """Delete the kept results that have gone unused for longest.

    `kept_folder` has a subfolder for each "machine": one set of packages and hardware. Only the
    `MAX_MACHINES` most recently used stay, and of their results the latest that fit in `max_bytes`.
    """
    machines = sorted(kept_folder.iterdir(), key=os.path.getmtime, reverse=True)
    for folder in machines[MAX_MACHINES:]:
        shutil.rmtree(folder, ignore_errors=True)
    _delete_oldest_files(machines[:MAX_MACHINES], max_bytes)


def _delete_oldest_files(folders: list[Path], max_bytes: int) -> None:
    """Delete all of these folders' files but the latest ones that together fit in `max_bytes`."""
    files: list[os.DirEntry[str]] = []
    for folder in folders:
        files += os.scandir(folder)
    files.sort(key=lambda file: file.stat().st_mtime, reverse=True)
    total_bytes = 0
    for file in files:
        total_bytes += max(file.stat().st_size, _DISK_BLOCK_BYTES)
        if total_bytes > max_bytes:
            os.unlink(file.path)
