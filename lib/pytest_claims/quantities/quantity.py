"""Quantities: lazy values, one for each seed, that combine seed by seed."""

import copy
import operator
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import repeat
from numbers import Integral, Real
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import numpy as np

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.frames.query import ColumnQuery
from pytest_claims.quantities import numpy_functions
from pytest_claims.quantities.labels import labels_of
from pytest_claims.quantities.operations import Evaluated as Evaluated
from pytest_claims.quantities.operations import Operation, exactly, in_steps, with_ties
from pytest_claims.quantities.values import (
    Accepted,
    Reader,
    conditions,
    describe,
    is_text,
    numbers,
    numbers_or_text,
    rounding_in,
)
from pytest_claims.trials.experiments.experiment import Experiment, name_of
from pytest_claims.trials.experiments.results import Unusable
from pytest_claims.trials.revisions.arguments import checked_same


def _comparing(fn: Callable[[Any, Any], Any], reads: Reader = numbers) -> Operation:
    return Operation(fn, with_ties, reads, Accepted.INFINITE, Accepted.INFINITE)


_OPERATORS = {
    "+": Operation(operator.add),
    "-": Operation(operator.sub),
    "*": Operation(operator.mul),
    "/": Operation(operator.truediv),
    "**": Operation(operator.pow),
    "//": Operation(operator.floordiv, in_steps),
    "%": Operation(operator.mod, in_steps),
    "<": _comparing(operator.lt),
    "<=": _comparing(operator.le),
    ">": _comparing(operator.gt),
    ">=": _comparing(operator.ge),
    "==": _comparing(operator.eq, numbers_or_text),
    "!=": _comparing(operator.ne, numbers_or_text),
    "&": Operation(operator.and_, exactly, conditions),
    "|": Operation(operator.or_, exactly, conditions),
    "^": Operation(operator.xor, exactly, conditions),
}

_LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Summary:
    """One number from all the rows or runs of its parts: a metric, or a statistic across tasks."""

    parts: tuple["Quantity", ...]

    @property
    def is_by_seed(self) -> bool:
        """Whether it also has a value on each seed, whose mean it is."""
        return False


Input = Experiment | ColumnQuery | Summary


class Formula(NamedTuple):
    """The last step in computing a quantity, such as `a > b`: its symbol, and its operands."""

    symbol: str
    parts: tuple["Quantity", ...]


@dataclass
class Evaluator:
    """Evaluates quantities on one seed, or on all the rows of recorded runs at once."""

    result_of: Callable[[Any], Any]  # of an input; a fresh copy each time
    half_precision: float = 0.0
    rows: int | None = None
    # The raw values that were taken as numbers or conditions, each with the quantity that gave it.
    operands: list[tuple["Quantity", Any]] = field(default_factory=list)
    mapped: list[Any] = field(default_factory=list)  # the results that a user's function was given
    accepted: Accepted = Accepted.FINITE  # in the part of a quantity that is being evaluated

    def read(self, quantity: "Quantity", kind: Reader) -> Evaluated:
        """Evaluate the quantity, and convert its value with `numbers`, `conditions` or the like."""
        __tracebackhide__ = True
        if kind is conditions and self.accepted is Accepted.FINITE:
            return replace(self, accepted=Accepted.INFINITE).read(quantity, kind)
        raw, rounding, compared, _, labels = quantity.evaluate(self)
        value = kind(raw, quantity, self.accepted)
        if rounding is None:
            rounding = rounding_in(value, self.half_precision) if value.dtype == float else 0.0
            if quantity.inputs and not is_text(value):
                self.operands.append((quantity, value))
        is_yes_or_no = np.asarray(raw).dtype == bool
        return Evaluated(value, rounding, compared, is_yes_or_no, labels or labels_of(raw))


def _binary(symbol: str, reflected: bool = False) -> Callable[["Quantity", Any], "Quantity"]:
    def method(self: "Quantity", other: Any) -> "Quantity":
        if symbol == "+" and type(other) is int and not other:
            return self  # which is how sum() begins
        left, right = (as_quantity(other), self) if reflected else (self, as_quantity(other))
        # A sum of many is shown as one, and not as sums within sums.
        inside = slice(1, -1) if symbol == "+" and left.is_sum else slice(None)
        text = f"({str(left)[inside]} {symbol} {right})"
        result = _computed(text, _OPERATORS[symbol], left, right)
        result.formula = Formula(symbol, (left, right))
        result.is_sum = symbol == "+"
        if left.name or right.name:
            name = f"({(left.name or str(left))[inside]} {symbol} {right.name or right})"
            result.name = name if len(name) <= _LONGEST_NAME else None
        if symbol in "+-":
            result.unit = units.of_sum(symbol, [q.unit for q in (left, right) if q.inputs])
        return result

    return method


