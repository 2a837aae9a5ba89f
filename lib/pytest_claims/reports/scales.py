"""How a number is written in its unit. Every view's units and rounding are decided here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

from pytest_claims.units import LOG, PERCENT, POINTS

SHARE = "share, %"
_MAX_DIGITS = 15


@dataclass(frozen=True)
class Scale:
    """Shows the value v as `offset + sign * v`, in the unit."""

    unit: str | None = None
    offset: float = 0.0
    sign: int = 1
    decimals: int | None = None  # by default, each number gets those that it needs

    @property
    def of_differences(self) -> "Scale":
        return Scale(POINTS if self.unit == PERCENT else self.unit)

    @property
    def label(self) -> str:
        """For an axis."""
        return {POINTS: "points", LOG: "factor", None: ""}.get(self.unit, str(self.unit))

    def shown(self, value: float) -> float:
        value = self.offset + self.sign * value + 0.0
        if self.unit == LOG:
            return math.exp(value) if value < 709 else math.inf
        return 100 * value if self.unit in (PERCENT, POINTS, SHARE) else value

    def value(self, shown: float) -> float:
        """The inverse of `shown`."""
        if self.unit == LOG:
            shown = math.log(shown)
        elif self.unit in (PERCENT, POINTS, SHARE):
            shown /= 100
        return self.sign * (shown - self.offset)

    def fitted(
        self, estimate: float, ends: Iterable[float | None], apart: Iterable[float | None]
    ) -> "Scale":
        """With one number of decimals that tells an estimate, its ends and `apart` from each other.

        Numbers that are better written with an exponent keep their own digits.
        """
        own = [self.shown(value) for value in (estimate, *ends) if value is not None]
        size = max(abs(own[0]), (max(own) - min(own)) / 2)
        if len(own) < 3 or self.unit == SHARE or not 1e-4 <= size < 1e6:
            return self
        others = [self.shown(value) for value in apart if value is not None]
        pairs = [*combinations(own, 2), *((a, b) for a in own for b in others)]
        pairs += [(min(own), 0.0)] * (self.unit == LOG)
        distinct = [(a, b) for a, b in pairs if not math.isclose(a, b, rel_tol=1e-14)]
        least = max(self._digits(size) - 1 - math.floor(math.log10(size)), 0)
        for decimals in range(least, least + 4):
            if all(round(a, decimals) != round(b, decimals) for a, b in distinct):
                return replace(self, decimals=decimals)
        return self

    def number(self, value: float, apart: Iterable[float | None] = (), exact: bool = False) -> str:
        """With as many digits as tell it from the values `apart`, and no unit.

        An `exact` number, such as a margin, gets no ".0".
        """
        shown = self.shown(value)
        if self.decimals is not None:
            return f"{shown:z.{self.decimals}f}"
        others = [self.shown(other) for other in apart if other is not None]
        others = [other for other in others if not math.isclose(other, shown, rel_tol=1e-14)]
        digits = max(self._digits(shown), 3 * exact)
        while digits < _MAX_DIGITS and any(_alike(shown, other, digits) for other in others):
            digits += 1
        text = f"{float(f'{shown:.{digits}g}'):.{max(digits, 6)}g}"
        has_tenths = self.unit in (PERCENT, POINTS, LOG) and not exact and abs(shown) < 100
        return text + ".0" * (has_tenths and text.lstrip("-").isdigit())

    def text(self, value: float, apart: Iterable[float | None] = (), exact: bool = False) -> str:
        number = self.number(value, apart, exact)
        if self.unit == LOG:
            return f"x{number}"
        if self.unit in (PERCENT, SHARE):
            return f"{number}%"
        if self.unit == POINTS:
            return f"{number} point{'s' * (number.lstrip('-') != '1')}"
        return f"{number} {self.unit}" if self.unit else number

    def _digits(self, shown: float) -> int:
        """Significant digits: per cents to a tenth, and a factor near 1 to a thousandth."""
        if self.unit in (PERCENT, POINTS, SHARE) and 0 < abs(shown) < 1e6:
            return max(math.floor(math.log10(abs(shown))) + 1 + (self.unit != SHARE), 1)
        return 4 if self.unit == LOG and 1 <= shown < 1.2 else 3


def _alike(a: float, b: float, digits: int) -> bool:
    return f"{a:.{digits}g}" == f"{b:.{digits}g}"
