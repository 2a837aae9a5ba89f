"""Noticing values that are in per cent already, which the unit "%" would multiply by 100 again.

A mean of 90.8 is far likelier to be 90.8% than 9,080%. That is still a guess, so it only refuses or
advises, and never changes how a number is shown.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import BaseQuantity, Formula, constant_value
from pytest_claims.record import Check
from pytest_claims.units import PERCENT, POINTS, common_unit

__tracebackhide__ = True

# People write a ratio in per cent up to a few hundred, and beyond that as so many times. An error
# rate in per cent can lie in that same range, which therefore gets a note and no error.
_DOUBTFUL_ABOVE = 2
_REFUSED_ABOVE = 5


def with_unit_checked(question: Question, check: Check) -> Check:
    """Look for sides in the unit "%" whose mean is too large for a fraction such as 0.908.

    A mean above 2 in size adds a note to the check, which is returned. A mean above 5 raises a
    ClaimError. Ratios such as `a / b` are exempt, since they may rightly be that large.
    """
    for side, mean in _sides_in_per_cent(question, check):
        if abs(mean) <= _DOUBTFUL_ABOVE or _is_unscaled_ratio(side):
            continue
        message = _no_fraction_message(side, mean)
        if abs(mean) > _REFUSED_ABOVE:
            raise ClaimError(message)
        check = replace(check, notes=[*check.notes, message])
    return check


def refuse_published_per_cent_before_trials(
    cell_name: str, number: float, quantities: list[BaseQuantity]
) -> None:
    """Refuse a published number such as 91.3 if the `quantities` of its column have the unit "%".

    A ratio such as `a / b` may rightly be that large, so only its measured mean can tell.
    """
    if any(_is_unscaled_ratio(quantity) for quantity in quantities):
        return
    unit = common_unit([quantity.unit for quantity in quantities])
    refuse_published_per_cent(cell_name, number, unit, measured_means=[])


def refuse_published_per_cent(
    cell_name: str, number: float, unit: str | None, measured_means: list[float]
) -> None:
    """Refuse a published number such as 91.3 in a column whose measured means are fractions."""
    are_fractions = all(abs(mean) <= _DOUBTFUL_ABOVE for mean in measured_means)
    if unit in (PERCENT, POINTS) and are_fractions and abs(number) > _REFUSED_ABOVE:
        raise ClaimError(
            f"The published number {number:g} in the cell {cell_name!r} would be shown as "
            f'{100 * number:,.0f}, since the unit "%" of its column is for fractions. Give it as '
            f'{number / 100:g}. If the whole column is in per cent already, give unit="percent".'
        )


def _no_fraction_message(side: BaseQuantity, mean: float) -> str:
    """Write the note or error that says that the side's mean is too large for a fraction."""
    suffix = " points" if side.unit == POINTS else "%"
    return (
        f'The unit "%" is for fractions, such as 0.908, but {side.name or side} averages '
        f"{mean:.3g}, which reads as {100 * mean:,.0f}{suffix}. If the values are in per cent "
        'already, give unit="percent", or divide them and the margin by 100. For a large ratio, '
        'give unit="times".'
    )


def _sides_in_per_cent(question: Question, check: Check) -> Iterator[tuple[BaseQuantity, float]]:
    """Yield each varying side whose unit is "%" or points, with its mean."""
    for side, mean in _sides_with_means(question, check):
        is_varying = bool(side.inputs)  # a plain number has no inputs
        if is_varying and side.unit in (PERCENT, POINTS) and mean is not None:
            yield side, mean


def _sides_with_means(
    question: Question, check: Check
) -> Iterable[tuple[BaseQuantity, float | None]]:
    """Pair each quantity whose mean the check holds with that mean.

    Those are `a` and `b` for `usually(a > b)` and for `greater(a, b)`, and `a` for `measure(a)`.
    """
    comparison = question.sides[0].comparison  # the `a > b`, if the first side is a condition
    if check.condition and comparison:  # as for `usually(a > b)`
        return zip(comparison.parts, check.condition.means, strict=False)
    if check.means:  # as for `greater(a, b)`: only a check of two sides has a mean for each
        return zip(question.sides, check.means, strict=False)
    return [(question.sides[0], check.mean)]  # as for `measure(a)`


def _is_unscaled_ratio(side: BaseQuantity) -> bool:
    """Tell whether the side is a ratio such as `a / b`, and has not been scaled to per cent.

    A 100 anywhere in the arithmetic, as in `100 * a / b`, is taken for such a scaling.
    """
    formulas = list(_formulas_in(side))
    if any(_has_the_number_100(formula) for formula in formulas):
        return False
    return any(_divides_by_a_quantity(formula) for formula in formulas)


def _has_the_number_100(formula: Formula) -> bool:
    return any(constant_value(part) == 100 for part in formula.parts)


def _divides_by_a_quantity(formula: Formula) -> bool:
    """Tell whether the formula is a division by something that varies: `a / b`, but not `a / 2`."""
    return formula.symbol == "/" and bool(formula.parts[1].inputs)


def _formulas_in(quantity: BaseQuantity) -> Iterator[Formula]:
    """Yield each step of arithmetic in the quantity, however deeply it is nested.

    A `Formula` is one operation: its `symbol`, such as "/", and the `parts` that it combines.
    """
    waiting = [quantity]
    while waiting:
        formula = waiting.pop().formula
        if formula:
            yield formula
            waiting += formula.parts
