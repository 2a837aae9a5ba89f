"""Rows such as "Mean" under the runs. A label suggests one, and only its numbers confirm it."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.choosing.summary_labels import (
    ANY_LABEL,
    fits,
    is_statistic,
    is_surely_a_label,
    number_in,
    statistics_of,
)
from pytest_claims.frames.column_names import names_a_run, surely_names_a_run
from pytest_claims.frames.loaded import Array, LoadedFrame

_MAX_LABELLED = 2000  # rows of a file that are tested; more make it a setting, as pool="mean" is


class Labelled(NamedTuple):
    """The labels of rows, by what the arithmetic says of them."""

    confirmed: dict[int, str]
    doubtful: dict[int, str]  # not confirmed, yet hardly runs
    counted: dict[int, str]  # not confirmed, and with a label that a run may have
    ambiguous: dict[int, str]  # the arithmetic fits, but a run may have both label and numbers
    under_summary: dict[int, int]  # rows under a file's closing summary, each with that summary


def labelled_rows(
    frame: LoadedFrame,
    chosen: Array,
    exempt: Collection[str],
    keep: Collection[str],
    by: Collection[str],
) -> Labelled:
    found = Labelled({}, {}, {}, {}, {})
    for name, cells in frame.columns.items():
        words = set(filter(ANY_LABEL.fullmatch, cells.texts)).difference(keep)
        if name in exempt or not (is_labelled := cells.among(words))[chosen].any():
            continue
        for file in np.unique(frame.file_of[chosen[is_labelled[chosen]]]):
            in_file = np.arange(*np.searchsorted(frame.file_of, [file, file + 1]))
            rows = np.intersect1d(chosen, in_file[is_labelled[in_file]], assume_unique=True)
            others = in_file[~is_labelled[in_file]]
            if len(others) and not (name in by or surely_names_a_run(name)):
                rows = rows[~_have_own_name(frame, name, rows, np.intersect1d(chosen, others), by)]
            if len(others) and (cells.is_text[others].any() or not names_a_run(name)):
                rows = rows[~_are_only_yes_or_no(frame, name, rows, others, by)]
            if len(rows):
                _sort_out(frame, name, rows, others, chosen, found)
                _doubt_lone_label(frame, name, rows, others, found)
                _find_rows_under_summary(frame, name, rows, others, chosen, found)
    return found._replace(confirmed=dict(sorted(found.confirmed.items())))


def _doubt_lone_label(
    frame: LoadedFrame, name: str, rows: Array, others: Array, found: Labelled
) -> None:
    """Take back a confirmed label such as "max", if it stands alone among other names.

    A task called "max" that scores 1.0, as another task does, passes the arithmetic by chance.
    """
    confirmed = [row for row in rows.tolist() if row in found.confirmed]
    if len(confirmed) != 1 or is_surely_a_label(found.confirmed[confirmed[0]]):
        return
    if frame.columns[name].is_text[others].any() and not surely_names_a_run(name):
        found.ambiguous[confirmed[0]] = found.confirmed.pop(confirmed[0])


def _find_rows_under_summary(
    frame: LoadedFrame, name: str, rows: Array, others: Array, chosen: Array, found: Labelled
) -> None:
    """Note the rows under a file's last summary, if that summarises only rows above it."""
    confirmed = [row for row in rows.tolist() if row in found.confirmed]
    if not confirmed:
        return
    last = confirmed[-1]
    above = others[others < last]
    if not len(above):
        return
    groups = _groups(frame, name, last, above, chosen)
    if any(is_statistic(frame, name, last, group, found.confirmed[last]) for group in groups):
        for row in np.union1d(rows, others).tolist():
            if row > last:
                found.under_summary[row] = last


def refuse_notes(
    frame: LoadedFrame, rows: Array, under_summary: Mapping[int, int], keep: Collection[str]
) -> None:
    """Raise an error if one of these rows stands under a summary that leaves it out."""
    for row in np.intersect1d(rows, list(under_summary)).astype(int).tolist():
        cells = [str(c.raw[row]) for c in frame.columns.values() if not c.blank[row]]
        if set(cells).isdisjoint(map(str, keep)):
            raise ClaimError(
                f"{cells[0]!r} in {frame.place(row)} stands under the summary in "
                f"{frame.place(under_summary[row])}, so it may be a note and no run. Leave the row "
                "out with .where. If it is a run, move it above the summary, or count it with "
                f"keep=[{cells[0]!r}]."
            )


