"""The engine: what all the checks of one process share in order to get their trials.

A check uses it in three steps. `key_experiments` gives each of its experiments a key. `make_pool`
chooses the backends that may run the trials. `result_saver` stores each result that comes back.
`scheduling.runner` takes the last two steps, and looks in the store before it runs any trial.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_claims.digest import sha
from pytest_claims.settings import Settings
from pytest_claims.trials.backends.fork import Fork
from pytest_claims.trials.backends.interface import Backend
from pytest_claims.trials.backends.local import Local
from pytest_claims.trials.backends.new_interpreter import NewInterpreter
from pytest_claims.trials.cache.dependencies import DependencyTracker, machine_digest
from pytest_claims.trials.cache.keys import KEY_LENGTH, KeyedExperiment, KeyMaker
from pytest_claims.trials.cache.store import Store, run_folder
from pytest_claims.trials.changes.refusal import ChangeGuard
from pytest_claims.trials.experiments.draws import Batches
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import own_packages
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.revisions.call import RevisionCall, remove_copies
from pytest_claims.trials.revisions.resolver import RevisionResolver
from pytest_claims.trials.scheduling.pool import Pool
from pytest_claims.trials.scheduling.result_saver import ResultSaver
from pytest_claims.trials.scheduling.write_locks import WriteLocks
from pytest_claims.trials.system.temporary import remove_abandoned
from pytest_claims.trials.watching.file_state import FileStateDetector

if TYPE_CHECKING:  # Dask is optional, and slow to import
    from pytest_claims.trials.backends.dask import Connection

__tracebackhide__ = True

_SHORT_COMMIT_LENGTH = 10


class Engine:
    """Serves all the claims of one `Session`, one pytest process or one xdist worker.

    Attributes
    ----------
    is_parallel
        Whether other processes compute trials for the same run: xdist's workers or Dask's.
    warnings
        The warnings for the run's summary, each once.
    trials_computed
        How many trials this process's checks have computed, for the display of progress.
    keys, revisions, change_guard
        These make keys, prepare experiments at a revision, and refuse changes made after `trial`.
    """

    def __init__(self, settings: Settings, test_patterns: list[str], is_worker: bool = False):
        """`test_patterns` match test files, as in "test_*.py". `is_worker` is true under xdist."""
        self.settings = settings
        self.is_parallel = is_worker or bool(settings.dask)
        self.warnings: list[str] = []
        self.trials_computed = 0
        self._test_patterns = [*test_patterns, "conftest.py"]

        self.keys = _key_maker_for(settings)
        # The modules that are loaded before any fixture runs, which a new interpreter imports too.
        self._baseline = Baseline.take()
        self.revisions = RevisionResolver(settings.root, self.keys, self._test_patterns)
        self.change_guard = ChangeGuard()
        self._dependency_tracker = DependencyTracker(settings, self.keys, self._test_patterns)
        self._dask_connection: Connection | None = None

        # The random key of each unshared experiment on examples, by the experiment and its set-up.
        self._private_keys: dict[tuple[Experiment, str], str] = {}

    @cached_property
    def store(self) -> Store:
        """The run's store. It is opened on first use, so that a worker with no claim ends soon."""
        settings = self.settings
        # Kept results are filed under a digest of the machine. A replay has to run its trial, so it
        # gives no digest, and then nothing is kept or reused.
        machine = machine_digest() if settings.replay is None else None
        return Store(settings.cache, settings.run_id, machine, reuse=settings.reuse, warn=self.warn)

    @cached_property
    def result_saver(self) -> ResultSaver:
        """The object that puts computed results into the store."""
        return ResultSaver(self.store, self._dependency_tracker, warn=self._warn_if_reusing)

    @cached_property
    def write_locks(self) -> WriteLocks:
        """The locks by which trials that write to the same files take turns."""
        return WriteLocks(self.store, self.settings.one_at_a_time)

    @cached_property
    def file_state(self) -> FileStateDetector:
        """The object that notices when one trial has left state for another in a file."""
        return FileStateDetector(self.store, self.settings)

    def key_experiments(
        self,
        experiments: Sequence[Experiment],
        producer: str,
        has_fixed_seeds: bool = False,
        functions: Collection[Any] = (),
    ) -> dict[Experiment, KeyedExperiment]:
        """Give each experiment of a check its key and its draws, from the set-up as it is now.

        An experiment is refused if something that it reads has changed since `trial` was called.

        Parameters
        ----------
        producer
            The random id of this call of a verb.
        has_fixed_seeds
            Whether the check names its own seeds. Its draws then come from seed block 0 (which is
            0, 1, 2, ...), and not from the run's block.
        functions
            The functions that the check applies to the results. A gate is refused if one of them
            has been edited since the revision.
        """
        self.change_guard.refuse_changes(experiments, self.keys.is_as_trials_left_it)

        block = 0 if has_fixed_seeds else self.settings.block
        keyed_experiments = {}
        for experiment in experiments:
            if experiment.revision is None:
                keyed = self._key_todays_code(experiment, producer)
            else:
                keyed = self._key_at_revision(experiment, experiment.revision, functions)
            keyed_experiments[experiment] = self._with_draws(keyed, block)
        return keyed_experiments

    def make_pool(self, keyed: KeyedExperiment) -> Pool:
        """Make the pool that runs an experiment's trials for one check.

        Those trials are also watched for state in any SQLite connection that they reach.
        """
        guarded = self._with_sqlite_guard(keyed)
        # Every pool gets the local backend too, for a trial that reaches a breakpoint.
        local = Local(guarded, self.settings.threads, self.keys)
        if self._runs_locally(keyed.experiment):
            backends: list[Backend] = [local]
        else:
            backends = self._backends_for(guarded)
        return Pool(guarded, backends, local, self.warn)

    def warn(self, message: str) -> None:
        """Add a warning to the run's summary, unless it is there already."""
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)

    def close(self) -> None:
        """Disconnect from Dask, and remove the temporary folders that are left."""
        if self._dask_connection is not None:
            self._dask_connection.close()
        remove_copies()  # of the commits that revisions have run
        remove_abandoned()  # the folders of processes that have died

    def _warn_if_reusing(self, message: str) -> None:
        """Give a warning that matters only to a run with `--claims-reuse`."""
        if self.settings.reuse:
            self.warn(message)

    def _runs_locally(self, experiment: Experiment) -> bool:
        """Say whether an experiment's trials run in the claim's process. A revision's never can."""
        is_asked_for = experiment.local or self.settings.in_process
        return is_asked_for and experiment.revision is None

    def _key_todays_code(self, experiment: Experiment, producer: str) -> KeyedExperiment:
        """Give its key to an experiment that names no revision.

        The key maker's key is replaced in two cases: for an unshared experiment on examples, and
        for an experiment that runs locally.
        """
        keyed = self.keys.key_experiment(experiment)
        if keyed.is_on_examples and not keyed.is_shared:
            keyed = self._with_lasting_private_key(keyed)
            self._warn_if_reusing(
                f"{experiment.text} can't be reused, because {keyed.why_unshared}."
            )
        if self._runs_locally(experiment):
            keyed = _with_key_for_one_producer(keyed, producer)
        return keyed

    def _with_lasting_private_key(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Give an unshared experiment the random key that it had before under the same set-up.

        One `Experiment` object may serve several checks, as when it is compared with each rival.
        With a new random key for each check, it would run on the same examples again and again.
        """
        # `digest` covers the code, arguments and globals, and the rest covers `functools` caches.
        set_up = sha([keyed.digest, sorted(keyed.caches.digests_in_key)])
        first_key = self._private_keys.setdefault((keyed.experiment, set_up), keyed.key)
        return replace(keyed, key=first_key)

    def _key_at_revision(
        self, experiment: Experiment, revision: str, functions: Collection[Any]
    ) -> KeyedExperiment:
        """Give its key to an experiment at a revision, and add the commit to its text.

        `functions` are those that the check applies to the results, as in `key_experiments`.
        """
        call = self.revisions.resolve(experiment, revision, functions)
        keyed = self.keys.key_experiment(_experiment_that_only_holds(call, like=experiment))
        text = f"{experiment.text} = {call.commit[:_SHORT_COMMIT_LENGTH]}"
        return replace(keyed, experiment=replace(experiment, text=text), revision_call=call)

    def _with_draws(self, keyed: KeyedExperiment, block: int) -> KeyedExperiment:
        """Give an experiment the draws of its batches or examples. Single seeds are the default."""
        experiment = keyed.experiment
        if experiment.batch_size:
            return replace(keyed, draws=Batches(block, experiment.batch_size))
        if experiment.examples is None:
            return keyed
        # The examples are digested by the same rules as the key, but with a fresh fingerprint.
        fingerprint = Fingerprint(self.keys.is_project, self.keys.exact)
        draws = ExampleDraws(experiment.examples, block, experiment.takes_seed, fingerprint)
        return replace(keyed, draws=draws)

    def _with_sqlite_guard(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Wrap an experiment's function to detect state in the SQLite connections that it reaches.

        An experiment that reaches no open connection, or runs at a revision, is returned as it is.
        """
        if not keyed.has_connections or keyed.revision_call is not None:
            return keyed
        from pytest_claims.trials.watching import sqlite_state  # few projects need sqlite3 loaded

        settings = self.settings
        notes_folder = run_folder(settings.cache, settings.run_id)
        return sqlite_state.guarded(keyed, self.keys.is_project, tuple(settings.data), notes_folder)

    def _backends_for(self, keyed: KeyedExperiment) -> list[Backend]:
        """List the backends to try for an experiment, in order: Dask, a fork, a new interpreter."""
        settings = self.settings
        backends: list[Backend] = []
        if settings.dask:
            backends.append(self._dask_backend(keyed, settings.dask))
        if settings.fork and sys.platform == "linux" and keyed.revision_call is None:
            backends.append(Fork(keyed, settings.threads))
        backends.append(
            NewInterpreter(keyed, settings, self.keys, self._test_patterns, self._baseline)
        )
        return backends

    def _dask_backend(self, keyed: KeyedExperiment, address: str) -> Backend:
        """Make an experiment's Dask backend. All of those share one connection to the scheduler."""
        from pytest_claims.trials.backends.dask import Connection, Dask

        if self._dask_connection is None:
            self._dask_connection = Connection(address)
        return Dask(
            self._dask_connection,
            self.warn,
            keyed,
            self.settings,
            self.keys,
            self._test_patterns,
            self._baseline,
        )


def _with_key_for_one_producer(keyed: KeyedExperiment, producer: str) -> KeyedExperiment:
    """Mix the producer into an experiment's key, so that only this call of a verb shares results.

    Local trials need that. They get no repeat in a fresh process, so a result that was borrowed
    from another set-up would go unconfirmed.
    """
    return replace(keyed, key=sha([keyed.key, producer])[:KEY_LENGTH])


def _experiment_that_only_holds(call: RevisionCall, like: Experiment) -> Experiment:
    """Make the experiment `repr(call=call)`, which never runs and serves only to get a key.

    The key at a revision must depend on `call`, which holds all that the revision will run, and
    not on today's code. `repr` is simply a function that reaches none of the project's code.
    """
    return replace(like, fn=repr, kwargs={"call": call})


def _key_maker_for(settings: Settings) -> KeyMaker:
    """Make the `KeyMaker` for a run with these settings."""
    # To save time, a key normally reads only a part of a huge global. A patch in the rest is left
    # for the repeat to notice. But the repeat may be off, and on Dask it can't see this process.
    must_read_all = not settings.verify or bool(settings.dask)
    return KeyMaker(
        run_settings=(settings.threads, *settings.data),
        own_packages=own_packages(Path(settings.root)),
        exact=must_read_all,
        reuse=settings.reuse,
    )
