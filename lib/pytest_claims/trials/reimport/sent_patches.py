"""Describing the claim's patches, in its process, so that a new interpreter can make them too.

Each description says *where* the patch goes, as routes from a module to the patched object. It
also says *when* the patch begins, since a module that was imported before it must not see it. Time
is counted in *moments*: moment 3 is the import of the project's third module. The `PatchApplier`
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
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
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
from pytest_claims.trials.reimport.moments import WITH_STUBS_ONLY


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
        first_moment: The first moment at which the patch may have been in force.
        why_unsent: Why the patch's value can't be sent, or None if it can.
    """

    label: str
    routes: list[Route]
    name: Any
    is_key: bool
    class_route: Route | None
    first_moment: int
    why_unsent: str | None

    @property
    def replaced_globals(self) -> set[GlobalName]:
        """The globals that the patch replaces as a whole."""
        return {(route.module, self.name) for route in self.routes if not route.steps}

    @property
    def partly_changed_globals(self) -> set[GlobalName]:
        """The globals, such as a class or a dict, inside which the patch replaces something."""
        return {(route.module, route.steps[0]) for route in self.routes if route.steps}


class PatchAndValue(NamedTuple):
    """The description of a patch, with the value that is still to be pickled for it."""

    patch: SentPatch
    value: Any  # None if it can't be sent


def number_imports(project: Collection[str], baseline: Baseline) -> dict[str, int]:
    """Number the project's loaded modules in the order of their imports: `{"a": 1, "b": 2}`.

    A module's number is its moment. The order is that of `sys.modules`, in which imports have
    ended, except that the baseline's modules always come first.
    """
    loaded = [name for name in list(sys.modules) if name in project]
    before_fixtures = [name for name in loaded if name in baseline.modules]
    later = [name for name in loaded if name not in baseline.modules]
    return {name: moment for moment, name in enumerate(before_fixtures + later, start=1)}


def register_patches(patches: list[ActivePatch], pickling: Pickling) -> None:
    """Tell `pickling` which values are patches, and which originals they have displaced.

    Pickle usually sends a class by its name. After `billing.Client = Fake`, the name
    "billing.Client" means the fake in this process, but the original in a new interpreter. So the
    fake must not be sent by that name, and the original must.
    """
    for patch in patches:
        pickling.note_patch_value(patch.value)
        _register_original(patch, pickling)


def _register_original(patch: ActivePatch, pickling: Pickling) -> None:
    """Have the original that a patch has displaced from a global pickled by that global's name."""
    global_name = _importable_global_at(patch.site, pickling)
    # With patches on top of each other, we can't tell which displaced value is the real one.
    if global_name is None or len(patch.originals) != 1:
        return
    (original,) = patch.originals
    if _has_lost_the_name_it_needs(original):
        pickling.note_original(global_name, original)


def _importable_global_at(site: Site, pickling: Pickling) -> GlobalName | None:
    """Return a site's `(module, name)` if it is a global that a new interpreter can look up."""
    is_global = type(site.holder) is ModuleType and not site.is_key
    if is_global and site.holder.__name__ not in pickling.modules_by_value:
        return site.holder.__name__, site.name
    return None


def _has_lost_the_name_it_needs(original: Any) -> bool:
    """Say whether an original can only be pickled by name, and its name now leads elsewhere.

    That is so for the real class `Client` after `billing.Client = Fake`. A class depends on its
    name, and so does a callable that is written in C. A Python function can be sent as its code,
    and a mock as a copy.
    """
    needs_a_name = callable(original) and not isinstance(original, FunctionType)
    return needs_a_name and not is_mock(original) and not importable_name(original)


