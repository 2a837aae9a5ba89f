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
        for worker in set(self._store.idle_workers()) - self._locks.keys():
            with ExitStack() as lock:
                is_locked = lock.enter_context(self._store.try_lock(worker))
                # A store that can't write to its folder grants every lock, even a taken one.
                if is_locked and self._store.is_working:
                    self._locks[worker] = lock.pop_all()  # so it outlasts this block
                    return True
        return False

    def keep_at_most(self, count: int) -> None:
        """Give back all slots beyond `count`, or all of them if that is negative."""
        while len(self._locks) > max(count, 0):
            _, lock = self._locks.popitem()
            lock.close()
