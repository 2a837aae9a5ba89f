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
        The strings that may be the names of files, up to `_MAX_CONSTANTS` of them.
    floats
        The floats in the code and data, up to `_MAX_CONSTANTS` of them. If a trial returns one of
        these, its result may have been typed in by hand and not computed.
    caches
        What holds a `functools` cache, by its id: a function under `@cache` or `@lru_cache`, or an
        object with a `@cached_property`.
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
        # For each class met so far: whether it is the project's and has cached properties.
        self._caches_properties_by_class: dict[type, bool] = {}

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
            # A cursor has the attribute `connection`. Any other value is the connection itself.
            connection = getattr(value, "connection", value)
            self.connections.setdefault(id(connection), FoundConnection(connection, within_global))

    def note_if_it_caches_properties(self, value: Any) -> None:
        """Add an object to `caches` if its class is the project's and has cached properties."""
        kind = type(value)
        if kind not in self._caches_properties_by_class:
            self._caches_properties_by_class[kind] = self._is_project_class_with_cache(kind)
        # A cached property stores its result in the object's `__dict__`.
        if self._caches_properties_by_class[kind] and hasattr(value, "__dict__"):
            self.caches[id(value)] = value

    def _is_project_class_with_cache(self, kind: type) -> bool:
        """Say whether a class is the project's and has at least one `cached_property`."""
        return self._is_project(str(kind.__module__)) and bool(cached_properties(kind))
