"""`sampled_from`: a list of examples, the order in which it is read, and each one's identity.

A check on examples reads the user's list in a random order, which the seed block fixes, and never
reads an example twice. Where a check would otherwise count in seeds, it counts in indices into the
list.

A stored result must follow its example when the list is reordered or extended. So `ExampleDraws`
names each trial by the example's content, and not by its index.
"""

import reprlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.seeds import SEED_LIMIT
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.placeholders import Placeholder
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.names import GlobalName
from pytest_claims.trials.fingerprints.project import CannotIdentify
from pytest_claims.units import noun_of_group

__tracebackhide__ = True

# The random order takes 16 bytes for each example while it is made, so 320 MB at this limit.
MAX_EXAMPLES = 20_000_000

_DRAW_NAME_LENGTH = 24  # hexadecimal digits of a digest

Example_co = TypeVar("Example_co", covariant=True)


@dataclass(frozen=True, eq=False)
class ExampleList:
    """The list that `sampled_from` was given. It is never copied, and is read only where drawn.

    Attributes
    ----------
    items : sequence or DataFrame
        The user's own object.
    ahead : int
        How many trials may be started early, before the check has asked for their results.
    groups : array or None
        The number of each example's group, counted from 0. None if they are independent.
    noun : str
        What reports call one observation: "example", or a word for a group, such as "passage".
    """

    items: Any = field(repr=False)
    ahead: int
    groups: NDArray[np.intp] | None = field(default=None, repr=False)
    noun: str = "example"

    @property
    def observation_count(self) -> int:
        """The number of observations: of groups if there are any, and otherwise of examples.

        For 100 questions on 20 passages, `observation_count` is 20 and `len` is 100.
        """
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    def __len__(self) -> int:
        return len(self.items)

    def at(self, index: int) -> Any:
        """Return the example at this position, which for a DataFrame is a row."""
        if not hasattr(self.items, "iloc"):
            return self.items[index]
        # It is taken as objects, or else a row of whole numbers and floats would be all floats.
        one_row_frame = self.items.iloc[[index]].astype(object)
        return one_row_frame.iloc[0]

    def is_same(self, other: "ExampleList") -> bool:
        """Tell whether the other list surely has the same examples, in the same groups.

        Lists that can't be compared count as different. `ahead` and `noun` are not compared.
        """
        # `array_equal` also takes None, which equals only None.
        if not np.array_equal(self.groups, other.groups):  # type: ignore[arg-type]
            return False
        if self.items is other.items:
            return True
        # On arrays and DataFrames, == gives an array in place of True. On lists of them, it raises.
        with suppress(Exception):
            return (self.items == other.items) is True
        return False

    def order(self, block: int) -> NDArray[np.intp]:
        """Return the indices of all the examples, in the random order that this seed block gives.

        With groups, the groups come in a random order, and each group's examples stand together.
        """
        shuffled = _random_order(block, len(self))
        if self.groups is None:
            return shuffled
        group_order = _random_order(block, self.observation_count)
        return _gathered_by_group(shuffled, self.groups, group_order)

    def indices(self, block: int, max_groups: int | None, *, one_per_group: bool) -> Iterator[int]:
        """Iterate over the indices that a check may read, in the order for this seed block.

        The other two parameters matter only if there are groups. `max_groups` is how many groups
        are read, and None means all. With `one_per_group`, just one example of each group is read.
        """
        order = self.order(block)
        if self.groups is None:
            return map(int, order)
        group_count = min(max_groups or self.observation_count, self.observation_count)
        group_at_each_position = self.groups[order]
        # The n-th group to be read is `order[boundaries[n] : boundaries[n + 1]]`.
        boundaries = _group_boundaries(group_at_each_position)
        if one_per_group:
            group_starts = boundaries[:group_count]
            return map(int, order[group_starts])
        end_of_last_group = boundaries[group_count]
        return map(int, order[:end_of_last_group])


