"""`sampled_from`: a list of examples, the order in which it is read, and each one's identity."""

import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.seeds import SEED_LIMIT
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import CannotIdentify
from pytest_claims.units import noun_of_group

MAX_EXAMPLES = 20_000_000


@dataclass(frozen=True, eq=False)
class ExampleList:
    """The user's own list. It is never copied, and only the examples that are drawn are read."""

    items: Any = field(repr=False)
    ahead: int  # how many calls may be in flight
    groups: NDArray[np.intp] | None = field(default=None, repr=False)  # each example's, from 0
    noun: str = "example"  # for what counts once

    @property
    def count(self) -> int:
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    def __len__(self) -> int:
        return len(self.items)

    def at(self, index: int) -> Any:
        if not hasattr(self.items, "iloc"):
            return self.items[index]
        # As objects, or a row of whole numbers and floats would be all floats.
        return self.items.iloc[[index]].astype(object).iloc[0]

    def is_same(self, other: "ExampleList") -> bool:
        if not np.array_equal(self.groups, other.groups):  # type: ignore[arg-type]
            return False
        with suppress(Exception):  # arrays, and lists of them, have no single answer
            return self.items is other.items or (self.items == other.items) is True
        return False

    def order(self, block: int) -> NDArray[np.intp]:
        """The examples of a group stand together."""
        order = _order(block, len(self))
        if self.groups is None:
            return order
        ranks = np.argsort(_order(block, self.count))
        return order[np.argsort(ranks[self.groups[order]], kind="stable")]

    def indices(self, block: int, most: int | None, only_one: bool) -> Iterator[int]:
        """Of at most so many groups, each whole or with `only_one` example. Without groups, all."""
        order = self.order(block)
        if self.groups is not None:
            starts = np.flatnonzero(np.diff(self.groups[order], prepend=-1, append=-1))
            starts = starts[: (most or self.count) + 1]
            order = order[starts[:-1]] if only_one else order[: starts[-1]]
        return map(int, order)


@lru_cache(maxsize=2)
def _order(block: int, count: int) -> NDArray[np.intp]:
    """Each index has a random rank of its own, so appending keeps the order of the earlier ones."""
    return np.argsort(np.random.PCG64(block).random_raw(count), kind="stable")


class ExamplePlaceholder(Placeholder):
    """What `sampled_from` gives. `example["question"]` stands for that field of the example."""

    def __init__(self, examples: ExampleList | None, below: tuple[Any, ...] = ()) -> None:
        super().__init__("EXAMPLE", below)
        self.examples = examples

    def __getitem__(self, key: Any) -> "ExamplePlaceholder":
        return ExamplePlaceholder(self.examples, (*self.below, key))

    def __iter__(self) -> NoReturn:
        self._refuse()

    def __repr__(self) -> str:
        return self.name + "".join(f"[{key!r}]" for key in self.below)


def sampled_from(examples: Any, *, group: Any = None, ahead: int = 0) -> Any:
    """Stands in a trial's arguments for one example after another, drawn without replacement.

    `examples` is a sequence, or a DataFrame's rows. `group` is a field or a function of the
    example: whole groups are then drawn, and each counts once. With `ahead`, so many calls are kept
    in flight, and up to so many examples are computed that the check may never read.
    """
    __tracebackhide__ = True
    is_sequence = hasattr(examples, "__len__") and hasattr(examples, "__getitem__")
    if not is_sequence or isinstance(examples, str | bytes | Mapping):
        raise ClaimError(
            "sampled_from takes a list, another sequence or a DataFrame, whose examples it can "
            f"count and pick by position. Got the {type(examples).__name__} "
            f"{reprlib.repr(examples)}: make a list of the examples first."
        )
    if not len(examples):
        raise ClaimError("sampled_from was given no examples: the list is empty.")
    if len(examples) > MAX_EXAMPLES:
        raise ClaimError(
            f"sampled_from takes at most {MAX_EXAMPLES:,} examples, not {len(examples):,}. Give "
            "it a random part of them."
        )
    if not isinstance(ahead, Integral) or ahead < 0:
        raise ClaimError(f"ahead must be a number of examples, such as 8, not {ahead!r}.")
    found = ExampleList(examples, int(ahead))
    if group is not None:
        noun = group if isinstance(group, str) else ""
        found = replace(found, groups=_groups(found, group), noun=noun_of_group([noun]))
    return ExamplePlaceholder(found)


def _groups(examples: ExampleList, group: Any) -> NDArray[np.intp]:
    __tracebackhide__ = True
    is_column = not callable(group) and hasattr(examples.items, "columns")
    labels, numbers = (
        list(examples.items[group]) if is_column and group in examples.items.columns else None,
        dict[Any, int](),
    )
    found = np.empty(len(examples), np.intp)
    for index in range(len(examples)):
        try:
            label = labels[index] if labels else _label(examples.at(index), group)
            if label is None or label != label:
                raise ValueError(f"it is {label}")
            found[index] = numbers.setdefault(label, len(numbers))
        except Exception as error:
            raise ClaimError(
                f"Example {index} has no group {getattr(group, '__name__', group)!r}: "
                f"{type(error).__name__}: {error}. Each needs a label, such as a text or a number."
            ) from error
    return found


def _label(example: Any, group: Any) -> Any:
    if callable(group):
        return group(example)
    is_attribute = isinstance(group, str) and not hasattr(example, "keys")
    return getattr(example, group) if is_attribute else example[group]


class ExampleDraws:
    """The examples that one check has drawn so far, by their indices in the list."""

    def __init__(
        self, examples: ExampleList, block: int, takes_seed: bool, fingerprint: Fingerprint
    ) -> None:
        self._examples, self._fingerprint = examples, fingerprint
        # An answer that depends on no seed holds in every block, and need not be paid for again.
        self._salt = block if takes_seed else None
        self._order = examples.order(block)
        self._drawn: dict[int, Draw] = {}
        self._copies = Counter[str]()
        self._first_indices: dict[str, int] = {}  # by content
        self._are_copies: set[int] = set()

    def is_copy(self, index: int) -> bool:
        """Whether an example that is drawn before it is exactly the same."""
        self[index]
        return index in self._are_copies

    def __getitem__(self, index: int) -> Draw:
        if not 0 <= index < len(self._order):
            raise ClaimError(
                f"There is no example {index}: the list has {len(self._order):,}, counted from 0."
            )
        while index not in self._drawn:
            self._draw(int(self._order[len(self._drawn)]))
        return self._drawn[index]

    def _draw(self, index: int) -> None:
        """Equal examples are separate trials, numbered in the order in which they are drawn."""
        example, fingerprint = self._examples.at(index), self._fingerprint
        is_row = hasattr(self._examples.items, "columns") and hasattr(example, "to_dict")
        content = [example.name, example.to_dict()] if is_row else example
        try:
            own = fingerprint.argument(content, strict=False, read_paths=True)
        except CannotIdentify as reason:
            raise ClaimError(
                f"Example {index} can't be told from the others, because {reason}. Sample from "
                "names or numbers, and look the example up inside the experiment."
            ) from None
        fingerprint.follow_globals()
        bare = fingerprint.argument(content[1], strict=False, read_paths=True) if is_row else own
        if self._first_indices.setdefault(bare, index) != index:
            self._are_copies.add(index)
        self._copies[own] += 1
        name = sha([own, self._copies[own], sorted(fingerprint.context.items()), self._salt])[:24]
        seed = int(name, 16) % SEED_LIMIT
        self._drawn[index] = Draw(seed, name, f"example {index}", index=index, example=example)
