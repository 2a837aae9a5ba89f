"""Running trials in a new interpreter, where a fork is not safe or would have the wrong code.

A new interpreter has nothing of the claim's set-up. If a fixture's patch or setting did not reach
it, its trials would test something else than the claim means, and nothing would fail.

So the claim's process sends all of the set-up that it can find: the experiment, the patches, the
project's changed globals, the environment, and the settings of libraries, warnings and logging.
Together these are the `Instructions`. The interpreter imports the project for itself.

Some set-up can't be found or sent. That is why the repeat runs in the claim's own process, where
all of it is in force: if the two results agree, the set-up has arrived. At a revision or on another
machine that is not possible, and the repeat gets another new interpreter.

A test file is never imported again. Its functions are pickled *by value*, with their code, and are
unpickled into a *stand-in*, an empty module of the same name. An object that the project's other
modules hold is pickled *by name*: as an *address*, such as `model.CONFIG`, which the interpreter
looks up in its own import.
"""

import itertools
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from pytest_claims.errors import ClaimError
from pytest_claims.settings import Settings
from pytest_claims.trials.backends.children import relay
from pytest_claims.trials.backends.interface import Backend, Process, Reply, Request
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.backends.new_interpreter.instructions import Instructions, Surroundings
from pytest_claims.trials.backends.new_interpreter.package import ExperimentPackage, pack_experiment
from pytest_claims.trials.backends.pickling import Pickling, stand_ins_for
from pytest_claims.trials.backends.pickling.addresses import find_addresses
from pytest_claims.trials.backends.pickling.stand_ins import replaced_modules
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker, warnings_that_raise
from pytest_claims.trials.experiments.revision_program import RevisionProgram
from pytest_claims.trials.fingerprints.project import is_project_file, is_test_file, project_modules
from pytest_claims.trials.patches.active_patches import ActivePatch, active_patches
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.reimport.plan import ImportPlan
from pytest_claims.trials.reimport.remade_patch import patched_with_copies
from pytest_claims.trials.system import process_settings

# Unless the run has chosen one, all interpreters get this PYTHONHASHSEED, so that they order their
# sets alike.
_DEFAULT_HASH_SEED = 1

# An experiment as it is sent, with today's code or a revision's, and the plan for its import.
_ProgramAndPlan = tuple[ExperimentPackage | RevisionProgram, ImportPlan]


