"""Describing the claim's patches, in its process, so that a new interpreter can make them too.

Each description says *where* the patch goes, as routes from a module to the patched object. It
also says *when* the patch begins, since a module that was imported before it must not see it. For
that, the project's modules are numbered from 1 in the order of their import. The `PatchApplier`
reads the descriptions in the new interpreter.

A *site* is the place that a patch changes: an attribute or a key of some object, its *holder*. A
*route* is a module's name and the steps from there to a holder: `model.AGENT.client` has the steps
"AGENT" and "client". A *patcher* is what has made a patch, such as a `mock.patch`. The *baseline*
is the state of the claim's process before any fixture ran. A *trap* raises as soon as it is used.
`Pickling.modules_by_value` names the modules, such as test files, that are not imported again.
"""

import math
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.backends.pickling import MAX_BYTES_OF_A_GLOBAL, Pickling, stand_ins_for
from pytest_claims.trials.fingerprints.fingerprint import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name
from pytest_claims.trials.patches.active_patches import ActivePatch
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.patches.routes import (
    STEPS_TO_GLOBALS,
    Route,
    RouteFinder,
    route_to_definition,
)
from pytest_claims.trials.patches.site import ABSENT, Site
from pytest_claims.trials.reimport.baseline import Baseline

# The `first_module_number` of a stub, which is a fake module that a patch adds to `sys.modules`.
# It has to be there for every import, since the real module may not be installed.
BEFORE_ALL_IMPORTS = 0


@dataclass(frozen=True)
class SentPatch:
    """Says where and when one patch applies. Its value is pickled separately.

    This description is sent even if the value can't be. The site then gets a trap.

    Attributes:
        label: The patch as messages name it, such as "billing.ask".
        routes: The routes to the object that is patched.
        name: The attribute or the key of that object which the patch sets.
        is_key: Whether `name` is a key.
        class_route: For a patch such as `client.ask = fake`, the route to the class `Client`. If
            the new interpreter has no `client`, it puts a trap at `Client.ask`, so that no real
            call is made. None for any other kind of patch.
        first_module_number: The number of the first of the project's modules that may have been
            imported under the patch, or `BEFORE_ALL_IMPORTS`.
        why_unsent: Why the patch's value can't be sent, or None if it can.
    """

    label: str
    routes: list[Route]
    name: Any
    is_key: bool
    class_route: Route | None
    first_module_number: int
    why_unsent: str | None

    @property
    def replaced_globals(self) -> set[GlobalName]:
        """The globals that the patch replaces as a whole."""
        return {(route.module, self.name) for route in self.routes if not route.steps}

    @property
    def changed_globals(self) -> set[GlobalName]:
        """The globals, such as a class or a dict, inside which the patch replaces something."""
        return {(route.module, route.steps[0]) for route in self.routes if route.steps}


class PatchAndValue(NamedTuple):
    """The description of a patch, with the value that is still to be pickled for it."""

    patch: SentPatch
    value: Any  # None if it can't be sent


def import_order(project: Collection[str], baseline: Baseline) -> dict[str, int]:
    """Number the project's modules from 1, in the order in which their imports ended.

    That is the order of `sys.modules`. The baseline's modules are put first in any case, since
    `_first_module_number` counts on a fixture's patch coming after all of them.
    """
    loaded = [name for name in list(sys.modules) if name in project]
    before_fixtures = [name for name in loaded if name in baseline.modules]
    later = [name for name in loaded if name not in baseline.modules]
    return {name: number for number, name in enumerate(before_fixtures + later, start=1)}


def register_patches(patches: list[ActivePatch], pickling: Pickling) -> None:
    """Tell `pickling` which values are patches, and which originals they have displaced.

    Pickle usually sends a function or a class by its name. After `billing.Client = Fake`, the name
    "billing.Client" means the fake in this process, but the original in a new interpreter. So:

    - The fake goes into `pickling.patch_value_ids`, which keeps it from being sent by that name.
    - The original goes into `pickling.originals`, which has it sent by that name.
    """
    for patch in patches:
        pickling.patch_value_ids.add(id(patch.value))
        _register_original(patch, pickling)


def _register_original(patch: ActivePatch, pickling: Pickling) -> None:
    """Have the original that a patch has displaced sent by its old name, such as "billing.Client".

    This is done only if the original needs a name, is known for certain, and was a global of a
    module that the new interpreter imports, where it can be looked up.
    """
    site = patch.site
    is_global = type(site.holder) is ModuleType and not site.is_key
    if not is_global or site.holder.__name__ in pickling.modules_by_value:
        return
    # With stacked patches we can't tell which displaced value is the real original. It then gets
    # no name, so a value that holds the original may fail to pickle.
    if len(patch.originals) > 1:
        return
    original = patch.originals[0]
    if _has_lost_the_name_it_needs(original):
        pickling.originals[site.holder.__name__, site.name] = original


def _has_lost_the_name_it_needs(original: Any) -> bool:
    """Say whether a value that a patch has replaced needs a name to be pickled, and has none left.

    A Python function can be sent as its code, and a mock as a copy. A class, or a callable that is
    written in C, needs a name by which it can be imported.
    """
    needs_a_name = callable(original) and not isinstance(original, FunctionType)
    return needs_a_name and not is_mock(original) and not importable_name(original)


