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
from collections import defaultdict
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path

from pytest_claims import environment
from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.contents import cheap_path_digest, source_files
from pytest_claims.trials.fingerprints.project import (
    CannotIdentify,
    is_library_file,
    is_test_file,
    module_file,
    with_imported_modules,
)
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.environ import variable_digest
from pytest_claims.version import __version__

# The state of each file or folder by its path, and of each environment variable by "$NAME".
# The state of something that does not exist is None.
Dependencies = dict[str, str | None]

_STORE_FORMAT = 7  # a new number sets aside all trials that were stored in another form
_MAX_STATES_FOR_RECORD = 20  # of files, and of variables. A judgement, which keeps records small.
# A name with a short suffix, such as "data/train.csv". "run-{}.csv" and "*.csv" are patterns.
_FILE_NAME = re.compile(r"[^{}%*]*\w\.[A-Za-z]\w{0,7}")


def machine_digest() -> str:
    """Digest what lies behind every trial: Python, the installed packages, the CPU and the GPUs."""
    distributions = list(metadata.distributions())
    file_lists = _file_lists_of_direct_installs(distributions)
    installed = (environment.versions(distributions), sorted(file_lists), __version__)
    # The digest is shortened, since it is the name of a folder in the store.
    return sha([_STORE_FORMAT, sys.version, environment.cpu(), environment.gpus(), installed])[:16]


def _file_lists_of_direct_installs(distributions: list[metadata.Distribution]) -> set[str]:
    """Return the text of RECORD for each package that was installed from git or from a folder.

    Such a package can change and keep its version, but its RECORD lists a digest of each of its
    files. The installer marks these packages with a file direct_url.json.
    """
    return {
        distribution.read_text("RECORD") or ""
        for distribution in distributions
        if distribution.read_text("direct_url.json")
    }


def are_unchanged(dependencies: Dependencies) -> bool:
    """Say whether each dependency of a stored result is still in the state that it was in."""
    return all(_current_state(name) == state for name, state in dependencies.items())


def _current_state(name: str) -> str | None:
    """Return the state of one dependency, which is named by a path or by "$NAME"."""
    if name.startswith("$"):
        return variable_digest(name.removeprefix("$"))
    return cheap_path_digest(name)


def states_for_record(accesses: Accesses, root: str) -> Dependencies:
    """Return the states of the files and variables that a trial has read, for the run's record.

    The history compares these from night to night. A file inside `root` is named by its relative
    path. To keep the record small, only the first `_MAX_STATES_FOR_RECORD` files in alphabetical
    order are given, and no variables if there are more than that many.
    """
    inputs = _files_read(accesses) - _output_files(accesses)
    files = sorted(inputs)[:_MAX_STATES_FOR_RECORD]
    states = {file.removeprefix(root + os.sep): cheap_path_digest(file) for file in files}
    if len(accesses.variables) <= _MAX_STATES_FOR_RECORD:
        states |= {f"${name}": state for name, state in accesses.variables.items()}
    return states


class _ImportedCode:
    """Notices a source file that is saved during the run.

    If the user edits model.py while the run goes on, a trial may have run either version. Its
    result then must not be stored under the state of the new one.
    """

    def __init__(self, run_started: float) -> None:
        self._run_started = run_started
        self._first_state_by_file: dict[str, str | None] = {}

    def note_or_reject(self, files: set[str]) -> None:
        """Note the state of each new file. Raise CannotIdentify if it was saved during the run."""
        for file in files - self._first_state_by_file.keys():
            if self._was_saved_during_run(file):
                raise CannotIdentify(f"{file} changed after the run began")
            self._first_state_by_file[file] = cheap_path_digest(file)

    def require_unchanged(self, dependencies: Dependencies) -> None:
        """Raise CannotIdentify if one of the noted files has another state in `dependencies`."""
        for name, state in dependencies.items():
            if name in self._first_state_by_file and self._first_state_by_file[name] != state:
                raise CannotIdentify(f"{name} changed after the run began")

    def _was_saved_during_run(self, file: str) -> bool:
        # A time in the future shows only that some clock is wrong.
        return os.path.exists(file) and self._run_started < os.path.getmtime(file) <= time.time()


