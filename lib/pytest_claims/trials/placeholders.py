"""What stands in an experiment's arguments until a trial fills it in, such as `SEED`."""

import copy
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NoReturn

from pytest_claims.errors import ClaimError

_FILLER = -1  # a key of deepcopy's memo that no object's id can be


@dataclass(frozen=True, repr=False)
class Placeholder:
    """It is filled in as the arguments are deep-copied, and so in whatever holds it."""

    name: str
    below: tuple[Any, ...] = ()  # a path inside the folder, or keys into the example
    size: int = 0  # of a batch of seeds

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return memo[_FILLER](self) if _FILLER in memo else self

    def __truediv__(self, part: str) -> "Placeholder":
        if self.name != "FOLDER":
            self.__str__()
        return Placeholder(self.name, (*self.below, os.fspath(part)))

    def __repr__(self) -> str:
        return " / ".join([self.name, *map(repr, self.below)]) + f"({self.size})" * bool(self.size)

    def __str__(self, *_: object) -> NoReturn:
        raise ClaimError(
            f"{self!r} has no value until a trial runs, so nothing can be made from it here. Pass "
            'it as it is, or FOLDER / "name", or example["name"], and work with it inside the '
            "experiment."
        )

    __fspath__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __mod__ = __str__


SEED: Any = Placeholder("SEED")
FOLDER: Any = Placeholder("FOLDER")

MAX_IN_A_BATCH = 10_000


def SEEDS(count: int) -> Any:
    """Stands for a list of so many seeds. The experiment returns one result for each of them."""
    if isinstance(count, bool) or not (isinstance(count, Integral) and count > 0):
        raise ClaimError(f"SEEDS takes the size of a batch, as in SEEDS(32), not {count!r}.")
    if count > MAX_IN_A_BATCH:
        raise ClaimError(f"A batch may have at most {MAX_IN_A_BATCH:,} seeds, not {count:,}.")
    return Placeholder("SEEDS", size=int(count))


def filled_copy(value: Any, fill: Callable[[Placeholder], object]) -> Any:
    # A sentinel means something only by its identity, and a module can't be copied.
    if type(value) is object or inspect.ismodule(value):
        return value
    return copy.deepcopy(value, {_FILLER: fill})
