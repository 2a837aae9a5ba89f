"""Quantities: lazy values, one for each seed, that combine seed by seed."""

import copy
import operator
import reprlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import repeat
from numbers import Integral, Real
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from pytest_claims import units
from pytest_claims.checks.labels import Labels, labels_of, positions
from pytest_claims.checks.values import (
    conditions,
    describe,
    is_text,
    numbers,
    numbers_or_text,
    rounding_in,
)
from pytest_claims.errors import ClaimError
from pytest_claims.frames.frame import Column
from pytest_claims.trials.experiment import Experiment, name_of
from pytest_claims.trials.results import Unusable

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "|": operator.or_,
}


_COMPARISONS = {_OPERATORS[symbol] for symbol in ("<", "<=", ">", ">=", "==", "!=")}


@dataclass(frozen=True, eq=False)
class Summary:
    """One number from all the rows or runs of its parts: a metric, or a statistic across tasks."""

    parts: tuple["Quantity", ...]

    @property
    def is_by_seed(self) -> bool:
        """Whether it also has a value on each seed, whose mean it is."""
        return False


Input = Experiment | Column | Summary


_KINDS = {"&": conditions, "|": conditions, "==": numbers_or_text, "!=": numbers_or_text}


class Comparison(NamedTuple):
    """The parts of a condition such as `a > b`."""

    symbol: str
    sides: tuple["Quantity", "Quantity"]


class Measured(NamedTuple):
    """A quantity's value on one seed, or on all the rows of recorded runs."""

    value: Any
    rounding: Any = None  # how far arithmetic may have taken it; None for a raw value
    compared: tuple[Any, ...] = ()  # the two sides, if the value is that of a comparison
    is_yes_or_no: bool = False  # whether it was true or false before it was taken as a number
    labels: Labels | None = None  # of its values, if they come from a pandas Series


@dataclass
class Evaluator:
    """Evaluates quantities on one seed, or on all the rows of recorded runs at once."""

    result_of: Callable[[Any], Any]  # of an input; a fresh copy each time
    half_precision: float = 0.0
    rows: int | None = None
    # The raw values that were taken as numbers or conditions, each with the quantity that gave it.
    operands: list[tuple["Quantity", Any]] = field(default_factory=list)
    mapped: list[Any] = field(default_factory=list)  # the results that a user's function was given

    def read(self, quantity: "Quantity", kind: Callable[[Any, object], Any]) -> Measured:
        """`kind` is `numbers`, `conditions` or `numbers_or_text`."""
        __tracebackhide__ = True
        raw, rounding, compared, _, labels = quantity.evaluate(self)
        value = kind(raw, quantity)
        if rounding is None:
            rounding = rounding_in(value, self.half_precision) if value.dtype == float else 0.0
            if quantity.inputs and not is_text(value):
                self.operands.append((quantity, value))
        is_yes_or_no = np.asarray(raw).dtype == bool
        return Measured(value, rounding, compared, is_yes_or_no, labels or labels_of(raw))


def _binary(symbol: str, reflected: bool = False) -> Callable[["Quantity", Any], "Quantity"]:
    def method(self: "Quantity", other: Any) -> "Quantity":
        if symbol == "+" and type(other) is int and not other:
            return self  # which is how sum() begins
        left, right = (as_quantity(other), self) if reflected else (self, as_quantity(other))
        read = _KINDS.get(symbol, numbers)
        # A sum of many is shown as one, and not as sums within sums.
        inside = slice(1, -1) if symbol == "+" and left.is_sum else slice(None)
        text = f"({str(left)[inside]} {symbol} {right})"
        result = _computed(text, _OPERATORS[symbol], read, left, right)
        result.is_sum = symbol == "+"
        if left.name or right.name:
            name = f"({(left.name or str(left))[inside]} {symbol} {right.name or right})"
            result.name = name if len(name) <= 200 else None
        if _OPERATORS[symbol] in _COMPARISONS:
            result.comparison = Comparison(symbol, (left, right))
        elif symbol in "+-":
            result.unit = units.of_sum(symbol, [q.unit for q in (left, right) if q.inputs])
        return result

    return method


