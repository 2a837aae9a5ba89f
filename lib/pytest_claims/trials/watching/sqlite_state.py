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
from pytest_claims.trials.cache.warm_caches import cache_entries
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_project_module

__tracebackhide__ = True

# A string, a blob or a number in SQL, such as 'it''s', x'ff' or -1.5e3.
_LITERALS = re.compile(r"[xX]?'(?:[^']|'')*'|-?\b\d[\d.]*(?:e[-+]?\d+)?")
_ROLLBACK = re.compile(r"\s*rollback\s*(transaction\s*)?;?\s*", re.IGNORECASE)
# A BEGIN counts too, since it shows that the statements before it were in no open transaction.
_COMMIT = re.compile(r"\s*(begin|commit|end)\b", re.IGNORECASE)


class _DatabaseTable(NamedTuple):
    """A table, and the file of its database, which is empty for one in memory."""

    file: str
    name: str


class _Page(NamedTuple):
    """The first page of a table or of one of its indexes, which is how `EXPLAIN` names them."""

    database: int
    number: int


class _StatementEffects(NamedTuple):
    """What one statement would do, according to `EXPLAIN`."""

    read: set[_Page]
    written: set[_Page]
    returns_rows: bool


class _Trace:
    """The statements that one trial runs on one connection.

    A statement's **shape** is its text with "?" for each literal, as in "SELECT ? FROM runs".
    Statements of one shape touch the same tables, so only the first of them is kept.
    """

    def __init__(self) -> None:
        self.statements: dict[str, str] = {}  # by shape
        self._committed: set[str] = set()  # the shapes that a commit has made permanent
        self._run_since_rollback: set[str] = set()  # the shapes, whether committed or not

    def note(self, statement: str) -> None:
        """Record a statement that the connection is about to run.

        A COMMIT makes the earlier statements permanent. A ROLLBACK undoes those that are not.
        """
        if _ROLLBACK.fullmatch(statement):
            self._run_since_rollback.clear()
        elif _COMMIT.match(statement):
            self._committed |= self._run_since_rollback
        else:
            shape = _LITERALS.sub("?", statement)
            self.statements.setdefault(shape, statement)
            self._run_since_rollback.add(shape)

    def was_rolled_back(self, shape: str) -> bool:
        """Say whether every statement of this shape was undone, and so left nothing behind."""
        has_left_changes = shape in self._committed or shape in self._run_since_rollback
        return not has_left_changes


@dataclass
class _WatchedConnection:
    """A connection in the process of the trials, and the tables that they have touched so far."""

    connection: sqlite3.Connection
    label: str  # the name of the global that holds it; empty for an argument
    read: set[_DatabaseTable] = field(default_factory=set)
    written: set[_DatabaseTable] = field(default_factory=set)


@dataclass(frozen=True)
class _GuardSettings:
    """The settings of the wrapper that `guarded` makes. They travel with it to other processes."""

    experiment_text: str  # for messages
    token: str  # a random name for one experiment in one check
    project_modules: frozenset[str]  # the names of those that the claim's process knows of
    claims_data: tuple[str, ...]  # the paths that the author has listed in this setting
    flag_folder: str  # where the run's processes tell each other which tables they write to


# The connections of the experiment that ran last in this process, by its token. Finding them is
# slow, so it is done for the first trial only.
_connections_by_token: dict[str, list[_WatchedConnection]] = {}


def guarded(
    keyed: KeyedExperiment,
    is_project: Callable[[str], bool],
    claims_data: tuple[str, ...],
    flag_folder: Path,
) -> KeyedExperiment:
    """Return the experiment with its function wrapped, so that state in SQLite raises StateError.

    `is_project` says whether a module is the project's. Databases within the `claims_data` paths
    are exempt. `flag_folder` must be one that all the run's processes can see.
    """
    experiment = keyed.experiment
    # The wrapper is sent to other processes, so it gets the answers of `is_project` as plain names.
    modules = ["__main__", *keyed.reached_modules]  # a script's or notebook's code is in `__main__`
    project_modules = frozenset(module for module in modules if is_project(module))
    guard = _GuardSettings(
        experiment_text=experiment.text,
        token=os.urandom(8).hex(),
        project_modules=project_modules,
        claims_data=claims_data,
        flag_folder=str(flag_folder),
    )
    wrapped = partial(_call_traced, guard, experiment.fn)
    return replace(keyed, experiment=replace(experiment, fn=wrapped))


