"""Takes the snapshots of variables and of files, for the calls of `trial` in one section of code.

A test file may call `trial` hundreds of times as it is imported, and each call may reach the same
large global or folder. So outside a claim, those calls share a snapshot for as long as a quick look
finds no change. A change that the quick look misses is still found when the section ends.

A claim's checks come before the end of its section. So a claim shares nothing.
"""

import os
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

from pytest_claims.trials.changes.differences import are_same
from pytest_claims.trials.changes.path_snapshot import PathSnapshot, read_first_files
from pytest_claims.trials.changes.sections import ClaimSection, CodeSection
from pytest_claims.trials.changes.value_snapshot import QUICK, ValueSnapshot
from pytest_claims.trials.changes.variables import Variable, VariableId, VariableSnapshot
from pytest_claims.trials.fingerprints.project import is_project_module, own_packages


class SnapshotTaker:
    """Takes a new snapshot each time, as the calls of `trial` in a claim need.

    Attributes
    ----------
    is_project
        Says whether a module's name is one of the project's.
    may_import
        Whether a module may be imported early, in order to follow an `import` within a function.
    """

    def __init__(self, is_project: Callable[[str], bool], *, may_import: bool) -> None:
        self.is_project = is_project
        self.may_import = may_import

    def of_variable(self, variable: Variable) -> VariableSnapshot:
        """Return a snapshot of what a variable holds now."""
        return VariableSnapshot(variable, self.is_project)

    def of_path(self, path: str) -> PathSnapshot:
        """Return a snapshot of the files at an absolute path."""
        return PathSnapshot(read_first_files(path))


class _SharingTaker(SnapshotTaker):
    """Returns its latest snapshot of a variable or a path again, if that seems unchanged."""

    def __init__(self) -> None:
        # The author's file may be half run, and a module that is imported now would see it so.
        super().__init__(_is_project_outside_claim, may_import=False)
        self._latest_quick_looks: dict[VariableId, ValueSnapshot] = {}
        self._latest_of_variables: dict[VariableId, VariableSnapshot] = {}
        self._latest_of_paths: dict[str, PathSnapshot] = {}

    def of_variable(self, variable: Variable) -> VariableSnapshot:
        """Return the variable's latest snapshot, or a new one if a quick look finds a change."""
        quick_look = ValueSnapshot(variable.get(), self.is_project, QUICK)
        latest_quick_look = self._latest_quick_looks.get(variable.identity)
        if latest_quick_look is None or not are_same(latest_quick_look, quick_look):
            self._latest_quick_looks[variable.identity] = quick_look
            self._latest_of_variables[variable.identity] = super().of_variable(variable)
        return self._latest_of_variables[variable.identity]

    def of_path(self, path: str) -> PathSnapshot:
        """Return the path's latest snapshot, or a new one if its first few files have changed."""
        first_files = read_first_files(path)
        latest = self._latest_of_paths.get(path)
        if latest is None or latest.first_versions != first_files.versions:
            self._latest_of_paths[path] = PathSnapshot(first_files)
        return self._latest_of_paths[path]


_sharing_taker_by_section: WeakKeyDictionary[CodeSection, _SharingTaker] = WeakKeyDictionary()


def taker_for(section: CodeSection) -> SnapshotTaker:
    """Return the object that takes the snapshots for a call of `trial` in this section."""
    if isinstance(section, ClaimSection):
        return SnapshotTaker(section.is_project, may_import=True)
    return _sharing_taker_by_section.setdefault(section, _SharingTaker())


def _is_project_outside_claim(module: str) -> bool:
    """Say whether a module is the project's, with the working directory as the project's root."""
    package = module.partition(".")[0]
    return package in _cached_own_packages(os.getcwd()) or is_project_module(module)


@cache
def _cached_own_packages(folder: str) -> Collection[str]:
    return own_packages(Path(folder))
