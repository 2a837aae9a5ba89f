"""cloudpickle, changed so that what a module of the project holds stays that module's own.

Test files are never imported again. What they define travels by value, into stand-in modules.
"""

import functools
import importlib
import io
import marshal
import math
import pickle
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, cast

import cloudpickle

from pytest_claims.trials.fingerprints.names import GlobalName, home_of, look_up
from pytest_claims.trials.fingerprints.project import module_file
from pytest_claims.trials.patches.mocks import reduce_mock

MAX_BYTES_OF_A_GLOBAL = 16 * 2**20  # a larger one is taken from its module's import

_CACHED = type(functools.cache(len))
_LOCK, _REENTRANT_LOCK = type(threading.Lock()), type(threading.RLock())
_FUNCTION_STATE = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")


# A global, and the keys or attributes that lead from it to one of its parts.
Address = tuple[GlobalName, tuple[Any, ...]]


def parts_of(value: Any) -> Mapping[Any, Any]:
    if issubclass(type(value), dict):  # a mock with a spec would pass `isinstance`
        return cast(dict[Any, Any], value)
    if type(value) is list:
        return dict(enumerate(value[:1000]))
    with suppress(Exception):
        return dict(object.__getattribute__(value, "__dict__"))
    return {}


class TooLarge(Exception):
    """A pickle has grown beyond the limit that was set for it."""


class Pickling:
    """Pickles for one other process, in which the modules `by_value` can't be imported."""

    def __init__(
        self, by_value: Collection[str] = (), globals_: Mapping[int, Address] | None = None
    ):
        """`globals_` are the objects to send by name, each under its id."""
        self.by_value, self.globals = {*by_value, "__main__"}, globals_ or {}
        self.named: set[GlobalName] = set()  # the globals that hold those that have been sent
        self.patch_values: set[int] = set()  # the ids of what patches have put in place
        self.originals: dict[GlobalName, Any] = {}  # what those have replaced, if it needs its name

    @property
    def files_by_value(self) -> dict[str, str | None]:
        return {name: module_file(name) for name in self.by_value}

    def dumps(self, value: object, by_name: bool = True, max_bytes: float = math.inf) -> bytes:
        return self.dump_each([value], by_name, max_bytes)

    def dump_each(
        self, values: Iterable[object], by_name: bool = True, max_bytes: float = math.inf
    ) -> bytes:
        """Pickle values so that they can be read one by one, and still share their parts.

        After each come the functions and classes in it that travel by value.
        """
        buffer = _BoundedBuffer()
        buffer.room = max_bytes
        with ExitStack() as undo:
            for name in self.by_value - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            pickler = _Pickler(buffer, self, by_name)
            for value in values:
                pickler.dump(value)
                pickler.dump(dict(pickler.defined))
        return buffer.getvalue()

    def load_here(self, data: bytes, stand_ins: Mapping[str, ModuleType]) -> list[Any]:
        """Unpickle copies in the process that pickled them, where patches hide their originals."""
        return list(load_each(data, stand_ins, self.originals))


def load_each(
    data: bytes, stand_ins: Mapping[str, ModuleType], known: Mapping[GlobalName, Any] | None = None
) -> Iterator[Any]:
    """Yield the values of `Pickling.dump_each`. `known` are globals not to be looked up.

    What came by value is also put in its stand-in module, where a `Pool` will look for it.
    """
    stream = io.BytesIO(data)
    unpickler = _GlobalsUnpickler(stream, known or {})
    while stream.tell() < len(data):
        value = unpickler.load()
        for (module, name), definition in unpickler.load().items():
            setattr(stand_ins[module], name, definition)
        yield value


def stand_ins_for(files: Mapping[str, str | None]) -> dict[str, ModuleType]:
    """Make an empty module for each of these names, with its file if it has one."""
    modules = {name: ModuleType(name) for name in files}
    for name, file in files.items():
        if file:
            modules[name].__file__ = file
    return modules


