"""Reads what a `functools` cache holds, so that a key or a snapshot can cover it.

`functools` offers no way to list a cache's entries. The garbage collector can list what the cache
refers to, though, and the entries are among that. Its order is CPython's own affair, so what is
found is checked against the cache's count, and a cache that does not fit is reported as unreadable.
"""

import gc
from functools import cache, cached_property
from typing import Any

from pytest_claims.trials.fingerprints.project import CannotIdentify

CACHED_FUNCTION = type(cache(len))  # the class of what `cache` and `lru_cache` return

_UNREADABLE = "what a functools cache holds can't be read"


def cached_results(function: Any) -> dict[Any, Any]:
    """Return the results that a cached function holds, by the cache's key for their arguments.

    Raises CannotIdentify if CPython does not lay the cache out as expected.
    """
    info = function.cache_info()
    if info.currsize == 0:
        return {}
    referents = gc.get_referents(function)
    lookup = _lookup_dict(function, referents, size=info.currsize)
    if info.maxsize is None:  # A cache without a limit keeps the results right in that dict.
        return dict(lookup)
    return _results_of_bounded_cache(referents, lookup)


def _lookup_dict(function: Any, referents: list[Any], size: int) -> dict[Any, Any]:
    """Pick the dict in which a cached function looks up its keys, among all that it refers to."""
    dicts = [value for value in referents if type(value) is dict and value is not vars(function)]
    # The cached results may be dicts too, but CPython lists those before the one that is wanted.
    if not dicts or len(dicts[-1]) != size:
        raise CannotIdentify(_UNREADABLE)
    return dicts[-1]


def _results_of_bounded_cache(referents: list[Any], lookup: dict[Any, Any]) -> dict[Any, Any]:
    """Return the results by key for a cache with a `maxsize`, whose `lookup` has only the keys."""
    # The referents begin with three for each entry: [a type, key 1, result 1, a type, key 2, ...].
    of_entries = referents[: 3 * len(lookup)]
    keys = of_entries[1::3]
    results = of_entries[2::3]
    are_the_expected_keys = set(map(id, keys)) == set(map(id, lookup))
    if not are_the_expected_keys:
        raise CannotIdentify(_UNREADABLE)
    return dict(zip(keys, results, strict=True))


def filled_properties(value: Any) -> dict[str, Any]:
    """Return the values that an object's `cached_property` attributes have computed, by name."""
    attributes = vars(value)
    names = cached_properties(type(value))
    return {name: attributes[name] for name in names if name in attributes}


def cached_properties(kind: type) -> list[str]:
    """Name the `cached_property` attributes of a class, with the inherited ones."""
    names = []
    classes_below_object = kind.__mro__[:-1]
    for base in classes_below_object:
        names += [name for name, member in vars(base).items() if type(member) is cached_property]
    return names