def _call_traced(guard: _GuardSettings, function: Callable[..., Any], /, **arguments: Any) -> Any:
    """Run one trial of the experiment's function with its connections traced, and return its value.

    For an `async def` function the value is an awaitable, which is traced when it is awaited.
    """
    connections = _connections_of_experiment(guard, function, arguments)
    with _tracing(guard, connections):
        result = function(**arguments)
    if inspect.isawaitable(result):
        return _await_traced(guard, connections, result)
    return result


async def _await_traced(
    guard: _GuardSettings, connections: list[_WatchedConnection], result: Awaitable[Any]
) -> Any:
    """Finish the trial of an `async def` experiment, whose body runs only when it is awaited."""
    with _tracing(guard, connections):
        return await result


def _connections_of_experiment(
    guard: _GuardSettings, function: Callable[..., Any], arguments: dict[str, Any]
) -> list[_WatchedConnection]:
    """Return the experiment's connections. Its first trial finds them, and the rest reuse them."""
    if guard.token not in _connections_by_token:
        _connections_by_token.clear()  # forget the previous experiment
        roots = [function, *arguments.values()]
        _connections_by_token[guard.token] = _find_connections(guard, roots)
    return _connections_by_token[guard.token]


def _find_connections(guard: _GuardSettings, roots: list[Any]) -> list[_WatchedConnection]:
    """Find the open connections that these values hold, or reach through globals or caches.

    A fingerprint walks through all of those as it digests them, and lists the connections that it
    meets in `connections`. Only that list is wanted here, so the digests are dropped.
    """

    def is_project(module: str) -> bool:
        """Say whether a module is the project's, by the claim's process or by its file here."""
        return module in guard.project_modules or is_project_module(module)

    fingerprint = Fingerprint(is_project, exact=False)  # skips what it can't read
    fingerprint.digest_value(roots)
    fingerprint.digest_reached_globals()
    _walk_into_caches(fingerprint)
    return _labelled_connections(fingerprint)


def _walk_into_caches(fingerprint: Fingerprint) -> None:
    """Make a fingerprint visit the entries of the `functools` caches that it has met.

    This finds a connection that only a cache holds, as with `@cache def connect(): ...`.
    """
    with suppress(CannotIdentify):  # a cache can't be read
        for entry in cache_entries(list(fingerprint.caches.values())):
            # A connection is labelled by the global that holds it. The entry has no such name, so
            # it is given one such as "connect()", with an empty module.
            module_and_name = ("", f"{entry.cache_name}()")
            fingerprint.digest_global(module_and_name, entry)


def _labelled_connections(fingerprint: Fingerprint) -> list[_WatchedConnection]:
    """Return the connections that a fingerprint has met, each with a label for messages.

    The label names the global whose value is the connection, as "db.CONNECTION" does. Failing that,
    it names the global within which the connection was met. For an argument it is empty.
    """
    global_names = {id(value): name for name, value in fingerprint.global_values.items()}
    watched = []
    for connection, enclosing_global in fingerprint.connections.values():
        holder = global_names.get(id(connection)) or enclosing_global
        label = _dotted_name(holder) if holder else ""
        watched.append(_WatchedConnection(connection, label))
    return watched


def _dotted_name(module_and_name: tuple[str, ...]) -> str:
    """Join ("db", "CONNECTION") into "db.CONNECTION". An empty module is left out."""
    return ".".join(part for part in module_and_name if part)


