"""The units that change how a report shows a number, and the noun for a group of rows.

An author gives a quantity its unit with `q.named(name, unit=...)`. Most units are only written
after the number. The three below also say what the values are. No unit affects a verdict.
"""

import re
from collections.abc import Sequence

PERCENT = "%"  # the values are fractions: 0.928 is shown as 92.8%
POINTS = "% points"  # the values are differences of fractions: 0.031 is shown as 3.1 points
LOG = "log"  # the values are natural logarithms, and a difference is shown as a factor

# The end of a column's name that only marks it as an identifier, as in "passage_id".
_IDENTIFIER_SUFFIX = re.compile(r"[_ ]?(id|idx|name)$")
# A noun of 3 to 21 characters: letters or spaces, and then a character of a word that is no digit.
_SHORT_NOUN = re.compile(r"[a-z ]{2,20}[^\W\d]")
# A report makes a plural by adding "s", which would be wrong for "class", "box" or "family".
_IRREGULAR_ENDINGS = ("s", "x", "y")


def common_unit(units: list[str | None]) -> str | None:
    """Return the one unit in which several values are shown, or None if their units clash.

    A value without a unit takes that of the others. If none has a unit, the answer is None too.
    """
    known_units = {unit for unit in units if unit}
    return known_units.pop() if len(known_units) == 1 else None


def unit_of_sum(symbol: str, units: list[str | None]) -> str | None:
    """Return the unit of a sum or a difference.

    `symbol` is "+" or "-", and `units` has an item for each term that is not a plain number. The
    terms' unit is kept, except that the difference of two percentages is in points.
    """
    unit = common_unit(units)
    # `a - b` has two items in `units`. `1 - a` has only one, and stays in per cent.
    is_difference_of_quantities = symbol == "-" and len(units) == 2
    if is_difference_of_quantities and unit == PERCENT:
        return POINTS
    return unit


def noun_of_group(columns: Sequence[str]) -> str:
    """Return what a report calls one group of rows, given the columns that define the groups.

    The column "passage_id" gives "passage", and "dataset" gives "data set". Several columns give
    "group". So does a name that is no short noun, or whose plural is not made by adding "s".
    """
    if len(columns) > 1:
        return "group"
    stem = _IDENTIFIER_SUFFIX.sub("", columns[0].lower())
    noun = stem.replace("_", " ")
    reads_well = _SHORT_NOUN.fullmatch(noun) and not noun.endswith(_IRREGULAR_ENDINGS)
    if reads_well:
        return noun.replace("dataset", "data set")
    return "group"
