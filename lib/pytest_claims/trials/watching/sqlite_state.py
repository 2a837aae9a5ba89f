"""Refuses trials that pass results to each other through an open connection to SQLite.

A connection that was made before the trials, as at import, opens no file while they run, so the
watcher of files sees nothing. The repeat agrees too, since the rows outlive every process. So the
statements of each trial are traced, and `sqlite_tables` says which tables they touch. A table that
trials both write to and read from is state. To read one and log to another is sound.

The experiment's function is wrapped for this, and only if its key has met such a connection. The
wrapper travels to whichever process runs the trials, and finds that process's own connections.
"""

import inspect
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import StateError
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.warm_caches import entries_of
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint, find_all_reached_by
from pytest_claims.trials.fingerprints.project import CannotIdentify, is_project_module
from pytest_claims.trials.watching.sqlite_tables import DatabaseTable, Trace, set_trace

__tracebackhide__ = True


@dataclass(eq=False)
class _WatchedConnection:
    """A connection in the process of the trials, and the tables that they have touched so far."""

    connection: sqlite3.Connection
    label: str  # the name of the global that holds it; empty for an argument
    read: set[DatabaseTable] = field(default_factory=set)
    written: set[DatabaseTable] = field(default_factory=set)


@dataclass(frozen=True)
class _Guard:
    """What the wrapper of an experiment's function has to know, in whichever process it runs."""

    experiment_text: str  # for messages
    token: str  # random for each check; tells a process when to look for connections anew
    project_modules: frozenset[str]  # the modules that the claim's process counts as the project's
    claims_data: tuple[str, ...]  # the paths that the author has listed in this setting
    marker_folder: str  # where the run's processes mark the tables that they write to


# The connections of the experiment that ran last in this process, by its token. Finding them is
# slow, so it is done for the first trial only.
_connections_by_token: dict[str, list[_WatchedConnection]] = {}


def guarded(
    keyed: KeyedExperiment,
    is_project: Callable[[str], bool],
    claims_data: tuple[str, ...],
    marker_folder: Path,
) -> KeyedExperiment:
    """Return the experiment with its function wrapped, so that state in SQLite raises StateError.

    `is_project` says whether a module is the project's. Databases within the `claims_data` paths
    are exempt. `marker_folder` must be one that all the run's processes can see.
    """
    experiment = keyed.experiment
    # The wrapper is sent to other processes, so it gets the answers of `is_project` as plain names.
    modules = ["__main__", *keyed.reached_modules]  # a script's or notebook's code is in `__main__`
    project_modules = frozenset(module for module in modules if is_project(module))
    guard = _Guard(
        experiment_text=experiment.text,
        token=os.urandom(8).hex(),
        project_modules=project_modules,
        claims_data=claims_data,
        marker_folder=str(marker_folder),
    )
    wrapped = partial(_call_traced, guard, experiment.fn)
    return replace(keyed, experiment=replace(experiment, fn=wrapped))


def _call_traced(guard: _Guard, function: Callable[..., Any], /, **arguments: Any) -> Any:
    """Run one trial of the experiment's function with its connections traced, and return its value.

    Calling an `async def` function runs none of its body, and only gives an awaitable. That is
    wrapped in turn, so that the body is traced when it is awaited.
    """
    connections = _connections_of_experiment(guard, function, arguments)
    with _tracing(guard, connections):
        result = function(**arguments)
    if inspect.isawaitable(result):
        return _await_traced(guard, connections, result)
    return result


async def _await_traced(
    guard: _Guard, connections: list[_WatchedConnection], result: Awaitable[Any]
) -> Any:
    """Finish the trial of an `async def` experiment, whose body runs only when it is awaited."""
    with _tracing(guard, connections):
        return await result


def _connections_of_experiment(
    guard: _Guard, function: Callable[..., Any], arguments: dict[str, Any]
) -> list[_WatchedConnection]:
    """Return the experiment's connections. Its first trial finds them, and the rest reuse them."""
    if guard.token not in _connections_by_token:
        _connections_by_token.clear()  # forget the previous experiment
        roots = [function, *arguments.values()]
        _connections_by_token[guard.token] = _find_connections(guard, roots)
    return _connections_by_token[guard.token]


