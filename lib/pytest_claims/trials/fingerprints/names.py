"""Finds the globals and modules that a function refers to, by reading the names in its bytecode.

Fingerprints and snapshots use this to learn what an experiment reads without running it. Bytecode
does not say whose attribute a name is. So `config.RATE` is found by trying every name in the code
on every module that the code uses, which may find too much, but misses only computed names.

`project_members` does the same for a class: it finds the members that are the project's code.
"""

import dis
import importlib
import importlib.util
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.project import is_project_file

# A module's name, and a dotted name within it, such as ("models", "Net.forward").
GlobalName = tuple[str, str]


class NamesUsed(NamedTuple):
    """The names in a function's bytecode, and in that of the functions nested in it."""

    globals_read: list[str]  # for `config.RATE`, only "config"
    imported: list[str]  # the modules that its import statements name
    all_names: list[str]  # globals, attributes and modules alike: both "config" and "RATE"
    strings: set[str]  # its string constants, which may name environment variables that it reads
    possible_caches: set[str]  # names both read and assigned, as a hand-written cache's is


def look_up_global(name: GlobalName) -> Any:
    """Return the present value of a global, or None if it has none. No module is imported."""
    module, dotted_name = name
    value = sys.modules.get(module)
    for attribute in dotted_name.split("."):
        value = getattr(value, attribute, None)
    return value


def importable_name(value: Any) -> GlobalName | None:
    """Return the name by which a function or a class can be imported, such as ("models", "Net").

    The value's own `__qualname__` or `__name__` counts only if looking it up leads back to the
    value. So the result is None for a lambda or a local function, and where a patch has taken the
    name.
    """
    module = getattr(value, "__module__", None)
    own_names = [getattr(value, "__qualname__", None), getattr(value, "__name__", None)]
    if not isinstance(module, str):
        return None
    for name in own_names:
        if isinstance(name, str) and look_up_global((module, name)) is value:
            return module, name
    return None


@cache
def names_used(code: CodeType) -> NamesUsed:
    """Collect the names in a code object and in those nested in it."""
    instructions: list[dis.Instruction] = []
    every_name: set[str] = set()
    strings: set[str] = set()
    for code_object in _with_nested_code(code):
        instructions += dis.get_instructions(code_object)
        every_name.update(code_object.co_names)
        strings.update(value for value in _constants(code_object) if type(value) is str)
    return NamesUsed(
        globals_read=sorted(_names_acted_on(instructions, "LOAD_GLOBAL", "LOAD_NAME")),
        imported=sorted(_names_acted_on(instructions, "IMPORT_NAME")),
        all_names=sorted(every_name),
        strings=strings,
        possible_caches=_names_read_and_assigned(code, instructions),
    )


def _with_nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and those of the functions, lambdas and classes defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested_code(constant)


def _constants(code: CodeType) -> Iterator[object]:
    """Yield the constants of a code object, with the items of a constant tuple or set."""
    for constant in code.co_consts:
        if isinstance(constant, tuple | frozenset):
            yield from constant
        else:
            yield constant


def _names_acted_on(instructions: list[dis.Instruction], *operations: str) -> set[str]:
    """Return the names that these operations of the bytecode act on."""
    return {step.argval for step in instructions if step.opname in operations}


def _names_read_and_assigned(code: CodeType, instructions: list[dis.Instruction]) -> set[str]:
    """Return the globals, attributes and variables of a closure that code both reads and assigns.

    Such a name may be a hand-written cache, as in `if DATA is None: DATA = load()`. A constructor
    gives no names: it assigns `self.size` and then reads it only to set the object up.
    """
    if code.co_name == "__init__":
        return set()
    read = _names_acted_on(instructions, "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_DEREF")
    assigned = _names_acted_on(instructions, "STORE_GLOBAL", "STORE_ATTR")
    # STORE_DEREF also assigns to some locals. Only a `nonlocal` outlives the call, as a cache must.
    assigned_nonlocals = _names_acted_on(instructions, "STORE_DEREF") & set(code.co_freevars)
    return read & (assigned | assigned_nonlocals)


def closure_of(function: FunctionType) -> dict[str, Any]:
    """Return the values of the variables that a function closes over, by name."""
    values = {}
    cells = function.__closure__ or ()
    for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
        with suppress(ValueError):  # the variable has not been assigned yet
            values[name] = cell.cell_contents
    return values


