"""The place that a patch changes: one attribute of an object, or one key of a mapping."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import Any


class Absent(Enum):
    """Stands for the value of an attribute or a key that does not exist.

    This is an enum so that `ABSENT` is still the same object after it has been pickled.
    """

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass(frozen=True, eq=False)
class Site:
    """The attribute `holder.name`, or the item `holder[name]` if `is_key` is set."""

    holder: Any
    name: Any
    is_key: bool = False

    @property
    def identity(self) -> Hashable:
        """A value that is equal for two sites if they are the same place in the same object."""
        return id(self.holder), self.name, self.is_key

    def get(self) -> Any:
        """Return the value that is stored at this site, or ABSENT if there is none.

        For the site `client.ask`, where `ask` is a method of the class, that is ABSENT: the
        instance stores nothing. So `put(original)` later deletes a patch from the instance, and
        does not leave a copy of the method there.
        """
        if self.is_key:
            # A `defaultdict` must not gain the key, and not every holder has a method `get`.
            return self.holder[self.name] if self.name in self.holder else ABSENT  # noqa: SIM401
        return self._stored_attribute()

    def _stored_attribute(self) -> Any:
        """Return the attribute that the holder itself stores, or ABSENT if it stores none."""
        attributes: Mapping[str, Any] = getattr(self.holder, "__dict__", {})
        if self.name in attributes:
            return attributes.get(self.name, ABSENT)
        if isinstance(self.holder, type | ModuleType):  # These store only in `__dict__`.
            return ABSENT
        is_inherited_method = callable(getattr(type(self.holder), self.name, None))
        if is_inherited_method:
            return ABSENT
        # An instance with `__slots__`, or a proxy, stores its data outside `__dict__`.
        return getattr(self.holder, self.name, ABSENT)

    def put(self, value: Any) -> None:
        """Store a value here. ABSENT removes the attribute or the key."""
        if value is ABSENT:
            self._remove()
        elif self.is_key:
            self.holder[self.name] = value
        else:
            setattr(self.holder, self.name, value)

    def _remove(self) -> None:
        """Remove the attribute or the key, if it exists."""
        if self.is_key:
            with suppress(KeyError):
                del self.holder[self.name]
        else:
            with suppress(AttributeError):
                delattr(self.holder, self.name)
