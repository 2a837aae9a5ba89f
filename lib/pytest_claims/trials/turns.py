"""Keeping trials that write to the same place from running at the same time.

Until its first trial has been watched, an experiment runs beside no other trial of its function
and no known writer. A trial that wrote when it was not known to may have met another, and is done
again alone. Trials that write nothing, which is most, then take no turns at all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from pytest_claims.digest import sha
from pytest_claims.trials.store import Store
from pytest_claims.trials.watch import Footprint

# Trials that may run beside each other hold one of these locks. One that runs alone holds _ALONE,
# and starts only when none of these is held.
_BESIDE = [f"beside-{number}" for number in range(32)]
_ALONE = "alone"


class Habit(StrEnum):
    UNKNOWN = "unknown"
    WROTE_ONCE = "wrote once"  # perhaps it only filled a cache
    NO_WRITES = "no writes"
    BY_SEED = "by seed"  # to other places on each seed, though two sides may share them
    SHARED = "shared"

    @property
    def allows_company(self) -> bool:
        return self in (Habit.NO_WRITES, Habit.BY_SEED)


class Turns:
    def __init__(self, store: Store, needed: bool) -> None:
        """They are `needed` where more than one process computes."""
        self._store, self._needed = store, needed
        self._settled: dict[str, Habit] = {}
        self._last_writes: dict[str, tuple[int, set[str]]] = {}

    def habit(self, key: str) -> Habit:
        if not self._needed:
            return Habit.NO_WRITES
        noted = self._store.read_note(key)
        return Habit(noted) if noted else self._settled.get(key, Habit.UNKNOWN)

    @contextmanager
    def taking(self, habit: Habit, function: str, seed: int) -> Iterator[bool]:
        """Yield whether the trial may run now."""
        if habit is Habit.NO_WRITES:
            yield True
            return
        number = seed if habit is Habit.BY_SEED else int(sha(function), 16)
        alone = habit in (Habit.WROTE_ONCE, Habit.SHARED)
        mine, others = (_ALONE, _BESIDE) if alone else (_BESIDE[number % len(_BESIDE)], [_ALONE])
        with self._store.holding(mine) as held:
            yield held and all(map(self._is_free, others))

    def learn(self, key: str, habit: Habit, seed: int, footprint: Footprint) -> bool:
        """Return whether the result stands. `habit` is the one that the trial ran under."""
        if not self._needed or habit in (Habit.SHARED, Habit.BY_SEED):
            return True
        if not footprint.written:
            if habit is not Habit.NO_WRITES:
                self._settle(key, Habit.NO_WRITES)
            return True
        if habit is not Habit.WROTE_ONCE:
            self._settle(key, Habit.WROTE_ONCE)
            return False
        other_seed, other_paths = self._last_writes.setdefault(key, (seed, footprint.written))
        if other_seed != seed:
            # A name made from the time differs from seed to seed, but not between two at once.
            by_seed = all(str(seed) in path for path in footprint.read_back)
            apart = by_seed and not other_paths & footprint.written
            self._settle(key, Habit.BY_SEED if apart else Habit.SHARED)
        return True

    def _settle(self, key: str, habit: Habit) -> None:
        self._settled[key] = habit
        self._store.write_note(key, habit)

    def _is_free(self, name: str) -> bool:
        with self._store.holding(name) as held:
            return held
