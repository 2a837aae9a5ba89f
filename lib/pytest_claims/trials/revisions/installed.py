"""The repository's own packages that pip has installed, and where the repository has them.

An installed copy holds today's code. It would stand in for the revision's unless it is found.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.project import is_library_file


class Installed(NamedTuple):
    """Top-level modules, by name."""

    folders: dict[str, str]  # the folder that holds each, relative to the repository's top
    unplaced: list[str]  # these may be the repository's, but nothing confirms where it has them


def installed_packages(top: str, tracked: list[str]) -> Installed:
    """Raises ClaimError if an installed copy is what gets imported, and is out of date."""
    homes, found = _homes(tracked), Installed({}, [])
    for name, owners in metadata.packages_distributions().items():
        for owner in owners if name != "pytest_claims" and name.isidentifier() else ():
            distribution = metadata.distribution(owner)
            direct = json.loads(distribution.read_text("direct_url.json") or "{}")
            source = _local_folder(direct)
            is_from_here = source is not None and source.is_relative_to(top)
            if not (name in homes or is_from_here):
                continue
            copy = Path(str(distribution.locate_file("")))
            confirmed = [
                folder
                for folder, files in homes.get(name, {}).items()
                if (is_from_here and Path(top, folder).is_relative_to(source or top))
                or any(_same_code(Path(top, folder, file), copy / file) for file in files)
            ]
            if len(confirmed) > 1:
                alike = [f for f in confirmed if not any(_stale(top, f, homes[name][f], copy))]
                confirmed = alike if len(alike) == 1 else confirmed
            if len(confirmed) == 1:
                found.folders[name] = confirmed[0]
                _refuse_stale(
                    name, list(_stale(top, confirmed[0], homes[name][confirmed[0]], copy))
                )
            elif confirmed or direct:
                found.unplaced.append(name)
    return found


def _homes(tracked: list[str]) -> dict[str, dict[str, list[str]]]:
    """By top-level name and by the folder that holds it: its Python files, from that folder."""
    files = [PurePosixPath(name) for name in tracked if name.endswith(".py")]
    packages = {file.parent for file in files if file.name == "__init__.py"}
    homes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for folder in reversed(file.parents):
            if folder in packages and folder.parts:
                break
            inside = file.relative_to(folder)
            homes[inside.parts[0].removesuffix(".py")][str(folder)].append(str(inside))
    return homes


def _local_folder(direct: dict[str, object]) -> Path | None:
    address = urlparse(str(direct.get("url", "")))
    is_folder = address.scheme == "file" and "archive_info" not in direct
    return Path(url2pathname(address.path)).resolve() if is_folder else None


def _same_code(ours: Path, theirs: Path) -> bool:
    with suppress(OSError):
        return bool(code := ours.read_bytes().strip()) and code == theirs.read_bytes().strip()
    return False


def _stale(top: str, folder: str, files: list[str], copy: Path) -> Iterator[str]:
    for file in files:
        with suppress(OSError):
            if Path(top, folder, file).read_bytes() != (copy / file).read_bytes():
                yield os.path.normpath(os.path.join(folder, file))


def _refuse_stale(name: str, files: list[str]) -> None:
    if files and (spec := util.find_spec(name)):
        places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
        if any(map(is_library_file, places)):
            raise ClaimError(
                f"The module {name} is imported from an installed copy, and {files[0]} has changed "
                "since it was installed. Today's side would not be today's code: install it again, "
                "or with pip install -e."
            )
