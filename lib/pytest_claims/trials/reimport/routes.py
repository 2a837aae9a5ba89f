"""Finding a way from a module to a patched object, which another process can follow too."""

import gc
import sys
from collections.abc import Collection, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any, cast

from pytest_claims.trials.backends.pickling import parts_of
from pytest_claims.trials.fingerprints.fingerprint import ATOMS
from pytest_claims.trials.fingerprints.names import home_of
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.reimport.patch_site import ABSENT, Route

# How many steps from a module an object is looked for. `model.AGENT.client.chat.completions` takes
# four. Each step into the libraries takes several times as long as the one before.
_STEPS_IN_PROJECT = 5
_STEPS_IN_LIBRARIES = 2
_MAX_PARTS = 1000  # a larger container holds data, and is not searched
_MAX_REFERENCES = 10  # in a row, by which a cache or a closure may hold an object


class RouteFinder:
    """Searches the modules that another process can import."""

    def __init__(
        self, project: Collection[str], by_value: Collection[str], avoided: Collection[int]
    ) -> None:
        """No route starts in the modules `by_value`, or leads through the `avoided` ids."""
        self._project = project
        self._avoided = avoided
        self._modules = {
            name: module
            for name, module in list(sys.modules.items())
            if issubclass(type(module), ModuleType) and name not in by_value
        }

    def routes(self, target: Any) -> list[Route]:
        """Return the routes to this object. It has none if only a test holds it."""
        if target is sys.modules:
            return [("sys", ("modules",))]
        if issubclass(type(target), ModuleType):
            return [(name, ()) for name, module in self._modules.items() if module is target]
        home = home_of(target) if callable(target) and not is_mock(target) else None
        if home and home[0] in self._modules:
            return [(home[0], tuple(home[1].split(".")))]
        of_project = [name for name in self._modules if name in self._project]
        of_libraries = [name for name in self._modules if name not in self._project]
        return [
            *self._search(target, of_project, _STEPS_IN_PROJECT),
            *self._search(target, of_libraries, _STEPS_IN_LIBRARIES),
        ]

    def is_held(self, instance: Any) -> bool:
        """Say whether the project, or the instance's own library, holds it in any way at all."""
        package = type(instance).__module__.partition(".")[0]
        reached = [
            value
            for name, module in self._modules.items()
            if name in self._project or name.partition(".")[0] == package
            for value in vars(module).values()
        ]
        modules = (module for module in sys.modules.values() if hasattr(module, "__dict__"))
        seen = {id(vars(module)) for module in modules}
        for _ in range(_MAX_REFERENCES):
            new = {id(value): value for value in reached if id(value) not in seen}
            if id(instance) in new:
                return True
            seen.update(new)
            reached = gc.get_referents(*(v for v in new.values() if type(v) is not FrameType))
        return False

    def _search(self, target: Any, modules: list[str], most_steps: int) -> Iterator[Route]:
        level: list[tuple[Route, Any]] = [((n, ()), vars(self._modules[n])) for n in modules]
        yield from ((module, ("__dict__",)) for (module, _), own in level if own is target)
        seen = set(self._avoided)
        for steps_left in reversed(range(most_steps)):
            deeper = []
            for (module, steps), holder in level:
                # A lazy subclass of dict may import a module for each item that it is asked for.
                parts = dict.items(cast(dict[Any, Any], parts_of(holder)))
                if steps and len(parts) > _MAX_PARTS:
                    continue
                for key, part in list(parts):
                    if part is target and type(key) in ATOMS:
                        yield module, (*steps, key)
                    elif steps_left and id(part) not in seen and _may_lead_on(key, part):
                        seen.add(id(part))
                        deeper.append(((module, (*steps, key)), part))
            level = deeper


def _may_lead_on(key: Any, part: Any) -> bool:
    is_dead_end = type(part) in (*ATOMS, FunctionType) or issubclass(type(part), ModuleType)
    is_machinery = type(key) is str and key.startswith("__")
    return type(key) in ATOMS and not (is_dead_end or is_machinery or is_mock(part))


def follow(route: Route) -> Any:
    """Return the object at the end of a route whose module is loaded, or ABSENT."""
    module, steps = route
    found: Any = sys.modules[module]
    if steps == ("__dict__",):
        return vars(found)
    for step in steps:
        parts = parts_of(found)
        if step not in parts:
            return ABSENT
        found = parts[step]
    return found
