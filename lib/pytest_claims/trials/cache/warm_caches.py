"""Puts what the project's `functools` caches hold into an experiment's key.

A fork inherits a cache that a fixture has filled. Its trials then open no file, so nothing else
would tell that the data behind the cache has changed. Each entry is therefore digested, in no
particular order, and the digests join the key.

Entries that trials have left in the claim's own process are the exception. Whether those are there
depends on which claims this worker happened to run, and a key that counted them would end the
sharing of trials between claims. They are left out, and a fork that inherits one keeps no trial
for a later run.

A cache here is a cached function, or an object that has cached properties.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.function_caches import (
    CACHED_FUNCTION,
    cached_results,
    filled_properties,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify


class CacheEntry(NamedTuple):
    """One result that a cache holds."""

    cache_name: str  # the name of the cached function, or of the object's class
    arguments: Any  # the function's arguments, or the property's name
    result: Any


@dataclass(frozen=True)
class CacheContents:
    """What the caches that one experiment reaches hold at the start of a check."""

    caches: tuple[Any, ...] = ()
    digests: frozenset[str] = frozenset()  # one for each of their entries
    digests_in_key: frozenset[str] = frozenset()  # those of the entries that no trial has added
    is_read_in_full: bool = True  # False if an entry was too large, or could not be read
    # Whether an entry holds a connection to SQLite, in which a trial could leave state.
    has_connections: bool = False

    @property
    def is_all_in_key(self) -> bool:
        """Whether the key covers all that the caches hold."""
        return self.is_read_in_full and self.digests_in_key == self.digests


class WarmCaches:
    """Reads caches for the keys of one process, and remembers which entries its trials added."""

    def __init__(self, is_project: Callable[[str], bool], *, exact: bool) -> None:
        """`is_project` says whether a module's name is one of the project's.

        With `exact`, every entry is read in full. Otherwise a large one is read only up to a limit.
        """
        self._is_project = is_project
        self._exact = exact
        self._added_by_trials: set[str] = set()  # the digests of those entries

    def read(self, caches: Iterable[Any]) -> CacheContents:
        """Digest the entries of these caches, and of any cache that an entry leads to.

        Raises CannotIdentify if the entries of some cache can't be listed.
        """
        cache_by_id = {id(cache): cache for cache in caches}  # all that have been found so far
        unread = deque(cache_by_id.values())
        digests = set()
        is_read_in_full = True
        has_connections = False
        while unread:
            for entry in _entries_of(unread.popleft()):
                digest, fingerprint = self._digest_entry(entry)
                digests.add(digest)
                is_read_in_full &= fingerprint.is_complete
                has_connections |= bool(fingerprint.connections)
                # The entry may hold further caches, which are read in their turn.
                for cache_id, cache in fingerprint.caches.items():
                    if cache_id not in cache_by_id:
                        cache_by_id[cache_id] = cache
                        unread.append(cache)
        return CacheContents(
            caches=tuple(cache_by_id.values()),
            digests=frozenset(digests),
            digests_in_key=frozenset(digests - self._added_by_trials),
            is_read_in_full=is_read_in_full,
            has_connections=has_connections,
        )

    def note_entries_added_by_trials(self, before: CacheContents) -> None:
        """Note each entry that is new since `before` as the work of trials in this process."""
        now = self.read(before.caches)
        self._added_by_trials |= now.digests - before.digests

    def _digest_entry(self, entry: CacheEntry) -> tuple[str, Fingerprint]:
        """Return the digest of an entry, and the fingerprint that has read it.

        With `exact`, an unreadable part such as an open file raises CannotIdentify. The entry is
        then read again without `exact`, which skips that part and marks the fingerprint incomplete.
        """
        try:
            fingerprint = Fingerprint(self._is_project, self._exact)
            digest = _digest_with_globals(entry, fingerprint)
        except CannotIdentify:
            fingerprint = Fingerprint(self._is_project, exact=False)
            digest = _digest_with_globals(entry, fingerprint)
        return digest, fingerprint


def _digest_with_globals(entry: CacheEntry, fingerprint: Fingerprint) -> str:
    """Digest an entry together with the project's code and globals that it reaches."""
    digest = fingerprint.digest_value(list(entry))
    fingerprint.digest_reached_globals()  # fills `global_digests` with what that value has reached
    return sha([digest, sorted(fingerprint.global_digests.items())])


def cache_entries(caches: list[Any]) -> Iterator[CacheEntry]:
    """Yield each entry of each of these caches."""
    for cache in caches:
        yield from _entries_of(cache)


def _entries_of(cache: Any) -> Iterator[CacheEntry]:
    """Yield the results of a cached function, or the filled cached properties of an object."""
    if type(cache) is CACHED_FUNCTION:
        name = getattr(cache, "__qualname__", "")
        results = cached_results(cache)
    else:
        name = type(cache).__qualname__
        results = filled_properties(cache)
    for arguments, result in results.items():
        # Python 3.13 and older keep the arguments in a subclass of list that also holds their hash.
        # Only the arguments belong in the entry.
        if isinstance(arguments, list):
            arguments = tuple(arguments)
        yield CacheEntry(name, arguments, result)
