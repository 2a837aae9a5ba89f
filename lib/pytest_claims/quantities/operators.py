"""The operators of a quantity: arithmetic, comparisons, and joining conditions.

Each operator makes a new quantity, with a text, a name and a unit that follow from its operands'.
What it then does to the values of a seed is in `operations.py`.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from pytest_claims import units
from pytest_claims.quantities.base import BaseQuantity, name_unless_too_long
from pytest_claims.quantities.operations import (
    Function,
    Operation,
    apply_comparison,
    apply_step_function,
    apply_yes_or_no_function,
)
from pytest_claims.quantities.values import (
    Accepted,
    Reader,
    read_conditions,
    read_numbers,
    read_numbers_or_text,
)

__tracebackhide__ = True

_OperatorMethod = TypeVar("_OperatorMethod", bound=Callable[..., Any])


def _comparison_operation(fn: Function, read_operand: Reader = read_numbers) -> Operation:
    """Make the operation for a comparison such as <, whose operands may be infinite but not NaN.

    Numbers that differ only by rounding count as equal. `read_operand` converts each operand.
    """
    return Operation(
        fn,
        apply_comparison,
        read_operand,
        always_accepts=Accepted.INFINITE,
        never_accepts_beyond=Accepted.INFINITE,
    )


_OPERATIONS = {
    "+": Operation(operator.add),
    "-": Operation(operator.sub),
    "*": Operation(operator.mul),
    "/": Operation(operator.truediv),
    "**": Operation(operator.pow),
    "//": Operation(operator.floordiv, apply_step_function),
    "%": Operation(operator.mod, apply_step_function),
    "<": _comparison_operation(operator.lt),
    "<=": _comparison_operation(operator.le),
    ">": _comparison_operation(operator.gt),
    ">=": _comparison_operation(operator.ge),
    "==": _comparison_operation(operator.eq, read_numbers_or_text),
    "!=": _comparison_operation(operator.ne, read_numbers_or_text),
    "&": Operation(operator.and_, apply_yes_or_no_function, read_conditions),
    "|": Operation(operator.or_, apply_yes_or_no_function, read_conditions),
    "^": Operation(operator.xor, apply_yes_or_no_function, read_conditions),
}

# The sections that the docstrings of all operators share.
_PARAMETERS = """
Parameters
----------
other : Quantity, number or array
    The other operand. A plain value is the same on every seed.
"""
_RETURNS_AND_EXAMPLE = """
Returns
-------
Quantity
    A lazy value. An operand that is NaN, or of the wrong kind, is an error when a check reads it.

Examples
--------
>>> from pytest_claims import Session, trial
>>> q = trial(lambda seed: [1, 2, 4][seed]).local()
>>> with Session(seed=0) as session:  # which runs the seeds 0, 1, 2, ...
...     session.claim("The value on each seed.").measure({example}, seeds=3).values
{values}
"""


def _documented(
    example: str, gives: Sequence[float]
) -> Callable[[_OperatorMethod], _OperatorMethod]:
    """Return a decorator that adds the shared sections to an operator's one-line docstring.

    The sections end in a doctest, in which `q` is 1, 2 and 4 on three seeds. `example` is the
    expression that the doctest measures, such as "q + 1", and `gives` is its values: [2, 3, 5].
    """

    def add_sections(method: _OperatorMethod) -> _OperatorMethod:
        """Extend the method's docstring in place."""
        sections = [f"{method.__doc__}\n"]
        if "other" in inspect.signature(method).parameters:
            sections.append(_PARAMETERS)
        values = [float(value) for value in gives]
        sections.append(_RETURNS_AND_EXAMPLE.format(example=example, values=values))
        method.__doc__ = "".join(sections)
        return method

    return add_sections


