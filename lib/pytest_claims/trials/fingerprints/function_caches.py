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
    """Return the results that a function under `@cache` or `@lru_cache` holds at present.

    After `square(3)` and `square(4)`, that is `{3: 9, 4: 16}`. The keys are the cache's own, which
    it makes from the arguments. Raises CannotIdentify if CPython does not lay the cache out as
    expected.
    """
    info = function.cache_info()
    if info.currsize == 0:
        return {}
    referents = gc.get_referents(function)  # all the objects that the cache refers to directly
    dict_of_keys = _find_dict_of_keys(function, referents, size=info.currsize)
    if info.maxsize is None:  # A cache without a limit keeps the results right in that dict.
        return dict(dict_of_keys)
    return _results_of_bounded_cache(referents, dict_of_keys)


def _find_dict_of_keys(function: Any, referents: list[Any], size: int) -> dict[Any, Any]:
    """Find, among a cache's referents, the dict that has a key for each of `size` entries."""
    dicts = [value for value in referents if type(value) is dict and value is not vars(function)]
    # The cached results may be dicts too, but CPython lists those before the one that is wanted.
    if not dicts or len(dicts[-1]) != size:
        raise CannotIdentify(_UNREADABLE)
    return dicts[-1]


def _results_of_bounded_cache(referents: list[Any], dict_of_keys: dict[Any, Any]) -> dict[Any, Any]:
    """Return the results by key for a cache that has a `maxsize`.

    Such a cache does not keep the results in `dict_of_keys`, so they are read from `referents`. The
    dict only serves to confirm that the keys were found where they were expected.
    """
    # The referents begin with three for each entry: [a type, key 1, result 1, a type, key 2, ...].
    entry_triples = referents[: 3 * len(dict_of_keys)]
    keys = entry_triples[1::3]
    results = entry_triples[2::3]
    are_the_expected_keys = set(map(id, keys)) == set(map(id, dict_of_keys))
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
    class_and_bases = kind.__mro__[:-1]  # without `object`
    for base in class_and_bases:
        names += [name for name, member in vars(base).items() if type(member) is cached_property]
    return names
