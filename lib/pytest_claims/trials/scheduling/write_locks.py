"""Keeping trials that write to the same place from running at the same time.

Until its first trial has been watched, an experiment runs beside no other trial of its function
and no known writer. A trial that wrote when it was not known to may have met another, and is done
again alone. Trials that write nothing, which is most, then take no lock at all.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from pytest_claims.digest import sha
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.watching.startup.pytest_claims_hook import TRACKERS
from pytest_claims.trials.watching.watch import Accesses

# Trials that may run beside each other hold one of these locks. One that runs alone holds _ALONE,
# and starts only when none of these is held.
_BESIDE = [f"beside-{number}" for number in range(32)]
_ALONE = "alone"


class WritePattern(StrEnum):
    """Where an experiment's trials have been seen to write."""

    UNKNOWN = "unknown"
    WROTE_ONCE = "wrote once"  # perhaps it only filled a cache
    NO_WRITES = "no writes"
    BY_SEED = "by seed"  # to other places on each seed, though two sides may share them
    SHARED = "shared"

    @property
    def allows_parallel(self) -> bool:
        return self in (WritePattern.NO_WRITES, WritePattern.BY_SEED)


class WriteLocks:
    """Learns each experiment's pattern, and holds the locks that the pattern calls for."""

    def __init__(self, store: Store, one_at_a_time: bool) -> None:
        """With `one_at_a_time`, every trial is treated as one that writes to a shared place."""
        self._store, self._one_at_a_time = store, one_at_a_time
        self._settled: dict[str, WritePattern] = {}
        self._last_writes: dict[str, tuple[int, set[str]]] = {}

    def pattern(self, key: str) -> WritePattern:
        if self._one_at_a_time:
            return WritePattern.SHARED
        noted = self._store.read_note(key)
        if noted:
            return WritePattern(noted)
        # Two first trials could take the same version number, and each would be logged twice.
        has_a_tracker = any(name in sys.modules for name in TRACKERS)
        at_first = WritePattern.WROTE_ONCE if has_a_tracker else WritePattern.UNKNOWN
        return self._settled.get(key, at_first)

    @contextmanager
    def taking(self, pattern: WritePattern, function: str, seed: int) -> Iterator[bool]:
        """Yield whether the trial may run now."""
        if pattern is WritePattern.NO_WRITES:
            yield True
            return
        number = seed if pattern is WritePattern.BY_SEED else int(sha(function), 16)
        alone = pattern in (WritePattern.WROTE_ONCE, WritePattern.SHARED)
        mine, others = (_ALONE, _BESIDE) if alone else (_BESIDE[number % len(_BESIDE)], [_ALONE])
        with self._store.holding(mine) as held:
            yield held and all(map(self._is_free, others))

    def learn(self, key: str, pattern: WritePattern, seed: int, accesses: Accesses) -> bool:
        """Return whether the result stands. `pattern` is the one that the trial ran under."""
        if pattern in (WritePattern.SHARED, WritePattern.BY_SEED):
            return True
        if not accesses.written:
            if pattern is not WritePattern.NO_WRITES:
                self._settle(key, WritePattern.NO_WRITES)
            return True
        if pattern is not WritePattern.WROTE_ONCE:
            self._settle(key, WritePattern.WROTE_ONCE)
            return False
        paths = accesses.written | accesses.listed
        other_seed, other_paths = self._last_writes.setdefault(key, (seed, paths))
        if other_seed != seed:
            # A name made from the time differs from seed to seed, but not between two at once.
            # So does one made from a folder's listing, which also shows the other's files.
            looked_at = accesses.read_back | accesses.listed
            by_seed = all(str(seed) in path for path in looked_at)
            apart = by_seed and not other_paths & paths
            self._settle(key, WritePattern.BY_SEED if apart else WritePattern.SHARED)
        return True

    def _settle(self, key: str, pattern: WritePattern) -> None:
        self._settled[key] = pattern
        self._store.write_note(key, pattern)

    def _is_free(self, name: str) -> bool:
        with self._store.holding(name) as held:
            return held
