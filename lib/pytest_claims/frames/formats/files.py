"""Finds the files of a path or a glob, and reads them into one frame.

The suffix of a file decides which parser gets it.
"""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.cells import ColumnCells
from pytest_claims.frames.formats.columns import ParsedFile, join_files
from pytest_claims.frames.formats.delimited import parse_delimited
from pytest_claims.frames.formats.excel import parse_excel
from pytest_claims.frames.formats.json_files import parse_json
from pytest_claims.frames.formats.layout import guess_delimiter
from pytest_claims.frames.formats.parquet import parse_parquet
from pytest_claims.frames.loaded import LoadedFrame

_MEGABYTE = 2**20
# Files are parsed whole and in memory, which this bounds. It is a judgement.
MAX_BYTES = 200 * _MEGABYTE
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Dialect:
    """The options of `recorded` that say how to read a file. None leaves one to be guessed."""

    decimal: str = "."
    skip: int | None = None  # the number of lines above the header
    encoding: str = "utf-8"
    delimiter: str | None = None
    rows: str | None = None  # the key of the list in a JSON object that holds the rows
    sheet: str | None = None


def find_files(pattern: str, folders: list[Path]) -> dict[str, Path]:
    """Find the files of a path or a glob, in the first of these folders that has any.

    Each is given under a short name: its path below the folder that holds them all.
    """
    for folder in folders:
        paths = _matching_files(pattern, folder)
        if paths:
            return _by_short_name(paths)
    searched = " or ".join(map(str, dict.fromkeys(folders)))
    raise ClaimError(f"No file matches {pattern!r} in {searched}.")


def _matching_files(pattern: str, folder: Path) -> list[Path]:
    """List the data files that a path or a glob means in this folder, sorted by their paths.

    A path to a folder means all the Parquet files below it. A glob or a folder leaves out the
    temporary files of Spark, Hadoop and Excel.
    """
    literal_path = folder / os.path.expanduser(pattern)
    if literal_path.is_file():
        return [literal_path]
    # Parquet's writers make a folder of files for one frame.
    wanted = f"{glob.escape(pattern)}/**/*.parquet" if literal_path.is_dir() else pattern
    names = glob.glob(os.path.expanduser(wanted), root_dir=folder, recursive=True)
    # Spark and Hadoop first write each file under _temporary, and a failed attempt stays there.
    user_wants_temporary_files = "_temporary" in pattern
    if not user_wants_temporary_files:
        names = [name for name in names if "_temporary" not in Path(name).parts]
    paths = [folder / name for name in names]
    return sorted(path for path in paths if path.is_file() and not _is_excel_lock(path))


def _is_excel_lock(path: Path) -> bool:
    """Tell whether this is the file that Excel keeps beside a workbook while it is open."""
    return path.name.startswith("~$")


def _by_short_name(paths: list[Path]) -> dict[str, Path]:
    """Name each file by its path below the deepest folder that holds them all."""
    if len(paths) == 1:
        return {paths[0].name: paths[0]}
    common_folder = os.path.commonpath([path.parent for path in paths])
    return {os.path.relpath(path, common_folder): path for path in paths}


def read_files(title: str, paths: dict[str, Path], dialect: Dialect) -> LoadedFrame:
    """Read these files, given by their short names, into one frame with this title.

    The blank rows of sheets and CSV files are left out. A column "file" is added, with the short
    name of each row's file. Refuses if the files are too large, or if one can't be parsed.
    """
    _refuse_too_many_bytes(title, paths)
    parsed = {name: _parse_or_explain(name, path, dialect) for name, path in paths.items()}
    files = list(parsed.values())
    columns_by_file = {name: file.columns for name, file in parsed.items()}
    frame = join_files(title, columns_by_file, dialect.decimal)
    frame = _without_gaps(frame, files)
    _copy_what_parsers_found(frame, files)
    # The identities let a check notice that its two sides read one file through different paths.
    frame.file_identities = [
        (path.resolve(), parsed[name].sheet, dialect.rows) for name, path in paths.items()
    ]
    _add_file_column(frame)
    return frame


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
    is_gap = frame.is_blank_row() & file_has_gaps[frame.file_of_row]
    return frame.without_rows(is_gap)


def _copy_what_parsers_found(frame: LoadedFrame, files: list[ParsedFile]) -> None:
    """Set the frame's hint, padding and title lines from those of its files.

    It gets the first hint that any file has, and the sum of their title lines. It counts as padded
    if any file is.
    """
    hints = (file.missing_column_hint for file in files if file.missing_column_hint)
    frame.missing_column_hint = next(hints, None)
    frame.blanks_are_padding = any(file.blanks_are_padding for file in files)
    frame.title_lines = sum(file.title_lines for file in files)


def _add_file_column(frame: LoadedFrame) -> None:
    """Add a column "file" with the short name of each row's file, unless there is one."""
    file_names = np.array(frame.files, dtype=object)[frame.file_of_row]
    frame.columns.setdefault("file", ColumnCells(file_names))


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
    """Parse one file by its suffix. `name` is what messages call it."""
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return _parse_csv(name, _read_text(path, dialect), dialect)
        case ".jsonl" | ".ndjson" | ".json":
            return parse_json(name, _read_text(path, dialect), dialect.rows)
        case ".xlsx":
            return parse_excel(name, path, dialect.sheet, dialect.skip)
        case ".parquet":
            return parse_parquet(name, path)
    raise ClaimError(
        f"The file {name} is no .csv, .tsv, .txt, .jsonl, .json, .xlsx or .parquet file. Save it "
        "as one."
    )


def _parse_csv(name: str, text: str, dialect: Dialect) -> ParsedFile:
    """Parse the text of a CSV file, with the user's delimiter or else a guessed one."""
    delimiter = dialect.delimiter or guess_delimiter(text, dialect.skip, dialect.decimal)
    is_one_column = delimiter not in text
    if is_one_column:
        text = _with_nan_for_missing_values(text)
    return parse_delimited(name, text, delimiter, dialect.skip)


def _with_nan_for_missing_values(text: str) -> str:
    """Write NaN on each line that holds only a pair of quotes, in CSV text of one column.

    That is how pandas and the csv module write a missing value. Such a line is a run, and would
    otherwise be left out as a blank line.
    """
    lines = ["NaN" if line == '""' else line for line in text.split("\n")]
    return "\n".join(lines)


def _read_text(path: Path, dialect: Dialect) -> str:
    return path.read_text(dialect.encoding).removeprefix(_BYTE_ORDER_MARK)
