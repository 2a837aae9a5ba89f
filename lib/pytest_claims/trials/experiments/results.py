"""A trial's result as JSON text, and the value that a check gets back from that text.

Every result takes this form, shared or not. A claim therefore sees the same value wherever it came
from, and always gets a copy of its own. `encoding` writes the text, and this module reads it.

Numbers, strings, None and lists are plain JSON. Everything else is an object with a single key, its
tag, which says how to rebuild it:

    {"float": "nan"}                        a float that JSON has no number for
    {"tuple": [...]}
    {"dict": [[key, value], ...]}           in pairs, since a key need not be a string
    {"array": [dtype, shape, base64]}       a numpy array, or a tensor
    {"series": [index, values]}             a Series of pandas
    {"named": [names, values]}              a named tuple
    {"fields": {"dict": ...}}               a dataclass or a namespace
    {"with properties": [result, pairs]}    one of the last two, and its properties by name
    {"left out": null}                      a property that was too slow or too large
    {"unusable": "an object of type ..."}   a part that can't be stored, and why
"""

import base64
import json
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.properties import PropertyLeftOut


class _LeftOut:
    """Stands in a decoded result for a property that the trial has left out."""


@dataclass(frozen=True)
class TrialResult:
    """What one trial returned, and how it came about."""

    text: str  # a line of JSON for each of the trial's seeds
    # How finely the result's 16-bit floats are spaced (their epsilon), or 0.0 if it has none. The
    # text does not show that a number was once such a float.
    half_precision: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    run: str = ""  # the id of the run that computed it
    producer: str = ""  # the id of the verb's call that computed it, and so of a claim's set-up
    process: str = ""  # the id of the process that it ran in
    turn: int = 0  # how many trials that process had run before
    # A digest of each file and environment variable that the trial read, by the file's path or by a
    # name such as "$HOME". The history compares these between nights.
    read_states: dict[str, str | None] = field(default_factory=dict, hash=False)

    def value(self) -> Any:
        """Decode `text` into a new copy of the value that the trial returned.

        The text must be a single line. For a batch of seeds, call `split_by_seed` first.
        """
        return json.loads(self.text, object_hook=_decode_tagged)

    @property
    def lacks_properties(self) -> bool:
        """Whether the trial has left out a property that was too slow or too large."""
        # This searches the text for the tag, without decoding it. A string of the user's can't
        # match by accident, since JSON would have put a backslash before each of its quotes.
        return '{"left out":null}' in self.text

    def split_by_seed(self) -> list["TrialResult"]:
        """Return a result for each of the trial's seeds. Only a batch has more than one."""
        lines = self.text.split("\n")
        if len(lines) == 1:
            return [self]
        return [replace(self, text=line) for line in lines]


class Unusable:
    """Stands for a part of a result that can't be stored, such as a model.

    A result may well hold one. It is an error only if a check reads that part.
    """

    def __init__(self, what: str) -> None:
        """`what` describes the part, as in "an object of type Net"."""
        self.what = what

    def __repr__(self) -> str:
        return f"<{self.what}>"

    def _refuse_use(self, *_: object) -> NoReturn:
        """Raise the error for any use. Its text is a clause, which the check puts in a sentence."""
        raise ClaimError(f"a field that the check reads is {self.what}")

    __float__ = __bool__ = __len__ = __iter__ = __getitem__ = __call__ = _refuse_use

    def __getattr__(self, name: str) -> NoReturn:
        """Raise ClaimError for a public attribute, and AttributeError for a private one."""
        if name.startswith("_"):  # numpy and `copy` probe for such names, and expect this error
            raise AttributeError(name)
        self._refuse_use()