class DependencyTracker:
    """Works out the dependencies of each result, from what its trial was seen to read."""

    def __init__(self, settings: Settings, keys: KeyMaker, test_patterns: list[str]) -> None:
        """`test_patterns` match the names of test files, as "test_*.py" does."""
        self._root = Path(settings.root)
        self._is_project = keys.is_project
        self._test_patterns = test_patterns
        self._imported_code = _ImportedCode(run_started=settings.started)
        # For each key, what all its trials depend on, even if they are not seen to read it.
        self._common_by_key: dict[str, set[str]] = defaultdict(set)

    def dependencies_of(
        self, keyed: KeyedExperiment, accesses: Accesses, *, is_first: bool
    ) -> Dependencies:
        """Return the state of each file and variable that one trial's result depends on.

        That is what the trial has read, and what is common to all trials of its key. If the first
        trial loads data.csv into a global, the later ones never open that file, yet depend on it.

        `is_first` marks the first trial of a process. This raises CannotIdentify if a file of code
        has changed during the run, since nothing then tells which version the trial has run.
        """
        read = _files_read(accesses) | {f"${name}" for name in accesses.variables}
        if is_first or self._may_have_loaded_new_code(keyed, accesses):
            # Later trials may find all this in memory, and never be seen to read it.
            self._common_by_key[keyed.key] |= read | self._code_and_named_files(keyed, accesses)

        # A file that the trial has changed, even a log that it appends to, is its output.
        inputs = (self._common_by_key[keyed.key] | read) - _output_files(accesses)
        dependencies = {name: _current_state(name) for name in inputs}
        self._imported_code.require_unchanged(dependencies)
        return dependencies

    def _may_have_loaded_new_code(self, keyed: KeyedExperiment, accesses: Accesses) -> bool:
        """Say whether a trial may have run source files that are not yet noted for its key.

        That is so if nothing is noted for the key yet, if the trial has imported a module, or if it
        has run another program.
        """
        if keyed.revision_call is not None:  # It runs the commit's code, which its key covers.
            return False
        is_nothing_noted = not self._common_by_key[keyed.key]
        return is_nothing_noted or bool(accesses.imported) or accesses.ran_program

    def _code_and_named_files(self, keyed: KeyedExperiment, accesses: Accesses) -> set[str]:
        """Return the files that a trial depends on, even if it is not seen to open them.

        These are the source files of the project that it may have run, and the files that its code
        names in a string, such as "data/train.csv".
        """
        if keyed.revision_call is not None:  # It runs the commit's code, which its key covers.
            return set()
        imported_before = self._files_of_reached_modules(keyed)
        imported_by_trial = self._without_test_files(accesses.imported_project_files)
        imported = imported_before | imported_by_trial
        self._imported_code.note_or_reject(imported)
        named = self._without_test_files(_files_named_by(keyed.reached_strings))
        return imported | named | self._files_for_other_programs(keyed, accesses)

    def _files_for_other_programs(self, keyed: KeyedExperiment, accesses: Accesses) -> set[str]:
        """Return all the project's source files if a trial has run another program, or else none.

        What such a program imports can't be seen.
        """
        is_command = isinstance(keyed.experiment.fn, Launcher)  # made by `command(...)`
        if is_command or accesses.ran_program:
            return self._without_test_files(source_files(self._root))
        return set()

    def _files_of_reached_modules(self, keyed: KeyedExperiment) -> set[str]:
        """Return the files of the modules that an experiment reaches, and of their imports."""
        # Leave out `__main__` and the test modules. The key already covers what the experiment uses
        # of them, and a module that they import only for another test is no dependency.
        reached_modules = [
            name
            for name in set(keyed.reached_modules) - {"__main__"}
            if not is_test_file(module_file(name) or "", self._test_patterns)
        ]
        modules = with_imported_modules(reached_modules, self._is_project)
        return {module_file(name) or "" for name in modules}  # each of these modules has a file

    def _without_test_files(self, files: Iterable[str]) -> set[str]:
        """Drop the test files, of which the key covers all that the experiment reaches.

        An edit to another test in such a file then discards no trial.
        """
        return {file for file in files if not is_test_file(file, self._test_patterns)}


def _files_read(accesses: Accesses) -> set[str]:
    """Return the paths that a trial has read, outside the plugin's temporary folders.

    One such folder holds a revision's copy of the project, which the commit in the key covers.
    """
    return {path for path in accesses.read if not is_in_temporary_folder(path)}


def _output_files(accesses: Accesses) -> set[str]:
    """Return the files that a trial has created, overwritten or appended to."""
    return accesses.written | accesses.changed.keys()  # Only `changed` has the appended ones.


def _files_named_by(strings: Collection[str]) -> set[str]:
    """Return the full paths of those strings that look like the names of files.

    This finds the files that no watch sees: those that C code opens, and those of which a trial
    only asks whether they exist.
    """
    paths = {os.path.abspath(text) for text in strings if _FILE_NAME.fullmatch(text)}
    # `machine_digest` covers the libraries' files, and a folder only happens to have such a name.
    return {path for path in paths if not is_library_file(path) and not os.path.isdir(path)}
