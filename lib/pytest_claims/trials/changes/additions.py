"""Guesses whether the earlier side of a check would see a key that was added for the later side.

A new key, attribute or column is mostly no change: a registry gains an entry, or a cache fills. But
an author who sets `OPTIONS["full"] = True` between two calls of `trial` gives it to both sides.
So such an addition is refused if the earlier side's code evidently reads it.

An `Addition` has the new `key`, the `container` that has gained it, and the `route` of keys and
attributes from a variable to that container. A *holder* is a name by which code knows a container.
For `OPTIONS["inner"]["full"] = True`, the key is "full", and the holders are OPTIONS and "inner".
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from pytest_claims.trials.changes.container_uses import ContainerUses
from pytest_claims.trials.changes.shallow_copies import is_data_frame, name_of_key
from pytest_claims.trials.changes.value_snapshot import Addition


class Side(NamedTuple):
    """One side of a check: what its code does, and the strings among its arguments.

    `uses` lists keys and attributes that the code names:
    - `mentioned`: anywhere
    - `optional`: as in `get("full")`
    - `stored`: as in `cache["data"] = ...`

    It also lists holders, by what the code does with them:
    - `filled`: as in `cache[path] = ...`
    - `listed`: as in `for name in OPTIONS`
    - `passed_as_keywords`: as in `Model(**OPTIONS)`
    """

    uses: ContainerUses
    argument_strings: Collection[str]

    def names(self, name: object) -> bool:
        """Say whether this key or attribute occurs in the side's arguments or in its code."""
        return name in self.argument_strings or name in self.uses.mentioned


def is_seen_by_earlier_side(
    addition: Addition, variable_name: str, earlier: Side, later: Side
) -> bool:
    """Say whether the earlier side evidently reads what has been added within a variable."""
    name = name_of_key(addition.key)
    holders = [variable_name, *map(name_of_key, addition.route)]  # the outermost first
    container_name = holders[-1]
    if _is_filled_by(earlier, addition, holders):
        return False
    # `get("full")` and `f(**OPTIONS)` are sure to see the key. So they count even if the later
    # side has "full" as an argument, which may be a mere label.
    if name in earlier.uses.optional or container_name in earlier.uses.passed_as_keywords:
        return True
    # A registry has gained the entry that the later side picks, as with `trial(f, model="new")`.
    if _is_selected_by_later_side(name, earlier, later):
        return False
    is_read_whole = is_data_frame(addition.container) or container_name in earlier.uses.listed
    return is_read_whole or name in earlier.uses.mentioned


def _is_filled_by(side: Side, addition: Addition, holders: list[object]) -> bool:
    """Say whether a side's own code makes this addition, as it would fill a cache."""
    name = name_of_key(addition.key)
    class_member = getattr(type(addition.container), str(name), None)
    if isinstance(class_member, cached_property):  # it adds its attribute on first use
        return True
    return name in side.uses.stored or not side.uses.filled.isdisjoint(holders)


def _is_selected_by_later_side(name: object, earlier: Side, later: Side) -> bool:
    """Say whether only the later side asks for this name, in its arguments or in its code.

    If the name is an argument of the later side, only the arguments are compared. The two sides
    may share their code, and its mention of the name would then not tell them apart.
    """
    if name in later.argument_strings:
        return name not in earlier.argument_strings
    return later.names(name) and not earlier.names(name)
