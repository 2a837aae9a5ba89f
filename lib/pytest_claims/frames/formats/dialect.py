"""`Dialect`: the options of `recorded` that say how a file is to be read."""

import reprlib
from dataclasses import dataclass

from pytest_claims.errors import ClaimError

__tracebackhide__ = True


@dataclass(frozen=True)
class Dialect:
    """The options of `recorded` that say how to read a file. None means that one was not given."""

    decimal: str = "."
    skip: int | None = None  # the number of lines above the header
    encoding: str = "utf-8"
    delimiter: str | None = None
    rows: str | None = None  # the dotted path to the rows in JSON, such as "results.times"
    sheet: str | None = None
    columns: tuple[str, ...] | None = None  # the names for a file that has no header


def refuse_bad_dialect(dialect: Dialect) -> None:
    """Refuse options that no file could fit."""
    if dialect.decimal not in (".", ","):
        raise ClaimError(f'The keyword decimal must be "." or ",", not {dialect.decimal!r}.')
    delimiter = dialect.delimiter
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ClaimError(
            f'The keyword delimiter must be one character, such as ";", not {delimiter!r}.'
        )
    skip = dialect.skip
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise ClaimError(
            f"The keyword skip must be the number of lines above the header, not {skip!r}."
        )
    if dialect.rows is not None and not (isinstance(dialect.rows, str) and dialect.rows):
        raise ClaimError(
            'The keyword rows takes a key, or keys joined by dots as in "results.times", not '
            f"{reprlib.repr(dialect.rows)}."
        )
    if dialect.columns is not None:
        _refuse_bad_column_names(dialect.columns)


def _refuse_bad_column_names(names: tuple[str, ...]) -> None:
    """Refuse the names of `columns=` if there are none, or if one is blank or comes twice."""
    different_names = {name.strip() for name in names} - {""}
    if not names or len(different_names) < len(names):
        raise ClaimError(
            "The keyword columns needs a name of its own for each column of the file, not "
            f"{reprlib.repr(list(names))}."
        )
