"""An experiment: the user's function, and the arguments that it gets beside the seed.

`trial(fn, **kwargs)` makes one with `Experiment.from_call`, and runs nothing. When a check needs a
trial, a backend asks `Experiment.call_for` for the call on one draw.

The arguments are copied at both moments. The first copy keeps out what the user changes later, and
the second keeps one trial's changes from the next. The second also fills in the placeholders.
"""

import copy
import inspect
import pickle
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.changes.snapshot import Snapshot
from pytest_claims.trials.experiments.call_site import CallSite
from pytest_claims.trials.experiments.call_text import (
    argument_text,
    keyword_texts,
    name_of,
    short_repr,
)
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.examples import ExampleList, ExamplePlaceholder
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.experiments.placeholders import SEEDS, Placeholder, filled_copy
from pytest_claims.trials.experiments.signatures import (
    asks_for_seed,
    refuse_wrong_arguments,
)

# The function is copied like an argument, since a `partial` may hold data and placeholders.
# This is its name among the arguments.
_FUNCTION = "the function"


@dataclass(frozen=True, eq=False)
class Experiment:
    """A call of the user's function that lacks only its seed.

    Attributes
    ----------
    fn, kwargs
        The function and its arguments, as they were when `trial` was called.
    text
        How messages and reports show the call, as in "train(rate=0.1)".
    copied_arguments
        The names of the arguments that are copied for each trial. All trials share the others.
    placeholders
        The names of the placeholders within the arguments, such as "SEED" and "FOLDER".
    revision
        The revision that `.at(...)` has named. None for today's code.
    takes_seed
        Whether a trial gets a seed, as `seed=` or through a placeholder. This is False only for
        an experiment on examples that does not ask for a seed.
    batch_size
        The `n` of `SEEDS(n)`, or 0 if each trial has a single seed.
    examples
        The list of `sampled_from`, if an argument holds one of its examples.
    local
        Whether `.local()` has asked for trials in the claim's own process.
    snapshot
        What the function read when `trial` was called.
    call_site
        Where `trial` was called.
    same
        The names of the arguments that keep today's values at a revision, from `.at(same=...)`.
    """

    fn: Callable[..., Any]
    kwargs: dict[str, Any]
    text: str
    # These two are tuples because an experiment at a revision is keyed by its pickle. A set's
    # order, and so that key, would differ from run to run.
    copied_arguments: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    revision: str | None = None
    takes_seed: bool = True
    batch_size: int = 0
    examples: ExampleList | None = None
    local: bool = False
    snapshot: Snapshot | None = None
    call_site: CallSite | None = None
    same: frozenset[str] = frozenset()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out of a pickle what only the claim's process needs.

        Another process can do without the list of examples, since each draw carries its example.
        """
        return vars(self) | {"examples": None, "snapshot": None, "call_site": None}

    @classmethod
    def from_call(cls, fn: Callable[..., Any], kwargs: dict[str, Any]) -> "Experiment":
        """Make the experiment of `trial(fn, **kwargs)`, or raise ClaimError for a wrong call.

        It gets copies of the function and its arguments, and a snapshot of what the function reads.
        """
        _refuse_unless_callable(fn)
        text = f"{name_of(fn)}({', '.join(keyword_texts(kwargs))})"
        call = _CopiedCall(fn, kwargs, text)
        experiment = cls(
            call.fn,
            call.kwargs,
            text,
            copied_arguments=call.names_to_copy_for_each_trial(),
            placeholders=tuple(sorted(call.placeholder_names)),
            takes_seed=call.takes_seed(),
            batch_size=call.batch_size(),
            examples=call.examples,
            snapshot=Snapshot.take(call.fn, call.kwargs.values()),
            call_site=CallSite.of_caller(),
        )
        # This comes last, since only the finished experiment knows whether it will pass `seed=`.
        refuse_wrong_arguments(call.fn, call.kwargs, text, gets_seed=experiment._gets_seed_keyword)
        return experiment

    @property
    def _gets_seed_keyword(self) -> bool:
        """Whether each trial passes `seed=`. A placeholder for the seed takes the place of that."""
        has_placeholder_for_seed = "SEED" in self.placeholders or "SEEDS" in self.placeholders
        return self.takes_seed and not has_placeholder_for_seed

    @cached_property
    def function_id(self) -> str:
        """A text that identifies its function and revision, whatever the arguments are.

        `train(rate=0.1)` and `train(rate=0.2)` have the same id. Trials that may write the same
        files take their lock by it.
        """
        return f"{_code_id(self.fn)}@{self.revision}"

    @cached_property
    def code_ids(self) -> frozenset[str]:
        """The texts that identify its function, and each function or class among its arguments.

        Experiments with equal ids count as the same code. `train(rate=0.1)` and `train(rate=0.2)`
        do, while `train(unit=relu)` and `train(unit=tanh)` do not.
        """
        argument_ids = [_code_id(value) for value in self.kwargs.values() if callable(value)]
        return frozenset([self.function_id, *argument_ids])

    def differing_arguments(self, other: "Experiment") -> set[str]:
        """Name the arguments whose texts differ in the two experiments, or that only one has."""
        ours = {name: argument_text(value) for name, value in self.kwargs.items()}
        theirs = {name: argument_text(value) for name, value in other.kwargs.items()}
        return {name for name in ours | theirs if ours.get(name) != theirs.get(name)}

    def text_with_only(self, names: Collection[str]) -> str:
        """Write out the call with only the named arguments, as in "train(rate=0.1, ...)"."""
        shown = {name: value for name, value in self.kwargs.items() if name in names}
        arguments = keyword_texts(shown)
        if len(shown) < len(self.kwargs):
            arguments.append("...")
        text = f"{name_of(self.fn)}({', '.join(arguments)})"
        return f"{text}.at({self.revision!r})" if self.revision else text

    def as_local(self) -> "Experiment":
        """Return this experiment with its trials kept in the claim's own process."""
        return replace(self, local=True)

    def at(self, revision: str, same: Iterable[str] = ()) -> "Experiment":
        """Return this experiment at a git revision. The caller has checked the names in `same`."""
        if self.revision is not None:
            raise ClaimError(f"{self.text} already has a revision. Call .at(...) only once.")
        text = f"{self.text}.at({revision!r})"
        return replace(self, revision=revision, text=text, same=frozenset(same))

    def call_for(self, draw: Draw, folder: Path | None = None) -> Callable[[], Any]:
        """Build the call for one trial, with fresh copies of the arguments.

        The placeholders are filled in from `draw`, and `FOLDER` from `folder`.
        """
        example = self._example_of(draw)
        # `value_for(SEED)` is this trial's seed, and likewise for the other placeholders.
        value_for = partial(self._value_of_placeholder, draw, example, folder)

        def fresh_copy(name: str, value: Any) -> Any:
            """Copy an argument with its placeholders filled in, unless all trials share it."""
            return filled_copy(value, value_for) if name in self.copied_arguments else value

        kwargs = {"seed": draw.seed} if self._gets_seed_keyword else {}
        for name, value in self.kwargs.items():
            kwargs[name] = fresh_copy(name, value)
        fn = fresh_copy(_FUNCTION, self.fn)
        return partial(fn, **kwargs)

    def _value_of_placeholder(
        self, draw: Draw, example: Any, folder: Path | None, placeholder: Placeholder
    ) -> object:
        """Return what a placeholder stands for in the trial with this draw, example and folder."""
        if placeholder.name == "SEED":
            return draw.seed
        if placeholder.name == "SEEDS":
            return list(draw.batch)
        if placeholder.name == "FOLDER":
            # `below` is the path within the folder: ("a", "b") for `FOLDER / "a" / "b"`.
            # A trial whose experiment has FOLDER is always given a `folder`.
            return Path(folder or "", *placeholder.below)
        return self._part_of_example(example, placeholder, draw)

    def _example_of(self, draw: Draw) -> Any:
        """Return the example of a draw, or None if the draw is a seed or a batch.

        A draw carries its example in one of three forms: pickled, as it is, or only by its index.
        """
        if draw.pickled_example:  # the draw was sent to another process
            return pickle.loads(draw.pickled_example)
        if draw.example is not None:  # the draw was made in this process
            return draw.example
        if draw.index is not None and self.examples is not None:
            # The example could not be pickled, so only its index was sent. A fork has the list.
            return self.examples.at(draw.index)
        return None

    def _part_of_example(self, example: Any, placeholder: Placeholder, draw: Draw) -> Any:
        """Return a copy of what a placeholder such as `example["question"]` picks of an example."""
        part = example
        try:
            for key in placeholder.below:  # ("a", 0) for `example["a"][0]`
                part = part[key]
        except (LookupError, TypeError):
            raise ClaimError(
                f"There is no {placeholder!r} in {draw.label}, which is {short_repr(example)}."
            ) from None
        part = copy.deepcopy(part)
        # A `Launcher` runs a command line, on which a dict or a list has to be written as text.
        return self.fn.as_argument(part) if isinstance(self.fn, Launcher) else part


