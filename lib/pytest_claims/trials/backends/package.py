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
from pytest_claims.trials.backends.pickling import (
    MAX_BYTES_OF_A_GLOBAL,
    Address,
    Pickling,
    load_each,
    parts_of,
    stand_ins_for,
)
from pytest_claims.trials.backends.unpicklable import why_unpicklable
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.fingerprint import ATOMS, Fingerprint, is_patch
from pytest_claims.trials.fingerprints.names import GlobalName, home_of, look_up
from pytest_claims.trials.fingerprints.project import CannotIdentify, project_modules
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.reimport.active_patches import ActivePatch
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.patcher import Patcher
from pytest_claims.trials.reimport.plan import ImportPlan

_MAX_DEPTH, _MAX_PARTS = 3, 100  # to which the parts of a global are known by name

# By place: whether it is a class that is defined there, and that class's members or else the value.
Patches = dict[GlobalName, tuple[bool, Any]]


def pickling_for(tests: Collection[str], active: list[ActivePatch]) -> Pickling:
    """Sends test files by value, and the globals of the project's other modules by name."""
    # A name is looked up before any patch is made, so it must not lead through one.
    patched = {(id(patch.site.holder), patch.site.name) for patch in active}
    waiting: list[tuple[Any, Address]] = [
        (value, ((module, name), ()))
        for module in project_modules().keys() - tests
        for name, value in vars(sys.modules[module]).items()
        if not name.startswith("__") and (id(sys.modules[module]), name) not in patched
    ]
    addresses: dict[int, Address] = {}
    for value, (place, steps) in waiting:  # grows as their parts turn up
        is_named = isinstance(value, ModuleType) or (callable(value) and home_of(value))
        if not (type(value) in (*ATOMS, tuple, bytes) or is_named or id(value) in addresses):
            addresses[id(value)] = place, steps
            parts = parts_of(value) if len(steps) < _MAX_DEPTH and _owns_its_parts(value) else {}
            if len(parts) <= _MAX_PARTS:
                keys = (k for k in parts if type(k) in ATOMS and (id(value), k) not in patched)
                waiting += [(parts[key], (place, (*steps, key))) for key in keys]
    return Pickling(tests, addresses)


def _owns_its_parts(value: Any) -> bool:
    """A logger leads to all other loggers, which the other process may not have made.

    Such an object pickles in a way of its own, so its parts are never compared or sent.
    """
    kind: Any = type(value)
    has_own_way = kind.__reduce__ is not object.__reduce__ and not issubclass(kind, dict)
    return issubclass(kind, type) or not (has_own_way or is_mock(value))


@dataclass(frozen=True)
class ExperimentPackage:
    """The other process imports the project, and compares the globals that it needs with ours."""

    pickled: bytes  # the value of each of the plan's patches, and then the experiment
    by_value: dict[str, str | None]  # the modules that it must not import, and their files
    files: dict[str, str]  # of the modules that it may, unless it is on another machine
    project: frozenset[str]
    digests: dict[GlobalName, str]
    exact: bool
    patches: bytes | None  # our values, for the globals that turn out to differ
    required: frozenset[GlobalName]  # if one of these still differs, no trial may run

    @classmethod
    def of(
        cls,
        keyed: KeyedExperiment,
        keys: KeyMaker,
        pickling: Pickling,
        is_remote: bool,
        plan: ImportPlan,
        patch_values: list[Any],
    ) -> Self:
        """A remote process gets none of our globals: one may rightly differ on another machine."""
        made_by_plan = [] if is_remote else plan.patches
        replaced = {place for patch in made_by_plan for place in patch.replaced_globals}
        changed = {place for patch in made_by_plan for place in patch.changed_globals}
        try:
            with warnings.catch_warnings(action="ignore"):  # of what is deprecated for pickling
                pickled = pickling.dump_each([*patch_values, keyed.experiment])
                found = Fingerprint(keys.is_project, keys.exact)
                values = keyed.reached | {place: look_up(place) for place in pickling.named}
                left = keys.leftovers(keyed) | replaced
                values = {p: v for p, v in values.items() if p[0] not in pickling.by_value}
                values = {p: v for p, v in values.items() if p not in left}
                digests = {p: keyed.context.get(p) or found.entry(p, v) for p, v in values.items()}
                ours = {p: v for p, v in values.items() if keys.is_project(p[0])}
                patches = (
                    None if is_remote else pickling.dumps(_patches(ours, found, pickling), False)
                )
        except Exception as error:
            raise Unavailable(why_unpicklable(keyed, pickling, error)) from None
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
        project = frozenset([*modules, *filter(keys.is_project, keyed.modules), *pickling.by_value])
        files = {} if is_remote else modules
        by_value = pickling.files_by_value
        return cls(
            pickled, by_value, files, project, digests, keys.exact, patches, required - changed
        )

    def prepared(self) -> Self:
        return self

    def load(self, plan: ImportPlan, alarm: Alarm) -> tuple[Experiment, dict[str, ModuleType]]:
        """In the other process: import the project, and apply the claim's patches."""
        sys.meta_path.insert(0, self)
        stand_ins = stand_ins_for(self.by_value)
        unread = load_each(self.pickled, stand_ins)

        def load_experiment(patcher: Patcher) -> Any:
            patcher.read_values()
            if patcher.failure:
                raise Unavailable(f"the claim's patches can't be loaded ({patcher.failure})")
            if self.patches and (differing := self._differing(self.digests)):
                _apply(next(load_each(self.patches, stand_ins)), differing)
            for place in self._differing(self.required):
                raise Unavailable(f"{'.'.join(place)} has been changed since it was imported")
            return next(unread)

        with replaced_modules(stand_ins):
            return plan.carry_out(load_experiment, alarm, unread), stand_ins

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        """pytest imports some modules in ways of its own, which `sys.path` does not tell."""
        if name in self.files:
            return importlib.util.spec_from_file_location(name, self.files[name])
        is_package = any(module.startswith(f"{name}.") for module in self.files)
        if is_package and not PathFinder.find_spec(name, path):
            return ModuleSpec(name, None, is_package=True)
        return None

    def _differing(self, places: Collection[GlobalName]) -> list[GlobalName]:
        fingerprint, found = Fingerprint(self.project.__contains__, self.exact), {}
        for place in places:
            importlib.import_module(place[0])
            with suppress(CannotIdentify):
                found[place] = fingerprint.entry(place, look_up(place))
        return sorted(place for place in places if found.get(place) != self.digests[place])


def _patches(
    values: dict[GlobalName, Any], fingerprint: Fingerprint, pickling: Pickling
) -> Patches:
    """Any global may be a patch: only the other process knows what the import gives."""

    def fits(value: Any) -> bool:
        with suppress(Exception):
            return bool(pickling.dumps(value, False, MAX_BYTES_OF_A_GLOBAL))
        return False

    patches: Patches = {}
    for place, value in values.items():
        is_defined_there = callable(value) and home_of(value) == place
        if is_defined_there and isinstance(value, type):
            patches[place] = True, {n: m for n, m in fingerprint.members(value).items() if fits(m)}
        elif not is_defined_there and fits(value):
            patches[place] = False, value
    return patches


def _apply(patches: Patches, places: list[GlobalName]) -> None:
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
