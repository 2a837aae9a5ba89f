"""Noticing values that are in per cent already, which the unit "%" would multiply by 100 again.

A mean of 90.8 is far likelier to be 90.8% than 9,080%. That is still a guess, so it only refuses or
advises, and never changes how a number is shown.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Formula, Quantity
from pytest_claims.record import Check
from pytest_claims.units import PERCENT, POINTS

# People write a ratio in per cent up to a few hundred, and beyond that as so many times. An error
# rate in per cent can lie in that same range, which therefore gets a note and no error.
_DOUBTFUL_ABOVE = 2
_REFUSED_ABOVE = 5


def with_unit_checked(question: Question, check: Check) -> Check:
    """Raise ClaimError if a side is plainly no fraction, and add a note if it may be none."""
    __tracebackhide__ = True
    for side, mean in _sides_in_per_cent(question, check):
        if abs(mean) <= _DOUBTFUL_ABOVE or _is_a_ratio(side):
            continue
        shown = f"{100 * mean:,.0f}{' points' if side.unit == POINTS else '%'}"
        message = (
            f'The unit "%" is for fractions, such as 0.908, but {side.name or side} averages '
            f"{mean:.3g}, which reads as {shown}. If the values are in per cent already, give "
            'unit="percent", or divide them and the margin by 100. For a large ratio, give '
            'unit="times".'
        )
        if abs(mean) > _REFUSED_ABOVE:
            raise ClaimError(message)
        check = replace(check, notes=[*check.notes, message])
    return check


def _sides_in_per_cent(question: Question, check: Check) -> Iterator[tuple[Quantity, float]]:
    """Yield each side that has been given such a unit, with its mean."""
    comparison = question.sides[0].comparison
    sides = question.sides
    means: Sequence[float | None] = check.means or (check.mean,)
    if check.condition and comparison:
        sides, means = comparison.parts, check.condition.means
    for side, mean in zip(sides, means, strict=False):
        if side.inputs and side.unit in (PERCENT, POINTS) and mean is not None:
            yield side, mean


def _is_a_ratio(side: Quantity) -> bool:
    """Tell whether the claim itself divides by a quantity, and does not scale that by 100."""
    formulas = list(_formulas_in(side))
    divides = any(symbol == "/" and parts[1].inputs for symbol, parts in formulas)
    scales = any(part.constant == 100 for _, parts in formulas for part in parts)
    return divides and not scales


def _formulas_in(quantity: Quantity) -> Iterator[Formula]:
    waiting = [quantity]
    while waiting:
        formula = waiting.pop().formula
        if formula:
            yield formula
            waiting += formula.parts
