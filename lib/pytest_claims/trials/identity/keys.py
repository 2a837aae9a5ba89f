"""Deciding which experiments look the same, and so may borrow each other's trials."""

import os
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials import process_settings
from pytest_claims.trials.draws import Draw, Draws, SingleSeeds
from pytest_claims.trials.experiment import Experiment, signature
from pytest_claims.trials.identity.fingerprint import Fingerprint
from pytest_claims.trials.identity.names import Place, look_up
from pytest_claims.trials.identity.project import CannotIdentify, is_project_module


@dataclass(frozen=True, eq=False)
class Task:
    """An experiment as a check is about to run it."""

    experiment: Experiment
    key: str  # trials with the same key and seed stand in for each other
    digest: str  # of all that is known of it. It is the key too, unless it is unshared
    unshared: str | None = None  # why its key is only a random name
    local_reason: str | None = None  # why no other worker may compute it
    # What its code and arguments reach: globals, as digests and as values; modules; constants.
    context: dict[Place, str] = field(default_factory=dict)
    reached: dict[Place, Any] = field(default_factory=dict)
    modules: Collection[str] = ()
    names: Collection[str] = ()
    numbers: Collection[float] = ()
    draws: Draws = field(default_factory=SingleSeeds)

    @property
    def shared(self) -> bool:
        return self.unshared is None

    @property
    def is_on_examples(self) -> bool:
        return self.experiment.examples is not None

    @property
    def series(self) -> str:
        """Names its results by seed. Two lists have different examples in the same place."""
        examples = self.experiment.examples
        return self.key if examples is None else f"{self.key}-{id(examples.items)}"

    def trial(self, draw: Draw) -> str:
        return trial_name(self.key, draw)

    def label(self, seed: int) -> str:
        return f"{'example' if self.is_on_examples else 'seed'} {seed}"

    def kept_apart(self, reason: str) -> "Task":
        return replace(self, key=os.urandom(16).hex(), unshared=reason)


def trial_name(key: str, draw: Draw) -> str:
    return f"{key}-{draw.name}"


class Keys:
    """Makes tasks of experiments. Changes of the environment count from when this is made."""

    def __init__(
        self, threads: int, own_packages: Collection[str] = (), exact: bool = False
    ) -> None:
        self._threads, self._own_packages, self.exact = threads, own_packages, exact
        self.variables, self.folder = process_settings.variables(), os.getcwd()

    def task(self, experiment: Experiment) -> Task:
        changed = self._changed_settings()
        local_reason = "it is marked .local()" if experiment.local else None
        if changed and not local_reason:
            local_reason = f"it runs with {', '.join(changed)} changed"
        unshared = None
        try:
            call, found = self._call(experiment, strict=True)
        except CannotIdentify as reason:
            unshared = str(reason)
            try:
                call, found = self._call(experiment, strict=False)
            except CannotIdentify as worse:
                return Task(experiment, "", os.urandom(16).hex(), None, str(worse)).kept_apart(
                    unshared
                )
        setting = [changed, warnings_that_raise(), self._threads]
        key = sha([call, sorted(found.context.items()), setting])[:32]
        reached = found.context, found.reached, found.modules, found.strings, found.numbers
        task = Task(experiment, key, key, None, local_reason, *reached)
        return task.kept_apart(unshared) if unshared else task

    def changed_globals(self, task: Task) -> list[str]:
        """The names of those that it reaches and that are no longer as they were before trials."""
        fingerprint, changed = Fingerprint(self.is_project, self.exact), []
        for place, digest in task.context.items():
            with suppress(CannotIdentify):
                if fingerprint.entry(place, look_up(place)) != digest:
                    changed.append(".".join(place))
        return sorted(changed)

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
