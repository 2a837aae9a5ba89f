"""An experiment: a function, and the arguments that it gets beside the seed."""

import copy
import inspect
import pickle
import re
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, partial, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.changes.snapshot import Snapshot
from pytest_claims.trials.experiments.call_site import CallSite
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.examples import ExampleList, ExamplePlaceholder
from pytest_claims.trials.experiments.placeholders import SEEDS, Placeholder, filled_copy

_FUNCTION = "the function"  # its name among the arguments
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 100


@dataclass(frozen=True)
class Launcher(ABC):
    """A callable whose work is done in another process, so that its own code says nothing."""

    @property
    @abstractmethod
    def launches(self) -> str:
        """Names what it runs."""

    @property
    def signature(self) -> inspect.Signature:
        """By default it takes only the seed."""
        return inspect.Signature([inspect.Parameter("seed", inspect.Parameter.KEYWORD_ONLY)])

    def as_argument(self, example: Any) -> Any:
        """The form in which it takes an example."""
        return example


@dataclass(frozen=True, eq=False)
class Experiment:
    """A call that lacks only its seed. `text` is how reports show it."""

    fn: Callable[..., Any]
    kwargs: dict[str, Any]
    text: str
    copied: frozenset[str] = frozenset()  # the arguments that each trial gets its own copy of
    placeholders: frozenset[str] = frozenset()  # the names of those in the arguments
    revision: str | None = None
    takes_seed: bool = True  # as `seed=` or through a placeholder
    batch_size: int = 0
    examples: ExampleList | None = None
    local: bool = False
    snapshot: Snapshot | None = None  # what its function read, if it was made inside a claim
    call_site: CallSite | None = None  # where `trial` was called
    same: frozenset[str] = frozenset()  # the arguments that are meant to be today's at a revision

    def __getstate__(self) -> dict[str, Any]:
        """Another process is sent each example that it needs, and never the list."""
        return vars(self) | {"examples": None, "snapshot": None, "call_site": None}

    @classmethod
    def checked(cls, fn: Callable[..., Any], kwargs: dict[str, Any]) -> "Experiment":
        """Check the call and take copies, so that later changes to an argument don't reach it."""
        if not callable(fn):
            raise ClaimError(
                f"trial takes the experiment's function, not its result: got {_SHORT.repr(fn)}."
            )
        arguments = ", ".join(f"{name}={_show(value)}" for name, value in kwargs.items())
        text = f"{name_of(fn)}({arguments})"
        copied, filled = set(), set()  # names of arguments; `filled` ones hold a placeholder
        met: list[Placeholder] = []

        def meet(placeholder: Placeholder) -> Placeholder:
            met.append(placeholder)
            if isinstance(placeholder, ExamplePlaceholder):
                return ExamplePlaceholder(None, placeholder.below)
            return placeholder

        def copy_of(name: str, value: Any) -> Any:
            if value is SEEDS:
                raise ClaimError(f"{text}: SEEDS needs the size of a batch, as in SEEDS(32).")
            count = len(met)
            with suppress(Exception):  # then it is passed as it is, and the repeat shows any state
                value = filled_copy(value, meet)
                copied.add(name)
                filled.update([name] if len(met) > count else [])
            return value

        kwargs = {name: copy_of(name, value) for name, value in kwargs.items()}
        fn = copy_of(_FUNCTION, fn)
        names, sizes = frozenset(p.name for p in met), {p.size for p in met if p.size}
        lists = [p.examples for p in met if isinstance(p, ExamplePlaceholder)]
        examples = common_example_list(lists, text)
        if sizes and (len(sizes) > 1 or names & {"SEED", "EXAMPLE"}):
            raise ClaimError(
                f"{text}: SEEDS can't be combined with SEED, with sampled_from, or with "
                "SEEDS of another size."
            )
        names_seed = "seed" not in kwargs and _names_seed(fn)
        takes_seed = examples is None or "SEED" in names or names_seed
        experiment = cls(
            fn,
            kwargs,
            text,
            # A model that answers examples may be large, and is not trained by them.
            copied=frozenset(copied if examples is None else filled),
            placeholders=names,
            takes_seed=takes_seed,
            batch_size=max(sizes, default=0),
            examples=examples,
            snapshot=Snapshot.take([fn, *kwargs.values()]),
            call_site=CallSite.of_caller(),
        )
        _check_call(fn, kwargs, text, experiment._gets_seed_keyword)
        return experiment

    @property
    def _gets_seed_keyword(self) -> bool:
        return self.takes_seed and not self.placeholders & {"SEED", "SEEDS"}

    @cached_property
    def function(self) -> str:
        """Names the code that is called, whatever arguments are bound to it."""
        return f"{_code_name(self.fn)}@{self.revision}"

    @cached_property
    def code(self) -> frozenset[str]:
        """Names that function, and any that it is given as an argument."""
        given = map(_code_name, filter(callable, self.kwargs.values()))
        return frozenset([self.function, *given])

    def differing_arguments(self, other: "Experiment") -> set[str]:
        ours, theirs = ({(n, _show(v)) for n, v in e.kwargs.items()} for e in (self, other))
        return {name for name, _ in ours ^ theirs}

    def text_with(self, arguments: set[str]) -> str:
        """Its text, with only these of its arguments."""
        kept = [
            f"{name}={_show(value)}" for name, value in self.kwargs.items() if name in arguments
        ]
        listed = ", ".join(kept + ["..."] * (len(kept) < len(self.kwargs)))
        return f"{name_of(self.fn)}({listed})" + f".at({self.revision!r})" * bool(self.revision)

    def kept_local(self) -> "Experiment":
        return replace(self, local=True)

    def at(self, revision: str, same: Iterable[str] = ()) -> "Experiment":
        """Return this experiment at a revision. `checked_same` has to have accepted `same`."""
        if self.revision is not None:
            raise ClaimError(f"{self.text} already has a revision.")
        text = f"{self.text}.at({revision!r})"
        return replace(self, revision=revision, text=text, same=frozenset(same))

    def fresh_call(self, draw: Draw, folder: Path | None = None) -> Callable[[], Any]:
        """The call for one trial, with its placeholders filled in."""
        example = draw.example
        if draw.pickled_example:
            example = pickle.loads(draw.pickled_example)
        elif example is None and draw.index is not None and self.examples is not None:
            example = self.examples.at(draw.index)  # in a fork, if it could not be pickled

        def fill(placeholder: Placeholder) -> object:
            match placeholder.name:
                case "SEED":
                    return draw.seed
                case "SEEDS":
                    return list(draw.batch)
                case "FOLDER":
                    return Path(folder or "", *placeholder.below)
            try:
                part = reduce(getitem, placeholder.below, example)
            except (LookupError, TypeError):
                raise ClaimError(
                    f"There is no {placeholder!r} in {draw.label}, which is {_SHORT.repr(example)}."
                ) from None
            part = copy.deepcopy(part)
            return self.fn.as_argument(part) if isinstance(self.fn, Launcher) else part

        def own(name: str, value: Any) -> Any:
            return filled_copy(value, fill) if name in self.copied else value

        kwargs = {"seed": draw.seed} if self._gets_seed_keyword else {}
        kwargs |= {name: own(name, value) for name, value in self.kwargs.items()}
        return partial(own(_FUNCTION, self.fn), **kwargs)

    @property
    def made_with(self) -> Snapshot | None:  # BRIDGE
        return self.snapshot

    @property
    def function_id(self) -> str:  # BRIDGE
        return self.function

    @property
    def code_ids(self) -> frozenset[str]:  # BRIDGE
        return self.code

    call_for = fresh_call  # BRIDGE

    text_with_only = text_with  # BRIDGE

    as_local = kept_local  # BRIDGE

    @classmethod
    def from_call(cls, fn: Callable[..., Any], kwargs: dict[str, Any]) -> "Experiment":
        return cls.checked(fn, kwargs)


