"""The units that mean more than a word after a number, and how they combine."""

import re
from collections.abc import Sequence

PERCENT = "%"  # the values are fractions
POINTS = "% points"  # they are differences of fractions
LOG = "log"  # they are natural logarithms


def shared(units: list[str | None]) -> str | None:
    """Of values that are compared: one without a unit takes the other's; a clash gives none."""
    known = set(filter(None, units))
    return known.pop() if len(known) == 1 else None


def of_sum(symbol: str, units: list[str | None]) -> str | None:
    """Of a sum or a difference, given the units of its terms that are not constants."""
    unit = shared(units)
    return POINTS if (symbol, unit, len(units)) == ("-", PERCENT, 2) else unit


def noun_of_group(columns: Sequence[str]) -> str:
    """What sentences call one group: "passage" for the column passage_id."""
    words = re.sub(r"[_ ]?(id|idx|name)$", "", columns[0].lower()).replace("_", " ")
    is_plain = len(columns) == 1 and re.fullmatch(r"[a-z ]{2,20}[^\W\dsxy]", words)
    return words.replace("dataset", "data set") if is_plain else "group"
