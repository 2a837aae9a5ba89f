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
        How many of the values within it are read. With a limit, an unreadable part such as an open
        file is skipped too. With None, all is read, and such a part raises CannotIdentify.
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
        """Take one object apart, by the first rule that knows its kind. The others return None."""
        if type(value) not in (list, tuple, dict):  # a short cut for the commonest values
            self._found.note_if_connection(value, self.mode.global_name)
            self._found.note_if_it_caches_properties(value)
            description = self._describe_live_object(value)
            if description is not None:
                return description
        return (
            describe_builtin(value)
            or describe_set(value)
            or self._describe_by_name(value)
            or describe_by_fields(value)
            or describe_numpy_value(value, self._digest_array)
            or describe_torch_value(value, self._digest_array)
            or self._describe_other(value)
        )

    def describe_definition(self, value: Any) -> ValueDescription:
        """Describe a class, a function, or an object that wraps a function, by its code.

        A function that is wrapped by `functools.cache` or `lru_cache` is also noted in `caches`.
        """
        if isinstance(value, type):
            names_and_members = chain.from_iterable(
                project_members(value, self._is_project).items()
            )
            parts = [*value.__bases__, *names_and_members]
            return ValueDescription(["class", value.__qualname__], parts)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if type(value) is CACHED_FUNCTION:
            self._found.caches[id(value)] = value
        return ValueDescription("wrapper", [type(value), getattr(value, "__wrapped__", None)])

    def _describe_live_object(self, value: Any) -> ValueDescription | None:
        """Describe a mock, a logger, a lock or the like, and return None for any other value.

        The description ignores such an object's inner state, so a strict reading refuses it.
        """
        description = describe_live_object(value)
        if description is not None and self.mode.is_strict:
            raise _no_certain_identity(value)
        return description

    def _describe_by_name(self, value: Any) -> ValueDescription | None:
        """Describe a path, a placeholder, an enum's member or an importable callable, else None."""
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

        If the project has written or patched it, it is also queued, so that its code is digested.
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
        """Digest the bytes of an array, or of a sample of its items if it is over the limit."""
        max_values = self.mode.max_values
        if max_values is not None and array.size > _ARRAY_ITEMS_PER_VALUE * max_values:
            array = _evenly_spaced_items(array, about=max_values)
            self._found.is_complete = False
        raw_bytes = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return sha(raw_bytes.data)

    def _describe_other(self, value: Any) -> ValueDescription:
        """Describe any other value: a module, code that can't be imported, or an arbitrary object.

        Such a value may hold more than can be seen, so a strict reading refuses it.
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
        """Describe an object such as an open file by its type alone, unless all must be read."""
        if self.mode.max_values is None:
            raise CannotIdentify(f"the state of a {type(value).__name__} can't be read")
        self._found.is_complete = False
        return ValueDescription("unreadable", [type(value)])

    def _describe_function(self, function: FunctionType) -> ValueDescription:
        """Describe a function by its code, defaults, attributes and closure.

        If it is the project's, the globals that it reads are queued. A wrapper from a library's
        decorator is described only by its code and the function within.
        """
        module = function.__globals__.get("__name__", "")
        if self._is_project(module):
            self._queue_own_globals(function, module)
            self._queue_attributes_of_modules(function)
        elif hasattr(function, "__wrapped__"):
            # The wrapper's closure holds only the library's internals, so it is left out.
            return ValueDescription("decorated", [function.__code__, function.__wrapped__])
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
        """Queue what a function reads from other modules, such as `config.RATE`, and note those.

        A library's attribute counts only if it is a patch. If the function's body has an `import`
        of a module of the project, that module is imported now, so that it can be read.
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


def _evenly_spaced_items(array: np.ndarray[Any, Any], about: int) -> np.ndarray[Any, Any]:
    """Pick about so many items of an array, at equal distances."""
    step = array.size // about
    if step % 2 == 0:  # an even step would read only every other column, or byte
        step += 1
    return array.flat[::step]


def _wraps_a_function(value: Any) -> bool:
    """Say whether a value is an object that a decorator has put around a function."""
    # Unlike `hasattr`, `dir` is not misled by a `__getattr__` that answers to any name.
    return "__wrapped__" in dir(value)
