"""Finding the patches by `unittest.mock` and `monkeypatch` that are in force in this process.

Following the experiment's code would miss a patch deep inside a library. But each patch is made by
a *patcher*: a `MonkeyPatch`, or what `mock.patch` or `mock.patch.dict` returns. A patcher keeps
what it has to undo, and the garbage collector can list the patchers. That covers `with`,
decorators, `start()` and pytest-mock alike, and costs nothing until a new interpreter is needed.

A `Site` is the place that a patch changes: an attribute or a key of some object, its `holder`.
`site.get()` returns what is there, or `ABSENT` if the attribute or the key does not exist.

This reads the patchers' private attributes, since they have no public ones. A patch by plain
assignment has no patcher, and is found only if it puts a mock in a module of the project.
"""

import os
import sys
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.names import importable_name
from pytest_claims.trials.patches.mocks import MOCK_MODULES, is_mock
from pytest_claims.trials.patches.site import ABSENT, Site
from pytest_claims.trials.system.objects import instances_of

# What is patched in these packages is part of running tests, and no part of an experiment.
_TEST_TOOLS = ("_pytest", "pytest", "pytest_claims", "pytest_mock", "xdist")


@dataclass
class ActivePatch:
    """A site that is patched now. Several patchers may have changed it, one after another."""

    site: Site
    value: Any  # what the site holds now
    originals: list[Any] = field(default_factory=list)  # what each patcher found there, unordered
    patchers: list[Any] = field(default_factory=list)


class _Replacement(NamedTuple):
    """What one patcher has done to one site."""

    patcher: Any
    site: Site
    original: Any  # what it found there, or ABSENT


def active_patches(project: Collection[str]) -> list[ActivePatch]:
    """List the patches in force: first those that patchers have made, and then those without one.

    `project` names the project's modules, without its test files. Patches of `os.environ` and of
    the test tools are left out, and so are those that change nothing.
    """
    patch_by_site = _patches_with_patchers()
    with_patchers = [patch for patch in patch_by_site.values() if _changes_anything(patch)]
    patch_value_ids = {id(patch.value) for patch in with_patchers}
    without_patchers = [
        _patch_without_patcher(site)
        for site in _sites_that_look_patched(project, patch_value_ids)
        if site.identity not in patch_by_site
    ]
    return with_patchers + without_patchers


def _patch_without_patcher(site: Site) -> ActivePatch:
    """Describe a patch that was made by plain assignment, such as `billing.ask = Mock()`."""
    # Nothing has kept the original, so the site is treated as if it had been empty.
    return ActivePatch(site, site.get(), originals=[ABSENT])


def _patches_with_patchers() -> dict[Hashable, ActivePatch]:
    """Gather what the patchers have replaced into one patch for each site, by its `identity`.

    This leaves out `os.environ`, which is sent to a new interpreter as a whole, and the test tools,
    which are no part of an experiment.
    """
    by_site: dict[Hashable, ActivePatch] = {}
    for patcher, site, original in _all_replacements():
        if site.holder is os.environ or _belongs_to_a_test_tool(site.holder):
            continue
        patch = by_site.setdefault(site.identity, ActivePatch(site, site.get()))
        patch.originals.append(original)
        patch.patchers.append(patcher)
    return by_site


def _changes_anything(patch: ActivePatch) -> bool:
    """Say whether a patch has really changed its site, and not just set the value that was there.

    One patcher that found another value is enough. If two patchers set the same fake, the second
    finds that fake as its original, and only the first shows the change.
    """
    return any(original is not patch.value for original in patch.originals)


def _sites_that_look_patched(
    project: Collection[str], patch_value_ids: Collection[int]
) -> Iterator[Site]:
    """Yield the sites whose present value looks like a patch, even if no patcher knows of it.

    There are three kinds: a mock in `sys.modules`, a mock in a global of the project, and a global
    of the project that has imported a patch's value. `patch_value_ids` has the `id` of each value
    that a patcher has put in place.
    """
    for module_name, module in list(sys.modules.items()):
        if is_mock(module):
            yield Site(sys.modules, module_name, is_key=True)
        elif module_name in project:
            for name, value in list(vars(module).items()):
                if _is_imported_patch(value, patch_value_ids) or is_mock(value):
                    yield Site(module, name)


