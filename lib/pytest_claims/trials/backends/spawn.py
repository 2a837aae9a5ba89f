"""Trials in a new interpreter: where forking is not safe, at a revision, and on a Dask worker."""

import itertools
import json
import logging
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.settings import Settings
from pytest_claims.trials.backends import inventory, relay
from pytest_claims.trials.backends.child import Child
from pytest_claims.trials.backends.interface import Backend, Process, Reply, Request, Unavailable
from pytest_claims.trials.backends.isolation import seeded_imports
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.backends.package import ExperimentPackage, pickling_for
from pytest_claims.trials.backends.pickling import Pickling, stand_ins_for
from pytest_claims.trials.backends.serve import Server
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker, warnings_that_raise
from pytest_claims.trials.fingerprints.project import is_project_file, is_test_file, project_modules
from pytest_claims.trials.reimport.active_patches import ActivePatch, active_patches
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.patcher import with_copies
from pytest_claims.trials.reimport.plan import ImportPlan
from pytest_claims.trials.revisions.experiment import RevisionCall
from pytest_claims.trials.system import process_settings
from pytest_claims.trials.system.process_group import ProcessGroup

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_claims.trials.backends.spawn import main; main()"
)


@dataclass(frozen=True)
class InterpreterSetup:
    """All that a new interpreter is told before its first trial."""

    program: ExperimentPackage | RevisionCall
    plan: ImportPlan
    threads: int
    names: Collection[str]
    hash_seed: str
    path: list[str]
    settings: dict[str, object]
    warning_filters: list[bytes]
    log_level: int | None  # None if nobody takes log records
    coverage: dict[str, Any] | None
    # On this machine: the environment and the folder to import in, and those for the trials.
    surroundings: tuple[tuple[dict[str, str], str], tuple[dict[str, str], str]] | None

    def start(self) -> Child:
        """On another machine it starts in the environment of the process that calls this."""
        variables, folder = self.surroundings[0] if self.surroundings else (os.environ, None)
        path = self.path if self.surroundings else [*sys.path, *self.path]
        first_message = pickle.dumps(replace(self, program=self.program.prepared()))
        try:
            process: Any = (group := ProcessGroup()).popen(
                [sys.executable, "-c", _START, json.dumps(list(map(str, path)))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**variables, "PYTHONHASHSEED": self.hash_seed},
                cwd=folder,
            )
        except OSError as error:
            raise Unavailable(f"no process can be started ({error.strerror})") from None

        def reap() -> int:
            process.kill()
            return int(process.wait())

        return Child(process.pid, group, (process.stdin, process.stdout), reap, first_message)

    def load(self, alarm: Alarm) -> InProcess:
        program = self.program
        with seeded_imports():
            if isinstance(program, ExperimentPackage):
                experiment, modules = program.load(self.plan, alarm)
            else:
                experiment, modules = self.plan.carry_out(lambda _: program.load(), alarm)
        if self.surroundings and isinstance(self.program, ExperimentPackage):
            (first, _), (variables, folder) = self.surroundings
            process_settings.set_variables(process_settings.changes(first, variables))
            os.chdir(folder)
        process_settings.apply(self.settings)
        logging.root.setLevel(logging.root.level if self.log_level is None else self.log_level)
        # Those that raise come first, so that `-W error` means the same here. The parent's own
        # filters decide whether any other is shown.
        warnings.resetwarnings()
        filters: Any = warnings.filters
        for pickled in self.warning_filters:
            with suppress(Exception):  # a warning that can't be imported here can't be raised here
                filters.append(pickle.loads(pickled))
        warnings.simplefilter("default", append=True)  # scikit-learn complains if there is none
        return InProcess(experiment, self.threads, self.names, modules)


