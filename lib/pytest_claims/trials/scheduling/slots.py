"""Lending the slots of xdist workers that have run out of tests to checks that are still busy.

A run has one slot for each worker, so that it never runs more trials at once than `-n` says. A slot
is taken by holding the store's lock that is named after its idle worker.
"""

from contextlib import ExitStack

from pytest_claims.trials.cache.store import Store


class Slots:
    """The slots that one check holds beside its own worker's. `len` gives their number."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._locks: dict[str, ExitStack] = {}  # by the name of the idle worker

    def __len__(self) -> int:
        return len(self._locks)

    def try_take(self) -> bool:
        """Take one more slot, and tell whether one was free."""
        candidates = set(self._store.idle_workers()) - self._locks.keys()
        return any(self._try_take_slot_of(worker) for worker in candidates)

    def _try_take_slot_of(self, worker: str) -> bool:
        """Try to take an idle worker's slot, and tell whether that has worked.

        It fails if another check has the slot, or if the store can't make locks.
        """
        with ExitStack() as lock:
            got_lock = lock.enter_context(self._store.try_lock(worker))
            # A store that can't write to its folder grants every lock, even a taken one.
            is_ours = got_lock and self._store.is_working
            if is_ours:
                self._locks[worker] = lock.pop_all()  # so it outlasts this block
            return is_ours

    def keep_at_most(self, count: int) -> None:
        """Give back all slots beyond `count`."""
        while len(self._locks) > count:
            _, lock = self._locks.popitem()
            lock.close()
