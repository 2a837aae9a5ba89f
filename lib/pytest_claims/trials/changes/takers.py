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
    """Takes snapshots of variables and paths. Unlike `_SharingTaker`, it never reuses one.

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
        # No module is imported early here. The author's file may still be being imported, and a
        # module that imports that file in turn would find only half of it defined.
        super().__init__(_is_project_outside_claim, may_import=False)
        self._quick_look_by_variable: dict[VariableId, ValueSnapshot] = {}
        self._snapshot_by_variable: dict[VariableId, VariableSnapshot] = {}
        self._snapshot_by_path: dict[str, PathSnapshot] = {}

    def of_variable(self, variable: Variable) -> VariableSnapshot:
        """Return the variable's latest snapshot, or a new one if a quick look finds a change.

        A *quick look* is a small snapshot, of only the start of a large value. One is stored beside
        each full snapshot, and is compared with a new quick look at each call.
        """
        quick_look = ValueSnapshot(variable.get(), self.is_project, QUICK)
        latest_quick_look = self._quick_look_by_variable.get(variable.identity)
        if latest_quick_look is None or not are_same(latest_quick_look, quick_look):
            self._quick_look_by_variable[variable.identity] = quick_look
            self._snapshot_by_variable[variable.identity] = super().of_variable(variable)
        return self._snapshot_by_variable[variable.identity]

    def of_path(self, path: str) -> PathSnapshot:
        """Return the path's latest snapshot, or a new one if its first few files have changed."""
        first_files = read_first_files(path)
        latest = self._snapshot_by_path.get(path)
        if latest is None or latest.first_versions != first_files.versions:
            self._snapshot_by_path[path] = PathSnapshot(first_files)
        return self._snapshot_by_path[path]


_sharing_taker_by_section: WeakKeyDictionary[CodeSection, _SharingTaker] = WeakKeyDictionary()


def taker_for(section: CodeSection) -> SnapshotTaker:
    """Return the object that takes the snapshots for a call of `trial` in this section."""
    if isinstance(section, ClaimSection):
        return SnapshotTaker(section.is_project, may_import=True)
    return _sharing_taker_by_section.setdefault(section, _SharingTaker())


def _is_project_outside_claim(module: str) -> bool:
    """Say whether a module is the project's, with the working directory as the project's root.

    It is if its package has its source under that root, even if pip has installed a copy, or if the
    module was loaded from one of the project's files.
    """
    package = module.partition(".")[0]
    return package in _cached_own_packages(os.getcwd()) or is_project_module(module)


@cache
def _cached_own_packages(folder: str) -> Collection[str]:
    return own_packages(Path(folder))
