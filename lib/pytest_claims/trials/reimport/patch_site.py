"""The place that a patch changes, and how another process finds the same place."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import Any


class Absent(Enum):
    """Stands for the value of an attribute or a key that does not exist."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT

# A module's name, and the attributes or keys that lead from that module to an object.
Route = tuple[str, tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Site:
    """One attribute of an object, or one key of a mapping."""

    holder: Any
    name: Any
    is_key: bool = False

    @property
    def identity(self) -> tuple[int, Any, bool]:
        return id(self.holder), self.name, self.is_key

    def get(self) -> Any:
        """Return what is stored here. A method that is only inherited is absent."""
        if self.is_key:
            return self.holder[self.name] if self.name in self.holder else ABSENT  # noqa: SIM401
        own: Mapping[str, Any] = getattr(self.holder, "__dict__", {})
        if self.name in own or isinstance(self.holder, type | ModuleType):
            return own.get(self.name, ABSENT)
        inherited = getattr(type(self.holder), self.name, None)
        if callable(inherited):
            return ABSENT
        return getattr(self.holder, self.name, ABSENT)  # in `__slots__`, or behind a proxy

    def put(self, value: Any) -> None:
        if self.is_key and value is ABSENT:
            with suppress(KeyError):
                del self.holder[self.name]
        elif self.is_key:
            self.holder[self.name] = value
        elif value is ABSENT:
            with suppress(AttributeError):
                delattr(self.holder, self.name)
        else:
            setattr(self.holder, self.name, value)
