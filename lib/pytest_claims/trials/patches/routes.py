"""Finding a way from a module to a patched object, which another process can follow too.

A patcher knows the object that it has patched, but not by any name. A new interpreter builds its
own objects as it imports the project, and has to find the one that corresponds. So the claim's
process searches its modules for the object, breadth first, and sends the routes that it has found.

Each *step* of a route leads from an object to one of its *parts*: an attribute, a dict's value or a
list's item. An object has no route if it is too many steps away, or if only a cache or a closure
holds it.
"""

import gc
import sys
from collections import deque
from collections.abc import Collection
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple, cast

from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import importable_name
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.patches.site import ABSENT
from pytest_claims.trials.system.objects import parts_of

# These limits are judgements, which trade the time of a search against what it misses.
# An object is looked for this many steps from a module. `model.AGENT.client.chat.completions` takes
# four. Each step into the libraries takes several times as long as the one before.
_STEPS_IN_PROJECT = 5
_STEPS_IN_LIBRARIES = 2
_MAX_PARTS = 1000  # A larger container holds data, and is not searched.
_MAX_REFERENCES = 10  # The longest chain by which a cache or a closure is seen to hold an object.

# The steps of a route that leads to the dict of a module's globals.
STEPS_TO_GLOBALS = ("__dict__",)


class Route(NamedTuple):
    """A way to an object. `model.AGENT.client` is `Route("model", ("AGENT", "client"))`."""

    module: str
    steps: tuple[Any, ...] = ()  # names of attributes, keys of dicts, or indices of lists

    def then(self, step: Any) -> "Route":
        """Return the route that goes one step further."""
        return Route(self.module, (*self.steps, step))

    def is_loaded(self) -> bool:
        """Say whether this process has finished importing the route's module."""
        module = sys.modules.get(self.module)
        # Reading `module.__spec__` directly could set off a lazy module's loading.
        spec = getattr(module, "__dict__", {}).get("__spec__")
        # Python sets `_initializing` for as long as the module's own code is running.
        is_being_imported = getattr(spec, "_initializing", False)
        return module is not None and not is_being_imported

    def follow(self) -> Any:
        """Return the object at the end of the route, or ABSENT if a step leads nowhere.

        The route's module must be loaded.
        """
        reached: Any = sys.modules[self.module]
        if self.steps == STEPS_TO_GLOBALS:
            return vars(reached)
        for step in self.steps:
            parts = parts_of(reached)
            if step not in parts:
                return ABSENT
            reached = parts[step]
        return reached


class _Waypoint(NamedTuple):
    """An object that the search has reached and is yet to look into, with the route to it.

    For a module, `value` is the module's dict of globals.
    """

    route: Route
    value: Any

    @property
    def is_module(self) -> bool:
        return not self.route.steps


def route_to_definition(definition: Any) -> Route | None:
    """Return the route by which a function or a class is imported, or None if it can't be."""
    home = importable_name(definition)
    if home is None:
        return None
    module, dotted_name = home
    return Route(module, tuple(dotted_name.split(".")))


class RouteFinder:
    """Searches for objects in the modules that another process can import."""

    def __init__(
        self, project: Collection[str], unimportable: Collection[str], avoided_ids: Collection[int]
    ) -> None:
        """Take the loaded modules as the places at which a route may start.

        Args:
            project: The project's modules, which are searched more deeply than libraries.
            unimportable: Modules, such as test files, that the other process does not import. No
                route starts in one of them.
            avoided_ids: The `id` of each value that a patch has put in place. A new import does
                not have those values, so no route leads through one.
        """
        self._project = project
        self._avoided_ids = avoided_ids
        self._modules = {
            name: module
            for name, module in list(sys.modules.items())
            if _is_real_module(module) and name not in unimportable
        }

    def routes(self, target: Any) -> list[Route]:
        """Return the routes from modules to an object, or an empty list if none is found.

        No search is needed for `sys.modules`, for a module, or for a function or class that can be
        imported, since those have names. Any other object is searched for. An object that only a
        test holds has no routes.
        """
        if target is sys.modules:
            return [Route("sys", ("modules",))]
        if _is_real_module(target):
            return [Route(name) for name, module in self._modules.items() if module is target]
        if callable(target) and not is_mock(target):
            route = route_to_definition(target)
            if route and route.module in self._modules:
                return [route]
        return self._search_all_modules(target)

    def _search_all_modules(self, target: Any) -> list[Route]:
        """Return the routes to an object from the project's modules, and then from libraries."""
        project = [name for name in self._modules if name in self._project]
        libraries = [name for name in self._modules if name not in self._project]
        return [
            *self._search(target, project, _STEPS_IN_PROJECT),
            *self._search(target, libraries, _STEPS_IN_LIBRARIES),
        ]

    def is_held_outside_tests(self, instance: Any) -> bool:
        """Say whether the project or the instance's own library refers to this instance somehow.

        A client that a function under `@cache` has made is an example. No route leads into a cache
        or a closure, and yet a new interpreter may have such a client too. So this search follows
        every reference that the garbage collector knows, starting at those modules' globals.
        """
        library = type(instance).__module__.partition(".")[0]
        global_values = self._globals_of_project_and(library)
        return _is_reachable(instance, starts=global_values)

    def _globals_of_project_and(self, library: str) -> list[Any]:
        """List the values of all the globals in the project's modules and in one library's."""
        values: list[Any] = []
        for name, module in self._modules.items():
            if name in self._project or name.partition(".")[0] == library:
                values += vars(module).values()
        return values

    def _search(self, target: Any, modules: list[str], max_steps: int) -> list[Route]:
        """Return the routes from these modules to the target within `max_steps`, shortest first."""
        starts = [_Waypoint(Route(name), vars(self._modules[name])) for name in modules]
        # The target may itself be a module's dict of globals, as after `patch.dict(vars(model))`.
        # The search would miss that, since it compares only what is inside those dicts.
        routes_to_globals = [
            Route(start.route.module, STEPS_TO_GLOBALS) for start in starts if start.value is target
        ]
        search = _BreadthFirstSearch(target, max_steps, self._avoided_ids)
        return routes_to_globals + search.routes_from(starts)