def describe_patches(
    patches: list[ActivePatch], pickling: Pickling, order: dict[str, int], baseline: Baseline
) -> list[PatchAndValue]:
    """Describe each patch whose site a new interpreter could have, the earliest patch first.

    `order` is what `import_order` has returned.
    """
    if not patches:
        return []
    patch_value_ids = {id(patch.value) for patch in patches}
    # No route may start in a test file or lead through a patch, since a new import has neither.
    finder = RouteFinder(order, unimportable=pickling.modules_by_value, avoided_ids=patch_value_ids)
    described = []
    for patch in patches:
        sent = _describe_patch(patch, finder, pickling, order, baseline)
        if sent is not None:
            value = None if sent.why_unsent else patch.value
            described.append(PatchAndValue(sent, value))
    return sorted(described, key=lambda entry: entry.patch.first_module_number)


def _describe_patch(
    patch: ActivePatch,
    finder: RouteFinder,
    pickling: Pickling,
    order: dict[str, int],
    baseline: Baseline,
) -> SentPatch | None:
    """Describe one patch, or return None if a new interpreter could not find its site.

    It can't in two cases: the holder can't be reached from any module, or the site is a dict's key
    that can't be sent.
    """
    site = patch.site
    routes = [] if is_mock(site.holder) else finder.routes(site.holder)
    class_route = _class_route(site, finder, has_routes=bool(routes))
    if not routes and not class_route:
        # The holder is a mock or a test's local object, for example. If the experiment has that
        # holder, the patch is pickled along with it.
        return None
    if type(site.name) not in ATOMIC_TYPES:  # Only a plain key, such as a string, is sent.
        return None
    why_unsent = _why_unsent(patch, pickling)
    first_module_number = _first_module_number(patch, routes, order, baseline)
    sent = SentPatch(
        label=_label(site, class_route or routes[0]),  # A method is named by its class.
        routes=routes,
        name=site.name,
        is_key=site.is_key,
        class_route=class_route,
        first_module_number=first_module_number,
        why_unsent=why_unsent,
    )
    return _with_global_as_attribute(sent)


def _with_global_as_attribute(patch: SentPatch) -> SentPatch:
    """Rewrite a patch of `vars(module)["name"]` as one of `module.name`. Leave others alone.

    Both replace the same global, but `SentPatch.replaced_globals` would miss the first form.
    """
    # If the holder is a module's dict, the first route says so. Any others lead to the same dict.
    if patch.routes and patch.routes[0].steps == STEPS_TO_GLOBALS:
        return replace(patch, routes=[Route(patch.routes[0].module)], is_key=False)
    return patch


def _class_route(site: Site, finder: RouteFinder, *, has_routes: bool) -> Route | None:
    """Return the route to the class that may need a trap for this site, or None if none does.

    One may if the site is a method of one instance, the instance's class can be imported, and the
    project or a library holds the instance. `has_routes` says whether any route leads to it.
    """
    cls = type(site.holder)
    is_instance = not is_mock(site.holder) and not issubclass(cls, type | ModuleType)
    if site.is_key or not is_instance:
        return None
    route_to_class = route_to_definition(cls)
    if route_to_class is None or not callable(getattr(cls, site.name, None)):
        return None
    # No route leads into a cache or a closure, but the project or a library may hold it there.
    if has_routes or finder.is_held_outside_tests(site.holder):
        return route_to_class
    # Only a test holds it. A trap on the class would stop calls on other instances for nothing.
    return None


def _why_unsent(patch: ActivePatch, pickling: Pickling) -> str | None:
    """Try to pickle and unpickle a patch's value. Return why that fails, or None if it works."""
    # A large value is sent only if the experiment is known to read it.
    max_bytes = math.inf if patch.is_needed else MAX_BYTES_OF_A_GLOBAL
    try:
        with warnings.catch_warnings(action="ignore"):
            pickled = pickling.dumps(patch.value, max_bytes=max_bytes)
            pickling.load_here(pickled, stand_ins_for(pickling.files_by_value))
    except Exception as error:
        return str(error) or type(error).__name__
    return None


def _first_module_number(
    patch: ActivePatch, routes: list[Route], order: dict[str, int], baseline: Baseline
) -> int:
    """Return the number of the first module that may have been imported under the patch.

    Suppose that modules 1 to 5 are in the baseline, and that the patch is on module 2. If a
    conftest.py has started the patch as it was imported, the answer is 3. For a fixture's, it is 6.
    """
    if _is_stub(patch):
        return BEFORE_ALL_IMPORTS
    # An object can be patched only once a module that holds it has been imported. A library is
    # not in `order`, and counts as 0: it may have come before all the project's modules.
    holder_numbers = [order.get(route.module, 0) for route in routes]
    last_without_patch = min(holder_numbers, default=0)
    is_older_than_fixtures = any(patcher in baseline.started_patchers for patcher in patch.patchers)
    if not is_older_than_fixtures:
        # A fixture or the claim has made the patch, so it also came after the baseline's modules.
        last_without_patch = max(last_without_patch, _last_import_before_fixtures(order, baseline))
    return last_without_patch + 1


def _is_stub(patch: ActivePatch) -> bool:
    """Say whether a patch has added a fake module to `sys.modules`."""
    adds_a_key = any(original is ABSENT for original in patch.originals)
    return patch.site.holder is sys.modules and adds_a_key


def _last_import_before_fixtures(order: dict[str, int], baseline: Baseline) -> int:
    """Return the number of the last of the project's modules in the baseline, or 0 if none is."""
    return max((number for name, number in order.items() if name in baseline.modules), default=0)


def _label(site: Site, route: Route) -> str:
    """Name a site for messages, as in "billing.ask".

    `route` leads to the site's holder, or to the holder's class if the site is a method.
    """
    holder = ".".join([route.module, *map(str, route.steps)])
    if site.is_key:
        return f"{holder}[{site.name!r}]"
    return f"{holder}.{site.name}"
