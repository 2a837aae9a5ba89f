"""Copies one object one level deep, in a form that can be compared with a later copy.

A `ValueSnapshot` is made of such a copy for each object within a value. The parts of an object are
kept by key, so that a comparison can tell a new key or attribute from one that was set again.

Some objects are not copied at all, such as modules and the functions of libraries. Those are
compared by their identity, and failing that by their fingerprint.
"""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pytest_claims.trials.changes.container_uses import DEFAULTS
from pytest_claims.trials.fingerprints.fingerprint import Fingerprint
from pytest_claims.trials.fingerprints.function_caches import CACHED_FUNCTION, cached_results
from pytest_claims.trials.fingerprints.live_objects import describe_live_object
from pytest_claims.trials.fingerprints.names import closure_of, importable_name, project_members
from pytest_claims.trials.fingerprints.project import CannotIdentify

# Their objects keep their state where `vars` does not show it, but pickle's methods do.
_READABLE_LIBRARIES = {*sys.stdlib_module_names, "numpy", "pandas", "torch"}


class ShallowCopy(NamedTuple):
    """One object as it was: a header, and references to the values that it held."""

    value: Any  # the object itself, kept so that no other object gets its id
    header: object  # all about it that is not in its parts, in values that `==` can compare
    parts: dict[Any, Any]  # by index, by a dict's key, or by AttributeKey
    is_cache: bool = False  # whether it is a cached function, which may drop entries
    is_library_object: bool = False  # if so, its private attributes may be caches

    @property
    def is_empty_collection(self) -> bool:
        """Whether the object was a list or a set with nothing in it.

        An empty dict need not count, since filling it only adds keys, which is no change.
        """
        return self.header in (_sized_header(list, 0), _sized_header(set, 0))


def _sized_header(kind: type, length: int) -> list[object]:
    """Return the header of a list, a tuple or a set. With the length, a new item is a change."""
    return [kind, length]


class AttributeKey(NamedTuple):
    """The key under which an attribute is kept among the parts of a ShallowCopy.

    `marker` has no meaning. Without it, `AttributeKey("lr")` would equal a dict's key `("lr",)`.
    """

    name: str
    marker: type = property


