"""Compares two snapshots of one value, object by object.

A snapshot has a shallow copy of each object within its value. The copy's `parts` are the items and
attributes that the object held, each under its index, its dict key or an `AttributeKey`. Its
`header` has all else, such as a list's length. An *atom*, such as a number, has no copy.

A part that is gone or has another value is a *change*, and so is a list or a set that has grown. A
new key or a new attribute is only an *addition*.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from pytest_claims.trials.changes.shallow_copies import AttributeKey, ShallowCopy
from pytest_claims.trials.changes.value_snapshot import ValueSnapshot
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES

# The keys, indices and attributes that lead from a value to an object within it.
Route = tuple[Any, ...]


class Addition(NamedTuple):
    """A new key, attribute or column, with the object that has gained it and the route to that."""

    container: Any
    route: Route
    key: Any


class Differences(NamedTuple):
    """How a later snapshot of a value differs from an earlier one."""

    changed_at: Route | None  # the route to the first change that was found, if any was
    additions: list[Addition]

    @property
    def has_change(self) -> bool:
        """Whether there is a change, and not only additions."""
        return self.changed_at is not None


def are_same(earlier: ValueSnapshot, later: ValueSnapshot) -> bool:
    """Say whether nothing at all differs between two snapshots, not even by an addition."""
    return _ExactComparison(earlier, later).find_change() is None


def find_differences(
    earlier: ValueSnapshot, later: ValueSnapshot, cache_names: Collection[str] = ()
) -> Differences:
    """Find the first change between two snapshots, and what has only been added.

    The search stops at the first change, so the list of additions is complete only if there is no
    change. `cache_names` are the attributes that the experiment fills itself. If one of them was
    empty, filling it is no change.
    """
    comparison = _LenientComparison(earlier, later, cache_names)
    changed_at = comparison.find_change()
    return Differences(changed_at, comparison.additions)


class _Pair(NamedTuple):
    """An object in the earlier snapshot, and the one in its place in the later snapshot."""

    old: Any
    new: Any
    route: Route = ()
    # Whether the route passes through a library's private attribute, such as `model._state`.
    # New keys below that are the library's own doing, and are not listed as additions.
    is_private_to_library: bool = False


class _Copies(NamedTuple):
    """The shallow copies of the two objects of a pair."""

    old: ShallowCopy
    new: ShallowCopy


class _ExactComparison:
    """Walks through two snapshots side by side, and takes any difference for a change.

    `_LenientComparison` makes the same walk, and overrides the steps that say what counts.
    """

    def __init__(self, earlier: ValueSnapshot, later: ValueSnapshot) -> None:
        self._earlier = earlier
        self._later = later

    def find_change(self) -> Route | None:
        """Return the route to the first pair of objects that differ, or None if no pair does."""
        waiting = [_Pair(self._earlier.value, self._later.value)]
        seen = set()
        while waiting:
            pair = waiting.pop()
            ids = (id(pair.old), id(pair.new))
            if ids in seen:
                continue
            seen.add(ids)
            copies = self._copies_of(pair)
            if self._objects_differ(pair, copies):
                return pair.route
            if copies is not None:
                waiting += self._step_into(pair, copies.old, copies.new)
        return None

    def _copies_of(self, pair: _Pair) -> _Copies | None:
        """Return the shallow copies of both objects, or None if one of them has none."""
        old = self._earlier.copy_of(pair.old)
        new = self._later.copy_of(pair.new)
        return None if old is None or new is None else _Copies(old, new)

    def _objects_differ(self, pair: _Pair, copies: _Copies | None) -> bool:
        """Say whether two objects differ in themselves, whatever their parts hold."""
        if copies is None:
            return self._uncopied_values_differ(pair.old, pair.new)
        old, new = copies
        return old.header != new.header or self._keys_show_a_change(old, new)

    def _uncopied_values_differ(self, old: Any, new: Any) -> bool:
        """Say whether two values differ, when at least one of them has no shallow copy.

        A value has no copy if it is an atom, if its snapshot was full before reaching it, or if it
        is of a kind that is never copied, such as a module. What it held earlier is then unknown,
        so both values are compared as they are now.
        """
        if type(old) in ATOMIC_TYPES or type(new) in ATOMIC_TYPES:
            return not _are_equal_atoms(old, new)
        if old is new:
            return False
        # If neither can be digested, both digests are None, and no change is reported.
        return self._earlier.digest_as_it_is_now(old) != self._later.digest_as_it_is_now(new)

    def _keys_show_a_change(self, old: ShallowCopy, new: ShallowCopy) -> bool:
        """Say whether an object has lost or gained a part."""
        return old.parts.keys() != new.parts.keys()

    def _step_into(self, pair: _Pair, old: ShallowCopy, new: ShallowCopy) -> list[_Pair]:
        """List the pairs to compare next: the old and the new part under each shared key."""
        pairs = []
        for key, old_part in old.parts.items():
            if key not in new.parts:
                continue  # `_keys_show_a_change` has already allowed the loss of this part
            new_part = new.parts[key]
            if old_part is new_part and type(old_part) in ATOMIC_TYPES:
                continue  # a short cut: the very same atom can't have changed
            if self._is_exempt(old, key):
                continue
            is_private = pair.is_private_to_library or _is_private_to_library(old, key)
            pairs.append(_Pair(old_part, new_part, (*pair.route, key), is_private))
        return pairs

    def _is_exempt(self, owner: ShallowCopy, key: Any) -> bool:
        """Say whether the part under this key is exempt from comparison. Here, none is."""
        return False


class _LenientComparison(_ExactComparison):
    """A comparison in which objects may gain parts, and caches may be filled or drop results."""

    def __init__(
        self, earlier: ValueSnapshot, later: ValueSnapshot, cache_names: Collection[str]
    ) -> None:
        """`cache_names` are the attributes that the experiment fills itself."""
        super().__init__(earlier, later)
        self._cache_names = cache_names
        self.additions: list[Addition] = []  # those that `find_change` has come across

    def _keys_show_a_change(self, old: ShallowCopy, new: ShallowCopy) -> bool:
        """Say whether an object has lost a part. Gaining one is only an addition."""
        has_lost_a_part = not old.parts.keys() <= new.parts.keys()
        may_lose_parts = old.is_cached_function  # its parts are results, which it may drop
        return has_lost_a_part and not may_lose_parts

    def _step_into(self, pair: _Pair, old: ShallowCopy, new: ShallowCopy) -> list[_Pair]:
        """Note the object's new keys in `additions`, and then list the pairs to compare next."""
        for key in _keys_added_by_author(pair, old, new):
            self.additions.append(Addition(new.value, pair.route, key))
        return super()._step_into(pair, old, new)

    def _is_exempt(self, owner: ShallowCopy, key: Any) -> bool:
        """Say whether the part under this key is a cache that was empty, and so may be filled.

        An attribute counts as a cache if it is in `cache_names`, or is private to a library's
        object.
        """
        if type(key) is not AttributeKey:
            return False
        is_cache = key.name in self._cache_names or _is_private_to_library(owner, key)
        return is_cache and self._earlier.was_empty(owner.parts[key])


def _keys_added_by_author(pair: _Pair, old: ShallowCopy, new: ShallowCopy) -> list[Any]:
    """List an object's new keys, apart from cached results and a library's private attributes.

    The caller has made sure that the object has lost no key, unless it is a cached function.
    """
    if old.is_cached_function or pair.is_private_to_library:
        return []
    if len(new.parts) == len(old.parts):
        return []  # a short cut: no part is lost, so none is new
    new_keys = [key for key in new.parts if key not in old.parts]
    return [key for key in new_keys if not _is_private_to_library(old, key)]


def _is_private_to_library(copy: ShallowCopy, key: Any) -> bool:
    """Say whether a part is a private attribute of a library's object."""
    return copy.is_library_object and type(key) is AttributeKey and key.name.startswith("_")


def _are_equal_atoms(old: Any, new: Any) -> bool:
    """Say whether two plain values have the same type and are equal. NaN equals NaN here."""
    if type(old) is not type(new):
        return False
    are_both_nan = old != old and new != new
    return bool(old == new or are_both_nan)
