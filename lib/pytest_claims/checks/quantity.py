"""Quantities: lazy values, one for each seed, that combine seed by seed."""

import copy
import operator
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from pytest_claims import units
from pytest_claims.checks.values import conditions, describe, numbers, rounding_in
from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiment import Experiment, name_of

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


class Comparison(NamedTuple):
    symbol: str
    sides: tuple["Quantity", "Quantity"]


class Measured(NamedTuple):
    value: Any
    rounding: Any = None  # how far arithmetic may have taken it; None for a raw value
    compared: tuple[Any, ...] = ()  # the two sides, if the value is that of a comparison


@dataclass
class Reader:
    """Evaluates quantities on one seed."""

    result_of: Callable[[Experiment], Any]  # gives a fresh copy each time
    half_precision: float = 0.0
    # The raw values that were taken as numbers or conditions, each with the quantity that gave it.
    operands: list[tuple["Quantity", Any]] = field(default_factory=list)

    def read(self, quantity: "Quantity", kind: Callable[[Any, object], Any]) -> Measured:
        """`kind` is `numbers` or `conditions`."""
        __tracebackhide__ = True
        raw, rounding, compared = quantity.evaluate(self)
        value = kind(raw, quantity)
        if rounding is None:
            rounding = rounding_in(value, self.half_precision) if kind is numbers else 0.0
            if quantity.experiments:
                self.operands.append((quantity, value))
        return Measured(value, rounding, compared)


def _binary(symbol: str, reflected: bool = False) -> Callable[["Quantity", Any], "Quantity"]:
    def method(self: "Quantity", other: Any) -> "Quantity":
        left, right = (as_quantity(other), self) if reflected else (self, as_quantity(other))
        read = conditions if symbol in "&|" else numbers
        result = _computed(f"({left} {symbol} {right})", _OPERATORS[symbol], read, left, right)
        if left.name or right.name:
            result.name = f"({left.name or left} {symbol} {right.name or right})"
        if _OPERATORS[symbol] in _COMPARISONS:
            result.comparison = Comparison(symbol, (left, right))
        elif symbol in "+-":
            result.unit = units.of_sum(symbol, [q.unit for q in (left, right) if q.experiments])
        return result

    return method


class Quantity:
    """A value for each seed. Nothing runs until a verb of `claim` reads it."""

    __array_ufunc__ = None  # makes numpy hand `np.float64(2) * q` to us

    def __init__(
        self, text: str, experiments: tuple[Experiment, ...], evaluate: Callable[[Reader], Measured]
    ) -> None:
        self._text = text if len(text) <= 600 else f"{text[:300]} ... {text[-250:]}"
        self.experiments = experiments
        self.evaluate = evaluate
        self.name: str | None = None
        self.unit: str | None = None
        self.comparison: Comparison | None = None

    def __repr__(self) -> str:
        return self._text

    def __getitem__(self, key: Any) -> "Quantity":
        def pick(reader: Reader) -> Measured:
            __tracebackhide__ = True
            whole, rounding, _ = self.evaluate(reader)
            try:
                return Measured(whole[key], rounding[key] if np.ndim(rounding) else rounding)
            except (LookupError, TypeError):
                raise ClaimError(f"{self} has no [{key!r}]: it is {describe(whole)}") from None

        picked = Quantity(f"{self}[{key!r}]", self.experiments, pick)
        return self._hand_down(picked, after=f" {key}")

    def named(self, name: str, unit: str | None = None) -> Self:
        """The same values, as reports are to show them. It changes no key and no verdict.

        With the unit "%" a fraction is shown in per cent, and with "log" a logarithm as a factor.
        Any other unit is written after the number.
        """
        if not isinstance(name, str) or not name.strip() or not isinstance(unit, str | None):
            raise ClaimError(f"named takes a name and a unit as text, not {name!r} and {unit!r}.")
        twin = copy.copy(self)
        twin.name, twin.unit = " ".join(name.split()), self.unit if unit is None else unit.strip()
        return twin

    def _hand_down(self, heir: "Quantity", before: str = "", after: str = "") -> "Quantity":
        heir.name, heir.unit = self.name and f"{before}{self.name}{after}", self.unit
        return heir

    def map(self, fn: Callable[[Any], Any]) -> "Quantity":
        """Apply fn to each seed's raw value, finite or not."""
        return combine(fn, self)

    def log(self) -> "Quantity":
        """The natural logarithm."""
        logarithm = _computed(f"log({self})", np.log, numbers, self)
        logarithm.name, logarithm.unit = self.name, units.LOG
        return logarithm

    def __neg__(self) -> "Quantity":
        return self._hand_down(_computed(f"-{self}", operator.neg, numbers, self), "-")

    def __abs__(self) -> "Quantity":
        return self._hand_down(_computed(f"abs({self})", operator.abs, numbers, self), "abs(", ")")

    def __invert__(self) -> "Quantity":
        return self._hand_down(_computed(f"~{self}", operator.invert, conditions, self), "not ")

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
            "claim.greater, claim.less, claim.equal, claim.usually or claim.reproduces, and join "
            "conditions with & | ~."
        )

    def __iter__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError("A quantity can't be iterated. Pick with q[key], or reduce with q.map(fn).")


