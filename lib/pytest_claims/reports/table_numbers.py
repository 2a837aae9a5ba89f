"""Writing the cells of one column of a table, such as "92.8 ± 0.4", with enough digits and no more.

A cell shows a mean and its *spread*: the standard deviation, or the standard error of a summary.
All cells of a column have the same number of decimals, so that their points line up.

`Scale(unit).to_shown` converts a number of the record to the one that a reader sees. With the units
PERCENT and POINTS, 0.928 is shown as 92.8. With LOG, the record holds logarithms, so their mean is
shown as a geometric mean, and their spread as a factor.
"""

import math
import statistics
from decimal import Decimal

from pytest_claims.record import Cell
from pytest_claims.reports.scales import Scale
from pytest_claims.units import LOG, PERCENT, POINTS

PUBLISHED = "‡"
UNVERIFIED = "†"
TIMES_OR_DIVIDED_BY = "\N{MULTIPLICATION SIGN}/÷"  # is to a geometric mean what ± is to a mean

# The limits below are judgements of what reads well.

# A number with more digits than this was computed, and not copied from a paper.
_MAX_PUBLISHED_DIGITS = 5
# A smaller spread than this share of the column's largest mean is put down to rounding. So is a
# smaller gap than this to 100%.
_NEGLIGIBLE = 1e-7
# A column has no common decimals if its numbers lie outside these limits, or differ by this factor.
_SMALLEST_FIXED_POINT = 1e-4
_LARGEST_FIXED_POINT = 1e7
_MAX_RATIO_IN_COLUMN = 1e4
# The most decimals that a column gains for the sake of one small number.
_MAX_EXTRA_DECIMALS = 3


class ColumnWriter:
    """Writes the cells of one column, in a format that suits them all."""

    def __init__(self, column: list[Cell]) -> None:
        """Choose the format for these cells, which are all those of the column."""
        with_numbers = [cell for cell in column if cell.mean is not None]
        self._has_only_counts = all(_is_constant_whole_number(cell) for cell in with_numbers)
        # A count is always written without decimals, so it has no say in those of the other cells.
        other_cells = [cell for cell in with_numbers if not self._is_count(cell)]
        self._decimals = _common_decimals(other_cells)  # None if each gets three digits instead

    def text(self, cell: Cell) -> str:
        """Write a cell's `numbers`, followed by ‡ if it is published or † if it is unverified."""
        text = self.numbers(cell)
        if cell.kind == "published":
            return f"{text} {PUBLISHED}"
        return f"{text} {UNVERIFIED}" if cell.unverified else text

    def numbers(self, cell: Cell) -> str:
        """Write a cell without its unit or any ‡ or †, in the first of these forms that applies.

        - Runs that diverged: "3 of 10 diverged".
        - A mean rank: "2.16".
        - A count: "2,000,000".
        - A published number, with all the digits that were typed in: "91.35".
        - A single run, which has no spread: "92.8".
        - A mean with its spread: "92.8 ± 0.4".
        """
        if cell.mean is None:
            return f"{cell.diverged:,} of {cell.count:,} diverged"
        if cell.kind == "rank":
            return mean_rank(cell.mean)
        scale = Scale(cell.unit)
        mean = scale.to_shown(cell.mean)
        if self._is_count(cell):
            return _written(mean, decimals=0)
        if cell.kind == "published":
            return self._with_published_digits(mean)
        mean_text = _written(mean, self._decimals)
        if cell.sd is None:
            return mean_text
        spread = scale.to_shown(cell.sd)
        if cell.unit == LOG:  # the mean is geometric, and the spread is a factor
            return f"{mean_text} {TIMES_OR_DIVIDED_BY} {spread:.3g}"
        return f"{mean_text} ± {_written(spread, self._decimals)}"

    def _is_count(self, cell: Cell) -> bool:
        """Tell whether a cell is a count that never varies, such as a number of parameters.

        A 0 or a 1 is taken for a count only if the whole column holds counts. Beside "0.93 ± 0.01",
        a 1 is more likely a perfect accuracy, and should be written with the same decimals.
        """
        if not _is_constant_whole_number(cell):
            return False
        return self._has_only_counts or _shown_magnitude(cell) > 1

    def _with_published_digits(self, number: float) -> str:
        """Write a published number with the column's decimals, or more if the author typed more.

        In a column with one decimal, 91 gives "91.0", and 91.35 stays "91.35". A number with many
        digits, such as 2 / 3, was computed and not typed, and is rounded like any other.
        """
        short_text = f"{number:.{_MAX_PUBLISHED_DIGITS}g}"
        has_few_digits = math.isfinite(number) and math.isclose(float(short_text), number)
        if not has_few_digits:
            return _written(number, self._decimals)
        if self._decimals is None:  # the column has no common decimals to match
            return short_text
        return _written(number, max(self._decimals, _count_decimals(short_text)))


def text_for_sentence(cell: Cell, *, with_unit: bool) -> str:
    """Write a mean rank or a published number for an author's own sentence: "2.16" or "91.3%"."""
    assert cell.mean is not None
    if cell.kind == "rank":
        return mean_rank(cell.mean)
    scale = Scale(cell.unit)
    writer = ColumnWriter([cell])  # in a sentence, the number has no neighbours to line up with
    digits = writer.numbers(cell)
    return scale.with_unit(digits) if with_unit else digits


def mean_rank(rank: float) -> str:
    """Write a mean rank, as the table and its diagram both show it."""
    return f"{rank:.2f}"


def _written(number: float, decimals: int | None) -> str:
    """Write a number with these decimals, or with three significant digits if they are None."""
    if decimals is None:
        return f"{number:z.3g}"  # "z" writes -0.0 as 0.0
    return f"{number:z,.{decimals}f}"


