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
from itertools import chain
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
    """What the caches that one experiment reaches hold at the start of a check.

    Attributes
    ----------
    caches
        The cached functions, and the objects that have cached properties.
    digests
        A digest of each of their entries.
    digests_in_key
        The digests without those of the entries that trials have added.
    is_read_in_full
        False if a part of some entry was too large, or could not be read.
    has_connections
        Whether an entry holds a connection to SQLite, through which trials could pass state.
    """

    caches: tuple[Any, ...] = ()
    digests: frozenset[str] = frozenset()
    digests_in_key: frozenset[str] = frozenset()
    is_read_in_full: bool = True
    has_connections: bool = False

    @property
    def is_all_in_key(self) -> bool:
        """Whether the key covers all that the caches hold."""
        return self.is_read_in_full and self.digests_in_key == self.digests


class _ReadEntry(NamedTuple):
    """What was learned by reading one entry."""

    digest: str
    is_complete: bool  # False if a part of it was too large, or could not be read
    has_connections: bool  # to SQLite
    inner_caches: list[Any]  # the further caches that it holds


class _ReadCache(NamedTuple):
    """One cache, with all its entries read."""

    cache: Any
    entries: list[_ReadEntry]


class CacheReader:
    """Reads caches for the keys of one process, and remembers which entries its trials added."""

    def __init__(self, is_project: Callable[[str], bool], *, reads_in_full: bool) -> None:
        """`is_project` says whether a module's name is one of the project's.

        Without `reads_in_full`, a large entry is read only up to a limit.
        """
        self._is_project = is_project
        self._reads_in_full = reads_in_full
        self._digests_added_by_trials: set[str] = set()

    def read(self, caches: Iterable[Any]) -> CacheContents:
        """Digest the entries of these caches, and of any cache that an entry leads to.

        Raises CannotIdentify if the entries of some cache can't be listed.
        """
        read_caches = self._read_with_inner_caches(caches)
        entries = list(chain.from_iterable(read.entries for read in read_caches))
        digests = frozenset(entry.digest for entry in entries)
        return CacheContents(
            caches=tuple(read.cache for read in read_caches),
            digests=digests,
            digests_in_key=digests - self._digests_added_by_trials,
            is_read_in_full=all(entry.is_complete for entry in entries),
            has_connections=any(entry.has_connections for entry in entries),
        )

    def note_entries_added_by_trials(self, before: CacheContents) -> None:
        """Read the same caches again, and take each new entry for the work of trials."""
        now = self.read(before.caches)
        self._digests_added_by_trials |= now.digests - before.digests

    def _read_with_inner_caches(self, caches: Iterable[Any]) -> list[_ReadCache]:
        """Read each of these caches once, and likewise each cache that lies within an entry."""
        read_by_id: dict[int, _ReadCache] = {}
        waiting = deque(caches)
        while waiting:
            cache = waiting.popleft()
            if id(cache) in read_by_id:
                continue
            entries = [self._read_entry(entry) for entry in entries_of(cache)]
            read_by_id[id(cache)] = _ReadCache(cache, entries)
            for entry in entries:
                waiting += entry.inner_caches
        return list(read_by_id.values())

    def _read_entry(self, entry: CacheEntry) -> _ReadEntry:
        """Read an entry. If it can't be read in full, as with an open file, read what can be."""
        try:
            return _read_with(Fingerprint(self._is_project, exact=self._reads_in_full), entry)
        except CannotIdentify:
            return _read_with(Fingerprint(self._is_project, exact=False), entry)


def _read_with(fingerprint: Fingerprint, entry: CacheEntry) -> _ReadEntry:
    """Have a new fingerprint digest an entry, with the project's globals that the entry reaches."""
    entry_digest = fingerprint.digest_value(list(entry))
    global_digests = fingerprint.digest_reached_globals()
    return _ReadEntry(
        digest=sha([entry_digest, sorted(global_digests.items())]),
        is_complete=fingerprint.found.is_complete,
        has_connections=bool(fingerprint.found.connections),
        inner_caches=list(fingerprint.found.caches.values()),
    )


def entries_of(cache: Any) -> Iterator[CacheEntry]:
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
