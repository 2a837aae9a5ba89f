"""Finds the repository's own modules that pip has installed, and where the repository has them.

An installed copy holds today's code. If the revision's interpreter imported it, the gate would
compare today with today. So for each installed module that may be the repository's, this finds the
folder of the repository that it was installed from, and the revision imports it from there.

Such a folder is the module's **origin**: src/ is a possible origin of `lab` if the repository has
src/lab/net.py. The name alone proves nothing, as a library may have the same. So an origin has to
be **confirmed**, by pip's own note of where the package came from, or by a file with the same
content. A module whose origin stays in doubt is **unplaced**, and importing it at the revision is
an error.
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

    # Each module's origin, relative to the repository's top, as in {"lab": "src"}.
    folders: dict[str, str]
    # The names of the modules that may be the repository's, but have no single confirmed origin.
    unplaced: list[str]


class _Origin(NamedTuple):
    """A folder of the repository from which a top-level module could be imported."""

    folder: str  # relative to the repository's top, such as "src"
    files: list[str]  # the module's Python files, relative to that folder


def find_installed_modules(top: str, tracked: list[str]) -> InstalledModules:
    """Find which installed modules come from the repository at `top`, and from which folders.

    `tracked` lists the repository's files. An ordinary library is left out of the result. This
    raises ClaimError if today's side would import an installed copy that is out of date.
    """
    origins_by_module = _possible_origins_by_module(tracked)
    folders = {}
    unplaced = []
    for module, distribution in _modules_with_distributions():
        installation = _Installation(distribution, Path(top))
        origins = origins_by_module.get(module, [])
        confirmed = installation.best_confirmed(origins)
        if len(confirmed) == 1:
            [origin] = confirmed
            folders[module] = origin.folder
            _refuse_stale_copy(module, installation.changed_files(origin))
        elif confirmed or installation.may_come_from_repository(has_namesake=bool(origins)):
            # Several origins are confirmed, or none is although the module may be the project's.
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
        # pip writes this note for a package from a folder, a file or git, but not for one that is
        # published in an index such as PyPI.
        pip_note = json.loads(distribution.read_text("direct_url.json") or "{}")
        self._is_published = not pip_note
        self._source_in_repository = _source_folder(pip_note, top)

    def best_confirmed(self, origins: list[_Origin]) -> list[_Origin]:
        """Return the confirmed ones among a module's possible origins, narrowed to one if possible.

        Several may be confirmed, as when old/lab/ is an earlier copy of src/lab/. If only one of
        them equals the installed copy in all its files, that one alone is returned.
        """
        confirmed = list(filter(self._is_confirmed, origins))
        if len(confirmed) > 1:
            unchanged = [origin for origin in confirmed if not self.changed_files(origin)]
            if len(unchanged) == 1:
                return unchanged
        return confirmed

    def may_come_from_repository(self, *, has_namesake: bool) -> bool:
        """Say whether this distribution may be the repository's, though no origin is confirmed.

        It may if pip notes that it was installed from a folder of the repository. It also may if it
        is no published library and `has_namesake`: the repository has a module of the same name as
        the installed one.
        """
        was_installed_from_repository = self._source_in_repository is not None
        return was_installed_from_repository or (has_namesake and not self._is_published)

    def changed_files(self, origin: _Origin) -> list[str]:
        """List an origin's files that differ from their installed copies, relative to `top`."""
        changed = []
        for file in origin.files:
            with suppress(OSError):  # an editable install has no copy
                in_repository = (self._top / origin.folder / file).read_bytes()
                if in_repository != (self._site_packages / file).read_bytes():
                    changed.append(os.path.normpath(os.path.join(origin.folder, file)))
        return changed

    def _is_confirmed(self, origin: _Origin) -> bool:
        """Say whether an origin lies where pip has installed from, or has an identical file."""
        folder = self._top / origin.folder
        source = self._source_in_repository
        if source is not None and folder.is_relative_to(source):
            return True
        return any(_same_code(folder / file, self._site_packages / file) for file in origin.files)


def _possible_origins_by_module(tracked: list[str]) -> dict[str, list[_Origin]]:
    """Map each name of a top-level module to the folders of the repository that could provide it.

    The tracked file src/lab/net.py makes the top folder a possible origin of `src`, and src/ one of
    `lab`. It also makes src/lab/ one of `net`, unless that folder is a package.
    """
    origins = defaultdict(list)
    for (module, folder), files in _files_by_module_and_folder(tracked).items():
        origins[module].append(_Origin(folder, files))
    return origins


def _files_by_module_and_folder(tracked: list[str]) -> dict[tuple[str, str], list[str]]:
    """Group the Python files by top-level module, and by the folder that it is imported from.

    For src/lab/net.py, one of the entries is {("lab", "src"): ["lab/net.py"]}.
    """
    files = [PurePosixPath(name) for name in tracked if name.endswith(".py")]
    packages = {file.parent for file in files if file.name == "__init__.py"}
    grouped = defaultdict(list)
    for file in files:
        for folder in _import_roots(file, packages):
            relative = file.relative_to(folder)
            module = relative.parts[0].removesuffix(".py")
            grouped[module, str(folder)].append(str(relative))
    return grouped


def _import_roots(file: PurePosixPath, packages: set[PurePosixPath]) -> Iterator[PurePosixPath]:
    """Yield the folders that could be on `sys.path` in order to import a file.

    src/lab/net.py gives "." and "src" if lab is a package. A package and the folders within it are
    left out, since their files are imported through the package. The repository's top folder, ".",
    is always included.
    """
    outermost_first = list(reversed(file.parents))  # ".", "src", "src/lab"
    yield outermost_first[0]
    yield from takewhile(lambda folder: folder not in packages, outermost_first[1:])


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
    """Raise if today's side would import an installed copy that lacks today's changes.

    `changed_files` are the module's files that differ between the repository and that copy.
    """
    if changed_files and _is_imported_from_installed_copy(module):
        raise ClaimError(
            f"The module {module} is imported from an installed copy, and {changed_files[0]} has "
            "changed since it was installed. Today's side would not be today's code: install it "
            "again, or with pip install -e."
        )


def _is_imported_from_installed_copy(module: str) -> bool:
    """Say whether Python finds this module among the libraries, and not in the checkout."""
    spec = util.find_spec(module)
    if spec is None:
        return False
    # A package without an __init__.py has no file of its own, only folders.
    locations = [spec.origin] if spec.origin else list(spec.submodule_search_locations or [])
    return any(is_library_file(location) for location in locations)
