"""The engine: what all the checks of one process share in order to get their trials.

A check uses it in three steps. `key_experiments` gives each of its experiments a key. `make_pool`
chooses the backends that may run the trials. `save_result` stores each result that comes back.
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
from pytest_claims.trials.backends.interface import Backend, Reply
from pytest_claims.trials.backends.local import Local
from pytest_claims.trials.backends.new_interpreter import NewInterpreter
from pytest_claims.trials.cache.dependencies import DependencyTracker, machine_digest
from pytest_claims.trials.cache.keys import KEY_LENGTH, KeyedExperiment, KeyMaker
from pytest_claims.trials.cache.store import Store, run_folder
from pytest_claims.trials.changes.refusal import ChangeGuard
from pytest_claims.trials.experiments.draws import Batches, Draw
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import CannotIdentify, own_packages
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.revisions.call import remove_copies
from pytest_claims.trials.revisions.resolver import RevisionResolver
from pytest_claims.trials.scheduling.pool import Pool
from pytest_claims.trials.scheduling.write_locks import WriteLocks
from pytest_claims.trials.system.temporary import remove_abandoned
from pytest_claims.trials.watching.file_state import FileState

if TYPE_CHECKING:  # Dask is optional, and slow to import
    from pytest_claims.trials.backends.dask import Connection

__tracebackhide__ = True

# Storing a trial and checking it later takes about this long, so a quicker one is never borrowed.
WORTH_STORING_SECONDS = 0.001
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

        # A key may skip the rest of a huge global only if a repeat would notice a patch in it. A
        # repeat on a cluster would not, since it can't see what is patched here.
        must_read_all = bool(settings.dask) or not settings.verify
        self.keys = KeyMaker(
            settings=(settings.threads, *settings.data),
            own_packages=own_packages(Path(settings.root)),
            exact=must_read_all,
            reuse=settings.reuse,
        )
        self._baseline = Baseline.take()
        self.revisions = RevisionResolver(settings.root, self.keys, self._test_patterns)
        self.change_guard = ChangeGuard()
        self._dependency_tracker = DependencyTracker(settings, self.keys, self._test_patterns)
        self._dask_connection: Connection | None = None

        # By the experiment and a digest of its set-up. See `_with_lasting_private_key`.
        self._private_keys: dict[tuple[Experiment, str], str] = {}
        self._latest_seconds_by_key: dict[str, float] = {}
        # By key, the pools of the experiments whose `functools` caches hold more than the key says.
        self._pools_with_unkeyed_caches: dict[str, Pool] = {}

    @cached_property
    def store(self) -> Store:
        """The run's store. It is opened on first use, so that a worker with no claim ends soon."""
        settings = self.settings
        # A replay has to run its trial, so it takes nothing from earlier runs and keeps nothing.
        machine = machine_digest() if settings.replay is None else None
        return Store(settings.cache, settings.run_id, machine, reuse=settings.reuse, warn=self.warn)

    @cached_property
    def write_locks(self) -> WriteLocks:
        """The locks by which trials that write to the same files take turns."""
        return WriteLocks(self.store, self.settings.one_at_a_time)

    @cached_property
    def file_state(self) -> FileState:
        """The object that notices when one trial has left state for another in a file."""
        return FileState(self.store, self.settings)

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
            Whether the check reads seed block 0, whichever block the run has.
        functions
            The functions that the check applies to the results. A gate refuses an edit to those.
        """
        left_by_trials = {".".join(name) for name in self.keys.left_by_trials}
        self.change_guard.refuse_changes(experiments, left_by_trials)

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
        """Make the pool that runs an experiment's trials for one check."""
        guarded = self._with_sqlite_guard(keyed)
        local = Local(guarded, self.settings.threads, self.keys)
        if self._runs_locally(keyed.experiment):
            backends: list[Backend] = [local]
        else:
            backends = self._backends_for(guarded)
        pool = Pool(guarded, backends, local, self.warn)

        if keyed.caches.is_all_in_key:
            self._pools_with_unkeyed_caches.pop(keyed.key, None)
        elif keyed.is_shared:
            self._pools_with_unkeyed_caches[keyed.key] = pool
        return pool

    def is_worth_storing(self, keyed: KeyedExperiment) -> bool:
        """Say whether an experiment's results go into the store, and are looked for there."""
        if keyed.is_on_examples:
            return True  # however quickly an answer came, it may have been paid for
        latest_seconds = self._latest_seconds_by_key.get(keyed.key)
        may_be_slow = latest_seconds is None or latest_seconds >= WORTH_STORING_SECONDS
        return keyed.is_shared and may_be_slow

    def save_result(
        self, keyed: KeyedExperiment, draw: Draw, result: TrialResult, reply: Reply
    ) -> None:
        """Store a result if that is worth it, and keep it for later runs if that is safe.

        `reply` is the backend's answer for this trial, which says what the trial has read.
        """
        self._latest_seconds_by_key[keyed.key] = result.seconds
        is_first = result.turn == 0
        is_worth_storing = self.is_worth_storing(keyed)
        # What a first trial has read counts for the later ones, even if it is not stored itself.
        if not is_worth_storing and not (keyed.is_shared and is_first):
            return

        keep = reply.may_keep and keyed.is_shared
        try:
            dependencies = self._dependency_tracker.dependencies_of(
                keyed, reply.accesses, is_first=is_first
            )
        except CannotIdentify as reason:
            dependencies = {}
            keep = False
            self._warn_if_reusing(f"Some trials were not kept for reuse, because {reason}.")
        if self._has_inherited_unkeyed_caches(keyed):
            keep = False
            self._warn_if_reusing(
                f"The trials of {keyed.experiment.text} were not kept for reuse, because it "
                "uses a functools cache that other trials have filled, or that holds an "
                "object whose state can't be read."
            )
        if is_worth_storing:
            self.store.save(keyed.trial_name(draw), result, dependencies, keep=keep)

    def warn(self, message: str) -> None:
        """Add a warning to the run's summary, unless it is there already."""
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)

    def close(self) -> None:
        """Disconnect from Dask, and remove the temporary folders that are left."""
        if self._dask_connection is not None:
            self._dask_connection.close()
        remove_copies()
        remove_abandoned()

    def _warn_if_reusing(self, message: str) -> None:
        """Give a warning that matters only to a run with `--claims-reuse`."""
        if self.settings.reuse:
            self.warn(message)

    def _runs_locally(self, experiment: Experiment) -> bool:
        """Say whether an experiment's trials run in the claim's process. A revision's never can."""
        is_asked_for = experiment.local or self.settings.in_process
        return is_asked_for and experiment.revision is None

    def _key_todays_code(self, experiment: Experiment, producer: str) -> KeyedExperiment:
        """Give its key to an experiment that names no revision."""
        keyed = self.keys.key_experiment(experiment)
        if keyed.is_on_examples and not keyed.is_shared:
            keyed = self._with_lasting_private_key(keyed)
            self._warn_if_reusing(
                f"{experiment.text} can't be reused, because {keyed.why_unshared}."
            )
        if self._runs_locally(experiment):
            # No repeat would confirm a result from another set-up, so only this call may borrow.
            keyed = replace(keyed, key=sha([keyed.key, producer])[:KEY_LENGTH])
        return keyed

    def _with_lasting_private_key(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Give an unshared experiment the random key that it had before under the same set-up.

        The very same experiment may serve several checks, as against rivals. Its answers to
        examples are then paid for only once.
        """
        set_up = sha([keyed.digest, sorted(keyed.caches.digests_in_key)])
        first_key = self._private_keys.setdefault((keyed.experiment, set_up), keyed.key)
        return replace(keyed, key=first_key)

    def _key_at_revision(
        self, experiment: Experiment, revision: str, functions: Collection[Any]
    ) -> KeyedExperiment:
        """Give its key to an experiment at a revision, and add the commit to its text."""
        call = self.revisions.resolve(experiment, revision, functions)
        # Today's code must stay out of the key, and `call` has all that the revision will run. So
        # the key is that of a stand-in, whose function is a builtin and whose argument is `call`.
        stand_in = replace(experiment, fn=repr, kwargs={"call": call})
        keyed = self.keys.key_experiment(stand_in)
        text = f"{experiment.text} = {call.commit[:_SHORT_COMMIT_LENGTH]}"
        return replace(keyed, experiment=replace(experiment, text=text), revision=call)

    def _with_draws(self, keyed: KeyedExperiment, block: int) -> KeyedExperiment:
        """Give an experiment the draws of its batches or examples. Single seeds are the default."""
        experiment = keyed.experiment
        if experiment.batch_size:
            return replace(keyed, draws=Batches(block, experiment.batch_size))
        if experiment.examples is None:
            return keyed
        fingerprint = Fingerprint(self.keys.is_project, self.keys.exact)
        draws = ExampleDraws(experiment.examples, block, experiment.takes_seed, fingerprint)
        return replace(keyed, draws=draws)

    def _with_sqlite_guard(self, keyed: KeyedExperiment) -> KeyedExperiment:
        """Have trials watched for state in any open SQLite connection that they can reach."""
        if not keyed.has_connections or keyed.revision is not None:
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
        if settings.fork and sys.platform == "linux" and keyed.revision is None:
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

    def _has_inherited_unkeyed_caches(self, keyed: KeyedExperiment) -> bool:
        """Say whether an experiment's trials have found cache entries that its key does not cover.

        Only a fork or a local trial can. A new interpreter fills its own caches, and is seen to
        read their files.
        """
        pool = self._pools_with_unkeyed_caches.get(keyed.key)
        return pool is not None and isinstance(pool.backend, Fork | Local)
