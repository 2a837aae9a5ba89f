"""What an experiment's function reads when `trial` is called inside a claim.

The experiment runs only when a check needs it. If a patch has ended by then, or a loop variable has
moved on, it is no longer the experiment that its author wrote down.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

from pytest_claims.trials.cache.fingerprint import Fingerprint
from pytest_claims.trials.cache.names import look_up
from pytest_claims.trials.cache.project import CannotIdentify


class OpenClaim(NamedTuple):
    """A claim whose code is running. It is known by its identity."""

    is_project: Callable[[str], bool]


open_claim: ContextVar[OpenClaim | None] = ContextVar("open_claim", default=None)


@dataclass(frozen=True)
class Snapshot:
    """Variables by name, each with a function that gives its value and that value's digest then."""

    claim: OpenClaim
    variables: list[tuple[str, Callable[[], Any], str | None]]

    @classmethod
    def take(cls, arguments: list[Any]) -> "Snapshot | None":
        """Of the globals, closure variables and environment variables that the functions read."""
        if (claim := open_claim.get()) is None:
            return None
        functions = [argument for argument in arguments if callable(argument)]
        found = Fingerprint(claim.is_project, exact=False)
        for function in functions:
            found.entry(("", ""), function)
        found.follow_globals()
        getters: list[tuple[str, Callable[[], Any]]] = [
            *((name, partial(getattr, cell, "cell_contents")) for name, cell in _cells(functions)),
            *((".".join(place), partial(look_up, place)) for place in found.context),
            *((f"${name}", partial(os.getenv, name)) for name in found.strings if name.isupper()),
        ]
        return cls(claim, [(name, get, _digest(name, get, claim)) for name, get in getters])

    def accept_changes(self) -> None:
        """After trials in the claim's own process: what they have changed is not the author's."""
        self.variables[:] = [(n, get, _digest(n, get, self.claim)) for n, get, _ in self.variables]

    def changed(self, ignored: Collection[str]) -> list[str]:
        """The names of the variables that have changed since."""
        return [
            name
            for name, get, digest in self.variables
            if digest and name not in ignored and _digest(name, get, self.claim) != digest
        ]


def _digest(name: str, get: Callable[[], Any], claim: OpenClaim) -> str | None:
    module, _, attribute = name.rpartition(".")
    with suppress(ValueError, CannotIdentify):  # a closure's variable may not be assigned yet
        return Fingerprint(claim.is_project, exact=False).entry((module, attribute), get())
    return None


def _cells(functions: list[Any]) -> Iterator[tuple[str, CellType]]:
    for function in functions:
        if isinstance(function, partial):
            yield from _cells([function.func, *function.args, *function.keywords.values()])
        elif isinstance(function, FunctionType):
            yield from zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
