"""Making sure that an interpreter on a Dask worker runs the same code as the claim's process.

A worker imports its own copy of the project and of the libraries, which may be out of date. So each
of its replies carries an `Inventory`, and the claim's process compares that with its own code. In
this way a worker that joins late is checked too.
"""

import importlib.util
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.contents import file_digest
from pytest_claims.trials.fingerprints.project import module_file, project_modules

# Every interpreter that has these loads them, and they are no part of an experiment.
_TOOLING = {"setuptools", "pip", "coverage", "pytest-cov"}

# Both read the metadata of everything that is installed, so each is asked only once.
_installed_versions = cache(environment.versions)
_distributions_by_package = cache(metadata.packages_distributions)


class Inventory(NamedTuple):
    """The code that a process has loaded, and the CPU on which it runs."""

    imported_packages: frozenset[str]  # by the names of their imports, such as "sklearn"
    versions: dict[str, str]  # of each installed distribution, such as "scikit-learn"
    source_digests: dict[str, str]  # of the file of each of the project's modules
    cpu: str


def take_inventory(module_names: frozenset[str]) -> Inventory:
    """On the worker: list the libraries and the project's source files that are loaded.

    `module_names` are the modules that the claim's process counts as the project's. The last
    inventory is reused until something more has been imported.
    """
    return _cached_inventory(module_names, len(sys.modules))


@lru_cache(maxsize=1)
def _cached_inventory(module_names: frozenset[str], _module_count: int) -> Inventory:
    """Take the inventory. `_module_count` is there only to make the cache miss after an import."""
    # The two processes may count different modules as the project's, so both lists are taken.
    files_named_by_claim = {name: module_file(name) for name in module_names}
    file_by_module = files_named_by_claim | project_modules()
    source_digests = {
        name: file_digest(Path(file))
        for name, file in file_by_module.items()
        if file and Path(file).exists()
    }
    return Inventory(
        imported_packages=frozenset(name.partition(".")[0] for name in list(sys.modules)),
        versions=_installed_versions(),
        source_digests=source_digests,
        cpu=environment.cpu(),
    )


def refuse_other_code(worker: Inventory) -> None:
    """In the claim's process: refuse a worker that has loaded other versions or other sources."""
    differences = [*_version_differences(worker), *_source_differences(worker)]
    if differences:
        raise ClaimError(
            f"A Dask worker does not run the same code as this machine: {'; '.join(differences)}. "
            "Install the same project and versions on every worker."
        )


def _version_differences(worker: Inventory) -> Iterator[str]:
    """Yield a clause for each library that the worker has imported in another version than ours.

    Only libraries that both machines have are compared. A worker may have more, as for its GPU.
    """
    imported_distributions = _distributions_of(worker.imported_packages)
    our_versions = _installed_versions()
    for name in sorted(imported_distributions - _TOOLING):
        is_on_both = name in our_versions and name in worker.versions
        if is_on_both and worker.versions[name] != our_versions[name]:
            yield f"it has {name} {worker.versions[name]} and this machine has {our_versions[name]}"


def _distributions_of(packages: frozenset[str]) -> set[str]:
    """Name the installed distributions that provide these packages: "scikit-learn" for sklearn."""
    names = set()
    for package in packages:
        for distribution in _distributions_by_package().get(package, []):
            names.add(environment.package_name(distribution))
    return names


def _source_differences(worker: Inventory) -> Iterator[str]:
    """Yield a clause for each module of the project whose source differs on the worker.

    Only Python files are compared. A compiled extension may differ though its source is the same.
    """
    for module, digest in sorted(worker.source_digests.items()):
        file = _find_file(module)
        if file and file.endswith(".py") and file_digest(Path(file)) != digest:
            yield f"its module {module} differs from {file}"


def _find_file(module: str) -> str | None:
    """Return a module's file on this machine, even if this process has not imported it."""
    file = module_file(module)
    if file is not None:
        return file
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return spec.origin if spec else None