class Trial(Quantity):
    """The whole result of an experiment."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(
            experiment.text, (experiment,), lambda reader: Measured(reader.result_of(experiment))
        )

    def local(self) -> "Trial":
        """Run only in the pytest process that needs it: never ahead, never on a cluster."""
        twin = Trial(self.experiments[0].kept_local())
        self._hand_down(twin)
        return twin


def trial(fn: Callable[..., Any], /, **kwargs: Any) -> Trial:
    """For each seed, `fn(seed=seed, **kwargs)`."""
    __tracebackhide__ = True
    return Trial(Experiment.checked(fn, kwargs))


def combine(fn: Callable[..., Any], *quantities: Quantity | float) -> Quantity:
    """For each seed, fn of the quantities' raw values."""
    if not callable(fn):
        raise ClaimError(f"map and combine take a function first, not {describe(fn)}.")
    parts = [as_quantity(part) for part in quantities]

    def evaluate(reader: Reader) -> Measured:
        __tracebackhide__ = True
        values = []
        for part in parts:
            values.append(part.evaluate(reader).value)
        return Measured(fn(*values))

    text = f"{name_of(fn)}({', '.join(map(str, parts))})"
    return Quantity(text, experiments_of(*parts), evaluate)


def as_quantity(value: Any) -> Quantity:
    if isinstance(value, Quantity):
        return value
    text = reprlib.repr(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        text = reprlib.repr(int(value)) if isinstance(value, Integral) else f"{float(value):.6g}"
    return Quantity(text, (), lambda _: Measured(value))


def experiments_of(*quantities: Quantity) -> tuple[Experiment, ...]:
    return tuple(dict.fromkeys(e for quantity in quantities for e in quantity.experiments))


def _computed(
    text: str, fn: Callable[..., Any], kind: Callable[[Any, object], Any], *parts: Quantity
) -> Quantity:
    """An operator, whose operands and result must all be finite."""

    def evaluate(reader: Reader) -> Measured:
        __tracebackhide__ = True
        operands = []
        for part in parts:
            operands.append(reader.read(part, kind))
        with np.errstate(all="ignore"):
            if kind is conditions:
                return Measured(fn(*(operand.value for operand in operands)), 0.0)
            if fn in _COMPARISONS:
                (a, in_a, _), (b, in_b, _) = operands
                return Measured(fn(a, np.where(abs(a - b) <= in_a + in_b, a, b)), 0.0, (a, b))
            return _with_rounding(fn, operands, text)

    return Quantity(text, experiments_of(*parts), evaluate)


def _with_rounding(fn: Callable[..., Any], operands: list[Measured], text: str) -> Measured:
    """Each operand is moved by its own rounding, to see how far that moves the result."""
    values = [operand.value for operand in operands]
    result = numbers(fn(*values), text)
    rounding = np.abs(result) * 2.0**-52
    for position, (value, off, _) in enumerate(operands):
        moved = fn(*values[:position], value + off, *values[position + 1 :])
        rounding = rounding + np.where(np.isfinite(moved), np.abs(moved - result), 0)
    return Measured(result, rounding[()])
