"""Temporary folders that a later run removes if their process was killed.

Beside each folder is a lock file, which its process holds. The system releases the lock of a dead
process, so a folder whose lock can be taken has been abandoned.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pytest_claims.errors import ClaimError

_KEPT = ".kept"  # marks a folder that was left on purpose, for its user to look at


@contextmanager
def using_the_disk() -> Iterator[None]:
    """Around the plugin's own temporary files: says where the trouble is, and what to do."""
    try:
        yield
    except OSError as error:
        folder = tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
        raise ClaimError(
            f"The temporary folder {folder} can't be written: {error.strerror or error}. "
            "Make room there, or set TMPDIR to another folder."
        ) from None


class TemporaryFolder:
    """A new, empty folder. Its path is resolved, as are the paths that a trial is seen to open."""

    def __init__(self) -> None:
        name = f"claims-{os.getpid()}-{os.urandom(4).hex()}"
        with using_the_disk():
            self.path = Path(tempfile.gettempdir(), name).resolve()
            self._lock = FileLock(f"{self.path}.lock", fallback_to_soft=False, thread_local=False)
            with suppress(OSError):  # without locks, the folder is only never taken for abandoned
                self._lock.acquire()
            self.path.mkdir(mode=0o700)

    def keep(self) -> None:
        with suppress(OSError):
            (self.path / _KEPT).touch()
        self._unlock()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._unlock()

    def _unlock(self) -> None:
        self._lock.release()
        with suppress(OSError):
            os.unlink(self._lock.lock_file)


def is_in_temporary_folder(path: str) -> bool:
    return bool(re.search(r"[/\\]claims-\d+-[0-9a-f]{8}([/\\]|$)", path))


def remove_abandoned() -> None:
    with suppress(OSError):
        for lock in Path(tempfile.gettempdir()).glob("claims-*-*.lock"):
            with suppress(OSError), FileLock(lock, timeout=0, fallback_to_soft=False):
                if not lock.with_suffix("").joinpath(_KEPT).exists():
                    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
                lock.unlink()


@contextmanager
def trial_folder() -> Iterator[Path]:
    """New and empty. It is removed afterwards, unless the trial fails."""
    folder, failed = TemporaryFolder(), False
    try:
        yield folder.path
    except BaseException as error:
        if failed := not isinstance(error, KeyboardInterrupt):
            error.add_note(f"The trial's folder is kept: {folder.path}")
        raise
    finally:
        (folder.keep if failed else folder.remove)()
