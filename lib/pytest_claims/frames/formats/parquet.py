"""Parses a Parquet file, with DuckDB."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pytest_claims.errors import ClaimError
from pytest_claims.frames.formats.columns import (
    Column,
    ParsedFile,
    missing_library_error,
    refuse_too_many_cells,
)
from pytest_claims.frames.formats.objects import clean_cells

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MISSING_IN_A_FOLDERS_NAME = "__HIVE_DEFAULT_PARTITION__"
_MAX_CHARACTERS_QUOTED = 500  # of DuckDB's own message


def parse_parquet(name: str, path: Path) -> ParsedFile:
    """Parse a Parquet file, which messages call `name`.

    A folder on its path that is named like "lr=0.1" gives a column, unless the file has that one.
    """
    with _connect(name) as database:
        literal_path = glob.escape(str(path))  # DuckDB would take "[" or "*" for a glob
        # DuckDB is to ignore the folders' names, or they would replace the file's own columns.
        relation = database.read_parquet(literal_path, hive_partitioning=False)
        refuse_too_many_cells(len(relation) * len(relation.columns), name)
        arrays = relation.fetchnumpy()
        columns = [Column(column.strip(), clean_cells(cells)) for column, cells in arrays.items()]
    return _with_columns_from_folder_names(ParsedFile(columns), path)


def _with_columns_from_folder_names(file: ParsedFile, path: Path) -> ParsedFile:
    """Add a column for each folder such as "lr=0.1" on the path, unless the file has that one."""
    own_names = {name.casefold() for name in file.column_names}
    columns = list(file.columns)
    for name, value in _values_in_folder_names(path).items():
        if name.casefold() not in own_names:
            columns.append(Column(name, clean_cells([value] * file.row_count)))
    return ParsedFile(columns)


def _values_in_folder_names(path: Path) -> dict[str, str | None]:
    """Read the folders of a path such as "out/lr=0.1/part.parquet" as {"lr": "0.1"}."""
    values: dict[str, str | None] = {}
    for folder in path.parent.parts:
        if "=" in folder:
            column, value = unquote(folder).split("=", maxsplit=1)
            values[column] = None if value == _MISSING_IN_A_FOLDERS_NAME else value
    return values


@contextmanager
def _connect(name: str) -> Iterator["DuckDBPyConnection"]:
    """Open a database in memory, and turn its errors into a `ClaimError` about the file `name`."""
    try:
        import duckdb
    except ImportError:
        raise missing_library_error(name, "DuckDB") from None
    try:
        # It must download nothing, and start no threads, which would make a later fork unsafe.
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "threads": 1}
        ) as database:
            yield database
    except duckdb.Error as error:
        # DuckDB's advice is about its own options, which the user can't set.
        reason = str(error).partition("Possible fixes")[0].strip()
        raise ClaimError(
            f"The file {name} can't be read as a table. {reason[:_MAX_CHARACTERS_QUOTED]}"
        ) from None
