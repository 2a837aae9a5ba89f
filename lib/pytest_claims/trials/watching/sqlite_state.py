"""Refuses trials that pass results to each other through an open connection to SQLite.

A connection that was made before the trials, as at import, opens no file while they run, so the
watcher of files sees nothing. The repeat agrees too, since the rows outlive every process. So the
statements of each trial are traced, and SQLite's own `EXPLAIN` says which tables they touch. A
table that trials both write to and read from is state. To read one and log to another is sound.

The experiment's function is wrapped for this, and only if its key has met such a connection. The
wrapper travels to whichever process runs the trials, and finds that process's own connections.
"""

import inspect
import os
import re
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytest_claims.digest import sha
from pytest_claims.errors import StateError
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.warm_caches import entries_in
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_project_module

_LITERALS = re.compile(r"[xX]?'(?:[^']|'')*'|-?\b\d[\d.]*(?:e[-+]?\d+)?")
_ROLLBACK = re.compile(r"\s*rollback\s*(transaction\s*)?;?\s*", re.IGNORECASE)
_COMMIT = re.compile(r"\s*(begin|commit|end)\b", re.IGNORECASE)


class _Table(NamedTuple):
    """A table, and the file of its database, which is empty for one in memory."""

    file: str
    name: str


class _Trace:
    """The statements that one trial runs on one connection, each kind of them once."""

    def __init__(self) -> None:
        self.all: dict[str, str] = {}  # an example, by its text without literals
        self._committed: set[str] = set()
        self._pending: set[str] = set()

    def note(self, statement: str) -> None:
        if _ROLLBACK.fullmatch(statement):
            self._pending.clear()
        elif _COMMIT.match(statement):
            self._committed |= self._pending
        else:
            shape = _LITERALS.sub("?", statement)
            self.all.setdefault(shape, statement)
            self._pending.add(shape)

    def was_rolled_back(self, shape: str) -> bool:
        return shape not in self._committed and shape not in self._pending


@dataclass
class _Watched:
    """A connection in the process of the trials, and the tables that they have touched so far."""

    connection: sqlite3.Connection
    label: str
    read: set[_Table] = field(default_factory=set)
    written: set[_Table] = field(default_factory=set)


@dataclass(frozen=True)
class _Guard:
    """All that the process of the trials is told. It is plain, so that it can be sent."""

    text: str  # the experiment's
    token: str  # names one experiment in one check
    project: frozenset[str]  # the names of its modules
    data: tuple[str, ...]  # the paths of `claims_data`
    notes: str  # a folder in which the run's processes tell each other of tables that they write


# The connections of the experiment that ran last in this process, by the token of its guard.
_latest: dict[str, list[_Watched]] = {}


def guarded(
    keyed: KeyedExperiment, is_project: Callable[[str], bool], data: tuple[str, ...], notes: Path
) -> KeyedExperiment:
    """Gives the task with a function that raises StateError for state in an open connection."""
    experiment = keyed.experiment
    project = frozenset(filter(is_project, ["__main__", *keyed.modules]))
    guard = _Guard(experiment.text, os.urandom(8).hex(), project, data, str(notes))
    function = partial(_call, guard, experiment.fn)
    return replace(keyed, experiment=replace(experiment, fn=function))


def _call(guard: _Guard, function: Callable[..., Any], /, **arguments: Any) -> Any:
    __tracebackhide__ = True
    if guard.token not in _latest:
        _latest.clear()
        _latest[guard.token] = _find_connections(guard, [function, *arguments.values()])
    connections = _latest[guard.token]
    with _tracing(guard, connections):
        result = function(**arguments)
    return _awaited(guard, connections, result) if inspect.isawaitable(result) else result


async def _awaited(guard: _Guard, connections: list[_Watched], result: Awaitable[Any]) -> Any:
    __tracebackhide__ = True
    with _tracing(guard, connections):
        return await result


