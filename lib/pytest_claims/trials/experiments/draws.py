"""What varies from one trial of an experiment to the next: a seed, or a batch of seeds."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Protocol

from pytest_claims.seeds import position_in_block, seed_at


@dataclass(frozen=True)
class Draw:
    """All that one trial gets beside its experiment's own arguments."""

    seed: int  # for the global random generators, and for `seed=` or `SEED`
    name: str  # trials of one experiment with the same name stand in for each other
    label: str  # for messages, as in "on seed 3"
    batch: tuple[int, ...] = ()  # for `SEEDS(n)`
    index: int | None = None  # of an example, in its list
    example: Any = field(default=None, compare=False, repr=False)
    # Another process can unpickle the example only once it has imported the project.
    pickled_example: bytes | None = field(default=None, compare=False, repr=False)
    # Whether its result keeps even the slow and the huge properties of a dataclass.
    keeps_all_properties: bool = field(default=False, compare=False, repr=False)

    def with_all_properties(self) -> "Draw":
        return replace(self, keeps_all_properties=True)

    @classmethod
    def of_seed(cls, seed: int) -> "Draw":
        return cls(seed, str(seed), f"seed {seed}")

    @property
    def is_example(self) -> bool:
        return self.index is not None

    def index_of(self, seed: int) -> int:
        """Which of the trial's results is this seed's."""
        return self.batch.index(seed) if self.batch else 0

    index_in_batch = index_of  # BRIDGE


class Draws(Protocol):
    """Gives the draw for each number that a check reads: a seed, or an example's index."""

    def __getitem__(self, number: int, /) -> Draw: ...


class SingleSeeds:
    """One trial for each seed."""

    def __getitem__(self, seed: int) -> Draw:
        return Draw.of_seed(seed)


@dataclass(frozen=True)
class Batches:
    """Fixed slices of a block's seeds, so that a seed's batch is the same for whoever asks."""

    block: int
    size: int

    def __getitem__(self, seed: int) -> Draw:
        return _batch(self.block, self.size, position_in_block(self.block, seed) // self.size)


@dataclass(frozen=True)
class WithAllProperties:
    """Gives the same draws as `plain`, for trials that leave no property out."""

    plain: Draws

    def __getitem__(self, number: int) -> Draw:
        return self.plain[number].with_all_properties()


@lru_cache(maxsize=64)
def _batch(block: int, size: int, number: int) -> Draw:
    seeds = tuple(seed_at(block, number * size + offset) for offset in range(size))
    label = f"the batch of {size} seeds from seed {seeds[0]}"
    return Draw(seeds[0], f"batch-{block}-{number}", label, seeds)
