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

from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.fingerprints.names import GlobalName, importable_name, look_up_global
from pytest_claims.trials.patches.mocks import is_mock
from pytest_claims.trials.patches.site import Site
from pytest_claims.trials.system.objects import parts_of

# What lies beyond these limits gets no address, and is sent as a copy. Both are judgements, which
# keep the search quick.
_MAX_STEPS = 3  # `CONFIG["optimizer"].betas` is two steps from its global.
_MAX_PARTS = 100  # A larger object is not looked into.


class Address(NamedTuple):
    """A global, and the attributes, keys or indices that lead from it to one of its parts.

    `model.CONFIG["optimizer"]` is `Address(("model", "CONFIG"), steps=("optimizer",))`.
    """

    global_name: GlobalName
    steps: tuple[Any, ...] = ()

    def then(self, step: Any) -> "Address":
        """Return the address that goes one step further."""
        return Address(self.global_name, (*self.steps, step))

    def look_up(self) -> Any:
        """Import the global's module, and return the object that is at this address here."""
        module, _ = self.global_name
        importlib.import_module(module)
        reached = look_up_global(self.global_name)
        for step in self.steps:
            reached = parts_of(reached)[step]
        return reached


class _Found(NamedTuple):
    """An object that the search has come to, and the address by which it got there."""

    value: Any
    address: Address


class _PatchedSites:
    """The attributes and keys that patches have changed."""

    def __init__(self, sites: Collection[Site]) -> None:
        self._holder_ids_and_names = {(id(site.holder), site.name) for site in sites}

    def has(self, holder: object, name: object) -> bool:
        """Say whether `holder.name` or `holder[name]` is patched."""
        return (id(holder), name) in self._holder_ids_and_names


def find_addresses(modules: Collection[str], patched_sites: Collection[Site]) -> dict[int, Address]:
    """Return the shortest address of each object that these modules hold, by the object's `id`.

    No address leads through one of `patched_sites`, since the new interpreter looks an address up
    before it has made any patch.
    """
    patched = _PatchedSites(patched_sites)
    addresses: dict[int, Address] = {}
    # The search is breadth first, from the globals, so an object's first address is its shortest.
    waiting = deque(_unpatched_globals(modules, patched))
    while waiting:
        value, address = waiting.popleft()
        if id(value) not in addresses and _needs_an_address(value):
            addresses[id(value)] = address
            waiting.extend(_unpatched_parts(value, address, patched))
    return addresses


def _unpatched_globals(modules: Collection[str], patched: _PatchedSites) -> Iterator[_Found]:
    """Yield the globals of these modules, without patched ones and ones such as `__spec__`."""
    for module_name in modules:
        module = sys.modules[module_name]
        for name, value in vars(module).items():
            if not name.startswith("__") and not patched.has(module, name):
                yield _Found(value, Address((module_name, name)))


def _unpatched_parts(holder: Any, address: Address, patched: _PatchedSites) -> Iterator[_Found]:
    """Yield the attributes or items of the object at `address` that may get addresses too."""
    if len(address.steps) >= _MAX_STEPS or _may_lack_parts_after_import(holder):
        return
    parts = parts_of(holder)
    if len(parts) > _MAX_PARTS:
        return
    for key in parts:
        is_plain_key = type(key) in ATOMIC_TYPES  # Only a string or the like can be a step.
        if is_plain_key and not patched.has(holder, key):
            yield _Found(parts[key], address.then(key))


def _needs_an_address(value: Any) -> bool:
    """Say whether a value has to be sent by address in order to stay one shared object.

    A dict or a model has to. A number, a string or a tuple does not, since a copy serves as well.
    Nor does a module or an importable function or class, which is sent by name anyway.
    """
    is_immutable = type(value) in (*ATOMIC_TYPES, tuple, bytes)
    if is_immutable or isinstance(value, ModuleType):
        return False
    is_pickled_by_name = callable(value) and importable_name(value) is not None
    return not is_pickled_by_name


def _may_lack_parts_after_import(value: Any) -> bool:
    """Say whether an object may lack some of its present parts in a new interpreter.

    An address through such an object could lead nowhere. A mock is one, since it gains a part with
    each attribute that is asked for. A logger is another: its parts lead to all other loggers, and
    the new interpreter may not have made those.
    """
    is_a_class = issubclass(type(value), type)
    if is_a_class:  # The import runs its `class` statement again, which gives it its members.
        return False
    return _has_own_way_of_pickling(value) or is_mock(value)


def _has_own_way_of_pickling(value: Any) -> bool:
    """Say whether an object's class defines `__reduce__`, and so may not pickle all its parts.

    A logger, for example, pickles only its name. Subclasses of dict don't count: a `defaultdict`
    defines that method too, but does pickle all its items.
    """
    cls: Any = type(value)
    return cls.__reduce__ is not object.__reduce__ and not issubclass(cls, dict)
