"""Naming the objects that the project's modules hold, so that a pickle can refer to them.

If an experiment's argument is `model.CONFIG`, the new interpreter must get its own `model.CONFIG`
for it, and not a copy. Otherwise the experiment and the module would no longer share one object.
Pickle does that only for functions and classes. So the project's other globals, and their nearer
parts, are each given an `Address`, which is sent in their place.
"""

import importlib
import sys
from collections import deque
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.fingerprint import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name, look_up_global
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.patches.site import Site
from pytest_claims.trials.system.objects import parts_of

# A part of a global gets no address if it is more steps away than this, or if its holder has more
# parts than that. It is then sent as a copy. Both are judgements, which keep the search quick.
_MAX_STEPS = 3
_MAX_PARTS = 100


class Address(NamedTuple):
    """A global, and the attributes, keys or indices that lead from it to one of its parts.

    `model.CONFIG["optimizer"]` is `Address(("model", "CONFIG"), steps=("optimizer",))`.
    """

    global_name: GlobalName
    steps: tuple[Any, ...] = ()

    def look_up(self) -> Any:
        """Import the global's module, and return the object that is at this address here."""
        module, _ = self.global_name
        importlib.import_module(module)
        reached = look_up_global(self.global_name)
        for step in self.steps:
            reached = parts_of(reached)[step]
        return reached


def find_addresses(modules: Collection[str], patched_sites: Collection[Site]) -> dict[int, Address]:
    """Return the shortest address of each object that these modules hold, by the object's `id`.

    `patched_sites` are the attributes and keys that patches have changed, each given as a `holder`
    object and a `name` in it. No address leads through one of them, since the new interpreter looks
    an address up before it has made any patch.
    """
    patched = {(id(site.holder), site.name) for site in patched_sites}
    # The search is breadth first, from the globals, so an object's first address is its shortest.
    waiting = deque(_unpatched_globals(modules, patched))
    addresses: dict[int, Address] = {}
    while waiting:
        value, address = waiting.popleft()
        if id(value) in addresses or not _needs_an_address(value):
            continue
        addresses[id(value)] = address
        if len(address.steps) < _MAX_STEPS:
            for key, part in _addressable_parts(value):
                if (id(value), key) not in patched:
                    waiting.append((part, Address(address.global_name, (*address.steps, key))))
    return addresses


def _unpatched_globals(
    modules: Collection[str], patched: Collection[tuple[int, object]]
) -> Iterator[tuple[Any, Address]]:
    """Yield each global's value and address, unless its `(id(module), name)` is in `patched`.

    Python's own globals, such as `__builtins__` and `__spec__`, are left out too.
    """
    for module_name in modules:
        module = sys.modules[module_name]
        for name, value in vars(module).items():
            if not name.startswith("__") and (id(module), name) not in patched:
                yield value, Address((module_name, name))


def _needs_an_address(value: Any) -> bool:
    """Say whether pickle would copy a value, and the copy could be told from the original."""
    is_immutable = type(value) in (*ATOMIC_TYPES, tuple, bytes)
    if is_immutable or isinstance(value, ModuleType):
        return False
    is_pickled_by_name = callable(value) and importable_name(value) is not None
    return not is_pickled_by_name


def _addressable_parts(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield `(key, part)` for each attribute or item of an object that may get an address."""
    if not _has_same_parts_everywhere(value):
        return
    parts = parts_of(value)
    if len(parts) > _MAX_PARTS:
        return
    for key in parts:
        if type(key) in ATOMIC_TYPES:  # Only a plain key, such as a string, can be a step.
            yield key, parts[key]


def _has_same_parts_everywhere(value: Any) -> bool:
    """Say whether an object can be expected to have the same parts in the new interpreter.

    A class and an ordinary instance can, and a mock can't. Nor can an object with a `__reduce__` of
    its own: it chooses how it is rebuilt, so pickle need not send the attributes that it has here.
    A dict such as a `defaultdict` has that method too, but its parts are only its items.
    """
    cls: Any = type(value)
    is_a_class = issubclass(cls, type)
    if is_a_class:
        return True
    has_own_reduce = cls.__reduce__ is not object.__reduce__
    if has_own_reduce and not issubclass(cls, dict):
        # A logger is an example. It is sent as its name alone, while its parts lead to all other
        # loggers, which the new interpreter may not have made.
        return False
    return not is_mock(value)