class _BreadthFirstSearch:
    """One search for the routes to a target, which enters no object twice."""

    def __init__(self, target: Any, max_steps: int, avoided_ids: Collection[int]) -> None:
        """No route has more than `max_steps`, or leads through an object of `avoided_ids`."""
        self._target = target
        self._max_steps = max_steps
        self._skipped_ids = set(avoided_ids)  # Each object that is queued is added.
        self._waiting: deque[_Waypoint] = deque()
        self._routes: list[Route] = []

    def routes_from(self, starts: list[_Waypoint]) -> list[Route]:
        """Search from these waypoints, and return the routes to the target, shortest first."""
        self._waiting.extend(starts)
        while self._waiting:
            self._search_parts_of(self._waiting.popleft())
        return self._routes

    def _search_parts_of(self, waypoint: _Waypoint) -> None:
        """Look for the target among a waypoint's parts, and queue the other parts for later.

        Where a part is the target, the route to it is added to the results.
        """
        length_of_route_to_a_part = len(waypoint.route.steps) + 1
        may_go_deeper = length_of_route_to_a_part < self._max_steps
        for key, part in _parts_to_search(waypoint):
            if part is self._target and _can_be_a_step(key):
                self._routes.append(waypoint.route.then(key))
            elif may_go_deeper and id(part) not in self._skipped_ids:
                self._queue_if_promising(waypoint, key, part)

    def _queue_if_promising(self, waypoint: _Waypoint, key: Any, part: Any) -> None:
        """Have a part of a waypoint searched later, if a route may lead through it."""
        if _is_worth_entering(key, part):
            self._skipped_ids.add(id(part))
            self._waiting.append(_Waypoint(waypoint.route.then(key), part))


def _is_reachable(target: Any, starts: list[Any]) -> bool:
    """Say whether a short chain of references leads from one of `starts` to the target.

    A chain may not pass through a module's dict of globals or through a frame, since those lead to
    the test's own objects.
    """
    skipped_ids = _ids_of_module_dicts()
    frontier = starts  # the objects at the current distance from the starts
    for _ in range(_MAX_REFERENCES):  # Each pass goes one reference further.
        new_by_id = {id(value): value for value in frontier if id(value) not in skipped_ids}
        if id(target) in new_by_id:
            return True
        skipped_ids.update(new_by_id)  # Each object is visited once.
        to_enter = [value for value in new_by_id.values() if type(value) is not FrameType]
        frontier = gc.get_referents(*to_enter)  # all that those objects refer to
    return False


def _ids_of_module_dicts() -> set[int]:
    """Return the id of each loaded module's dict of globals."""
    return {id(vars(module)) for module in sys.modules.values() if hasattr(module, "__dict__")}


def _parts_to_search(waypoint: _Waypoint) -> list[tuple[Any, Any]]:
    """List an object's attributes or items, as pairs of a name or key and a value.

    A container with very many parts holds data, and gives none. A module always gives all.
    """
    part_by_key = cast(dict[Any, Any], parts_of(waypoint.value))
    # This calls the method of `dict` itself. A lazy subclass of dict may have its own `items`,
    # which would import a module for each item.
    parts = dict.items(part_by_key)
    if len(parts) > _MAX_PARTS and not waypoint.is_module:
        return []
    return list(parts)


def _is_worth_entering(key: Any, part: Any) -> bool:
    """Say whether a route may lead through this part of an object, which is held under `key`."""
    if not _can_be_a_step(key):
        return False
    if type(key) is str and key.startswith("__"):  # It is Python's own machinery.
        return False
    if type(part) in ATOMIC_TYPES or type(part) is FunctionType:  # These are no containers.
        return False
    if _is_real_module(part):  # Each module is searched by itself.
        return False
    return not is_mock(part)  # A mock is pickled whole, with any patch inside it.


def _can_be_a_step(key: Any) -> bool:
    """Say whether a key is plain, as a string is, so that it can be sent to another process."""
    return type(key) in ATOMIC_TYPES


def _is_real_module(value: Any) -> bool:
    """Say whether a value is a module. A mock with a module's spec would pass `isinstance`."""
    return issubclass(type(value), ModuleType)