def common_example_list(lists: Iterable[ExampleList | None], user: str) -> ExampleList | None:
    """The list that they all are, if there is any."""
    found = [each for each in lists if each is not None]
    if other := next((each for each in found if not each.is_same(found[0])), None):
        raise ClaimError(
            f"{user} samples from two different lists, of {len(found[0]):,} and {len(other):,} "
            "examples. Both sides must get the same example: call sampled_from once, on a list "
            "whose entries hold all that they need."
        )
    return min(found, key=lambda each: each.ahead, default=None)


def _names_seed(fn: Callable[..., Any]) -> bool:
    """`**kwargs` alone does not ask for a seed, and may be passed on to what refuses one."""
    outer, inner = (
        found.parameters if (found := signature(f)) else {} for f in (fn, inspect.unwrap(fn))
    )
    return "seed" in outer or (
        "seed" in inner and any(p.kind is p.VAR_KEYWORD for p in outer.values())
    )


def _code_name(fn: Any) -> str:
    while isinstance(fn, partial):
        fn = fn.func
    if isinstance(fn, Launcher):
        return fn.launches
    fn = inspect.unwrap(fn)
    fn = fn if hasattr(fn, "__qualname__") else type(fn)
    code = getattr(fn, "__code__", None)
    digest = code and sha([code.co_code, code.co_names])
    return f"{getattr(fn, '__module__', None)}.{fn.__qualname__}:{digest}"


