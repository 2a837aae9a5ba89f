"""Where `decide` gets its observations."""

import math
from collections.abc import Generator
from typing import NamedTuple, Protocol

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.record import Cause, ExperimentEntry


class Observation(NamedTuple):
    """What a check reads on one seed."""

    seed: int
    value: float  # the first side, less any second
    sides: tuple[float, ...]
    rounding: float  # how far the value may be off
    operands: tuple[float, ...]  # the raw numbers that the sides were computed from
    compared: tuple[float, ...] = ()  # the two sides of a condition that compares single numbers
    is_yes_or_no: bool = False  # whether every side that varies gave true or false


class Provenance(NamedTuple):
    """Where the observations so far came from."""

    experiments: list[ExperimentEntry]
    replay: str | None  # the command that shows the latest one again
    verified: bool
    unverified_cause: Cause | None
    notes: list[str]


class Source(Protocol):
    """Gives a check its observations, and then says whether they can be relied on."""

    def observe(self, question: Question) -> Generator[Observation, None, None]:
        """In a fixed order, and no more than the question allows. Closed once it is decided."""

    def confirm(self, question: Question, sample: list[Observation]) -> bool:
        """Whether the sample stands. If not, `observe` is called again, and gives a better one."""

    def close(self) -> None:
        """The latest question is done with, whether or not it was decided."""

    def provenance(self) -> Provenance:
        """Of the latest question."""


def value_of(question: Question, seed: int, sides: list[float]) -> float:
    value, bounds = sides[0] - sum(sides[1:]), question.bounds
    if not math.isfinite(value):
        raise NotFinite("the difference of the two sides overflows", value).on_seed(
            seed, question.noun
        )
    if bounds and not bounds[0] <= value <= bounds[1]:
        measured = " - ".join(map(str, question.sides))
        raise ClaimError(
            f"On {question.noun} {seed}, {measured} is {value!r}, outside bounds={bounds}."
        )
    return value
