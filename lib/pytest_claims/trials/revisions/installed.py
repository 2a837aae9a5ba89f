"""Finds the repository's own modules that pip has installed, and where the repository has them.

An installed copy holds today's code. If the revision's interpreter imported it, the gate would
compare today with today. So for each installed module that may be the repository's, this finds the
folder of the repository that it was installed from, and the revision imports it from there.

A folder counts only if something confirms it: pip's own note of where the package came from, or a
file with the same content. A name alone proves nothing, as a library may have the same. A module
whose folder stays in doubt is called **unplaced**, and importing it at the revision is an error.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata, util
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.project import is_library_file


class InstalledModules(NamedTuple):
    """The top-level modules that pip has installed, and that are or may be the repository's."""

    folders: dict[str, str]  # by name: the folder that holds it, relative to the repository's top
    unplaced: list[str]  # the names of those for which no single folder is confirmed


class _Candidate(NamedTuple):
    """A folder of the repository from which a top-level module could be imported."""

    folder: str  # relative to the repository's top, such as "src"
    files: list[str]  # the module's Python files, relative to that folder


def find_installed_modules(top: str, tracked: list[str]) -> InstalledModules:
    """Find the installed modules of the repository at `top`, which tracks these files.

    This raises ClaimError if an installed copy is what gets imported, and is out of date.
    """
    candidates_by_module = _candidates_by_module(tracked)
    folders = {}
    unplaced = []
    for module, distribution in _modules_with_distributions():
        installation = _Installation(distribution, Path(top))
        candidates = candidates_by_module.get(module, [])
        confirmed = installation.confirmed_among(candidates)
        if len(confirmed) == 1:
            folders[module] = confirmed[0].folder
            _refuse_stale_copy(module, installation.changed_files(confirmed[0]))
        elif len(confirmed) > 1 or installation.may_be_the_repositorys(candidates):
            unplaced.append(module)
    return InstalledModules(folders, unplaced)


def _modules_with_distributions() -> Iterator[tuple[str, metadata.Distribution]]:
    """Yield each installed top-level module, with the distribution that pip has it from."""
    for module, distribution_names in metadata.packages_distributions().items():
        # The plugin is today's on both sides, and a name such as "my-data" can't be imported.
        if module != "pytest_claims" and module.isidentifier():
            for name in distribution_names:
                yield module, metadata.distribution(name)


class _Installation:
    """One distribution that pip has installed, as compared with the repository at `top`."""

    def __init__(self, distribution: metadata.Distribution, top: Path) -> None:
        self._top = top
        self._site_packages = Path(str(distribution.locate_file("")))
        # pip writes this note for a package from a folder, a file or git, but not from an index.
        pip_note = json.loads(distribution.read_text("direct_url.json") or "{}")
        self._is_from_an_index = not pip_note
        self._source_in_repository = _source_folder(pip_note, top)

    def confirmed_among(self, candidates: list[_Candidate]) -> list[_Candidate]:
        """Return the candidates for which something shows that pip has installed from them."""
        confirmed = list(filter(self._is_confirmed, candidates))
        if len(confirmed) > 1:
            # A single candidate that equals the installed copy in all its files beats the others.
            unchanged = [candidate for candidate in confirmed if not self.changed_files(candidate)]
            if len(unchanged) == 1:
                return unchanged
        return confirmed

    def may_be_the_repositorys(self, candidates: list[_Candidate]) -> bool:
        """Say whether a module may come from the repository, though no candidate is confirmed."""
        if self._source_in_repository is not None:
            return True
        # The repository has a module of this name, and the installed one is no published library.
        return bool(candidates) and not self._is_from_an_index

    def changed_files(self, candidate: _Candidate) -> list[str]:
        """List a candidate's files that differ from their installed copies, relative to `top`."""
        changed = []
        for file in candidate.files:
            with suppress(OSError):  # an editable install has no copy
                in_repository = (self._top / candidate.folder / file).read_bytes()
                if in_repository != (self._site_packages / file).read_bytes():
                    changed.append(os.path.normpath(os.path.join(candidate.folder, file)))
        return changed

    def _is_confirmed(self, candidate: _Candidate) -> bool:
        """Say whether a candidate lies where pip has installed from, or has an identical file."""
        folder = self._top / candidate.folder
        source = self._source_in_repository
        if source is not None and folder.is_relative_to(source):
            return True
        return any(
            _same_code(folder / file, self._site_packages / file) for file in candidate.files
        )


def _candidates_by_module(tracked: list[str]) -> dict[str, list[_Candidate]]:
    """Return, for each name of a top-level module, the folders that could provide it.

    The file src/lab/net.py gives the module `src` from the top, and `lab` from src/. It also gives
    `net` from src/lab/, unless that folder is a package.
    """
    files = [PurePosixPath(name) for name in tracked if name.endswith(".py")]
    packages = {file.parent for file in files if file.name == "__init__.py"}
    files_by_module_and_folder = defaultdict(list)
    for file in files:
        for folder in _import_roots(file, packages):
            relative = file.relative_to(folder)
            module = relative.parts[0].removesuffix(".py")
            files_by_module_and_folder[module, str(folder)].append(str(relative))

    candidates = defaultdict(list)
    for (module, folder_name), module_files in files_by_module_and_folder.items():
        candidates[module].append(_Candidate(folder_name, module_files))
    return candidates


def _import_roots(file: PurePosixPath, packages: set[PurePosixPath]) -> Iterator[PurePosixPath]:
    """Yield the folders from which a file could be imported, from the repository's top down.

    They end above the first package, since all below a package is imported through it.
    """
    top, *folders_below_top = reversed(file.parents)
    yield top
    yield from takewhile(lambda folder: folder not in packages, folders_below_top)


def _source_folder(pip_note: dict[str, Any], top: Path) -> Path | None:
    """Return the folder that a package was installed from, if that is in the repository.

    `pip_note` is the package's direct_url.json. It has "archive_info" for a file such as a wheel.
    """
    address = urlparse(str(pip_note.get("url", "")))
    if address.scheme != "file" or "archive_info" in pip_note:
        return None
    folder = Path(url2pathname(address.path)).resolve()
    return folder if folder.is_relative_to(top) else None


def _same_code(first: Path, second: Path) -> bool:
    """Say whether two files have the same content. Empty ones prove nothing, and don't count."""
    try:
        code = first.read_bytes().strip()
        return bool(code) and code == second.read_bytes().strip()
    except OSError:
        return False


def _refuse_stale_copy(module: str, changed_files: list[str]) -> None:
    """Raise if today's side would import an installed copy that lacks today's changes."""
    if not changed_files:
        return
    spec = util.find_spec(module)
    if spec is None:
        return
    # A package without an __init__.py has no file of its own, only folders.
    locations = [spec.origin] if spec.origin else list(spec.submodule_search_locations or [])
    if any(is_library_file(location) for location in locations):
        raise ClaimError(
            f"The module {module} is imported from an installed copy, and {changed_files[0]} has "
            "changed since it was installed. Today's side would not be today's code: install it "
            "again, or with pip install -e."
        )
