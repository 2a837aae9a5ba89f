"""cloudpickle, changed so that a lambda or a closure keeps to the globals of its own module."""

import functools
import importlib
import io
import math
import pickle
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from types import CellType, CodeType, FunctionType
from typing import Any

import cloudpickle

from pytest_claims.trials.identity.names import home_of

MOST_BYTES_OF_A_GLOBAL = 16 * 2**20  # a larger one is taken from its module's import

_CACHED = type(functools.cache(len))
_FUNCTION_STATE = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")


class TooLarge(Exception):
    """A pickle has grown beyond the limit that was set for it."""


def dumps(
    value: object,
    by_value: Collection[str] = (),
    originals: Mapping[int, bytes] | None = None,
    most_bytes: float = math.inf,
) -> bytes:
    """What the modules `by_value` define is sent along, as that of `__main__` always is.

    `originals` are pickles to send in the place of some objects, by the objects' ids.
    """
    buffer = _BoundedBuffer()
    buffer.room = most_bytes
    with ExitStack() as undo:
        for name in set(by_value) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        _Pickler(buffer, {*by_value, "__main__"}, originals or {}).dump(value)
    return buffer.getvalue()


class _BoundedBuffer(io.BytesIO):
    """Stops a pickle as soon as it is too large."""

    room = math.inf

    def write(self, data: Any) -> int:
        self.room -= memoryview(data).nbytes
        if self.room < 0:
            raise TooLarge
        return super().write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle would give each closure a private copy of the globals that it reads."""

    def __init__(self, file: io.BytesIO, by_value: set[str], originals: Mapping[int, bytes]):
        super().__init__(file)
        self._by_value, self._originals = by_value, originals
        self._cells: dict[int, _Cell] = {}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._originals:
            return pickle.loads, (self._originals[id(value)],)
        if isinstance(value, _CACHED) and (
            value.__module__ in self._by_value or not home_of(value)
        ):
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType) and not home_of(value):
            module = value.__globals__.get("__name__")
            is_real = getattr(sys.modules.get(module or ""), "__dict__", None) is value.__globals__
            if is_real and module not in self._by_value:
                cells = [self._cells.setdefault(id(c), _Cell(c)) for c in value.__closure__ or ()]
                state = {name: getattr(value, name) for name in _FUNCTION_STATE} | vars(value)
                return _function, (value.__code__, module, cells), state, None, None, _set_all
        return super().reducer_override(value)


class _Cell:
    """Unpickles as a cell, so that two closures which share a variable still do."""

    def __init__(self, cell: CellType) -> None:
        self._cell = cell

    def __reduce__(self) -> tuple[Any, ...]:
        state = {}
        with suppress(ValueError):  # not yet assigned
            state["cell_contents"] = self._cell.cell_contents
        return _empty_cell, (), state, None, None, _set_all


def _empty_cell() -> CellType:
    return CellType()


def _function(code: CodeType, module: str, cells: list[CellType]) -> FunctionType:
    return FunctionType(code, vars(importlib.import_module(module)), closure=tuple(cells))


def _set_all(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
