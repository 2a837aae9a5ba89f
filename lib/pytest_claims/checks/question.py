"""What a check asks, and the validation of what a verb was given."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity, Summary, as_quantity
from pytest_claims.quantities.values import describe, is_whole, numbers, single
from pytest_claims.record import Verb
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.rules.sequences import Interval
from pytest_claims.seeds import MAX_SEEDS, block_seeds
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment, one_list


@dataclass(frozen=True, eq=False)
class Question:
    """Is the mean of the first side, less any second, inside the region?"""

    key: str
    label: str | None
    verb: Verb
    sides: Sequence[Quantity] = ()
    region: Interval = (-math.inf, math.inf)
    alpha: float = 0.0
    level: float = USUAL_LEVEL  # of the range that is quoted
    min_seeds: int | None = None  # before any verdict, as the author has asked
    least_seeds: int | None = None  # before support
    max_seeds: int | None = None
    one_look: bool = False  # at exactly `max_seeds` seeds, or at all recorded runs
    resolution: float | None = None
    bounds: Interval | None = None
    folds: int | None = None  # of the cross-validation, if the rows are its folds
    # These two follow from the values that have been read.
    is_yes_or_no: bool = False
    allows_for_skew: bool = False
    expects_refutation: bool = False
    table: str | None = None  # the key of the table that it is a cell of
    # For `reproduces`: the published figure, and the seeds that it was measured on.
    printed: float | None = None
    seeds: Sequence[int] | None = None

    @property
    def experiments(self) -> tuple[Experiment, ...]:
        return tuple(dict.fromkeys(e for side in self.sides for e in side.experiments))

    @cached_property
    def examples(self) -> ExampleList | None:
        """The list that it samples from. Its "seeds" are then places in that list."""
        if self.summaries:
            return None  # each task has its own
        examples = one_list((e.examples for e in self.experiments), "This check")
        if examples is not None and any(e.batch_size for e in self.experiments):
            raise ClaimError("A check reads either examples or batches of SEEDS, and not both.")
        return examples

    @property
    def noun(self) -> str:
        return "seed" if self.examples is None else "example"

    @property
    def is_by_group(self) -> bool:
        """Whether each group of examples gives one observation."""
        return self.examples is not None and self.examples.groups is not None and not self.seeds

    def seeds_in_order(self, block: int) -> Iterable[int]:
        if self.seeds:
            return self.seeds
        if self.examples is None:
            return block_seeds(block, self.max_seeds or 0)
        return self.examples.indices(block, self.max_seeds, only_one=self.verb == "usually")

    @property
    def is_recorded(self) -> bool:
        return any(side.columns for side in self.sides)

    @property
    def summaries(self) -> tuple[Summary, ...]:
        return tuple(dict.fromkeys(each for side in self.sides for each in side.summaries))

    @property
    def is_by_seed(self) -> bool:
        """Whether each side has a value on each seed or example."""
        return not self.is_recorded and all(each.is_by_seed for each in self.summaries)


def plain_number(name: str, value: object) -> float:
    if isinstance(value, Quantity | bool):
        raise ClaimError(f"{name} must be a plain number, not {value!r}.")
    return single(value, name, numbers)


def as_size(name: str, value: object) -> float:
    if (number := plain_number(name, value)) <= 0:
        raise ClaimError(
            f"{name} must be above 0, not {value!r}: it is a size, in the values' unit."
        )
    return number


def as_level(level: object) -> float:
    if not 0 < (number := plain_number("level", level)) < 1:
        raise ClaimError(f"level must lie strictly between 0 and 1, such as 0.95, not {level!r}.")
    return number


def as_bounds(bounds: object, region: Interval) -> Interval:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ClaimError(f"bounds must be a pair (low, high), not {describe(bounds)}.")
    low, high = (plain_number("each of bounds", end) for end in bounds)
    if not low < high or math.isinf(high - low):
        raise ClaimError(f"bounds must be (low, high) with low < high, not {bounds!r}.")
    if region[0] < low and high < region[1]:
        raise ClaimError(f"This check can't fail: all of bounds={bounds!r} is inside the margin.")
    if region[0] >= high or region[1] <= low:
        raise ClaimError(f"This check can't pass: all of bounds={bounds!r} is outside the margin.")
    return low, high


def as_sides(*given: Quantity | float) -> list[Quantity]:
    sides = [as_quantity(side) for side in given]
    if not any(side.inputs for side in sides):
        raise ClaimError(
            f"A check needs a quantity made with trial or recorded, but got only plain values: "
            f"{', '.join(map(str, sides))}. They don't vary with the seed, so use assert."
        )
    for side in given:
        if not isinstance(side, Quantity):
            single(side, "One side of the check", numbers)
    return sides


def as_seeds(seeds: Iterable[int]) -> list[int]:
    listed = list(islice(seeds, MAX_SEEDS + 1)) if isinstance(seeds, Iterable) else []
    if len(listed) > MAX_SEEDS:
        raise ClaimError(f"seeds may hold at most {MAX_SEEDS:,} seeds, and these are more.")
    valid = listed and all(is_whole(seed) and 0 <= seed < 2**64 for seed in listed)
    if not valid or len(set(listed)) < len(listed):
        raise ClaimError(
            f"seeds must be distinct non-negative integers, such as range(5), not {seeds!r}."
        )
    return [int(seed) for seed in listed]
