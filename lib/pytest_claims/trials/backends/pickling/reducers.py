"""Telling pickle how to rebuild the values that it can't send, or would send wrongly.

Each `reduce_...` function returns what a `__reduce__` method would: a function that the other
process calls to make the value, the arguments for it, and perhaps a state to set afterwards.
"""

import functools
import importlib
import marshal
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

Reduction = tuple[Any, ...]

_LOCK_CLASS = type(threading.Lock())
_REENTRANT_LOCK_CLASS = type(threading.RLock())
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")


def _reduction_with_attributes(
    make: Callable[..., Any], arguments: tuple[Any, ...], attributes: dict[str, Any]
) -> Reduction:
    """Return the reduction that calls `make(*arguments)`, and sets attributes on the result.

    The attributes are unpickled after the object has been made, so they may refer back to it.
    """
    list_items = dict_items = None  # The object is neither a list nor a dict.
    # pickle makes the object, and then calls `_set_attributes(the_object, attributes)`.
    return make, arguments, attributes, list_items, dict_items, _set_attributes


def _set_attributes(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def reduce_lock(value: Any) -> Reduction | None:
    """Send a lock that is free, or a semaphore, as a new one. Return None for any other value.

    Raise `PicklingError` for a lock that is taken and for a `Condition`. The thread that would
    release the lock or notify the condition exists only in this process, so the other process would
    wait on its copy for ever.
    """
    cls = type(value)
    if cls is threading.Condition:  # A queue and an event each hold one.
        raise pickle.PicklingError("it waits for threads that only the claim's process has")
    if cls in (threading.Semaphore, threading.BoundedSemaphore):
        return cls, (value._value,)  # The new semaphore starts at the current count.
    if cls in (_LOCK_CLASS, _REENTRANT_LOCK_CLASS):
        _require_free(value)
        is_reentrant = cls is _REENTRANT_LOCK_CLASS
        return _new_lock, (is_reentrant,)
    return None


def _require_free(lock: Any) -> None:
    """Raise `PicklingError` unless this thread could take the lock at once."""
    if not lock.acquire(blocking=False):
        raise pickle.PicklingError("it holds a lock that is taken")
    lock.release()


def _new_lock(is_reentrant: bool) -> object:
    return threading.RLock() if is_reentrant else threading.Lock()


def reduce_stub_module(module: ModuleType) -> Reduction:
    """Send a module that a test has made by hand, and that can't be imported, with its content."""
    return _reduction_with_attributes(ModuleType, (module.__name__,), dict(vars(module)))


def reduce_code(code: CodeType) -> Reduction:
    """Send a code object whole. cloudpickle would drop its file name, which tracebacks need."""
    return marshal.loads, (marshal.dumps(code),)


def reduce_cached_function(cached: Any) -> Reduction:
    """Send a function under `functools.lru_cache` as that function under a new, empty cache."""
    return _with_new_cache, (cached.__wrapped__, cached.cache_parameters())


def _with_new_cache(function: Callable[..., Any], cache_parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**cache_parameters)(function)


class SentCell:
    """Stands for a closure's variable in a pickle, and unpickles as a cell with the same content.

    Two closures that share a variable are given the same `SentCell`, and so still share it.
    """

    def __init__(self, cell: CellType) -> None:
        self._cell = cell

    def __reduce__(self) -> Reduction:
        attributes = {}
        with suppress(ValueError):  # The variable has not been assigned yet.
            attributes["cell_contents"] = self._cell.cell_contents
        return _reduction_with_attributes(_empty_cell, (), attributes)


def _empty_cell() -> CellType:
    """Make a cell. A pickle can't call `CellType` itself, which has no importable name."""
    return CellType()


def reduce_function_in_module(
    function: FunctionType, module: str, cells: list[SentCell]
) -> Reduction:
    """Send a function as its code, to run with the globals that the other process has in `module`.

    cloudpickle would give it a private copy of the globals that it reads. `cells` is its closure.
    """
    attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
    attributes |= vars(function)
    return _reduction_with_attributes(
        _function_in_module, (function.__code__, module, cells), attributes
    )


def _function_in_module(code: CodeType, module: str, cells: list[CellType]) -> FunctionType:
    """Make a function whose globals are those of a module, which is imported if need be."""
    module_globals = vars(importlib.import_module(module))
    return FunctionType(code, module_globals, closure=tuple(cells))


def as_separate_class(reduction: Reduction) -> Reduction:
    """Change cloudpickle's reduction of a class so that unpickling never touches the original.

    A pickle is sometimes loaded in the process that has made it. cloudpickle would then recognise
    the class by its *tracking id*, and overwrite its members with copies. So the id is changed.
    """
    make_class, arguments, *rest_of_reduction = reduction
    # cloudpickle calls `make_class(..., tracking_id, extra)`, for a plain class and for an enum.
    *earlier_arguments, tracking_id, extra = arguments
    new_arguments = (*earlier_arguments, f"{tracking_id}-copy", extra)
    return make_class, new_arguments, *rest_of_reduction
