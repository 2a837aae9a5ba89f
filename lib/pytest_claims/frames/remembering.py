"""Remembers what was worked out about a frame or a column, which many checks may ask for."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")


def once_for_each(function: Callable[[_Argument], _Result]) -> Callable[[_Argument], _Result]:
    """Cache a function of one argument, so that it runs only once for each object.

    Unlike `functools.cache`, this does not keep the argument alive. When a frame or a column is no
    longer used, its result is forgotten too.
    """
    results: WeakKeyDictionary[_Argument, _Result] = WeakKeyDictionary()

    @wraps(function)
    def cached(argument: _Argument) -> _Result:
        if argument not in results:
            results[argument] = function(argument)
        return results[argument]

    return cached
