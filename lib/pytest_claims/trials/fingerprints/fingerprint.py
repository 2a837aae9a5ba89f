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

import enum
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain, islice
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
    describe_torch_value,
)
from pytest_claims.trials.fingerprints.function_caches import CACHED_FUNCTION, cached_properties
from pytest_claims.trials.fingerprints.live_objects import describe_live_object
from pytest_claims.trials.fingerprints.names import (
    GlobalName,
    closure_of,
    importable_name,
    is_written_by_author,
    module_attributes_named,
    modules_used,
    names_used,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify

# The types whose values hold no others, and are spelt out in full by their `repr`.
ATOMIC_TYPES = {type(None), bool, int, float, complex, str, range, type(...)}

# The limits below are judgements. Each trades the time of every check against what is noticed.
MAX_VALUES = 50_000  # the values that are read of one global
_ARRAY_ITEMS_PER_VALUE = 20  # an array's items are much cheaper to read than Python's objects
_MAX_CONSTANTS_NOTED = 1000  # of strings, and of floats
_FILE_NAME_LENGTHS = range(3, 260)  # from "a.b" to the longest path on Windows
_SMALL_TUPLE_LENGTH = 99


class _ReadingMode(NamedTuple):
    """How a fingerprint reads one value. An argument is read differently from a global."""

    is_strict: bool  # a lambda, a closure or an arbitrary object raises CannotIdentify
    reads_paths: bool  # a `Path` counts with the content of its files
    may_read_in_part: bool  # what is too large or unreadable may be skipped


class Fingerprint:
    """Digests values, and collects the globals of the project that those values can read.

    Call `digest_argument` for a function and for each of its arguments, and then
    `digest_reached_globals`. The attributes add up over all the calls.

    Attributes
    ----------
    global_digests, global_values
        The digest and the value of each global that was reached.
    modules
        The names of the modules that were reached.
    strings
        The first strings that were met and that may be the names of files.
    floats
        The first floats that were met. A result that equals one may have been typed in by hand.
    caches
        The cached functions, and the objects with cached properties, by their ids.
    connections
        For each open connection to SQLite, by its id: the connection, and the name of the global
        in which it was first met, or None if that was no global.
    is_complete
        False once a part of some value has been left unread.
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
        self.modules: set[str] = set()
        self.strings: set[str] = set()
        self.floats: set[float] = set()
        self.caches: dict[int, Any] = {}
        self.connections: dict[int, tuple[Any, GlobalName | None]] = {}
        self.is_complete = True

        self._is_project = is_project
        self._max_values = max_values
        self._queued_globals: list[tuple[GlobalName, Any]] = []
        self._has_cached_properties: dict[type, bool] = {}

        # The author never chose a global as an argument, so globals are read leniently.
        self._mode_for_globals = _ReadingMode(
            is_strict=False, reads_paths=False, may_read_in_part=not exact
        )
        # These two are about the value that is being read. A method sets them as it starts on one.
        self._mode = self._mode_for_globals
        self._current_global: GlobalName | None = None

    def digest_argument(self, value: Any, *, strict: bool, read_paths: bool) -> str:
        """Digest an experiment's function or one of its arguments, in full.

        The project's functions and classes in it are queued for `digest_reached_globals`.

        With `strict`, a lambda, a closure or an arbitrary object raises CannotIdentify, since two
        of those may look alike and still differ. With `read_paths`, a `Path` counts with the
        content of its files.
        """
        self._mode = _ReadingMode(is_strict=strict, reads_paths=read_paths, may_read_in_part=False)
        self._current_global = None
        return self._digest(ValueDescription("argument", [value]))

    def digest_reached_globals(self) -> dict[GlobalName, str]:
        """Digest every global that the values so far can reach, and return `global_digests`."""
        while self._queued_globals:
            name, value = self._queued_globals.pop()
            if name not in self.global_values:
                self.global_values[name] = value
                self.global_digests[name] = self.digest_global(name, value)
        return self.global_digests

    def digest_global(self, name: GlobalName, value: Any) -> str:
        """Digest the value of one global.

        A function or a class counts with its code under the name where it was defined. Under any
        other name, as after `from helpers import train`, it counts only as a reference to
        `helpers.train`, which is queued as a global in turn. The global's module joins `modules`.
        """
        self._start_reading_global(name)
        module, _ = name
        self.modules.add(module)
        try:
            if callable(value) and importable_name(value) == name:
                return self._digest(self._describe_definition(value))
            return self._digest(ValueDescription("global", [value]))
        except CannotIdentify as error:
            raise CannotIdentify(f"it reads {'.'.join(name)}, and {error}") from None

    def digest_value(self, value: Any) -> str:
        """Digest a value that is no global, by the same rules as if a global held it."""
        self._start_reading_global(None)
        return self._digest(ValueDescription("global", [value]))

    def describe(self, value: Any) -> ValueDescription:
        """Take one object apart as `digest_value` would, and go no deeper."""
        self._start_reading_global(None)
        return self._describe(value)

    def project_members(self, kind: type) -> dict[str, Any]:
        """Return, by name, the members of a class that come from the project.

        In a class of the project, these are all that its author has written. In a library's class,
        they are the members that the project has patched.
        """
        members = vars(kind).items()
        if self._is_project(kind.__module__):
            return {name: member for name, member in members if is_written_by_author(name, member)}
        return {name: member for name, member in members if is_patch(member, self._is_project)}

    def _start_reading_global(self, name: GlobalName | None) -> None:
        """Prepare to read the global of this name, or with None a value that is read like one."""
        self._mode = self._mode_for_globals
        self._current_global = name

    def _digest(self, root: ValueDescription) -> str:
        """Digest a description, with those of all the values within it.

        A description has a `summary` in plain values, and `parts`, which are the values that the
        object holds. The parts are described in turn, and the list of all summaries is digested.

        The walk is breadth first, so that deep nesting does no harm. Once the limit on values is
        used up, further parts are dropped and `is_complete` is False.
        """
        values_left = self._max_values if self._mode.may_read_in_part else sys.maxsize
        summaries = [root.summary]
        waiting = deque(root.parts)
        # For each object that has been described, the position of its summary in `summaries`.
        position_by_id: dict[int, int] = {}
        kept_alive = []  # holds each object with a noted id, or Python could reuse that id
        while waiting:
            value = waiting.popleft()
            if type(value) in ATOMIC_TYPES:
                self._note_constant(value)
                summaries.append(value)
            elif id(value) in position_by_id:  # described already, so a cycle ends here
                summaries.append(["again", position_by_id[id(value)]])
            else:
                # A small tuple is described anew each time. Python may or may not merge equal
                # constants into one object, and the digest must not depend on that.
                if not _is_small_flat_tuple(value):
                    position_by_id[id(value)] = len(summaries)
                    kept_alive.append(value)
                description = self._describe(value)
                parts = list(islice(description.parts, values_left))
                values_left -= len(parts)
                waiting += parts
                summaries.append([description.summary, len(parts)])
        if values_left == 0:
            self.is_complete = False
        return sha(summaries)

    def _note_constant(self, value: object) -> None:
        """Add a float to `floats`, or a possible file name to `strings`, until the set is full."""
        if type(value) is float and len(self.floats) < _MAX_CONSTANTS_NOTED:
            self.floats.add(value)
        elif type(value) is str and len(self.strings) < _MAX_CONSTANTS_NOTED:
            may_name_a_file = len(value) in _FILE_NAME_LENGTHS and value.isprintable()
            if may_name_a_file:
                self.strings.add(value)

    def _note_connection(self, value: Any) -> None:
        """Add a connection to SQLite, or the connection of a cursor, to `connections`."""
        sqlite = sys.modules.get("sqlite3")
        if sqlite and issubclass(type(value), sqlite.Connection | sqlite.Cursor):
            connection = getattr(value, "connection", value)
            self.connections.setdefault(id(connection), (connection, self._current_global))

    def _note_cached_properties(self, value: Any) -> None:
        """Add an object to `caches` if its class is the project's and has cached properties."""
        kind = type(value)
        if kind not in self._has_cached_properties:
            is_project_class = self._is_project(str(kind.__module__))
            self._has_cached_properties[kind] = is_project_class and bool(cached_properties(kind))
        if self._has_cached_properties[kind] and hasattr(value, "__dict__"):
            self.caches[id(value)] = value

    def _describe(self, value: Any) -> ValueDescription:
        """Take one object apart, by the first rule that knows its kind. The others return None.

        On the way, this notes the object in `connections` or `caches` if it belongs there. The
        first rule is for a live object: a mock, a logger, a lock or the like. Its inner state is
        ignored, so a strict digest refuses it.
        """
        if type(value) not in (list, tuple, dict):  # the commonest values skip these tests
            self._note_connection(value)
            self._note_cached_properties(value)
            live_object = describe_live_object(value)
            if live_object is not None:
                if self._mode.is_strict:
                    raise _no_certain_identity(value)
                return live_object
        return (
            describe_builtin(value)
            or _describe_set(value)
            or self._describe_by_name(value)
            or describe_by_fields(value)
            or describe_numpy_value(value, self._digest_array)
            or describe_torch_value(value, self._digest_array)
            or self._describe_other(value)
        )

    def _describe_by_name(self, value: Any) -> ValueDescription | None:
        """Describe a path, a placeholder, an enum's member or an importable callable, else None."""
        if isinstance(value, Path):
            content = content_digest(value) if self._mode.reads_paths else None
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
            self._queued_globals.append((name, value))
        return ValueDescription(["name", module, name_in_module])

    def _is_patched_class(self, library_value: Any) -> bool:
        """Say whether a library's value is a class in which the project has replaced a member."""
        return inspect.isclass(library_value) and bool(self.project_members(library_value))

    def _digest_array(self, array: np.ndarray[Any, Any]) -> str:
        """Digest the bytes of an array.

        Of a large array in a global, only evenly spaced items are read, and `is_complete` is False.
        """
        if self._mode.may_read_in_part and array.size > _ARRAY_ITEMS_PER_VALUE * self._max_values:
            step = array.size // self._max_values
            if step % 2 == 0:  # an even step would read only every other column, or byte
                step += 1
            array = array.flat[::step]
            self.is_complete = False
        raw_bytes = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return sha(raw_bytes.data)

    def _describe_other(self, value: Any) -> ValueDescription:
        """Describe any other value: a module, code that can't be imported, or an arbitrary object.

        Such a value may hold more than can be seen, so a strict digest refuses it. Otherwise a
        module counts by its name, code by its bytecode, and an object by what pickle would save.
        """
        if self._mode.is_strict:
            if inspect.isroutine(value) or inspect.isclass(value):
                raise CannotIdentify(f"{value.__name__} is a lambda, a closure or defined locally")
            raise _no_certain_identity(value)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return ValueDescription(["module", value.__name__])
        if isinstance(value, CodeType):
            return describe_bytecode(value)
        if isinstance(value, property):
            return ValueDescription("property", [value.fget, value.fset])
        if isinstance(value, cached_property):
            return ValueDescription("property", [value.func])
        # The last test finds an object that a decorator has put around a function. Unlike
        # `hasattr`, `dir` is not misled by a `__getattr__` that answers to any name.
        if isinstance(value, FunctionType | type) or "__wrapped__" in dir(value):
            return self._describe_definition(value)
        return describe_by_pickling(value) or self._describe_unreadable(value)

    def _describe_unreadable(self, value: Any) -> ValueDescription:
        """Describe an object such as an open file by its type alone, and set `is_complete` False.

        If the value has to be read in full, this raises CannotIdentify instead.
        """
        if not self._mode.may_read_in_part:
            raise CannotIdentify(f"the state of a {type(value).__name__} can't be read")
        self.is_complete = False
        return ValueDescription("unreadable", [type(value)])

    def _describe_definition(self, value: Any) -> ValueDescription:
        """Describe a class, a function, or an object that wraps a function, by its code.

        A function that is wrapped by `functools.cache` or `lru_cache` is also noted in `caches`.
        """
        if isinstance(value, type):
            names_and_members = chain.from_iterable(self.project_members(value).items())
            parts = [*value.__bases__, *names_and_members]
            return ValueDescription(["class", value.__qualname__], parts)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if type(value) is CACHED_FUNCTION:
            self.caches[id(value)] = value
        return ValueDescription("wrapper", [type(value), getattr(value, "__wrapped__", None)])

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
        self.modules.add(module)
        for name in names_used(function.__code__).globals_read:
            if name in function.__globals__:
                self._queued_globals.append(((module, name), function.__globals__[name]))

    def _queue_attributes_of_modules(self, function: FunctionType) -> None:
        """Queue what a function reads from other modules, such as `config.RATE`, and note those.

        A library's attribute counts only if it is a patch. If the function's body has an `import`
        of a module of the project, that module is imported now, so that it can be read.
        """
        for used_module in modules_used(function, may_import=True):
            self.modules.add(used_module.__name__)
            is_project_module = self._is_project(used_module.__name__)
            for name, value in module_attributes_named(used_module, function).items():
                if is_project_module or is_patch(value, self._is_project):
                    self._queued_globals.append(((used_module.__name__, name), value))


def is_patch(member: Any, is_project: Callable[[str], bool]) -> bool:
    """Say whether an attribute of a library is the project's function or a mock, and so a patch."""
    if isinstance(member, FunctionType):
        return is_project(member.__globals__.get("__name__", ""))
    return type(member).__module__ == "unittest.mock"


def _no_certain_identity(value: object) -> CannotIdentify:
    """Build the error for an argument that may differ from another that looks the same."""
    return CannotIdentify(f"a {type(value).__name__} has no certain identity")


def _are_all_atomic(values: Iterable[object]) -> bool:
    return all(type(value) in ATOMIC_TYPES for value in values)


def _is_small_flat_tuple(value: object) -> bool:
    """Say whether this is a short tuple of atomic values, as a constant in the code may be."""
    return type(value) is tuple and len(value) < _SMALL_TUPLE_LENGTH and _are_all_atomic(value)


def _describe_set(value: Any) -> ValueDescription | None:
    """Describe a set with its items sorted, since each process has another order of its own."""
    if type(value) not in (set, frozenset):
        return None
    return ValueDescription(type(value).__name__, sorted(value, key=_sort_key_in_set))


def _sort_key_in_set(item: Any) -> str:
    """Return the text to sort a set's item by: its `repr`, if that is the same in every process.

    All other items get the same key, the empty text, so sorting leaves them in the set's own order.
    At worst, that gives two equal sets two digests.
    """
    if type(item) in ATOMIC_TYPES or isinstance(item, bytes | enum.Enum | Path):
        return repr(item)
    if type(item) is tuple and _are_all_atomic(item):
        return repr(item)
    return ""