class NewInterpreter(Backend):
    """Runs an experiment's trials in new interpreters, which all get the same instructions."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        settings: Settings,
        keys: KeyMaker,
        test_patterns: list[str],
        baseline: Baseline,
    ) -> None:
        """`test_patterns`, such as "test_*.py", match the files that must not be imported again.

        `baseline` is the state of this process before any fixture had run.
        """
        self.keyed = keyed
        self._settings = settings
        self._keys = keys
        self._test_patterns = test_patterns
        self._baseline = baseline
        self._other_hash_seeds = itertools.count(_DEFAULT_HASH_SEED + 1)
        # The repeat runs in the claim's own process, unless it needs a revision's code or another
        # machine. It then needs a new interpreter, and only then is a repeat slow to start.
        self.repeats_locally = keyed.revision_call is None and not self.is_remote
        self.repeat_starts_slowly = not self.repeats_locally

    def start(self) -> Process:
        """Start a new interpreter. Raise `Unavailable` if the experiment can't be pickled."""
        child = self.instructions.start_interpreter()
        return _ProcessWithPickledExamples(child, self.with_pickled_example)

    def start_rehashed(self) -> Process:
        """Start a new interpreter with another PYTHONHASHSEED than the earlier ones had.

        Its sets of strings have another order, which shows whether a result depends on that order.
        """
        instructions = replace(self.instructions, hash_seed=str(next(self._other_hash_seeds)))
        child = instructions.start_interpreter()
        return _ProcessWithPickledExamples(child, self.with_pickled_example)

    def start_repeat(self) -> Process:
        """Return a process for the repeat: the claim's own if possible, or a new interpreter."""
        if not self.repeats_locally:
            return self.start_fresh()  # a new interpreter in which no trial has run
        package = self.instructions.program
        assert isinstance(package, ExperimentPackage)  # Only today's code is repeated locally.
        process = self._local_runner_of_copy(package)
        return _ProcessWithPickledExamples(process, self.with_pickled_example)

    def _local_runner_of_copy(self, package: ExperimentPackage) -> InProcess:
        """Unpickle a copy of the experiment, and return what runs its trials in this process.

        The values of the patches are copied too. So the repeat changes no global of the test file,
        and adds no call to the claim's own mocks.
        """
        stand_ins = stand_ins_for(package.files_by_value)
        # The pickle holds the value of each patch, and then the experiment.
        *patch_values, experiment = self._pickling.load_here(package.pickled, stand_ins)

        @contextmanager
        def using_copies() -> Iterator[None]:
            """During one trial, swap the test modules and the patches' values for the copies."""
            patches = self.instructions.plan.patches
            with replaced_modules(stand_ins), patched_with_copies(patches, patch_values):
                yield

        threads = self._settings.threads
        process = InProcess(
            experiment, threads, self.keyed.reached_strings, around_trial=using_copies
        )
        # At the end, tell the key maker which of the project's globals the repeat has changed. It
        # would otherwise take the changes for a later claim's set-up.
        process.on_end(lambda: self._keys.note_local_trials(self.keyed, is_repeat=True))
        return process

    def with_pickled_example(self, request: Request) -> Request:
        """Return the request with a pickled copy of its example, if it has one.

        Raise `ClaimError` if the example can't be pickled.
        """
        draw = request.draw
        if not draw.is_example:
            return request
        try:
            # The example is read with plain `pickle.loads`, which can't look up an address.
            pickled = self._pickling.dumps(draw.example, use_addresses=False)
        except Exception as error:
            raise ClaimError(
                f"{draw.label.capitalize()} can't be pickled for the process of "
                f"{self.keyed.experiment.text} ({error}). Sample from names or numbers, and look "
                "the example up inside the experiment, or use .local()."
            ) from None
        return replace(request, draw=replace(draw, example=None, pickled_example=pickled))

    @cached_property
    def instructions(self) -> Instructions:
        """All that each of the experiment's interpreters is told. It is gathered on first use."""
        current_surroundings = Surroundings(dict(os.environ), os.getcwd())
        warning_filters = _pickled_filters_that_raise()
        program, plan = self._program_and_plan()
        return Instructions(
            program=program,
            plan=plan,
            threads=self._settings.threads,
            reached_strings=self.keyed.reached_strings,
            hash_seed=self._hash_seed(),
            sys_path=self._sys_path(),
            library_settings=process_settings.library_values(),
            warning_filters=warning_filters,
            log_level=logging.root.level if logging.root.handlers else None,
            coverage_options=relay.coverage_options() if self._runs_files_of_checkout() else None,
            import_surroundings=self._import_surroundings(current_surroundings),
            trial_surroundings=None if self.is_remote else current_surroundings,
        )

    def _runs_files_of_checkout(self) -> bool:
        """Say whether trials run today's files on this machine, which coverage.py measures."""
        return not self.is_remote and not self.keyed.revision_call

    def _program_and_plan(self) -> _ProgramAndPlan:
        """Return the pickled experiment, today's or a revision's, and the plan for its import."""
        if self.keyed.revision_call:
            program, plan = self._program_at_revision(self.keyed.revision_call)
        else:
            program, plan = self._todays_program()
        if self.is_remote:
            plan = replace(plan, argv=None)  # On another machine, `sys.argv` is left as it is.
        return program, plan

    def _import_surroundings(self, current: Surroundings) -> Surroundings | None:
        """Choose the environment and the folder in which an interpreter imports the project.

        Return None for another machine, where the interpreter keeps those of its Dask worker.
        """
        if self.is_remote:
            return None
        if self.keyed.revision_call:
            return current  # This process has never imported the revision's code.
        # Match this process's own import of today's code, which came before any fixture ran.
        return Surroundings(self._keys.initial_variables, self._keys.initial_folder)

    def _todays_program(self) -> _ProgramAndPlan:
        """Pickle an experiment that runs today's code, and plan the import for it.

        The plan says where each patch applies, but does not hold the value that the patch puts
        there. Those values come back beside the plan, and go into one pickle with the experiment. A
        mock that is both a patch and an argument then stays one object.
        """
        plan, patch_values = ImportPlan.with_values_apart(
            self._settings.root,
            self._keys.is_project,
            self._baseline,
            self._pickling,
            self._active_patches,
            needed_value_ids=self._ids_of_values_exempt_from_size_limit(),
        )
        package = pack_experiment(
            self.keyed, self._keys, self._pickling, plan, patch_values, is_remote=self.is_remote
        )
        return package, plan

    def _program_at_revision(self, revision: RevisionProgram) -> _ProgramAndPlan:
        """Return a revision's experiment, which is pickled already, and a plan for its import."""
        # A revision's interpreter does import the test files that the experiment names. A patch's
        # value from any other test file has to be sent by value.
        imported_test_modules = revision.layout.test_files.keys()
        patch_pickling = Pickling(modules_by_value=self._test_modules - imported_test_modules)
        # The experiment's pickle is finished, so the plan has to carry the patches' values itself.
        plan = ImportPlan.with_values(
            self._settings.root, self._keys.is_project, self._baseline, patch_pickling
        )
        return revision, plan

    def _hash_seed(self) -> str:
        """Choose the interpreters' PYTHONHASHSEED.

        A number in that environment variable wins. Next comes the `hash_seed` of the run's
        settings, and last the default.
        """
        from_environment = os.environ.get("PYTHONHASHSEED", "")
        if from_environment.isdigit():
            return from_environment
        return str(self._settings.hash_seed or _DEFAULT_HASH_SEED)

    def _sys_path(self) -> list[str]:
        """Return the entries of `sys.path` that the interpreters get."""
        if not self.is_remote:
            return list(sys.path)
        # A Dask worker has its own libraries. It may share this disk, yet have been started in
        # another folder, so it is told where the project is.
        return [entry for entry in sys.path if entry and is_project_file(entry)]

    @cached_property
    def _test_modules(self) -> set[str]:
        """The names of the test files that are loaded."""
        modules = project_modules().items()
        return {name for name, file in modules if is_test_file(file, self._test_patterns)}

    @cached_property
    def _active_patches(self) -> list[ActivePatch]:
        """The patches that are in force."""
        return active_patches(self._importable_modules())

    def _importable_modules(self) -> set[str]:
        """Name the project's loaded modules, apart from its test files."""
        return project_modules().keys() - self._test_modules

    def _ids_of_values_exempt_from_size_limit(self) -> set[int]:
        """Return the `id` of each value that a patch may send even if the value is very large.

        A patch's value is normally sent only up to a limit. But if a fixture patches `data.ROWS`
        with a huge list, and the experiment reads `data.ROWS`, the trials need that list. So the
        values of all the globals that the experiment reads are exempt.
        """
        if self.is_remote:
            return set()  # On a cluster, a large value would travel again with every trial.
        return {id(value) for value in self.keyed.global_values.values()}

    @cached_property
    def _pickling(self) -> Pickling:
        """The pickler for this experiment: test files go by value, and other globals by name."""
        if self.keyed.revision_call:
            # A revision's experiment comes pickled already, so this pickles only its examples.
            return Pickling()
        patched_sites = [patch.site for patch in self._active_patches]
        addresses = find_addresses(self._importable_modules(), patched_sites)
        return Pickling(self._test_modules, addresses)


def _pickled_filters_that_raise() -> list[bytes]:
    """Pickle each filter that decides which warnings are errors. Leave out any that fails."""
    pickled_filters = []
    for warning_filter in warnings_that_raise():
        with suppress(Exception):
            pickled_filters.append(pickle.dumps(warning_filter))
    return pickled_filters


class _ProcessWithPickledExamples:
    """Wraps a `Process`, and pickles the example of each request before passing it on."""

    def __init__(self, process: Process, pickle_example: Callable[[Request], Request]) -> None:
        self._process = process
        self._pickle_example = pickle_example

    def submit(self, request: Request) -> None:
        self._process.submit(self._pickle_example(request))

    def poll(self) -> Reply | None:
        return self._process.poll()

    def end(self) -> None:
        self._process.end()
