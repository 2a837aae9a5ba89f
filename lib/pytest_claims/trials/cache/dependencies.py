"""What a stored result depends on besides its key. It is borrowed only while all that holds."""

import os
import re
import sys
import time
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from pytest_claims import environment
from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.experiment import Launcher
from pytest_claims.trials.fingerprints.contents import path_state, source_files
from pytest_claims.trials.fingerprints.project import (
    CannotIdentify,
    is_library_file,
    is_test_file,
    module_file,
    with_imports,
)
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.environ import variable_state
from pytest_claims.trials.watching.watch import Accesses
from pytest_claims.version import __version__

# The state of each file or folder by its path, and of each environment variable by $NAME.
Dependencies = dict[str, str | None]

_STORE_FORMAT = 6  # a new number sets aside all trials that were stored in another form
_FILE_NAME = re.compile(r"[^{}%*]*\w\.[A-Za-z]\w{0,7}")


def machine_digest() -> str:
    """What lies behind every trial: Python, the installed packages, the CPU and the GPUs."""
    distributions = list(metadata.distributions())
    # A package installed from git or from a folder can change and keep its version.
    rebuilt = {d.read_text("RECORD") or "" for d in distributions if d.read_text("direct_url.json")}
    installed = environment.versions(distributions), sorted(rebuilt), __version__
    return sha([_STORE_FORMAT, sys.version, environment.cpu(), environment.gpus(), installed])[:16]


def _state(name: str) -> str | None:
    return variable_state(name[1:]) if name.startswith("$") else path_state(name)


def are_unchanged(dependencies: Dependencies) -> bool:
    return all(_state(name) == state for name, state in dependencies.items())


class DependencyTracker:
    """Works out a result's dependencies from what its trial was seen to read."""

    def __init__(self, settings: Settings, keys: KeyMaker, test_patterns: list[str]) -> None:
        self._settings, self._keys = settings, keys
        self._test_patterns = test_patterns
        self._lasting: dict[str, set[str]] = {}
        self._first_seen: dict[str, str | None] = {}

    def of_trial(self, keyed: KeyedExperiment, accesses: Accesses, is_first: bool) -> Dependencies:
        """What a first trial read counts for all the later ones, which may find it in a cache."""
        lasting = self._lasting.setdefault(keyed.key, set())
        # A revision's copy of the project is in a temporary folder, and its key has the commit.
        touched = {path for path in accesses.read if not is_in_temporary_folder(path)}
        touched |= {f"${name}" for name in accesses.variables}
        if keyed.revision:
            lasting |= touched if is_first else set()
        elif is_first or not lasting or accesses.imported or accesses.ran_script:
            named = _files_named(keyed.names)  # `__file__` may well be one of the names
            data = {file for file in named if not is_test_file(file, self._test_patterns)}
            lasting |= self._code_behind(keyed, accesses) | data | touched
        changed = accesses.written | accesses.left.keys()
        found = {name: _state(name) for name in (lasting | touched) - changed}
        for name, state in found.items():
            if self._first_seen.get(name, state) != state:
                raise CannotIdentify(f"{name} changed after the run began")
        return found

    def _code_behind(self, keyed: KeyedExperiment, accesses: Accesses) -> set[str]:
        """Test files are left out: the key has all of one that an experiment reaches by name."""
        roots = [
            name
            for name in set(keyed.modules) - {"__main__"}
            if not is_test_file(module_file(name) or "", self._test_patterns)
        ]
        files = {module_file(name) or "" for name in with_imports(roots, self._keys.is_project)}
        files |= {f for f in accesses.project_files if not is_test_file(f, self._test_patterns)}
        for file in files - self._first_seen.keys():
            # What is on disk may no longer be what was imported.
            if (
                os.path.exists(file)
                and self._settings.started < os.path.getmtime(file) <= time.time()
            ):
                raise CannotIdentify(f"{file} changed after the run began")
            self._first_seen[file] = path_state(file)
        if accesses.ran_script or isinstance(keyed.experiment.fn, Launcher):
            sources = source_files(Path(self._settings.root))
            files |= {f for f in sources if not is_test_file(f, self._test_patterns)}
        return files


def _files_named(names: Collection[str]) -> set[str]:
    """For files that C code opens, and those whose mere presence is tested."""
    paths = {os.path.abspath(name) for name in names if _FILE_NAME.fullmatch(name)}
    return {path for path in paths if not is_library_file(path) and not os.path.isdir(path)}
