"""Deciding which of the claim's patches a module should see as a new interpreter imports it.

A *moment* is a point in the history of the claim's process, given as a number. Moment 3 is the
import of the project's third module. Each patch has a `first_moment`, from which on it is in force.
So a module that is imported at the same moment as before sees the same patches as before.

A *stub* is a fake module that a patch has added to `sys.modules`.
"""

import math
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec

from pytest_claims.trials.fingerprints.project import is_library_file

# The moments before and after the imports of the project's modules, which count from 1.
WITHOUT_PATCHES = -1
WITH_STUBS_ONLY = 0  # Every import needs the stubs, since the real modules may not be installed.
IN_TRIALS = math.inf


@dataclass(frozen=True)
class ImportHistory:
    """Which modules the claim's process has imported, and in which order the project's came.

    `moment_by_project_module` is like `{"config": 1, "model": 2}`. Libraries have no moments of
    their own, so they are only named.
    """

    moment_by_project_module: Mapping[str, int]
    library_modules: Collection[str]

    def has_imported(self, module: str) -> bool:
        return module in self.moment_by_project_module or module in self.library_modules

    def moment_to_import(self, spec: ModuleSpec, now: float) -> float:
        """Return the moment whose patches should be in force while a module is imported.

        `now` is the moment at which the interpreter stands as the import begins. A module that the
        claim's process has imported goes back to the patches that it saw there.
        """
        if now == IN_TRIALS and threading.active_count() > 1:
            # Going back undoes patches for all threads, so another could make a real call.
            return IN_TRIALS
        if spec.name in self.moment_by_project_module:
            return self.moment_by_project_module[spec.name]
        if spec.name in self.library_modules:
            return moment_for_libraries(now)
        return _moment_for_new_module(spec, now)


def moment_for_libraries(now: float) -> float:
    """Return the moment at which to import a library, so that it sees no patch except stubs.

    That is `WITH_STUBS_ONLY`, unless `now` is earlier still, when not even the stubs are in force.
    """
    return min(now, WITH_STUBS_ONLY)


def _moment_for_new_module(spec: ModuleSpec, now: float) -> float:
    """Return the moment at which to import a module that the claim's process never imported.

    There is no earlier import to imitate, so the moment stays `now`. But if `now` is
    `WITHOUT_PATCHES`, a module of the project moves on to `WITH_STUBS_ONLY`, since it may import a
    stub.
    """
    is_project_file = spec.has_location and not is_library_file(spec.origin or "")
    if is_project_file:
        return max(now, WITH_STUBS_ONLY)
    return now
