"""The runner of an xdist worker."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pytest_claims.trials.ahead.lookahead import Lookahead
from pytest_claims.trials.ahead.wishes import SEEDS_AHEAD, Wish, WishList
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.processes.parcel import Packer
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import LocalRunner, Stream
from pytest_claims.trials.store import Store


class AheadRunner(LocalRunner):
    """Also asks the other workers for the seeds ahead, and helps while it waits."""

    def __init__(
        self,
        store: Store,
        compute: Callable[[Task, int], Result],
        packer: Packer,
        wishes: WishList,
        lookahead: Lookahead,
        name: str,
    ) -> None:
        super().__init__(store, compute)
        self._packer, self._wishes, self._lookahead, self._name = packer, wishes, lookahead, name

    def results(self, tasks: list[Task], seeds: Sequence[int]) -> Stream:
        __tracebackhide__ = True
        keys = [task.key for task in tasks if task.shared and self._offer(task)]
        since, posted_at, posted_position = time.time(), 0.0, 0
        seconds = 0.0
        try:
            for position, seed in enumerate(seeds):
                stale = (
                    time.time() - posted_at > 0.05 or position - posted_position > SEEDS_AHEAD / 2
                )
                if keys and stale:
                    ahead = list(seeds[position : position + SEEDS_AHEAD])
                    pace = seconds / (position * len(tasks)) if position else None
                    self._wishes.post(self._name, Wish(keys, ahead, since, pace))
                    posted_at, posted_position = time.time(), position
                results = self.obtain(tasks, seed)
                seconds += sum(result.seconds for result in results)
                yield results
        finally:
            if keys:
                self._wishes.post(self._name, Wish())

    def help_others(self, tick: Callable[[], None]) -> None:
        """Compute ahead until every worker is out of tests."""
        if self._wishes.take_down(self._name):
            while self._wishes.posted():
                for _ in range(8):
                    self._wait()
                tick()

    def close(self) -> None:
        self._wishes.take_down(self._name)
        self._lookahead.close()

    def _offer(self, task: Task) -> bool:
        if task.local_reason:
            return False
        if not self._wishes.has_parcel(task.key):
            with suppress(Uncertain):
                self._wishes.put_parcel(task.key, self._packer.pack(task))
        return self._wishes.has_parcel(task.key)

    def _wait(self) -> None:
        self._lookahead.idle()
