"""Tables in files. DuckDB finds a CSV file's dialect and reads it, and reads Parquet."""

import glob
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.tables.objects import cleaned, part_of_records
from pytest_claims.tables.rows import Cells, Part, Rows, joined, refuse_too_many

MOST_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Dialect:
    """What a file does not say about itself."""

    decimal: str = "."
    skip: int | None = None
    encoding: str = "utf-8"


def find(pattern: str, folders: list[Path]) -> dict[str, Path]:
    """The files in the first of these folders that has any, by what tells them apart."""
    for folder in folders:
        if (file := folder / os.path.expanduser(pattern)).is_file():
            return {file.name: file}
        names = glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True)
        if files := sorted(folder / name for name in names if (folder / name).is_file()):
            shared = os.path.commonpath([file.parent for file in files])
            return {os.path.relpath(file, shared): file for file in files}
    places = " or ".join(map(str, dict.fromkeys(folders)))
    raise ClaimError(f"No file matches {pattern!r} in {places}.")


def read(title: str, files: dict[str, Path], dialect: Dialect) -> Rows:
    if sum(file.stat().st_size for file in files.values()) > MOST_BYTES:
        raise ClaimError(
            f"{title} is over the limit of {MOST_BYTES >> 20} MB. Keep only the rows and columns "
            "that the claims read."
        )
    parts = {name: _read_one(name, file, dialect) for name, file in files.items()}
    rows = joined(title, parts, dialect.decimal)
    names = np.array(rows.files, dtype=object)[rows.file_of]
    rows.columns.setdefault("file", Cells(names))
    return rows


def _read_one(name: str, file: Path, dialect: Dialect) -> Part:
    try:
        match file.suffix.lower():
            case ".jsonl" | ".ndjson" | ".json":
                return part_of_records(_json_records(name, _text(file, dialect)), name)
            case ".parquet":
                return _with_duckdb(name, file, None)
            case ".csv" | ".tsv" | ".txt":
                return _delimited(name, _text(file, dialect), dialect)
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


def _json_records(name: str, text: str) -> Iterator[Any]:
    is_list = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_list else text.split("\n")):
        try:
            yield from json.loads(line) if is_list else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ClaimError(
                f"Line {number + error.lineno} of {name} is not JSON: {error.msg}."
            ) from None
        except RecursionError:
            raise ClaimError(f"Line {number + 1} of {name} is nested too deeply.") from None


def _delimited(name: str, text: str, dialect: Dialect) -> Part:
    if not text.strip():
        return []
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, "table.csv")).write_text(re.sub(r"(?m)^ +$", "", text), "utf-8")
        return _with_duckdb(name, plain, dialect)


def _with_duckdb(name: str, file: Path, dialect: Dialect | None) -> Part:
    try:
        import duckdb
    except ImportError:
        raise ClaimError(
            f'Reading {name} needs DuckDB: pip install "pytest-claims[tables]".'
        ) from None
    path = glob.escape(str(file))
    try:
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "threads": 1}
        ) as database:
            if dialect is None:
                table = database.read_parquet(path)
            else:
                # The header comes as a row, so that two columns keep the one name that they have.
                skip: dict[str, Any] = {} if dialect.skip is None else {"skiprows": dialect.skip}
                table = database.read_csv(path, header=False, all_varchar=True, comment="", **skip)
            refuse_too_many(len(table) * len(table.columns), name)
            columns = [(n.strip(), cleaned(cells)) for n, cells in table.fetchnumpy().items()]
    except duckdb.Error as error:
        reason = str(error).partition("Possible fixes")[0].replace(str(file), name)
        raise ClaimError(f"{name} can't be read as a table. {reason.strip()[:500]}") from None
    if dialect is None:
        return columns
    # Rows of bare separators may stand above the header.
    filled = np.any([~Cells(cells).blank for _, cells in columns], axis=0)
    header = int(filled.argmax())
    return [
        (cells[header] or default, cells[header + 1 :])
        for default, cells in columns
        if filled.any()
    ]
