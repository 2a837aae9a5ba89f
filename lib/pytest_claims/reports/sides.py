"""How a check's sides are named, and on which scale its values are shown.

A record holds the values of "first side minus second side". What a reader should see depends on
what the sides are:

- Of two quantities, a view shows the difference: "3.1 points more".
- Of a quantity and a plain number, it adds the number back, and shows the quantity: "92.8%".
- Of a condition, it shows the share of the seeds on which that held. Such a check `is_share`.

A `Scale` shows the value v as `offset + sign * v`, in a unit. With the unit LOG, the values are
natural logarithms. A view then shows a mean as a geometric mean, and a difference as a factor.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pytest_claims.record import Check, ConditionEntry
from pytest_claims.reports.scales import SHARE, Scale
from pytest_claims.units import LOG

Item = TypeVar("Item")

_MAX_NAMES_ON_AXIS = 48  # characters for all names together, so that the label fits its plot


class ShownSide(NamedTuple):
    """One side of a check or of a condition, as views show it."""

    name: str  # the name that the author gave it, or else its code
    is_named: bool  # whether the author gave it one
    constant: float | None  # its value if it is a plain number, and None for a quantity
    mean: float | None

    @property
    def is_quantity(self) -> bool:
        """Whether the side is a quantity, and not a plain number."""
        return self.constant is None

    @property
    def prefix_for_value(self) -> str:
        """What to write before the side's value: "ours " for a name, "train() = " for code."""
        return f"{self.name} " if self.is_named else f"{self.name} = "


def sides_of(compared: Check | ConditionEntry) -> list[ShownSide]:
    """Return the sides of a check or a condition, in their order, with the names to show."""
    # `sides` has each side's code. `short_sides` has it shortened, but an old record lacks that.
    codes = compared.short_sides or compared.sides
    return [_shown_side(compared, index, code) for index, code in enumerate(codes)]


def _shown_side(compared: Check | ConditionEntry, index: int, code: str) -> ShownSide:
    """Gather what the record has on the first side (index 0) or on the second (index 1).

    The record has a list of names, one of constants and one of means, with an item for each side.
    A record from an older release, or of an error, may lack the names or the means.
    """
    given_name = _item_or_none(compared.names, index)
    constant = _item_or_none(compared.constants, index)
    mean = _item_or_none(compared.means, index)
    is_quantity = constant is None
    name = _shown_name(given_name, code, is_logarithm=is_quantity and compared.unit == LOG)
    return ShownSide(name, is_named=bool(given_name), constant=constant, mean=mean)


def _shown_name(given_name: str | None, code: str, *, is_logarithm: bool) -> str:
    """Return the name that the author gave a side, or else the side's code.

    The code "log(loss)" becomes "geometric mean of loss", since that is the number which views show
    for a logarithm.
    """
    if given_name:
        name = given_name
    elif is_logarithm:
        name = _name_as_geometric_mean(code)
    else:
        name = code
    return _without_outer_brackets(name)


def quantity_sides(check: Check) -> list[ShownSide]:
    """Return those of a check's sides that are not plain numbers."""
    return [side for side in sides_of(check) if side.is_quantity]


def is_difference(check: Check) -> bool:
    """Return whether the check compares two quantities, so that its size is their difference."""
    sides = sides_of(check)
    return len(sides) == 2 and all(side.is_quantity for side in sides)


def _item_or_none(items: Sequence[Item], index: int) -> Item | None:
    """Return the item at this index, or None if the list is too short."""
    return items[index] if index < len(items) else None


def _name_as_geometric_mean(code: str) -> str:
    """Name a logarithm by what views show of it: exp of its mean, which is a geometric mean.

    "log(loss)" gives "geometric mean of loss". Code that is not a single call of `log` is put into
    `exp`, so "log(a) - log(b)" gives "geometric mean of exp(log(a) - log(b))".
    """
    argument = _argument_of_log(code)
    if argument is not None:
        # The argument may have brackets of its own, as in "log((a / b))".
        return f"geometric mean of {_without_outer_brackets(argument)}"
    return f"geometric mean of exp({_without_outer_brackets(code)})"


