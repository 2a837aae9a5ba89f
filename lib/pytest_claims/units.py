"""The units that mean more than a word after a number, and how they combine."""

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
