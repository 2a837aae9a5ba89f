"""Digests of values and of the code that they reach, equal only where behaviour must be equal."""

import dataclasses
import dis
import enum
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from pytest_claims.digest import sha
from pytest_claims.trials.identity.project import Uncertain, content_digest, is_project_file

# A module's name, and a dotted name within it.
Place = tuple[str, str]

_ATOMS = (type(None), bool, int, float, complex, str, range, type(...))


def look_up(place: Place) -> Any:
    """What stands at this place now, or None."""
    value = sys.modules.get(place[0])
    for name in place[1].split("."):
        value = getattr(value, name, None)
    return value


def _home(value: Any) -> Place | None:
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
def _names_used(code: CodeType) -> tuple[list[str], list[str], list[str]]:
    """The globals that the code reads, the modules that it imports, and every name in it."""
    steps = [step for part in _nested(code) for step in dis.get_instructions(part)]
    return (
        sorted({s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")}),
        sorted({s.argval for s in steps if s.opname == "IMPORT_NAME"}),
        sorted({name for part in _nested(code) for name in part.co_names}),
    )


class Fingerprint:
    """Digests values, and gathers in `context` every global of the project that they can read.

    The context is what tells two equal calls apart when a fixture has patched a constant or a
    helper between them.
    """

    def __init__(self, is_project: Callable[[str], bool]) -> None:
        self.context: dict[Place, str] = {}
        self._is_project = is_project
        self._pending: list[tuple[Place, Any]] = []
        self._open: list[int] = []
        self._strict = self._read_paths = False

    def argument(self, value: Any, *, strict: bool, read_paths: bool) -> str:
        """`strict` refuses what has no certain identity: lambdas, closures, arbitrary objects."""
        self._strict, self._read_paths = strict, read_paths
        try:
            digest = sha(self._encode(value))
            self._strict = self._read_paths = False
            while self._pending:
                place, found = self._pending.pop()
                if place not in self.context:
                    self.context[place] = self.entry(place, found)
        except RecursionError:
            raise Uncertain("a value is nested too deeply") from None
        return digest

    def entry(self, place: Place, value: Any) -> str:
        """The digest of one global: a definition where it was defined, otherwise its value."""
        try:
            at_home = callable(value) and _home(value) == place
            return sha(self._definition(value) if at_home else self._encode(value))
        except Uncertain as error:
            raise Uncertain(f"it reads {'.'.join(place)}, and {error}") from None

    def _encode(self, value: Any) -> Any:
        if type(value) in _ATOMS:
            return value
        if id(value) in self._open:
            return ["cycle", self._open.index(id(value))]
        self._open.append(id(value))
        try:
            return self._known(value) or self._other(value)
        finally:
            self._open.pop()

    def _all(self, values: Any) -> list[Any]:
        return [self._encode(value) for value in values]

    def _known(self, value: Any) -> list[Any] | None:
        """The kinds of value whose whole state is in plain sight."""
        kind = type(value)
        if kind in (bytes, bytearray):
            return [kind.__name__, sha(bytes(value))]
        if kind in (list, tuple):
            return [kind.__name__, self._all(value)]
        if kind is dict:
            return ["dict", self._all(value), self._all(value.values())]
        if kind in (set, frozenset):
            return [kind.__name__, sorted(map(ascii, self._all(value)))]
        if kind is slice:
            return ["slice", self._all([value.start, value.stop, value.step])]
        if kind is partial:
            return ["partial", self._all([value.func, value.args, value.keywords])]
        if kind is MethodType:
            return ["method", self._all([value.__func__, value.__self__])]
        if isinstance(value, Path):
            return ["path", str(value), content_digest(value) if self._read_paths else None]
        if isinstance(value, enum.Enum):
            return ["enum", self._all([kind, value.name, value.value])]
        if callable(value) and (home := _home(value)):
            if self._is_project(home[0]):
                self._pending.append((home, value))
            return ["name", *home]
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return ["namedtuple", self._all([kind, tuple(value), getattr(value, "__dict__", {})])]
        if dataclasses.is_dataclass(kind) and all(
            dataclasses.is_dataclass(base) or base.__module__ in ("abc", "typing")
            for base in kind.__mro__[:-1]
        ):
            # Fields hidden from repr and ==, slots, and attributes set later all count.
            return ["dataclass", self._all([kind, object.__getstate__(value)])]
        return self._array(value)

    def _array(self, value: Any) -> list[Any] | None:
        if isinstance(value, np.dtype):
            return ["dtype", repr(value)]
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind != "T":
            content = self._all(value.flat) if value.dtype.hasobject else sha(value.tobytes())
            layout = [repr(value.dtype), value.shape, value.flags.f_contiguous]
            return [type(value).__name__, *layout, content]
        if (torch := sys.modules.get("torch")) is None:
            return None
        if isinstance(value, torch.dtype | torch.device):
            return ["torch", repr(value)]
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            with suppress(RuntimeError, TypeError):  # sparse, quantised and the like
                data = value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
                layout = [value.dtype, value.device, value.shape, value.stride()]
                return [
                    type(value).__name__,
                    repr(layout),
                    value.requires_grad,
                    sha(data.tobytes()),
                ]
        return None

    def _other(self, value: Any) -> list[Any]:
        if self._strict:
            if inspect.isroutine(value) or inspect.isclass(value):
                raise Uncertain(f"{value.__name__} is a lambda, a closure or defined locally")
            raise Uncertain(f"a {type(value).__name__} has no certain identity")
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, CodeType):
            shape = [value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_names]
            steps = sha(value.co_code + value.co_exceptiontable)
            return ["code", steps, shape, self._all(value.co_consts)]
        if isinstance(value, property):
            return ["property", self._all([value.fget, value.fset])]
        if isinstance(value, cached_property):
            return ["property", self._encode(value.func)]
        if isinstance(value, FunctionType | type) or "__wrapped__" in dir(value):
            return self._definition(value)
        try:
            # What pickle would save. An iterator in it yields the items of a container.
            parts = value.__reduce_ex__(4)
        except Exception:
            raise Uncertain(f"the state of a {type(value).__name__} can't be read") from None
        if isinstance(parts, str):
            return ["global", parts]
        return ["object", self._all(list(p) if isinstance(p, Iterator) else p for p in parts)]

    def _definition(self, value: Any) -> list[Any]:
        if isinstance(value, type):
            ours = self._is_project(value.__module__)
            members = {n: m for n, m in vars(value).items() if ours and _is_written(n, m)}
            return ["class", value.__qualname__, self._all([value.__bases__, members])]
        if not isinstance(value, FunctionType):
            return ["wrapper", self._all([type(value), getattr(value, "__wrapped__", None)])]
        module = value.__globals__.get("__name__", "")
        if self._is_project(module):
            self._follow(value, module)
        elif hasattr(value, "__wrapped__"):
            return ["decorated", self._all([value.__code__, value.__wrapped__])]
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                cells.append(cell.cell_contents)
        state = [value.__code__, value.__defaults__, value.__kwdefaults__, cells, vars(value)]
        return ["function", module, self._all(state)]

    def _follow(self, function: FunctionType, module: str) -> None:
        read, imported, names = _names_used(function.__code__)
        found = {name: function.__globals__[name] for name in read if name in function.__globals__}
        self._pending += [((module, name), value) for name, value in found.items()]
        modules = [value for value in found.values() if isinstance(value, ModuleType)]
        modules += _import_early(imported, function.__globals__.get("__package__"))
        for holder in modules:  # grows as submodules turn up
            ours = self._is_project(holder.__name__)
            for name in vars(holder).keys() & names:
                member = vars(holder)[name]
                if isinstance(member, ModuleType):
                    if member not in modules:
                        modules.append(member)
                elif ours or self._is_patch(member):
                    self._pending.append(((holder.__name__, name), member))

    def _is_patch(self, member: Any) -> bool:
        """Whether a library's attribute has been replaced by the project's code or by a mock."""
        if isinstance(member, FunctionType):
            return self._is_project(member.__globals__.get("__name__", ""))
        return type(member).__module__ == "unittest.mock"


def _is_written(name: str, member: Any) -> bool:
    """Whether a class's author wrote this member, as opposed to Python's machinery."""
    if isinstance(member, FunctionType):
        return not inspect.unwrap(member).__code__.co_filename.startswith("<")
    machinery = name == "_abc_impl" or (name.startswith("_") and name.endswith("_"))
    return not machinery and not isinstance(member, MemberDescriptorType)


def _import_early(names: list[str], package: str | None) -> list[ModuleType]:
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
