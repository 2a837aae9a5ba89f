"""An experiment as a new interpreter gets it, with as much of the claim's set-up as can be sent."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, Self

from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.backends.local import replaced_modules
from pytest_claims.trials.backends.pickling import Address, Pickling, loads, parts_of
from pytest_claims.trials.cache.fingerprint import ATOMS, Fingerprint, is_patch
from pytest_claims.trials.cache.keys import Keys, Task
from pytest_claims.trials.cache.names import Place, home_of, look_up
from pytest_claims.trials.cache.project import (
    CannotIdentify,
    is_test_file,
    module_file,
    project_modules,
)
from pytest_claims.trials.experiment import Experiment

_MAX_BYTES_OF_A_GLOBAL = 16 * 2**20  # a larger one is taken from its module's import
_MAX_DEPTH, _MAX_PARTS = 3, 100  # to which the parts of a global are known by name

# By place: whether it is a class that is defined there, and that class's members or else the value.
Patches = dict[Place, tuple[bool, Any]]


def pickling_for(test_patterns: list[str]) -> Pickling:
    """Sends test files by value, and the globals of the project's other modules by name."""
    modules = project_modules()
    tests = {name for name, file in modules.items() if is_test_file(file, test_patterns)}
    waiting: list[tuple[Any, Address]] = [
        (value, ((module, name), ()))
        for module in modules.keys() - tests
        for name, value in vars(sys.modules[module]).items()
        if not name.startswith("__")
    ]
    addresses: dict[int, Address] = {}
    for value, (place, steps) in waiting:  # grows as their parts turn up
        is_named = isinstance(value, ModuleType) or (callable(value) and home_of(value))
        if not (type(value) in (*ATOMS, tuple, bytes) or is_named or id(value) in addresses):
            addresses[id(value)] = place, steps
            if len(steps) < _MAX_DEPTH and len(parts := parts_of(value)) <= _MAX_PARTS:
                plain = (key for key in parts if type(key) in ATOMS)
                waiting += [(parts[key], (place, (*steps, key))) for key in plain]
    return Pickling(tests, addresses)


@dataclass(frozen=True)
class Package:
    """The other process imports the project, and compares the globals that it needs with ours."""

    experiment: bytes
    by_value: dict[str, str | None]  # the modules that it must not import, and their files
    files: dict[str, str]  # of the modules that it may, unless it is on another machine
    project: frozenset[str]
    digests: dict[Place, str]
    exact: bool
    patches: bytes | None  # our values, for the globals that turn out to differ
    required: frozenset[Place]  # if one of these still differs, no trial may run

    @classmethod
    def of(cls, task: Task, keys: Keys, pickling: Pickling, is_remote: bool) -> Self:
        """A remote process gets no patches: a global may rightly differ on another machine."""
        try:
            with warnings.catch_warnings(action="ignore"):  # of what is deprecated for pickling
                experiment = pickling.dumps(task.experiment)
                found = Fingerprint(keys.is_project, keys.exact)
                values = task.reached | {place: look_up(place) for place in pickling.named}
                left = keys.leftovers(task)
                values = {p: v for p, v in values.items() if p[0] not in pickling.by_value}
                values = {p: v for p, v in values.items() if p not in left}
                digests = {p: task.context.get(p) or found.entry(p, v) for p, v in values.items()}
                ours = {p: v for p, v in values.items() if keys.is_project(p[0])}
                patches = (
                    None if is_remote else pickling.dumps(_patches(ours, found, pickling), False)
                )
        except Exception as error:
            raise Unavailable(f"it can't be pickled ({type(error).__name__}: {error})") from None
        # Without its mock, a trial would make the real call. And without a repeat in the claim's
        # process, which is when keys are exact, nothing else would notice any difference.
        required = frozenset(
            place
            for place, value in values.items()
            if keys.exact
            or place not in ours
            or (is_patch(value, keys.is_project) and home_of(value) != place)
        )
        modules = {n: f for n, f in project_modules().items() if n not in pickling.by_value}
        project = frozenset([*modules, *filter(keys.is_project, task.modules), *pickling.by_value])
        by_value = {name: module_file(name) for name in pickling.by_value}
        files = {} if is_remote else modules
        return cls(experiment, by_value, files, project, digests, keys.exact, patches, required)

    def prepared(self) -> Self:
        return self

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the other process: import the project, and apply the claim's patches."""
        sys.meta_path.insert(0, self)
        with replaced_modules(stand_ins := self._stand_ins()):
            if self.patches and (differing := self._differing(self.digests)):
                _apply(loads(self.patches, stand_ins), differing)
            for place in self._differing(self.required):
                raise Unavailable(f"{'.'.join(place)} has been changed since it was imported")
            return loads(self.experiment, stand_ins), stand_ins

    def copy(self) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the claim's process: it has the project's modules, and its own test files' globals."""
        return loads(self.experiment, stand_ins := self._stand_ins()), stand_ins

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        """pytest imports some modules in ways of its own, which `sys.path` does not tell."""
        if name in self.files:
            return importlib.util.spec_from_file_location(name, self.files[name])
        is_package = any(module.startswith(f"{name}.") for module in self.files)
        if is_package and not PathFinder.find_spec(name, path):
            return ModuleSpec(name, None, is_package=True)
        return None

    def _stand_ins(self) -> dict[str, ModuleType]:
        modules = {name: ModuleType(name) for name in self.by_value}
        for name, file in self.by_value.items():
            vars(modules[name]).update({"__file__": file} if file else {})
        return modules

    def _differing(self, places: Collection[Place]) -> list[Place]:
        fingerprint, found = Fingerprint(self.project.__contains__, self.exact), {}
        for place in places:
            importlib.import_module(place[0])
            with suppress(CannotIdentify):
                found[place] = fingerprint.entry(place, look_up(place))
        return sorted(place for place in places if found.get(place) != self.digests[place])


def _patches(values: dict[Place, Any], fingerprint: Fingerprint, pickling: Pickling) -> Patches:
    """Any global may be a patch: only the other process knows what the import gives."""

    def fits(value: Any) -> bool:
        with suppress(Exception):
            return bool(pickling.dumps(value, False, _MAX_BYTES_OF_A_GLOBAL))
        return False

    patches: Patches = {}
    for place, value in values.items():
        is_defined_there = callable(value) and home_of(value) == place
        if is_defined_there and isinstance(value, type):
            patches[place] = True, {n: m for n, m in fingerprint.members(value).items() if fits(m)}
        elif not is_defined_there and fits(value):
            patches[place] = False, value
    return patches


def _apply(patches: Patches, places: list[Place]) -> None:
    for module, dotted in (place for place in places if place in patches):
        is_class, value = patches[module, dotted]
        outer, _, name = dotted.rpartition(".")
        if is_class:
            holder, members = look_up((module, dotted)), value
        else:
            holder = look_up((module, outer)) if outer else sys.modules.get(module)
            members = {name: value}
        for name, member in members.items():
            with suppress(AttributeError, TypeError):  # an enum's members can't be patched anyway
                setattr(holder, name, member)