class ShallowCopier:
    """Makes shallow copies, and lists the code and the paths that it meets.

    Attributes
    ----------
    code
        The functions and classes that it was given, apart from those that are wholly a library's.
    paths
        The `Path` objects that it was given.
    fingerprint
        Takes apart the objects that only pickle can read, and digests those that are not copied.
    """

    def __init__(
        self, is_project: Callable[[str], bool], max_parts: int, *, copies_code: bool
    ) -> None:
        """Each copy has up to `max_parts` parts. Without `copies_code`, code is only listed."""
        self.code: list[Any] = []
        self.paths: list[Path] = []
        self.fingerprint = Fingerprint(is_project, exact=False, max_values=max_parts)
        self._is_project = is_project
        self._max_parts = max_parts
        self._copies_code = copies_code

    def copy(self, value: Any) -> ShallowCopy | None:
        """Copy one object, or return None if it is of a kind that is not copied."""
        if _is_plain_container(value):
            return self._copy_container(value)
        if value is os.environ or issubclass(type(value), ModuleType):
            return None  # a snapshot follows only those of their entries that the code names
        if describe_live_object(value) is not None:
            # A mock, a logger or a lock changes with each use. A fingerprint omits what does.
            return self._copy_by_fingerprint(value)
        if _is_code(value):
            return self._copy_code(value)
        if issubclass(type(value), Path):
            return self._list_and_copy_path(value)
        return self._copy_instance(value)

    def _copy_code(self, value: Any) -> ShallowCopy | None:
        """Copy a class, a function, a class method, a static method or a code object."""
        kind = type(value)
        if kind is CodeType:
            return ShallowCopy(value, header=value, parts={})
        if issubclass(kind, type):
            return self._list_and_copy_class(value)
        if kind is FunctionType or _wraps_a_function(value):
            return self._list_and_copy_function(value)
        return ShallowCopy(value, header=kind, parts={"wrapped": value.__func__})

    def _list_and_copy_path(self, path: Path) -> ShallowCopy:
        self.paths.append(path)
        return ShallowCopy(path, header=str(path), parts={})

    def _copy_container(self, value: Any) -> ShallowCopy:
        """Copy a plain dict by its keys, or a list, a tuple or an empty set by its indices."""
        kind = type(value)
        if kind is dict:
            return ShallowCopy(value, header=dict, parts=self._first_parts(value.items()))
        header = _sized_header(kind, len(value))
        return ShallowCopy(value, header, self._first_parts(enumerate(value)))

    def _copy_instance(self, value: Any) -> ShallowCopy | None:
        """Copy an ordinary object in the way that suits its kind. Return None if it is skipped."""
        kind = type(value)
        if _package_of(kind) == "pytest_claims":  # the plugin's own objects are not watched
            return None
        if issubclass(kind, dict):
            parts = self._first_parts(dict.items(value)) | self._attributes_of(value)
            return ShallowCopy(value, header=dict, parts=parts)
        if is_data_frame(value):
            return self._copy_data_frame(value)
        if _has_only_attributes(value):
            is_library_object = not self._is_project(kind.__module__)
            attributes = self._attributes_of(value)
            return ShallowCopy(value, "object", attributes, is_library_object=is_library_object)
        if self._is_opaque(value):
            return None
        return self._copy_by_fingerprint(value)

    def _is_opaque(self, value: Any) -> bool:
        """Say whether a value is a compiled object of an unknown library, such as a tokenizer.

        What pickle would save of such an object may change with each use.
        """
        kind = type(value)
        is_known = self._is_project(kind.__module__) or _package_of(kind) in _READABLE_LIBRARIES
        return not is_known and not hasattr(value, "__dict__")

    def _copy_data_frame(self, frame: Any) -> ShallowCopy:
        """Copy a DataFrame by its columns, so that a new column is an addition and no change."""
        parts = self._first_parts((name, column.array) for name, column in frame.items())
        parts[AttributeKey("index")] = frame.index
        return ShallowCopy(frame, header=type(frame), parts=parts)

    def _copy_by_fingerprint(self, value: Any) -> ShallowCopy:
        """Copy an object by the header and the parts that a fingerprint finds in it.

        Those parts have no names. So their number goes into the header, and a new one is a change.
        """
        description = self.fingerprint.describe(value)
        parts = self._first_parts(enumerate(description.parts))
        return ShallowCopy(value, [description.header, len(parts)], parts)

    def _list_and_copy_class(self, kind: type) -> ShallowCopy | None:
        """List a class in `code`, and with `copies_code` copy what the project has put in it.

        A library's class that the project has not patched is neither listed nor copied.
        """
        members = self._members_of(kind)
        if not members and not self._is_project(str(kind.__module__)):
            return None
        self.code.append(kind)
        if not self._copies_code:
            return None
        return ShallowCopy(kind, ["class", kind.__qualname__], members)

    def _list_and_copy_function(self, function: Any) -> ShallowCopy | None:
        """List a function, or an object that wraps one, in `code`, and with `copies_code` copy it.

        A library's own function is neither listed nor copied.
        """
        if self._belongs_to_a_library(function):
            return None
        self.code.append(function)
        return self._copy_function(function) if self._copies_code else None

    def _belongs_to_a_library(self, function: Any) -> bool:
        """Say whether a function can be imported from a library, and has that library's code.

        A library's closure does not count, since it may hold the project's values.
        """
        if self._is_project(str(function.__module__)):
            return False
        if is_project_function(function, self._is_project):  # such as a patch with `wraps`
            return False
        return importable_name(function) is not None

    def _copy_function(self, function: Any) -> ShallowCopy:
        """Copy a function. Of a library's wrapper, only the function within counts."""
        if type(function) is CACHED_FUNCTION:  # what `functools.cache` makes
            return self._copy_cache(function)
        has_project_code = is_project_function(function, self._is_project)
        if hasattr(function, "__wrapped__") and not has_project_code:
            return ShallowCopy(function, "wrapper", {"wrapped": function.__wrapped__})
        return ShallowCopy(function, "function", _parts_of_function(function))

    def _copy_cache(self, function: Any) -> ShallowCopy:
        """Copy a cached function, with the results that it holds if they can be read.

        An author can change such a result: `settings().bits = 4` does, if `settings` is cached.
        """
        parts = {AttributeKey("wrapped"): function.__wrapped__}
        with suppress(CannotIdentify):
            parts |= self._first_parts(cached_results(function).items())
        return ShallowCopy(function, "cache", parts, is_cache=True)

    def _members_of(self, kind: type) -> dict[AttributeKey, Any]:
        """Return the members that the project has put in a class or in its base classes.

        Inherited members are included, so that overriding one later is a change and no addition.
        """
        members: dict[str, Any] = {}
        classes_below_object = kind.__mro__[:-1]
        for base in reversed(classes_below_object):
            if base is kind or self._is_project(base.__module__):
                members |= project_members(base, self._is_project)
        return {AttributeKey(name): member for name, member in members.items()}

    def _attributes_of(self, value: Any) -> dict[AttributeKey, Any]:
        """Return the attributes of an object, with those of its class if that is the project's.

        If the class has a `bits`, then `config.bits = 4` thus counts as a change, and not as a new
        attribute. A `cached_property` is left out, or else its first use would count so too.
        """
        kind = type(value)
        parts: dict[AttributeKey, Any] = {AttributeKey("__class__"): kind}
        if self._is_project(kind.__module__):
            for key, member in self._members_of(kind).items():
                if type(member) is not cached_property:
                    parts[key] = member
        for attributes in _attribute_dicts(value):
            parts |= self._first_parts(
                (AttributeKey(name), attribute) for name, attribute in attributes.items()
            )
        return parts

    def _first_parts(self, keys_and_parts: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        """Make a dict of as many of these pairs as one copy may hold."""
        return dict(islice(keys_and_parts, self._max_parts))


def _is_plain_container(value: Any) -> bool:
    """Say whether a value is a list, a tuple, a dict or an empty set.

    A set with items is not among them, since it needs a fingerprint to sort those.
    """
    return type(value) in (list, tuple, dict) or (type(value) is set and not value)


def _is_code(value: Any) -> bool:
    """Say whether a value is a class, a function in any wrapper, or a code object."""
    if type(value) in (FunctionType, CodeType, classmethod, staticmethod):
        return True
    return issubclass(type(value), type) or _wraps_a_function(value)


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _parts_of_function(function: Any) -> dict[Any, Any]:
    """Return what may change in a function: its code, defaults, attributes and closure."""
    parts: dict[Any, Any] = {
        "code": function.__code__,
        DEFAULTS: (function.__defaults__, function.__kwdefaults__),
        "attributes": vars(function),
    }
    for name, value in closure_of(function).items():
        parts[AttributeKey(name)] = value
    return parts


def name_of_key(key: object) -> object:
    """Return the name of an attribute's key. A dict's key or an index is returned as it is."""
    return key.name if type(key) is AttributeKey else key


def is_data_frame(value: object) -> bool:
    """Say whether a value is a DataFrame of pandas, without importing that."""
    kind = type(value)
    return _package_of(kind) == "pandas" and kind.__name__ == "DataFrame"


def is_project_function(value: Any, is_project: Callable[[str], bool]) -> bool:
    """Say whether a value is a plain function whose code is in one of the project's modules."""
    return type(value) is FunctionType and is_project(str(value.__globals__.get("__name__")))


def _attribute_dicts(value: Any) -> list[dict[str, Any]]:
    """Return an object's `__dict__` and a dict of its slots, as far as it has any of either."""
    state: Any = object.__getstate__(value)  # None, a dict, or with slots a pair of those
    dicts = state if isinstance(state, tuple) else [state]
    return [attributes for attributes in dicts if attributes]


def _wraps_a_function(value: Any) -> bool:
    """Say whether a value is what a decorator has made of a function, as a cached function is."""
    # A method shows the attributes of its function, but has to be copied with its object.
    if not callable(value) or type(value) is MethodType:
        return False
    return "__wrapped__" in getattr(value, "__dict__", ())


def _has_only_attributes(value: Any) -> bool:
    """Say whether pickle would save nothing of an object but its class and its attributes."""
    kind: Any = type(value)
    # A subclass of a built-in type has content that is in no attribute.
    if issubclass(kind, list | tuple | set | str | int | float) or not hasattr(value, "__dict__"):
        return False
    pickling_methods = ("__reduce_ex__", "__reduce__", "__getstate__")
    return all(getattr(kind, name) is getattr(object, name) for name in pickling_methods)
