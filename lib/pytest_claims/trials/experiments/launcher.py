"""The base class of an experiment's function that only starts another program."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Launcher(ABC):
    """A callable whose work is done by another program, such as one that `command` makes.

    An ordinary function's name and signature are read from its Python code. A launcher's code is
    the same for every program, so a launcher states them itself, in `label` and `signature`.
    """

    @property
    @abstractmethod
    def label(self) -> str:
        """The text that names what it runs, in place of a function's name."""

    @property
    def signature(self) -> inspect.Signature:
        """The keywords that it takes. By default, that is only `seed`."""
        return inspect.Signature([inspect.Parameter("seed", inspect.Parameter.KEYWORD_ONLY)])

    def as_argument(self, example: Any) -> Any:
        """Convert an example into the form in which the program takes it."""
        return example
