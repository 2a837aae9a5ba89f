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

        Results on examples are always stored. Results on seeds are stored if another check could
        borrow them, which takes a shared key, and if borrowing would be quicker than running the
        trial. An experiment that has not run yet is taken to be slow.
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
        # The dependencies of a process's first trial are noted even if its result is not stored. It
        # may have loaded files that later trials, which may be stored, then find in memory.
        if not is_stored and not (keyed.is_shared and is_first_in_process):
            return

        dependencies, are_all_known = self._find_dependencies(
            keyed, reply, backend, is_first_in_process
        )
        if is_stored:
            # A later run can't find a private key. And a backend forbids keeping a result that this
            # machine might not have got, such as one from a worker with another kind of CPU.
            keep = are_all_known and keyed.is_shared and reply.may_keep
            self._store.save(keyed.trial_name(draw), result, dependencies, keep=keep)

    def _find_dependencies(
        self, keyed: KeyedExperiment, reply: Reply, backend: Backend, is_first_in_process: bool
    ) -> tuple[Dependencies, bool]:
        """Return a trial's known dependencies, and whether those are all. Warn if they are not."""
        seen = self._dependencies_seen(keyed, reply, is_first_in_process)
        if _may_have_unseen_reads(keyed, backend):
            self._warn_of_filled_cache(keyed)
            return seen or {}, False
        return seen or {}, seen is not None

    def _dependencies_seen(
        self, keyed: KeyedExperiment, reply: Reply, is_first_in_process: bool
    ) -> Dependencies | None:
        """Note what a trial has read, and return the dependencies of its result.

        If the state of one of them can't be identified, warn and return None.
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
    its trial is never seen to open the data's file. The file is then missing from the result's
    dependencies. That does no harm if all that the caches hold has gone into the key, since other
    data then gives another key.
    """
    return keyed.is_shared and backend.inherits_memory and not keyed.caches.is_all_in_key