def _count_decimals(number_text: str) -> int:
    """Count the decimals of a written number: 2 for "91.35", and 5 for "1e-05"."""
    return -int(Decimal(number_text).as_tuple().exponent)


def _is_constant_whole_number(cell: Cell) -> bool:
    """Tell whether a cell is a whole number that has no spread, and is no per cent or factor."""
    return cell.mean is not None and not cell.sd and Scale(cell.unit).is_count(cell.mean)


def _common_decimals(column: list[Cell]) -> int | None:
    """Choose one number of decimals for all cells of a column, or None if none would suit them all.

    The decimals follow from the column's typical spread, since finer digits are only noise.
    """
    magnitudes = [_shown_magnitude(cell) for cell in column]
    largest_mean = max(magnitudes, default=0)
    spreads = _spreads_beyond_rounding(column, largest_mean)
    typical_spread = _typical_spread(spreads, largest_mean)
    if _can_share_decimals(magnitudes, typical_spread):
        return _decimals_that_hide_nothing(column, spreads, typical_spread)
    return None


def _spreads_beyond_rounding(column: list[Cell], largest_mean: float) -> list[float]:
    """Return the spreads of the cells that truly vary, and not only by floating-point rounding."""
    spreads = [_shown_spread(cell) for cell in column]
    return [spread for spread in spreads if spread > _NEGLIGIBLE * largest_mean]


def _can_share_decimals(magnitudes: list[float], typical_spread: float) -> bool:
    """Tell whether all cells of a column can have the same decimals, without long rows of digits.

    `magnitudes` are the column's means without their signs. The answer is no in two cases:

    - The numbers are tiny or huge, such as 3e-9 or 3e9.
    - The largest mean dwarfs both the smallest mean and the typical spread, as 500,000 does beside
      0.2 ± 0.01.
    """
    largest_mean = max(magnitudes, default=0)
    nonzero_means = [mean for mean in magnitudes if mean != 0]  # any decimals can show a 0
    smallest_mean = min(nonzero_means, default=typical_spread)

    largest_number = max(largest_mean, typical_spread)
    finest_detail = max(smallest_mean, typical_spread)  # a mean below the spread is only noise
    is_moderate = _SMALLEST_FIXED_POINT <= largest_number < _LARGEST_FIXED_POINT
    is_uneven = largest_mean > _MAX_RATIO_IN_COLUMN * finest_detail
    return is_moderate and not is_uneven


def _typical_spread(spreads: list[float], largest_mean: float) -> float:
    """Return the median of a column's spreads, which decides the column's decimals.

    If no cell varies, a tenth of the largest mean is used instead. A column usually shows two
    digits of its spread. So a mean of 0.928 gets the decimals of 0.093, and keeps three digits.
    """
    typical_spread = statistics.median(spreads) if spreads else largest_mean / 10
    if typical_spread == 0:  # every mean is 0 too
        return 1
    return typical_spread


def _decimals_that_hide_nothing(
    column: list[Cell], spreads: list[float], typical_spread: float
) -> int:
    """Return the decimals that suit the typical spread, or a few more for a very small number.

    No spread should be shown as 0, and no per cent such as 99.98 as 100.
    """
    decimals = _decimals_for_typical_spread(column, typical_spread)
    amounts_to_keep_visible = spreads + _gaps_to_100_percent(column)
    smallest = min(amounts_to_keep_visible, default=typical_spread)
    needed = _decimals_to_avoid_zero(smallest)
    if needed > decimals:
        decimals = min(needed, decimals + _MAX_EXTRA_DECIMALS)
    return max(decimals, 0)  # a spread in the hundreds gives a negative count


def _decimals_to_avoid_zero(number: float) -> int:
    """Return the fewest decimals with which a positive number is not rounded to 0.

    0.004 needs 3. But 0.006 needs only 2, since it is rounded up to 0.01.
    """
    return _decimal_place(2 * number)  # doubling carries a first digit of 5 or more one place up


def _decimals_for_typical_spread(column: list[Cell], typical_spread: float) -> int:
    """Return the decimals that show two digits of the spread, such as 3 for 0.034.

    Per cents and points show only one digit, as in "92.8 ± 0.4", but always have at least the
    tenths that readers expect.
    """
    decimals = _decimal_place(typical_spread) + 1
    # A column has one format, so its first cell decides even if the units differ.
    if column and column[0].unit in (PERCENT, POINTS):
        return max(decimals - 1, 1)
    return decimals


def _gaps_to_100_percent(column: list[Cell]) -> list[float]:
    """Return how far below 100 each per cent lies, for those that do: 0.02 for 99.98%."""
    gaps = [100 - _shown_magnitude(cell) for cell in column if cell.unit == PERCENT]
    return [gap for gap in gaps if gap > _NEGLIGIBLE]


def _decimal_place(number: float) -> int:
    """Return the decimal place of a positive number's first digit: 2 for 0.03, and 0 for 3."""
    return -math.floor(math.log10(number))


def _shown_magnitude(cell: Cell) -> float:
    """Return the cell's mean in its unit, without its sign."""
    return abs(Scale(cell.unit).to_shown(cell.mean or 0.0))


def _shown_spread(cell: Cell) -> float:
    """Return the cell's spread in its unit, as an amount and never as a factor. None gives 0."""
    spread = cell.sd or 0.0
    if cell.unit == LOG:  # a deviation of 0.02 in the logarithm is about 2% of the value
        return _shown_magnitude(cell) * spread
    return Scale(cell.unit).to_shown(spread)
