"""Digests of values and of the code that they reach.

No fingerprint of a Python process is complete, so it only proposes which trials may be shared, and
the repeat confirms that. Arguments are read in full, and globals up to a limit.
"""

import dataclasses
import enum
import inspect
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pytest_claims.digest import sha
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.fingerprints.contents import content_digest
from pytest_claims.trials.fingerprints.function_caches import CACHED_FUNCTION, cached_properties
from pytest_claims.trials.fingerprints.live_objects import describe_live_object
from pytest_claims.trials.fingerprints.names import (
    GlobalName,
    closure_of,
    importable_name,
    is_written,
    modules_used,
    names_used,
)
from pytest_claims.trials.fingerprints.project import CannotIdentify

ATOMIC_TYPES = {type(None), bool, int, float, complex, str, range, type(...)}
MAX_VALUES = 50_000  # of one global, and of one array in it
_MAX_NOTED = 1000

# A value's own plain description, and the values that it holds.
Opened = tuple[object, Iterable[Any]]


class Fingerprint:
    """Digests values, and gathers in `context` every global of the project that they can read.

    The context is what tells two equal calls apart when a fixture has patched a constant or a
    helper between them.
    """

    def __init__(
        self, is_project: Callable[[str], bool], exact: bool, max_values: int = MAX_VALUES
    ) -> None:
        """`exact` reads all of every global, for when no repeat would notice what is missed."""
        self.context: dict[GlobalName, str] = {}
        self.reached: dict[GlobalName, Any] = {}  # the values that those are the digests of
        self.modules: set[str] = set()
        # The first few met on the way: names of files, and numbers that may be stored results.
        self.strings: set[str] = set()
        self.numbers: set[float] = set()
        # Met on the way, by their ids: cached functions and objects with cached properties, and
        # connections to SQLite, each with the global that holds it.
        self.caches: dict[int, Any] = {}
        self.connections: dict[int, tuple[Any, GlobalName | None]] = {}
        self.is_complete = True  # until a part of some value has been left unread
        self._is_project, self._exact = is_project, exact
        self._max_values = max_values
        self._place: GlobalName | None = None
        self._has_cached_properties: dict[type, bool] = {}
        self._pending: list[tuple[GlobalName, Any]] = []
        self._strict = self._read_paths = self._in_global = False

    def argument(self, value: Any, *, strict: bool, read_paths: bool) -> str:
        """`strict` refuses what has no certain identity: lambdas, closures, arbitrary objects."""
        self._strict, self._read_paths, self._in_global = strict, read_paths, False
        self._place = None
        return self._digest(("argument", [value]))

    def follow_globals(self) -> None:
        """Fill `context`, once the arguments have been given."""
        while self._pending:
            place, value = self._pending.pop()
            if place not in self.reached:
                self.reached[place] = value
                self.context[place] = self.entry(place, value)

    def entry(self, place: GlobalName, value: Any) -> str:
        """The digest of one global: a definition where it was defined, otherwise its value."""
        self._strict, self._read_paths, self._in_global = False, False, True
        self._place = place
        self.modules.add(place[0])
        try:
            at_home = callable(value) and importable_name(value) == place
            return self._digest(self._definition(value) if at_home else ("global", [value]))
        except CannotIdentify as error:
            raise CannotIdentify(f"it reads {'.'.join(place)}, and {error}") from None

    def opened(self, value: Any) -> Opened:
        """Opens one value as a part of a global is opened, and goes no deeper."""
        self._strict, self._read_paths, self._in_global = False, False, True
        return self._open(value)

    @property
    def _is_bounded(self) -> bool:
        return self._in_global and not self._exact

    def _digest(self, top: Opened) -> str:
        """Breadth first, and each object once, so depth and cycles cost nothing."""
        room = self._max_values if self._is_bounded else sys.maxsize
        description, waiting = [top[0]], deque(top[1])
        seen: dict[int, tuple[int, object]] = {}  # holds the objects, so that no id is used twice
        while waiting:
            value = waiting.popleft()
            if type(value) in ATOMIC_TYPES:
                self._note(value)
                description.append(value)
            elif id(value) in seen:
                description.append(["again", seen[id(value)][0]])
            else:
                # Whether two equal small tuples are one object depends on how code was loaded.
                if not (type(value) is tuple and len(value) < 99 and _is_flat(value)):
                    seen[id(value)] = (len(description), value)
                own, parts = self._open(value)
                taken = list(islice(parts, room))
                room -= len(taken)
                waiting += taken
                description.append([own, len(taken)])
        if room == 0:
            self.is_complete = False
        return sha(description)

    def _note(self, atom: object) -> None:
        if type(atom) is float and len(self.numbers) < _MAX_NOTED:
            self.numbers.add(atom)
        elif type(atom) is str and len(self.strings) < _MAX_NOTED and 2 < len(atom) < 260:
            self.strings.update([atom] if atom.isprintable() else [])

    def _open(self, value: Any) -> Opened:
        if type(value) not in (list, tuple, dict):
            self._note_holder(value)
            live = describe_live_object(value)
            if live and self._strict:
                raise CannotIdentify(f"a {type(value).__name__} has no certain identity")
            if live:
                return live
        return self._plain_data(value) or self._array(value) or self._other(value)

    def _note_holder(self, value: Any) -> None:
        """Notes a connection to SQLite, or an object of the project's with cached properties."""
        kind = type(value)
        sqlite = sys.modules.get("sqlite3")
        if sqlite and issubclass(kind, sqlite.Connection | sqlite.Cursor):
            connection = getattr(value, "connection", value)
            self.connections.setdefault(id(connection), (connection, self._place))
        if kind not in self._has_cached_properties:
            is_ours = self._is_project(str(kind.__module__))
            self._has_cached_properties[kind] = is_ours and bool(cached_properties(kind))
        if self._has_cached_properties[kind] and hasattr(value, "__dict__"):
            self.caches[id(value)] = value

    def _plain_data(self, value: Any) -> Opened | None:
        kind = type(value)
        if kind in (bytes, bytearray):
            return [kind.__name__, sha(bytes(value))], ()
        if kind in (list, tuple):
            return kind.__name__, value
        if kind is dict:
            return "dict", chain.from_iterable(value.items())
        if kind in (set, frozenset):
            return kind.__name__, sorted(value, key=_order_in_a_set)
        if kind is slice:
            return "slice", [value.start, value.stop, value.step]
        if kind is partial:
            return "partial", [value.func, value.args, value.keywords]
        if kind is MethodType:
            return "method", [value.__func__, value.__self__]
        if isinstance(value, Path):
            return ["path", content_digest(value) if self._read_paths else None], [str(value)]
        if isinstance(value, Placeholder):
            return "placeholder", [value.name, value.below, value.size]
        if isinstance(value, enum.Enum):
            return "enum", [kind, value.name, value.value]
        if callable(value) and (home := importable_name(value)):
            if self._is_project(home[0]) or (inspect.isclass(value) and self.members(value)):
                self._pending.append((home, value))
            return ["name", *home], ()
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return "namedtuple", [kind, tuple(value), getattr(value, "__dict__", None)]
        if dataclasses.is_dataclass(kind) and all(
            dataclasses.is_dataclass(base) or base.__module__ in ("abc", "typing")
            for base in kind.__mro__[:-1]
        ):
            # Fields hidden from repr and ==, slots, and attributes set later all count.
            return "dataclass", [kind, object.__getstate__(value)]
        estimator = getattr(sys.modules.get("sklearn.base"), "BaseEstimator", ())
        if kind in (Namespace, SimpleNamespace) or isinstance(value, estimator):
            return "attributes", [kind, vars(value)]
        return None

    def _array(self, value: Any) -> Opened | None:
        if isinstance(value, np.dtype):
            return ["dtype", repr(value)], ()
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind != "T":
            layout = [
                type(value).__name__,
                repr(value.dtype),
                value.shape,
                value.flags.f_contiguous,
            ]
            if value.dtype.hasobject or (value.dtype == float and value.size < _MAX_NOTED):
                return layout, (
                    item if value.dtype.hasobject else float(item) for item in value.flat
                )
            return [layout, self._content(np.asarray(value))], ()
        if (torch := sys.modules.get("torch")) is None:
            return None
        if isinstance(value, torch.dtype | torch.device):
            return ["torch", repr(value)], ()
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            with suppress(RuntimeError, TypeError):  # sparse, quantised and the like
                data = value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
                layout = [
                    value.dtype,
                    value.device,
                    value.shape,
                    value.stride(),
                    value.requires_grad,
                ]
                return [type(value).__name__, repr(layout), self._content(data)], ()
        return None

    def _content(self, array: np.ndarray[Any, Any]) -> str:
        if self._is_bounded and array.size > 20 * self._max_values:
            array = array.flat[:: array.size // self._max_values | 1]
            self.is_complete = False
        return sha(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _other(self, value: Any) -> Opened:
        if self._strict:
            if inspect.isroutine(value) or inspect.isclass(value):
                raise CannotIdentify(f"{value.__name__} is a lambda, a closure or defined locally")
            raise CannotIdentify(f"a {type(value).__name__} has no certain identity")
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return ["module", value.__name__], ()
        if isinstance(value, CodeType):
            shape = [value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_names]
            return ["code", sha(value.co_code + value.co_exceptiontable), shape], value.co_consts
        if isinstance(value, property):
            return "property", [value.fget, value.fset]
        if isinstance(value, cached_property):
            return "property", [value.func]
        if isinstance(value, FunctionType | type) or "__wrapped__" in dir(value):
            return self._definition(value)
        try:
            # What pickle would save. An iterator in it yields the items of a container.
            parts = value.__reduce_ex__(4)
        except Exception:
            if self._is_bounded:
                self.is_complete = False
                return "unreadable", [type(value)]
            raise CannotIdentify(f"the state of a {type(value).__name__} can't be read") from None
        if isinstance(parts, str):
            return ["global", parts], ()
        return "object", chain.from_iterable(p if isinstance(p, Iterator) else [p] for p in parts)

    def _definition(self, value: Any) -> Opened:
        if isinstance(value, type):
            members = chain.from_iterable(self.members(value).items())
            return ["class", value.__qualname__], [*value.__bases__, *members]
        if type(value) is CACHED_FUNCTION:
            self.caches[id(value)] = value
        if not isinstance(value, FunctionType):
            return "wrapper", [type(value), getattr(value, "__wrapped__", None)]
        module = value.__globals__.get("__name__", "")
        if self._is_project(module):
            self._follow(value, module)
        elif hasattr(value, "__wrapped__"):
            return "decorated", [value.__code__, value.__wrapped__]
        state = [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value) or None]
        return ["function", module], [*state, *closure_of(value).values()]

    def members(self, kind: type) -> dict[str, Any]:
        """What the project has put in a class: all that it wrote, or its patches to a library's."""
        if self._is_project(kind.__module__):
            return {name: m for name, m in vars(kind).items() if is_written(name, m)}
        return {
            name: member
            for name, member in vars(kind).items()
            if is_patch(member, self._is_project)
        }

    digest_argument = argument  # BRIDGE

    digest_global = entry  # BRIDGE

    project_members = members  # BRIDGE

    @property
    def global_digests(self) -> dict[GlobalName, str]:  # BRIDGE
        return self.context

    @property
    def global_values(self) -> dict[GlobalName, Any]:  # BRIDGE
        return self.reached

    def digest_value(self, value: Any) -> str:
        """Digest a value that is no global, by the same lenient rules as a global."""
        return self.entry(("", ""), value)

    def _follow(self, function: FunctionType, module: str) -> None:
        used, known = names_used(function.__code__), function.__globals__
        found = {name: known[name] for name in used.globals_read if name in known}
        self._pending += [((module, name), value) for name, value in found.items()]
        modules = modules_used(function, may_import=True)
        for holder in modules:
            ours = self._is_project(holder.__name__)
            for name in vars(holder).keys() & used.every:
                member = vars(holder)[name]
                if isinstance(member, ModuleType):
                    continue
                if ours or is_patch(member, self._is_project):
                    self._pending.append(((holder.__name__, name), member))
        self.modules |= {module, *(holder.__name__ for holder in modules)}


def is_patch(member: Any, is_project: Callable[[str], bool]) -> bool:
    """Whether a library's attribute has been replaced by the project's code or by a mock."""
    if isinstance(member, FunctionType):
        return is_project(member.__globals__.get("__name__", ""))
    return type(member).__module__ == "unittest.mock"


def _is_flat(values: Iterable[object]) -> bool:
    return all(type(value) in ATOMIC_TYPES for value in values)


def _order_in_a_set(value: Any) -> str:
    """Other objects keep the set's own order, which at worst gives equal sets two digests."""
    plain = _is_flat(value if type(value) is tuple else [value])
    return repr(value) if plain or isinstance(value, bytes | enum.Enum | Path) else ""


ATOMS = ATOMIC_TYPES  # BRIDGE
