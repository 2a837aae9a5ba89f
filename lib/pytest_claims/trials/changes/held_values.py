"""Notes what a value holds now, so that a later change to it can be told from an addition.

A digest can't tell those apart: a registry that gains an entry gets another digest, just as a
configuration whose entry is set again does. So each object within the value is kept with a shallow
copy of its parts, and two such copies are compared part by part. A new key or a new attribute is
passed over. A list or a set that has grown is a change.

Only so many parts are copied. Beyond those, an object is taken to be unchanged if it is the very
same one, and is otherwise compared by its fingerprint.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.fingerprint import ATOMIC_TYPES, MAX_VALUES, Fingerprint
from pytest_claims.trials.fingerprints.function_caches import CACHED_FUNCTION, entries_of
from pytest_claims.trials.fingerprints.live_objects import describe_live_object
from pytest_claims.trials.fingerprints.names import closure_of, importable_name
from pytest_claims.trials.fingerprints.project import CannotIdentify


class Limits(NamedTuple):
    """How much of one value is copied."""

    width: int  # parts of one object
    total: int


THOROUGH = Limits(MAX_VALUES, MAX_VALUES)  # as much as a key reads
QUICK = Limits(200, 1000)  # enough for a large configuration, in under a millisecond

# Their objects keep their state where `vars` does not show it, but pickle's methods do.
_READABLE_LIBRARIES = {*sys.stdlib_module_names, "numpy", "pandas", "torch"}


class _Node(NamedTuple):
    """One object as it was."""

    value: Any  # kept, so that its id is not used again
    summary: object  # a plain description of all that is not in its parts
    parts: dict[Any, Any]
    may_lose_parts: bool = False  # as a cache may
    has_private_caches: bool = False  # as a library's object may, in its private attributes


class _Attribute(NamedTuple):
    """The key of an attribute among an object's parts, which no key of a dict can equal."""

    name: str
    marker: type = property


