"""Looking at the objects that this process holds: all those of a class, or the parts of one."""

import gc
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import compress
from typing import Any, cast

# A longer list is taken to hold data, whose items nobody names one by one. The number is a
# judgement: a higher one makes each search through the project's globals slower.
_MAX_ITEMS_OF_A_LIST = 1000


def instances_of(classes: Collection[type]) -> list[Any]:
    """List this process's objects whose class is exactly one of these, and not a subclass.

    Objects that existed at a call of `gc.freeze()` are not found, since `gc` no longer lists them.
    """
    all_objects = gc.get_objects()
    is_wanted_class = set(classes).__contains__
    try:
        # These two lines mean `[value for value in all_objects if type(value) in classes]`. They
        # loop in C, which matters for the several hundred thousand objects that torch brings.
        is_wanted = map(is_wanted_class, map(type, all_objects))
        return list(compress(all_objects, is_wanted))
    except TypeError:  # A metaclass has made its classes unhashable.
        class_ids = {id(cls) for cls in classes}
        return [value for value in all_objects if id(type(value)) in class_ids]


def parts_of(value: Any) -> Mapping[Any, Any]:
    """Return what an object holds directly, without calling its `__getattr__` or its properties.

    The parts are a dict's values by key, a list's first items by index, or any other object's
    attributes by name.
    """
    if issubclass(type(value), dict):  # A mock with a spec would pass `isinstance`.
        return cast(dict[Any, Any], value)
    if type(value) is list:
        return dict(enumerate(value[:_MAX_ITEMS_OF_A_LIST]))
    with suppress(Exception):  # Some objects, such as numbers, have no `__dict__`.
        # This is `vars(value)`, without running any look-up code of the value's own class.
        return dict(object.__getattribute__(value, "__dict__"))
    return {}