def name_of(fn: Any) -> str:
    if isinstance(fn, partial):
        bound = [*map(_show, fn.args), *(f"{k}={_show(v)}" for k, v in fn.keywords.items())]
        return f"partial({', '.join([name_of(fn.func), *bound])})"
    if isinstance(fn, Launcher):
        return fn.launches
    return str(getattr(fn, "__name__", type(fn).__name__))


def _show(value: Any) -> str:
    if inspect.ismodule(value):  # numpy has an `ndim` and a `shape` of its own
        return value.__name__
    if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial):
        return name_of(value)
    dimensions = getattr(value, "ndim", None)  # a mock has every attribute
    if isinstance(dimensions, int) and dimensions:
        return f"<{type(value).__name__} of shape {tuple(value.shape)}>"
    # An address would make the same experiment look changed in every run.
    return re.sub(r"\s+", " ", re.sub(r" at 0x[0-9a-fA-F]+", "", _SHORT.repr(value)))


def signature(fn: Callable[..., Any]) -> inspect.Signature | None:
    if isinstance(fn, Launcher):
        return fn.signature
    # A decorator may add, drop or change arguments, so the wrapped function's word is not enough.
    try:
        return inspect.signature(fn, follow_wrapped=False)
    except (TypeError, ValueError):
        return None


def _check_call(fn: Callable[..., Any], kwargs: dict[str, Any], text: str, gets_seed: bool) -> None:
    if gets_seed and "seed" in kwargs:
        raise ClaimError(
            f"{text}: the plugin supplies the seed. For fixed seeds, use claim.reproduces."
        )
    if (expected := signature(fn)) is None:
        return
    parameters = expected.parameters.values()
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        if gets_seed and "seed" not in names:
            raise ClaimError(
                f"{text}: an experiment must take the keyword `seed` ({{seed}} in a command), or "
                "have SEED among its arguments, as in random_state=SEED."
            )
        for name in kwargs:
            if name not in names:
                guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, names, 1))
                raise ClaimError(
                    f"{text} has no keyword {name!r}; it takes {', '.join(names)}.{guess}"
                )
    try:
        expected.bind(**({"seed": 0} if gets_seed else {}), **kwargs)
    except TypeError as error:
        raise ClaimError(f"{text} can't be called: {error}.") from None


one_list = common_example_list  # BRIDGE
signature_of = signature  # BRIDGE