class _CopiedArgument(NamedTuple):
    """An argument of `trial` as its experiment keeps it, and the placeholders within it."""

    value: Any
    placeholders: list[Placeholder]
    is_copy: bool  # False if it could not be copied, so that `value` is the author's own object


def _copy_argument(value: Any, text: str) -> _CopiedArgument:
    """Deep-copy an argument, with its placeholders unfilled. `text` shows the call in messages."""
    if value is SEEDS:
        raise ClaimError(f"{text}: SEEDS needs the size of a batch, as in SEEDS(32).")
    placeholders = []

    def note_and_keep(placeholder: Placeholder) -> Placeholder:
        """Note a placeholder that the copying has met, and leave it unfilled in the copy."""
        placeholders.append(placeholder)
        return _without_example_list(placeholder)

    try:
        # `filled_copy` calls its function for each placeholder, which here serves to find them.
        copied = filled_copy(value, note_and_keep)
    except Exception:
        # All trials share a value that can't be copied. If they change it, a repeat shows that.
        return _CopiedArgument(value, placeholders, is_copy=False)
    return _CopiedArgument(copied, placeholders, is_copy=True)


class _CopiedCall:
    """A copy of what `trial` was given, and what the placeholders in it ask of each trial."""

    def __init__(self, fn: Callable[..., Any], kwargs: dict[str, Any], text: str) -> None:
        """Copy the function and the arguments. `text` shows the call in messages."""
        self._text = text
        originals = kwargs | {_FUNCTION: fn}  # the function is copied as one more argument
        self._copies = {name: _copy_argument(value, text) for name, value in originals.items()}
        self.fn = self._copies[_FUNCTION].value
        self.kwargs = {name: self._copies[name].value for name in kwargs}

        # The placeholders from all the arguments, and the one list of examples behind them, if any.
        self._placeholders: list[Placeholder] = []
        for argument in self._copies.values():
            self._placeholders += argument.placeholders
        self.placeholder_names = frozenset(placeholder.name for placeholder in self._placeholders)
        self.examples = common_example_list(_example_lists_of(self._placeholders), text)

    def takes_seed(self) -> bool:
        """Say whether each trial gets a seed.

        An experiment without examples always does. One on examples does only if it has SEED among
        its arguments, or if its function asks for a `seed` that the author has not passed.
        """
        if self.examples is None or "SEED" in self.placeholder_names:
            return True
        return "seed" not in self.kwargs and asks_for_seed(self.fn)

    def names_to_copy_for_each_trial(self) -> tuple[str, ...]:
        """Name the arguments of which each trial gets a copy of its own."""
        names = [name for name, argument in self._copies.items() if argument.is_copy]
        if self.examples is None:
            # A trial on a seed may change any of its arguments, as by training a model.
            return tuple(names)
        # A trial on an example only queries a model, which may be too large to copy each time.
        # So only the arguments with placeholders are copied, since copying is what fills those in.
        return tuple(name for name in names if self._copies[name].placeholders)

    def batch_size(self) -> int:
        """Return the `n` of `SEEDS(n)`, or 0 without one. Refuse placeholders that conflict."""
        sizes = {placeholder.size for placeholder in self._placeholders if placeholder.size}
        if not sizes:
            return 0
        if len(sizes) > 1 or self.placeholder_names & {"SEED", "EXAMPLE"}:
            raise ClaimError(
                f"{self._text}: SEEDS can't be combined with SEED, with sampled_from, or with "
                "SEEDS of another size."
            )
        return sizes.pop()


