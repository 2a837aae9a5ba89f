"""Deciding which experiments look the same, and so may borrow each other's trials."""

import os
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pytest_claims.digest import sha
from pytest_claims.trials.cache.warm_caches import CacheContents, WarmCaches
from pytest_claims.trials.experiments.draws import Draw, Draws, SingleSeeds
from pytest_claims.trials.experiments.experiment import Experiment, signature
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.names import GlobalName, look_up_global
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_project_module
from pytest_claims.trials.system import process_settings

if TYPE_CHECKING:
    from pytest_claims.trials.revisions.experiment import RevisionCall


@dataclass(frozen=True, eq=False)
class KeyedExperiment:
    """An experiment as a check is about to run it."""

    experiment: Experiment
    digest: str  # of all that is known of the experiment, apart from what caches hold
    key: str  # trials of one key and draw stand in for each other: a digest, or a random name
    why_unshared: str | None = None  # why its key is a random name
    changed_settings: Collection[str] = ()  # the names of those that the claim has changed
    # What its code and arguments reach: globals, as digests and as values; modules; constants.
    context: dict[GlobalName, str] = field(default_factory=dict)
    reached: dict[GlobalName, Any] = field(default_factory=dict)
    modules: Collection[str] = ()
    names: Collection[str] = ()
    numbers: Collection[float] = ()
    draws: Draws = field(default_factory=SingleSeeds)
    revision: "RevisionCall | None" = None
    caches: CacheContents = field(default_factory=CacheContents)
    has_connections: bool = False  # whether it reaches a connection to SQLite that is already open

    @property
    def shared(self) -> bool:
        return self.why_unshared is None

    @property
    def is_on_examples(self) -> bool:
        return self.experiment.examples is not None

    def trial(self, draw: Draw) -> str:
        return f"{self.key}-{draw.name}"

    def kept_apart(self, reason: str) -> "KeyedExperiment":
        return replace(self, key=os.urandom(16).hex(), why_unshared=reason)

    @property
    def unshared(self) -> str | None:  # BRIDGE
        return self.why_unshared

    @property
    def is_shared(self) -> bool:  # BRIDGE
        return self.shared

    @property
    def global_digests(self) -> dict[GlobalName, str]:  # BRIDGE
        return self.context

    @property
    def global_values(self) -> dict[GlobalName, Any]:  # BRIDGE
        return self.reached

    @property
    def reached_modules(self) -> Collection[str]:  # BRIDGE
        return self.modules

    @property
    def reached_strings(self) -> Collection[str]:  # BRIDGE
        return self.names

    @property
    def reached_floats(self) -> Collection[float]:  # BRIDGE
        return self.numbers

    trial_name = trial  # BRIDGE

    with_private_key = kept_apart  # BRIDGE


