"""Deciding which experiments look the same, and so may borrow each other's trials."""

import os
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials import ambient
from pytest_claims.trials.experiment import Experiment, signature
from pytest_claims.trials.identity.fingerprint import Caches, Fingerprint
from pytest_claims.trials.identity.names import Place, look_up
from pytest_claims.trials.identity.project import Uncertain, is_project_module


@dataclass(frozen=True, eq=False)
class Task:
    """An experiment as a check is about to run it."""

    experiment: Experiment
    key: str
    unshared: str | None = None  # why its key is only a random name
    local_reason: str | None = None  # why no other process may compute it
    # What its code and arguments reach: the digests of globals, and then modules and constants.
    context: dict[Place, str] = field(default_factory=dict)
    assigned: Collection[Place] = ()
    modules: Collection[str] = ()
    names: Collection[str] = ()
    numbers: Collection[float] = ()

    @property
    def shared(self) -> bool:
        return self.unshared is None

    def trial(self, seed: int) -> str:
        return trial_name(self.key, seed)

    def kept_apart(self, reason: str) -> "Task":
        return replace(self, key=os.urandom(16).hex(), unshared=reason)


def trial_name(key: str, seed: int) -> str:
    return f"{key}-{seed}"


class Keys:
    def __init__(
        self, threads: int, own_packages: Collection[str] = (), exact: bool = False
    ) -> None:
        self._threads, self._own_packages, self.exact = threads, own_packages, exact
        self._variables, self._folder = ambient.variables(), os.getcwd()
        self._caches = Caches()

    def task(self, experiment: Experiment) -> Task:
        changed = self._changed_settings()
        local_reason = "it is marked .local()" if experiment.local else None
        if changed and not local_reason:
            local_reason = f"it runs with {', '.join(changed)} changed"
        unshared = None
        try:
            call, found = self._call(experiment, strict=True)
        except Uncertain as reason:
            unshared = str(reason)
            try:
                call, found = self._call(experiment, strict=False)
            except Uncertain as worse:
                return Task(experiment, "", None, str(worse)).kept_apart(unshared)
        setting = [changed, _warnings_that_raise(), self._threads]
        key = sha([call, sorted(found.context.items()), setting])[:32]
        reached = found.context, found.assigned, found.modules, found.strings, found.numbers
        task = Task(experiment, key, None, local_reason, *reached)
        return task.kept_apart(unshared) if unshared else task

    def globals_now(self, tasks: Iterable[Task]) -> dict[Place, str]:
        """Digests of the globals that these tasks reach, with no allowance for caches."""
        fingerprint = Fingerprint(self.is_project, Caches(), exact=False)
        places = {place for task in tasks for place in task.context}
        return {place: fingerprint.entry(place, look_up(place)) for place in places}

    def adopt(self, variables: Iterable[str]) -> None:
        """A trial has set these, as libraries do. Any process that runs it will have them."""
        self._variables |= {n: text for n, text in ambient.variables().items() if n in variables}

    def is_project(self, module: str) -> bool:
        return module.partition(".")[0] in self._own_packages or is_project_module(module)

    def _call(self, experiment: Experiment, strict: bool) -> tuple[list[Any], Fingerprint]:
        fingerprint = Fingerprint(self.is_project, self._caches, self.exact)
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
        now = ambient.variables()
        changed: dict[str, object] = {
            f"${name}": now.get(name)
            for name in sorted(now.keys() | self._variables.keys())
            if now.get(name) != self._variables.get(name)
        }
        if os.getcwd() != self._folder:
            changed["the working directory"] = os.getcwd()
        return changed | {s.name: str(s.get()) for s in ambient.settings() if s.get() != s.usual}


def _warnings_that_raise() -> list[object]:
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