def _example_lists_of(placeholders: list[Placeholder]) -> list[ExampleList | None]:
    """Return the list behind each placeholder that `sampled_from` has made."""
    return [
        placeholder.examples
        for placeholder in placeholders
        if isinstance(placeholder, ExamplePlaceholder)
    ]


def _without_example_list(placeholder: Placeholder) -> Placeholder:
    """Return a placeholder that stands for the same thing, and holds no list of examples.

    That list must not be digested, or sent to another process, along with the arguments.
    """
    if isinstance(placeholder, ExamplePlaceholder):
        return ExamplePlaceholder(examples=None, below=placeholder.below)
    return placeholder


def _refuse_unless_callable(fn: object) -> None:
    """Refuse a function's result that was given to `trial` in place of the function."""
    if not callable(fn):
        raise ClaimError(
            f"trial takes the experiment's function, not its result: got {short_repr(fn)}. "
            "Write trial(train, rate=0.1), and not trial(train(rate=0.1))."
        )


def common_example_list(lists: Iterable[ExampleList | None], subject: str) -> ExampleList | None:
    """Return the list of examples that all the given lists equal, or refuse if they differ.

    Entries that are None are skipped, and the result is None if no list remains. The refusal's
    message begins with `subject`, such as "train(rate=0.1)".
    """
    example_lists = [examples for examples in lists if examples is not None]
    if not example_lists:
        return None
    first = example_lists[0]
    for other in example_lists:
        if not other.is_same(first):
            raise ClaimError(
                f"{subject} samples from two different lists, of {len(first):,} and "
                f"{len(other):,} examples. Both sides must get the same example: call "
                "sampled_from once, on a list whose entries hold all that they need."
            )
    # Equal lists may differ in how many trials they let start early. The smallest limit suits all.
    return min(example_lists, key=lambda examples: examples.ahead)


def _code_id(fn: Any) -> str:
    """Return a text such as "models.train:<digest>" for the code behind a callable.

    It tells which function this is, whatever `partial` or decorator is around it. Unlike a
    fingerprint, it ignores the values that the code reads.
    """
    while isinstance(fn, partial):
        fn = fn.func
    if isinstance(fn, Launcher):  # such as `command(...)`, whose code is its command line
        return fn.label
    unwrapped = inspect.unwrap(fn)
    # A callable object has no name of its own, so its class stands for it.
    definition = unwrapped if hasattr(unwrapped, "__qualname__") else type(unwrapped)
    # Two lambdas have the same name, so the bytecode has to tell them apart. A class has none.
    code = getattr(definition, "__code__", None)
    digest = None if code is None else sha([code.co_code, code.co_names])
    return f"{getattr(definition, '__module__', None)}.{definition.__qualname__}:{digest}"
