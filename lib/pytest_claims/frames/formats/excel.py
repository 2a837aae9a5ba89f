"""Parses one sheet of an Excel workbook, with openpyxl.

The sheet is turned into CSV text and parsed as such, so that titles, gaps and repeated headers
mean the same in both formats.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from pytest_claims.errors import ClaimError
from pytest_claims.frames.formats.columns import (
    ParsedFile,
    missing_library_error,
    refuse_too_many_cells,
)
from pytest_claims.frames.formats.delimited import parse_delimited
from pytest_claims.frames.formats.dialect import Dialect

_SheetRows = list[tuple[object, ...]]

# Such as "-0.5", "1,000", "91 %" or "True".
_LIKE_A_RESULT = re.compile(r"[-+]?[\d.,]+ ?%?|True|False")


class _Sheet(NamedTuple):
    """The title and the cells of one sheet."""

    title: str
    rows: _SheetRows


def parse_excel(name: str, path: Path, dialect: Dialect) -> ParsedFile:
    """Parse the sheet that the user has named, or else the only one that holds results.

    `name` is what messages call the file. Refuses if it is unclear which sheet is meant.
    """
    sheet = _choose_sheet(name, path, dialect.sheet)
    parsed = parse_delimited(name, _as_csv(sheet.rows), ",", dialect)
    return parsed._replace(sheet=sheet.title)


def _choose_sheet(file_name: str, path: Path, wanted_title: str | None) -> _Sheet:
    """Give the one sheet to parse, and refuse if there is none or several.

    `wanted_title` is the user's `sheet=`, or None if any sheet may be meant.
    """
    with _open_workbook(file_name, path) as book:
        all_titles = [sheet.title for sheet in book.worksheets]
        sheets = [
            _read_sheet(file_name, book[title])
            for title in _matching_titles(wanted_title, all_titles)
        ]
    likeliest = _sheets_likeliest_to_be_meant(sheets)
    if len(likeliest) != 1:
        listed = ", ".join(map(repr, all_titles))
        raise ClaimError(f"The file {file_name} has the sheets {listed}. Name one, with sheet=.")
    return likeliest[0]


def _sheets_likeliest_to_be_meant(sheets: list[_Sheet]) -> list[_Sheet]:
    """Pick the sheets that hold results, since a sheet without any number only holds notes.

    If there are none, pick those that are not blank. If all are blank, pick the first, so that the
    user is told that there are no rows, and is not asked to name a sheet.
    """
    with_results = [sheet for sheet in sheets if _has_a_result(sheet.rows)]
    filled = [sheet for sheet in sheets if _has_a_cell(sheet.rows)]
    return with_results or filled or sheets[:1]


@contextmanager
def _open_workbook(file_name: str, path: Path) -> Iterator[Any]:
    """Open a workbook with openpyxl, and turn its errors into a `ClaimError` about `file_name`."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise missing_library_error(file_name, "openpyxl") from None
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            # `data_only` gives the value of each formula, and not its text.
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            yield book
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ClaimError(f"The file {file_name} can't be read as an Excel file: {error}.") from None


def _matching_titles(wanted_title: str | None, titles: list[str]) -> list[str]:
    """Pick the titles that match the user's `sheet=`, or all of them if that was not given.

    An exact match wins. Without one, spaces and letter case may differ: "final runs" then matches
    "Final Runs".
    """
    if wanted_title is None:
        return titles
    if wanted_title in titles:
        return [wanted_title]
    words = str(wanted_title).casefold().split()
    return [title for title in titles if title.casefold().split() == words]


def _read_sheet(file_name: str, sheet: Any) -> _Sheet:
    """Read the cells of one of openpyxl's sheets, and stop as soon as they are too many."""
    sheet.reset_dimensions()  # some writers state a wrong size
    rows = []
    cell_count = 0
    for row in sheet.iter_rows(values_only=True):
        cell_count += len(row)
        refuse_too_many_cells(cell_count, file_name)
        rows.append(tuple(row))
    return _Sheet(sheet.title, rows)


def _has_a_cell(rows: _SheetRows) -> bool:
    """Tell whether a sheet has any cell that is not blank."""
    return any(cell is not None for cell in chain.from_iterable(rows))


def _has_a_result(rows: _SheetRows) -> bool:
    """Tell whether a sheet has any cell that is a number, or true or false."""
    return any(_LIKE_A_RESULT.fullmatch(str(cell)) for cell in chain.from_iterable(rows))


def _as_csv(rows: _SheetRows) -> str:
    """Write the rows as CSV text, each filled up with blanks to the width of the widest."""
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        padding = (None,) * (width - len(row))
        writer.writerow(row + padding)
    return text.getvalue()