class Quantity:
    """A value for each seed. Nothing runs until a verb of `claim` reads it."""

    __array_ufunc__ = None  # makes numpy hand `np.float64(2) * q` to us

    def __init__(
        self,
        text: str,
        inputs: tuple[Input, ...],
        evaluate: Callable[[Evaluator], Measured],
        functions: tuple[Any, ...] = (),
    ) -> None:
        self._text = text if len(text) <= 600 else f"{text[:300]} ... {text[-250:]}"
        self.inputs = inputs
        self.summaries = tuple(each for each in inputs if isinstance(each, Summary))
        read = inputs + inputs_of(*(part for each in self.summaries for part in each.parts))
        self.experiments = tuple(each for each in read if isinstance(each, Experiment))
        self.columns = tuple(each for each in read if isinstance(each, Column))
        self.evaluate = evaluate
        self.functions = functions  # those that `map` and `combine` apply on the way
        self.name: str | None = None
        self.unit: str | None = None
        self.comparison: Comparison | None = None
        self.is_sum = False

    def __repr__(self) -> str:
        return self._text

    @property
    def constant(self) -> float | None:
        """Its value, if it is a plain number."""
        value: Any = None if self.inputs else self.evaluate(Evaluator(lambda _: None)).value
        is_number = np.ndim(value) == 0 and np.asarray(value).dtype.kind in "biuf"
        return float(value) if is_number and np.isfinite(value) else None

    def __getitem__(self, key: Any) -> "Quantity":
        if self.columns:
            raise ClaimError(f"{self} is one column already. Choose its rows with .where.")
        if self.summaries:
            raise ClaimError(f"{self} is one number. Pick from each of its parts instead.")

        def pick(evaluator: Evaluator) -> Measured:
            __tracebackhide__ = True
            whole, rounding, _, _, labels = self.evaluate(evaluator)
            place = (
                labels.index(key) if labels and isinstance(key, Hashable) and key in labels else key
            )
            try:
                part = Measured(whole[place], rounding[place] if np.ndim(rounding) else rounding)
            except (LookupError, TypeError):
                raise ClaimError(f"{self} has no [{key!r}]: it is {describe(whole)}") from None
            if isinstance(part.value, Unusable):
                raise ClaimError(f"{self}[{key!r}] is {part.value.what}")
            return part._replace(labels=labels[key]) if labels and isinstance(key, slice) else part

        picked = Quantity(f"{self}[{key!r}]", self.inputs, pick, self.functions)
        return self._pass_name_to(picked, after=f" {key}")

    def named(self, name: str, unit: str | None = None) -> Self:
        """The same values, as reports are to show them. It changes no key and no verdict.

        With the unit "%" a fraction is shown in per cent, and with "log" a logarithm as a factor.
        Any other unit is written after the number.
        """
        if not isinstance(name, str) or not name.strip() or not isinstance(unit, str | None):
            raise ClaimError(f"named takes a name and a unit as text, not {name!r} and {unit!r}.")
        changed = copy.copy(self)
        changed.is_sum = False
        changed.name, changed.unit = (
            " ".join(name.split()),
            self.unit if unit is None else unit.strip(),
        )
        return changed

    def at(self, revision: str, *, same: Iterable[str] = ()) -> "Quantity":
        """The same, with the project's code as this git revision has it."""
        if not isinstance(revision, str) or self.columns or not self.experiments:
            raise ClaimError(
                'at takes a revision, as in trial(evaluate).at("main"), on trials only.'
            )
        moved = self.reading(lambda e: e.at(revision, same), f".at({revision!r})")
        return self._pass_name_to(moved, after=f" at {revision}")

    def dropna(self) -> "Quantity":
        """Leave out the recorded runs that have no value. The report counts them."""
        if self.experiments or not self.columns:
            raise ClaimError("dropna is for recorded runs. A trial's NaN is never dropped.")
        return self._pass_name_to(self.reading(partial(replace, drops_empty=True), ".dropna()"))

    def across(self, column: str, statistic: str = "mean") -> "Quantity":
        """The "mean" or the "iqm" over the tasks that this column of recorded runs names."""
        from pytest_claims.checks.summaries import across_column

        return across_column(self, column, statistic)

    def reading(self, change: Callable[[Any], Input], suffix: str) -> "Quantity":
        """The same computation, with each experiment or column changed."""
        change = cache(change)
        others: dict[Any, Input] = {
            each: change(each) for each in (*self.experiments, *self.columns)
        }
        for each in self.summaries:
            others[each] = replace(each, parts=tuple(p.reading(change, suffix) for p in each.parts))

        def evaluate(evaluator: Evaluator) -> Measured:
            __tracebackhide__ = True
            inner = replace(
                evaluator, result_of=lambda own: evaluator.result_of(others[own]), operands=[]
            )
            measured = self.evaluate(inner)
            evaluator.operands += [(changed, value) for _, value in inner.operands]
            return measured

        changed = Quantity(
            f"{self}{suffix}", tuple(others[each] for each in self.inputs), evaluate, self.functions
        )
        changed.comparison = self.comparison
        return changed

    def _pass_name_to(self, derived: "Quantity", before: str = "", after: str = "") -> "Quantity":
        derived.name, derived.unit = self.name and f"{before}{self.name}{after}", self.unit
        return derived

    def map(self, fn: Callable[[Any], Any]) -> "Quantity":
        """Apply fn to each seed's raw value, finite or not."""
        return combine(fn, self)

    def log(self) -> "Quantity":
        """The natural logarithm."""
        logarithm = _computed(f"log({self})", np.log, numbers, self)
        logarithm.name, logarithm.unit = self.name, units.LOG
        return logarithm

    def __neg__(self) -> "Quantity":
        return self._pass_name_to(_computed(f"-{self}", operator.neg, numbers, self), "-")

    def __abs__(self) -> "Quantity":
        return self._pass_name_to(
            _computed(f"abs({self})", operator.abs, numbers, self), "abs(", ")"
        )

    def __invert__(self) -> "Quantity":
        return self._pass_name_to(_computed(f"~{self}", operator.invert, conditions, self), "not ")

    __add__, __radd__ = _binary("+"), _binary("+", reflected=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", reflected=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", reflected=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", reflected=True)
    __pow__, __rpow__ = _binary("**"), _binary("**", reflected=True)
    __and__, __rand__ = _binary("&"), _binary("&", reflected=True)
    __or__, __ror__ = _binary("|"), _binary("|", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__ = _binary("==")  # type: ignore[assignment]
    __ne__ = _binary("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError(
            "A quantity has a value for each seed, so it is neither true nor false. Give it to "
            "claim.greater, claim.less, claim.equal, claim.usually or claim.reproduces. Join "
            "conditions with & | ~, as in (a < b) & (b < c). For max(a, b), write "
            "combine(max, a, b), and for a mean over tasks, across({...})."
        )

    def __iter__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError("A quantity can't be iterated. Pick with q[key], or reduce with q.map(fn).")


class Trial(Quantity):
    """The whole result of an experiment."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(
            experiment.text,
            (experiment,),
            lambda evaluator: Measured(evaluator.result_of(experiment)),
        )

    def local(self) -> "Trial":
        """Run in the claim's own process. No repeat is made, so the verdict is unverified."""
        changed = Trial(self.experiments[0].kept_local())
        self._pass_name_to(changed)
        return changed

    def at(self, revision: str, *, same: Iterable[str] = ()) -> "Trial":
        moved = super().at(revision, same=same)
        changed = Trial(moved.experiments[0])
        moved._pass_name_to(changed)
        return changed


def trial(fn: Callable[..., Any], /, **kwargs: Any) -> Trial:
    """For each seed, `fn(seed=seed, **kwargs)`."""
    __tracebackhide__ = True
    return Trial(Experiment.checked(fn, kwargs))


def combine(fn: Callable[..., Any], *quantities: Quantity | float) -> Quantity:
    """For each seed, fn of the quantities' raw values."""
    if not callable(fn):
        raise ClaimError(f"map and combine take a function first, not {describe(fn)}.")
    parts = [as_quantity(part) for part in quantities]

    def evaluate(evaluator: Evaluator) -> Measured:
        __tracebackhide__ = True
        values = []
        for part in parts:
            values.append(part.evaluate(evaluator).value)
            evaluator.mapped += values[-1:] if part.inputs else []
        if evaluator.rows is None:
            return Measured(fn(*values))
        pairs = zip(parts, values, strict=True)
        columns = (value.tolist() if part.inputs else repeat(value) for part, value in pairs)
        return Measured(np.array(list(map(fn, *columns))))

    text = f"{name_of(fn)}({', '.join(map(str, parts))})"
    return Quantity(text, inputs_of(*parts), evaluate, (fn, *functions_of(parts)))


def as_quantity(value: Any) -> Quantity:
    if isinstance(value, Quantity):
        return value
    text = reprlib.repr(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        text = reprlib.repr(int(value)) if isinstance(value, Integral) else f"{float(value):.6g}"
    return Quantity(text, (), lambda _: Measured(value))


def inputs_of(*quantities: Quantity) -> tuple[Input, ...]:
    return tuple(dict.fromkeys(e for quantity in quantities for e in quantity.inputs))


def functions_of(quantities: Iterable[Quantity]) -> tuple[Any, ...]:
    return tuple({id(f): f for quantity in quantities for f in quantity.functions}.values())


def _computed(
    text: str, fn: Callable[..., Any], kind: Callable[[Any, object], Any], *parts: Quantity
) -> Quantity:
    """An operator, whose operands and result must all be finite."""

    def evaluate(evaluator: Evaluator) -> Measured:
        __tracebackhide__ = True
        operands = []
        for part in parts:
            operands.append(evaluator.read(part, kind))
        labels = next((operand.labels for operand in operands if operand.labels), None)
        return apply([_in_order(operand, labels, text) for operand in operands])._replace(
            labels=labels
        )

    def apply(operands: list[Measured]) -> Measured:
        __tracebackhide__ = True
        with np.errstate(all="ignore"):
            if kind is conditions:
                return Measured(fn(*(operand.value for operand in operands)), 0.0)
            if texts := sum(is_text(operand.value) for operand in operands):
                if texts == 1:
                    raise ClaimError(f"{text} compares text with a number")
                return Measured(fn(*(operand.value for operand in operands)), 0.0)
            if fn in _COMPARISONS:
                (a, in_a, *_), (b, in_b, *_) = operands
                return Measured(fn(a, np.where(abs(a - b) <= in_a + in_b, a, b)), 0.0, (a, b))
            return _with_rounding(fn, operands, text)

    return Quantity(text, inputs_of(*parts), evaluate, functions_of(parts))


def _in_order(operand: Measured, labels: Labels | None, text: str) -> Measured:
    if not (labels and operand.labels) or operand.labels == labels:
        return operand
    order, rounding = positions(labels, operand.labels, text), operand.rounding
    return Measured(operand.value[order], rounding[order] if np.ndim(rounding) else rounding)


def _with_rounding(fn: Callable[..., Any], operands: list[Measured], text: str) -> Measured:
    """Each operand is moved by its own rounding, to see how far that moves the result."""
    values = [operand.value for operand in operands]
    result = numbers(fn(*values), text)
    rounding = np.abs(result) * 2.0**-52
    for position, (value, off, *_) in enumerate(operands):
        moved = fn(*values[:position], value + off, *values[position + 1 :])
        rounding = rounding + np.where(np.isfinite(moved), np.abs(moved - result), 0)
    return Measured(result, rounding[()])