class PatchDescriber:
    """Describes the patches that are in force, for one new interpreter."""

    def __init__(
        self,
        pickling: Pickling,
        moment_by_module: dict[str, int],
        baseline: Baseline,
        needed_value_ids: Collection[int],
    ) -> None:
        """`moment_by_module` comes from `number_imports`.

        `needed_value_ids` has the `id` of each value that is to be sent however large it is.
        """
        self._pickling = pickling
        self._moment_by_module = moment_by_module
        self._baseline = baseline
        self._needed_value_ids = needed_value_ids

    def describe_all(self, patches: list[ActivePatch]) -> list[PatchAndValue]:
        """Describe each patch whose site a new interpreter could have, the earliest patch first."""
        if not patches:
            return []
        # No route may start in a test file or lead through a patch, since a new import has neither.
        finder = RouteFinder(
            project=self._moment_by_module.keys(),
            unimportable=self._pickling.modules_by_value,
            avoided_ids={id(patch.value) for patch in patches},
        )
        described = []
        for patch in patches:
            sent = self._describe(patch, finder)
            if sent is not None:
                value = None if sent.why_unsent else patch.value
                described.append(PatchAndValue(sent, value))
        return sorted(described, key=lambda entry: entry.patch.first_moment)

    def _describe(self, patch: ActivePatch, finder: RouteFinder) -> SentPatch | None:
        """Work out where and when a patch applies, or return None if it is not to be sent."""
        site = patch.site
        if type(site.name) not in ATOMIC_TYPES:  # Only a plain key, such as a string, is sent.
            return None
        if is_mock(site.holder):  # A mock is pickled whole, with any patch inside it.
            return None
        routes = finder.routes(site.holder)
        class_route = _class_route_for_trap(site, finder, has_routes=bool(routes))
        if not routes and not class_route:
            # Only a test holds the patched object, so no import will make another. If the
            # experiment uses the object, it is pickled with the experiment, patch and all.
            return None
        route_for_label = class_route or routes[0]  # Messages name a method by its class.
        sent = SentPatch(
            label=_label(site, route_for_label),
            routes=routes,
            name=site.name,
            is_key=site.is_key,
            class_route=class_route,
            first_moment=self._first_moment(patch, routes),
            why_unsent=self._why_unpicklable(patch.value),
        )
        return _with_global_as_attribute(sent)

    def _why_unpicklable(self, value: Any) -> str | None:
        """Try to pickle and unpickle a patch's value. Return the error's text, or None if it works.

        A value over the size limit fails too, unless it is one of the needed values.
        """
        pickling = self._pickling
        max_bytes = math.inf if id(value) in self._needed_value_ids else MAX_BYTES_OF_A_GLOBAL
        try:
            with warnings.catch_warnings(action="ignore"):
                pickled = pickling.dumps(value, max_bytes=max_bytes)
                pickling.load_here(pickled, stand_ins_for(pickling.files_by_value))
        except Exception as error:
            return str(error) or type(error).__name__
        return None

    def _first_moment(self, patch: ActivePatch, routes: list[Route]) -> int:
        """Return the first moment at which a patch may have been in force.

        Nothing records when a patch was made, so this is the earliest that is possible. A patch
        comes after the import that made its holder. Unless it was started before any fixture ran,
        it also comes after all the imports of the baseline.

        Suppose that modules 1 to 5 are in the baseline, and that the patch is on module 2. If a
        conftest.py has started it, the answer is 3. If a fixture has, it is 6.
        """
        if _is_stub(patch):
            return WITH_STUBS_ONLY
        after_holder = self._moment_of_holder(routes) + 1
        if self._was_started_before_fixtures(patch):
            return after_holder
        after_baseline = self._last_moment_of_baseline() + 1
        return max(after_holder, after_baseline)

    def _was_started_before_fixtures(self, patch: ActivePatch) -> bool:
        """Say whether a patch was in force when the baseline was taken, as a conftest.py's is."""
        return any(patcher in self._baseline.started_patchers for patcher in patch.patchers)

    def _moment_of_holder(self, routes: list[Route]) -> int:
        """Return the earliest moment among the modules at which the routes to a holder start.

        The holder existed once that module was imported. A library's module counts as 0, since it
        may have been imported before all the project's. With no routes, the answer is 0 too.
        """
        moments = [self._moment_by_module.get(route.module, 0) for route in routes]
        return min(moments, default=0)

    def _last_moment_of_baseline(self) -> int:
        """Return the moment of the project's last import before any fixture ran, or else 0."""
        in_baseline = self._moment_by_module.keys() & self._baseline.modules
        return max((self._moment_by_module[name] for name in in_baseline), default=0)


def _with_global_as_attribute(patch: SentPatch) -> SentPatch:
    """Rewrite a patch of `vars(module)["name"]` as one of `module.name`. Leave others alone.

    Both replace the same global, but `SentPatch.replaced_globals` would miss the first form.
    """
    # If the holder is a module's dict, the first route says so. Any others lead to the same dict.
    if not patch.routes or patch.routes[0].steps != STEPS_TO_GLOBALS:
        return patch
    route_to_module = Route(patch.routes[0].module)
    return replace(patch, routes=[route_to_module], is_key=False)


def _class_route_for_trap(site: Site, finder: RouteFinder, *, has_routes: bool) -> Route | None:
    """For a patch such as `client.ask = fake`, return the route to the class `Client`.

    A new interpreter that lacks `client` puts a trap at `Client.ask`. The result is None for any
    other kind of patch. It is also None if only a test holds `client`, since the trap would then
    stop other instances for nothing. `has_routes` says whether a route to `client` was found.
    """
    route_to_class = _route_to_class_of_method(site)
    if route_to_class is None:
        return None
    # Even without a route, the project or a library may hold it, as in a cache or a closure.
    is_held_outside_tests = has_routes or finder.is_held_outside_tests(site.holder)
    return route_to_class if is_held_outside_tests else None


def _route_to_class_of_method(site: Site) -> Route | None:
    """If a site is a method of one instance, return the route by which its class is imported."""
    cls = type(site.holder)
    if site.is_key or issubclass(cls, type | ModuleType):
        return None
    is_method = callable(getattr(cls, site.name, None))
    return route_to_definition(cls) if is_method else None


def _is_stub(patch: ActivePatch) -> bool:
    """Say whether a patch has added a fake module to `sys.modules`."""
    adds_a_key = any(original is ABSENT for original in patch.originals)
    return patch.site.holder is sys.modules and adds_a_key


def _label(site: Site, route: Route) -> str:
    """Name a site for messages, as in "billing.ask".

    `route` leads to the site's holder, or to the holder's class if the site is a method.
    """
    holder = ".".join([route.module, *map(str, route.steps)])
    if site.is_key:
        return f"{holder}[{site.name!r}]"
    return f"{holder}.{site.name}"