class QuantityOperators(BaseQuantity):
    """The part of a `Quantity` that implements Python's operators."""

    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas hands `series * q` to us
    __hash__ = object.__hash__  # Python would drop it, since the class defines ==

    @_documented("q + 1", gives=[2, 3, 5])
    def __add__(self, other: object) -> Self:
        """Add `other` to this quantity, seed by seed."""
        if _is_start_of_sum(other):
            return self
        return self._from_infix(self, "+", other)

    @_documented("1 + q", gives=[2, 3, 5])
    def __radd__(self, other: object) -> Self:
        """Add this quantity to `other`, seed by seed."""
        if _is_start_of_sum(other):
            return self
        return self._from_infix(other, "+", self)

    @_documented("q - 1", gives=[0, 1, 3])
    def __sub__(self, other: object) -> Self:
        """Subtract `other` from this quantity, seed by seed."""
        return self._from_infix(self, "-", other)

    @_documented("5 - q", gives=[4, 3, 1])
    def __rsub__(self, other: object) -> Self:
        """Subtract this quantity from `other`, seed by seed."""
        return self._from_infix(other, "-", self)

    @_documented("q * 3", gives=[3, 6, 12])
    def __mul__(self, other: object) -> Self:
        """Multiply this quantity by `other`, seed by seed."""
        return self._from_infix(self, "*", other)

    @_documented("3 * q", gives=[3, 6, 12])
    def __rmul__(self, other: object) -> Self:
        """Multiply `other` by this quantity, seed by seed."""
        return self._from_infix(other, "*", self)

    @_documented("q / 2", gives=[0.5, 1, 2])
    def __truediv__(self, other: object) -> Self:
        """Divide this quantity by `other`, seed by seed."""
        return self._from_infix(self, "/", other)

    @_documented("2 / q", gives=[2, 1, 0.5])
    def __rtruediv__(self, other: object) -> Self:
        """Divide `other` by this quantity, seed by seed."""
        return self._from_infix(other, "/", self)

    @_documented("q // 2", gives=[0, 1, 2])
    def __floordiv__(self, other: object) -> Self:
        """Divide this quantity by `other` and round down, seed by seed."""
        return self._from_infix(self, "//", other)

    @_documented("7 // q", gives=[7, 3, 1])
    def __rfloordiv__(self, other: object) -> Self:
        """Divide `other` by this quantity and round down, seed by seed."""
        return self._from_infix(other, "//", self)

    @_documented("q % 3", gives=[1, 2, 1])
    def __mod__(self, other: object) -> Self:
        """Take the remainder of this quantity divided by `other`, seed by seed."""
        return self._from_infix(self, "%", other)

    @_documented("7 % q", gives=[0, 1, 3])
    def __rmod__(self, other: object) -> Self:
        """Take the remainder of `other` divided by this quantity, seed by seed."""
        return self._from_infix(other, "%", self)

    @_documented("q ** 2", gives=[1, 4, 16])
    def __pow__(self, other: object) -> Self:
        """Raise this quantity to the power `other`, seed by seed."""
        return self._from_infix(self, "**", other)

    @_documented("3 ** q", gives=[3, 9, 81])
    def __rpow__(self, other: object) -> Self:
        """Raise `other` to the power of this quantity, seed by seed."""
        return self._from_infix(other, "**", self)

    @_documented("q < 2", gives=[1, 0, 0])
    def __lt__(self, other: object) -> Self:
        """Make the condition that this quantity is below `other` by more than rounding."""
        return self._from_infix(self, "<", other)

    @_documented("q <= 2", gives=[1, 1, 0])
    def __le__(self, other: object) -> Self:
        """Make the condition that this quantity is below `other`, or ties with it."""
        return self._from_infix(self, "<=", other)

    @_documented("q > 2", gives=[0, 0, 1])
    def __gt__(self, other: object) -> Self:
        """Make the condition that this quantity is above `other` by more than rounding."""
        return self._from_infix(self, ">", other)

    @_documented("q >= 2", gives=[0, 1, 1])
    def __ge__(self, other: object) -> Self:
        """Make the condition that this quantity is above `other`, or ties with it."""
        return self._from_infix(self, ">=", other)

    @_documented("q == 2", gives=[0, 1, 0])
    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        """Make the condition that two numbers tie up to rounding, or two texts are the same."""
        return self._from_infix(self, "==", other)

    @_documented("q != 2", gives=[1, 0, 1])
    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        """Make the condition that two numbers differ beyond rounding, or two texts differ."""
        return self._from_infix(self, "!=", other)

    @_documented("(q > 1) & (q < 4)", gives=[0, 1, 0])
    def __and__(self, other: object) -> Self:
        """Make the condition that both this condition and `other` hold."""
        return self._from_infix(self, "&", other)

    @_documented("True & (q < 4)", gives=[1, 1, 0])
    def __rand__(self, other: object) -> Self:
        """Make the condition that both `other` and this condition hold."""
        return self._from_infix(other, "&", self)

    @_documented("(q < 2) | (q > 2)", gives=[1, 0, 1])
    def __or__(self, other: object) -> Self:
        """Make the condition that this condition or `other` holds."""
        return self._from_infix(self, "|", other)

    @_documented("False | (q > 2)", gives=[0, 0, 1])
    def __ror__(self, other: object) -> Self:
        """Make the condition that `other` or this condition holds."""
        return self._from_infix(other, "|", self)

    @_documented("(q > 1) ^ (q > 2)", gives=[0, 1, 0])
    def __xor__(self, other: object) -> Self:
        """Make the condition that exactly one of this condition and `other` holds."""
        return self._from_infix(self, "^", other)

    @_documented("True ^ (q > 2)", gives=[1, 1, 0])
    def __rxor__(self, other: object) -> Self:
        """Make the condition that exactly one of `other` and this condition holds."""
        return self._from_infix(other, "^", self)

    @_documented("~(q > 1)", gives=[1, 0, 0])
    def __invert__(self) -> Self:
        """Make the condition that this condition does not hold."""
        negation = Operation(operator.invert, apply_yes_or_no_function, read_conditions)
        result = self._from_operation(f"~{self}", negation, [self])
        return result._with_name_and_unit_of(self, prefix="not ")

    @_documented("-q", gives=[-1, -2, -4])
    def __neg__(self) -> Self:
        """Change the sign of this quantity, seed by seed."""
        result = self._from_operation(f"-{self}", Operation(operator.neg), [self])
        return result._with_name_and_unit_of(self, prefix="-")

    @_documented("+q", gives=[1, 2, 4])
    def __pos__(self) -> Self:
        """Return this quantity as it is."""
        return self

    @_documented("abs(q - 2)", gives=[1, 0, 2])
    def __abs__(self) -> Self:
        """Take the absolute value of this quantity, seed by seed."""
        result = self._from_operation(f"abs({self})", Operation(operator.abs), [self])
        return result._with_name_and_unit_of(self, prefix="abs(", suffix=")")

    @classmethod
    def _from_infix(cls, left_operand: object, symbol: str, right_operand: object) -> Self:
        """Make the quantity for an operator between two operands, such as `q + 1` or `a < b`.

        Either operand may be a plain value. The result gets a name if either operand has one, and a
        unit only if it is a sum or a difference.
        """
        left = cls._from_value(left_operand)
        right = cls._from_value(right_operand)
        operation = _OPERATIONS[symbol]
        # Adding c to the sum (a + b) is written (a + b + c), without a second pair of brackets.
        extends_a_sum = symbol == "+" and left._is_sum

        text = _joined(str(left), symbol, str(right), extends_a_sum=extends_a_sum)
        result = cls._from_operation(text, operation, [left, right], symbol=symbol)
        result._is_sum = symbol == "+"
        if operation.is_comparison:
            # The formula holds the parts a and b. `usually(a > b)` looks them up to report them.
            result.comparison = result.formula
        result.name = _joined_name(left, symbol, right, extends_a_sum=extends_a_sum)
        result.unit = _joined_unit(left, symbol, right)
        return result