def _find_connections(guard: _Guard, roots: list[Any]) -> list[_WatchedConnection]:
    """Find the open connections that these values hold, or reach through globals or caches."""

    def is_project(module: str) -> bool:
        """Say whether the claim's process, or else this one, counts a module as the project's."""
        return module in guard.project_modules or is_project_module(module)

    fingerprint = find_all_reached_by([roots], is_project)
    _explore_caches(fingerprint)
    return _labelled_connections(fingerprint)


def _explore_caches(fingerprint: Fingerprint) -> None:
    """Make a fingerprint visit the entries of the `functools` caches that it has met.

    This finds a connection that only a cache holds, as with `@cache def connect(): ...`.
    """
    with suppress(CannotIdentify):  # a cache can't be read
        for cache in list(fingerprint.found.caches.values()):
            for entry in entries_of(cache):
                # The entry poses as a global named "connect()", so that messages can name it.
                no_module = ""
                global_name = (no_module, f"{entry.cache_name}()")
                # The digest is not needed. Computing it notes each connection on the way.
                fingerprint.digest_global(global_name, entry)


def _labelled_connections(fingerprint: Fingerprint) -> list[_WatchedConnection]:
    """Return the connections that a fingerprint has met, each with a label for messages.

    - A connection that is itself a global gets that global's name, such as "db.CONNECTION".
    - A connection inside a global, as in `db.STORE.connection`, gets the name "db.STORE".
    - A connection that only the experiment's arguments hold gets an empty label.
    """
    global_name_by_id = {id(value): name for name, value in fingerprint.global_values.items()}
    watched = []
    for found in fingerprint.found.connections.values():
        own_name = global_name_by_id.get(id(found.connection))
        name = own_name or found.within_global
        label = _dotted_name(name) if name else ""
        watched.append(_WatchedConnection(found.connection, label))
    return watched


def _dotted_name(module_and_name: tuple[str, ...]) -> str:
    """Join ("db", "CONNECTION") into "db.CONNECTION". An empty module is left out."""
    return ".".join(part for part in module_and_name if part)


@contextmanager
def _tracing(guard: _Guard, connections: list[_WatchedConnection]) -> Iterator[None]:
    """Trace the statements that run in this block, and then raise StateError if they show state."""
    traces = _start_traces(connections)
    try:
        yield
    finally:
        for watched in traces:
            set_trace(watched.connection, None)
    for watched, trace in traces.items():
        _add_touched_tables(watched, trace)
        _mark_written_tables(guard, watched)
        _refuse_state(guard, watched)


def _add_touched_tables(watched: _WatchedConnection, trace: Trace) -> None:
    """Add the tables that one trial has read and written to those of the earlier trials."""
    touched = trace.tables_touched(watched.connection)
    watched.read |= touched.read
    watched.written |= touched.written


def _start_traces(connections: list[_WatchedConnection]) -> dict[_WatchedConnection, Trace]:
    """Start a trace on each connection. One that can't be traced is left out."""
    traces = {}
    for watched in connections:
        trace = Trace()
        is_traced = set_trace(watched.connection, trace.note)
        if is_traced:
            traces[watched] = trace
    return traces


def _mark_written_tables(guard: _Guard, watched: _WatchedConnection) -> None:
    """Tell the other processes which tables are written here, by an empty file for each."""
    for table in watched.written:
        if table.file:  # No other process can read a database in memory.
            with suppress(OSError):
                _marker_of(guard, table).touch()


def _refuse_state(guard: _Guard, watched: _WatchedConnection) -> None:
    """Raise if the trials have read a table that they, or another process's trials, write to.

    A database in `claims_data` is exempt. By listing it, the author says that the rows which a
    trial reads depend on no other trial.
    """
    for table in sorted(watched.read):
        is_written = table in watched.written or _marker_of(guard, table).exists()
        if is_written and not _is_in_claims_data(guard, table):
            raise StateError(_state_message(guard, watched, table))


def _marker_of(guard: _Guard, table: DatabaseTable) -> Path:
    """Return the path of the empty file that tells other processes that a table is written to."""
    return Path(guard.marker_folder, f"{sha(table)}.table")


def _is_in_claims_data(guard: _Guard, table: DatabaseTable) -> bool:
    """Say whether the author has listed the table's database in `claims_data`."""
    if not table.file:
        return False
    return any(
        Path(table.file).is_relative_to(os.path.realpath(path)) for path in guard.claims_data
    )


def _state_message(guard: _Guard, watched: _WatchedConnection, table: DatabaseTable) -> str:
    """Write the error's message for a table that trials both read and write."""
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
