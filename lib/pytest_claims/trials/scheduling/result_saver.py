"""Deciding which results go into the store, and which of those are kept for later runs.

A result is *stored* if another check might save time by borrowing it. It is also *kept* only if all
the files and variables that it depends on are known. A later run could otherwise reuse a result
whose data has changed.
"""

from collections.abc import Callable

from pytest_claims.trials.backends.interface import Backend, Reply
from pytest_claims.trials.cache.dependencies import Dependencies, DependencyTracker
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.fingerprints.project import CannotIdentify

__tracebackhide__ = True

# Storing a trial and checking it later takes about this long, so a quicker one is never borrowed.
_WORTH_STORING_SECONDS = 0.001


class ResultSaver:
    """Puts the results that this process has computed into the store."""

    def __init__(
        self, store: Store, dependency_tracker: DependencyTracker, warn: Callable[[str], None]
    ) -> None:
        """`warn` is called with the reason whenever a result can't be kept."""
        self._store = store
        self._dependency_tracker = dependency_tracker
        self._warn = warn
        self._latest_seconds_by_key: dict[str, float] = {}  # how long the latest trial took

    def is_worth_storing(self, keyed: KeyedExperiment) -> bool:
        """Say whether an experiment's results go into the store, and are looked for there.

        Results on examples always do. Others do if the key is shared, unless its latest trial was
        too quick to be worth it.
        """
        if keyed.is_on_examples:
            return True  # even a quick result may have cost money, as a remote model's answer does
        latest_seconds = self._latest_seconds_by_key.get(keyed.key)
        may_be_slow = latest_seconds is None or latest_seconds >= _WORTH_STORING_SECONDS
        return keyed.is_shared and may_be_slow

    def save(
        self,
        keyed: KeyedExperiment,
        draw: Draw,
        result: TrialResult,
        reply: Reply,
        backend: Backend,
    ) -> None:
        """Store a result if that is worth it, and keep it for later runs if that is safe.

        `backend` has run the trial, and its `reply` says what the trial has read.
        """
        self._latest_seconds_by_key[keyed.key] = result.seconds
        is_first_in_process = result.turn == 0
        is_stored = self.is_worth_storing(keyed)
        # A first trial is tracked even if it is not stored. It may have loaded files that later
        # trials, which may be stored, then find in memory.
        needs_tracking = is_stored or (keyed.is_shared and is_first_in_process)
        if not needs_tracking:
            return

        dependencies = self._track_dependencies(keyed, reply, is_first_in_process)
        may_have_unseen_reads = _may_have_unseen_reads(keyed, backend)
        if may_have_unseen_reads:
            self._warn_of_filled_cache(keyed)
        if is_stored:
            are_all_known = dependencies is not None and not may_have_unseen_reads
            keep = are_all_known and keyed.is_shared and reply.may_keep
            self._store.save(keyed.trial_name(draw), result, dependencies or {}, keep=keep)

    def _track_dependencies(
        self, keyed: KeyedExperiment, reply: Reply, is_first_in_process: bool
    ) -> Dependencies | None:
        """Show a trial to the tracker, and return its dependencies.

        If the tracker can't tell what they are, warn and return None.
        """
        try:
            return self._dependency_tracker.dependencies_of(
                keyed, reply.accesses, is_first=is_first_in_process
            )
        except CannotIdentify as reason:
            self._warn(f"Some trials were not kept for reuse, because {reason}.")
            return None

    def _warn_of_filled_cache(self, keyed: KeyedExperiment) -> None:
        self._warn(
            f"The trials of {keyed.experiment.text} were not kept for reuse, because it "
            "uses a functools cache that other trials have filled, or that holds an "
            "object whose state can't be read."
        )


def _may_have_unseen_reads(keyed: KeyedExperiment, backend: Backend) -> bool:
    """Say whether a `functools` cache may have hidden a file that a shared experiment depends on.

    Say that an earlier claim has filled the cache of `load_data()`. A fork inherits that entry, so
    its trial is never seen to open the data's file. That does no harm if the key covers the entry.
    """
    return keyed.is_shared and backend.inherits_memory and not keyed.caches.is_all_in_key
