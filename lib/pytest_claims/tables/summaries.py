"""Rows such as "Mean" under the runs. A label suggests one, and only its numbers confirm it."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_claims.tables.loaded import Array, Cells, LoadedTable
from pytest_claims.tables.run_names import names_a_run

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
_AROUND = r"\W*((grand|overall|sub)\W*)?({})(\W*|\s*[(±:/+].*|\s+(of|over|across)\s.*)"
_ANY_LABEL = re.compile(_AROUND.format("|".join([*_SURELY, *_PERHAPS])), re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\s*([-+]?[\d.,]+)\s*(±|\+/?-|\()")
_MOST_LABELLED = 2000  # rows of a file that are tested; more make it a setting, as pool="mean" is


class Labelled(NamedTuple):
    """The labels of rows, by what the arithmetic says of them."""

    confirmed: dict[int, str]
    doubtful: dict[int, str]  # not confirmed, yet hardly runs
    counted: dict[int, str]  # not confirmed, and with a label that a run may have


def labelled_rows(
    table: LoadedTable, chosen: Array, exempt: Collection[str], keep: Collection[str]
) -> Labelled:
    found = Labelled({}, {}, {})
    for name, cells in table.columns.items():
        words = set(filter(_ANY_LABEL.fullmatch, cells.texts)).difference(keep)
        if name in exempt or not (is_labelled := cells.among(words))[chosen].any():
            continue
        for file in np.unique(table.file_of[chosen[is_labelled[chosen]]]):
            in_file = np.arange(*np.searchsorted(table.file_of, [file, file + 1]))
            rows = np.intersect1d(chosen, in_file[is_labelled[in_file]], assume_unique=True)
            others = in_file[~is_labelled[in_file]]
            _sort_out(table, name, rows, others, chosen, found)
    return found._replace(confirmed=dict(sorted(found.confirmed.items())))


def _sort_out(
    table: LoadedTable, name: str, rows: Array, others: Array, chosen: Array, found: Labelled
) -> None:
    cells = table.columns[name]
    among_numbers = len(others) and not cells.is_text[others].any()
    stands_once = len(set(cells.raw[rows])) == len(rows)
    # A label that is as common as the column's other values is one of them.
    is_a_setting = not stands_once and len(rows) * len(set(cells.raw[others])) >= len(others) / 2
    is_a_setting &= len(others) > 0 and len(set(cells.raw[others])) <= 2
    if is_a_setting and not (among_numbers and names_a_run(name)):
        return
    for row in rows.tolist()[:_MOST_LABELLED]:
        label = cells.raw[row]
        groups = _groups(table, name, row, others, chosen)
        if any(_is_statistic(table, name, row, group, label) for group in groups):
            found.confirmed[row] = label
        elif among_numbers or (_statistics(label, _SURELY) and (stands_once or names_a_run(name))):
            found.doubtful[row] = label
        elif stands_once:
            found.counted[row] = label
    if len(rows) > _MOST_LABELLED and rows[0] in found.confirmed:
        found.doubtful[row := int(rows[_MOST_LABELLED])] = cells.raw[row]


def _statistics(label: str, known: dict[str, list[Statistic]]) -> list[Statistic]:
    fitting = (
        found for word, found in known.items() if re.fullmatch(_AROUND.format(word), label, re.I)
    )
    return [statistic for found in fitting for statistic in found]


def _groups(
    table: LoadedTable, name: str, row: int, others: Array, chosen: Array
) -> Iterator[Array]:
    """The sets of rows that it may summarise."""
    yield others
    above = others[others < row]
    yield above[np.flatnonzero(np.diff(above, prepend=-2) > 1)[-1] :] if len(above) else above
    yield np.intersect1d(others, chosen, assume_unique=True)
    alike = others
    for other, cells in table.columns.items():
        if other != name and not cells.blank[row]:
            same = alike[cells.raw[alike] == cells.raw[row]]
            if 1 < len(same) < len(alike):
                yield (alike := same)


def _is_statistic(table: LoadedTable, name: str, row: int, group: Array, label: str) -> bool:
    """In at least half of the columns that it fills. Settings that never vary say nothing."""
    statistics = _statistics(label, _SURELY) + _statistics(label, _PERHAPS)
    varying, constant = list[bool](), list[bool]()
    for other, cells in table.columns.items():
        x = cells.numbers[group]
        if other != name and len(x := x[np.isfinite(x)]) and (cell := _number(cells, row)):
            value, slack = cell
            decimals = max(map(_decimals, cells.raw[group[:100]]))
            # The rows themselves may have been rounded after it was computed.
            rounding = 0.5 * 10.0**-decimals if decimals > 0 else 0.0
            fits = any(
                abs(statistic(x) - value)
                <= slack
                + rounding * (math.sqrt(len(x)) if statistic is np.sum else 1)
                + 1e-7 * abs(value)
                for statistic in statistics
            )
            (varying if x.min() < x.max() else constant).append(fits)
    if not (verdicts := varying or constant):
        return all(c.blank[row] for n, c in table.columns.items() if n not in (name, "file"))
    return 2 * sum(verdicts) >= len(verdicts)


def _number(cells: Cells, row: int) -> tuple[float, float] | None:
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
