"""Notes what a value holds now, so that a later change to it can be told from an addition.

A digest can't tell those apart: a registry that gains an entry gets another digest, just as a
configuration whose entry is set again does. So each object within the value gets a shallow copy,
which has references to its *parts*: its items and attributes. A number or a string has no parts,
and needs no copy. `differences` compares two such snapshots.
"""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pytest_claims.trials.changes.shallow_copies import ShallowCopier, ShallowCopy
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.fingerprint import MAX_VALUES


class CopyLimits(NamedTuple):
    """How many parts of one value are copied."""

    per_object: int
    total: int


THOROUGH = CopyLimits(per_object=MAX_VALUES, total=MAX_VALUES)  # as much as a key reads
QUICK = CopyLimits(per_object=200, total=1000)  # a large configuration, in under a millisecond


class ValueSnapshot:
    """A value, and what it held when this was made."""

    def __init__(
        self,
        value: Any,
        is_project: Callable[[str], bool],
        limits: CopyLimits,
        *,
        copies_code: bool = True,
    ) -> None:
        """Copy what `value` holds. `is_project` says whether a module's name is the project's.

        Without `copies_code`, what is in `functions_and_classes` is found but not looked into.
        """
        self.value = value
        self._is_project = is_project
        self._limits = limits
        self._copies_code = copies_code
        self._copier = ShallowCopier(is_project, limits.per_object, copies_code=copies_code)
        self._copy_by_id = self._copy_all_objects()

    @property
    def functions_and_classes(self) -> list[Any]:
        """The functions and classes within the value, apart from those of libraries."""
        return self._copier.functions_and_classes

    @property
    def paths(self) -> list[Path]:
        """The `Path` objects within the value."""
        return self._copier.paths

    def snapshot_with_same_limits(self, value: Any) -> "ValueSnapshot":
        """Take a snapshot of another value with the same limits, in order to compare the two."""
        return ValueSnapshot(value, self._is_project, self._limits, copies_code=self._copies_code)

    def strings(self) -> Iterator[str]:
        """Yield the strings that the value held, or the value itself if it is one."""
        if type(self.value) is str:
            yield self.value
        for copy in self._copy_by_id.values():
            yield from (part for part in copy.parts.values() if type(part) is str)

    def copy_of(self, part: Any) -> ShallowCopy | None:
        """Return the shallow copy of an object within the value, or None if it has none."""
        return self._copy_by_id.get(id(part))

    def was_empty(self, part: Any) -> bool:
        """Say whether a part was None, False, or an empty list or set, as an unfilled cache is."""
        if part is None or part is False:
            return True
        copy = self.copy_of(part)
        return copy is not None and copy.is_empty_collection

    def digest_as_it_is_now(self, part: Any) -> str | None:
        """Digest the present state of an object, or return None if that fails.

        This is the way to compare an object that has no shallow copy.
        """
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
