"""Finds the tables that a trial has read and written through one connection to SQLite.

The connection reports each statement that it runs. Afterwards, SQLite's own `EXPLAIN` says which
tables each statement opens, so that no SQL has to be parsed here.
"""

import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

# A string, a blob or a number in SQL, such as 'it''s', x'ff' or -1.5e3.
_LITERALS = re.compile(r"[xX]?'(?:[^']|'')*'|-?\b\d[\d.]*(?:e[-+]?\d+)?")
_ROLLBACK = re.compile(r"\s*rollback\s*(transaction\s*)?;?\s*", re.IGNORECASE)
# A BEGIN counts too, since it shows that the statements before it were in no open transaction.
_COMMIT = re.compile(r"\s*(begin|commit|end)\b", re.IGNORECASE)


class DatabaseTable(NamedTuple):
    """A table, and the file of its database, which is empty for one in memory."""

    file: str
    name: str


class TablesTouched(NamedTuple):
    """The tables from which a trial has got rows, and those in which it has left changes."""

    read: set[DatabaseTable]
    written: set[DatabaseTable]


class _Page(NamedTuple):
    """The first page of a table or of one of its indexes, which is how `EXPLAIN` names them."""

    database: int
    number: int


class _StatementEffects(NamedTuple):
    """What one statement would do, according to `EXPLAIN`."""

    read: set[_Page]
    written: set[_Page]
    returns_rows: bool


class Trace:
    """The statements that one trial runs on one connection.

    A statement's **shape** is its text with "?" for each literal, as in "SELECT ? FROM runs".
    Statements of one shape touch the same tables, so only the first of them is kept.
    """

    def __init__(self) -> None:
        self._statement_by_shape: dict[str, str] = {}
        # A ROLLBACK empties the second set. A COMMIT copies it into the first, where shapes stay.
        self._committed_shapes: set[str] = set()
        self._shapes_since_rollback: set[str] = set()

    def note(self, statement: str) -> None:
        """Record a statement that the connection is about to run.

        A COMMIT makes the earlier statements permanent. A ROLLBACK undoes those that are not.
        """
        if _ROLLBACK.fullmatch(statement):
            self._shapes_since_rollback.clear()
        elif _COMMIT.match(statement):
            self._committed_shapes |= self._shapes_since_rollback
        else:
            shape = _LITERALS.sub("?", statement)
            self._statement_by_shape.setdefault(shape, statement)
            self._shapes_since_rollback.add(shape)

    def tables_touched(self, connection: sqlite3.Connection) -> TablesTouched:
        """Ask the traced connection which tables these statements have read and written."""
        touched = TablesTouched(read=set(), written=set())
        if not self._statement_by_shape:
            return touched
        table_by_page = _tables_by_page(connection)
        for shape, statement in self._statement_by_shape.items():
            effects = _explain(connection, statement)
            if effects.returns_rows:  # an UPDATE reads too, but tells the trial nothing
                touched.read.update(_tables_at(effects.read, table_by_page))
            if self._has_escaped_rollback(shape):
                touched.written.update(_tables_at(effects.written, table_by_page))
        return touched

    def _has_escaped_rollback(self, shape: str) -> bool:
        """Say whether some statement of this shape has run that no ROLLBACK has undone."""
        return shape in self._committed_shapes or shape in self._shapes_since_rollback


def set_trace(connection: sqlite3.Connection, note: Callable[[str], None] | None) -> bool:
    """Have `note` called with each statement of a connection, and return whether that worked.

    It fails for a connection that is closed, or that belongs to another thread.
    """
    try:
        connection.set_trace_callback(note)
    except sqlite3.Error:
        return False
    return True


def _explain(connection: sqlite3.Connection, statement: str) -> _StatementEffects:
    """Ask SQLite which tables a statement opens. This does not run the statement.

    `EXPLAIN` lists the steps of SQLite's virtual machine. Each row has the step's number, its
    operation, and its operands P1 to P3. Which operand means what depends on the operation, as
    https://sqlite.org/opcode.html sets out.
    """
    read = set()
    written = set()
    returns_rows = False
    for _, operation, p1, p2, p3, *_ in _rows(connection, f"EXPLAIN {statement}"):
        if operation in ("OpenRead", "ReopenIdx"):
            read.add(_Page(database=p3, number=p2))
        elif operation == "OpenWrite":
            written.add(_Page(database=p3, number=p2))
        elif operation == "Clear":  # empties a whole table, as a DELETE without WHERE does
            written.add(_Page(database=p2, number=p1))
        elif operation == "ResultRow":
            returns_rows = True
    return _StatementEffects(read, written, returns_rows)


def _tables_by_page(connection: sqlite3.Connection) -> dict[_Page, DatabaseTable]:
    """Return the table behind each page that `EXPLAIN` may name, in all attached databases."""
    tables = {}
    for database_number, database_name, file in _rows(connection, "PRAGMA database_list"):
        real_file = os.path.realpath(file) if file else ""
        listing = f'SELECT rootpage, tbl_name FROM "{database_name}".sqlite_master'
        for page_number, table_name in _rows(connection, listing):
            tables[_Page(database_number, page_number)] = DatabaseTable(real_file, table_name)
    return tables


def _tables_at(pages: set[_Page], table_by_page: dict[_Page, DatabaseTable]) -> list[DatabaseTable]:
    """Look up the tables of these pages. An unknown page, such as the schema's own, is skipped."""
    return [table_by_page[page] for page in pages if page in table_by_page]


def _rows(connection: sqlite3.Connection, statement: str) -> list[Any]:
    """Run a query, and return its rows as tuples, or an empty list if it fails.

    The user may have set the connection to give text as bytes, or rows as dicts. Both settings,
    `text_factory` and `row_factory`, are overridden for this query.
    """
    text_factory = connection.text_factory
    connection.text_factory = str
    try:
        with closing(sqlite3.Cursor(connection)) as cursor:
            cursor.row_factory = None
            return cursor.execute(statement).fetchall()
    except sqlite3.Error:
        return []
    finally:
        connection.text_factory = text_factory
