"""What stands in an experiment's arguments until a trial fills it in, such as `SEED`."""

import copy
import inspect
import os
import sys
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, NoReturn

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.configs import omegaconf_nodes, pydantic_fields

_FILLER = -1  # a key of deepcopy's memo that no object's id can be

_WAYS_OUT = {
    "SEED": (
        "Pass SEED as it is, as in trial(train, run=SEED), and make the text or the number inside "
        'the experiment, as in name = f"run-{run}". For a file of the trial\'s own, pass '
        'FOLDER / "name". In a command, write {seed} in a plain string, and in OmegaConf "${seed}".'
    ),
    "FOLDER": (
        'For a path inside it, write FOLDER / "name". Make anything else from it inside the '
        "experiment. In a command, write {folder} in a plain string."
    ),
    "SEEDS": "Pass it as it is, and work with the list of seeds inside the experiment.",
    "EXAMPLE": (
        'Pass it as it is, or one field as example["name"], and make the text or the number '
        "inside the experiment."
    ),
}


class Placeholder:
    """Stands for a value that each trial fills in as it deep-copies the arguments.

    Making text or a number of it raises, since that would be the same in every trial. It is not a
    dataclass, which `asdict` and libraries of configurations would take apart.
    """

    def __init__(self, name: str, below: tuple[Any, ...] = (), size: int = 0) -> None:
        self.name = name
        self.below = below  # a path inside the folder, or keys into the example
        self.size = size  # of a batch of seeds

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return memo[_FILLER](self) if _FILLER in memo else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placeholder) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        if self.size:
            return f"{self.name}({self.size})"
        return " / ".join([self.name, *map(repr, self.below)])

    def __truediv__(self, part: str) -> "Placeholder":
        if self.name != "FOLDER":
            self._refuse()
        return Placeholder(self.name, (*self.below, os.fspath(part)))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Answer `isinstance`, which is the first that a library of configurations asks.

        OmegaConf is then made to accept placeholders. To pydantic alone, FOLDER is a `Path`.
        """
        asking = sys._getframe(1)
        if asking.f_globals.get("__name__", "").startswith("omegaconf."):
            omegaconf_nodes.admit(Placeholder)
        elif self.name == "FOLDER" and pydantic_fields.is_pydantic(asking):
            return Path
        return type(self)

    def __float__(self) -> float:
        """Lend pydantic a number, which is how it reads an unknown value for an `int`."""
        asking = sys._getframe(1)
        if not (self.name == "SEED" and pydantic_fields.is_pydantic(asking)):
            self._refuse()
        return float(pydantic_fields.lend_number(self, asking))

    def _refuse(self, *_: object) -> NoReturn:
        __tracebackhide__ = True
        raise ClaimError(
            f"{self!r} has no value until a trial runs, so nothing can be made from it here. "
            + _WAYS_OUT[self.name]
        )

    __str__ = __format__ = __fspath__ = __index__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __rtruediv__ = __floordiv__ = __mod__ = __pow__ = __xor__ = __rxor__ = __and__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse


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
    """Return a deep copy that has the result of `fill` in the place of each placeholder."""
    # A sentinel means something only by its identity, and a module can't be copied.
    if type(value) is object or inspect.ismodule(value):
        return value
    memo: dict[int, Any] = {_FILLER: fill}
    copied = copy.deepcopy(value, memo)
    omegaconf_nodes.fill_nodes(memo.values(), Placeholder, fill)
    return copied
