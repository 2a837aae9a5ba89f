"""What a fingerprint has met on its way through some values, apart from their digests.

A fingerprint visits all that an experiment can reach. Other parts of the plugin need to know some
of those things, and so they are collected on the same visit.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.function_caches import cached_properties
from pytest_claims.trials.fingerprints.names import GlobalName

_MAX_CONSTANTS = 1000  # of strings, and of floats. A judgement, which keeps the sets small.
_FILE_NAME_LENGTHS = range(3, 260)  # from "a.b" to the longest path on Windows


class FoundConnection(NamedTuple):
    """An open connection to SQLite, and the global within which it was first met, if any."""

    connection: Any
    within_global: GlobalName | None


class Findings:
    """The things of interest that one fingerprint has met so far.

    Attributes
    ----------
    globals_to_digest
        The globals that the code has named, with their values. The fingerprint works this list off.
    modules
        The names of the modules that the code uses.
    strings
        The first strings that may be the names of files.
    floats
        The first floats. A trial's result that equals one may have been typed in by hand.
    caches
        The cached functions, and the objects with cached properties, by their ids.
    connections
        The open connections to SQLite, by their ids.
    is_complete
        False once a part of some value has been left unread.
    """

    def __init__(self, is_project: Callable[[str], bool]) -> None:
        """`is_project` says whether a module's name is one of the project's."""
        self.globals_to_digest: list[tuple[GlobalName, Any]] = []
        self.modules: set[str] = set()
        self.strings: set[str] = set()
        self.floats: set[float] = set()
        self.caches: dict[int, Any] = {}
        self.connections: dict[int, FoundConnection] = {}
        self.is_complete = True
        self._is_project = is_project
        self._has_cached_properties: dict[type, bool] = {}

    def note_constant(self, value: object) -> None:
        """Add a float to `floats`, or a possible file name to `strings`, until the set is full."""
        if type(value) is float and len(self.floats) < _MAX_CONSTANTS:
            self.floats.add(value)
        elif type(value) is str and len(self.strings) < _MAX_CONSTANTS:
            may_name_a_file = len(value) in _FILE_NAME_LENGTHS and value.isprintable()
            if may_name_a_file:
                self.strings.add(value)

    def note_if_connection(self, value: Any, within_global: GlobalName | None) -> None:
        """Add a connection to SQLite, or the connection of a cursor, to `connections`."""
        sqlite = sys.modules.get("sqlite3")
        if sqlite and issubclass(type(value), sqlite.Connection | sqlite.Cursor):
            connection = getattr(value, "connection", value)
            self.connections.setdefault(id(connection), FoundConnection(connection, within_global))

    def note_if_it_caches_properties(self, value: Any) -> None:
        """Add an object to `caches` if its class is the project's and has cached properties."""
        kind = type(value)
        if kind not in self._has_cached_properties:
            is_project_class = self._is_project(str(kind.__module__))
            self._has_cached_properties[kind] = is_project_class and bool(cached_properties(kind))
        if self._has_cached_properties[kind] and hasattr(value, "__dict__"):
            self.caches[id(value)] = value
