"""What an xdist worker does while it has nothing of its own to compute."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from pytest_claims.trials.board import Board
from pytest_claims.trials.child import Child, Reply
from pytest_claims.trials.keys import trial_name
from pytest_claims.trials.store import Store

_PAUSE = 0.005


class Helper:
    """Computes the trials on the board, soonest needed first, in a child process.

    Only results are passed on. A trial that raises or crashes is left to the claim that needs it,
    if one ever does, which then meets the failure in its own process.
    """

    def __init__(
        self, board: Board, store: Store, run_id: str, on_computed: Callable[[], None]
    ) -> None:
        self._board, self._store, self._run_id = board, store, run_id
        self._on_computed = on_computed
        self._child = Child(list(sys.path), quiet=True)
        self._idle, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="claims-helper", daemon=True)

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
        notices = [notice for notice in self._board.notices() if notice.is_worth_helping]
        keys = {key for notice in notices for key in notice.keys}
        hopeless = set(filter(self._board.is_given_up, keys))
        for distance in range(max((len(notice.seeds) for notice in notices), default=0)):
            for notice in notices:
                for key in notice.keys:
                    if key not in hopeless and distance < len(notice.seeds):
                        yield key, notice.seeds[distance]

    def _try(self, key: str, seed: int) -> bool:
        """Return whether time has passed, so that the board should be read again."""
        name = trial_name(key, seed)
        if not self._store.working or self._store.has(name) or self._board.is_given_up(name):
            return False
        if not self._child.has(key):
            # Imports take seconds, and no lock is held meanwhile that a claim might wait for.
            job = self._board.job(key)
            if not job or self._ask(key, job, None).status not in ("done", "abandoned"):
                self._board.give_up(key)
            return True
        with self._store.holding(name) as ours:
            if not ours or self._store.has(name):
                return False
            reply = self._ask(key, None, seed)
            if reply.status == "done":
                self._store.save(name, reply.result(self._run_id))
                self._on_computed()
            elif reply.status != "abandoned":
                self._board.give_up(name)
        return True

    def _ask(self, key: str, job: bytes | None, seed: int | None) -> Reply:
        def wanted() -> bool:
            notices = self._board.notices()
            if seed is None:
                return bool(notices)  # the imports will serve the next job too
            return any(key in notice.keys and seed in notice.seeds for notice in notices)

        return self._child.ask(key, job, seed, wanted)
