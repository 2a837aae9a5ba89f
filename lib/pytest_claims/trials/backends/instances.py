"""Finding all the objects of some classes that this process holds."""

import gc
from collections.abc import Collection
from itertools import compress
from typing import Any


def instances_of(kinds: Collection[type]) -> list[Any]:
    """List the objects whose class is exactly one of these, apart from any that `gc` has frozen.

    With torch loaded there are several hundred thousand to look at, so the loop runs in C.
    """
    everything = gc.get_objects()
    try:
        return list(compress(everything, map(set(kinds).__contains__, map(type, everything))))
    except TypeError:  # a metaclass has made its classes unhashable
        return [each for each in everything if any(type(each) is kind for kind in kinds)]
