"""Telling the `FileGuard` when SQLite is about to drop a table or delete from one.

SQLite writes from C, so no audit event shows what it does. But it asks a connection's *authorizer*
before it runs a statement. The event `sqlite3.connect/handle` comes before a connection is ready to
be given one, so `sqlite3.connect` is wrapped instead.

Only tables that had rows when this process first connected are protected. An `UPDATE`, an attached
database, and a connection that gets another authorizer go unseen.
"""

import functools
import sqlite3
import sys
from collections.abc import Callable
from typing import Any, cast

_MODULES_WITH_CONNECT = ("sqlite3", "sqlite3.dbapi2", "_sqlite3")
_HARM_BY_ACTION = {
    sqlite3.SQLITE_DROP_TABLE: "drop",
    sqlite3.SQLITE_DROP_VTABLE: "drop",
    sqlite3.SQLITE_DELETE: "drop rows from",
}


class DatabaseGuard:
    """Watches the connections that an import opens, for statements that would destroy rows."""

    def __init__(
        self, is_guarding: Callable[[], bool], protect_file: Callable[[str, str], None]
    ) -> None:
        """Take the two functions of the `FileGuard` that decide what is stopped.

        Args:
            is_guarding: Says whether the running code is an import that must not destroy anything.
            protect_file: Takes a file, and the harm to it in words. It may raise to stop SQLite.
        """
        self._is_guarding = is_guarding
        self._protect_file = protect_file
        self._protected_tables_by_file: dict[str, set[str]] = {}

    def install(self) -> None:
        """Wrap `sqlite3.connect`, for the rest of this process's life."""
        real_connect = sqlite3.connect

        @functools.wraps(real_connect)
        def guarded_connect(*arguments: Any, **keywords: Any) -> Any:
            connection = real_connect(*arguments, **keywords)
            if self._is_guarding():
                self._watch(connection)
            return connection

        for name in _MODULES_WITH_CONNECT:
            vars(sys.modules[name])["connect"] = guarded_connect

    def _watch(self, connection: sqlite3.Connection) -> None:
        """Have SQLite ask `_authorize` before each statement of a new connection.

        The tables to protect are those that had rows at the first connection to the same file. If
        there are none, or the database is in memory and has no file, the connection is left alone.
        """
        cursor = sqlite3.Cursor(connection)
        try:
            file = _file_of_main_database(cursor)
            if file not in self._protected_tables_by_file:
                self._protected_tables_by_file[file] = _tables_with_rows(cursor)
        except sqlite3.Error:  # The file can't be read, as the import will find for itself.
            return
        if file and self._protected_tables_by_file[file]:
            connection.set_authorizer(functools.partial(self._authorize, file))

    def _authorize(
        self,
        file: str,
        action: int,
        table: str | None,
        detail: str | None,
        database: str | None,
        trigger: str | None,
    ) -> int:
        """Answer SQLite's question whether it may do `action`, such as a delete, to `table`.

        SQLite passes all the arguments after `file`. This method says yes by returning, and no by
        letting `_protect_file` raise, since SQLite takes any exception for a refusal.
        """
        is_protected = database == "main" and table in self._protected_tables_by_file[file]
        if action in _HARM_BY_ACTION and is_protected and self._is_guarding():
            # The message goes on with the file: "... would then drop the table runs of results.db".
            harm = f"{_HARM_BY_ACTION[action]} the table {table} of"
            self._protect_file(file, harm)
        return sqlite3.SQLITE_OK


def _file_of_main_database(cursor: sqlite3.Cursor) -> str:
    """Return the path of the file that a connection has opened, or "" for a database in memory."""
    # Each row is (number, name, file), and the first is the connection's main database.
    _, _, file = cursor.execute("PRAGMA database_list").fetchall()[0]
    return cast(str, file)


def _tables_with_rows(cursor: sqlite3.Cursor) -> set[str]:
    """Name the tables that have rows to lose, without those that SQLite keeps for itself.

    A *virtual* table is one that an extension provides, such as a full-text index. It is always
    included, without a look at its rows.
    """
    query = "SELECT name, rootpage FROM sqlite_master WHERE type = 'table'"
    first_page_by_table = dict(cursor.execute(query).fetchall())
    # A virtual table has no pages of its own, so its first page is given as 0.
    virtual_tables = {name for name, page in first_page_by_table.items() if not page}
    ordinary_tables = first_page_by_table.keys() - virtual_tables
    users_tables = [name for name in ordinary_tables if not _is_internal(name, virtual_tables)]
    return virtual_tables | {name for name in users_tables if _has_rows(cursor, name)}


def _is_internal(table: str, virtual_tables: set[str]) -> bool:
    """Say whether SQLite has made a table for its own use, as the prefix of its name shows.

    Examples are "sqlite_sequence", and "docs_idx" if there is a virtual table "docs". Such a table
    must not be protected: SQLite asks for leave to delete from it even for a query that only reads.
    """
    return any(table.startswith(f"{owner}_") for owner in ["sqlite", *virtual_tables])


def _has_rows(cursor: sqlite3.Cursor, table: str) -> bool:
    escaped_name = table.replace('"', '""')
    return bool(cursor.execute(f'SELECT 1 FROM "{escaped_name}" LIMIT 1').fetchall())