def _find_connections(guard: _Guard, given: list[Any]) -> list[_Watched]:
    def is_project(module: str) -> bool:
        return module in guard.project or is_project_module(module)

    found = Fingerprint(is_project, exact=False)
    found.entry(("", ""), given)
    found.follow_globals()
    with suppress(CannotIdentify):
        for entry in entries_in(list(found.caches.values())):
            found.entry(("", f"{entry[0]}()"), entry)
    own_places = {id(value): place for place, value in found.reached.items()}
    watched = []
    for connection, first_met_in in found.connections.values():
        place = own_places.get(id(connection)) or first_met_in or ()
        watched.append(_Watched(connection, ".".join(filter(None, place))))
    return watched


@contextmanager
def _tracing(guard: _Guard, connections: list[_Watched]) -> Iterator[None]:
    __tracebackhide__ = True
    traces = []
    with ExitStack() as undo:
        for watched in connections:
            trace = _Trace()
            if _set_trace(watched.connection, trace.note):
                undo.callback(_set_trace, watched.connection, None)
                traces.append((watched, trace))
        yield
    for watched, trace in traces:
        _note_tables(watched, trace)
        _refuse_state(guard, watched)


def _set_trace(connection: sqlite3.Connection, note: Callable[[str], None] | None) -> bool:
    """Gives False for a connection that is closed, or that belongs to another thread."""
    try:
        connection.set_trace_callback(note)
    except sqlite3.Error:
        return False
    return True


def _note_tables(watched: _Watched, trace: _Trace) -> None:
    """Adds the tables that the trial's queries have read, and those that it has written."""
    if not trace.all:
        return
    tables = _tables_by_page(watched.connection)
    for shape, statement in trace.all.items():
        read, written = set(), set()
        is_query = False
        for _, operation, first, second, third, *_ in _rows(
            watched.connection, f"EXPLAIN {statement}"
        ):
            if operation in ("OpenRead", "ReopenIdx"):
                read.add((third, second))
            elif operation == "OpenWrite":
                written.add((third, second))
            elif operation == "Clear":
                written.add((second, first))
            elif operation == "ResultRow":
                is_query = True
        if is_query:  # an UPDATE reads too, but tells the trial nothing
            watched.read |= {tables[page] for page in read if page in tables}
        if not trace.was_rolled_back(shape):
            watched.written |= {tables[page] for page in written if page in tables}


def _tables_by_page(connection: sqlite3.Connection) -> dict[tuple[int, int], _Table]:
    """`EXPLAIN` names a table or one of its indexes by the number of a database and of a page."""
    tables = {}
    for number, database, file in _rows(connection, "PRAGMA database_list"):
        listing = f'SELECT rootpage, tbl_name FROM "{database}".sqlite_master'
        for page, name in _rows(connection, listing):
            tables[number, page] = _Table(os.path.realpath(file) if file else "", name)
    return tables


def _rows(connection: sqlite3.Connection, statement: str) -> list[Any]:
    """Gives plain rows whatever the connection's settings, and none if SQLite refuses."""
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


def _refuse_state(guard: _Guard, watched: _Watched) -> None:
    __tracebackhide__ = True
    for table in watched.written:
        if table.file:
            with suppress(OSError):
                _note_of(guard, table).touch()
    for table in sorted(watched.read):
        is_written = table in watched.written or _note_of(guard, table).exists()
        if is_written and not _is_data(guard, table):
            raise StateError(_message(guard, watched, table))


def _note_of(guard: _Guard, table: _Table) -> Path:
    return Path(guard.notes, f"{sha(table)}.table")


def _is_data(guard: _Guard, table: _Table) -> bool:
    places = map(os.path.realpath, guard.data)
    return bool(table.file) and any(map(Path(table.file).is_relative_to, places))


def _message(guard: _Guard, watched: _Watched, table: _Table) -> str:
    connection = (
        f"the connection {watched.label}" if watched.label else "the connection it is given"
    )
    database = os.path.basename(table.file) or "a database in memory"
    message = (
        f"State carries over in a SQLite database: {guard.text} reads the table {table.name} "
        f"through {connection}, to {database}, and trials also write to that table. One trial can "
        "then see another's rows. Return the result without reading it back, or connect inside "
        'the experiment, to a file in FOLDER or to ":memory:".'
    )
    if table.file:
        message += (
            " If the rows that it reads depend on neither another seed nor the other side, add "
            f"{os.path.relpath(table.file)} to claims_data."
        )
    return message
