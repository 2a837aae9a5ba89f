"""Tables in files. Each format has one parser: csv, json, openpyxl, or DuckDB for Parquet."""

import csv
import glob
import io
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.formats import delimited, json_files
from pytest_claims.frames.formats.columns import FileColumns, join_files, refuse_too_many_cells
from pytest_claims.frames.formats.objects import clean_cells
from pytest_claims.frames.loaded import ColumnCells, LoadedFrame, without_rows

MAX_BYTES = 200 * 2**20
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Dialect:
    """What a file does not say about itself."""

    decimal: str = "."
    skip: int | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    rows: str | None = None  # the list in a JSON object that holds the rows
    sheet: str | None = None


def find(pattern: str, folders: list[Path]) -> dict[str, Path]:
    """The files in the first of these folders that has any, by what tells them apart."""
    for folder in folders:
        if (file := folder / os.path.expanduser(pattern)).is_file():
            return {file.name: file}
        # Parquet's writers make a folder of files for one table.
        wanted = f"{glob.escape(pattern)}/**/*.parquet" if file.is_dir() else pattern
        names = glob.glob(os.path.expanduser(wanted), root_dir=folder, recursive=True)
        # Spark and Hadoop write a part under _temporary first, and a failed attempt stays there.
        names = [n for n in names if "_temporary" in pattern or "_temporary" not in Path(n).parts]
        if files := sorted(folder / name for name in names if _is_data(folder / name)):
            shared = os.path.commonpath([file.parent for file in files])
            return {os.path.relpath(file, shared): file for file in files}
    places = " or ".join(map(str, dict.fromkeys(folders)))
    raise ClaimError(f"No file matches {pattern!r} in {places}.")


def _is_data(file: Path) -> bool:
    return file.is_file() and not file.name.startswith("~$")  # Excel's lock on an open file


def read(title: str, files: dict[str, Path], dialect: Dialect) -> LoadedFrame:
    if sum(file.stat().st_size for file in files.values()) > MAX_BYTES:
        raise ClaimError(
            f"{title} is over the limit of {MAX_BYTES >> 20} MB. Keep only the rows and columns "
            "that the claims read."
        )
    found = {name: _read_one(name, file, dialect) for name, file in files.items()}
    frame = join_files(title, {name: one.part for name, one in found.items()}, dialect.decimal)
    is_laid_out = np.array([one.is_laid_out for one in found.values()])[frame.file_of]
    frame = without_rows(frame, frame.blank_rows() & is_laid_out)
    frame.origins = [
        (file.resolve(), found[name].sheet, dialect.rows) for name, file in files.items()
    ]
    frame.hints = [hint for one in found.values() for hint in one.hints][:1]
    frame.are_lists = any(one.are_lists for one in found.values())
    frame.titles = sum(one.titles for one in found.values())
    names = np.array(frame.files, dtype=object)[frame.file_of]
    frame.columns.setdefault("file", ColumnCells(names))
    return frame


class _ParsedFile(NamedTuple):
    """What one file holds. The other fields are described in `LoadedFrame`."""

    part: FileColumns
    hints: Sequence[str] = ()
    are_lists: bool = False
    titles: int = 0
    is_laid_out: bool = False  # whether a blank row is only a gap, and no run without values
    sheet: str | None = None


def _read_one(name: str, file: Path, dialect: Dialect) -> _ParsedFile:
    try:
        match file.suffix.lower():
            case ".jsonl" | ".ndjson" | ".json":
                return _ParsedFile(*json_files.read(name, _text(file, dialect), dialect.rows))
            case ".parquet":
                return _ParsedFile(_parquet(name, file))
            case ".csv" | ".tsv" | ".txt":
                text = _text(file, dialect)
                delimiter = dialect.delimiter or delimited.delimiter_of(
                    text, dialect.skip, dialect.decimal
                )
                if delimiter not in text:
                    # In a single column, pandas and csv write "" where a value is missing.
                    text = re.sub(r'(?m)^""$', "NaN", text)
                part, titles = delimited.read(name, text, delimiter, dialect.skip)
                return _ParsedFile(part, titles=titles, is_laid_out=True)
            case ".xlsx":
                sheet, text = _excel(name, file, dialect)
                part, titles = delimited.read(name, text, ",", dialect.skip)
                return _ParsedFile(part, titles=titles, is_laid_out=True, sheet=sheet)
    except OSError as error:
        raise ClaimError(f"{name} can't be read: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise ClaimError(
            f"{name} is not {dialect.encoding} text ({error}). Save it as UTF-8, or give "
            'encoding=, such as "utf-16" or "cp1252".'
        ) from None
    raise ClaimError(
        f"{name} is no .csv, .tsv, .txt, .jsonl, .json, .xlsx or .parquet file. Save it as one."
    )


