"""Keeping trials that write to the same place from running at the same time.

The problem: two trials that both save `checkpoint.pt` and load it again are fine one after the
other, and get each other's model if they run side by side. Nobody declares what an experiment
writes, and most write nothing, so it would be a waste to make all of them take turns.

The approach: learn each experiment's `WritePattern` from what its trials are seen to write, and
share that with the other workers through the store.

1. At first it is UNKNOWN. The trial runs beside no other such trial of its function, and beside no
   known writer. If it writes nothing, the pattern becomes NO_WRITES, which takes no lock at all.
2. A trial that writes when it was not known to may have met another. Its result is dropped, the
   pattern becomes WROTE_ONCE, and it runs again alone. If it then writes nothing, it had only
   filled a cache.
3. Otherwise the paths of two seeds are compared. If they are apart, the pattern is BY_SEED, and
   different seeds run side by side. If not, it is SAME_PLACE, and each trial runs alone.

The limits: BY_SEED and SAME_PLACE are final, so two seeds decide for all. Appending to a file, as
to a log, does not count as writing. On a file system without locks, nothing keeps trials apart.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

from pytest_claims.digest import sha
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.startup.pytest_claims_hook import TRACKERS

# File locks have no shared mode, so these make one. A trial that may run beside others holds one of
# the side-by-side locks, and starts only if the lock for running alone is free. A trial that runs
# alone holds that lock, and starts only if all the others are free. More side-by-side locks would
# mean fewer needless waits, and more locks for it to test.
_SIDE_BY_SIDE_LOCKS = [f"beside-{number}" for number in range(32)]
_ALONE_LOCK = "alone"


class WritePattern(StrEnum):
    """Where an experiment's trials have been seen to write."""

    UNKNOWN = "unknown"  # none has been watched yet
    # One has written, but perhaps it only filled a cache. The next trials run alone to find out.
    # An experiment also starts with this if a tracker is loaded, since it is expected to write.
    WROTE_ONCE = "wrote once"
    NO_WRITES = "no writes"
    BY_SEED = "by seed"  # each seed to its own paths, which another experiment may also use
    SAME_PLACE = "same place"  # all seeds to the same paths

    @property
    def allows_parallel(self) -> bool:
        """Whether different seeds of the experiment are known to be safe side by side."""
        return self in (WritePattern.NO_WRITES, WritePattern.BY_SEED)

    @property
    def expects_writes(self) -> bool:
        """Whether a trial with this pattern is locked so that it can write safely."""
        return self in (WritePattern.WROTE_ONCE, WritePattern.BY_SEED, WritePattern.SAME_PLACE)

    @property
    def is_final(self) -> bool:
        """Whether no later trial can change the pattern."""
        return self in (WritePattern.BY_SEED, WritePattern.SAME_PLACE)


class _FirstWrites(NamedTuple):
    """The paths that an experiment used on the first seed that wrote while it ran alone."""

    seed: int
    paths: set[str]


