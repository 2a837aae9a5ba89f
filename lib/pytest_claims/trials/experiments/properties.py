"""Finds the properties of a dataclass or a named tuple that a trial returns, and limits their cost.

A check never gets the object itself, only its values as text. So properties are computed in the
trial, where the object still has its tensors and its model, and its code is that of the trial's
revision. The trial can't know which of them will be read, since later checks share its result, and
so it computes them all.

A slow or a huge property that no check reads must not make trials expensive. So a property is left
out of results once it has proved slow or huge. If a check then reads it after all,
`PropertyLeftOut` makes the check start again with trials that keep everything. The limits here
therefore decide what a check costs, and never what it finds.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

# A property is slow if it takes longer than both of these. The first is about what starting a
# process takes, and the second keeps a long trial from being run again to save a second.
_SLOW_SECONDS = 0.05
_SLOW_SHARE_OF_TRIAL = 0.25
# So many values of one result's properties are stored unasked. They take under a megabyte.
_MAX_PROPERTY_VALUES = 50_000

# For each property of one object, by its name, a function that computes it.
Getters = dict[str, Callable[[], object]]


class PropertyName(NamedTuple):
    """Identifies a property across all the objects of its class."""

    class_name: str
    attribute: str


# The properties that have proved slow in this process, by the text of their experiment.
_slow_properties: dict[str, set[PropertyName]] = defaultdict(set)


class PropertyLeftOut(BaseException):
    """Raised when a check reads a property that the trial has left out of its result.

    It is no Exception, so that a `try` in the author's function can't take it for a failure.
    """


@dataclass
class PropertyBudget:
    """Decides which properties the result of one trial keeps.

    With `keeps_all`, it keeps every one. Otherwise it leaves out a property that is too large for
    the room that is left, or that has been slow in any trial of the experiment in this process.
    """

    experiment: str = ""  # the text of the trial's experiment
    trial_seconds: float = 0.0  # how long the trial itself has taken
    keeps_all: bool = True  # so a plain `PropertyBudget()` sets no limit
    _seconds_spent: dict[PropertyName, float] = field(default_factory=dict)
    _values_stored: int = 0  # the numbers, characters and items in the properties kept so far

    def is_too_slow(self, name: PropertyName) -> bool:
        """Say whether to leave a property out, since it was slow in this or an earlier trial."""
        return not self.keeps_all and name in _slow_properties[self.experiment]

    def add_time_and_mark_if_slow(self, name: PropertyName, seconds: float) -> None:
        """Add to the time that a property has taken, and mark it as slow if that is too long.

        The times add up, since one result may hold many objects with the same property. The mark
        goes into the global `_slow_properties`, and so lasts for all the experiment's later trials
        in this process.
        """
        total = self._seconds_spent.get(name, 0.0) + seconds
        self._seconds_spent[name] = total
        if total > max(_SLOW_SECONDS, _SLOW_SHARE_OF_TRIAL * self.trial_seconds):
            _slow_properties[self.experiment].add(name)

    def try_to_reserve_room(self, value_count: int) -> bool:
        """Reserve room for the values of a property. Return False if there is not enough."""
        if not self.keeps_all and self._values_stored + value_count > _MAX_PROPERTY_VALUES:
            return False
        self._values_stored += value_count
        return True


def property_names(kind: type) -> list[str]:
    """Name the public properties of a class, with the cached and the inherited ones."""
    members: dict[str, object] = {}
    for base in reversed(kind.__mro__):  # base classes first, so that a subclass overrides them
        members.update(vars(base))
    return [
        name
        for name, member in members.items()
        if isinstance(member, property | cached_property) and not name.startswith("_")
    ]


def attribute_names(value: object) -> list[str]:
    """Name an object's own public attributes, such as those that `__post_init__` has set."""
    return [name for name in getattr(value, "__dict__", ()) if not name.startswith("_")]
