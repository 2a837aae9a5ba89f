"""Lets a quantity be an argument of numpy's functions, as in `np.sqrt(q)` or `np.mean([a, b])`.

numpy hands such a call over to the quantity, through `__array_ufunc__` or `__array_function__`. The
call is noted as a `NumpyCall`, and becomes a quantity that makes it on each seed's values.
`numpy_functions.py` says what each function then means.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.quantities import numpy_functions
from pytest_claims.quantities.base import (
    BaseQuantity,
    has_summary_without_seed_values,
    name_unless_too_long,
    text_of_plain_value,
)
from pytest_claims.quantities.operations import Function
from pytest_claims.quantities.operators import QuantityOperators
from pytest_claims.quantities.values import scalar_if_zero_dimensional
from pytest_claims.trials.experiments.call_text import name_of

__tracebackhide__ = True

# numpy's stubs take only numbers and arrays for most arguments. So a type checker is told that a
# quantity is a number, of the kind that has the fewest methods to be wrong about.
if TYPE_CHECKING:
    _CheckedAsNumber = complex
else:
    _CheckedAsNumber = object

# The universal functions that a quantity has a method for. The first method is for a quantity on
# the left, and the second for a quantity on the right.
_METHODS_OF_UFUNCS = {
    np.add: ("__add__", "__radd__"),
    np.subtract: ("__sub__", "__rsub__"),
    np.multiply: ("__mul__", "__rmul__"),
    np.divide: ("__truediv__", "__rtruediv__"),
    np.floor_divide: ("__floordiv__", "__rfloordiv__"),
    np.remainder: ("__mod__", "__rmod__"),
    np.power: ("__pow__", "__rpow__"),
    np.less: ("__lt__", "__gt__"),
    np.less_equal: ("__le__", "__ge__"),
    np.greater: ("__gt__", "__lt__"),
    np.greater_equal: ("__ge__", "__le__"),
    np.equal: ("__eq__", "__eq__"),
    np.not_equal: ("__ne__", "__ne__"),
    np.bitwise_and: ("__and__", "__rand__"),
    np.logical_and: ("__and__", "__rand__"),
    np.bitwise_or: ("__or__", "__ror__"),
    np.logical_or: ("__or__", "__ror__"),
    np.bitwise_xor: ("__xor__", "__rxor__"),
    np.logical_xor: ("__xor__", "__rxor__"),
    np.log: ("log",),
    np.negative: ("__neg__",),
    np.absolute: ("__abs__",),
    np.fabs: ("__abs__",),
    np.invert: ("__invert__",),
    np.logical_not: ("__invert__",),
}


class NumpyCall:
    """A call of one of numpy's functions, some of whose arguments are quantities.

    The call is only noted here, and is made later with each seed's values. If `call` stands for
    `np.clip(q, 0, 1)`, then `call.parts` is `[q]`, and `call(1.5)` computes `np.clip(1.5, 0, 1)`.

    Attributes
    ----------
    arguments : list
        The positional arguments, followed by the values of the keywords.
    parts : list of BaseQuantity
        The quantities among the arguments, also those inside lists and tuples.
    is_given_a_list : bool
        Whether a quantity stands inside a list or a tuple, as in `np.mean([a, b])`.
    text : str
        The call as a quantity's text shows it.
    """

    def __init__(
        self, function: Function, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> None:
        self._function = function
        self._positional = positional
        self._keywords = keywords
        self.arguments = [*positional, *keywords.values()]
        self.parts = _quantities_in(self.arguments)
        self.is_given_a_list = _is_any_part_in_a_list(self.parts, self.arguments)
        self.text = self.as_text(text_of=str)
        # `np.std(q)` is pointless unless each seed gives an array. But in `np.std([a, b])`, single
        # numbers are fine, since the list makes an array of them.
        self._needs_an_array = numpy_functions.needs_an_array(function) and not self.is_given_a_list

    def __call__(self, *values: Any) -> Any:
        """Call the function with one value in the place of each quantity in `parts`.

        Refuse single numbers if the function is pointless on them, as `np.std` is.
        """
        if self._needs_an_array and all(np.ndim(value) == 0 for value in values):
            raise ClaimError(
                f"{self.text} was given a single number. numpy's functions work on one seed at a "
                "time, and never across seeds. A check already takes the mean over seeds, so give "
                "it the quantity itself. For a median, use claim.usually(q > x, share=0.5). For "
                "any other statistic, take the .values of claim.measure(q, seeds=30)"
            )
        # The values are in the order of `parts`: from left to right, with the keywords last. Each
        # argument takes as many values from this one iterator as it holds quantities.
        remaining = iter(values)
        positional = [_with_values_put_in(argument, remaining) for argument in self._positional]
        keywords = {
            keyword: _with_values_put_in(argument, remaining)
            for keyword, argument in self._keywords.items()
        }
        return self._function(*positional, **keywords)

    def as_text(self, text_of: Callable[[BaseQuantity], str]) -> str:
        """Return the call as text, such as "clip(loss, 0, 1)". `text_of` spells each quantity."""
        written = [_write_argument(argument, text_of) for argument in self._positional]
        for keyword, argument in self._keywords.items():
            written.append(f"{keyword}={_write_argument(argument, text_of)}")
        return f"{self._function.__name__}({', '.join(written)})"


class QuantityInNumpy(QuantityOperators, _CheckedAsNumber):  # type: ignore[misc]
    """The part of a `Quantity` that lets numpy's functions work on it, seed by seed.

    The base `_CheckedAsNumber` is only for type checkers, and is `object` at run time.
    """

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Self:
        """Take over a call of a universal function, as in `np.sqrt(q)` or `array * q`.

        `method` is "__call__" for such a plain call. Otherwise it names a method of the function,
        as "reduce" does for `np.add.reduce(q)`.
        """
        if method != "__call__":
            # `np.add.reduce` is treated like an ordinary function of numpy, such as `np.sum`.
            return self._from_numpy_call(getattr(ufunc, method), inputs, keywords)
        operands = [_unwrap_scalar(operand) for operand in inputs]
        if ufunc in _METHODS_OF_UFUNCS and not keywords:
            # `np.add(a, b)` is to be the very same as `a + b`, with its text, name and unit.
            result: Self = _call_method_for_ufunc(ufunc, operands)
            return result
        # This is a function without an operator, as in `np.maximum(q, 0)`. The 0 is made a quantity
        # too, so that it is read and checked like `q`.
        quantities = [self._from_value(operand) for operand in operands]
        return self._from_numpy_call(ufunc, quantities, keywords)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Self:
        """Take over a call of any other function of numpy, as in `np.mean(q)`."""
        return self._from_numpy_call(func, args, kwargs)

    @classmethod
    def _from_numpy_call(
        cls, function: Function, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Self:
        """Make the quantity that calls a function of numpy with the values of each seed.

        It gets a name if any argument has one, and the arguments' unit if the function keeps that.
        `out=` is refused, and so is a function of whole arrays on recorded columns or metrics.
        """
        if keywords.get("out") is not None:  # numpy passes this for `array += q`
            raise ClaimError(
                "A quantity can't be written into an array. Write x = x + q, not x += q."
            )
        call = NumpyCall(function, positional, keywords)
        operation = numpy_functions.operation_of(function, call)
        # numpy makes a list of quantities into one array, whatever the function then does.
        works_on_whole_arrays = call.is_given_a_list or not operation.is_elementwise
        if works_on_whole_arrays:
            _refuse_columns_and_metrics(call)

        result = cls._from_operation(call.text, operation, call.parts)
        # `functions` lists all the user's functions that a quantity applies. One that is given to
        # numpy, as in `np.apply_along_axis(fn, 0, q)`, counts just like one given to `map`.
        result.functions += _user_functions_among(call.arguments)
        if numpy_functions.keeps_the_unit(function):
            result.unit = units.common_unit([part.unit for part in call.parts])
        result.name = _name_of_result(call, result.unit)
        return result


def _call_method_for_ufunc(ufunc: Any, operands: list[Any]) -> Any:
    """Call `q.__add__(1)` for `np.add(q, 1)`, `q.__radd__(1)` for `np.add(1, q)`, and so on."""
    if isinstance(operands[0], BaseQuantity):
        quantity, *others = operands  # There are no others for a function such as `np.negative`.
        method_name, *_reflected = _METHODS_OF_UFUNCS[ufunc]
        return getattr(quantity, method_name)(*others)
    other, quantity = operands
    _method_name, reflected_method_name = _METHODS_OF_UFUNCS[ufunc]
    return getattr(quantity, reflected_method_name)(other)


def _user_functions_among(arguments: Sequence[Any]) -> tuple[FunctionType, ...]:
    """Return the Python functions among them, such as `fn` in `np.apply_along_axis(fn, 0, q)`."""
    return tuple(argument for argument in arguments if isinstance(argument, FunctionType))


def _name_of_result(call: NumpyCall, result_unit: str | None) -> str | None:
    """Return a name such as "sqrt(loss)", or None if no quantity in the call has a name."""
    if not any(part.name for part in call.parts):
        return None
    name = call.as_text(text_of=partial(_name_as_argument, result_unit=result_unit))
    return name_unless_too_long(name)


def _is_any_part_in_a_list(parts: Sequence[BaseQuantity], arguments: Sequence[Any]) -> bool:
    """Tell whether a quantity stands in a list or a tuple, as `a` does in `np.mean([a, b])`.

    `parts` are all the call's quantities, so one that is not itself an argument must be in a list.
    """
    # `part in arguments` would not do, since a quantity's == makes a new quantity.
    ids_of_arguments = {id(argument) for argument in arguments}
    return any(id(part) not in ids_of_arguments for part in parts)


def _refuse_columns_and_metrics(call: NumpyCall) -> None:
    """Refuse a call that works on whole arrays, if it is given a recorded column or a metric."""
    if any(part.columns for part in call.parts) or has_summary_without_seed_values(call.parts):
        raise ClaimError(
            f"{call.text} works on a whole array, but a recorded column or a metric is read one "
            "number at a time. A check already takes the mean over rows, so give it the column "
            "itself. For another statistic of a column, write metric(fn, column). For a function "
            "of each row, write combine(fn, a, b)."
        )


def _unwrap_scalar(operand: Any) -> Any:
    """Turn an array with no dimensions into a scalar, and return any other operand as it is."""
    # numpy hands one of its scalars over as such an array, though the author wrote a scalar.
    if isinstance(operand, np.ndarray) and operand.ndim == 0:
        return scalar_if_zero_dimensional(operand)
    return operand


def _name_as_argument(part: BaseQuantity, result_unit: str | None) -> str:
    """Return how to spell one quantity within the name of a call, as "loss" in "sqrt(loss)".

    That is the quantity's name, or its text if it has no name.
    """
    # `loss.log()` has the name "loss", and only its unit says "log". `np.sqrt` drops that unit, so
    # `np.sqrt(loss.log())` must be named "sqrt(log(loss))".
    if part.name and part.unit == units.LOG and result_unit != units.LOG:
        return f"log({part.name})"
    return part.name or str(part)


def _write_argument(argument: Any, text_of: Callable[[BaseQuantity], str]) -> str:
    """Write one argument of a call, with `text_of` for each quantity in it."""
    if isinstance(argument, BaseQuantity):
        return text_of(argument)
    if isinstance(argument, list | tuple) and _quantities_in(argument):
        items = [_write_argument(item, text_of) for item in argument]
        return f"[{', '.join(items)}]"
    if callable(argument):
        return name_of(argument)
    return text_of_plain_value(argument)


def _quantities_in(value: Any) -> list[BaseQuantity]:
    """List the quantities in a value from left to right, also inside nested lists and tuples."""
    if isinstance(value, BaseQuantity):
        return [value]
    quantities: list[BaseQuantity] = []
    if type(value) in (list, tuple):
        for item in value:
            quantities += _quantities_in(item)
    return quantities


def _with_values_put_in(argument: Any, values: Iterator[Any]) -> Any:
    """Return the argument with the next of `values` in the place of each quantity in it.

    With the values 1 and 2, `[a, (0, b)]` gives `[1, (0, 2)]`.
    """
    if isinstance(argument, BaseQuantity):
        return next(values)
    if type(argument) in (list, tuple):
        items = [_with_values_put_in(item, values) for item in argument]
        return type(argument)(items)
    return argument