class Spawn(Backend):
    """Its repeat runs in the claim's process, which shows whether the claim's set-up arrived."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        settings: Settings,
        keys: KeyMaker,
        test_patterns: list[str],
        baseline: Baseline,
    ) -> None:
        self._baseline = baseline
        self.keyed, self._settings, self._keys, self._patterns = (
            keyed,
            settings,
            keys,
            test_patterns,
        )
        self.starts_slowly = bool(keyed.revision) or self.is_remote
        self._other_hash_seeds = itertools.count(2)  # its trials have 1 unless the run chose one
        self.repeats_locally = not self.starts_slowly

    def start(self) -> Process:
        return _Sending(self.setup.start(), self)

    def start_rehashed(self) -> Process:
        setup = replace(self.setup, hash_seed=str(next(self._other_hash_seeds)))
        return _Sending(setup.start(), self)

    def start_repeat(self) -> Process:
        """It runs on a copy, so that nothing in the test file, and no mock, is changed by it."""
        if not (
            self.repeats_locally and isinstance(package := self.setup.program, ExperimentPackage)
        ):
            return self.start_fresh()
        modules = stand_ins_for(package.by_value)
        *values, experiment = self._pickling.load_here(package.pickled, modules)
        patched = partial(with_copies, self.setup.plan.patches, values)
        process = InProcess(experiment, self._settings.threads, self.keyed.names, modules, patched)
        process.on_end(lambda: self._keys.note_changes(self.keyed, is_repeat=True))
        return _Sending(process, self)

    @cached_property
    def _tests(self) -> set[str]:
        modules = project_modules().items()
        return {name for name, file in modules if is_test_file(file, self._patterns)}

    @cached_property
    def _active_patches(self) -> list[ActivePatch]:
        patches = active_patches(project_modules().keys() - self._tests)
        reached = set(map(id, self.keyed.reached.values()))
        for patch in patches:
            patch.is_needed = id(patch.value) in reached and not self.is_remote
        return patches

    @cached_property
    def _pickling(self) -> Pickling:
        return (
            Pickling() if self.keyed.revision else pickling_for(self._tests, self._active_patches)
        )

    def _program_and_plan(self) -> tuple[ExperimentPackage | RevisionCall, ImportPlan]:
        keyed, keys = self.keyed, self._keys
        project = self._settings.root, keys.is_project, self._baseline
        if keyed.revision:
            # A patch shares its globals with the experiment if both come from one test file.
            pickling = Pickling(self._tests - keyed.revision.layout.test_files.keys())
            return keyed.revision, ImportPlan.with_values(*project, pickling)
        plan, values = ImportPlan.of(*project, self._pickling, self._active_patches)
        return ExperimentPackage.of(keyed, keys, self._pickling, self.is_remote, plan, values), plan

    @cached_property
    def setup(self) -> InterpreterSetup:
        keyed, keys, is_remote = self.keyed, self._keys, self.is_remote
        now = dict(os.environ), os.getcwd()
        filters = []
        for entry in warnings_that_raise():
            with suppress(Exception):
                filters.append(pickle.dumps(entry))
        hash_seed = os.environ.get("PYTHONHASHSEED", "")
        first = now if keyed.revision else (keys.variables, keys.folder)
        program, plan = self._program_and_plan()
        return InterpreterSetup(
            program,
            replace(plan, arguments=None) if is_remote else plan,
            self._settings.threads,
            keyed.names,
            hash_seed if hash_seed.isdigit() else str(self._settings.hash_seed or 1),
            # A Dask worker that shares our disk may have been started elsewhere.
            [entry for entry in sys.path if not is_remote or (entry and is_project_file(entry))],
            process_settings.current(),
            filters,
            logging.root.level if logging.root.handlers else None,
            None if is_remote or keyed.revision else relay.coverage_options(),
            None if is_remote else (first, now),
        )

    def with_pickled_example(self, request: Request) -> Request:
        if not (draw := request.draw).is_example:
            return request
        try:
            pickled = self._pickling.dumps(draw.example, by_name=False)
        except Exception as error:
            raise ClaimError(
                f"{draw.label.capitalize()} can't be pickled for the process of "
                f"{self.keyed.experiment.text} ({error}). Sample from names or numbers, and look "
                "the example up inside the experiment, or use .local()."
            ) from None
        return replace(request, draw=replace(draw, example=None, pickled_example=pickled))


class _Sending:
    """A process that is sent each example as the experiment was sent."""

    def __init__(self, process: Process, backend: Spawn) -> None:
        self._process, self._backend = process, backend
        self.poll, self.end = process.poll, process.end

    def submit(self, request: Request) -> None:
        self._process.submit(self._backend.with_pickled_example(request))


def main() -> None:
    # The pipes move out of the way of an experiment that prints or reads.
    server = Server(os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(EOFError, KeyboardInterrupt):
        setup: InterpreterSetup = pickle.load(server.requests)
        alarm = Alarm(server.refuse)

        def after_trial(reply: Reply) -> Reply:
            refusal = alarm.refusal()  # a fork of this process may have tripped it
            if refusal:
                reply = Reply(error=refusal, accesses=reply.accesses)
            if setup.surroundings or not isinstance(setup.program, ExperimentPackage):
                return reply
            project = setup.program.project.difference(setup.program.by_value)
            return replace(reply, inventory=inventory.take(project, len(sys.modules)))

        load = partial(setup.load, alarm)
        server.serve(load, after_trial, setup.log_level is not None, setup.coverage)
