"""Telling a user's files from bytecode, temporary files and libraries' caches, by their paths.

The `FileGuard` protects only the user's files, since a harmless import may well rewrite a cache.
"""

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
    """The files that may hold the user's work: all but those in places known to hold none.

    A *scratch folder* is one such as /tmp or ~/.cache. Its files are not the user's, unless the
    project itself lives there.
    """

    def __init__(self, project_folders: Iterable[str]) -> None:
        self._project_folders = _resolved(project_folders)
        self._home = Path(os.path.expanduser("~")).resolve()
        self._scratch_folders = _resolved(_usual_scratch_folders(self._home))
        self._library_cache_patterns = [os.path.realpath(pattern) for pattern in library_caches()]

    def is_users_file(self, path: str, *, is_by_library: bool) -> bool:
        """Say whether the file at this resolved path is the user's.

        Bytecode and the files of libraries never are. A file in a scratch folder is the user's only
        if the project is in the same subfolder of it, as /tmp/work/data.csv is for a project in
        /tmp/work/code. Any file outside the scratch folders is the user's.

        `is_by_library` says that the code which is about to change the file is a library's. A
        hidden folder at home, such as ~/.keras, then counts as a scratch folder too, since
        libraries keep their settings there.
        """
        if self._is_never_the_users(path):
            return False
        file = Path(path)
        scratch_folders = self._scratch_folders_above(file)
        if is_by_library:
            scratch_folders += self._hidden_home_folders_above(file)
        if not scratch_folders:
            return True
        # They may be nested, as a TMPDIR within /tmp is. The one nearest to the file decides.
        innermost = max(scratch_folders, key=lambda folder: len(folder.parts))
        return self._shares_subfolder_with_project(file, innermost)

    def _is_never_the_users(self, path: str) -> bool:
        """Say whether a file is bytecode, or belongs to a library, its cache, or this plugin."""
        if "__pycache__" in Path(path).parts or path.endswith(".pyc"):
            return True
        # The plugin's own temporary folders hold, among other things, the copies of revisions.
        if is_library_file(path) or is_in_temporary_folder(path):
            return True
        patterns = self._library_cache_patterns
        return any(fnmatch(path, os.path.join(pattern, "*")) for pattern in patterns)

    def _scratch_folders_above(self, file: Path) -> list[Path]:
        """List the scratch folders that contain this file."""
        return [folder for folder in self._scratch_folders if file.is_relative_to(folder)]

    def _hidden_home_folders_above(self, file: Path) -> list[Path]:
        """List the hidden folder of the user's home that contains this file, if there is one.

        ~/.keras/models/a.h5 gives [~/.keras], and ~/data/a.csv gives [].
        """
        folders_in_home = [folder for folder in file.parents if folder.parent == self._home]
        return [folder for folder in folders_in_home if folder.name.startswith(".")]

    def _shares_subfolder_with_project(self, file: Path, scratch_folder: Path) -> bool:
        """Say whether a file is in the same subfolder of a scratch folder as the project is.

        A project in /tmp/work/code makes all of /tmp/work the user's, with its ../data. A
        project whose folder is /tmp itself makes all of /tmp the user's.
        """
        if scratch_folder in self._project_folders:
            return True
        names_below = file.relative_to(scratch_folder).parts  # ("work", "data", "a.csv")
        subfolder = scratch_folder.joinpath(*names_below[:1])  # /tmp/work
        return any(folder.is_relative_to(subfolder) for folder in self._project_folders)


def _usual_scratch_folders(home: Path) -> list[str | Path]:
    """List the folders in which Linux, macOS and Python keep temporary files and caches."""
    folders: list[str | Path] = [tempfile.gettempdir(), "/tmp", "/dev/shm"]
    folders.append(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    folders.append(home / "Library/Caches")
    if sys.pycache_prefix:
        folders.append(sys.pycache_prefix)
    return folders


def _resolved(paths: Iterable[str | Path]) -> set[Path]:
    return {Path(path).resolve() for path in paths}