def _gathered_by_group(
    indices: NDArray[np.intp], groups: NDArray[np.intp], group_order: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Sort the indices of examples so that their groups follow each other in `group_order`.

    `groups` has the group of each example. Within a group, the indices keep their order.
    """
    # argsort inverts an order. If the groups come as [2, 0, 1], their ranks are [1, 2, 0].
    rank_of_group = np.argsort(group_order)
    group_of_each_index = groups[indices]
    sort_keys = rank_of_group[group_of_each_index]
    return indices[np.argsort(sort_keys, kind="stable")]


def _group_boundaries(group_numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the position at which each group starts, and lastly where the final group ends.

    For example, [4, 4, 0, 7, 7] gives [0, 2, 3, 5].
    """
    # A boundary is where a number differs from the one before it. Since -1 is never a group's
    # number, padding with it makes both ends count as boundaries.
    differences = np.diff(group_numbers, prepend=-1, append=-1)
    return np.flatnonzero(differences)


@lru_cache(maxsize=2)  # a check needs one order of the examples, and one of their groups
def _random_order(block: int, count: int) -> NDArray[np.intp]:
    """Return the numbers below `count` in the random order that this seed block gives.

    Each number gets a random sort key, which does not depend on `count`. So when examples are added
    to the end of a list, the earlier ones keep their order among themselves.
    """
    sort_keys = np.random.PCG64(block).random_raw(count)
    return np.argsort(sort_keys, kind="stable")


class ExamplePlaceholder(Placeholder):
    """What `sampled_from` returns: it stands for one example, or for one field of it."""

    # The end of the error that `Placeholder` raises if the user computes with this object.
    _advice = (
        'Pass it as it is, or one field as example["name"], and make the text or the number '
        "inside the experiment."
    )

    def __init__(self, examples: ExampleList | None, below: tuple[Any, ...] = ()) -> None:
        """Stand for each example of a list, or for one field of each.

        `below` has the keys that lead to the field: ("a", 0) for `example["a"][0]`.

        `examples` is None in the copy that an experiment keeps among its arguments. The arguments
        are digested and sent to other processes, and the whole list must not go with them.
        """
        super().__init__("EXAMPLE", below=below)
        self.examples = examples

    def __getitem__(self, key: object) -> "ExamplePlaceholder":
        """Stand for one field of the example, as in ``example["question"]``.

        Parameters
        ----------
        key : object
            A key or an index that each example has.

        Returns
        -------
        Placeholder
            The placeholder for that field.

        Examples
        --------
        >>> from pytest_claims import sampled_from
        >>> sampled_from([{"question": "Why?"}, {"question": "How?"}])["question"]
        EXAMPLE['question']
        """
        return ExamplePlaceholder(self.examples, (*self.below, key))

    def _as_written(self) -> str:
        return self.name + "".join(f"[{key!r}]" for key in self.below)

    if not TYPE_CHECKING:  # a type checker that saw this method would accept the mistake

        def __iter__(self) -> NoReturn:
            """Raise ClaimError. Without this, a loop would ask for [0], [1] and so on for ever."""
            self._refuse()


class IndexedExamples(Protocol[Example_co]):
    """Stands in a signature for a list or a data set: whatever has its examples by position."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Example_co: ...


class FrameOfExamples(Protocol):
    """Stands in a signature for a pandas DataFrame, whose rows are the examples."""

    @property
    def iloc(self) -> object:
        """Picks rows by their position."""


@overload
def sampled_from(
    examples: FrameOfExamples,
    *,
    group: str | int | Callable[[Any], Hashable] | None = None,
    ahead: int = 0,
) -> ExamplePlaceholder: ...


@overload
def sampled_from(
    examples: IndexedExamples[Example_co],
    *,
    group: str | int | Callable[[Example_co], Hashable] | None = None,
    ahead: int = 0,
) -> Example_co: ...


def sampled_from(
    examples: FrameOfExamples | IndexedExamples[object],
    *,
    group: str | int | Callable[[Any], Hashable] | None = None,
    ahead: int = 0,
) -> object:
    """Stand for one example after another in the arguments of `trial`.

    The examples are drawn at random and without replacement, and a check stops as soon as it has
    read enough of them. Its keywords that say "seeds" then count examples. Give the same
    placeholder to both sides, so that they get the same example.

    Parameters
    ----------
    examples : sequence or DataFrame
        Up to 20,000,000 examples, such as the questions of a test set. A DataFrame gives its rows.
    group : str, int or callable, optional
        A field of the example, or a function of it, that is the same for examples which depend on
        each other. Whole groups are then drawn, and each counts once.
    ahead : int, default=0
        How many calls to keep in flight, as for a remote model. Up to so many examples may be
        computed that the check never reads.

    Returns
    -------
    Placeholder
        The placeholder. ``example["name"]`` stands for one field of it. A type checker takes it for
        an item of the sequence.

    Raises
    ------
    ClaimError
        If `examples` is empty or can't be read by position, or an example has no group.

    Examples
    --------
    >>> from pytest_claims import Session, sampled_from, trial
    >>> sums = [{"terms": (n, n + 1), "answer": 2 * n + 1} for n in range(500)]
    >>> def is_right(terms, answer):
    ...     return sum(terms) == answer
    >>> example = sampled_from(sums)
    >>> correct = trial(is_right, terms=example["terms"], answer=example["answer"])
    >>> with Session() as session:
    ...     check = session.claim("Over 80% of the sums are right.").usually(correct, share=0.8)
    >>> check.verdict, check.size < len(sums)
    ('supported', True)
    """
    _refuse_unless_list_of_examples(examples)
    if not isinstance(ahead, Integral) or ahead < 0:
        raise ClaimError(
            f"The keyword ahead must be a number of examples, such as 8, not {ahead!r}."
        )
    example_list = ExampleList(examples, int(ahead))
    if group is not None:
        example_list = _with_groups(example_list, group)
    return ExamplePlaceholder(example_list)


def _with_groups(examples: ExampleList, group: Any) -> ExampleList:
    """Return the list with its examples in groups, as the `group=` of `sampled_from` asks."""
    groups = _number_the_groups(examples, group)
    # Reports name a group after its field, so "passage_id" gives "passage".
    noun = noun_of_group([group]) if isinstance(group, str) else "group"
    return replace(examples, groups=groups, noun=noun)


def _refuse_unless_list_of_examples(examples: Any) -> None:
    """Refuse what can't be counted and read by position, or has no examples or too many."""
    is_sequence = hasattr(examples, "__len__") and hasattr(examples, "__getitem__")
    if not is_sequence or isinstance(examples, str | bytes | Mapping):
        raise ClaimError(
            "The function sampled_from takes a list, another sequence or a DataFrame, whose "
            f"examples it can count and pick by position. Got the {type(examples).__name__} "
            f"{reprlib.repr(examples)}: make a list of the examples first."
        )
    if len(examples) == 0:
        raise ClaimError("The function sampled_from was given no examples: the list is empty.")
    if len(examples) > MAX_EXAMPLES:
        raise ClaimError(
            f"The function sampled_from takes at most {MAX_EXAMPLES:,} examples, not "
            f"{len(examples):,}. Give it a random part of them."
        )


def _number_the_groups(examples: ExampleList, group: Any) -> NDArray[np.intp]:
    """Number the examples' groups as they first appear: labels "b", "a", "b" give [0, 1, 0].

    `group` is the keyword of `sampled_from`. An example without a usable label is refused.
    """
    label_at = _label_reader(examples, group)
    number_of_label: dict[Hashable, int] = {}
    groups = np.empty(len(examples), np.intp)
    for index in range(len(examples)):
        try:
            label = label_at(index)
            _require_label(label)
            groups[index] = number_of_label.setdefault(label, len(number_of_label))
        except Exception as error:
            raise _no_group_error(index, group, error) from error
    return groups


def _require_label(label: Any) -> None:
    """Raise ValueError if the label of a group is None or NaN."""
    if label is None or label != label:  # only NaN and its like differ from themselves
        raise ValueError(f"it is {label}")


def _no_group_error(index: int, group: Any, cause: Exception) -> ClaimError:
    """Build the error for an example whose group's label can't be read or used."""
    return ClaimError(
        f"Example {index} has no group {getattr(group, '__name__', group)!r}: "
        f"{type(cause).__name__}: {cause}. Each needs a label, such as a text or a number."
    )


def _label_reader(examples: ExampleList, group: Any) -> Callable[[int], Any]:
    """Return a function that takes an example's index, and gives the label of its group."""
    column_names = getattr(examples.items, "columns", ())
    if not callable(group) and group in column_names:
        labels = list(examples.items[group])  # a DataFrame is slow to read row by row
        return labels.__getitem__
    return lambda index: _group_label(examples.at(index), group)


def _group_label(example: Any, group: Any) -> Any:
    """Return the label of an example's group. `group` is a function, an attribute or a key.

    `group="passage"` reads `example["passage"]` if the example has keys, as a dict does, and
    otherwise `example.passage`.
    """
    if callable(group):
        return group(example)
    is_attribute = isinstance(group, str) and not hasattr(example, "keys")
    return getattr(example, group) if is_attribute else example[group]


class _ExampleDigests(NamedTuple):
    """The digests of one example.

    `identity` names the example's stored result, and `content` shows whether the example is a
    duplicate of another. The two differ only for a row of a DataFrame. There, `identity` also
    covers the row's label in the index, since a trial can read that label.
    """

    identity: str
    content: str
    # The digests of the project's functions, classes and other globals that the examples hold.
    # There are none for plain data. One fingerprint reads all the examples in turn, so this also
    # has the code of those that were drawn earlier.
    project_code: list[tuple[GlobalName, str]]


class _ExampleDigester:
    """Digests the examples of one list, one after another."""

    def __init__(self, examples: ExampleList, fingerprint: Fingerprint) -> None:
        self._is_frame = hasattr(examples.items, "columns")
        self._fingerprint = fingerprint

    def digests_of(self, example: Any, index: int) -> _ExampleDigests:
        """Digest an example. Its `index` in the list is for the error if it can't be read."""
        is_row = self._is_frame and hasattr(example, "to_dict")
        if is_row:
            row_label = example.name  # pandas calls a row's label in the index its name
            cells = example.to_dict()
            identity = self._digest([row_label, cells], index)
            content = self._digest(cells, index)
        else:
            identity = content = self._digest(example, index)
        project_code = self._fingerprint.digest_reached_globals()  # of all examples so far
        return _ExampleDigests(identity, content, sorted(project_code.items()))

    def _digest(self, value: object, index: int) -> str:
        """Digest any kind of value, with the files behind its paths, or else raise ClaimError."""
        try:
            return self._fingerprint.digest_argument(value, strict=False, read_paths=True)
        except CannotIdentify as reason:
            raise ClaimError(
                f"Example {index} can't be told from the others, because {reason}. Sample from "
                "names or numbers, and look the example up inside the experiment."
            ) from None


class ExampleDraws:
    """Gives the `Draw` for each index of a list of examples, within one check.

    A draw has a name, under which its result is stored, and a seed. Both come from a digest of the
    example. Equal examples are still separate trials, so the name also says whether this is the
    first of them, the second, and so on. To keep that count fixed, examples are always drawn in the
    order of the seed block, whichever index is asked for first.
    """

    def __init__(
        self, examples: ExampleList, block: int, takes_seed: bool, fingerprint: Fingerprint
    ) -> None:
        """`takes_seed` says whether the experiment's function is given a seed beside the example.

        `fingerprint` is a new one, which will digest the examples.
        """
        self._examples = examples
        self._order = examples.order(block)
        self._digester = _ExampleDigester(examples, fingerprint)
        # Without a seed, a draw's name omits the block, so that all blocks share its stored result.
        self._block_in_names = block if takes_seed else None
        self._drawn: dict[int, Draw] = {}  # the draws so far, by the example's index
        self._times_drawn = Counter[str]()  # by identity, to give equal examples different names
        # For `is_duplicate`: the contents drawn so far, and the examples that repeat one.
        self._contents_seen: set[str] = set()
        self._indices_of_copies: set[int] = set()

    def __getitem__(self, index: int) -> Draw:
        """Return the draw for the example at this index of the list."""
        self._draw_up_to(index)
        return self._drawn[index]

    def is_duplicate(self, index: int) -> bool:
        """Tell whether this example duplicates the content of one that is drawn before it."""
        self._draw_up_to(index)
        return index in self._indices_of_copies

    def _draw_up_to(self, index: int) -> None:
        """Draw further examples in their order, until the one at this index is among them."""
        if not 0 <= index < len(self._order):
            raise ClaimError(
                f"There is no example {index}: the list has {len(self._order):,}, counted from 0."
            )
        while index not in self._drawn:
            next_index = int(self._order[len(self._drawn)])
            self._drawn[next_index] = self._draw(next_index)

    def _draw(self, index: int) -> Draw:
        """Make the draw for the next example in the order, and note whether it is a copy."""
        example = self._examples.at(index)
        digests = self._digester.digests_of(example, index)
        if digests.content in self._contents_seen:
            self._indices_of_copies.add(index)
        self._contents_seen.add(digests.content)

        name = self._new_name(digests)
        seed = int(name, 16) % SEED_LIMIT
        return Draw(seed, name, f"example {index}", index=index, example=example)

    def _new_name(self, digests: _ExampleDigests) -> str:
        """Count one more draw of an example, and return a hexadecimal name for that draw.

        The count is part of the name, so an example that is in the list twice gets two names.
        """
        self._times_drawn[digests.identity] += 1
        occurrence = self._times_drawn[digests.identity]
        digest = sha([digests.identity, occurrence, digests.project_code, self._block_in_names])
        return digest[:_DRAW_NAME_LENGTH]