class HeldValue:
    """A value, and what it held when this was made."""

    def __init__(
        self,
        value: Any,
        is_project: Callable[[str], bool],
        limits: Limits,
        opens_code: bool = True,
    ) -> None:
        """Without `opens_code`, functions and classes are listed in `code` and not looked into."""
        self.value = value
        self.code: list[Any] = []  # the functions and classes within it
        self.paths: list[Path] = []
        self._is_project = is_project
        self._limits = limits
        self._opens_code = opens_code
        self._fingerprint = Fingerprint(is_project, exact=False, max_values=limits.width)
        self._nodes: dict[int, _Node] = {}
        self._copy()

    def again(self, value: Any) -> "HeldValue":
        """Copies a value just as this one was copied."""
        return HeldValue(value, self._is_project, self._limits, self._opens_code)

    def strings(self) -> Iterator[str]:
        parts = (part for node in self._nodes.values() for part in node.parts.values())
        yield from (each for each in (self.value, *parts) if type(each) is str)

    def is_changed_in(self, later: "HeldValue", filled: Collection[str] = ()) -> bool:
        """Tells whether anything that this holds is different in a later copy.

        `filled` names the attributes that the experiment fills itself when it finds them empty.
        """
        return _Comparison(self, later, filled, allows_additions=True).finds_a_change()

    def is_same_as(self, later: "HeldValue") -> bool:
        """Tells whether nothing at all differs in a later copy, not even by an addition."""
        return not _Comparison(self, later, (), allows_additions=False).finds_a_change()

    def node_of(self, value: Any) -> _Node | None:
        return self._nodes.get(id(value))

    def digest_of(self, value: Any) -> str | None:
        """Gives the fingerprint of an object within it, as that object is now."""
        with suppress(Exception):
            return self._fingerprint.entry(("", ""), value)
        return None

    def _copy(self) -> None:
        room = self._limits.total
        waiting = deque([self.value])
        seen = set()
        while waiting and room > 0:
            value = waiting.popleft()
            if type(value) in ATOMIC_TYPES or id(value) in seen:
                continue
            seen.add(id(value))
            try:
                node = self._node(value)
            except Exception:  # an object's own code has failed, which is no reason to refuse it
                continue
            if node is not None:
                self._nodes[id(value)] = node
                room -= len(node.parts) + 1
                waiting += [part for part in node.parts.values() if type(part) not in ATOMIC_TYPES]

    def _node(self, value: Any) -> _Node | None:
        """Copies one object, or gives None if it is known by its identity alone."""
        kind = type(value)
        if kind in (list, tuple):
            return _Node(value, [kind, len(value)], self._numbered(value))
        if kind is dict:
            return _Node(value, dict, self._first(value.items()))
        if kind is CodeType:
            return _Node(value, value, {})
        if value is os.environ or issubclass(kind, ModuleType):
            return None
        if describe_live_object(value):
            return self._as_a_key_opens_it(value)
        if issubclass(kind, FunctionType | type) or _is_wrapper(value):
            return self._node_of_code(value)
        if issubclass(kind, Path):
            self.paths.append(value)
            return _Node(value, str(value), {})
        return self._node_of_object(value)

    def _node_of_object(self, value: Any) -> _Node | None:
        kind = type(value)
        library = kind.__module__.partition(".")[0]
        if library == "pytest_claims":
            return None
        if issubclass(kind, dict):
            parts = self._first(dict.items(value)) | self._attributes(value)
            return _Node(value, dict, parts)
        if library == "pandas" and kind.__name__ == "DataFrame":
            columns = ((name, column.array) for name, column in value.items())
            return _Node(value, kind, self._first(columns) | {_Attribute("index"): value.index})
        is_ours = self._is_project(kind.__module__)
        if _is_all_in_its_attributes(value):
            return _Node(value, "object", self._attributes(value), has_private_caches=not is_ours)
        if is_ours or library in _READABLE_LIBRARIES or hasattr(value, "__dict__"):
            return self._as_a_key_opens_it(value)
        return None  # a compiled object, such as a tokenizer, may change with each use

    def _as_a_key_opens_it(self, value: Any) -> _Node:
        summary, parts = self._fingerprint.opened(value)
        numbered = self._numbered(parts)
        return _Node(value, [summary, len(numbered)], numbered)

    def _node_of_code(self, value: Any) -> _Node | None:
        is_function = type(value) is FunctionType
        module = value.__globals__.get("__name__") if is_function else value.__module__
        is_ours = self._is_project(str(module))
        if isinstance(value, type):
            members = self._members(value)
            if not (is_ours or members):
                return None
        elif importable_name(value) and not (is_ours or self._is_project(str(value.__module__))):
            return None  # a library's own function
        self.code.append(value)
        if not self._opens_code:
            return None

        if isinstance(value, type):
            return _Node(value, ["class", value.__qualname__], members)
        if type(value) is CACHED_FUNCTION:
            return self._node_of_cache(value)
        if not (is_function and is_ours) and hasattr(value, "__wrapped__"):
            return _Node(value, "wrapper", {"wrapped": value.__wrapped__})
        parts = {
            "code": value.__code__,
            "defaults": (value.__defaults__, value.__kwdefaults__),
            "attributes": vars(value),
        }
        closure = {_Attribute(name): each for name, each in closure_of(value).items()}
        return _Node(value, "function", parts | closure)

    def _node_of_cache(self, function: Any) -> _Node:
        """An entry counts while it is there: `settings().bits = 4` changes what a cache holds."""
        parts = {_Attribute("wrapped"): function.__wrapped__}
        with suppress(CannotIdentify):
            parts |= self._first(entries_of(function).items())
        return _Node(function, "cache", parts, may_lose_parts=True)

    def _members(self, kind: type) -> dict[Any, Any]:
        """Includes inherited members, so that one which comes to hide another is a change."""
        members: dict[str, Any] = {}
        for base in reversed(kind.__mro__[:-1]):
            if base is kind or self._is_project(base.__module__):
                members |= self._fingerprint.members(base)
        return {_Attribute(name): member for name, member in members.items()}

    def _attributes(self, value: Any) -> dict[Any, Any]:
        """Includes its class's attributes, so that one which comes to hide those is a change."""
        kind = type(value)
        parts = {_Attribute("__class__"): kind}
        if self._is_project(kind.__module__):
            members = self._members(kind).items()
            parts |= {key: each for key, each in members if type(each) is not cached_property}
        state: Any = object.__getstate__(value)
        for table in state if isinstance(state, tuple) else [state]:  # a tuple if it has slots
            own = ((_Attribute(name), each) for name, each in (table or {}).items())
            parts |= self._first(own)
        return parts

    def _numbered(self, parts: Iterable[Any]) -> dict[Any, Any]:
        return self._first(enumerate(parts))

    def _first(self, items: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        return dict(islice(items, self._limits.width))


class _Comparison:
    """Walks two copies side by side."""

    def __init__(
        self, earlier: HeldValue, later: HeldValue, filled: Collection[str], allows_additions: bool
    ) -> None:
        self._earlier = earlier
        self._later = later
        self._filled = filled
        self._allows_additions = allows_additions
        self._waiting = [(earlier.value, later.value)]

    def finds_a_change(self) -> bool:
        seen = set()
        while self._waiting:
            old, new = self._waiting.pop()
            if (id(old), id(new)) not in seen:
                seen.add((id(old), id(new)))
                if self._differs(old, new):
                    return True
        return False

    def _differs(self, old: Any, new: Any) -> bool:
        """Compares two objects, and queues their parts."""
        if type(old) in ATOMIC_TYPES or type(new) in ATOMIC_TYPES:
            return not _is_same_atom(old, new)
        old_node = self._earlier.node_of(old)
        new_node = self._later.node_of(new)
        if old_node is None or new_node is None:
            return old is not new and self._earlier.digest_of(old) != self._later.digest_of(new)
        if old_node.summary != new_node.summary:
            return True
        if not self._allows_additions and len(old_node.parts) != len(new_node.parts):
            return True

        for key, old_part in old_node.parts.items():
            if key not in new_node.parts:
                if not (old_node.may_lose_parts and self._allows_additions):
                    return True
                continue
            new_part = new_node.parts[key]
            is_same_atom = old_part is new_part and type(old_part) in ATOMIC_TYPES
            if not (is_same_atom or self._is_empty_cache(old_node, key)):
                self._waiting.append((old_part, new_part))
        return False

    def _is_empty_cache(self, node: _Node, key: Any) -> bool:
        if type(key) is not _Attribute:
            return False
        is_private = node.has_private_caches and key.name.startswith("_")
        is_cache = key.name in self._filled or (is_private and self._allows_additions)
        return is_cache and is_empty(node.parts[key], self._earlier)


def is_empty(value: Any, within: HeldValue) -> bool:
    """Tells whether a part of a copy was what a cache starts as: None, False or an empty list."""
    node = within.node_of(value)
    return value is None or value is False or (node is not None and node.summary == [list, 0])


def _is_same_atom(old: Any, new: Any) -> bool:
    if type(old) is not type(new):
        return False
    are_both_nan = old != old and new != new
    return bool(old == new or are_both_nan)


def _is_wrapper(value: Any) -> bool:
    """A method shows the attributes of its function, but has to be opened for its object."""
    if not callable(value) or type(value) is MethodType:
        return False
    return "__wrapped__" in getattr(value, "__dict__", ())


def _is_all_in_its_attributes(value: Any) -> bool:
    """Tells whether pickle would save just the object's class and its attributes."""
    kind: Any = type(value)
    if issubclass(kind, list | tuple | set | str | int | float) or not hasattr(value, "__dict__"):
        return False
    methods = ("__reduce_ex__", "__reduce__", "__getstate__")
    return all(getattr(kind, name) is getattr(object, name) for name in methods)
