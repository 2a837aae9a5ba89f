"""Finds all that an experiment's code leads to, and copies the variables among that.

The search starts at the functions and classes that `trial` is given. It goes on to the variables
that they read, to any functions within those variables, and so on. What it finds is the
experiment's *reach*.
"""

import os
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

from pytest_claims.trials.changes.additions import SideUses
from pytest_claims.trials.changes.container_uses import container_uses_in
from pytest_claims.trials.changes.takers import SnapshotTaker
from pytest_claims.trials.changes.value_snapshot import CopyLimits, ValueSnapshot
from pytest_claims.trials.changes.variables import (
    UNSET,
    GlobalsFinder,
    Variable,
    VariableId,
    VariableSnapshot,
    defaults_of,
    variables_within,
)
from pytest_claims.trials.fingerprints.names import names_used

# These limits are judgements, which keep `trial` quick on a data set.
_ARGUMENT_LIMITS = CopyLimits(per_object=1000, total=5000)
_MAX_PATHS_PER_VARIABLE = 200
_MAX_PATH_LENGTH = 260  # that of Windows


class Reach:
    """The functions, variables, paths and strings that one call of `trial` leads to.

    Attributes
    ----------
    variables
        A snapshot of each variable.
    functions
        The project's functions.
    given_paths
        The `Path` objects among the arguments and their defaults.
    """

    def __init__(self, fn_and_arguments: list[Any], taker: SnapshotTaker) -> None:
        # The arguments are only searched, since the experiment has its own copies of them.
        call = ValueSnapshot(
            fn_and_arguments, taker.is_project, _ARGUMENT_LIMITS, copies_code=False
        )
        finder = GlobalsFinder(taker.is_project, may_import=taker.may_import)
        self.variables = _snapshot_reached_variables(call.code, finder, taker)
        self.functions = finder.functions
        self.given_paths = [*call.paths, *_paths_among_defaults(call.code)]
        self._argument_strings = set(call.strings())

    @cached_property
    def side_uses(self) -> SideUses:
        """How the experiment uses keys and containers. This is slow, since it parses the source."""
        return SideUses(container_uses_in(self.functions), self._argument_strings)

    def named_files(self) -> list[str | Path]:
        """List the existing files that a string argument names, or a `Path` in a variable."""
        names: list[str | Path] = []
        names += [text for text in self._argument_strings if _may_name_a_file(text)]
        for snapshot in self.variables.values():
            names += snapshot.then.paths[:_MAX_PATHS_PER_VARIABLE]
        return [name for name in names if os.path.isfile(name)]

    def mentions_environment_variable(self, name: str) -> bool:
        """Say whether the experiment's strings include this name, or a prefix such as "APP_"."""
        strings = self._all_strings()
        prefixes = tuple(text for text in strings if text.isupper() and text.endswith("_"))
        return name in strings or name.startswith(prefixes)

    def _all_strings(self) -> set[str]:
        """Collect the strings in the experiment's arguments, its code and its variables."""
        strings = set(self._argument_strings)
        for function in self.functions:
            strings.update(names_used(function.__code__).strings)
        for snapshot in self.variables.values():
            strings.update(snapshot.then.strings())
        return strings


def _snapshot_reached_variables(
    code: list[Any], finder: GlobalsFinder, taker: SnapshotTaker
) -> dict[VariableId, VariableSnapshot]:
    """Take a snapshot of each variable that these functions and classes lead to."""
    waiting: list[Variable] = []
    for function_or_class in code:
        waiting += variables_within(function_or_class, taker.is_project)
    waiting += finder.new_globals_in(code)

    snapshots = {}
    while waiting:
        variable = waiting.pop()
        if variable.identity not in snapshots and variable.get() is not UNSET:
            snapshot = taker.of_variable(variable)
            snapshots[variable.identity] = snapshot
            waiting += finder.new_globals_in(snapshot.then.code)  # it may hold further functions
    return snapshots


def _paths_among_defaults(code: list[Any]) -> list[Path]:
    """List the `Path` objects that are default values of the functions in `code`."""
    paths = []
    for function in code:
        if type(function) is FunctionType:
            paths += [value for value in defaults_of(function) if isinstance(value, Path)]
    return paths


def _may_name_a_file(text: str) -> bool:
    return len(text) < _MAX_PATH_LENGTH and "." in text and text.isprintable()