def modules_used(function: FunctionType, *, may_import: bool) -> list[ModuleType]:
    """List the loaded modules that a function's code refers to, perhaps with duplicates.

    The code may refer to a module by a global or a variable of its closure, as `np` in
    `np.mean(x)`, by an import statement in its body, or as a submodule, as in `os.path`.

    With `may_import`, any module of the project that the body imports is imported now. The
    function's fingerprint is then the same before and after its first call.
    """
    names = names_used(function.__code__)
    modules = _modules_held_by(function)
    if may_import:
        package = function.__globals__.get("__package__")
        modules += _import_project_modules(names.imported, package)
    # A library that the function imports counts only if it is loaded already.
    modules += [sys.modules[name] for name in names.imported if sys.modules.get(name)]
    return _with_submodules(modules, names.all_names)


def _modules_held_by(function: FunctionType) -> list[ModuleType]:
    """List the modules that a function finds in its globals or in its closure."""
    namespace = function.__globals__
    globals_read = names_used(function.__code__).globals_read
    values = [namespace[name] for name in globals_read if name in namespace]
    values += closure_of(function).values()
    return [value for value in values if isinstance(value, ModuleType)]


def _with_submodules(modules: list[ModuleType], names: list[str]) -> list[ModuleType]:
    """Add the submodules that `names` lead to, at any depth: `os` and "path" add `os.path`."""
    found = list(modules)
    waiting = deque(modules)
    while waiting:
        attributes = vars(waiting.popleft())
        for name in attributes.keys() & names:
            attribute = attributes[name]
            if isinstance(attribute, ModuleType) and attribute not in found:
                found.append(attribute)
                waiting.append(attribute)
    return found


def module_attributes_named(module: ModuleType, function: FunctionType) -> dict[str, Any]:
    """Return the attributes of a module whose names occur in a function, such as `config.RATE`.

    An attribute that is itself a module is left out, since `modules_used` lists it.
    """
    attributes = vars(module)
    names = attributes.keys() & names_used(function.__code__).all_names
    return {
        name: attributes[name] for name in names if not isinstance(attributes[name], ModuleType)
    }


def _import_project_modules(names: list[str], package: str | None) -> list[ModuleType]:
    """Import and return the project's modules among those that a function's imports name.

    `names` lack the dots of a relative import: `from .data import load` gives "data". So if the
    function is in the package "lab", both "data" and "lab.data" are tried.
    """
    possible_names = list(names)
    if package:
        # `from . import x` has an empty name, which stands for the package itself.
        possible_names += [f"{package}.{name}".rstrip(".") for name in names]
    modules = []
    for name in possible_names:
        with suppress(Exception):  # the experiment will meet the same error, and report it
            if _would_import_from_project(name):
                modules.append(importlib.import_module(name))
    return modules


def _would_import_from_project(module: str) -> bool:
    """Say whether a module's top-level package lies in the project, without importing it."""
    top_level_name = module.partition(".")[0]
    spec = importlib.util.find_spec(top_level_name)
    if spec is None:
        return False
    if spec.origin:
        return is_project_file(spec.origin)
    folders = list(spec.submodule_search_locations or [])  # a namespace package has no file
    return bool(folders) and is_project_file(folders[0])


def project_members(kind: type, is_project: Callable[[str], bool]) -> dict[str, Any]:
    """Return, by name, the members of a class that come from the project.

    In a class of the project, these are all that its author has written. In a library's class,
    they are the members that the project has patched.
    """
    members = vars(kind).items()
    if is_project(kind.__module__):
        return {name: member for name, member in members if _is_written_by_author(name, member)}
    return {name: member for name, member in members if is_patch(member, is_project)}


def is_patch(member: Any, is_project: Callable[[str], bool]) -> bool:
    """Say whether an attribute of a library is the project's function or a mock, and so a patch."""
    if isinstance(member, FunctionType):
        return is_project(member.__globals__.get("__name__", ""))
    return type(member).__module__ == "unittest.mock"


def _is_written_by_author(name: str, member: Any) -> bool:
    """Say whether a member of a class was written by its author, and not generated by Python."""
    if isinstance(member, FunctionType):
        is_for_annotations = name.startswith("__annotate")  # Python 3.14 generates this function
        return not is_for_annotations and _has_source_file(member)
    is_slot = isinstance(member, MemberDescriptorType)  # generated for a name in `__slots__`
    return not _is_pythons_bookkeeping(name) and not is_slot


def _is_pythons_bookkeeping(name: str) -> bool:
    """Say whether a class's attribute is named like `__module__`, `_member_map_` or `_abc_impl`."""
    return name == "_abc_impl" or (name.startswith("_") and name.endswith("_"))


def _has_source_file(method: FunctionType) -> bool:
    """Say whether a method's code was written in a file, and not generated as the program ran.

    Generated code, such as a dataclass's `__init__`, has a file name such as "<string>".
    """
    # A decorated method is judged by the function within. If that has no Python code, as a numpy
    # ufunc has none, the wrapper's code is used.
    code = getattr(inspect.unwrap(method), "__code__", method.__code__)
    return not code.co_filename.startswith("<")
