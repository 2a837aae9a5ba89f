"""Finds what a stored result depends on besides its key: files, folders and environment variables.

A key is made before a trial runs, and so can't know what the trial will read. That is therefore
watched, and stored beside the result with the state of each thing. The result is borrowed only
while all those states are the same. What lies behind every trial alike, such as the installed
packages, is in `machine_digest`.

A trial may not read all that it depends on. A module is imported once, and the first trial of a
process may load data that later ones find in memory. So some dependencies are common to all the
trials of a key. A database or a service is not watched at all.
"""

import os
import re
import sys
import time
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path

from pytest_claims import environment
from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.contents import path_state, source_files
from pytest_claims.trials.fingerprints.project import (
    CannotIdentify,
    is_library_file,
    is_test_file,
    module_file,
    with_imported_modules,
)
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.environ import variable_state
from pytest_claims.version import __version__

# The state of each file or folder by its path, and of each environment variable by "$NAME".
# The state of something that does not exist is None.
Dependencies = dict[str, str | None]

_STORE_FORMAT = 6  # a new number sets aside all trials that were stored in another form
# A name with a short suffix, such as "data/train.csv". "run-{}.csv" and "*.csv" are patterns.
_FILE_NAME = re.compile(r"[^{}%*]*\w\.[A-Za-z]\w{0,7}")


def machine_digest() -> str:
    """Digest what lies behind every trial: Python, the installed packages, the CPU and the GPUs."""
    distributions = list(metadata.distributions())
    # A package that was installed from git or from a folder can change and keep its version.
    # Such a package has a direct_url.json, and its RECORD has a digest of each of its files.
    file_lists = {
        distribution.read_text("RECORD") or ""
        for distribution in distributions
        if distribution.read_text("direct_url.json")
    }
    installed = (environment.versions(distributions), sorted(file_lists), __version__)
    # The digest is shortened, since it is the name of a folder in the store.
    return sha([_STORE_FORMAT, sys.version, environment.cpu(), environment.gpus(), installed])[:16]


def are_unchanged(dependencies: Dependencies) -> bool:
    """Say whether each dependency of a stored result is still in the state that it was in."""
    return all(_current_state(name) == state for name, state in dependencies.items())


def _current_state(name: str) -> str | None:
    """Return the state of one dependency, which is named by a path or by "$NAME"."""
    if name.startswith("$"):
        return variable_state(name.removeprefix("$"))
    return path_state(name)


