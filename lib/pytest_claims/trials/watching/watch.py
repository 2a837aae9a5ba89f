"""Watches what each trial of one process reads and writes.

The plugin must know a trial's files without asking the author. So an audit hook logs what Python
opens, in the trial's process and in each Python program that the trial starts. After the trial,
that log is turned into the trial's `Accesses`.

The hook can't see what C code opens. A file that C code writes, as `torch.save` does, shows when
Python reads it back, or in a scan of the folders that the experiment names. A file that only C code
or a shell script reads is not seen at all.
"""

import math
import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pytest_claims.trials.fingerprints.project import is_project_module, module_file
from pytest_claims.trials.system.temporary import TemporaryFolder, explaining_disk_errors
from pytest_claims.trials.watching import environ
from pytest_claims.trials.watching.access_log import PathFilter
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.file_status import (
    bytes_written,
    wait_until_files_are_stamped_after,
)
from pytest_claims.trials.watching.file_uses import enter_file_uses
from pytest_claims.trials.watching.scan import Scan, growth_of_changed_files, scan_named_places
from pytest_claims.trials.watching.startup import pytest_claims_hook as hook


class _Start(NamedTuple):
    """The process's clock and counters as a trial starts."""

    time_ns: int
    module_count: int
    bytes_written: int | None


class Watcher:
    """Watches the trials of one process, one after another. Close it when they are done.

    `possible_path_names` are the strings in the experiment's code, which may name files or folders.
    """

    def __init__(self, possible_path_names: Collection[str]) -> None:
        self._possible_path_names = possible_path_names
        self._log_folder = TemporaryFolder()
        self._log_path = str(self._log_folder.path / "accesses")
        with explaining_disk_errors():  # turns a full disk into a ClaimError
            # The hook appends to this file, and each `read` here gives the entries that are new.
            self._log = open(self._log_path, "w+b", buffering=0)  # noqa: SIM115
        # Accesses within these paths are ignored. Each trial's `PathFilter` adds to this set.
        self._temporary_paths = {str(self._log_folder.path)}
        self._previous_trial_wrote = True  # The first trial is expected to write.

    def close(self) -> None:
        self._log.close()
        self._log_folder.remove()

    @contextmanager
    def watching(
        self,
        accesses: Accesses,
        own_folder: Path | None,
        scans: bool,
        without_caches: bool = False,
    ) -> Iterator[None]:
        """Watch the trial that runs in this `with` block.

        This sets environment variables, which the caller has to put back.

        Parameters
        ----------
        accesses
            Is filled in with what the trial touches, even if the trial raises.
        own_folder
            The trial's `FOLDER`, if it has one. What happens in there is ignored.
        scans
            Whether to look for files that C code writes, which takes time.
        without_caches
            Whether to turn off the cache of Hugging Face's `datasets` for this trial.
        """
        # The scans lie outside the logging, so that their own accesses are not the trial's.
        scan_before = self._scan(is_wanted=scans)
        self._pass_hook_to_subprocesses(without_caches)
        start = self._note_start()
        try:
            with environ.watching(accesses.variables):  # notes the variables that the trial reads
                hook.log_to(self._log_path, without_caches)
                yield
        finally:
            hook.log_to(None)
            log = self._log.read()
            _enter_times_and_bytes(accesses, start, log_size=len(log))
            _enter_imports(accesses, start)
            growth = growth_of_changed_files(scan_before, after=self._scan(is_wanted=scans))
            enter_file_uses(accesses, log, growth, PathFilter(self._temporary_paths, own_folder))
            self._previous_trial_wrote = bool(accesses.written)

    def _scan(self, is_wanted: bool) -> Scan:
        """Scan the files that the experiment's code names. An unwanted scan finds nothing."""
        return scan_named_places(self._possible_path_names) if is_wanted else {}

    def _note_start(self) -> _Start:
        """Note the moment at which a trial starts, and wait until files get a later time.

        A file that C code writes counts as the trial's only if its time is after the trial's start.
        The clock for files lags a little, hence the wait. It takes milliseconds, so it is skipped
        after a trial that wrote nothing, since this one will then probably write nothing either.
        """
        now = time.time_ns()
        if self._previous_trial_wrote:
            wait_until_files_are_stamped_after(now)
        return _Start(now, module_count=len(sys.modules), bytes_written=bytes_written())

    def _pass_hook_to_subprocesses(self, without_caches: bool) -> None:
        """Set the environment variables that make a new Python program start the hook too.

        The hook's folder has a `sitecustomize.py`, which Python runs if it is on PYTHONPATH.
        """
        folders = [os.path.dirname(hook.__file__)]
        if os.environ.get("PYTHONPATH"):
            folders.append(os.environ["PYTHONPATH"])
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
        os.environ[hook.LOG_VARIABLE] = self._log_path
        if without_caches:
            os.environ[hook.NO_CACHES_VARIABLE] = "1"


def _enter_times_and_bytes(accesses: Accesses, start: _Start, log_size: int) -> None:
    """Enter when a finished trial started and ended, and how many bytes it wrote."""
    accesses.started = start.time_ns
    accesses.ended = time.time_ns()
    # The process has written the log too, which is none of the trial's own writing.
    accesses.bytes_written = _bytes_written_since(start.bytes_written) - log_size


def _enter_imports(accesses: Accesses, start: _Start) -> None:
    """Enter the modules that a finished trial has imported, and the project's files among them."""
    if len(sys.modules) > start.module_count:
        # `sys.modules` is in the order of import, so the new modules are at its end.
        accesses.imported = list(sys.modules)[start.module_count :]
        project_modules = filter(is_project_module, accesses.imported)
        accesses.imported_project_files = [module_file(name) or "" for name in project_modules]


def _bytes_written_since(earlier_count: int | None) -> float:
    """Return how many bytes this process has written since an earlier answer of `bytes_written`.

    Where the system does not count bytes, the answer is infinity. No file is then too large to be
    the trial's work.
    """
    if earlier_count is None:
        return math.inf
    return (bytes_written() or 0) - earlier_count
