"""Tables in files. DuckDB finds a CSV file's delimiter, and reads Parquet."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables import delimited, json_files
from pytest_claims.tables.loaded import Cells, LoadedTable, Part, joined, refuse_too_many
from pytest_claims.tables.objects import cleaned

MOST_BYTES = 200 * 2**20
_LINES_FOR_THE_DELIMITER = 1000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Dialect:
    """What a file does not say about itself."""

    decimal: str = "."
    skip: int | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    rows: str | None = None  # the list in a JSON object that holds the rows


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
        if files := sorted(folder / name for name in names if (folder / name).is_file()):
            shared = os.path.commonpath([file.parent for file in files])
            return {os.path.relpath(file, shared): file for file in files}
    places = " or ".join(map(str, dict.fromkeys(folders)))
    raise ClaimError(f"No file matches {pattern!r} in {places}.")


def read(title: str, files: dict[str, Path], dialect: Dialect) -> LoadedTable:
    if sum(file.stat().st_size for file in files.values()) > MOST_BYTES:
        raise ClaimError(
            f"{title} is over the limit of {MOST_BYTES >> 20} MB. Keep only the rows and columns "
            "that the claims read."
        )
    found = {name: _read_one(name, file, dialect) for name, file in files.items()}
    table = joined(title, {name: one.part for name, one in found.items()}, dialect.decimal)
    table.hints = [hint for one in found.values() for hint in one.hints][:1]
    table.titles = sum(one.titles for one in found.values())
    names = np.array(table.files, dtype=object)[table.file_of]
    table.columns.setdefault("file", Cells(names))
    return table


class _File(NamedTuple):
    """What one file holds. The other fields are described in `LoadedTable`."""

    part: Part
    hints: Sequence[str] = ()
    titles: int = 0


def _read_one(name: str, file: Path, dialect: Dialect) -> _File:
    try:
        match file.suffix.lower():
            case ".jsonl" | ".ndjson" | ".json":
                return _File(*json_files.read(name, _text(file, dialect), dialect.rows))
            case ".parquet":
                return _File(_parquet(name, file))
            case ".csv" | ".tsv" | ".txt":
                text = _text(file, dialect)
                delimiter = dialect.delimiter or _delimiter(name, text, dialect)
                part, titles = delimited.read(name, text, delimiter, dialect.skip)
                return _File(part, titles=titles)
    except OSError as error:
        raise ClaimError(f"{name} can't be read: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise ClaimError(
            f"{name} is not {dialect.encoding} text ({error}). Save it as UTF-8, or give "
            'encoding=, such as "utf-16" or "cp1252".'
        ) from None
    raise ClaimError(
        f"{name} is no .csv, .tsv, .txt, .jsonl, .json or .parquet file. Save it as one."
    )


def _text(file: Path, dialect: Dialect) -> str:
    return file.read_text(dialect.encoding).removeprefix("\ufeff")


def _delimiter(name: str, text: str, dialect: Dialect) -> str:
    if not text.strip():
        return ","
    lines = text.split("\n", _LINES_FOR_THE_DELIMITER)[dialect.skip or 0 : -1] or [text]
    if name.lower().endswith(".tsv") and any("\t" in line for line in lines):
        return "\t"
    if dialect.decimal == "," and "," not in lines[0] and not any(c in text for c in "\t|"):
        return ";"  # as it must be for one column too
    with tempfile.TemporaryDirectory() as folder, _duckdb(name) as database:
        (sample := Path(folder, "table.csv")).write_text("\n".join(lines) + "\n", "utf-8")
        options = "header=false, all_varchar=true, null_padding=true, strict_mode=false, comment=''"
        query = f"select Delimiter from sniff_csv(?, {options}, ignore_errors=true)"
        return str(database.execute(query, [glob.escape(str(sample))]).fetchone()[0])


def _parquet(name: str, file: Path) -> Part:
    """Folders named key=value give the columns that the file itself lacks."""
    with _duckdb(name) as database:
        table = database.read_parquet(glob.escape(str(file)), hive_partitioning=False)
        refuse_too_many(len(table) * len(table.columns), name)
        part = [(column.strip(), cleaned(cells)) for column, cells in table.fetchnumpy().items()]
    folders = dict(unquote(each).split("=", 1) for each in file.parent.parts if "=" in each)
    own = {column.casefold() for column, _ in part}
    return part + [
        (key, cleaned([None if value == _NO_PARTITION else value] * len(part[0][1])))
        for key, value in folders.items()
        if key.casefold() not in own
    ]


@contextmanager
def _duckdb(name: str) -> Iterator[Any]:
    try:
        import duckdb
    except ImportError:
        raise ClaimError(
            f'Reading {name} needs DuckDB: pip install "pytest-claims[tables]".'
        ) from None
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as base:
            yield base
    except duckdb.Error as error:
        reason = str(error).partition("Possible fixes")[0].strip()[:500]
        raise ClaimError(f"{name} can't be read as a table. {reason}") from None
