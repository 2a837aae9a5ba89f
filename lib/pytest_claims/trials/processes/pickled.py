"""A check's experiments in the form in which another process gets them, and how it loads them."""

import importlib
import importlib.util
import os
import pickle
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from pytest_claims.trials import process_settings
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.fingerprint import Fingerprint
from pytest_claims.trials.identity.names import Place, look_up
from pytest_claims.trials.identity.project import CannotIdentify
from pytest_claims.trials.isolation import seeded_imports


@dataclass(frozen=True)
class Surroundings:
    """Where the claim's process found its code, and what the claim has changed around it."""

    path: list[str]
    files: dict[str, str]  # of the project's modules, by name
    setup: list[str]  # the modules that pytest imports before the claim runs
    variables: dict[str, str | None]  # those that have changed since the run began
    first_folder: str
    folder: str

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        """pytest imports test files in ways of its own, which `sys.path` does not tell."""
        if name in self.files:
            return importlib.util.spec_from_file_location(name, self.files[name])
        is_package = any(module.startswith(f"{name}.") for module in self.files)
        if is_package and not PathFinder.find_spec(name, path):
            return ModuleSpec(name, None, is_package=True)
        return None


@dataclass(frozen=True)
class PickledExperiments:
    """Pickled together, so that they share their closures and globals there as they do here."""

    experiments: bytes  # a dict, by key
    threads: int
    warning_filters: list[bytes]
    settings: dict[str, object] = field(default_factory=dict)
    names: Collection[str] = ()  # for the `TrialWatcher`
    packages: frozenset[str] = frozenset()  # the libraries that their modules import
    surroundings: Surroundings | None = None  # None on another machine
    # The other process imports the project's modules, and compares their globals with these.
    project: frozenset[str] = frozenset()
    digests: dict[Place, str] = field(default_factory=dict)
    exact: bool = False
    # Our values, for those that differ: a dict by place. Of a class, a dict of its members.
    patches: bytes | None = None
    must_match: bool = False
    id: str = field(default_factory=lambda: os.urandom(8).hex())

    def load(self) -> dict[str, Experiment]:
        """Import the project and apply the claim's patches, in the other process."""
        if around := self.surroundings:
            sys.path[:] = around.path
            sys.meta_path.insert(0, around)
            os.chdir(around.first_folder)
        with seeded_imports():
            for module in around.setup if around else ():
                importlib.import_module(module)
            experiments: dict[str, Experiment] = pickle.loads(self.experiments)
            if self.patches and (differing := self.differing(self.digests_here())):
                _apply(pickle.loads(self.patches), differing)
        if around:
            process_settings.set_variables(around.variables)
            os.chdir(around.folder)
        for experiment in experiments.values():
            _adopt_script(experiment.fn)
        return experiments

    def digests_here(self) -> dict[Place, str]:
        fingerprint, found = Fingerprint(self.project.__contains__, self.exact), {}
        for place in self.digests:
            with suppress(ImportError, CannotIdentify):
                importlib.import_module(place[0])
                found[place] = fingerprint.entry(place, look_up(place))
        return found

    def differing(self, found: dict[Place, str]) -> list[Place]:
        return [place for place, digest in self.digests.items() if found.get(place) != digest]


def _apply(patches: dict[Place, tuple[bool, Any]], places: Sequence[Place]) -> None:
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


def _adopt_script(fn: Any) -> None:
    """Let pickle find a script's functions by name, as `multiprocessing.Pool` needs it to."""
    while isinstance(fn, partial):
        fn = fn.func
    if getattr(fn, "__module__", None) == "__main__":
        vars(sys.modules["__main__"]).update(getattr(fn, "__globals__", {}))
