"""Finds the variables that a function reads, and takes a snapshot of the value of each.

A variable here is anything that an experiment reads by reference, and that its author can therefore
change after `trial`: a global, a variable of a closure, or the defaults of a function.
"""

import builtins
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

from pytest_claims.trials.changes.change import Change
from pytest_claims.trials.changes.container_uses import DEFAULTS
from pytest_claims.trials.changes.differences import Differences, Route, find_differences
from pytest_claims.trials.changes.shallow_copies import is_project_function, name_of_key
from pytest_claims.trials.changes.value_snapshot import (
    THOROUGH,
    CopyLimits,
    ValueSnapshot,
)
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import (
    is_patch,
    module_attributes_named,
    modules_used,
    names_used,
)

UNSET = object()  # stands for the value of a variable that has none


class VariableId(NamedTuple):
    """Tells one variable from all others."""

    owner_id: int  # the id of the namespace, the cell or the function that has the variable
    name: str


class Variable(NamedTuple):
    """A place that holds a value which an experiment reads."""

    identity: VariableId
    label: str  # how a message names it
    get: Callable[[], Any]  # returns its present value, or UNSET

    @classmethod
    def in_namespace(cls, namespace: Mapping[str, Any], name: str) -> "Variable":
        """Make the variable that is the global `name` of the module with this namespace."""
        label = f"{namespace.get('__name__')}.{name}"
        return cls(VariableId(id(namespace), name), label, partial(namespace.get, name, UNSET))

    @classmethod
    def of_object(cls, value: Any, label: str) -> "Variable":
        """Make a variable that always has this object, so that only its content can change."""
        return cls(VariableId(id(value), name=""), label, lambda: value)

    def change_at(self, route: Route) -> Change:
        """Make the `Change` for a difference at the end of a route into this variable.

        A message names only the first string key or attribute on the route. So a change of
        `LAYERS[0]["inner"].rate` is shown as "models.LAYERS (at 'inner')".
        """
        names = [name for name in map(name_of_key, route) if isinstance(name, str)]
        return Change(self.label, place=names[0] if names else None)


class VariableSnapshot:
    """One variable, and in `value_then` a copy of what it held when `trial` was called.

    The `limits` say how much of a large value is copied: much for THOROUGH, and little for QUICK.
    """

    def __init__(
        self, variable: Variable, is_project: Callable[[str], bool], limits: CopyLimits = THOROUGH
    ) -> None:
        self.variable = variable
        self.value_then = ValueSnapshot(variable.get(), is_project, limits)


class VariableComparison:
    """Compares what one variable held with what it holds later, and remembers each answer."""

    def __init__(self, earlier: VariableSnapshot, later: VariableSnapshot | None = None) -> None:
        """Without `later`, the variable is compared with its present value."""
        self._earlier = earlier
        self._later = later
        self._differences_by_ignored_caches: dict[frozenset[str], Differences] = {}

    def differences(self, ignored_caches: frozenset[str]) -> Differences:
        """Return how the variable differs, apart from the filling of a cache that was empty.

        `ignored_caches` are the names of the variables and attributes that count as caches.
        """
        if ignored_caches not in self._differences_by_ignored_caches:
            self._differences_by_ignored_caches[ignored_caches] = self._compare(ignored_caches)
        return self._differences_by_ignored_caches[ignored_caches]

    def _compare(self, ignored_caches: frozenset[str]) -> Differences:
        """Work out the differences. If the whole variable was an empty cache, there are none."""
        variable, then = self._earlier.variable, self._earlier.value_then
        was_empty_cache = variable.identity.name in ignored_caches and then.was_empty(then.value)
        if was_empty_cache:
            return Differences(changed_at=None, additions=[])
        if self._later is None:
            later = then.snapshot_with_same_limits(variable.get())
        else:
            later = self._later.value_then
        return find_differences(then, later, ignored_caches)


class GlobalsFinder:
    """Finds the globals that the project's functions read. It reads each function only once.

    Attributes
    ----------
    functions
        The functions that have been read so far.
    """

    def __init__(self, is_project: Callable[[str], bool], *, may_import: bool) -> None:
        """With `may_import`, a module that a function's body would import is imported now."""
        self.functions: set[FunctionType] = set()
        self._is_project = is_project
        self._may_import = may_import

    def globals_of_unread_functions(self, code: list[Any]) -> list[Variable]:
        """List the globals that the project's functions in `code` use.

        Each function is added to `self.functions`, and is skipped if it was already there.
        """
        variables: list[Variable] = []
        for function in code:
            if is_project_function(function, self._is_project) and function not in self.functions:
                self.functions.add(function)
                variables += _own_globals(function)
                variables += self._globals_of_used_modules(function)
        return variables

    def _globals_of_used_modules(self, function: FunctionType) -> Iterator[Variable]:
        """Yield the globals that a function names in other modules, such as `config.RATE`.

        Of a library's globals, only patches and plain settings count.
        """
        for module in modules_used(function, may_import=self._may_import):
            is_project_module = self._is_project(module.__name__)
            for name, value in module_attributes_named(module, function).items():
                if is_project_module or is_patch(value, self._is_project) or _is_setting(value):
                    yield Variable.in_namespace(vars(module), name)


def variables_within(
    function_or_class: Any, is_project: Callable[[str], bool]
) -> Iterator[Variable]:
    """Yield what can change within a function or a class that `trial` is given.

    For the project's function, that is its closure and its defaults. A class or any other callable
    counts as one variable. The global that names the function is not watched: after `trial(train)`,
    assigning to `train` does not affect the experiment, which holds the function itself.
    """
    name = getattr(function_or_class, "__qualname__", type(function_or_class).__name__)
    if is_project_function(function_or_class, is_project):
        yield from _closure_variables(function_or_class)
        yield _defaults_as_variable(function_or_class, name)
    else:
        yield Variable.of_object(function_or_class, label=name)


def _defaults_as_variable(function: FunctionType, name: str) -> Variable:
    """Make one variable of all the default values of the function with this name."""
    identity = VariableId(id(function), DEFAULTS)
    return Variable(identity, label=f"a default of {name}", get=partial(defaults_of, function))


def _closure_variables(function: FunctionType) -> Iterator[Variable]:
    """Yield a variable for each name that a function closes over."""
    cells = function.__closure__ or ()
    for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
        yield Variable(VariableId(id(cell), name), label=name, get=partial(_value_in_cell, cell))


def defaults_of(function: FunctionType) -> list[Any]:
    """List the default values of all of a function's parameters."""
    positional = function.__defaults__ or ()
    keyword_only = function.__kwdefaults__ or {}
    return [*positional, *keyword_only.values()]


def _own_globals(function: FunctionType) -> Iterator[Variable]:
    """Yield the globals that a function names in its own module."""
    for name in names_used(function.__code__).globals_read:
        if name in function.__globals__:
            yield Variable.in_namespace(function.__globals__, name)


def undefined_names(function: FunctionType) -> list[str]:
    """List the globals that a function names and that its module has not defined yet."""
    return [
        name
        for name in names_used(function.__code__).globals_read
        if name not in function.__globals__ and not hasattr(builtins, name)
    ]


def _is_setting(value: Any) -> bool:
    """Say whether a library's global looks like a setting: a number, a string or a bool.

    None does not count, since that is mostly a cache that the library fills when it is used.
    """
    return type(value) in ATOMIC_TYPES and value is not None


def _value_in_cell(cell: CellType) -> Any:
    """Return the value of a closure's variable, or UNSET if it has not been assigned."""
    try:
        return cell.cell_contents
    except ValueError:
        return UNSET
