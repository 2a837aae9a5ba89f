"""Parses one sheet of an Excel workbook, with openpyxl.

The sheet is turned into CSV text and parsed as such, so that titles, gaps and repeated headers
mean the same in both formats.
"""

import csv
import io
import re
import warnings
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any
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


def parse_excel(name: str, path: Path, dialect: Dialect) -> ParsedFile:
    """Parse the sheet that the user has named, or else the only one that holds results.

    `name` is what messages call the file. Refuses if it is unclear which sheet is meant.
    """
    title, rows = _choose_sheet(name, path, dialect.sheet)
    parsed = parse_delimited(name, _as_csv(rows), ",", dialect)
    return parsed._replace(sheet=title)


def _choose_sheet(name: str, path: Path, wanted: str | None) -> tuple[str | None, _SheetRows]:
    """Give the title and the rows of the one sheet to parse, or (None, []) if it would be empty.

    `wanted` is the user's `sheet=`, or None if any sheet may be meant. Refuses if no sheet
    matches, or if several do that are worth reading.
    """
    all_titles, matching = _read_sheets(name, path, wanted)
    worth_reading = _without_notes_and_empty_sheets(matching)
    if not matching or len(worth_reading) > 1:
        listed = ", ".join(map(repr, all_titles))
        raise ClaimError(f"The file {name} has the sheets {listed}. Name one, with sheet=.")
    if not worth_reading:
        return None, []
    return next(iter(worth_reading.items()))


def _without_notes_and_empty_sheets(sheets: dict[str, _SheetRows]) -> dict[str, _SheetRows]:
    """Pick the sheets that hold results. If none does, pick those that hold anything."""
    filled = {title: rows for title, rows in sheets.items() if _has_a_cell(rows)}
    # A sheet with no number, beside one with some, holds notes and no results.
    with_results = {title: rows for title, rows in filled.items() if _has_a_result(rows)}
    return with_results or filled


def _read_sheets(
    name: str, path: Path, wanted: str | None
) -> tuple[list[str], dict[str, _SheetRows]]:
    """Open a workbook, and give the titles of all its sheets and the rows of the wanted ones.

    The rows are given by their sheet's title. `wanted` is the user's `sheet=`, or None for all
    sheets. Refuses if openpyxl is not installed, or can't read the file.
    """
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise missing_library_error(name, "openpyxl") from None
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            # `data_only` gives the value of each formula, and not its text.
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            titles = _titles_meant(wanted, list(sheets))
            return book.sheetnames, {title: _read_rows(name, sheets[title]) for title in titles}
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ClaimError(f"The file {name} can't be read as an Excel file: {error}.") from None


def _titles_meant(wanted: str | None, titles: list[str]) -> list[str]:
    """Pick the titles that the user may mean by `wanted`. If that is None, pick them all.

    An exact match wins. Without one, a title may differ in its spaces and its letter case.
    """
    if wanted is None:
        return titles
    if wanted in titles:
        return [wanted]
    words = str(wanted).casefold().split()
    return [title for title in titles if title.casefold().split() == words]


def _read_rows(name: str, sheet: Any) -> _SheetRows:
    """Read the cells of one of openpyxl's sheets, and stop as soon as they are too many."""
    sheet.reset_dimensions()  # some writers state a wrong size
    rows = []
    cell_count = 0
    for row in sheet.iter_rows(values_only=True):
        cell_count += len(row)
        refuse_too_many_cells(cell_count, name)
        rows.append(tuple(row))
    return rows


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
