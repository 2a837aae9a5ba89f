"""Finds the variables that a function reads, and watches each of them for a change."""

import builtins
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.changes.held_values import QUICK, THOROUGH, HeldValue, Limits, is_empty
from pytest_claims.trials.fingerprints.fingerprint import ATOMIC_TYPES, is_patch
from pytest_claims.trials.fingerprints.names import modules_used, names_used

UNSET = object()


class Variable(NamedTuple):
    """Something that an experiment reads by reference, and that its author can therefore change."""

    identity: tuple[int, str]  # the id of what holds it, and its name there
    label: str  # how a message names it
    get: Callable[[], Any]  # gives UNSET if it has no value

    @classmethod
    def in_namespace(cls, namespace: Mapping[str, Any], name: str) -> "Variable":
        label = f"{namespace.get('__name__')}.{name}"
        return cls((id(namespace), name), label, partial(namespace.get, name, UNSET))

    @classmethod
    def of_object(cls, value: Any, label: str) -> "Variable":
        """Makes a variable that always has this object, so that only its content can change."""
        return cls((id(value), ""), label, lambda: value)


class Watch:
    """One variable, and what it held when `trial` was called."""

    def __init__(
        self, variable: Variable, is_project: Callable[[str], bool], limits: Limits = THOROUGH
    ) -> None:
        self.variable = variable
        self.then = HeldValue(variable.get(), is_project, limits)

    def now(self) -> HeldValue:
        return self.then.again(self.variable.get())

    def is_changed_in(self, later: HeldValue, filled: Collection[str]) -> bool:
        """`filled` names what the experiment fills itself when it finds it empty."""
        then = self.then
        is_cache = self.variable.identity[1] in filled and is_empty(then.value, then)
        return not is_cache and then.is_changed_in(later, filled)


class SharedWatches:
    """Lets the hundreds of trials of one stretch share a thorough copy of a large variable.

    A quick copy is made for each, and a new thorough one only if that differs from the last. A
    change that the quick copy misses is still found, in the first trial's copy, when the stretch
    ends.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], tuple[HeldValue, Watch]] = {}

    def watch(self, variable: Variable, is_project: Callable[[str], bool]) -> Watch:
        quick = HeldValue(variable.get(), is_project, QUICK)
        latest = self._latest.get(variable.identity)
        if latest is None or not latest[0].is_same_as(quick):
            latest = quick, Watch(variable, is_project)
            self._latest[variable.identity] = latest
        return latest[1]


def variables_of_argument(code: Any, is_project: Callable[[str], bool]) -> Iterator[Variable]:
    """Yields what can change in a function or a class that `trial` is given.

    Its own name is not among that: the experiment keeps the object, whatever gets the name later.
    """
    name = getattr(code, "__qualname__", type(code).__name__)
    if not (type(code) is FunctionType and is_project(str(code.__globals__.get("__name__")))):
        yield Variable.of_object(code, name)
        return
    for free_name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
        yield Variable((id(cell), free_name), free_name, partial(_contents, cell))
    yield Variable((id(code), "defaults"), f"a default of {name}", partial(defaults_of, code))


def defaults_of(function: FunctionType) -> list[Any]:
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def globals_read(
    function: FunctionType, is_project: Callable[[str], bool], may_import: bool
) -> Iterator[Variable]:
    """Yields the globals that a function of the project names."""
    used = names_used(function.__code__)
    for name in used.globals_read:
        if name in function.__globals__:
            yield Variable.in_namespace(function.__globals__, name)
    for module in modules_used(function, may_import):
        is_ours = is_project(module.__name__)
        for name in vars(module).keys() & used.every:
            member = vars(module)[name]
            if isinstance(member, ModuleType):
                continue
            if is_ours or is_patch(member, is_project) or _is_setting(member):
                yield Variable.in_namespace(vars(module), name)


def undefined_names(function: FunctionType) -> list[str]:
    """Lists the globals that a function names and that its module has not defined yet."""
    names = names_used(function.__code__).globals_read
    return [n for n in names if n not in function.__globals__ and not hasattr(builtins, n)]


def _is_setting(member: Any) -> bool:
    """A library's None is left out, since that is mostly a cache that it fills when it is used."""
    return type(member) in ATOMIC_TYPES and member is not None


def _contents(cell: CellType) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return UNSET
