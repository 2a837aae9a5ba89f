"""Describing the claim's patches, in its process, so that a new interpreter can make them too.

Each description says *where* the patch goes, as routes from a module to the patched object. It
also says *when* the patch begins, since a module that was imported before it must not see it. For
that, the project's modules are numbered from 1 in the order of their import. The `PatchApplier`
reads the descriptions in the new interpreter.

A *site* is the place that a patch changes: an attribute or a key of some object, its *holder*. A
*route* is a module's name and the steps from there to a holder: `model.AGENT.client` has the steps
"AGENT" and "client". A *patcher* is what has made a patch, such as a `mock.patch`. The *baseline*
is the state of the claim's process before any fixture ran. A *trap* raises as soon as it is used.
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

# The `first_import` of a stub, which is a fake module that a patch has added to `sys.modules`. It
# has to be there for every import, since the real module may not be installed.
BEFORE_ALL_IMPORTS = 0


@dataclass(frozen=True)
class SentPatch:
    """Says where and when one patch applies. Its value is pickled separately.

    Attributes:
        label: The patch as messages name it, such as "billing.ask".
        routes: The routes to the object that is patched.
        name: The attribute or the key of that object which the patch sets.
        is_key: Whether `name` is a key.
        class_route: For a patched method of one instance, the route to the instance's class. If
            the new interpreter lacks the instance, as when a function makes it on first use, the
            class gets a trap in place of the method.
        first_import: The number of the first of the project's modules that may have been imported
            under the patch, or `BEFORE_ALL_IMPORTS`.
        why_unsent: Why the patch's value can't be sent, or None if it can.
    """

    label: str
    routes: list[Route]
    name: Any
    is_key: bool
    class_route: Route | None
    first_import: int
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
    `_first_import` counts on a fixture's patch coming after all of them.
    """
    loaded = [name for name in list(sys.modules) if name in project]
    before_fixtures = [name for name in loaded if name in baseline.modules]
    later = [name for name in loaded if name not in baseline.modules]
    return {name: number for number, name in enumerate(before_fixtures + later, start=1)}


def register_patches(patches: list[ActivePatch], pickling: Pickling) -> None:
    """Tell `pickling` which values are patches, and which originals they have displaced.

    Pickle sends a function or a class by its name. After `billing.Client = Fake`, that name means
    the fake here, but still means the original in the new interpreter. So the fake must not be sent
    as "billing.Client". The original, which the fake may hold, has to be sent by just that name.
    """
    for patch in patches:
        pickling.patch_value_ids.add(id(patch.value))
        _register_original(patch, pickling)


def _register_original(patch: ActivePatch, pickling: Pickling) -> None:
    """Have the original that a patch has displaced sent by its old name, if it needs that."""
    site = patch.site
    # The new interpreter can look up only a module's global, and only if it imports the module.
    is_global = type(site.holder) is ModuleType and not site.is_key
    if not is_global or site.holder.__name__ in pickling.modules_by_value:
        return
    # Each of several patchers has found something else there, and the first is not known.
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
    return sorted(described, key=lambda entry: entry.patch.first_import)


def _describe_patch(
    patch: ActivePatch,
    finder: RouteFinder,
    pickling: Pickling,
    order: dict[str, int],
    baseline: Baseline,
) -> SentPatch | None:
    """Describe one patch, or return None if a new interpreter could not find its site.

    No module leads to such a site, as when the holder is a mock or a test's local object. If the
    experiment has that holder, the patch is pickled along with it.
    """
    site = patch.site
    routes = [] if is_mock(site.holder) else finder.routes(site.holder)
    class_route = _class_route(site, finder, has_routes=bool(routes))
    # A dict's key may be any object, but only a plain one, such as a string, is sent.
    has_plain_name = type(site.name) in ATOMIC_TYPES
    if not (routes or class_route) or not has_plain_name:
        return None
    why_unsent = _why_unsent(patch, pickling)
    first_import = _first_import(patch, routes, order, baseline)
    label = _label(site, class_route or routes[0])
    sent = SentPatch(label, routes, site.name, site.is_key, class_route, first_import, why_unsent)
    return _with_global_as_attribute(sent)


def _with_global_as_attribute(patch: SentPatch) -> SentPatch:
    """Rewrite a patch of `vars(module)["name"]` as one of `module.name`. Leave others alone."""
    if patch.routes and patch.routes[0].steps == STEPS_TO_GLOBALS:
        return replace(patch, routes=[Route(patch.routes[0].module)], is_key=False)
    return patch


def _class_route(site: Site, finder: RouteFinder, *, has_routes: bool) -> Route | None:
    """Return the route to the holder's class if the site is a method of one instance, or else None.

    `has_routes` says whether any route leads to the instance itself.
    """
    cls = type(site.holder)
    is_instance = not is_mock(site.holder) and not issubclass(cls, type | ModuleType)
    if site.is_key or not is_instance:
        return None
    route = route_to_definition(cls)
    if route is None or not callable(getattr(cls, site.name, None)):
        return None
    # Even without a route, the project or a library may hold the instance, as in a cache.
    if has_routes or finder.is_held(site.holder):
        return route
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


def _first_import(
    patch: ActivePatch, routes: list[Route], order: dict[str, int], baseline: Baseline
) -> int:
    """Return the number of the first module that may have been imported under the patch."""
    if _is_stub(patch):
        return BEFORE_ALL_IMPORTS
    # An object can be patched only once a module that holds it has been imported. A library is
    # not in `order`, and counts as 0: it may have come before all the project's modules.
    first_holder = min((order.get(route.module, 0) for route in routes), default=0)
    is_older_than_fixtures = any(patcher in baseline.started_patchers for patcher in patch.patchers)
    if is_older_than_fixtures:
        return first_holder + 1
    # A fixture or the claim has made the patch, after all the modules of the baseline.
    return max(first_holder, _last_import_before_fixtures(order, baseline)) + 1


def _is_stub(patch: ActivePatch) -> bool:
    """Say whether a patch has added a fake module to `sys.modules`."""
    adds_a_key = any(original is ABSENT for original in patch.originals)
    return patch.site.holder is sys.modules and adds_a_key


def _last_import_before_fixtures(order: dict[str, int], baseline: Baseline) -> int:
    """Return the number of the last of the project's modules in the baseline, or 0 if none is."""
    return max((number for name, number in order.items() if name in baseline.modules), default=0)


def _label(site: Site, route: Route) -> str:
    """Name a site for messages, as in "billing.ask". `route` leads to its holder."""
    holder = ".".join([route.module, *map(str, route.steps)])
    if site.is_key:
        return f"{holder}[{site.name!r}]"
    return f"{holder}.{site.name}"