def _argument_of_log(code: str) -> str | None:
    """Return "x" for the code "log(x)", or None if the code is not a single call of `log`."""
    if not code.startswith("log("):
        return None
    after_log = code.removeprefix("log")  # "(x)", or "(a) - log(b)" if there are two calls
    argument = _without_outer_brackets(after_log)
    is_single_call = argument != after_log  # one pair of brackets enclosed all of it
    return argument if is_single_call else None


def _without_outer_brackets(text: str) -> str:
    """Remove a pair of brackets that encloses the whole text: "(a - b)", but not "(a) - (b)"."""
    if not (text.startswith("(") and text.endswith(")")):
        return text
    inside = text[1:-1]
    depth = 0
    for character in inside:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        if depth < 0:  # the first bracket is closed before the end
            return text
    return inside


def shortened(name: str, max_length: int) -> str:
    """Cut the middle out of a long name, and put "…" in its place.

    More of the end is kept than of the start, since two calls of one function differ at their ends.
    """
    if len(name) <= max_length:
        return name
    start_length = max_length // 3
    end_length = max_length - start_length - len("…")
    return f"{name[:start_length]}…{name[-end_length:]}"


def scale_of(check: Check) -> Scale:
    """Return the scale on which views show a check's values, interval and region."""
    if check.is_share:
        return Scale(SHARE)
    if is_difference(check):
        return Scale(check.unit).of_differences  # two per cents differ by "points"
    return _scale_of_only_quantity(check)


def _scale_of_only_quantity(check: Check) -> Scale:
    """Return a scale that shows a check's one quantity, by adding back any plain number.

    `greater(accuracy, 0.8)` records an accuracy of 0.93 as the value 0.13. The scale shows 0.93.
    """
    first_number = _plain_number(check, side_index=0)
    second_number = _plain_number(check, side_index=1)
    if first_number is not None:  # value = number - quantity
        return Scale(check.unit, offset=first_number, sign=-1)
    if second_number is not None:  # value = quantity - number
        return Scale(check.unit, offset=second_number)
    return Scale(check.unit)


def _plain_number(check: Check, side_index: int) -> float | None:
    """Return the value of a side that is a plain number, or None for a quantity or no such side."""
    side = _item_or_none(sides_of(check), side_index)
    return side.constant if side else None


def plot_scale(check: Check) -> Scale:
    """Return the scale for a check's plot, whose sign agrees with the check's sentence.

    Where the sentence says "5 points less", the plot is around 5 and not around -5.
    """
    scale = scale_of(check)
    if is_difference(check):
        difference = check.mean or 0.0  # without an estimate, nothing is negated
        return scale_showing_as_positive(scale, difference)
    return scale


def scale_showing_as_positive(scale: Scale, difference: float) -> Scale:
    """Return a scale that shows this difference as positive, to be followed by "more" or "less".

    For -0.03, it is a scale that negates each value, so that "3 points less" can be written. The
    new scale has no offset, since it shows the difference itself and not one of the sides.
    """
    is_factor = scale.unit == LOG  # a factor such as "x0.50" is positive as it is
    sign = -1 if difference < 0 and not is_factor else 1
    return replace(scale, offset=0.0, sign=sign)


def axis_label(check: Check, scale: Scale) -> str:
    """Say what an axis on this scale shows: "ours minus base, points", "ours, %", "% of seeds"."""
    if check.is_share:
        return f"% of {check.noun}s"
    parts = [_name_of_plotted_value(check, scale), scale.label]
    return ", ".join(part for part in parts if part)


def _name_of_plotted_value(check: Check, scale: Scale) -> str:
    """Name what a check's plot shows: "ours" for one quantity, or "ours minus base" for two.

    A difference of logarithms is shown as a ratio, and so is named "ours over base".
    """
    quantities = quantity_sides(check)
    names = [shortened(side.name, _MAX_NAMES_ON_AXIS // len(quantities)) for side in quantities]
    if scale.sign < 0:  # a negated difference is the second side minus the first
        names.reverse()
    operation = " over " if scale.unit == LOG else " minus "
    return operation.join(names)
