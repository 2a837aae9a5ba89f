"""Deciding which experiments are the same, and so may share their trials."""

import os
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_claims.digest import sha
from pytest_claims.trials.experiment import Experiment, signature
from pytest_claims.trials.identity.fingerprint import Fingerprint, Place, look_up
from pytest_claims.trials.identity.project import (
    Uncertain,
    definition_digest,
    is_project_module,
    module_file,
)

# Set by pytest for each test, or by libraries as they load.
_INCIDENTAL = ("PYTEST_", "COV_CORE_", "COVERAGE_", "KMP_", "TORCHINDUCTOR_")
_NUMPY_DEFAULTS = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


@dataclass(frozen=True)
class Task:
    """An experiment as a check is about to run it."""

    experiment: Experiment
    key: str
    unshared: str | None = None  # why its key is only a random name
    local_reason: str | None = None  # why no other process may compute it
    context: dict[Place, str] = field(default_factory=dict)

    @property
    def shared(self) -> bool:
        return self.unshared is None

    def trial(self, seed: int) -> str:
        return trial_name(self.key, seed)


def trial_name(key: str, seed: int) -> str:
    return f"{key}-{seed}"


def _variables() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith(_INCIDENTAL)}


class Keys:
    def __init__(self, threads: int, own_packages: Collection[str] = ()) -> None:
        self._threads = threads
        self._own_packages = own_packages
        self._variables = _variables()
        self._folder = os.getcwd()
        # A global that a trial filled, such as a cache, keeps the digest that it had before.
        self._before_trials: dict[tuple[Place, str], str] = {}

    def task(self, experiment: Experiment) -> Task:
        ambient = self._ambient()
        local_reason = None
        if experiment.local:
            local_reason = "it is marked .local()"
        elif ambient:
            local_reason = f"it runs with {', '.join(ambient)} changed"
        try:
            call, context = self._call(experiment, strict=True)
            homes = {module for module, _ in context} | {getattr(experiment.fn, "__module__", "")}
            files = [
                definition_digest(file) for file in sorted(filter(None, map(module_file, homes)))
            ]
        except Uncertain as reason:
            try:
                _, context = self._call(experiment, strict=False)
            except Uncertain as worse:
                context, local_reason = {}, str(worse)
            return Task(experiment, os.urandom(16).hex(), str(reason), local_reason, context)
        key = sha([call, sorted(context.items()), files, ambient, self._threads])[:32]
        return Task(experiment, key, None, local_reason, context)

    def absorb(self, tasks: list[Task], variables_before: dict[str, str]) -> None:
        """Accept what the trials themselves did to globals and variables as no change."""
        after = dict(os.environ)
        for name, text in after.items():
            if variables_before.get(name) != text and not name.startswith(_INCIDENTAL):
                self._variables[name] = text
        fingerprint = Fingerprint(self._is_project)
        for place, digest in {p: d for task in tasks for p, d in task.context.items()}.items():
            try:
                now = fingerprint.entry(place, look_up(place))
            except (Uncertain, RecursionError):
                continue
            if now != digest:
                self._before_trials.setdefault((place, now), digest)

    def _is_project(self, module: str) -> bool:
        return module.partition(".")[0] in self._own_packages or is_project_module(module)

    def _call(self, experiment: Experiment, strict: bool) -> tuple[list[Any], dict[Place, str]]:
        fingerprint = Fingerprint(self._is_project)
        call: list[Any] = [fingerprint.argument(experiment.fn, strict=strict, read_paths=strict)]
        for name, value in _with_defaults(experiment).items():
            # A default belongs to the function's definition, whatever kind of value it is.
            given = name in experiment.kwargs
            digest = fingerprint.argument(value, strict=strict and given, read_paths=strict)
            call.append((name, digest))
        return call, {p: self._before_trials.get((p, d), d) for p, d in fingerprint.context.items()}

    def _ambient(self) -> dict[str, object]:
        """Process-wide settings that fixtures change and that a fresh process would not have."""
        now = _variables()
        ambient: dict[str, object] = {
            f"${name}": now.get(name)
            for name in sorted(now.keys() | self._variables.keys())
            if now.get(name) != self._variables.get(name)
        }
        settings: list[tuple[str, object, object]] = [
            ("the working directory", os.getcwd(), self._folder),
            ("numpy's error handling", np.geterr(), _NUMPY_DEFAULTS),
        ]
        if torch := sys.modules.get("torch"):
            settings += [
                ("torch's default dtype", str(torch.get_default_dtype()), "torch.float32"),
                ("torch's default device", str(torch.empty(0).device), "cpu"),
                ("torch's determinism", torch.are_deterministic_algorithms_enabled(), False),
                ("torch's grad mode", torch.is_grad_enabled(), True),
            ]
        return ambient | {name: value for name, value, usual in settings if value != usual}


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
