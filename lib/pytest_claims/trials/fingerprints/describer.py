"""Takes any one object apart for a fingerprint, by the rule that suits its kind.

The rules for plain data are in `descriptions`. Those here depend on how the value is being read,
or lead on to the project's code. A function or a class that can be imported is described by its
name. If it is the project's, it is also *queued*: it joins `Findings.globals_to_digest`, and later
gets a digest of its own.
"""

import enum
import inspect
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.digest import sha
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.fingerprints.contents import content_digest
from pytest_claims.trials.fingerprints.descriptions import (
    ValueDescription,
    describe_builtin,
    describe_by_fields,
    describe_by_pickling,
    describe_bytecode,
    describe_numpy_value,
    describe_set,
    describe_torch_value,
)
from pytest_claims.trials.fingerprints.findings import Findings
from pytest_claims.trials.fingerprints.function_caches import CACHED_FUNCTION
from pytest_claims.trials.fingerprints.live_objects import describe_live_object
from pytest_claims.trials.fingerprints.names import (
    GlobalName,
    closure_of,
    importable_name,
    is_patch,
    module_attributes_named,
    modules_used,
    names_used,
    project_members,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify

_ARRAY_ITEMS_PER_VALUE = 20  # an array's items are much cheaper to read than Python's objects


class ReadingMode(NamedTuple):
    """How one argument or one global is read.

    Attributes
    ----------
    max_values
        How many nested values, such as the items of a list, are read before the rest is skipped.
        None means that nothing may be skipped, so even an open file raises CannotIdentify.
    is_strict
        Whether a lambda, a closure or an arbitrary object raises CannotIdentify. Two of those may
        look alike and still differ.
    reads_paths
        Whether a `Path` counts with the content of its files.
    global_name
        The name of the global that is being read, if it is one.
    """

    max_values: int | None
    is_strict: bool = False
    reads_paths: bool = False
    global_name: GlobalName | None = None

    @property
    def must_read_all(self) -> bool:
        """Whether nothing may be skipped, however large or unreadable it is."""
        return self.max_values is None


class Describer:
    """Describes the objects within one argument or one global, and notes what it meets."""

    def __init__(
        self, mode: ReadingMode, is_project: Callable[[str], bool], found: Findings
    ) -> None:
        """`is_project` says whether a module's name is the project's. Notes go into `found`."""
        self.mode = mode
        self._is_project = is_project
        self._found = found

    def describe(self, value: Any) -> ValueDescription:
        """Take one object apart, and note it in the findings if it is a connection or has a cache.

        The rules are tried in turn. Each returns None unless it knows the object's kind.
        """
        # The commonest values skip these three tests, none of which could apply to them.
        is_plain_container = type(value) in (list, tuple, dict)
        if not is_plain_container:
            self._found.note_if_connection(value, self.mode.global_name)
            self._found.note_if_it_caches_properties(value)
            description = self._describe_live_object(value)
            if description is not None:
                return description
        return (
            describe_builtin(value)
            or describe_set(value)
            or self._describe_named_object(value)
            or describe_by_fields(value)
            or describe_numpy_value(value, self._digest_array)
            or describe_torch_value(value, self._digest_array)
            or self._describe_other(value)
        )

    def describe_definition(self, value: Any) -> ValueDescription:
        """Describe a class, a function, or a wrapper of a function by its code, not just its name.

        A wrapper that `functools.cache` or `lru_cache` has made is also added to `Findings.caches`.
        """
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if type(value) is CACHED_FUNCTION:
            self._found.caches[id(value)] = value
        return ValueDescription("wrapper", [type(value), getattr(value, "__wrapped__", None)])

    def _describe_class(self, kind: type) -> ValueDescription:
        """Describe a class by its name, its bases, and the members that the project has written."""
        members = project_members(kind, self._is_project)
        names_and_members = chain.from_iterable(members.items())  # name, member, name, member, ...
        return ValueDescription(["class", kind.__qualname__], [*kind.__bases__, *names_and_members])

    def _describe_live_object(self, value: Any) -> ValueDescription | None:
        """Describe a mock, a logger, a lock or the like, and return None for any other value.

        The description ignores such an object's inner state, so a strict reading refuses it.
        """
        description = describe_live_object(value)
        if description is not None and self.mode.is_strict:
            raise _no_certain_identity(value)
        return description

    def _describe_named_object(self, value: Any) -> ValueDescription | None:
        """Describe a path, a placeholder, an enum's member or an importable callable, else None.

        Each of these has a name that means the same in every process. If the mode `reads_paths`, a
        path also counts with the content of its files.
        """
        if isinstance(value, Path):
            content = content_digest(value) if self.mode.reads_paths else None
            return ValueDescription(["path", content], [str(value)])
        if isinstance(value, Placeholder):
            return ValueDescription("placeholder", [value.name, value.below, value.size])
        if isinstance(value, enum.Enum):
            return ValueDescription("enum", [type(value), value.name, value.value])
        return self._describe_importable(value) if callable(value) else None

    def _describe_importable(self, value: Any) -> ValueDescription | None:
        """Describe a callable by the name that imports it, or return None if it has no such name.

        The name says nothing of the code. So a callable of the project, or a library's class that
        the project has patched, is also added to `globals_to_digest`, where its code gets a digest
        later.
        """
        name = importable_name(value)
        if name is None:
            return None
        module, name_in_module = name
        if self._is_project(module) or self._is_patched_class(value):
            self._found.globals_to_digest.append((name, value))
        return ValueDescription(["name", module, name_in_module])

    def _is_patched_class(self, library_value: Any) -> bool:
        """Say whether a library's value is a class in which the project has replaced a member."""
        if not inspect.isclass(library_value):
            return False
        return bool(project_members(library_value, self._is_project))

    def _digest_array(self, array: np.ndarray[Any, Any]) -> str:
        """Digest the bytes of an array. Of a very large one, digest only evenly spaced items.

        With `max_values` at 50,000, an array of up to a million items is read in full. Of a larger
        one, about 50,000 items are read, and the findings are marked as incomplete.
        """
        max_values = self.mode.max_values
        if max_values is not None and array.size > _ARRAY_ITEMS_PER_VALUE * max_values:
            array = _evenly_spaced_items(array, rough_count=max_values)
            self._found.is_complete = False
        raw_bytes = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return sha(raw_bytes.data)

    def _describe_other(self, value: Any) -> ValueDescription:
        """Describe a module, code that can't be imported, or an object that no other rule knows.

        Two such values may look alike and still differ, so a strict reading raises CannotIdentify.
        Otherwise the value is described as code, or else by what pickle would save, or else by its
        type alone.
        """
        if self.mode.is_strict:
            if inspect.isroutine(value) or inspect.isclass(value):
                raise CannotIdentify(f"{value.__name__} is a lambda, a closure or defined locally")
            raise _no_certain_identity(value)
        return (
            self._describe_code(value)
            or describe_by_pickling(value)
            or self._describe_unreadable(value)
        )

    def _describe_code(self, value: Any) -> ValueDescription | None:
        """Describe a module by its name, and a function, a class or a property by its code."""
        if isinstance(value, ModuleType):
            self._found.modules.add(value.__name__)
            return ValueDescription(["module", value.__name__])
        if isinstance(value, CodeType):
            return describe_bytecode(value)
        if isinstance(value, property):
            return ValueDescription("property", [value.fget, value.fset])
        if isinstance(value, cached_property):
            return ValueDescription("property", [value.func])
        if isinstance(value, FunctionType | type) or _wraps_a_function(value):
            return self.describe_definition(value)
        return None

    def _describe_unreadable(self, value: Any) -> ValueDescription:
        """Describe an object that can't be pickled, such as an open file, by its type alone.

        That leaves its state unread, which raises CannotIdentify if the mode allows no skipping.
        """
        if self.mode.must_read_all:
            raise CannotIdentify(f"the state of a {type(value).__name__} can't be read")
        self._found.is_complete = False
        return ValueDescription("unreadable", [type(value)])

    def _describe_function(self, function: FunctionType) -> ValueDescription:
        """Describe a function by its code, defaults, attributes and closure.

        If it is the project's, the globals that it reads are queued. A wrapper from a library's
        decorator is described only by its code and the function within.
        """
        module = function.__globals__.get("__name__", "")
        is_project_function = self._is_project(module)
        if not is_project_function and hasattr(function, "__wrapped__"):
            # A library's wrapper has only that library's internals in its closure.
            return ValueDescription("decorated", [function.__code__, function.__wrapped__])
        if is_project_function:
            self._queue_own_globals(function, module)
            self._queue_attributes_of_modules(function)
        parts = [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function) or None,  # any attributes that were set on the function
            *closure_of(function).values(),
        ]
        return ValueDescription(["function", module], parts)

    def _queue_own_globals(self, function: FunctionType, module: str) -> None:
        """Queue the globals that a function names in its own module, and note that module."""
        self._found.modules.add(module)
        for name in names_used(function.__code__).globals_read:
            if name in function.__globals__:
                self._found.globals_to_digest.append(((module, name), function.__globals__[name]))

    def _queue_attributes_of_modules(self, function: FunctionType) -> None:
        """Add what a function reads from other modules, as in `config.RATE`, to the queued globals.

        Each such module is noted in `Findings.modules`. A library's attribute is queued only if the
        project has patched it. If the function's body imports a module of the project, that module
        is imported now, so that its attributes can be read.
        """
        for used_module in modules_used(function, may_import=True):
            self._found.modules.add(used_module.__name__)
            is_project_module = self._is_project(used_module.__name__)
            for name, value in module_attributes_named(used_module, function).items():
                if is_project_module or is_patch(value, self._is_project):
                    self._found.globals_to_digest.append(((used_module.__name__, name), value))


def _no_certain_identity(value: object) -> CannotIdentify:
    """Build the error for an argument that may differ from another that looks the same."""
    return CannotIdentify(f"a {type(value).__name__} has no certain identity")


def _evenly_spaced_items(array: np.ndarray[Any, Any], rough_count: int) -> np.ndarray[Any, Any]:
    """Pick roughly `rough_count` items from all over an array, at equal distances."""
    step = array.size // rough_count
    if step % 2 == 0:  # an even step would read only every other column, or byte
        step += 1
    return array.flat[::step]


def _wraps_a_function(value: Any) -> bool:
    """Say whether a value is an object that a decorator has put around a function."""
    # Unlike `hasattr`, `dir` is not misled by a `__getattr__` that answers to any name.
    return "__wrapped__" in dir(value)
