"""Reads files into one frame. The suffix of a file decides which parser gets it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import ColumnCells
from pytest_claims.frames.formats.columns import ParsedFile
from pytest_claims.frames.formats.delimited import parse_delimited
from pytest_claims.frames.formats.dialect import Dialect
from pytest_claims.frames.formats.excel import parse_excel
from pytest_claims.frames.formats.joining import join_files
from pytest_claims.frames.formats.json_files import parse_json
from pytest_claims.frames.formats.layout import guess_delimiter
from pytest_claims.frames.formats.parquet import parse_parquet
from pytest_claims.frames.loaded import LoadedFrame

_MEGABYTE = 2**20
# Files are parsed whole and in memory, which this bounds. It is a judgement.
MAX_BYTES = 200 * _MEGABYTE
_BYTE_ORDER_MARK = "\ufeff"

_FORMAT_OF_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "CSV"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "JSON"),
    ".xlsx": "Excel",
    ".parquet": "Parquet",
}


def read_files(title: str, paths: dict[str, Path], dialect: Dialect) -> LoadedFrame:
    """Read one or more files into one frame, which messages call `title`.

    `paths` maps the short name of each file, such as "seed1/log.csv", to its path. A column "file"
    is added, with the short name of each row's file. The blank rows of sheets and CSV files are
    left out. Refuses if the files are too large, or if one can't be parsed.
    """
    _refuse_too_many_bytes(title, paths)
    parsed = {name: _parse_or_explain(name, path, dialect) for name, path in paths.items()}
    frame = join_files(title, parsed, dialect.decimal)
    frame = _without_gaps(frame, list(parsed.values()))
    # A file's identity is its true path and the part of it that was read. A check compares these,
    # to notice when its two sides read the same rows through differently spelt paths.
    identities = [
        (path.resolve(), parsed[name].sheet, dialect.rows) for name, path in paths.items()
    ]
    return replace(frame, columns=_columns_with_file_names(frame), file_identities=identities)


def _refuse_too_many_bytes(title: str, paths: dict[str, Path]) -> None:
    """Refuse if the files together are too large to parse in memory."""
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise ClaimError(
            f"The data in {title} are over the limit of {MAX_BYTES // _MEGABYTE} MB. Read a copy "
            "with only the rows and columns that the claims need."
        )


def _without_gaps(frame: LoadedFrame, files: list[ParsedFile]) -> LoadedFrame:
    """Leave out the blank rows of those files in which they are only layout, as in a sheet."""
    file_has_gaps = np.array([file.blank_rows_are_gaps for file in files])
    is_in_file_with_gaps = file_has_gaps[frame.file_of_row]  # a boolean for each row
    is_gap = frame.blank_row_mask() & is_in_file_with_gaps
    return frame.without_rows(is_gap)


def _columns_with_file_names(frame: LoadedFrame) -> dict[str, ColumnCells]:
    """Give a frame's columns, and a column "file" with each row's file, unless there is one."""
    if "file" in frame.columns:
        return frame.columns
    file_names = np.array(frame.files, dtype=object)[frame.file_of_row]
    return frame.columns | {"file": ColumnCells(file_names)}


def _parse_or_explain(name: str, path: Path, dialect: Dialect) -> ParsedFile:
    """Parse one file, and turn a failure to open or to decode it into a `ClaimError`."""
    try:
        return _parse(name, path, dialect)
    except OSError as error:
        raise ClaimError(f"The file {name} can't be read: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:  # an unknown encoding is a LookupError
        raise ClaimError(
            f"The file {name} is not {dialect.encoding} text ({error}). Save it as UTF-8, or give "
            'encoding=, such as "utf-16" or "cp1252".'
        ) from None


def _parse(name: str, path: Path, dialect: Dialect) -> ParsedFile:
    """Parse one file in its format. `name` is what messages call it."""
    file_format = _format_of(name, path, dialect)
    _refuse_options_of_other_formats(name, file_format, dialect)
    if file_format == "CSV":
        return _parse_csv(name, _read_text(path, dialect), dialect)
    if file_format == "JSON":
        return parse_json(name, _read_text(path, dialect), dialect.rows)
    if file_format == "Excel":
        return parse_excel(name, path, dialect)
    return parse_parquet(name, path)


def _format_of(name: str, path: Path, dialect: Dialect) -> str:
    """Name a file's format by its suffix, such as "Excel" for .xlsx.

    A file with an unknown suffix is read as CSV if the user has given `columns=` or `delimiter=`,
    and is otherwise refused.
    """
    suffix = path.suffix.lower()
    if suffix in _FORMAT_OF_SUFFIX:
        return _FORMAT_OF_SUFFIX[suffix]
    if dialect.columns or dialect.delimiter:
        return "CSV"
    raise ClaimError(
        f"The file {name} is no .csv, .tsv, .txt, .jsonl, .json, .xlsx or .parquet file. Save it "
        "as one. If it is text in columns, give delimiter= or columns=."
    )


def _refuse_options_of_other_formats(name: str, file_format: str, dialect: Dialect) -> None:
    """Refuse `rows=` for anything but JSON, and `columns=` for a format that has its own names."""
    if dialect.rows is not None and file_format != "JSON":
        raise ClaimError(
            f"The keyword rows= is a path into JSON, and {name} is no JSON file. Leave it "
            "out, and choose rows with .where."
        )
    if dialect.columns is not None and file_format in ("JSON", "Parquet"):
        raise ClaimError(
            f"The keyword columns= is for a file with no header, and {name} is a {file_format} "
            "file, which names its own columns. Leave it out."
        )


def _parse_csv(name: str, text: str, dialect: Dialect) -> ParsedFile:
    """Parse the text of a CSV file, with the user's delimiter or else a guessed one."""
    delimiter = dialect.delimiter or guess_delimiter(text, dialect)
    is_one_column = delimiter not in text
    if is_one_column:  # a run that lacks its only value would then look like a blank line
        text = _with_nan_for_missing_values(text)
    return parse_delimited(name, text, delimiter, dialect)


def _with_nan_for_missing_values(text: str) -> str:
    """Write NaN on each line that holds only a pair of quotes, in CSV text of one column.

    That is how pandas and the csv module write a missing value. Such a line is a run, and would
    otherwise be left out as a blank line.
    """
    lines = ["NaN" if line == '""' else line for line in text.split("\n")]
    return "\n".join(lines)


def _read_text(path: Path, dialect: Dialect) -> str:
    return path.read_text(dialect.encoding).removeprefix(_BYTE_ORDER_MARK)
