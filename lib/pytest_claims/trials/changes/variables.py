"""Finds the variables that a function reads, and takes a snapshot of the value of each.

A variable here is anything that an experiment reads by reference, and that its author can therefore
change after `trial`: a global, a variable of a closure, or the defaults of a function.
"""

import builtins
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

from pytest_claims.trials.changes.container_uses import DEFAULTS
from pytest_claims.trials.changes.shallow_copies import is_project_function, name_of_key
from pytest_claims.trials.changes.value_snapshot import (
    QUICK,
    THOROUGH,
    CopyLimits,
    Differences,
    Route,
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

    def label_at(self, route: Route) -> str:
        """Name a place within the variable for a message, as in "models.OPTIONS (at 'lr')".

        `route` has the keys, indices and attributes that lead to the place. Only the first of them
        that is a name is shown.
        """
        names = [name for name in map(name_of_key, route) if isinstance(name, str)]
        return f"{self.label} (at {names[0]!r})" if names else self.label


class VariableSnapshot:
    """One variable, and in `then` a copy of what it held when `trial` was called.

    The `limits` say how much of a large value is copied: much for THOROUGH, and little for QUICK.
    """

    def __init__(
        self, variable: Variable, is_project: Callable[[str], bool], limits: CopyLimits = THOROUGH
    ) -> None:
        self.variable = variable
        self.then = ValueSnapshot(variable.get(), is_project, limits)

    def differences_now(self, cache_names: Collection[str]) -> Differences:
        """Compare what the variable held with its present value. See `differences_in`."""
        now = self.then.snapshot_alike(self.variable.get())
        return self.differences_in(now, cache_names)

    def differences_in(self, later: ValueSnapshot, cache_names: Collection[str]) -> Differences:
        """Compare what the variable held with a later snapshot of its value.

        `cache_names` are the variables and attributes that the experiment fills itself. If such a
        cache was empty, filling it is no change.
        """
        if self.variable.identity.name in cache_names and self.then.was_empty(self.then.value):
            return Differences(changed_at=None, additions=[])
        return self.then.differences_in(later, cache_names)


class SharedVariableSnapshots:
    """Lets hundreds of calls of `trial` share one thorough snapshot of a large variable.

    Each call takes a quick snapshot, and a new thorough one only if that differs from the last. A
    change that the quick snapshot misses is still found when the code that makes those calls ends,
    since the shared snapshot is then compared with the variable.
    """

    def __init__(self) -> None:
        self._latest_quick: dict[VariableId, ValueSnapshot] = {}
        self._latest_thorough: dict[VariableId, VariableSnapshot] = {}

    def snapshot_of(
        self, variable: Variable, is_project: Callable[[str], bool]
    ) -> VariableSnapshot:
        """Return a thorough snapshot of a variable, which is the last one if that still holds."""
        quick = ValueSnapshot(variable.get(), is_project, QUICK)
        latest_quick = self._latest_quick.get(variable.identity)
        if latest_quick is None or not latest_quick.is_same_as(quick):
            self._latest_thorough[variable.identity] = VariableSnapshot(variable, is_project)
            self._latest_quick[variable.identity] = quick
        return self._latest_thorough[variable.identity]


def without_place(label: str) -> str:
    """Return a variable's own label, given one that `Variable.label_at` may have added to."""
    return label.partition(" (at ")[0]


def variables_within(
    function_or_class: Any, is_project: Callable[[str], bool]
) -> Iterator[Variable]:
    """Yield what can change within a function or a class that `trial` is given.

    The global under which it was defined is not yielded. The experiment holds the object itself,
    so it is not affected if that name is given to something else.
    """
    name = getattr(function_or_class, "__qualname__", type(function_or_class).__name__)
    if is_project_function(function_or_class, is_project):
        yield from _closure_variables(function_or_class)
        yield _defaults_as_variable(function_or_class, name)
    else:  # a class or any other callable is one variable, whose content may change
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


def globals_read_by(
    function: FunctionType, is_project: Callable[[str], bool], *, may_import: bool
) -> Iterator[Variable]:
    """Yield the globals that a function names, in its own module and in those that it uses.

    `config.RATE` is a global of a module that the function uses. Of a library's globals, only
    patches and plain settings count. With `may_import`, the project's modules that the function
    would import as it runs are imported now, and count too.
    """
    for name in names_used(function.__code__).globals_read:
        if name in function.__globals__:
            yield Variable.in_namespace(function.__globals__, name)
    for module in modules_used(function, may_import=may_import):
        is_project_module = is_project(module.__name__)
        for name, value in module_attributes_named(module, function).items():
            if is_project_module or is_patch(value, is_project) or _is_library_setting(value):
                yield Variable.in_namespace(vars(module), name)


def undefined_names(function: FunctionType) -> list[str]:
    """List the globals that a function names and that its module has not defined yet."""
    return [
        name
        for name in names_used(function.__code__).globals_read
        if name not in function.__globals__ and not hasattr(builtins, name)
    ]


def _is_library_setting(value: Any) -> bool:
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