class _HasProperties:
    """A base class for a decoded dataclass or named tuple, which gives it back its properties.

    If the user's class has a `@property` named `accuracy`, the trial computes its value and stores
    that with the fields. `_decode_tagged` puts such values into `_properties`, and this class makes
    `result.accuracy` read from there. They are kept apart from the fields, so that iterating or
    unpacking gives the fields alone.
    """

    _properties: Mapping[str, Any] = {}

    def __getattribute__(self, name: str) -> Any:
        """Return the property of this name if there is one, and otherwise the ordinary attribute.

        Properties come first, since one may be named like a tuple's method `count`.
        """
        # Private names skip the lookup, or reading `self._properties` would recurse for ever.
        if not name.startswith("_") and name in self._properties:
            return self._read_property(name)
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> NoReturn:
        """Raise AttributeError for a missing attribute, and say that results have no methods."""
        raise AttributeError(
            f"This result has no {name!r}. A check gets the fields and the public properties of "
            "what an experiment returns, but not its methods. Call a method in the experiment, or "
            "make it a property."
        )

    def _read_property(self, name: str) -> Any:
        """Return the value that the trial computed for a property.

        Raises KeyError if there is no such property, PropertyLeftOut if it was too slow or too
        large, and ClaimError if its value can't be stored, as a model can't.
        """
        value = self._properties[name]
        if isinstance(value, _LeftOut):
            # The check catches this, and starts again with trials that keep every property.
            raise PropertyLeftOut(name)
        if isinstance(value, Unusable):
            raise ClaimError(f"{name!r} is {value.what}")
        return value


class Fields(_HasProperties, dict[str, Any]):
    """A dataclass as a check sees it: its fields and properties by key, and as attributes."""

    def __getattribute__(self, name: str) -> Any:
        """Return the field of this name if there is one, and otherwise the ordinary attribute.

        Fields come first, since one may be named like a dict's method `values`.
        """
        return self[name] if name in self else super().__getattribute__(name)

    def __missing__(self, name: str) -> Any:
        """Let `result[name]` give a property if no field has the name, or else raise KeyError."""
        return self._read_property(name)


def properties_of(value: object) -> list[str]:
    """Name the properties that a check can read of a result."""
    return list(value._properties) if isinstance(value, _HasProperties) else []


@cache
def _named_tuple_class(field_names: tuple[str, ...]) -> Any:
    """Make a class of named tuples that also allows `result["loss"]`, for a field or a property."""

    def get_item(self: Any, key: Any) -> Any:
        """Pick by position as a tuple does, or by the name of a field or a property."""
        if not isinstance(key, str):
            return tuple.__getitem__(self, key)
        if key in field_names:
            return tuple.__getitem__(self, field_names.index(key))
        return self._read_property(key)

    # With `rename`, a field whose name `namedtuple` would refuse, such as "class", gets a name such
    # as "_0". `result["class"]` still works, since `get_item` uses the original names.
    plain_class = namedtuple("result", field_names, rename=True)  # type: ignore[misc]
    base_classes = (_HasProperties, plain_class)
    return type("result", base_classes, {"__getitem__": get_item})


# The tags whose content only has to be passed to a class.
_CLASS_BY_TAG = {
    "float": float,
    "dict": dict,
    "tuple": tuple,
    "fields": Fields,
    "unusable": Unusable,
}


def _decode_tagged(tagged: dict[str, Any]) -> Any:
    """Rebuild the value that one JSON object stands for. The module's docstring lists the tags.

    `json.loads` calls this for the innermost objects first, so the content is already rebuilt.
    """
    [(tag, content)] = tagged.items()
    if tag == "array":
        return _decode_array(*content)
    if tag == "series":
        index, values = content
        return import_module("pandas").Series(values, index=index)
    if tag == "named":
        field_names, values = content
        return _named_tuple_class(field_names)(*values)
    if tag == "with properties":
        return _attach_properties(*content)
    if tag == "left out":
        return _LeftOut()
    return _CLASS_BY_TAG[tag](content)


def _decode_array(dtype: str, shape: list[int], base64_text: str) -> np.ndarray[Any, Any]:
    """Rebuild a writable numpy array from its encoded bytes."""
    read_only = np.frombuffer(base64.b64decode(base64_text), dtype)
    return read_only.reshape(shape).copy()


def _attach_properties(result: _HasProperties, pairs: list[tuple[str, Any]]) -> _HasProperties:
    """Give a decoded result its properties, from pairs of a name and a value, and return it."""
    result._properties = dict(pairs)
    return result
