"""Quantities: lazy values, one for each seed, that combine seed by seed."""

import operator
import reprlib
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.trials.experiment import Experiment, name_of

# Gives a fresh copy of an experiment's result for the seed at hand.
Lookup = Callable[[Experiment], Any]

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


def _binary(symbol: str, reflected: bool = False) -> Callable[["Quantity", Any], "Quantity"]:
    def method(self: "Quantity", other: Any) -> "Quantity":
        left, right = (as_quantity(other), self) if reflected else (self, as_quantity(other))
        read = conditions if symbol in "&|" else numbers
        return _computed(f"({left} {symbol} {right})", _OPERATORS[symbol], read, left, right)

    return method


class Quantity:
    """A value for each seed. Nothing runs until a verb of `claim` reads it."""

    __array_ufunc__ = None  # makes numpy hand `np.float64(2) * q` to us

    def __init__(
        self, text: str, experiments: tuple[Experiment, ...], evaluate: Callable[[Lookup], Any]
    ) -> None:
        self._text = text if len(text) <= 600 else f"{text[:300]} ... {text[-250:]}"
        self.experiments = experiments
        self.evaluate = evaluate

    def __repr__(self) -> str:
        return self._text

    def __getitem__(self, key: Any) -> "Quantity":
        def pick(whole: Any) -> Any:
            try:
                return whole[key]
            except (LookupError, TypeError):
                raise ClaimError(f"{self} has no [{key!r}]: it is {describe(whole)}") from None

        return _derived(f"{self}[{key!r}]", pick, self)

    def map(self, fn: Callable[[Any], Any]) -> "Quantity":
        """Apply fn to each seed's raw value, finite or not."""
        return combine(fn, self)

    def log(self) -> "Quantity":
        """The natural logarithm."""
        return _computed(f"log({self})", np.log, numbers, self)

    def __neg__(self) -> "Quantity":
        return _computed(f"-{self}", operator.neg, numbers, self)

    def __abs__(self) -> "Quantity":
        return _computed(f"abs({self})", operator.abs, numbers, self)

    def __invert__(self) -> "Quantity":
        return _computed(f"~{self}", operator.invert, conditions, self)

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
        super().__init__(experiment.text, (experiment,), lambda lookup: lookup(experiment))

    def local(self) -> "Trial":
        """Run only in the pytest process that needs it: never ahead, never on a cluster."""
        return Trial(self.experiments[0].kept_local())


def trial(fn: Callable[..., Any], /, **kwargs: Any) -> Trial:
    """For each seed, `fn(seed=seed, **kwargs)`."""
    __tracebackhide__ = True
    return Trial(Experiment.checked(fn, kwargs))


def combine(fn: Callable[..., Any], *quantities: Quantity | float) -> Quantity:
    """For each seed, fn of the quantities' raw values."""
    if not callable(fn):
        raise ClaimError(f"map and combine take a function first, not {describe(fn)}.")
    parts = [as_quantity(part) for part in quantities]
    return _derived(f"{name_of(fn)}({', '.join(map(str, parts))})", fn, *parts)


def as_quantity(value: Any) -> Quantity:
    if isinstance(value, Quantity):
        return value
    return Quantity(
        f"{value:.6g}" if isinstance(value, float) else reprlib.repr(value), (), lambda _: value
    )


def experiments_of(*quantities: Quantity) -> tuple[Experiment, ...]:
    return tuple(dict.fromkeys(e for quantity in quantities for e in quantity.experiments))


def _derived(text: str, fn: Callable[..., Any], *parts: Quantity) -> Quantity:
    def evaluate(lookup: Lookup) -> Any:
        __tracebackhide__ = True
        values = []
        for part in parts:
            values.append(part.evaluate(lookup))
        return fn(*values)

    return Quantity(text, experiments_of(*parts), evaluate)


def _computed(
    text: str, fn: Callable[..., Any], read: Callable[[Any, object], Any], *parts: Quantity
) -> Quantity:
    """An operator, whose operands and result must all be finite."""

    def apply(*values: Any) -> Any:
        operands = [read(value, part) for value, part in zip(values, parts, strict=True)]
        with np.errstate(all="ignore"):
            result = fn(*operands)
        numbers(result, text)
        return result

    return _derived(text, apply, *parts)


def describe(value: Any) -> str:
    """What a value is, and what there is to pick from it."""
    if isinstance(value, dict):
        keys = ", ".join(repr(key) for key in list(value)[:20])
        return f"a dict with the keys {keys}{', ...' * (len(value) > 20)}" if value else "{}"
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of shape {value.shape}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)} items"
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"


def _as_array(value: Any) -> np.ndarray[Any, Any] | None:
    try:
        if np.ma.is_masked(value):
            return np.asarray(np.ma.filled(value.astype(float), np.nan))
        plain_real = isinstance(value, Real) and not isinstance(value, bool)
        array = np.asarray(float(value) if plain_real else value)
    except (ValueError, TypeError, OverflowError):
        return None
    return array if array.dtype.kind in "biuf" else None


def numbers(value: Any, source: object) -> Any:
    """The value as finite floats, of any shape."""
    array = _as_array(value)
    if array is None:
        hint = ". Pick one with [key]" if isinstance(value, dict) else ""
        raise ClaimError(f"{source} is {describe(value)}, where a number is needed{hint}")
    array = array.astype(float)
    if not np.isfinite(array).all():
        bad = float(array[~np.isfinite(array)][0])
        raise NotFinite(f"{source} {'contains' if array.ndim else 'is'} {bad}", bad)
    return array[()]


def conditions(value: Any, source: object) -> Any:
    """The value as bools, of any shape."""
    array = _as_array(value)
    if array is None or array.dtype != bool:
        numbers(value, source)
        raise ClaimError(
            f"{source} is {describe(value)}, where a condition is needed, such as `q > 0.9`"
        )
    return array[()]


def single(value: Any, source: object, read: Callable[[Any, object], Any]) -> float:
    """The value as one finite number, read with `numbers` or `conditions`."""
    result = read(value, source)
    if result.ndim:
        raise ClaimError(
            f"{source} is {describe(value)}, where a single value is needed. "
            "Pick one with [index], or reduce it with .map(fn)"
        )
    return float(result)