def _joined_name(
    left: BaseQuantity, symbol: str, right: BaseQuantity, *, extends_a_sum: bool
) -> str | None:
    """Return a name such as "(loss - 1)", or None if neither operand has a name."""
    if not left.name and not right.name:
        return None
    left_name = left.name or str(left)
    right_name = right.name or str(right)
    return name_unless_too_long(_joined(left_name, symbol, right_name, extends_a_sum=extends_a_sum))


def _joined_unit(left: BaseQuantity, symbol: str, right: BaseQuantity) -> str | None:
    """Return the unit of a sum or a difference, or None for any other operator."""
    if symbol not in ("+", "-"):
        return None
    # A plain number, which has no inputs, has no say in the unit.
    units_of_quantities = [part.unit for part in (left, right) if part.inputs]
    return units.unit_of_sum(symbol, units_of_quantities)


def _is_start_of_sum(operand: object) -> bool:
    """Tell whether the operand is the integer 0, to which Python's `sum` adds its first item.

    Skipping it makes `sum([a, b])` read "(a + b)", and not "(0 + a + b)".
    """
    return type(operand) is int and operand == 0


def _joined(left: str, symbol: str, right: str, *, extends_a_sum: bool) -> str:
    """Write "(left symbol right)". A sum that is extended reads (a + b + c), not ((a + b) + c)."""
    if extends_a_sum:
        left = left[1:-1]  # "(a + b)" becomes "a + b"
    return f"({left} {symbol} {right})"