class Quantity:
    """A value for each seed. Nothing runs until a verb of `claim` reads it."""

    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas hands `series * q` to us

    def __init__(
        self,
        text: str,
        inputs: tuple[Input, ...],
        evaluate: Callable[[Evaluator], Evaluated],
        functions: tuple[Any, ...] = (),
    ) -> None:
        self._text = text if len(text) <= 600 else f"{text[:300]} ... {text[-250:]}"
        self.inputs = inputs
        self.summaries = tuple(each for each in inputs if isinstance(each, Summary))
        read = inputs + inputs_of(*(part for each in self.summaries for part in each.parts))
        self.experiments = tuple(each for each in read if isinstance(each, Experiment))
        self.columns = tuple(each for each in read if isinstance(each, ColumnQuery))
        self.evaluate = evaluate
        self.functions = functions  # those that `map` and `combine` apply on the way
        self.name: str | None = None
        self.unit: str | None = None
        self.formula: Formula | None = None
        self.is_sum = False

    def __repr__(self) -> str:
        return self._text

    @property
    def comparison(self) -> Formula | None:
        """Its symbol and its two sides, if it is a condition such as `a > b`."""
        operation = self.formula and _OPERATORS.get(self.formula.symbol)
        return self.formula if operation and operation.apply is with_ties else None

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

        def pick(evaluator: Evaluator) -> Evaluated:
            __tracebackhide__ = True
            whole, rounding, _, _, labels = self.evaluate(evaluator)
            place = (
                labels.index(key) if labels and isinstance(key, Hashable) and key in labels else key
            )
            try:
                part = Evaluated(whole[place], rounding[place] if np.ndim(rounding) else rounding)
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
        """Return this quantity as computed by the project's code at a git revision.

        Both sides of a comparison get today's arguments, so a change that went into one would not
        be tested. Each argument must therefore be written as a literal in the call of `trial`, be
        a placeholder, an example, a path or a top-level function or class, or be named in `same`.

        Parameters
        ----------
        revision : str
            A branch, tag or commit. The checkout is not touched.
        same : str or iterable of str, optional
            The names of the arguments whose value from today is meant for both sides. "self"
            names the object whose method is the experiment.

        Returns
        -------
        Quantity
            The same computation, with each experiment run in a copy of that revision.

        Raises
        ------
        ClaimError
            If an argument needs `same` and is not in it, or `same` names no argument.

        Examples
        --------
        >>> def test_no_worse_than_main(claim, judge):
        ...     today = trial(evaluate, rate=0.1, judge=judge)
        ...     claim.greater(today, today.at("main", same=["judge"]), by=-0.005)
        """
        __tracebackhide__ = True
        if not isinstance(revision, str) or self.columns or not self.experiments:
            raise ClaimError(
                'at takes a revision, as in trial(evaluate).at("main"), on trials only.'
            )
        names = checked_same(self.experiments, revision, same)
        moved = self.reading(lambda e: e.at(revision, names), f".at({revision!r})")
        return self._pass_name_to(moved, after=f" at {revision}")

    def local(self) -> "Quantity":
        """Run this quantity's experiments in the claim's own process.

        Use it for an experiment that needs something which can't reach another process, such as
        an open connection. No repeat is made, so the verdict is unverified.

        Returns
        -------
        Quantity
            The same values, with the same name and unit.

        Raises
        ------
        ClaimError
            If the quantity is not made of trials.

        Examples
        --------
        >>> accuracy = trial(lambda seed: {"accuracy": 0.9})["accuracy"].local()
        """
        if self.columns or not self.experiments:
            raise ClaimError(f"local is for trials, and {self} is not made of trials alone.")
        return self._pass_name_to(self.reading(Experiment.kept_local, ""))

    def dropna(self) -> "Quantity":
        """Leave out the recorded runs that have no value. The report counts them."""
        if self.experiments or not self.columns:
            raise ClaimError("dropna is for recorded runs. A trial's NaN is never dropped.")
        return self._pass_name_to(self.reading(partial(replace, drops_empty=True), ".dropna()"))

    def across(self, column: str, statistic: str = "mean") -> "Quantity":
        """The "mean" or the "iqm" over the tasks that this column of recorded runs names."""
        from pytest_claims.quantities.summaries import across_column

        return across_column(self, column, statistic)

    def reading(self, change: Callable[[Any], Input], suffix: str) -> "Quantity":
        """The same computation, with each experiment or column changed."""
        change = cache(change)
        others: dict[Any, Input] = {
            each: change(each) for each in (*self.experiments, *self.columns)
        }
        for each in self.summaries:
            others[each] = replace(each, parts=tuple(p.reading(change, suffix) for p in each.parts))

        def evaluate(evaluator: Evaluator) -> Evaluated:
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
        changed.formula = self.formula
        return changed

    def _pass_name_to(self, derived: "Quantity", before: str = "", after: str = "") -> "Quantity":
        derived.name, derived.unit = self.name and f"{before}{self.name}{after}", self.unit
        return derived

    def map(self, fn: Callable[[Any], Any]) -> "Quantity":
        """Apply fn to each seed's raw value, finite or not."""
        return combine(fn, self)

    def log(self) -> "Quantity":
        """The natural logarithm."""
        logarithm = _computed(f"log({self})", Operation(np.log), self)
        logarithm.name, logarithm.unit = self.name, units.LOG
        return logarithm

    def __neg__(self) -> "Quantity":
        return self._pass_name_to(_computed(f"-{self}", Operation(operator.neg), self), "-")

    def __abs__(self) -> "Quantity":
        return self._pass_name_to(
            _computed(f"abs({self})", Operation(operator.abs), self), "abs(", ")"
        )

    def __invert__(self) -> "Quantity":
        negation = Operation(operator.invert, exactly, conditions)
        return self._pass_name_to(_computed(f"~{self}", negation, self), "not ")

    def __pos__(self) -> "Quantity":
        return self

    def conjugate(self) -> "Quantity":
        """Return the quantity itself, as a real number does. `np.std([a, b, c])` asks for this."""
        return self

    def __round__(self, digits: int = 0) -> "Quantity":
        return _numpy_call(np.round, (self, digits), {})

    def __matmul__(self, other: Any) -> "Quantity":
        return _numpy_call(np.matmul, (self, as_quantity(other)), {})

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """Let numpy's universal functions, as in `np.sqrt(q)` or `array * q`, work seed by seed."""
        if method != "__call__":
            return _numpy_call(getattr(ufunc, method), inputs, keywords)
        # numpy hands over one of its scalars as an array with no dimensions.
        given = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs]
        if ufunc not in numpy_functions.METHODS or keywords:
            return _numpy_call(ufunc, [as_quantity(x) for x in given], keywords)
        position = 0 if isinstance(given[0], Quantity) else 1
        own_method = getattr(given.pop(position), numpy_functions.METHODS[ufunc][position])
        return own_method(*given)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        """Let numpy's other functions, as in `np.mean(q)`, work seed by seed."""
        return _numpy_call(function, args, keywords)

    __add__, __radd__ = _binary("+"), _binary("+", reflected=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", reflected=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", reflected=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", reflected=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", reflected=True)
    __pow__, __rpow__ = _binary("**"), _binary("**", reflected=True)
    __and__, __rand__ = _binary("&"), _binary("&", reflected=True)
    __or__, __ror__ = _binary("|"), _binary("|", reflected=True)
    __xor__, __rxor__ = _binary("^"), _binary("^", reflected=True)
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
            "np.maximum(a, b) or combine(max, a, b), for the median of several "
            "np.median(np.stack([a, b, c])), and for a mean over tasks, across({...})."
        )

    def __float__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError(
            "A quantity has a value for each seed, so it is no single number. Use numpy's function "
            "in place of math's, as in np.log(q), or apply any function with q.map(fn). Join "
            "several quantities with np.stack([a, b, c])."
        )

    def __iter__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError("A quantity can't be iterated. Pick with q[key], or reduce with q.map(fn).")

    if not TYPE_CHECKING:  # or else a type checker would accept any misspelt name

        def __getattr__(self, name: str) -> NoReturn:
            __tracebackhide__ = True
            raise AttributeError(
                f"A quantity has no {name!r}. Pick a part of each seed's result with q[{name!r}], "
                "use a function of numpy, as in np.mean(q), or apply any function with q.map(fn)."
            )