def _text(file: Path, dialect: Dialect) -> str:
    return file.read_text(dialect.encoding).removeprefix("\ufeff")


def _excel(name: str, file: Path, dialect: Dialect) -> tuple[str | None, str]:
    """Give one sheet's name, and its cells as CSV text, which is then read like any other."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise _needs_the_extra(name, "openpyxl") from None
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheets = _sheets_named(dialect.sheet, {s.title: s for s in book.worksheets})
            filled = {
                title: rows for title, sheet in sheets.items() if (rows := _cells(name, sheet))
            }
            titles = ", ".join(map(repr, book.sheetnames))
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ClaimError(f"{name} can't be read as an Excel file: {error}.") from None
    # A sheet with no number, beside one with some, holds notes and no results.
    filled = {title: rows for title, rows in filled.items() if _has_a_number(rows)} or filled
    if len(filled) > 1 or not sheets:
        raise ClaimError(f"{name} has the sheets {titles}. Name one, with sheet=.")
    title, rows = next(iter(filled.items()), (None, []))
    width = max(map(len, rows), default=0)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        row + (None,) * (width - len(row)) for row in rows
    )
    return title, text.getvalue()


def _sheets_named(wanted: str | None, sheets: dict[str, Any]) -> dict[str, Any]:
    """Pick the sheet of exactly this name, or else those that differ only in spaces or case."""
    if wanted is None:
        return sheets
    if wanted in sheets:
        return {wanted: sheets[wanted]}
    words = str(wanted).casefold().split()
    return {title: sheet for title, sheet in sheets.items() if title.casefold().split() == words}


def _cells(name: str, sheet: Any) -> list[tuple[Any, ...]]:
    """No rows at all if the sheet is empty."""
    sheet.reset_dimensions()  # some writers state a wrong size
    rows, count = [], 0
    for row in sheet.iter_rows(values_only=True):
        refuse_too_many_cells(count := count + len(row), name)
        rows.append(tuple(row))
    return rows if any(cell is not None for row in rows for cell in row) else []


def _has_a_number(rows: list[tuple[Any, ...]]) -> bool:
    return any(
        re.fullmatch(r"[-+]?[\d.,]+ ?%?|True|False", str(cell)) for row in rows for cell in row
    )


def _needs_the_extra(name: str, library: str) -> ClaimError:
    return ClaimError(f'Reading {name} needs {library}: pip install "pytest-claims[tables]".')


def _parquet(name: str, file: Path) -> FileColumns:
    """Folders named key=value give the columns that the file itself lacks."""
    with _duckdb(name) as database:
        frame = database.read_parquet(glob.escape(str(file)), hive_partitioning=False)
        refuse_too_many_cells(len(frame) * len(frame.columns), name)
        part = [
            (column.strip(), clean_cells(cells)) for column, cells in frame.fetchnumpy().items()
        ]
    folders = dict(unquote(each).split("=", 1) for each in file.parent.parts if "=" in each)
    own = {column.casefold() for column, _ in part}
    return part + [
        (key, clean_cells([None if value == _NO_PARTITION else value] * len(part[0][1])))
        for key, value in folders.items()
        if key.casefold() not in own
    ]


@contextmanager
def _duckdb(name: str) -> Iterator[Any]:
    try:
        import duckdb
    except ImportError:
        raise _needs_the_extra(name, "DuckDB") from None
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as base:
            yield base
    except duckdb.Error as error:
        reason = str(error).partition("Possible fixes")[0].strip()[:500]
        raise ClaimError(f"{name} can't be read as a table. {reason}") from None
