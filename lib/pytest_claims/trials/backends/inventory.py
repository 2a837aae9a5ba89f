"""Making sure that a Dask worker runs our code. Each result is checked, so late workers are too."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.contents import file_digest
from pytest_claims.trials.fingerprints.project import module_file, project_modules

# Loaded by every interpreter that has them, and no part of an experiment.
_TOOLING = {"setuptools", "pip", "coverage", "pytest-cov"}

_versions, _providers = cache(environment.versions), cache(metadata.packages_distributions)


class Inventory(NamedTuple):
    """The code that a process has loaded."""

    packages: frozenset[str]
    versions: dict[str, str]
    sources: dict[str, str]  # digests of the project's modules
    cpu: str


@lru_cache(maxsize=1)
def take(project: frozenset[str], module_count: int) -> Inventory:
    """On the worker. It is taken again only once the number of loaded modules has changed."""
    files = {name: module_file(name) for name in project} | project_modules()
    return Inventory(
        packages=frozenset(name.partition(".")[0] for name in list(sys.modules)),
        versions=_versions(),
        sources={n: file_digest(Path(f)) for n, f in files.items() if f and Path(f).exists()},
        cpu=environment.cpu(),
    )


def refuse_other_code(theirs: Inventory) -> None:
    if differences := [*_other_versions(theirs), *_other_sources(theirs)]:
        raise ClaimError(
            f"A Dask worker does not run our code: {'; '.join(differences)}. "
            "Install the same project and versions on every worker."
        )


def _other_versions(theirs: Inventory) -> Iterator[str]:
    ours, providers = _versions(), _providers()
    used = {environment.package_name(d) for p in theirs.packages for d in providers.get(p, [])}
    for name in sorted(used & ours.keys() & theirs.versions.keys() - _TOOLING):
        if theirs.versions[name] != ours[name]:
            yield f"it has {name} {theirs.versions[name]} and we have {ours[name]}"


def _other_sources(theirs: Inventory) -> Iterator[str]:
    for name, digest in sorted(theirs.sources.items()):
        file = module_file(name)
        if file is None:
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(name)
                file = spec.origin if spec else None
        if file and file.endswith(".py") and file_digest(Path(file)) != digest:
            yield f"its module {name} differs from {file}"
