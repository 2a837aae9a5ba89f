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
        in_arguments = ValueSnapshot(
            fn_and_arguments, taker.is_project, _ARGUMENT_LIMITS, copies_code=False
        )
        finder = GlobalsFinder(taker.is_project, may_import=taker.may_import)
        given_code = in_arguments.functions_and_classes
        self.variables = _snapshot_reached_variables(given_code, finder, taker)
        self.functions = finder.functions  # all that the finder has read in the search above
        self.given_paths = [*in_arguments.paths, *_paths_among_defaults(given_code)]
        self._argument_strings = set(in_arguments.strings())

    @cached_property
    def key_and_container_uses(self) -> SideUses:
        """How the experiment uses keys and containers. This is slow, since it parses the source."""
        return SideUses(container_uses_in(self.functions), self._argument_strings)

    def containers_filled_on_first_use(self) -> set[str]:
        """Name each container that the code fills as in `if not WORDS: WORDS.extend(...)`."""
        return self.key_and_container_uses.uses.lazily_filled_holders

    def named_files(self) -> list[str | Path]:
        """List the existing files that the experiment names by a string or in a variable.

        The string must be among the arguments, as in `trial(train, data="a.csv")`. In a variable
        only a `Path` counts, as in `DATA = Path("a.csv")`.
        """
        names: list[str | Path] = []
        names += [text for text in self._argument_strings if _may_name_a_file(text)]
        for snapshot in self.variables.values():
            names += snapshot.value_then.paths[:_MAX_PATHS_PER_VARIABLE]
        return [name for name in names if os.path.isfile(name)]

    def mentions_environment_variable(self, name: str) -> bool:
        """Say whether one of the experiment's strings may refer to this environment variable.

        For APP_RATE, that is the string "APP_RATE" itself, or the prefix "APP_".
        """
        strings = self._all_strings()
        prefixes = tuple(text for text in strings if text.isupper() and text.endswith("_"))
        return name in strings or name.startswith(prefixes)

    def _all_strings(self) -> set[str]:
        """Collect the strings in the experiment's arguments, its code and its variables."""
        strings = set(self._argument_strings)
        for function in self.functions:
            strings.update(names_used(function.__code__).strings)
        for snapshot in self.variables.values():
            strings.update(snapshot.value_then.strings())
        return strings


def _snapshot_reached_variables(
    code: list[Any], finder: GlobalsFinder, taker: SnapshotTaker
) -> dict[VariableId, VariableSnapshot]:
    """Take a snapshot of each variable that the functions and classes in `code` lead to.

    The search starts with their closures, defaults and globals. If a variable holds a further
    function, the globals of that function are searched too.
    """
    waiting: list[Variable] = []
    for function_or_class in code:
        waiting += variables_within(function_or_class, taker.is_project)
    waiting += finder.globals_of_unread_functions(code)

    snapshots = {}
    while waiting:
        variable = waiting.pop()
        if variable.identity not in snapshots and variable.get() is not UNSET:
            snapshot = taker.of_variable(variable)
            snapshots[variable.identity] = snapshot
            code_in_value = snapshot.value_then.functions_and_classes
            waiting += finder.globals_of_unread_functions(code_in_value)
    return snapshots


def _paths_among_defaults(code: list[Any]) -> list[Path]:
    """List the `Path` objects that are default values of the functions in `code`."""
    paths = []
    for function in code:
        if type(function) is FunctionType:
            paths += [value for value in defaults_of(function) if isinstance(value, Path)]
    return paths


def _may_name_a_file(text: str) -> bool:
    """Say whether a string looks like a file's name with a suffix, such as "data/a.csv"."""
    return len(text) < _MAX_PATH_LENGTH and "." in text and text.isprintable()
