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
        One digest for each entry of those caches. An entry is one cached result.
    digests_in_key
        Those of `digests` that go into the experiment's key: all but the ones whose entries were
        added by trials in this process.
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


class _DigestedEntry(NamedTuple):
    """What was learned by reading one entry."""

    digest: str
    is_complete: bool  # False if a part of it was too large, or could not be read
    has_connections: bool  # to SQLite
    inner_caches: list[Any]  # the further caches that it holds


class _DigestedCache(NamedTuple):
    """One cache, with all its entries read."""

    cache: Any
    entries: list[_DigestedEntry]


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
        digested_caches = self._read_with_inner_caches(caches)
        entries = list(chain.from_iterable(digested.entries for digested in digested_caches))
        digests = frozenset(entry.digest for entry in entries)
        return CacheContents(
            caches=tuple(digested.cache for digested in digested_caches),
            digests=digests,
            digests_in_key=digests - self._digests_added_by_trials,
            is_read_in_full=all(entry.is_complete for entry in entries),
            has_connections=any(entry.has_connections for entry in entries),
        )

    def note_entries_added_by_trials(self, before: CacheContents) -> None:
        """Read the same caches again, and take each new entry for the work of trials."""
        now = self.read(before.caches)
        self._digests_added_by_trials |= now.digests - before.digests

    def _read_with_inner_caches(self, caches: Iterable[Any]) -> list[_DigestedCache]:
        """Read each of these caches once, and likewise each cache that lies within an entry."""
        digested_by_id: dict[int, _DigestedCache] = {}
        waiting = deque(caches)
        while waiting:
            cache = waiting.popleft()
            if id(cache) in digested_by_id:
                continue
            entries = [self._read_entry(entry) for entry in entries_of(cache)]
            digested_by_id[id(cache)] = _DigestedCache(cache, entries)
            for entry in entries:
                waiting += entry.inner_caches
        return list(digested_by_id.values())

    def _read_entry(self, entry: CacheEntry) -> _DigestedEntry:
        """Read an entry. If it can't be read in full, as with an open file, read what can be."""
        try:
            return _digest_entry_with(
                Fingerprint(self._is_project, exact=self._reads_in_full), entry
            )
        except CannotIdentify:
            # A fingerprint that is not exact passes over what it can't read, and notes the gap.
            return _digest_entry_with(Fingerprint(self._is_project, exact=False), entry)


def _digest_entry_with(fingerprint: Fingerprint, entry: CacheEntry) -> _DigestedEntry:
    """Digest an entry together with the project's globals that it reaches.

    The fingerprint must be unused. It collects all that it meets in `found`, and that is reported
    as this entry's own.
    """
    entry_digest = fingerprint.digest_value(list(entry))
    global_digests = fingerprint.digest_reached_globals()
    return _DigestedEntry(
        digest=sha([entry_digest, sorted(global_digests.items())]),
        is_complete=fingerprint.found.is_complete,
        has_connections=bool(fingerprint.found.connections),
        inner_caches=list(fingerprint.found.caches.values()),
    )


def entries_of(cache: Any) -> Iterator[CacheEntry]:
    """Yield an entry for each result of a cached function, or each filled cached property.

    After `load("a.csv")`, a cached function has an entry named "load", with those arguments and the
    result. For an object, the entry has the name of its class, and the property's name in the place
    of arguments.
    """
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
