"""Telling a user's files from bytecode, temporary files and libraries' caches, by their paths."""

import os
import sys
import tempfile
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.system.temporary import is_in_temporary_folder
from pytest_claims.trials.watching.data_paths import library_caches


class UsersFiles:
    """Takes a file for the user's unless it is in a place that is known to hold no work."""

    def __init__(self, project_folders: Iterable[str]) -> None:
        self._project = _resolved(project_folders)
        self._home = Path(os.path.expanduser("~")).resolve()
        self._temporary = _resolved([tempfile.gettempdir(), "/tmp", "/dev/shm"])
        caches = [os.environ.get("XDG_CACHE_HOME") or self._home / ".cache", sys.pycache_prefix]
        self._caches = _resolved([*filter(None, caches), self._home / "Library/Caches"])
        self._cache_patterns = [os.path.realpath(pattern) for pattern in library_caches()]

    def include(self, path: str, is_by_library: bool) -> bool:
        """Say whether this resolved path is the user's. A library may keep settings at home."""
        if "__pycache__" in Path(path).parts or path.endswith(".pyc"):
            return False
        # The plugin's own temporary folders hold, among other things, the copies of revisions.
        if is_library_file(path) or is_in_temporary_folder(path):
            return False
        if any(fnmatch(path, os.path.join(pattern, "*")) for pattern in self._cache_patterns):
            return False
        disposable = [*self._temporary, *self._caches]
        if is_by_library:
            disposable += self._hidden_at_home(Path(path))
        around = [folder for folder in disposable if Path(path).is_relative_to(folder)]
        if not around:
            return True
        innermost = max(around, key=lambda folder: len(folder.parts))
        return self._is_with_the_project(Path(path), innermost)

    def _hidden_at_home(self, path: Path) -> list[Path]:
        hidden = (parent for parent in path.parents if parent.name.startswith("."))
        return [folder for folder in hidden if folder.parent == self._home]

    def _is_with_the_project(self, path: Path, disposable: Path) -> bool:
        """A project in /tmp/work/code makes all of /tmp/work the user's, with its ../data."""
        if disposable in self._project:
            return True
        branch = disposable.joinpath(*path.relative_to(disposable).parts[:1])
        return any(folder.is_relative_to(branch) for folder in self._project)


def _resolved(paths: Iterable[str | Path]) -> set[Path]:
    return {Path(path).resolve() for path in paths}
