"""The properties of a dataclass or a named tuple that a trial returns.

A check never gets the object itself, only its values as text. So properties are computed in the
trial, where the object still has its tensors and its model, and its code is that of the trial's
revision. The trial can't know which of them will be read, since later checks share its result, and
so it computes them all.

That must not make a trial dear whose author never reads a slow or a huge property. Such a property
is left out once it has shown itself. If a check then reads it after all, `PropertyLeftOut` makes
the check start again with trials that keep everything. So the limits here decide what a check
costs, and never what it finds.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

# A property is slow if it takes longer than both of these. The first is about what starting a
# process takes, and the second keeps a long trial from being run again to save a second.
_SLOW_SECONDS = 0.05
_SLOW_SHARE_OF_TRIAL = 0.25
# The values of one result's properties that are stored unasked. They take under a megabyte.
_MAX_SPARE_VALUES = 50_000

Getters = dict[str, Callable[[], object]]
Property = tuple[str, str]  # the names of its class and of itself

_slow_by_experiment: dict[str, set[Property]] = defaultdict(set)  # as found in this process


class PropertyLeftOut(BaseException):
    """A property was read that its trial has left out.

    It is no Exception, so that a `try` in the author's function can't take it for a failure.
    """


@dataclass
class PropertyBudget:
    """Decides which properties one trial keeps. By default, it keeps them all."""

    experiment: str = ""
    trial_seconds: float = 0.0
    keeps_all: bool = True
    _seconds: dict[Property, float] = field(default_factory=dict)
    _values: int = 0

    def is_too_slow(self, which: Property) -> bool:
        return not self.keeps_all and which in _slow_by_experiment[self.experiment]

    def spend(self, which: Property, seconds: float) -> None:
        """Count the time that a property has taken, on one of perhaps many objects."""
        self._seconds[which] = self._seconds.get(which, 0.0) + seconds
        if self._seconds[which] > max(_SLOW_SECONDS, _SLOW_SHARE_OF_TRIAL * self.trial_seconds):
            _slow_by_experiment[self.experiment].add(which)

    def take_room(self, values: int) -> bool:
        """Reserve room for so many values, and tell whether there was any."""
        if not self.keeps_all and self._values + values > _MAX_SPARE_VALUES:
            return False
        self._values += values
        return True


def property_names(kind: type) -> list[str]:
    """List the public properties of a class, with the cached and the inherited ones."""
    members: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        members.update(vars(base))
    return [
        name
        for name, member in members.items()
        if isinstance(member, property | cached_property) and not name.startswith("_")
    ]


def attribute_names(value: object) -> list[str]:
    """List an object's own public attributes, such as those that `__post_init__` has set."""
    return [name for name in getattr(value, "__dict__", ()) if not name.startswith("_")]
