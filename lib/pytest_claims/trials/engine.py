"""What all the checks of one process share: keys, the store, locks and the choice of backends."""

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
from pytest_claims.trials.backends.spawn import Spawn
from pytest_claims.trials.cache.dependencies import DependencyTracker, machine_digest
from pytest_claims.trials.cache.keys import KeyedExperiment, KeyMaker
from pytest_claims.trials.cache.store import Store, run_folder
from pytest_claims.trials.changes.refusal import ChangeGuard
from pytest_claims.trials.experiments.draws import Batches, Draw
from pytest_claims.trials.experiments.examples import ExampleDraws
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import CannotIdentify, own_packages
from pytest_claims.trials.reimport.baseline import Baseline
from pytest_claims.trials.revisions.experiment import RevisionResolver, close_checkouts
from pytest_claims.trials.scheduling.pool import Pool
from pytest_claims.trials.scheduling.write_locks import WriteLocks
from pytest_claims.trials.system.temporary import remove_abandoned
from pytest_claims.trials.watching.file_state import FileState

if TYPE_CHECKING:
    from pytest_claims.trials.backends.dask_connection import Connection

# Storing a trial and checking it later takes about this long, so a quicker one is never borrowed.
WORTH_STORING_SECONDS = 0.001


class Engine:
    """Serves all the claims of one `Session`, one pytest process or one xdist worker."""

    def __init__(self, settings: Settings, test_patterns: list[str], is_worker: bool = False):
        self.settings, self._patterns = settings, [*test_patterns, "conftest.py"]
        self.is_parallel = is_worker or bool(settings.dask)
        self.warnings: list[str] = []
        self.computed = 0
        # On a cluster no repeat can see what is patched here, so the key has to.
        exact = bool(settings.dask) or not settings.verify
        self.keys = KeyMaker(
            (settings.threads, *settings.data),
            own_packages(Path(settings.root)),
            exact,
            settings.reuse,
        )
        self._baseline = Baseline.take()
        self.revisions = RevisionResolver(settings.root, self.keys, self._patterns)
        self._tracker = DependencyTracker(settings, self.keys, self._patterns)
        self.changes = ChangeGuard()
        self._own_keys: dict[tuple[Experiment, str], str] = {}
        self._latest_seconds: dict[str, float] = {}  # by key
        self._pools_with_unkeyed_caches: dict[str, Pool] = {}  # by key
        self._cluster: Connection | None = None

    @cached_property
    def store(self) -> Store:
        """Made on first use, since a worker that gets no claim should end soon."""
        settings = self.settings
        machine = machine_digest() if settings.replay is None else None
        return Store(settings.cache, settings.run_id, machine, settings.reuse, self.warn)

    @cached_property
    def locks(self) -> WriteLocks:
        return WriteLocks(self.store, self.settings.one_at_a_time)

    @cached_property
    def files(self) -> FileState:
        return FileState(self.store, self.settings)

    def keyed_experiments(
        self,
        experiments: Sequence[Experiment],
        verb: str,
        has_fixed_seeds: bool = False,
        functions: Collection[Any] = (),
    ) -> dict[Experiment, KeyedExperiment]:
        """Key the experiments as things stand now, for the call of a verb that `verb` names.

        Fixed seeds don't depend on the run's block. `functions` are applied to the results.
        """
        __tracebackhide__ = True
        block = 0 if has_fixed_seeds else self.settings.block
        by_trials = {".".join(place) for place in self.keys.left_by_trials}
        self.changes.refuse_changes(experiments, by_trials)
        keyed_experiments = {}
        for experiment in experiments:
            keyed_experiments[experiment] = self._with_draws(
                self._keyed(experiment, verb, functions), block
            )
        return keyed_experiments

    def pool(self, keyed: KeyedExperiment) -> Pool:
        pool = self._new_pool(keyed)
        if keyed.caches.is_all_in_key:
            self._pools_with_unkeyed_caches.pop(keyed.key, None)
        elif keyed.shared:
            self._pools_with_unkeyed_caches[keyed.key] = pool
        return pool

    def _new_pool(self, keyed: KeyedExperiment) -> Pool:
        settings = self.settings
        if keyed.has_connections and not keyed.revision:
            from pytest_claims.trials.watching import sqlite_state

            notes = run_folder(settings.cache, settings.run_id)
            keyed = sqlite_state.guarded(keyed, self.keys.is_project, tuple(settings.data), notes)
        local, backends = Local(keyed, settings.threads, self.keys), list[Backend]()
        if self._is_local(keyed.experiment):
            return Pool(keyed, [local], local, self.warn)
        given = keyed, settings, self.keys, self._patterns, self._baseline
        if settings.dask:
            from pytest_claims.trials.backends.dask import Dask
            from pytest_claims.trials.backends.dask_connection import Connection

            self._cluster = self._cluster or Connection(settings.dask)
            backends.append(Dask(self._cluster, self.warn, *given))
        if settings.fork and sys.platform == "linux" and not keyed.revision:
            backends.append(Fork(keyed, settings.threads))
        return Pool(keyed, [*backends, Spawn(*given)], local, self.warn)

    def is_worth_storing(self, keyed: KeyedExperiment) -> bool:
        """An answer to an example always is, since it may have been paid for."""
        is_slow = self._latest_seconds.get(keyed.key, 1) >= WORTH_STORING_SECONDS
        return keyed.is_on_examples or (keyed.shared and is_slow)

    def save(self, keyed: KeyedExperiment, draw: Draw, result: TrialResult, reply: Reply) -> None:
        self._latest_seconds[keyed.key], keep = result.seconds, reply.may_keep and keyed.shared
        # What a first trial has read counts for the later ones, even if it is not stored itself.
        if not (self.is_worth_storing(keyed) or (keyed.shared and result.turn == 0)):
            return
        try:
            dependencies = self._tracker.of_trial(keyed, reply.accesses, result.turn == 0)
        except CannotIdentify as reason:
            dependencies, keep = {}, False
            if self.settings.reuse:
                self.warn(f"Some trials were not kept for reuse, because {reason}.")
        if self._has_inherited_unkeyed_caches(keyed):
            keep = False
            if self.settings.reuse:
                self.warn(
                    f"The trials of {keyed.experiment.text} were not kept for reuse, because it "
                    "uses a functools cache that other trials have filled, or that holds an "
                    "object whose state can't be read."
                )
        if self.is_worth_storing(keyed):
            self.store.save(keyed.trial(draw), result, dependencies, keep)

    def _has_inherited_unkeyed_caches(self, keyed: KeyedExperiment) -> bool:
        """A new interpreter fills its own caches, and is seen to read their files."""
        pool = self._pools_with_unkeyed_caches.get(keyed.key)
        return pool is not None and isinstance(pool.backend, Fork | Local)

    def warn(self, message: str) -> None:
        # Not a Python warning: `-W error` must not turn a slow run into a red one.
        if message not in self.warnings:
            self.warnings.append(message)

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()
        close_checkouts()
        remove_abandoned()

    key_experiments = keyed_experiments  # BRIDGE

    make_pool = pool  # BRIDGE

    save_result = save  # BRIDGE

    @property
    def write_locks(self) -> WriteLocks:  # BRIDGE
        return self.locks

    @property
    def file_state(self) -> FileState:  # BRIDGE
        return self.files

    @property
    def change_guard(self) -> ChangeGuard:  # BRIDGE
        return self.changes

    @property
    def trials_computed(self) -> int:  # BRIDGE
        return self.computed

    @trials_computed.setter
    def trials_computed(self, count: int) -> None:
        self.computed = count

    def _is_local(self, experiment: Experiment) -> bool:
        wants_it = experiment.local or self.settings.in_process
        return wants_it and experiment.revision is None

    def _keyed(
        self, experiment: Experiment, verb: str, functions: Collection[Any]
    ) -> KeyedExperiment:
        if experiment.revision is not None:
            call = self.revisions.resolve(experiment, experiment.revision, functions)
            keyed = self.keys.keyed(replace(experiment, fn=repr, kwargs={"call": call}))
            shown = replace(experiment, text=f"{experiment.text} = {call.commit[:10]}")
            return replace(keyed, experiment=shown, revision=call)
        keyed = self.keys.keyed(experiment)
        if keyed.is_on_examples and not keyed.shared:
            # The very same object may still serve several checks, as against rivals.
            set_up = sha([keyed.digest, sorted(keyed.caches.keyed)])
            keyed = replace(keyed, key=self._own_keys.setdefault((experiment, set_up), keyed.key))
            if self.settings.reuse:
                self.warn(f"{experiment.text} can't be reused, because {keyed.why_unshared}.")
        if self._is_local(experiment):
            # No repeat would confirm a result that was borrowed from another set-up.
            keyed = replace(keyed, key=sha([keyed.key, verb])[:32])
        return keyed

    def _with_draws(self, keyed: KeyedExperiment, block: int) -> KeyedExperiment:
        experiment = keyed.experiment
        if experiment.batch_size:
            return replace(keyed, draws=Batches(block, experiment.batch_size))
        if experiment.examples is None:
            return keyed
        fingerprint = Fingerprint(self.keys.is_project, self.keys.exact)
        draws = ExampleDraws(experiment.examples, block, experiment.takes_seed, fingerprint)
        return replace(keyed, draws=draws)