def trial(fn: Callable[..., Any], /, **kwargs: Any) -> Quantity:
    """For each seed, `fn(seed=seed, **kwargs)`."""
    __tracebackhide__ = True
    experiment = Experiment.checked(fn, kwargs)
    return Quantity(
        experiment.text, (experiment,), lambda evaluator: Evaluated(evaluator.result_of(experiment))
    )


def combine(fn: Callable[..., Any], *quantities: Quantity | float) -> Quantity:
    """For each seed, fn of the quantities' raw values."""
    if not callable(fn):
        raise ClaimError(f"map and combine take a function first, not {describe(fn)}.")
    parts = [as_quantity(part) for part in quantities]

    def evaluate(evaluator: Evaluator) -> Evaluated:
        __tracebackhide__ = True
        values = []
        for part in parts:
            values.append(part.evaluate(evaluator).value)
            evaluator.mapped += values[-1:] if part.inputs else []
        if evaluator.rows is None:
            return Evaluated(fn(*values))
        pairs = zip(parts, values, strict=True)
        columns = (value.tolist() if part.inputs else repeat(value) for part, value in pairs)
        return Evaluated(np.array(list(map(fn, *columns))))

    text = f"{name_of(fn)}({', '.join(map(str, parts))})"
    return Quantity(text, inputs_of(*parts), evaluate, (fn, *functions_of(parts)))


