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

from pytest_claims.trials.cache.project import is_project_file

# A module's name, and a dotted name within it.
Place = tuple[str, str]


class NamesUsed(NamedTuple):
    """The names in a function's bytecode, and in that of the functions nested in it."""

    globals_read: list[str]
    imported: list[str]
    every: list[str]


def look_up(place: Place) -> Any:
    """What stands at this place now, or None."""
    value = sys.modules.get(place[0])
    for name in place[1].split("."):
        value = getattr(value, name, None)
    return value


def home_of(value: Any) -> Place | None:
    """Where a function or class can be imported from."""
    module = getattr(value, "__module__", None)
    for name in (getattr(value, "__qualname__", None), getattr(value, "__name__", None)):
        if isinstance(module, str) and isinstance(name, str) and look_up((module, name)) is value:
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
    return NamesUsed(names("LOAD_GLOBAL", "LOAD_NAME"), names("IMPORT_NAME"), every)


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
