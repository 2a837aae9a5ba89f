"""Reads what a `functools` cache holds.

`functools` offers no way to list a cache's entries. The garbage collector can list what the cache
refers to, though, and the entries are among that. Its order is CPython's own affair, so what is
found is checked against the cache's count, and a cache that does not fit is reported as unreadable.
"""

import gc
from functools import cache, cached_property
from typing import Any

from pytest_claims.trials.fingerprints.project import CannotIdentify

CACHED_FUNCTION = type(cache(len))


def entries_of(function: Any) -> dict[Any, Any]:
    """Gives the results that a cached function holds, by the cache's key for their arguments."""
    info = function.cache_info()
    if info.currsize == 0:
        return {}
    referents = gc.get_referents(function)
    tables = [each for each in referents if type(each) is dict and each is not vars(function)]
    # The results of a bounded cache come first, and may be dicts themselves.
    if not tables or len(tables[-1]) != info.currsize:
        raise CannotIdentify("what a functools cache holds can't be read")
    table = tables[-1]
    if info.maxsize is None:
        return dict(table)

    # A bounded cache refers to its own type, and then to a key, a result and a type for each entry.
    keys = referents[1::3][: len(table)]
    results = referents[2::3][: len(table)]
    if set(map(id, keys)) != set(map(id, table)):
        raise CannotIdentify("what a functools cache holds can't be read")
    return dict(zip(keys, results, strict=True))


def filled_properties(value: Any) -> dict[str, Any]:
    """Gives the values that an object's `cached_property` attributes have computed, by name."""
    attributes = vars(value)
    names = cached_properties(type(value))
    return {name: attributes[name] for name in names if name in attributes}


def cached_properties(kind: type) -> list[str]:
    return [
        name
        for base in kind.__mro__[:-1]
        for name, member in vars(base).items()
        if type(member) is cached_property
    ]
