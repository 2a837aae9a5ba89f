"""Digests a value, and all the project's code and globals that the value reaches.

The problem. Two calls with the same function and arguments can still give different results, since
a fixture may have patched a constant or a helper between them. To share trials, we must tell such
calls apart, and must give equal calls the same digest in every process.

The approach. A value is taken apart, level by level, into plain descriptions, which are digested
together. A function or a class that can be imported enters that digest only by its name. If it is
the project's, it is also queued as a global, and gets a digest of its own from its bytecode. The
globals that its bytecode names are queued in turn, and so on. Libraries count by name alone, apart
from what the project has patched in them.

The limits. Globals are found by the names in the code, so one that is reached by `getattr` is
missed. Arguments are read in full, but a large global only up to a limit. No fingerprint of a
Python process can be complete, so it only proposes which trials to share, and the repeat confirms
that.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.trials.fingerprints.describer import Describer, ReadingMode
from pytest_claims.trials.fingerprints.descriptions import (
    ATOMIC_TYPES,
    ValueDescription,
    are_all_atomic,
)
from pytest_claims.trials.fingerprints.findings import Findings
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name
from pytest_claims.trials.fingerprints.project import CannotIdentify

# So many values of one global are read. It is a judgement, which trades the time of every check
# against what is noticed.
MAX_VALUES = 50_000
_SMALL_TUPLE_LENGTH = 99


class Fingerprint:
    """Computes the digests of some values, and of the project's globals that those values reach.

    For `train(lr=0.1)`, call `digest_argument` for `train` and for 0.1, which returns a digest of
    each. Then call `digest_reached_globals`, which returns the digests of the code of `train`, and
    of the helpers and constants that it uses. The attributes add up over all the calls.

    Attributes
    ----------
    global_digests, global_values
        The digest and the value of each global that was reached.
    found
        The other things that were met, such as modules, caches and names of files.
    """

    def __init__(
        self, is_project: Callable[[str], bool], exact: bool, max_values: int = MAX_VALUES
    ) -> None:
        """`is_project` says whether a module's name is one of the project's.

        With `exact`, every global is read in full, and one that can't be read raises
        CannotIdentify. Otherwise at most `max_values` values of each global are read.
        """
        self.global_digests: dict[GlobalName, str] = {}
        self.global_values: dict[GlobalName, Any] = {}
        self.found = Findings(is_project)
        self._is_project = is_project
        self._max_values_of_global = None if exact else max_values

    def digest_argument(self, value: Any, *, strict: bool, read_paths: bool) -> str:
        """Digest an experiment's function or one of its arguments, in full.

        With `strict`, a lambda, a closure or an arbitrary object raises CannotIdentify, since two
        of those may look alike and still differ. With `read_paths`, a `Path` counts with the
        content of its files.
        """
        mode = ReadingMode(max_values=None, is_strict=strict, reads_paths=read_paths)
        describer = Describer(mode, self._is_project, self.found)
        return self._digest(ValueDescription("argument", [value]), describer)

    def digest_reached_globals(self) -> dict[GlobalName, str]:
        """Digest every global that the values so far can reach, and return `global_digests`."""
        while self.found.globals_to_digest:  # digesting one may add others
            name, value = self.found.globals_to_digest.pop()
            if name not in self.global_values:
                self.global_values[name] = value
                self.global_digests[name] = self.digest_global(name, value)
        return self.global_digests

    def digest_global(self, name: GlobalName, value: Any) -> str:
        """Digest the value of one global, and add the global's module to `found.modules`.

        A function or a class counts with its code only under the name by which it was defined, such
        as `helpers.train`. If `main` has imported it, the digest of the global `main.train` says
        only "this is `helpers.train`". The code is thus digested once.
        """
        module, _ = name
        self.found.modules.add(module)
        describer = self._describer_for_global(name)
        try:
            is_defined_here = callable(value) and importable_name(value) == name
            if is_defined_here:
                return self._digest(describer.describe_definition(value), describer)
            return self._digest(ValueDescription("global", [value]), describer)
        except CannotIdentify as error:
            raise CannotIdentify(f"it reads {'.'.join(name)}, and {error}") from None

    def digest_value(self, value: Any) -> str:
        """Digest any value as leniently as a global is digested.

        Unlike `digest_argument`, this accepts any kind of object, and unless the fingerprint is
        exact, it reads a large value only up to the limit.
        """
        return self._digest(ValueDescription("global", [value]), self._describer_for_global(None))

    def describe(self, value: Any) -> ValueDescription:
        """Take one object apart as `digest_value` would, and go no deeper."""
        return self._describer_for_global(None).describe(value)

    def _describer_for_global(self, name: GlobalName | None) -> Describer:
        """Make a describer that accepts any kind of object, since a global may hold anything."""
        mode = ReadingMode(self._max_values_of_global, global_name=name)
        return Describer(mode, self._is_project, self.found)

    def _digest(self, root: ValueDescription, describer: Describer) -> str:
        """Visit the parts of `root`, their parts and so on, and digest the list of all the headers.

        `root` is where the walk begins. For a single value it is a mere wrapper, such as
        `ValueDescription("argument", [value])`, with that value as its only part.
        """
        walk = _Walk(root, describer.mode.max_values)
        waiting = walk.waiting
        found = self.found
        while waiting:
            value = waiting.popleft()
            if type(value) in ATOMIC_TYPES:  # a number or a string is its own header
                found.note_constant(value)
                walk.headers.append(value)
            elif id(value) in walk.position_by_id:
                walk.add_object_met_before(value)
            else:
                walk.add_new_object(value, describer.describe(value))
        has_hit_the_limit = walk.values_left == 0
        if has_hit_the_limit:
            found.is_complete = False
        return sha(walk.headers)


class _Walk:
    """The progress of a walk through one value. It is breadth first, so deep nesting does no harm.

    Attributes
    ----------
    waiting
        The values that are yet to be visited.
    headers
        An entry for each value that has been visited.
    position_by_id
        For each object that has been visited, the position of its entry in `headers`.
    values_left
        How many more values may join `waiting`. Any beyond those are dropped.
    """

    def __init__(self, root: ValueDescription, max_values: int | None) -> None:
        self.waiting = deque(root.parts)
        self.headers = [root.header]
        self.position_by_id: dict[int, int] = {}
        self.values_left = sys.maxsize if max_values is None else max_values
        self._kept_alive: list[Any] = []  # the objects with those ids, which Python could reuse

    def add_new_object(self, value: Any, description: ValueDescription) -> None:
        """Append an object's header to `headers`, and its parts to `waiting`, up to the limit.

        The object's position is remembered too, so that meeting it again adds only a reference.
        """
        # If the code has `(1, 2)` twice, Python may make one object or two. The digest must be the
        # same either way, so such a tuple is not remembered, and counts as new each time.
        may_be_constant = type(value) is tuple and _is_short_and_flat(value)
        if not may_be_constant:
            self.position_by_id[id(value)] = len(self.headers)
            self._kept_alive.append(value)
        parts = list(islice(description.parts, self.values_left))
        self.values_left -= len(parts)
        self.waiting += parts
        self.headers.append([description.header, len(parts)])

    def add_object_met_before(self, value: Any) -> None:
        """Enter a reference to an object's earlier entry. That ends any cycle."""
        self.headers.append(["again", self.position_by_id[id(value)]])


def _is_short_and_flat(items: tuple[Any, ...]) -> bool:
    return len(items) < _SMALL_TUPLE_LENGTH and are_all_atomic(items)


def find_all_reached_by(values: Iterable[Any], is_project: Callable[[str], bool]) -> Fingerprint:
    """Find out which globals, modules and other things these values reach.

    They are in the `global_values` and `found` of the returned fingerprint. Digesting is only the
    means of visiting them, and what can't be read is skipped.
    """
    fingerprint = Fingerprint(is_project, exact=False)
    for value in values:
        fingerprint.digest_value(value)
    fingerprint.digest_reached_globals()
    return fingerprint
