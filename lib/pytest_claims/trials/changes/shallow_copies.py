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
    """One object as it was: a header, and references to the values that it held.

    The list `["a", model]` has the header `[list, 2]` and the parts `{0: "a", 1: model}`.
    """

    value: Any  # the object itself, kept so that no other object gets its id
    header: object  # all about it that is not in its parts, in values that `==` can compare
    parts: dict[Any, Any]  # by index, by a dict's key, or by AttributeKey
    is_cached_function: bool = False  # as by `functools.cache`, which may drop results
    is_library_object: bool = False  # if so, its private attributes may be caches

    @property
    def is_empty_collection(self) -> bool:
        """Whether the object was a list or a set with nothing in it.

        This is asked in order to excuse the filling of a cache. An empty dict needs no excuse,
        since its new keys are only additions. So the answer for a dict is False.
        """
        return self.header in (_sized_header(list, 0), _sized_header(set, 0))


def _sized_header(kind: type, length: int) -> list[object]:
    """Return the header of a list, a tuple or a set. With the length, a new item is a change."""
    return [kind, length]


class AttributeKey(NamedTuple):
    """The key under which an attribute is kept among the parts of a ShallowCopy.

    A named tuple equals the plain tuple of its fields. With `name` alone, `AttributeKey("lr")`
    would be confused with the dict key `("lr",)`. The constant `marker` prevents that. Its value is
    arbitrary, and is never read.
    """

    name: str
    marker: type = property


class ShallowCopier:
    """Makes shallow copies, and collects the functions, classes and paths that it is given.

    Attributes
    ----------
    functions_and_classes
        The functions and classes that it was given, apart from those that are wholly a library's.
    paths
        The `Path` objects that it was given.
    fingerprint
        Takes apart the objects that only pickle can read, and digests those that are not copied.
    """

    def __init__(
        self, is_project: Callable[[str], bool], max_parts: int, *, copies_code: bool
    ) -> None:
        """Each copy has up to `max_parts` parts.

        Without `copies_code`, functions and classes are collected but not copied.
        """
        self.functions_and_classes: list[Any] = []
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
            # Only the entries that the code names, such as `config.RATE`, are watched, one by one.
            return None
        changes_with_each_use = describe_live_object(value) is not None  # a mock, logger or lock
        if changes_with_each_use:
            # A fingerprint takes only the stable parts of such an object.
            return self._copy_by_fingerprint(value)
        if _is_code(value):
            return self._copy_code(value)
        if issubclass(type(value), Path):
            return self._collect_and_copy_path(value)
        return self._copy_instance(value)

    def _copy_code(self, value: Any) -> ShallowCopy | None:
        """Copy a class, a function, a class method, a static method or a code object."""
        kind = type(value)
        if kind is CodeType:
            return ShallowCopy(value, header=value, parts={})
        if issubclass(kind, type):
            return self._collect_and_copy_class(value)
        if kind is FunctionType or _wraps_a_function(value):
            return self._collect_and_copy_function(value)
        # What remains is a class method or a static method.
        return ShallowCopy(value, header=kind, parts={"wrapped": value.__func__})

    def _collect_and_copy_path(self, path: Path) -> ShallowCopy:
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
        """Copy an instance of a class, or return None if it is the plugin's own or is opaque.

        A dict's subclass, a DataFrame and an object of plain attributes are copied by their keys or
        names, so that an addition can be told from a change. Any other object is left to a
        fingerprint.
        """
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

        Such an object is not copied, since what pickle would save of it may change with each use.
        Having no `__dict__` is taken as the sign that it is compiled.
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

    def _collect_and_copy_class(self, kind: type) -> ShallowCopy | None:
        """Add a class to `functions_and_classes`, and copy the members that the project gave it.

        There is no copy without `copies_code`. A library's class that the project has not patched
        is neither collected nor copied.
        """
        members = self._members_of(kind)
        if not members and not self._is_project(str(kind.__module__)):
            return None
        self.functions_and_classes.append(kind)
        if not self._copies_code:
            return None
        return ShallowCopy(kind, ["class", kind.__qualname__], members)

    def _collect_and_copy_function(self, function: Any) -> ShallowCopy | None:
        """Add a function, or an object that wraps one, to `functions_and_classes`, and copy it.

        There is no copy without `copies_code`. A library's own function is neither collected nor
        copied.
        """
        if self._belongs_to_a_library(function):
            return None
        self.functions_and_classes.append(function)
        return self._copy_function(function) if self._copies_code else None

    def _belongs_to_a_library(self, function: Any) -> bool:
        """Say whether a function is wholly a library's, so that it need not be watched."""
        if self._is_project(str(function.__module__)):
            return False
        # `functools.wraps` gives the project's patch the `__module__` of the library's original.
        # So the module in which the code was written is tested too.
        if is_project_function(function, self._is_project):
            return False
        # A closure that a library has made can't be imported, and may hold the project's values.
        return importable_name(function) is not None

    def _copy_function(self, function: Any) -> ShallowCopy:
        """Copy a cached function, a function in a library's decorator, or a plain function.

        Of a library's decorator, only the function that it wraps is copied, and not its own state.
        """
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
        return ShallowCopy(function, "cache", parts, is_cached_function=True)

    def _members_of(self, kind: type) -> dict[AttributeKey, Any]:
        """Return the members that the project has put in a class or in its base classes.

        Inherited members are included, so that overriding one later is a change and no addition.
        """
        members: dict[str, Any] = {}
        classes_below_object = kind.__mro__[:-1]
        for base in reversed(classes_below_object):  # a subclass overrides its bases
            # `kind` itself is read even if it is a library's, which the project may have patched.
            if base is kind or self._is_project(base.__module__):
                members |= project_members(base, self._is_project)
        return {AttributeKey(name): member for name, member in members.items()}

    def _attributes_of(self, value: Any) -> dict[AttributeKey, Any]:
        """Return the attributes of an object, with those of its class if that is the project's.

        Say that the class has `bits = 8`. Since that is among the object's parts, `config.bits = 4`
        is a change, and not a mere addition. A `cached_property` is left out, because its first use
        stores a value under its name, which would look like a change in the same way.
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
