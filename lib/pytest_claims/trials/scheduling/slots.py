"""A run has one slot for each xdist worker. A busy check takes those of workers that are done."""

from contextlib import ExitStack

from pytest_claims.trials.cache.store import Store


class Slots:
    """The slots that one check holds beside its own worker's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, ExitStack] = {}

    def __len__(self) -> int:
        return len(self._held)

    def take(self) -> bool:
        """Take one more, if one is free."""
        for name in set(self._store.idle_workers()) - self._held.keys():
            with ExitStack() as lock:
                if lock.enter_context(self._store.holding(name)) and self._store.working:
                    self._held[name] = lock.pop_all()
                    return True
        return False

    def keep(self, count: int) -> None:
        """Give back all but so many."""
        while len(self._held) > max(count, 0):
            self._held.popitem()[1].close()