class WriteLocks:
    """Learns each experiment's write pattern, and takes the locks that a pattern calls for.

    An experiment is known here by the `digest` of its `KeyedExperiment`.
    """

    def __init__(self, store: Store, one_at_a_time: bool) -> None:
        """With `one_at_a_time`, every trial is treated as if its pattern were SAME_PLACE."""
        self._store = store
        self._one_at_a_time = one_at_a_time
        self._patterns: dict[str, WritePattern] = {}  # in case the store can't keep its notes
        self._first_writes: dict[str, _FirstWrites] = {}

    def pattern_of(self, digest: str) -> WritePattern:
        """Return the experiment's pattern, as far as any worker has learnt it.

        Workers tell each other of a pattern by a note in the store, under the experiment's digest.
        """
        if self._one_at_a_time:
            return WritePattern.SAME_PLACE
        noted = self._store.read_note(digest)
        if noted:
            return WritePattern(noted)
        if digest in self._patterns:
            return self._patterns[digest]
        return _initial_pattern()

    @contextmanager
    def try_lock(self, pattern: WritePattern, function_id: str, seed: int) -> Iterator[bool]:
        """Take the lock for one trial without waiting, and yield whether the trial may run now.

        - NO_WRITES needs no lock.
        - WROTE_ONCE and SAME_PLACE need the lock for running alone.
        - BY_SEED and UNKNOWN need one of the side-by-side locks. Which one depends on the `seed`,
          or on `function_id`, which names the experiment's function.

        The lock is held until the `with` block ends.
        """
        if pattern is WritePattern.NO_WRITES:
            yield True
            return
        if pattern in (WritePattern.WROTE_ONCE, WritePattern.SAME_PLACE):
            lock = _ALONE_LOCK
            must_be_free = _SIDE_BY_SIDE_LOCKS
        else:
            lock = _side_by_side_lock(pattern, function_id, seed)
            must_be_free = [_ALONE_LOCK]
        with self._store.try_lock(lock) as got_lock:
            yield got_lock and all(self._is_free(other) for other in must_be_free)

    def learn(self, digest: str, assumed: WritePattern, seed: int, accesses: Accesses) -> None:
        """Update an experiment's pattern from what one trial has written.

        `assumed` is the pattern by which that trial was locked. The module's docstring lists the
        steps from one pattern to the next.
        """
        if assumed.is_final:
            return
        if not accesses.written:
            pattern_changes = assumed is not WritePattern.NO_WRITES
            if pattern_changes:  # Any earlier write has only filled a cache.
                self._set_pattern(digest, WritePattern.NO_WRITES)
            return
        if assumed is WritePattern.WROTE_ONCE:  # It has written again, so it fills no mere cache.
            self._compare_with_first_seed(digest, seed, accesses)
        else:  # The write was unexpected, so the next trial has to run alone.
            self._set_pattern(digest, WritePattern.WROTE_ONCE)

    def _compare_with_first_seed(self, digest: str, seed: int, accesses: Accesses) -> None:
        """Settle on BY_SEED or SAME_PLACE, by comparing this seed's paths with the first seed's.

        If this is the first seed that has written, its paths are only remembered.
        """
        paths = accesses.written | accesses.listed_output_folders
        if digest not in self._first_writes:
            self._first_writes[digest] = _FirstWrites(seed, paths)
        first = self._first_writes[digest]
        if first.seed == seed:  # There is no other seed to compare with yet.
            return
        are_apart = _seed_is_in_paths_read_back(accesses, seed) and paths.isdisjoint(first.paths)
        self._set_pattern(digest, WritePattern.BY_SEED if are_apart else WritePattern.SAME_PLACE)

    def _set_pattern(self, digest: str, pattern: WritePattern) -> None:
        """Remember the experiment's pattern, and tell the other workers through the store."""
        self._patterns[digest] = pattern
        self._store.write_note(digest, pattern)

    def _is_free(self, lock: str) -> bool:
        """Tell whether nobody holds this lock, by taking it for a moment."""
        with self._store.try_lock(lock) as got_lock:
            return got_lock


def _initial_pattern() -> WritePattern:
    """Return the pattern to assume for an experiment of which no trial has been watched.

    That is UNKNOWN, unless a tracker is loaded, which is a library that logs training runs. Then
    the experiment is expected to write, and starts as WROTE_ONCE, so its first trial runs alone.
    """
    # With a tracker, UNKNOWN would do harm in two ways. Two trials that start together could both
    # choose the folder "version_0" for their logs. And a trial that writes unexpectedly is run
    # again, so the tracker would log it twice.
    has_a_tracker = any(module in sys.modules for module in TRACKERS)
    return WritePattern.WROTE_ONCE if has_a_tracker else WritePattern.UNKNOWN


def _side_by_side_lock(pattern: WritePattern, function_id: str, seed: int) -> str:
    """Name a trial's side-by-side lock, so that trials which may clash get the same one.

    With BY_SEED, trials may clash if they have the same seed. With UNKNOWN, they may if they have
    the same function. There are only so many locks, so unrelated trials sometimes get the same one,
    as seeds 0 and 32 do. One of them then merely waits.
    """
    if pattern is WritePattern.BY_SEED:
        number = seed
    else:
        hexadecimal_digest = sha(function_id)
        number = int(hexadecimal_digest, 16)
    return _SIDE_BY_SIDE_LOCKS[number % len(_SIDE_BY_SIDE_LOCKS)]


def _seed_is_in_paths_read_back(accesses: Accesses, seed: int) -> bool:
    """Tell whether the seed is in the path of all that a trial wrote and then looked at again.

    On seed 3, that is so for "runs/3/model.pt", and not for "runs/12-05-59/model.pt". Only files
    that the trial read back, and output folders that it listed, are tested. Those are where another
    trial's writes could change its result.
    """
    # Paths that merely differ are not enough. A name that is made from the time or from a folder's
    # listing differs from seed to seed, but not between two trials that run at once.
    paths = accesses.read_back | accesses.listed_output_folders
    return all(str(seed) in path for path in paths)
