"""Finding what a function refers to by name."""

import dis
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.project import is_project_file

# A module's name, and a dotted name within it.
GlobalName = tuple[str, str]


class NamesUsed(NamedTuple):
    """The names in a function's bytecode, and in that of the functions nested in it."""

    globals_read: list[str]
    imported: list[str]
    every: list[str]
    strings: set[str]  # its constants
    filled: set[str]  # what it both reads and assigns, as a function that fills a cache does


def look_up_global(place: GlobalName) -> Any:
    """What stands at this place now, or None."""
    value = sys.modules.get(place[0])
    for name in place[1].split("."):
        value = getattr(value, name, None)
    return value


def importable_name(value: Any) -> GlobalName | None:
    """Where a function or class can be imported from."""
    module = getattr(value, "__module__", None)
    for name in (getattr(value, "__qualname__", None), getattr(value, "__name__", None)):
        if (
            isinstance(module, str)
            and isinstance(name, str)
            and look_up_global((module, name)) is value
        ):
            return module, name
    return None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def names_used(code: CodeType) -> NamesUsed:
    steps = [step for part in _nested(code) for step in dis.get_instructions(part)]

    def names(*operations: str) -> list[str]:
        return sorted({step.argval for step in steps if step.opname in operations})

    every = sorted({name for part in _nested(code) for name in part.co_names})
    strings = {value for part in _nested(code) for value in _constants(part) if type(value) is str}
    read = names("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_DEREF")
    assigned = names("STORE_GLOBAL", "STORE_ATTR")
    assigned += [name for name in names("STORE_DEREF") if name in code.co_freevars]
    filled = set() if code.co_name == "__init__" else set(read) & set(assigned)
    return NamesUsed(
        names("LOAD_GLOBAL", "LOAD_NAME"), names("IMPORT_NAME"), every, strings, filled
    )


def _constants(code: CodeType) -> Iterator[object]:
    for constant in code.co_consts:
        if isinstance(constant, tuple | frozenset):
            yield from constant
        else:
            yield constant


def closure_of(function: FunctionType) -> dict[str, Any]:
    """Gives the values of the variables that a function closes over, by name."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def modules_used(function: FunctionType, may_import: bool) -> list[ModuleType]:
    """Lists the modules that a function names or imports, and the submodules that it names."""
    used = names_used(function.__code__)
    known = function.__globals__
    held = [known[name] for name in used.globals_read if name in known]
    held += closure_of(function).values()
    modules = [value for value in held if isinstance(value, ModuleType)]
    if may_import:
        modules += import_early(used.imported, known.get("__package__"))
    modules += [sys.modules[name] for name in used.imported if sys.modules.get(name)]
    for holder in modules:  # grows as submodules turn up
        for name in vars(holder).keys() & used.every:
            member = vars(holder)[name]
            if isinstance(member, ModuleType) and member not in modules:
                modules.append(member)
    return modules


def is_written(name: str, member: Any) -> bool:
    """Whether a class's author wrote this member, as opposed to Python's machinery."""
    # From Python 3.14, annotations are compiled into a function that closes over the class.
    if isinstance(member, FunctionType) and not name.startswith("__annotate"):
        # What it wraps may have no code of its own, as a ufunc has none.
        code = getattr(inspect.unwrap(member), "__code__", member.__code__)
        return not code.co_filename.startswith("<")
    machinery = name == "_abc_impl" or (name.startswith("_") and name.endswith("_"))
    return not machinery and not isinstance(member, MemberDescriptorType)


def import_early(names: list[str], package: str | None) -> list[ModuleType]:
    """The project's modules among those that a function imports as it runs.

    Importing them now gives the function the same context before and after its first call.
    """
    modules = []
    for name in [*names, *(f"{package}.{n}".rstrip(".") for n in names if package)]:
        with suppress(Exception):  # the experiment will meet the same error, and report it
            top = importlib.util.find_spec(name.partition(".")[0])
            if top and is_project_file(
                top.origin or next(iter(top.submodule_search_locations or ""))
            ):
                modules.append(importlib.import_module(name))
    return modules


look_up = look_up_global  # BRIDGE
home_of = importable_name  # BRIDGE
