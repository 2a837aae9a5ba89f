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
from pytest_claims.trials.changes.differences import Addition
from pytest_claims.trials.changes.shallow_copies import is_data_frame, name_of_key


class SideUses(NamedTuple):
    """The evidence of which keys and attributes the experiment on one side of a check reads.

    `uses` tells what its code does with dicts, lists and attributes. `argument_strings` are the
    strings among its arguments, since `trial(f, model="new")` may well read `MODELS["new"]`.
    """

    uses: ContainerUses
    argument_strings: Collection[str]

    def mentions(self, name: object) -> bool:
        """Say whether this key or attribute occurs in the side's arguments or in its code."""
        return name in self.argument_strings or name in self.uses.mentioned_names


def is_seen_by_earlier_side(
    addition: Addition, variable_name: str, earlier: SideUses, later: SideUses
) -> bool:
    """Say whether the earlier side evidently reads what has been added within a variable.

    Say that `OPTIONS` has gained the key "full". The first of these rules that applies decides:

    1. No, if the earlier side adds such keys itself, as with `OPTIONS[name] = ...`.
    2. Yes, if it is sure to see the key, as with `OPTIONS.get("full")` or `f(**OPTIONS)`.
    3. No, if only the later side asks for the key, as with `trial(f, model="full")`.
    4. Yes, if the earlier side mentions "full", or goes through all of `OPTIONS`. Otherwise no.
    """
    name = name_of_key(addition.key)
    holders = [variable_name, *map(name_of_key, addition.route)]  # the outermost first
    container_name = holders[-1]
    if _makes_addition_itself(earlier, addition, holders):
        return False
    if _is_sure_to_see(earlier, name, container_name):
        return True
    if _is_selected_by_later_side(name, earlier, later):
        return False
    goes_through_container = container_name in earlier.uses.iterated_holders
    is_frame = is_data_frame(addition.container)  # `model.fit(frame)` reads all its columns
    return goes_through_container or is_frame or name in earlier.uses.mentioned_names


def _is_sure_to_see(side: SideUses, name: object, container_name: object) -> bool:
    """Say whether a side's code would act on a new key of this name as soon as it is there."""
    looks_for_key = name in side.uses.optional_names  # `OPTIONS.get("full")`
    return looks_for_key or container_name in side.uses.keyword_holders  # `f(**OPTIONS)`


def _makes_addition_itself(side: SideUses, addition: Addition, holders: list[object]) -> bool:
    """Say whether a side's own code adds this key or attribute, as it would to fill a cache.

    `holders` are the names on the way to the container that has gained the key.
    """
    name = name_of_key(addition.key)
    class_member = getattr(type(addition.container), str(name), None)
    if isinstance(class_member, cached_property):  # reading `obj.data` adds the attribute "data"
        return True
    if name in side.uses.assigned_names:  # as in `cache["data"] = ...`
        return True
    return any(holder in side.uses.filled_holders for holder in holders)  # `cache[path] = ...`


def _is_selected_by_later_side(name: object, earlier: SideUses, later: SideUses) -> bool:
    """Say whether only the later side asks for this key, so that it was added for that side.

    For example, `MODELS["new"] = ...` is followed by `trial(f, model="new")`.
    """
    if name in later.argument_strings:
        # `trial(f, model="old")` and `trial(f, model="new")` share the code of `f`, which may
        # mention "new". So only their arguments tell them apart.
        return name not in earlier.argument_strings
    return later.mentions(name) and not earlier.mentions(name)
