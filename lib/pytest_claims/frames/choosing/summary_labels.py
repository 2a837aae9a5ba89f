"""The statistics that a label such as "Mean" stands for, and whether a cell holds one."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import numpy as np

from pytest_claims.frames.loaded import Array, ColumnCells, LoadedFrame

Statistic = Callable[[Array], float]


def _spreads(power: int, of_the_mean: bool = False) -> list[Statistic]:
    """Dividing by n and by n - 1."""

    def spread(x: Array, lost: int) -> float:
        return float(x.std(ddof=min(lost, len(x) - 1)) ** power / len(x) ** (of_the_mean / 2))

    return [partial(spread, lost=0), partial(spread, lost=1)]


# By the word in the label. The second are also ordinary names of tasks and settings.
_SURELY: dict[str, list[Statistic]] = {
    "mean|average|avg": [np.mean],
    "median": [np.median],
    r"st(an)?d(ard)?\W*err(or)?|sem": _spreads(1, of_the_mean=True),
    r"st(an)?d(ard)?\W*(dev(iation)?)?|stdev": _spreads(1),
    "total|overall|summary": [np.mean, np.sum, len],
}
_PERHAPS: dict[str, list[Statistic]] = {
    "min(imum)?": [np.min],
    "max(imum)?": [np.max],
    "sum": [np.sum],
    "count": [len],
    "all": [np.mean, np.sum, len],
    "var(iance)?": _spreads(2),
    "sd": _spreads(1),
    "se": _spreads(1, of_the_mean=True),
    **{f"{n}%": [partial(np.percentile, q=n)] for n in (25, 50, 75)},
}
# A label is a few words, as in "Mean (5 seeds)" or "Average of all runs", and no sentence.
_AROUND = (
    r"\W*((grand|overall|sub)\W*)?({})(\W*|\s*[(±:/+].{{,20}}|\s+(of|over|across)(\s+\S+){{1,3}})"
)
ANY_LABEL = re.compile(_AROUND.format("|".join([*_SURELY, *_PERHAPS])), re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\s*([-+]?[\d.,]+)\s*(±|\+/?-|\()")


def _statistics(label: str, known: dict[str, list[Statistic]]) -> list[Statistic]:
    fitting = (
        found for word, found in known.items() if re.fullmatch(_AROUND.format(word), label, re.I)
    )
    return [statistic for found in fitting for statistic in found]


def is_surely_a_label(label: str) -> bool:
    return bool(_statistics(label, _SURELY))


def statistics_of(label: str) -> list[Statistic]:
    return _statistics(label, _SURELY) + _statistics(label, _PERHAPS)


def fits(cells: ColumnCells, row: int, group: Array, statistics: list[Statistic]) -> bool:
    """Whether the row's cell is one of these statistics of the group's, to the digits it has."""
    x = cells.numbers[group]
    if not len(x := x[np.isfinite(x)]) or not (cell := number_in(cells, row)):
        return False
    value, slack = cell
    decimals = max(map(_decimals, cells.raw[group[:100]]))
    # The rows themselves may have been rounded after it was computed.
    rounding = 0.5 * 10.0**-decimals if decimals > 0 else 0.0
    return any(
        abs(statistic(x) - value)
        <= slack + rounding * (math.sqrt(len(x)) if statistic is np.sum else 1) + 1e-7 * abs(value)
        for statistic in statistics
    )


def is_statistic(frame: LoadedFrame, name: str, row: int, group: Array, label: str) -> bool:
    """In at least half of the columns that it fills. Settings that never vary say nothing."""
    varying, constant = list[bool](), list[bool]()
    for other, cells in frame.columns.items():
        x = cells.numbers[group]
        if other != name and len(x := x[np.isfinite(x)]) and number_in(cells, row):
            is_equal = fits(cells, row, group, statistics_of(label))
            (varying if x.min() < x.max() else constant).append(is_equal)
    if not (verdicts := varying or constant):
        return all(c.blank[row] for n, c in frame.columns.items() if n not in (name, "file"))
    return 2 * sum(verdicts) >= len(verdicts)


def number_in(cells: ColumnCells, row: int) -> tuple[float, float] | None:
    """The cell's number, or the mean of "0.9 ± 0.1", with half a unit of its last digit."""
    cell = cells.raw[row]
    if cells.is_text[row] and (first := _FIRST_NUMBER.match(cell)):
        cell = first[1]
    value = cells.parse(cell)
    return (
        (value, 0.5 * 10.0 ** -_decimals(cell))
        if value is not None and math.isfinite(value)
        else None
    )


def _decimals(cell: object) -> int:
    try:
        return -int(Decimal(str(cell).replace(",", ".").lstrip("'")).as_tuple().exponent)
    except (ArithmeticError, ValueError):
        return 0
