"""Describing the claim's patches so that a new interpreter can make them too."""

import math
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from pytest_claims.trials.backends.pickling import MAX_BYTES_OF_A_GLOBAL, Pickling, stand_ins_for
from pytest_claims.trials.fingerprints.fingerprint import ATOMS
from pytest_claims.trials.fingerprints.names import GlobalName, home_of
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.reimport.active_patches import ActivePatch
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.patch_site import ABSENT, Route, Site
from pytest_claims.trials.reimport.routes import RouteFinder


@dataclass(frozen=True)
class Patch:
    """Where and when a patch applies. Its value is pickled apart, along with the experiment."""

    label: str  # for messages
    routes: list[Route]  # to the object that is patched
    name: Any
    is_key: bool
    # For a patched method of one instance, the route to its class. Should the other process not
    # have that instance, as when a function makes it on first use, the class gets a trap.
    class_route: Route | None
    # The project's modules count from 1 in the order of their import. This is the first that may
    # have been imported under the patch. With 0 it is a stub of a module, which all imports get.
    first_import: int
    unsent: str | None  # why its value can't be sent

    @property
    def replaced_globals(self) -> set[GlobalName]:
        """The global that it replaces, unless it patches something inside one."""
        return {(module, self.name) for module, steps in self.routes if not steps}

    @property
    def changed_globals(self) -> set[GlobalName]:
        """The globals, such as a class or a dict, inside which it patches something."""
        return {(module, steps[0]) for module, steps in self.routes if steps}


def import_order(project: Collection[str], baseline: Baseline) -> dict[str, int]:
    """Number the project's modules from 1, in the order in which their imports ended."""
    loaded = [name for name in list(sys.modules) if name in project]
    loaded.sort(key=lambda name: name not in baseline.modules)
    return {name: number for number, name in enumerate(loaded, 1)}


def describe(
    active: list[ActivePatch], pickling: Pickling, order: dict[str, int], baseline: Baseline
) -> list[tuple[Patch, Any]]:
    """Describe each patch that another process could meet, and give its value if it can be sent."""
    if not active:
        return []
    values = {id(patch.value) for patch in active}
    finder = RouteFinder(order, pickling.by_value, values)
    described = []
    for patch in active:
        site = patch.site
        routes = [] if is_mock(site.holder) else finder.routes(site.holder)
        class_route = _class_route(site, finder, has_routes=bool(routes))
        if not (routes or class_route) or type(site.name) not in ATOMS:
            continue  # only a test holds it, so it travels with the experiment or not at all
        unsent = _why_unsent(patch, pickling)
        first_import = _first_import(patch, routes, order, baseline)
        label = _label(site, class_route or routes[0])
        sent = Patch(label, routes, site.name, site.is_key, class_route, first_import, unsent)
        if routes[:1] and routes[0][1] == ("__dict__",):
            sent = replace(sent, routes=[(routes[0][0], ())], is_key=False)
        described.append((sent, None if unsent else patch.value))
    return sorted(described, key=lambda pair: pair[0].first_import)


def tell_of(active: list[ActivePatch], pickling: Pickling) -> None:
    """Keep a pickle from naming a patch by its site, and let it name the original that way."""
    for patch in active:
        site, (original, *others) = patch.site, patch.originals
        pickling.patch_values.add(id(patch.value))
        is_in_a_module = type(site.holder) is ModuleType and not site.is_key
        if others or not is_in_a_module or site.holder.__name__ in pickling.by_value:
            continue
        # A function is sent as its code. A class, or anything written in C, needs a name.
        needs_a_name = callable(original) and not isinstance(original, FunctionType)
        if needs_a_name and not is_mock(original) and not home_of(original):
            pickling.originals[site.holder.__name__, site.name] = original


def _class_route(site: Site, finder: RouteFinder, has_routes: bool) -> Route | None:
    holder, kind = site.holder, type(site.holder)
    if site.is_key or is_mock(holder) or issubclass(kind, type | ModuleType):
        return None
    home = home_of(kind)
    if not home or not callable(getattr(kind, site.name, None)):
        return None
    if not (has_routes or finder.is_held(holder)):
        return None
    return home[0], tuple(home[1].split("."))


def _why_unsent(patch: ActivePatch, pickling: Pickling) -> str | None:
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
    """Find the first of the project's modules whose import may have come after the patch."""
    if patch.site.holder is sys.modules and any(old is ABSENT for old in patch.originals):
        return 0
    # An object can be patched only once a module that holds it has been imported.
    before = [min((order.get(module, 0) for module, _ in routes), default=0)]
    if not any(patcher in baseline.started_patches for patcher in patch.patchers):
        before += [number for name, number in order.items() if name in baseline.modules]
    return max(before) + 1


def _label(site: Site, route: Route) -> str:
    module, steps = route
    holder = ".".join([module, *map(str, steps)])
    return f"{holder}[{site.name!r}]" if site.is_key else f"{holder}.{site.name}"
