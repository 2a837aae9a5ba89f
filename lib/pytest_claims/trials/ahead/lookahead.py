"""What an xdist worker does while it has nothing of its own to compute."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from pytest_claims.trials.ahead.wishes import WishList
from pytest_claims.trials.identity.keys import trial_name
from pytest_claims.trials.processes.child import Child, Reply
from pytest_claims.trials.store import Store

_PAUSE = 0.005


class Lookahead:
    """Computes the trials on the wish list, soonest needed first, in a child process.

    Only results are passed on. A trial that raises or crashes is left to the claim that needs it,
    if one ever does, which then meets the failure in its own process.
    """

    def __init__(
        self, wishes: WishList, store: Store, run_id: str, on_computed: Callable[[], None]
    ) -> None:
        self._wishes, self._store, self._run_id = wishes, store, run_id
        self._on_computed = on_computed
        self._child = Child(list(sys.path), quiet=True)
        self._idle, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="claims-lookahead", daemon=True)

    def idle(self) -> None:
        """Spend a moment waiting. Trials are taken on only during such moments."""
        if self._thread.ident is None:
            self._thread.start()
        self._idle.set()
        try:
            time.sleep(_PAUSE)
        finally:
            self._idle.clear()

    def close(self) -> None:
        self._closed.set()
        while self._thread.is_alive():
            self._child.end()
            self._idle.set()
            self._thread.join(_PAUSE)
        self._child.end()

    def _work(self) -> None:
        with suppress(OSError):  # no process can be started, so there will be no help
            while self._idle.wait() and not self._closed.is_set():
                if not any(self._try(key, seed) for key, seed in self._wanted()):
                    self._closed.wait(4 * _PAUSE)

    def _wanted(self) -> Iterator[tuple[str, int]]:
        posted = [wish for wish in self._wishes.posted() if wish.is_worth_helping]
        keys = {key for wish in posted for key in wish.keys}
        hopeless = set(filter(self._wishes.is_given_up, keys))
        for distance in range(max((len(wish.seeds) for wish in posted), default=0)):
            for wish in posted:
                for key in wish.keys:
                    if key not in hopeless and distance < len(wish.seeds):
                        yield key, wish.seeds[distance]

    def _try(self, key: str, seed: int) -> bool:
        """Return whether time has passed, so that the list should be read again."""
        name = trial_name(key, seed)
        if not self._store.working or self._store.has(name) or self._wishes.is_given_up(name):
            return False
        if not self._child.has(key):
            # Imports take seconds, and no lock is held meanwhile that a claim might wait for.
            parcel = self._wishes.parcel(key)
            if not parcel or self._ask(key, parcel, None).status not in ("done", "abandoned"):
                self._wishes.give_up(key)
            return True
        with self._store.holding(name) as ours:
            if not ours or self._store.has(name):
                return False
            reply = self._ask(key, None, seed)
            if reply.status == "done":
                self._store.save(name, reply.result(self._run_id))
                self._on_computed()
            elif reply.status != "abandoned":
                self._wishes.give_up(name)
        return True

    def _ask(self, key: str, parcel: bytes | None, seed: int | None) -> Reply:
        def wanted() -> bool:
            posted = self._wishes.posted()
            if seed is None:
                return bool(posted)  # the imports will serve the next parcel too
            return any(key in wish.keys and seed in wish.seeds for wish in posted)

        return self._child.ask(key, parcel, seed, wanted)