class _BoundedBuffer(io.BytesIO):
    """Stops a pickle as soon as it is too large."""

    room = math.inf

    def write(self, data: Any) -> int:
        self.room -= memoryview(data).nbytes
        if self.room < 0:
            raise TooLarge("it is too large")
        return super().write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle would give each closure a private copy of the globals that it reads."""

    def __init__(self, file: io.BytesIO, pickling: Pickling, by_name: bool):
        super().__init__(file)
        self._pickling, self._by_value = pickling, pickling.by_value
        self._globals = pickling.globals if by_name else {}
        originals = pickling.originals.items() if by_name else ()
        self._originals = {id(original): place for place, original in originals}
        self._cells: dict[int, _ClosureCell] = {}
        self.defined: dict[GlobalName, Any] = {}

    def persistent_id(self, value: Any) -> Address | None:
        """After `from model import CONFIG`, both modules must still hold the one object."""
        if id(value) in self._originals:
            return self._originals[id(value)], ()
        if address := self._globals.get(id(value)):
            self._pickling.named.add(address[0])
        return address

    def reducer_override(self, value: Any) -> Any:
        special = reduce_mock(value) or _reduce_lock(value)
        if special:
            return special
        is_patch = id(value) in self._pickling.patch_values
        if is_patch and type(value) is ModuleType and value.__spec__ is None:  # a stub
            return ModuleType, (value.__name__,), dict(vars(value)), None, None, _set_all
        if isinstance(value, CodeType):  # cloudpickle would drop its file, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        home = home_of(value) if callable(value) else None
        is_patch_function = is_patch and isinstance(value, FunctionType)
        if is_patch_function and home != _place_of_source(value):
            home = None  # `functools.wraps` gave it the name under which the real one is found
        if home and home[0] in self._by_value and "." not in home[1]:
            self.defined[home] = value
        if isinstance(value, _CACHED) and (value.__module__ in self._by_value or not home):
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType) and not home:
            module = value.__globals__.get("__name__")
            is_real = getattr(sys.modules.get(module or ""), "__dict__", None) is value.__globals__
            if is_real and module not in self._by_value:
                cells = [
                    self._cells.setdefault(id(c), _ClosureCell(c)) for c in value.__closure__ or ()
                ]
                state = {name: getattr(value, name) for name in _FUNCTION_STATE} | vars(value)
                return _function, (value.__code__, module, cells), state, None, None, _set_all
        if is_patch_function and not home:
            return self._dynamic_function_reduce(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # cloudpickle tags a class, and in this process would unpickle it over the original.
            *given, tag, extra = reduced[1]
            return reduced[0], (*given, f"{tag}-copy", extra), *reduced[2:]
        return reduced


class _GlobalsUnpickler(pickle.Unpickler):
    """Looks up the globals that were sent by name."""

    def __init__(self, file: io.BytesIO, known: Mapping[GlobalName, Any]) -> None:
        super().__init__(file)
        self._known = known

    def persistent_load(self, address: Address) -> Any:
        if address[0] in self._known:
            return self._known[address[0]]
        importlib.import_module(address[0][0])
        return functools.reduce(lambda at, key: parts_of(at)[key], address[1], look_up(address[0]))


class _ClosureCell:
    """Unpickles as a cell, so that two closures which share a variable still do."""

    def __init__(self, cell: CellType) -> None:
        self._cell = cell

    def __reduce__(self) -> tuple[Any, ...]:
        state = {}
        with suppress(ValueError):  # not yet assigned
            state["cell_contents"] = self._cell.cell_contents
        return _empty_cell, (), state, None, None, _set_all


def _place_of_source(function: FunctionType) -> GlobalName:
    return function.__globals__.get("__name__", ""), function.__code__.co_qualname


def _reduce_lock(value: Any) -> tuple[Any, ...] | None:
    """A free lock becomes a new one, as in a fork. Waiting for our threads would never end."""
    kind = type(value)
    if kind is threading.Condition:  # as inside a queue or an event
        raise pickle.PicklingError("it waits for threads that only the claim's process has")
    if kind in (threading.Semaphore, threading.BoundedSemaphore):
        return kind, (value._value,)
    if kind not in (_LOCK, _REENTRANT_LOCK):
        return None
    if not value.acquire(blocking=False):
        raise pickle.PicklingError("it holds a lock that is taken")
    value.release()
    return _new_lock, (kind is _REENTRANT_LOCK,)


def _new_lock(is_reentrant: bool) -> object:
    return threading.RLock() if is_reentrant else threading.Lock()


def _empty_cell() -> CellType:
    return CellType()


def _function(code: CodeType, module: str, cells: list[CellType]) -> FunctionType:
    return FunctionType(code, vars(importlib.import_module(module)), closure=tuple(cells))


def _set_all(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
