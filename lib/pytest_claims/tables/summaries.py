"""Rows such as "Mean" under the runs. A label suggests one, and only its numbers confirm it."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables.loaded import Array, Cells, LoadedTable
from pytest_claims.tables.run_names import names_a_run, surely_names_a_run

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
_ANY_LABEL = re.compile(_AROUND.format("|".join([*_SURELY, *_PERHAPS])), re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\s*([-+]?[\d.,]+)\s*(±|\+/?-|\()")
_MOST_LABELLED = 2000  # rows of a file that are tested; more make it a setting, as pool="mean" is


class Labelled(NamedTuple):
    """The labels of rows, by what the arithmetic says of them."""

    confirmed: dict[int, str]
    doubtful: dict[int, str]  # not confirmed, yet hardly runs
    counted: dict[int, str]  # not confirmed, and with a label that a run may have


def labelled_rows(
    table: LoadedTable,
    chosen: Array,
    exempt: Collection[str],
    keep: Collection[str],
    by: Collection[str],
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
            if len(others) and not (name in by or surely_names_a_run(name)):
                rows = rows[~_have_own_name(table, name, rows, np.intersect1d(chosen, others), by)]
            if len(others) and (cells.is_text[others].any() or not names_a_run(name)):
                rows = rows[~_are_only_yes_or_no(table, name, rows, others, by)]
            if len(rows):
                _sort_out(table, name, rows, others, chosen, found)
    return found._replace(confirmed=dict(sorted(found.confirmed.items())))


def _have_own_name(
    table: LoadedTable, name: str, rows: Array, others: Array, by: Collection[str]
) -> Array:
    """For each row, whether another column gives it an id or a text that no other row has."""
    found = np.zeros(len(rows), bool)
    for other, cells in table.columns.items():
        is_text, known = cells.is_text[others].all(), set(cells.raw[others])
        names_rows = (is_text or other in by or names_a_run(other)) and len(known) == len(
            others
        ) > 1
        for place, row in enumerate(rows.tolist() if names_rows and other != name else ()):
            if None in known or (cell := cells.raw[row]) is None or cell in known:
                continue
            if is_text:
                found[place] |= not _ANY_LABEL.fullmatch(str(cell))
            elif cells.numbers[row] % 1 == 0:  # unless the ids were summed up with the results
                label, x = table[name].raw[row], cells.numbers[others]
                known_as = [f for f in _statistics_of(label) if f is not len or "count" in label]
                found[place] |= row < others[-1] or all(
                    f(x) != cells.numbers[row] for f in known_as
                )
    return found


def _are_only_yes_or_no(
    table: LoadedTable, name: str, rows: Array, others: Array, by: Collection[str]
) -> Array:
    """For each row, whether its results are 0 or 1, as all others' are. A summary's are not."""
    found = [
        np.isin(cells.numbers[rows], (0, 1)) & np.isin(x, (0, 1)).all()
        for other, cells in table.columns.items()
        if not (other == name or other in by or names_a_run(other))
        and len(x := cells.numbers[others][~np.isnan(cells.numbers[others])])
    ]
    return np.asarray(np.all(found, axis=0)) if found else np.zeros(len(rows), bool)


def refuse_unlabelled_mean(
    table: LoadedTable, chosen: Array, column: str, by: Collection[str], keep: Collection[str]
) -> None:
    """One of the last rows that is the mean of those above, under no label that is known."""
    for end in range(max(len(chosen) - 4, 3), len(chosen)):
        row = int(chosen[end])
        is_kept = any(cells.raw[row] in keep for cells in table.columns.values())
        if not is_kept and _is_unlabelled_mean(table, column, row, chosen[:end], by):
            raise ClaimError(
                f"{column!r} in {table.place(row)} is the mean of the rows above it, so that row "
                "looks like a summary. Leave it out with .where, or delete it. If it is a run, "
                "give recorded independent=True."
            )


def _is_unlabelled_mean(
    table: LoadedTable, column: str, row: int, above: Array, by: Collection[str]
) -> bool:
    """A run may have that value by chance, unless it has many digits. Then its row must be odd."""
    x, cell = table[column].numbers[above], _number(table[column], row)
    if not cell or not (np.abs(x) < 1e150).all() or not (spread := x.std()):
        return False
    (value, slack), columns = cell, table.columns.items()
    if any(
        c.blank[row] > c.blank[above].any() or c.is_text[row] > c.is_text[above].any()
        for _, c in columns
    ):
        return slack < spread / 4 and _fits(table[column], row, above, [np.mean])
    has_an_id = any((n in by or names_a_run(n)) and c.numbers[row] % 1 == 0 for n, c in columns)
    is_beyond_chance = slack < 1e-6 * spread and value not in x
    is_in_a_sheet = "file" in table.columns and not has_an_id and not (x % 1 == 0).all()
    return bool(abs(x.mean() - value) <= 1e-6 * spread and (is_beyond_chance or is_in_a_sheet))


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


def _statistics_of(label: str) -> list[Statistic]:
    return _statistics(label, _SURELY) + _statistics(label, _PERHAPS)


def _fits(cells: Cells, row: int, group: Array, statistics: list[Statistic]) -> bool:
    """Whether the row's cell is one of these statistics of the group's, to the digits it has."""
    x = cells.numbers[group]
    if not len(x := x[np.isfinite(x)]) or not (cell := _number(cells, row)):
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


def _is_statistic(table: LoadedTable, name: str, row: int, group: Array, label: str) -> bool:
    """In at least half of the columns that it fills. Settings that never vary say nothing."""
    varying, constant = list[bool](), list[bool]()
    for other, cells in table.columns.items():
        x = cells.numbers[group]
        if other != name and len(x := x[np.isfinite(x)]) and _number(cells, row):
            fits = _fits(cells, row, group, _statistics_of(label))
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
