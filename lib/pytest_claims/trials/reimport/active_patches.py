"""Finding the patches by `unittest.mock` and `monkeypatch` that are in force in this process.

Following the experiment's code would miss a patch deep inside a library. But each patcher keeps
what it has to undo, and the garbage collector can list the patchers. That covers `with`,
decorators, `start()` and pytest-mock alike, and costs nothing until a new interpreter is needed. It
reads the patchers' private attributes, since they have no public ones.
"""

import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from pytest_claims.trials.backends.instances import instances_of
from pytest_claims.trials.fingerprints.names import home_of
from pytest_claims.trials.patches.mocks import MOCK_MODULES, is_mock
from pytest_claims.trials.reimport.patch_site import ABSENT, Site

# What is patched in these is part of running tests, and no part of an experiment.
_TOOLING = ("_pytest", "pytest", "pytest_claims", "pytest_mock", "xdist")


@dataclass
class ActivePatch:
    """A place that is patched. Several patchers may have changed it, one after another."""

    site: Site
    value: Any
    originals: list[Any] = field(default_factory=list)  # in no known order
    patchers: list[Any] = field(default_factory=list)
    is_needed: bool = False  # whether the experiment is known to read it


def active_patches(project: Collection[str]) -> list[ActivePatch]:
    """List the patches, apart from those of the environment, which is sent as a whole.

    `project` names the project's modules, without its test files.
    """
    found: dict[object, ActivePatch] = {}
    for patcher, site, original in _changes():
        if site.holder is os.environ or _is_tooling(site.holder):
            continue
        patch = found.setdefault(site.identity, ActivePatch(site, site.get()))
        patch.originals.append(original)
        patch.patchers.append(patcher)
    patches = [p for p in found.values() if any(old is not p.value for old in p.originals)]
    for site in _assigned(project, {id(patch.value) for patch in patches}):
        if site.identity not in found:
            patches.append(ActivePatch(site, site.get(), originals=[ABSENT]))
    return patches


def _assigned(project: Collection[str], patch_values: Collection[int]) -> Iterator[Site]:
    """Yield the sites that got a mock with no patcher: by `=`, or by an import under a patch."""
    for name, module in list(sys.modules.items()):
        if is_mock(module):
            yield Site(sys.modules, name, is_key=True)
        elif name in project:
            for attribute, value in list(vars(module).items()):
                is_a_fake = id(value) in patch_values and callable(value) and not home_of(value)
                if is_a_fake or is_mock(value):
                    yield Site(module, attribute)


def _changes() -> Iterator[tuple[Any, Site, Any]]:
    """Yield each patcher with each site that it has changed, and with what was there before."""
    mocks = [sys.modules[name] for name in MOCK_MODULES if name in sys.modules]
    of_attributes = [mock._patch for mock in mocks]
    of_dicts = [mock._patch_dict for mock in mocks]
    of_pytest = [sys.modules["pytest"].MonkeyPatch] if "pytest" in sys.modules else []
    for patcher in instances_of([*of_attributes, *of_dicts, *of_pytest]):
        if type(patcher) in of_pytest:
            yield from _changes_of_monkeypatch(patcher)
        elif type(patcher) in of_dicts:
            yield from _changes_of_dict(patcher)
        elif "temp_original" in vars(patcher):  # only between its start and its end
            yield patcher, Site(patcher.target, patcher.attribute), patcher.temp_original


def _changes_of_monkeypatch(patcher: Any) -> Iterator[tuple[Any, Site, Any]]:
    for holder, name, original in patcher._setattr:
        yield patcher, Site(holder, name), _absent_if_unset(original)
    for holder, key, original in patcher._setitem:
        yield patcher, Site(holder, key, is_key=True), _absent_if_unset(original)


def _changes_of_dict(patcher: Any) -> Iterator[tuple[Any, Site, Any]]:
    """A patcher that has ended looks no different, so this asks whether its values are there."""
    before = patcher._original
    if before is None:
        return
    cleared = dict.fromkeys(before, ABSENT) if patcher.clear else {}
    for key, value in (cleared | patcher.values).items():
        site = Site(patcher.in_dict, key, is_key=True)
        if site.get() is value:
            yield patcher, site, before.get(key, ABSENT)


def _absent_if_unset(original: Any) -> Any:
    is_unset = type(original).__module__.startswith("_pytest.")
    return ABSENT if is_unset else original


def _is_tooling(holder: Any) -> bool:
    if isinstance(holder, ModuleType) and not is_mock(holder):
        module = holder.__name__
    else:
        module = (holder if isinstance(holder, type) else type(holder)).__module__
    return str(module).partition(".")[0] in _TOOLING