@contextmanager
def _tracing(guard: _GuardSettings, connections: list[_WatchedConnection]) -> Iterator[None]:
    """Trace the statements that run in this block, and then raise if they show state.

    The tables that they have touched are added to each connection's `read` and `written`, and other
    processes are told of the written ones. A connection that can't be traced is skipped.
    """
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
        _flag_written_tables(guard, watched)
        _refuse_state(guard, watched)


def _set_trace(connection: sqlite3.Connection, note: Callable[[str], None] | None) -> bool:
    """Have `note` called with each statement of a connection, and return whether that worked.

    It fails for a connection that is closed, or that belongs to another thread.
    """
    try:
        connection.set_trace_callback(note)
    except sqlite3.Error:
        return False
    return True


def _note_tables(watched: _WatchedConnection, trace: _Trace) -> None:
    """Add to `watched` the tables that the trial's queries have read, and those that it wrote."""
    if not trace.statements:
        return
    tables = _tables_by_page(watched.connection)
    for shape, statement in trace.statements.items():
        effects = _explain(watched.connection, statement)
        if effects.returns_rows:  # an UPDATE reads too, but tells the trial nothing
            watched.read |= {tables[page] for page in effects.read if page in tables}
        if not trace.was_rolled_back(shape):
            watched.written |= {tables[page] for page in effects.written if page in tables}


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


def _tables_by_page(connection: sqlite3.Connection) -> dict[_Page, _DatabaseTable]:
    """Return the table behind each page that `EXPLAIN` may name, in all attached databases."""
    tables = {}
    for database_number, database_name, file in _rows(connection, "PRAGMA database_list"):
        real_file = os.path.realpath(file) if file else ""
        listing = f'SELECT rootpage, tbl_name FROM "{database_name}".sqlite_master'
        for page_number, table_name in _rows(connection, listing):
            tables[_Page(database_number, page_number)] = _DatabaseTable(real_file, table_name)
    return tables


def _rows(connection: sqlite3.Connection, statement: str) -> list[Any]:
    """Run a query, and return plain rows whatever the connection's settings, or none on error."""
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


def _flag_written_tables(guard: _GuardSettings, watched: _WatchedConnection) -> None:
    """Tell the other processes which tables are written here, by an empty file for each."""
    for table in watched.written:
        if table.file:  # No other process can read a database in memory.
            with suppress(OSError):
                _written_flag(guard, table).touch()


def _refuse_state(guard: _GuardSettings, watched: _WatchedConnection) -> None:
    """Raise if the trials have read a table that they, or another process's trials, write to.

    A database in `claims_data` is exempt. By listing it, the author says that the rows which a
    trial reads depend on no other trial.
    """
    for table in sorted(watched.read):
        is_written = table in watched.written or _written_flag(guard, table).exists()
        if is_written and not _is_in_claims_data(guard, table):
            raise StateError(_state_message(guard, watched, table))


def _written_flag(guard: _GuardSettings, table: _DatabaseTable) -> Path:
    """Return the path of the empty file that tells other processes that a table is written to."""
    return Path(guard.flag_folder, f"{sha(table)}.table")


def _is_in_claims_data(guard: _GuardSettings, table: _DatabaseTable) -> bool:
    """Say whether the author has listed the table's database in `claims_data`."""
    if not table.file:
        return False
    return any(
        Path(table.file).is_relative_to(os.path.realpath(path)) for path in guard.claims_data
    )


def _state_message(
    guard: _GuardSettings, watched: _WatchedConnection, table: _DatabaseTable
) -> str:
    connection = (
        f"the connection {watched.label}" if watched.label else "the connection it is given"
    )
    database = os.path.basename(table.file) or "a database in memory"
    message = (
        f"State carries over in a SQLite database: {guard.experiment_text} reads the table "
        f"{table.name} through {connection}, to {database}, and trials also write to that table. "
        "One trial can then see another's rows. Return the result without reading it back, or "
        'connect inside the experiment, to a file in FOLDER or to ":memory:".'
    )
    if table.file:
        message += (
            " If the rows that it reads depend on neither another seed nor the other side, add "
            f"{os.path.relpath(table.file)} to claims_data."
        )
    return message
