"""Puts what the project's `functools` caches hold into an experiment's key.

A fork inherits a cache that a fixture has filled. Its trials then open no file, so nothing else
would tell that the data behind the cache has changed. Each entry is therefore digested, in no
particular order, and the digests join the key.

Entries that trials have left in the claim's own process are the exception. Whether those are there
depends on which claims this worker happened to run, and a key that counted them would end the
sharing of trials between claims. They are left out, and a fork that inherits one keeps no trial
for a later run.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.function_caches import (
    CACHED_FUNCTION,
    entries_of,
    filled_properties,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify


@dataclass(frozen=True)
class CacheContents:
    """What the caches that one experiment reaches hold at the start of a check."""

    holders: tuple[Any, ...] = ()  # cached functions, and objects with cached properties
    digests: frozenset[str] = frozenset()  # of all their entries
    keyed: frozenset[str] = frozenset()  # those of the digests that are part of the key
    is_read_in_full: bool = True
    has_connections: bool = False  # whether an entry holds a connection to SQLite

    @property
    def is_all_in_key(self) -> bool:
        return self.is_read_in_full and self.keyed == self.digests


class WarmCaches:
    """Reads caches for the keys of one process, and remembers which entries its trials made."""

    def __init__(self, is_project: Callable[[str], bool], exact: bool) -> None:
        """`exact` reads all of a large entry, and otherwise as much as of a global."""
        self._is_project = is_project
        self._exact = exact
        self._left_by_trials: set[str] = set()

    def read(self, holders: list[Any]) -> CacheContents:
        """Digests the entries of these caches. Raises CannotIdentify if one can't be listed."""
        digests = set()
        is_read_in_full = True
        has_connections = False
        known = set(map(id, holders))
        for entry in cache_entries(
            holders
        ):  # `holders` grows where an entry leads to another cache
            digest, fingerprint = self._digest(entry)
            holders += [fingerprint.caches[new] for new in fingerprint.caches.keys() - known]
            known.update(fingerprint.caches)
            digests.add(digest)
            is_read_in_full &= fingerprint.is_complete
            has_connections |= bool(fingerprint.connections)
        keyed = frozenset(digests - self._left_by_trials)
        return CacheContents(
            tuple(holders), frozenset(digests), keyed, is_read_in_full, has_connections
        )

    def note_trials(self, before: CacheContents) -> None:
        """Notes that trials have run in this process, and so have made any entry that is new."""
        now = self.read(list(before.holders))
        self._left_by_trials |= now.digests - before.digests

    def _digest(self, entry: list[Any]) -> tuple[str, Fingerprint]:
        try:
            return _digest_with_code(entry, Fingerprint(self._is_project, self._exact))
        except CannotIdentify:  # it holds an open file or the like, which only `exact` refuses
            return _digest_with_code(entry, Fingerprint(self._is_project, exact=False))


def _digest_with_code(entry: list[Any], fingerprint: Fingerprint) -> tuple[str, Fingerprint]:
    digest = fingerprint.entry(("", ""), entry)
    fingerprint.follow_globals()
    return sha([digest, sorted(fingerprint.context.items())]), fingerprint


def cache_entries(holders: list[Any]) -> Iterator[list[Any]]:
    """Yields each entry as the cache's name, the arguments and the result."""
    for holder in holders:
        if type(holder) is CACHED_FUNCTION:
            name = getattr(holder, "__qualname__", "")
            entries = entries_of(holder)
        else:
            name = type(holder).__qualname__
            entries = filled_properties(holder)
        for arguments, result in entries.items():
            # Python 3.13 and older wrap the arguments in a list of their own that caches its hash.
            plain = tuple(arguments) if isinstance(arguments, list) else arguments
            yield [name, plain, result]


entries_in = cache_entries  # BRIDGE
