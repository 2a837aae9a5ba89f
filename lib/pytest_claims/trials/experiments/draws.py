"""What varies from one trial of an experiment to the next: a seed, a batch of seeds, or an example.

A check counts in seeds, or in the indices of examples. The `Draws` of a keyed experiment turn each
such number into the `Draw` of the trial that has its result. `examples` has the draws of examples.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Protocol

from pytest_claims.seeds import position_in_block, seed_at


@dataclass(frozen=True)
class Draw:
    """All that one trial gets beside its experiment's own arguments.

    Attributes
    ----------
    seed
        The seed for the global random generators, and for `seed=` or `SEED`.
    name
        Tells this trial's stored result from the experiment's others, such as "3" for seed 3.
    label
        Names the draw in messages, as in "seed 3".
    batch
        The seeds that `SEEDS(n)` stands for. It is empty without `SEEDS`.
    index, example
        The example's position in its list, and the example itself. Both are None for a seed.
    pickled_example
        The example as a pickle, which is set in place of `example` when the draw is sent to another
        process. It stays a pickle until that process has imported the project's classes.
    keeps_all_properties
        Whether to store even the slow and the huge properties of a dataclass that the trial
        returns. They are left out until a check turns out to read one.
    """

    seed: int
    name: str
    label: str
    batch: tuple[int, ...] = ()
    index: int | None = None
    example: Any = field(default=None, compare=False, repr=False)
    pickled_example: bytes | None = field(default=None, compare=False, repr=False)
    keeps_all_properties: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def of_seed(cls, seed: int) -> "Draw":
        """Make the draw of a trial that runs on a single seed."""
        return cls(seed, name=str(seed), label=f"seed {seed}")

    @property
    def is_example(self) -> bool:
        return self.index is not None

    def with_all_properties(self) -> "Draw":
        """Return the same draw, for a trial that leaves no property out of its result."""
        return replace(self, keeps_all_properties=True)

    def index_in_batch(self, seed: int) -> int:
        """Return the position of this seed's result among the trial's. Without a batch it is 0."""
        return self.batch.index(seed) if self.batch else 0


class Draws(Protocol):
    """Gives the draw for each number that a check reads: a seed, or an example's index."""

    def __getitem__(self, number: int, /) -> Draw: ...


class SingleSeeds:
    """The draws of an ordinary experiment, which has one trial for each seed."""

    def __getitem__(self, seed: int) -> Draw:
        return Draw.of_seed(seed)


@dataclass(frozen=True)
class Batches:
    """The draws of an experiment with `SEEDS(size)`, whose trials each run a batch of seeds.

    The batches are fixed slices of the seed block, so every check finds a seed in the same batch.
    """

    block: int  # the number of the seed block
    size: int  # the seeds in each batch

    def __getitem__(self, seed: int) -> Draw:
        """Return the draw of the batch that has this seed."""
        batch_number = position_in_block(self.block, seed) // self.size
        return _draw_of_batch(self.block, self.size, batch_number)


@dataclass(frozen=True)
class DrawsWithAllProperties:
    """The same draws as `plain`, for trials that store every property of what they return.

    A check turns to these draws when it reads a property that was left out as too slow or too huge.
    """

    plain: Draws

    def __getitem__(self, number: int) -> Draw:
        return self.plain[number].with_all_properties()


@lru_cache(maxsize=64)  # each seed of a batch asks for the same draw
def _draw_of_batch(block: int, size: int, batch_number: int) -> Draw:
    """Make the draw of one batch of a seed block. Batches are counted from 0."""
    start = batch_number * size
    seeds = tuple(seed_at(block, position) for position in range(start, start + size))
    return Draw(
        seed=seeds[0],
        name=f"batch-{block}-{batch_number}",
        label=f"the batch of {size} seeds from seed {seeds[0]}",
        batch=seeds,
    )