def as_quantity(value: Any) -> Quantity:
    if isinstance(value, Quantity):
        return value
    text = reprlib.repr(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        text = reprlib.repr(int(value)) if isinstance(value, Integral) else f"{float(value):.6g}"
    return Quantity(text, (), lambda _: Evaluated(value))


def inputs_of(*quantities: Quantity) -> tuple[Input, ...]:
    return tuple(dict.fromkeys(e for quantity in quantities for e in quantity.inputs))


def functions_of(quantities: Iterable[Quantity]) -> tuple[Any, ...]:
    return tuple({id(f): f for quantity in quantities for f in quantity.functions}.values())


def _computed(text: str, operation: Operation, *parts: Quantity) -> Quantity:
    """Make the quantity that applies an operation to these parts."""

    def evaluate(evaluator: Evaluator) -> Evaluated:
        __tracebackhide__ = True
        accepted = operation.accepted_in_operands(evaluator.accepted)
        is_same = accepted is evaluator.accepted
        of_parts = evaluator if is_same else replace(evaluator, accepted=accepted)
        operands = []
        for part in parts:
            operands.append(of_parts.read(part, operation.reads))
        return operation.compute(operands, text, evaluator.accepted)

    if operation.apply is in_steps and _has_summary_of_rows(parts):
        raise ClaimError(
            f"{text} moves in steps, which would hide how uncertain the metric or the statistic "
            "across tasks is. Check it as it is: the report rounds it for you."
        )
    computed = Quantity(text, inputs_of(*parts), evaluate, functions_of(parts))
    computed.formula = Formula("", parts)
    return computed


def _has_summary_of_rows(parts: Sequence[Quantity]) -> bool:
    return any(not summary.is_by_seed for part in parts for summary in part.summaries)


def _numpy_call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Quantity:
    """Make the quantity that calls a function of numpy with the values of each seed."""
    __tracebackhide__ = True
    if keywords.get("out") is not None:
        raise ClaimError("A quantity can't be written into an array. Write x = x + q, not x += q.")
    arguments = [*args, *keywords.values()]
    parts = _quantities_in(arguments)
    is_given_a_list = not all(any(part is each for each in arguments) for part in parts)
    needs_an_array = numpy_functions.needs_an_array(function) and not is_given_a_list
    text = _call_text(function, args, keywords, str)

    def call(*values: Any) -> Any:
        __tracebackhide__ = True
        if needs_an_array:
            numpy_functions.refuse_single_numbers(values, text)
        remaining = iter(values)
        filled = _with_each_quantity(arguments, lambda _: next(remaining))
        return function(
            *filled[: len(args)], **dict(zip(keywords, filled[len(args) :], strict=True))
        )

    operation = numpy_functions.operation_of(function, call)
    is_on_rows = any(part.columns for part in parts) or _has_summary_of_rows(parts)
    if is_on_rows and (is_given_a_list or not operation.is_elementwise):
        raise numpy_functions.not_for_columns(text)
    result = _computed(text, operation, *parts)
    result.functions += tuple(each for each in arguments if isinstance(each, FunctionType))
    if numpy_functions.keeps_the_unit(function):
        result.unit = units.shared([part.unit for part in parts])
    if any(part.name for part in parts):
        name = _call_text(function, args, keywords, partial(_name_within, result.unit))
        result.name = name if len(name) <= _LONGEST_NAME else None
    return result


def _name_within(unit: str | None, part: Quantity) -> str:
    """Name an argument of a function whose result has this unit.

    A logarithm's name leaves it to the unit to say what it is, which another unit no longer does.
    """
    if part.name and part.unit == units.LOG and unit != units.LOG:
        return f"log({part.name})"
    return part.name or str(part)


def _call_text(
    function: Any,
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    text_of: Callable[[Quantity], str],
) -> str:
    def shown(argument: Any) -> str:
        if isinstance(argument, list | tuple) and _quantities_in(argument):
            return f"[{', '.join(map(shown, argument))}]"
        return name_of(argument) if callable(argument) else text_of(as_quantity(argument))

    named = [f"{name}={shown(value)}" for name, value in keywords.items()]
    return f"{function.__name__}({', '.join([*map(shown, args), *named])})"


def _quantities_in(arguments: Sequence[Any]) -> list[Quantity]:
    found: list[Quantity] = []
    _with_each_quantity(arguments, found.append)
    return found


def _with_each_quantity(value: Any, change: Callable[[Quantity], Any]) -> Any:
    """Replace each quantity in the value, which may be nested in lists and tuples."""
    if isinstance(value, Quantity):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_with_each_quantity(item, change) for item in value)
    return value
