"""`SEED` and `FOLDER`: what stands in an experiment's arguments until a trial fills it in."""

import copy
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from pytest_claims.errors import ClaimError

_FILLER = -1  # a key of deepcopy's memo that no object's id can be


@dataclass(frozen=True, repr=False)
class Placeholder:
    """It is filled in as the arguments are deep-copied, and so in whatever holds it."""

    name: str
    below: tuple[str, ...] = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return memo[_FILLER](self) if _FILLER in memo else self

    def __truediv__(self, part: str) -> "Placeholder":
        if self.name != "FOLDER":
            self.__str__()
        return Placeholder(self.name, (*self.below, os.fspath(part)))

    def __repr__(self) -> str:
        return " / ".join([self.name, *map(repr, self.below)])

    def __str__(self, *_: object) -> NoReturn:
        raise ClaimError(
            f"{self!r} has no value until a trial runs, so nothing can be made from it here. Pass "
            'it as it is, or FOLDER / "name", and work with it inside the experiment.'
        )

    __fspath__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __mod__ = __str__


SEED: Any = Placeholder("SEED")
FOLDER: Any = Placeholder("FOLDER")


def filled_copy(value: Any, fill: Callable[[Placeholder], object]) -> Any:
    # A sentinel means something only by its identity, and a module can't be copied.
    if type(value) is object or inspect.ismodule(value):
        return value
    return copy.deepcopy(value, {_FILLER: fill})