def _have_own_name(
    frame: LoadedFrame, name: str, rows: Array, others: Array, by: Collection[str]
) -> Array:
    """For each row, whether another column gives it an id or a text that no other row has."""
    found = np.zeros(len(rows), bool)
    for other, cells in frame.columns.items():
        is_text, known = cells.is_text[others].all(), set(cells.raw[others])
        names_rows = (is_text or other in by or names_a_run(other)) and len(known) == len(
            others
        ) > 1
        for place, row in enumerate(rows.tolist() if names_rows and other != name else ()):
            if None in known or (cell := cells.raw[row]) is None or cell in known:
                continue
            if is_text:
                found[place] |= not ANY_LABEL.fullmatch(str(cell))
            elif cells.numbers[row] % 1 == 0:  # unless the ids were summed up with the results
                label, x = frame[name].raw[row], cells.numbers[others]
                known_as = [f for f in statistics_of(label) if f is not len or "count" in label]
                found[place] |= row < others[-1] or all(
                    f(x) != cells.numbers[row] for f in known_as
                )
    return found


def _are_only_yes_or_no(
    frame: LoadedFrame, name: str, rows: Array, others: Array, by: Collection[str]
) -> Array:
    """For each row, whether its results are 0 or 1, as all others' are. A summary's are not."""
    found = [
        np.isin(cells.numbers[rows], (0, 1)) & np.isin(x, (0, 1)).all()
        for other, cells in frame.columns.items()
        if not (other == name or other in by or names_a_run(other))
        and len(x := cells.numbers[others][~np.isnan(cells.numbers[others])])
    ]
    return np.asarray(np.all(found, axis=0)) if found else np.zeros(len(rows), bool)


def refuse_unlabelled_mean(
    frame: LoadedFrame, chosen: Array, column: str, by: Collection[str], keep: Collection[str]
) -> None:
    """One of the last rows that is the mean of those above, under no label that is known."""
    for end in range(max(len(chosen) - 4, 3), len(chosen)):
        row = int(chosen[end])
        is_kept = any(cells.raw[row] in keep for cells in frame.columns.values())
        if not is_kept and _is_unlabelled_mean(frame, column, row, chosen[:end], by):
            raise ClaimError(
                f"{column!r} in {frame.place(row)} is the mean of the rows above it, so that row "
                "looks like a summary. Leave it out with .where. If it is a run, give recorded "
                "independent=True."
            )


def _is_unlabelled_mean(
    frame: LoadedFrame, column: str, row: int, above: Array, by: Collection[str]
) -> bool:
    """A run may have that value by chance, unless it has many digits. Then its row must be odd."""
    x, cell = frame[column].numbers[above], number_in(frame[column], row)
    if not cell or not (np.abs(x) < 1e150).all() or not (spread := x.std()):
        return False
    (value, slack), columns = cell, frame.columns.items()
    if any(
        c.blank[row] > c.blank[above].any() or c.is_text[row] > c.is_text[above].any()
        for _, c in columns
    ):
        return slack < spread / 4 and fits(frame[column], row, above, [np.mean])
    has_an_id = any((n in by or names_a_run(n)) and c.numbers[row] % 1 == 0 for n, c in columns)
    is_beyond_chance = slack < 1e-6 * spread and value not in x
    is_in_a_sheet = "file" in frame.columns and not has_an_id and not (x % 1 == 0).all()
    return bool(abs(x.mean() - value) <= 1e-6 * spread and (is_beyond_chance or is_in_a_sheet))


def _sort_out(
    frame: LoadedFrame, name: str, rows: Array, others: Array, chosen: Array, found: Labelled
) -> None:
    cells = frame.columns[name]
    among_numbers = len(others) and not cells.is_text[others].any()
    stands_once = len(set(cells.raw[rows])) == len(rows)
    # A label that is as common as the column's other values is one of them.
    is_a_setting = not stands_once and len(rows) * len(set(cells.raw[others])) >= len(others) / 2
    is_a_setting &= len(others) > 0 and len(set(cells.raw[others])) <= 2
    if is_a_setting and not (among_numbers and names_a_run(name)):
        return
    for row in rows.tolist()[:_MAX_LABELLED]:
        label = cells.raw[row]
        groups = _groups(frame, name, row, others, chosen)
        if any(is_statistic(frame, name, row, group, label) for group in groups):
            found.confirmed[row] = label
        elif among_numbers or (is_surely_a_label(label) and (stands_once or names_a_run(name))):
            found.doubtful[row] = label
        elif stands_once:
            found.counted[row] = label
    if len(rows) > _MAX_LABELLED and rows[0] in found.confirmed:
        found.doubtful[row := int(rows[_MAX_LABELLED])] = cells.raw[row]


def _groups(
    frame: LoadedFrame, name: str, row: int, others: Array, chosen: Array
) -> Iterator[Array]:
    """The sets of rows that it may summarise."""
    yield others
    above = others[others < row]
    yield above[np.flatnonzero(np.diff(above, prepend=-2) > 1)[-1] :] if len(above) else above
    yield np.intersect1d(others, chosen, assume_unique=True)
    alike = others
    for other, cells in frame.columns.items():
        if other != name and not cells.blank[row]:
            same = alike[cells.raw[alike] == cells.raw[row]]
            if 1 < len(same) < len(alike):
                yield (alike := same)