class DependencyTracker:
    """Works out the dependencies of each result, from what its trial was seen to read."""

    def __init__(self, settings: Settings, keys: KeyMaker, test_patterns: list[str]) -> None:
        self._settings = settings
        self._keys = keys
        self._test_patterns = test_patterns
        self._common_by_key: dict[str, set[str]] = {}  # what all the trials of a key depend on
        self._first_state_of_code: dict[str, str | None] = {}  # by file, as this run first saw it

    def dependencies_of(
        self, keyed: KeyedExperiment, accesses: Accesses, *, is_first: bool
    ) -> Dependencies:
        """Return the dependencies of one trial, and remember those that later trials share.

        `accesses` are what the trial was seen to use, and `is_first` marks the first trial of a
        process. Raises CannotIdentify if a file of code has changed during the run, since nothing
        then tells which version the trial has run.
        """
        read = _files_and_variables_read(accesses)
        # Later trials may find in memory what this one has loaded, and never be seen to read it.
        # So a trial that may have loaded something adds to `common`, on which they all depend.
        common = self._common_by_key.setdefault(keyed.key, set())
        if keyed.revision_call is not None:
            # A revision runs the commit's copy of the project, so today's code does not count.
            if is_first:
                common.update(read)
        elif is_first or not common or _may_have_loaded_code(accesses):
            common.update(self._code_and_named_files(keyed, accesses) | read)

        # A file that the trial has changed is its output, and no input. That includes a log that it
        # only appends to, which would differ after every further trial.
        overwritten = accesses.written
        changed_and_left_behind = accesses.left.keys()
        outputs = overwritten | changed_and_left_behind
        dependencies = {name: _current_state(name) for name in (common | read) - outputs}
        self._require_unchanged_code(dependencies)
        return dependencies

    def _require_unchanged_code(self, dependencies: Dependencies) -> None:
        """Raise CannotIdentify if a file of code is no longer as this run first saw it."""
        first_states = self._first_state_of_code
        for name, state in dependencies.items():
            if name in first_states and first_states[name] != state:
                raise CannotIdentify(f"{name} changed after the run began")

    def _code_and_named_files(self, keyed: KeyedExperiment, accesses: Accesses) -> set[str]:
        """Return the project's code that a trial may have run, and the files its experiment names.

        Test files are left out. The key has all that the experiment reaches in them, and an edit to
        another test should not discard any trial.

        The state of each imported file is noted, which raises CannotIdentify if it was saved during
        the run.
        """
        files = self._without_test_files(_files_named_by(keyed.reached_strings))

        imported_files = self._files_of_reached_modules(keyed)
        imported_files |= self._without_test_files(accesses.project_files)  # imported as it ran
        for file in imported_files - self._first_state_of_code.keys():
            self._note_first_state(file)
        files |= imported_files

        # What another program imports can't be followed, so the trial depends on all the project's
        # code. These files need no first state, since each trial's program reads them afresh.
        is_command = isinstance(keyed.experiment.fn, Launcher)  # made by `command(...)`
        if accesses.ran_script or is_command:
            files |= self._without_test_files(source_files(Path(self._settings.root)))
        return files

    def _files_of_reached_modules(self, keyed: KeyedExperiment) -> set[str]:
        """Return the files of the modules that an experiment names, and of their imports."""
        # The key has all that the experiment reaches in `__main__` and in test modules. They are
        # dropped first, so that their other imports are not followed.
        reached_modules = [
            name
            for name in set(keyed.reached_modules) - {"__main__"}
            if not is_test_file(module_file(name) or "", self._test_patterns)
        ]
        modules = with_imported_modules(reached_modules, self._keys.is_project)
        return {module_file(name) or "" for name in modules}  # each of these modules has a file

    def _note_first_state(self, file: str) -> None:
        """Note the state of a file of code, when a trial first depends on it.

        Raises CannotIdentify if it was saved during the run, and so may not be what was imported.
        """
        if os.path.exists(file):
            modified = os.path.getmtime(file)
            # A time in the future shows only that some clock is wrong.
            if self._settings.started < modified <= time.time():
                raise CannotIdentify(f"{file} changed after the run began")
        self._first_state_of_code[file] = path_state(file)

    def _without_test_files(self, files: Iterable[str]) -> set[str]:
        return {file for file in files if not is_test_file(file, self._test_patterns)}


def _may_have_loaded_code(accesses: Accesses) -> bool:
    """Say whether a trial has imported a module or started a program."""
    return bool(accesses.imported) or accesses.ran_script


def _files_and_variables_read(accesses: Accesses) -> set[str]:
    """Name what a trial has read: each file by its path, and each variable as "$NAME"."""
    # The plugin's temporary folders are no dependencies. One of them holds a revision's copy of
    # the project, which the commit in the key already covers.
    read = {path for path in accesses.read if not is_in_temporary_folder(path)}
    read |= {f"${name}" for name in accesses.variables}
    return read


def _files_named_by(strings: Collection[str]) -> set[str]:
    """Return the full paths of those strings that look like the names of files.

    This finds the files that no watch sees: those that C code opens, and those of which a trial
    only asks whether they exist.
    """
    paths = {os.path.abspath(text) for text in strings if _FILE_NAME.fullmatch(text)}
    # `machine_digest` covers the libraries' files, and a folder only happens to have such a name.
    return {path for path in paths if not is_library_file(path) and not os.path.isdir(path)}