def _is_imported_patch(value: Any, patch_value_ids: Collection[int]) -> bool:
    """Say whether a global seems to have got its value by importing a patched name.

    A module that runs `from billing import ask` while `billing.ask` is patched gets the patch's
    value as a global of its own.
    """
    if id(value) not in patch_value_ids:
        return False
    # A global may hold a plain value such as None, or a function that anyone can import, without
    # having got it from the patch.
    return callable(value) and not importable_name(value)


def _all_replacements() -> Iterator[_Replacement]:
    """Find all the patchers in this process, and yield what each has replaced and not put back.

    A patcher is an instance of `_patch` (from `mock.patch`), of `_patch_dict` (from
    `mock.patch.dict`) or of `MonkeyPatch`. A library that is not loaded has made no patchers.
    """
    mock_modules = [sys.modules[name] for name in MOCK_MODULES if name in sys.modules]
    patch_classes = [module._patch for module in mock_modules]
    patch_dict_classes = [module._patch_dict for module in mock_modules]
    monkeypatch_classes = [sys.modules["pytest"].MonkeyPatch] if "pytest" in sys.modules else []
    for patcher in instances_of([*patch_classes, *patch_dict_classes, *monkeypatch_classes]):
        if type(patcher) in monkeypatch_classes:
            yield from _replacements_by_monkeypatch(patcher)
        elif type(patcher) in patch_dict_classes:
            yield from _replacements_by_patch_dict(patcher)
        else:
            yield from _replacements_by_mock_patch(patcher)


def _replacements_by_mock_patch(patcher: Any) -> Iterator[_Replacement]:
    """Yield the attribute that a `mock.patch` has replaced, if that patch is in force."""
    is_in_force = "temp_original" in vars(patcher)  # It deletes this attribute as it ends.
    if is_in_force:
        site = Site(patcher.target, patcher.attribute)
        yield _Replacement(patcher, site, patcher.temp_original)


def _replacements_by_monkeypatch(patcher: Any) -> Iterator[_Replacement]:
    """Yield the attributes and the items that a `MonkeyPatch` has replaced."""
    for holder, name, original in patcher._setattr:
        yield _Replacement(patcher, Site(holder, name), _absent_if_unset(original))
    for holder, key, original in patcher._setitem:
        yield _Replacement(patcher, Site(holder, key, is_key=True), _absent_if_unset(original))


def _absent_if_unset(original: Any) -> Any:
    """Turn pytest's private mark for "there was nothing" into ABSENT. Return any other value."""
    # The mark is not public, so it is recognised as an object of one of pytest's own classes.
    is_unset = type(original).__module__.startswith("_pytest.")
    return ABSENT if is_unset else original


def _replacements_by_patch_dict(patcher: Any) -> Iterator[_Replacement]:
    """Yield the items that a `patch.dict` has replaced or cleared.

    Such a patcher looks the same after it has ended. So an item counts only if the dict still has
    the patcher's value for it.
    """
    original_items = patcher._original
    if original_items is None:  # It has not begun.
        return
    for key, value in _items_set_by_patch_dict(patcher).items():
        site = Site(patcher.in_dict, key, is_key=True)
        if site.get() is value:
            yield _Replacement(patcher, site, original_items.get(key, ABSENT))


def _items_set_by_patch_dict(patcher: Any) -> dict[Any, Any]:
    """Return what `patch.dict(in_dict, values, clear)` sets. A key that it clears gets ABSENT."""
    items: dict[Any, Any] = {}
    if patcher.clear:
        items = dict.fromkeys(patcher._original, ABSENT)
    items.update(patcher.values)
    return items


def _belongs_to_a_test_tool(holder: Any) -> bool:
    """Say whether a patched module, class or instance comes from one of `_TEST_TOOLS`."""
    if isinstance(holder, ModuleType) and not is_mock(holder):
        module = holder.__name__
    elif isinstance(holder, type):
        module = holder.__module__
    else:
        module = type(holder).__module__
    package = str(module).partition(".")[0]
    return package in _TEST_TOOLS
