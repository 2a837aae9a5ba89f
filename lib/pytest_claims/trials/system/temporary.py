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

# A file of this name marks a folder that was left on purpose, for its user to look at.
_KEPT_MARK = ".kept"

# The name of a `TemporaryFolder` as one part of a path, as in "/tmp/claims-4711-0a1b2c3d/log".
_FOLDER_IN_PATH = re.compile(r"[/\\]claims-\d+-[0-9a-f]{8}([/\\]|$)")


@contextmanager
def explaining_disk_errors() -> Iterator[None]:
    """Wrap code that writes temporary files, to explain a full or unwritable disk to the user.

    An `OSError` within the `with` block becomes a `ClaimError` that says what to do.
    """
    try:
        yield
    except OSError as error:
        folder = tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
        raise ClaimError(
            f"The temporary folder {folder} can't be written: {error.strerror or error}. "
            "Make room there, or set TMPDIR to another folder."
        ) from None


class TemporaryFolder:
    """A new, empty folder, which is locked until `keep` or `remove` is called.

    Its `path` has no links in it, like the paths that a trial is seen to open.
    """

    def __init__(self) -> None:
        """Take the lock that marks the folder as in use, and then create the folder."""
        name = f"claims-{os.getpid()}-{os.urandom(4).hex()}"
        with explaining_disk_errors():
            self.path = Path(tempfile.gettempdir(), name).resolve()
            self._lock = FileLock(
                f"{self.path}.lock",
                # A "soft" lock is a mere file, which would stay locked if this process died.
                fallback_to_soft=False,
                thread_local=False,  # so that any thread may release the lock
            )
            # On a file system without locks the folder still works, but no later run removes it.
            with suppress(OSError):
                self._lock.acquire()
            self.path.mkdir(mode=0o700)

    def keep(self) -> None:
        """Leave the folder for the user to look at. No later run removes it."""
        with suppress(OSError):
            (self.path / _KEPT_MARK).touch()
        self._unlock()

    def remove(self) -> None:
        """Remove the folder with all that is in it."""
        shutil.rmtree(self.path, ignore_errors=True)
        self._unlock()

    def _unlock(self) -> None:
        """Release the lock, and remove its file."""
        self._lock.release()
        with suppress(OSError):
            os.unlink(self._lock.lock_file)


def is_in_temporary_folder(path: str) -> bool:
    """Say whether a path leads into a `TemporaryFolder` of any process."""
    return _FOLDER_IN_PATH.search(path) is not None


def remove_abandoned() -> None:
    """Remove the temporary folders whose processes have died without cleaning up."""
    with suppress(OSError):
        for lock_file in Path(tempfile.gettempdir()).glob("claims-*-*.lock"):
            _remove_if_unlocked(lock_file)


def _remove_if_unlocked(lock_file: Path) -> None:
    """Remove a lock file that nobody holds, and its folder unless that was kept on purpose."""
    folder = lock_file.with_suffix("")
    # If a living process holds the lock, taking it raises a `Timeout`. That is an `OSError`, so it
    # is suppressed, and the block is skipped.
    with suppress(OSError), FileLock(lock_file, timeout=0, fallback_to_soft=False):
        if not (folder / _KEPT_MARK).exists():
            shutil.rmtree(folder, ignore_errors=True)
        lock_file.unlink()


@contextmanager
def trial_folder() -> Iterator[Path]:
    """Give one trial a new, empty folder, and remove it afterwards.

    If the trial raises anything but Ctrl-C, the folder is kept, and a note on the error says where
    it is.
    """
    folder = TemporaryFolder()
    try:
        yield folder.path
    except KeyboardInterrupt:
        folder.remove()
        raise
    except BaseException as error:
        folder.keep()
        error.add_note(f"The trial's folder is kept: {folder.path}")
        raise
    folder.remove()