class KeyMaker:
    """Makes tasks of experiments. Changes of the environment count from when this is made."""

    def __init__(
        self,
        settings: object,
        own_packages: Collection[str] = (),
        exact: bool = False,
        reuse: bool = False,
    ) -> None:
        """`settings` are those of the run's that every result depends on.

        With `reuse`, all of a large cache is read, so that its trials can be kept.
        """
        self._caches = WarmCaches(self.is_project, exact or reuse)
        self._settings, self._own_packages, self.exact = settings, own_packages, exact
        self.variables, self.folder = process_settings.variables(), os.getcwd()
        self.left_by_trials: dict[GlobalName, str] = {}  # see `note_changes`
        self._left_by_local: set[GlobalName] = set()  # those of them that `.local()` trials changed

    def keyed(self, experiment: Experiment) -> KeyedExperiment:
        changed, why_unshared = self._changed_settings(), None
        try:
            call, found = self._call(experiment, strict=True)
        except CannotIdentify as reason:
            why_unshared = str(reason)
            try:
                call, found = self._call(experiment, strict=False)
            except CannotIdentify:
                name = os.urandom(16).hex()
                keyed = KeyedExperiment(experiment, name, name, why_unshared, list(changed))
                return replace(keyed, has_connections=self._reaches_connections(experiment))
        try:
            caches = self._caches.read(list(found.caches.values()))
        except CannotIdentify as reason:
            caches, why_unshared = CacheContents(), str(reason)
        setting = [changed, warnings_that_raise(), self._settings]
        digest = sha([call, sorted(found.context.items()), setting])[:32]
        key = sha([digest, sorted(caches.keyed)])[:32]
        reached = found.context, found.reached, found.modules, found.strings, found.numbers
        keyed = KeyedExperiment(experiment, digest, key, None, list(changed), *reached)
        has_connections = bool(found.connections) or caches.has_connections
        keyed = replace(keyed, caches=caches, has_connections=has_connections)
        return keyed.kept_apart(why_unshared) if why_unshared else keyed

    def note_changes(self, keyed: KeyedExperiment, is_repeat: bool = False) -> None:
        """After trials in the claim's own process: what they changed is no part of its set-up."""
        if keyed.experiment.snapshot:
            keyed.experiment.snapshot.accept_changes()
        with suppress(CannotIdentify):
            self._caches.note_trials(keyed.caches)
        fingerprint = Fingerprint(self.is_project, self.exact)
        for place, digest in keyed.context.items():
            with suppress(CannotIdentify):
                if (now := fingerprint.entry(place, look_up_global(place))) != digest:
                    self.left_by_trials[place] = now
                    self._left_by_local.update(() if is_repeat else [place])

    def leftovers(self, keyed: KeyedExperiment, of_repeats: bool = True) -> set[GlobalName]:
        """The globals that it reads and that are as trials in this process have left them."""
        left = {place for place, _ in keyed.context.items() & self.left_by_trials.items()}
        return left if of_repeats else left & self._left_by_local

    key_experiment = keyed  # BRIDGE

    note_local_trials = note_changes  # BRIDGE

    @property
    def initial_variables(self) -> dict[str, str]:  # BRIDGE
        return self.variables

    @property
    def initial_folder(self) -> str:  # BRIDGE
        return self.folder

    def globals_left_by_trials(
        self, keyed: KeyedExperiment, *, include_repeats: bool = True
    ) -> set[GlobalName]:
        return self.leftovers(keyed, include_repeats)

    def is_project(self, module: str) -> bool:
        return module.partition(".")[0] in self._own_packages or is_project_module(module)

    def _call(self, experiment: Experiment, strict: bool) -> tuple[list[Any], Fingerprint]:
        fingerprint = Fingerprint(self.is_project, self.exact)
        call: list[Any] = [fingerprint.argument(experiment.fn, strict=strict, read_paths=strict)]
        for name, value in _with_defaults(experiment).items():
            # A default belongs to the function's definition, whatever kind of value it is.
            given = name in experiment.kwargs
            digest = fingerprint.argument(value, strict=strict and given, read_paths=strict)
            call.append((name, digest))
        fingerprint.follow_globals()
        return call, fingerprint

    def _reaches_connections(self, experiment: Experiment) -> bool:
        """Looks through an experiment that has no key, as far as its values can be read."""
        fingerprint = Fingerprint(self.is_project, exact=False)
        fingerprint.entry(("", ""), [experiment.fn, experiment.kwargs])
        fingerprint.follow_globals()
        return bool(fingerprint.connections)

    def _changed_settings(self) -> dict[str, object]:
        """Process-wide settings that fixtures change and that a fresh process would not have."""
        variables = process_settings.changes(self.variables, process_settings.variables())
        changed: dict[str, object] = {f"${name}": text for name, text in variables.items()}
        if os.getcwd() != self.folder:
            changed["the working directory"] = os.getcwd()
        return changed | process_settings.not_at_default()


def warnings_that_raise() -> list[object]:
    """The filters, down to the last that turns a warning into an error."""
    last = max((n for n, entry in enumerate(warnings.filters, 1) if entry[0] == "error"), default=0)
    return list(warnings.filters[:last])


def _with_defaults(experiment: Experiment) -> dict[str, Any]:
    """The named parameters in the signature's order, then any others in the order given."""
    expected = signature(experiment.fn)
    named = {
        name: experiment.kwargs.get(name, parameter.default)
        for name, parameter in (expected.parameters if expected else {}).items()
        if name != "seed"
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    return named | experiment.kwargs
