"""Notes what a value holds now, so that a later change to it can be told from an addition.

A digest can't tell those apart: a registry that gains an entry gets another digest, just as a
configuration whose entry is set again does. So each object within the value gets a shallow copy,
and two such copies are compared part by part. A new key or a new attribute is only noted. A list
or a set that has grown is a change.

Only so many parts are copied. Beyond those, an object is taken to be unchanged if it is the very
same one, and is otherwise compared by its fingerprint.

A shallow copy has `parts`, which are the items and attributes that its object held, each under its
index, its dict key or an `AttributeKey`. Its `summary` has all else, such as a list's length. An
*atom* is a value without parts, such as a number or a string, and needs no copy.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from pytest_claims.trials.changes.shallow_copies import AttributeKey, ShallowCopier, ShallowCopy
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.fingerprint import MAX_VALUES


class CopyLimits(NamedTuple):
    """How many parts of one value are copied."""

    per_object: int
    total: int


THOROUGH = CopyLimits(per_object=MAX_VALUES, total=MAX_VALUES)  # as much as a key reads
QUICK = CopyLimits(per_object=200, total=1000)  # a large configuration, in under a millisecond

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


class ValueSnapshot:
    """A value, and what it held when this was made.

    Attributes
    ----------
    code
        The functions and classes within the value, apart from those that are wholly a library's.
    paths
        The `Path` objects within the value.
    """

    def __init__(
        self,
        value: Any,
        is_project: Callable[[str], bool],
        limits: CopyLimits,
        *,
        copies_code: bool = True,
    ) -> None:
        """Copy what `value` holds. `is_project` says whether a module's name is the project's.

        Without `copies_code`, functions and classes are listed in `code` but not looked into.
        """
        self.value = value
        self._is_project = is_project
        self._limits = limits
        self._copies_code = copies_code
        self._copier = ShallowCopier(is_project, limits.per_object, copies_code=copies_code)
        self._copy_by_id = self._copy_all_objects()
        # The copier has collected these two while it copied.
        self.code = self._copier.code
        self.paths = self._copier.paths

    def snapshot_alike(self, value: Any) -> "ValueSnapshot":
        """Take a new snapshot of a value with the limits of this one, so that the two compare."""
        return ValueSnapshot(value, self._is_project, self._limits, copies_code=self._copies_code)

    def strings(self) -> Iterator[str]:
        """Yield the strings that the value held, or the value itself if it is one."""
        if type(self.value) is str:
            yield self.value
        for copy in self._copy_by_id.values():
            yield from (part for part in copy.parts.values() if type(part) is str)

    def differences_in(
        self, later: "ValueSnapshot", cache_names: Collection[str] = ()
    ) -> Differences:
        """Compare what the value held with a later snapshot.

        An addition is listed, but is no change. `cache_names` are the attributes that the
        experiment fills itself. If such an attribute was empty, filling it is no change either.
        """
        comparison = _SnapshotComparison(self, later, cache_names, is_lenient=True)
        changed_at = comparison.find_change()
        return Differences(changed_at, comparison.additions)

    def is_same_as(self, later: "ValueSnapshot") -> bool:
        """Say whether nothing at all differs in a later snapshot, not even by an addition."""
        comparison = _SnapshotComparison(self, later, cache_names=(), is_lenient=False)
        return comparison.find_change() is None

    def copy_of(self, part: Any) -> ShallowCopy | None:
        """Return the shallow copy of an object within the value, or None if it has none."""
        return self._copy_by_id.get(id(part))

    def was_empty(self, part: Any) -> bool:
        """Say whether a part was None, False, or an empty list or set, as an unfilled cache is."""
        if part is None or part is False:
            return True
        copy = self.copy_of(part)
        return copy is not None and copy.is_empty_collection

    def current_digest_of(self, part: Any) -> str | None:
        """Digest an object within the value as it is now. Return None if that fails."""
        try:
            return self._copier.fingerprint.digest_value(part)
        except Exception:
            return None

    def _copy_all_objects(self) -> dict[int, ShallowCopy]:
        """Copy the objects within the value, breadth first up to the limit. Return them by id."""
        copy_by_id = {}
        parts_left = self._limits.total
        waiting = deque([self.value])
        seen = set()
        while waiting and parts_left > 0:
            value = waiting.popleft()
            if type(value) in ATOMIC_TYPES or id(value) in seen:
                continue
            seen.add(id(value))
            copy = self._try_to_copy(value)
            if copy is not None:
                copy_by_id[id(value)] = copy
                parts_left -= len(copy.parts) + 1  # the object itself counts too
                waiting += [part for part in copy.parts.values() if type(part) not in ATOMIC_TYPES]
        return copy_by_id

    def _try_to_copy(self, value: Any) -> ShallowCopy | None:
        """Copy one object. Return None if its kind is not copied, or if copying it raises."""
        try:
            return self._copier.copy(value)
        except Exception:  # an object's own code has failed, which is no reason to refuse it
            return None


class _Pair(NamedTuple):
    """An object in the earlier snapshot, and the one in its place in the later snapshot."""

    old: Any
    new: Any
    route: Route = ()
    is_private_to_library: bool = False  # whether a library's private attribute is on the route


class _SnapshotComparison:
    """Walks through two snapshots of a value side by side, in search of a change."""

    def __init__(
        self,
        earlier: ValueSnapshot,
        later: ValueSnapshot,
        cache_names: Collection[str],
        *,
        is_lenient: bool,
    ) -> None:
        """Prepare to compare two snapshots.

        An attribute in `cache_names` that was empty may hold anything later. A lenient comparison
        also lets an object gain parts, a cached function drop results, and a library fill an empty
        private attribute.
        """
        self._earlier = earlier
        self._later = later
        self._cache_names = cache_names
        self._is_lenient = is_lenient
        self._waiting_pairs = [_Pair(earlier.value, later.value)]
        self.additions: list[Addition] = []  # those that `find_change` has come across

    def find_change(self) -> Route | None:
        """Return the route to the first pair of objects that differ, or None if no pair does.

        The additions that it passes on the way there are collected in `additions`.
        """
        seen = set()
        while self._waiting_pairs:
            pair = self._waiting_pairs.pop()
            ids = (id(pair.old), id(pair.new))
            if ids in seen:
                continue
            seen.add(ids)
            if self._objects_differ(pair):
                return pair.route
            self._go_into_parts(pair)
        return None

    def _objects_differ(self, pair: _Pair) -> bool:
        """Say whether two objects differ in themselves, whatever their parts hold."""
        old, new = pair.old, pair.new
        if type(old) in ATOMIC_TYPES or type(new) in ATOMIC_TYPES:
            return not _are_equal_atoms(old, new)
        old_copy = self._earlier.copy_of(old)
        new_copy = self._later.copy_of(new)
        if old_copy is None or new_copy is None:
            return self._uncopied_objects_differ(old, new)
        return old_copy.summary != new_copy.summary or self._keys_differ(old_copy, new_copy)

    def _uncopied_objects_differ(self, old: Any, new: Any) -> bool:
        """Compare two objects as they are now, for lack of a copy of what one of them held.

        That one lay beyond the limits, or is of a kind that is not copied, such as a module.
        """
        if old is new:
            return False
        # If neither can be digested, both digests are None, and no change is reported.
        return self._earlier.current_digest_of(old) != self._later.current_digest_of(new)

    def _keys_differ(self, old: ShallowCopy, new: ShallowCopy) -> bool:
        """Say whether an object has lost a part, or, unless this is lenient, has gained one."""
        if not self._is_lenient:
            return old.parts.keys() != new.parts.keys()
        if old.is_cache:  # a function under `functools.cache` or `lru_cache` may drop results
            return False
        has_lost_a_part = not old.parts.keys() <= new.parts.keys()
        return has_lost_a_part

    def _go_into_parts(self, pair: _Pair) -> None:
        """Note the parts that an object has gained, and queue its other parts to be compared."""
        old_copy = self._earlier.copy_of(pair.old)
        new_copy = self._later.copy_of(pair.new)
        if old_copy is not None and new_copy is not None:
            self._note_additions(pair, old_copy, new_copy)
            self._queue_parts(pair, old_copy, new_copy)

    def _note_additions(self, pair: _Pair, old: ShallowCopy, new: ShallowCopy) -> None:
        """Add the parts that an object has gained to `additions`.

        A cached function's new results are left out, and so is all within a library's private
        attributes, since the author has not added those.
        """
        if old.is_cache or pair.is_private_to_library:
            return
        if len(new.parts) == len(old.parts):
            return  # a short cut: `_keys_differ` has found no part lost, so none is new
        for key in new.parts:
            if key not in old.parts and not _is_private_to_library(old, key):
                self.additions.append(Addition(new.value, pair.route, key))

    def _queue_parts(self, pair: _Pair, old: ShallowCopy, new: ShallowCopy) -> None:
        """Queue the pairs of parts that both copies have under one key, and that need comparing."""
        for key, old_part in old.parts.items():
            if key not in new.parts:
                continue  # a result that a cached function has dropped
            new_part = new.parts[key]
            if old_part is new_part and type(old_part) in ATOMIC_TYPES:
                continue  # a short cut: the very same atom can't have changed
            if self._was_unfilled_cache(old, key):
                continue
            is_private = pair.is_private_to_library or _is_private_to_library(old, key)
            self._waiting_pairs.append(_Pair(old_part, new_part, (*pair.route, key), is_private))

    def _was_unfilled_cache(self, owner: ShallowCopy, key: Any) -> bool:
        """Say whether `key` names an attribute that serves as a cache, and that was still empty."""
        if type(key) is not AttributeKey:
            return False
        is_cache_of_experiment = key.name in self._cache_names
        is_cache_of_library = self._is_lenient and _is_private_to_library(owner, key)
        if not (is_cache_of_experiment or is_cache_of_library):
            return False
        return self._earlier.was_empty(owner.parts[key])


def _is_private_to_library(copy: ShallowCopy, key: Any) -> bool:
    """Say whether a part is a private attribute of a library's object."""
    return copy.is_library_object and type(key) is AttributeKey and key.name.startswith("_")


def _are_equal_atoms(old: Any, new: Any) -> bool:
    """Say whether two plain values have the same type and are equal. NaN equals NaN here."""
    if type(old) is not type(new):
        return False
    are_both_nan = old != old and new != new
    return bool(old == new or are_both_nan)
