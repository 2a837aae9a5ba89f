"""A trial's result as JSON text.

Every result takes this form, shared or not, so a claim sees the same value wherever it came from
and always gets a copy of its own.
"""

import base64
import dataclasses
import json
import math
import sys
import time
from collections import deque, namedtuple
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from numbers import Real
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.properties import (
    Getters,
    Property,
    PropertyBudget,
    PropertyLeftOut,
    attribute_names,
    property_names,
)

MAX_VALUES = 2_000_000
_MAX_NESTED_PROPERTIES = 3  # as in `result.best.counts.accuracy`

_LEFT_OUT = {"left out": None}  # stands for a property in the text


@dataclass(frozen=True)
class TrialResult:
    """What one trial returned, and how it came about."""

    text: str
    half_precision: float = 0.0  # the epsilon of any 16-bit floats in it, which the text forgets
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    run: str = ""  # the id of the run that computed it
    producer: str = ""  # the id of the verb's call that computed it, and so of a claim's set-up
    process: str = ""  # the id of the process that it ran in
    turn: int = 0  # how many trials that process had run before

    def value(self) -> Any:
        return json.loads(self.text, object_hook=_untag)

    @property
    def lacks_properties(self) -> bool:
        return '{"left out":null}' in self.text  # within a string, the quotes would be escaped

    def parts(self) -> list["TrialResult"]:
        """One for each seed. The text of a batch has a line for each."""
        texts = self.text.split("\n")
        return [dataclasses.replace(self, text=text) for text in texts] if texts[1:] else [self]

    split_by_seed = parts  # BRIDGE


def encode(values: list[Any], budget: PropertyBudget | None = None) -> tuple[str, float]:
    """The first two fields of the `TrialResult` of a trial with these values, one for each seed."""
    tagger = _Tagger(budget or PropertyBudget())
    try:
        lines = [json.dumps(tagger.tag(v), separators=(",", ":"), allow_nan=False) for v in values]
        return "\n".join(lines), tagger.half_precision
    except RecursionError:
        raise ClaimError("something that contains itself") from None


class Unusable:
    """Stands for a field of a result that can't be stored. Only reading it is an error."""

    def __init__(self, what: str) -> None:
        self.what = what

    def __repr__(self) -> str:
        return f"<{self.what}>"

    def _refuse(self, *_: object) -> NoReturn:
        raise ClaimError(f"a field that the check reads is {self.what}")

    __float__ = __bool__ = __len__ = __iter__ = __getitem__ = __call__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()


class _Tagger:
    """Turns what JSON lacks into objects of one key; counts values on the way."""

    def __init__(self, budget: PropertyBudget) -> None:
        self._room, self._budget = MAX_VALUES, budget
        self._property_names: Callable[[type], list[str]] = cache(property_names)
        self._open_properties: list[Property] = []  # those whose values are being tagged
        self._open: set[int] = set()  # the ids of the fields that are being tagged
        self.half_precision = 0.0

    def _take(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            raise ClaimError(
                f"{MAX_VALUES - self._room:,} values or more, over the limit of {MAX_VALUES:,}. "
                "Return the summary that the claim needs"
            )

    def _field(self, value: Any) -> Any:
        """A part of a result, which no check may ever read."""
        if type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
            return value
        if id(value) in self._open:
            return {"unusable": "something that contains itself"}
        room = self._room
        self._open.add(id(value))
        try:
            return self.tag(value)
        except ClaimError as error:
            self._room = room
            return {"unusable": str(error)}
        finally:
            self._open.discard(id(value))

    def _key(self, key: Any) -> Any:
        tagged = self._field(key)
        return (
            str(key) if isinstance(tagged, dict) and tagged.keys() - {"tuple", "float"} else tagged
        )

    def tag(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            tensor = value.detach().cpu()
            if tensor.dtype is torch.bfloat16:
                tensor, self.half_precision = tensor.float(), 2**-7
            value = _converted(tensor.numpy, value)
        if np.ma.isMaskedArray(value):
            is_numeric = value.dtype.kind in "biuf"
            value = np.ma.filled(value.astype(float), np.nan) if is_numeric else value.tolist()
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            if value.dtype == np.float16:
                self.half_precision = max(self.half_precision, 2**-10)
            if value.ndim:
                self._take(value.size)
                data = base64.b64encode(value.tobytes()).decode()
                return {"array": [value.dtype.str, value.shape, data]}
            value = value.item()
        if isinstance(value, str | PurePath):
            value = value if isinstance(value, str) else str(value)
            self._take(len(value))
            return value
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, Real):
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        if isinstance(value, PartOfBatch):
            tagged = {"fields": self.tag(value.fields)}
            return self._with_properties(tagged, value.kind, value.properties)
        if isinstance(value, Fields):
            return {"fields": self.tag(dict(dict.items(value)))}
        if isinstance(value, Mapping):
            self._take(len(value))
            return {"dict": [[self._key(key), self._field(item)] for key, item in value.items()]}
        if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Series):
            self._take(len(value))
            return {"series": [list(map(self._key, value.index)), list(map(self._field, value))]}
        if pandas and isinstance(value, pandas.DataFrame):
            return self.tag(dict(value.items()))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            tagged = {"fields": self.tag(fields)}
            return self._with_properties(tagged, type(value), self._getters(value, fields))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            tagged = {"named": self.tag([tuple(value._fields), list(value)])}
            return self._with_properties(tagged, type(value), self._getters(value, value._fields))
        if isinstance(value, SimpleNamespace):
            return {"fields": self.tag(vars(value))}
        if isinstance(value, list | tuple | deque | range):
            self._take(len(value))
            items = list(map(self._field, value))
            return {"tuple": items} if isinstance(value, tuple) else items
        return self.tag(self._as_numbers(value))

    def _getters(self, value: object, fields: Collection[str]) -> Getters:
        names = [*self._property_names(type(value)), *attribute_names(value)]
        return {name: partial(getattr, value, name) for name in names if name not in fields}

    def _with_properties(self, tagged: Any, kind: type, getters: Getters) -> Any:
        if not getters:
            return tagged
        pairs = [[name, self._property((kind.__name__, name), getters[name])] for name in getters]
        return {"with properties": [tagged, pairs]}

    def _property(self, which: Property, get: Callable[[], object]) -> Any:
        """Compute and tag a property. If that fails, only a check that reads it gets an error."""
        label = f"the property {'.'.join(which)}"
        if which in self._open_properties or len(self._open_properties) >= _MAX_NESTED_PROPERTIES:
            return {"unusable": f"{label}, which lies too deep within other properties"}
        if self._budget.is_too_slow(which):
            return _LEFT_OUT
        # It has room of its own, so that it can't crowd out a field.
        room_of_fields, self._room = self._room, MAX_VALUES
        self._open_properties.append(which)
        started = time.perf_counter()
        try:
            tagged = self._field(get())
            return tagged if self._budget.take_room(MAX_VALUES - self._room) else _LEFT_OUT
        except Exception as error:
            return {"unusable": f"{label}, which raised {type(error).__name__}: {error}"}
        finally:
            self._budget.spend(which, time.perf_counter() - started)
            self._open_properties.pop()
            self._room = room_of_fields

    def _as_numbers(self, value: Any) -> Any:
        """Another library's array or number, such as JAX's or a Decimal."""
        if hasattr(type(value), "__array__"):
            array = _converted(lambda: np.asarray(value), value)
            if array.dtype.name == "bfloat16":
                array, self.half_precision = array.astype(np.float32), 2**-7
            if array.dtype.kind in "biuf":
                return array
            if array.dtype.kind in "OU" and array.ndim:
                return array.tolist()
        elif hasattr(type(value), "__float__"):
            return _converted(lambda: float(value), value)
        raise _refusal(value)


def _converted(convert: Callable[[], Any], value: object) -> Any:
    try:
        return convert()
    except Exception:
        raise _refusal(value) from None


def _refusal(value: object) -> ClaimError:
    """It does not show the value, whose text may differ between two runs of one trial."""
    return ClaimError(
        f"an object of type {type(value).__name__}. A check reads numbers, bools, what converts to "
        "an array or a float, and dicts, lists, dataclasses, named tuples and Series of them"
    )


@dataclass(frozen=True)
class PartOfBatch:
    """One seed's part of a dataclass or a named tuple whose fields have an entry for each seed."""

    kind: type
    fields: dict[str, Any]
    properties: Getters


class _HasProperties:
    """Lets the stored properties of a result be read as attributes. They are no fields of it."""

    _properties: Mapping[str, Any] = {}

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._properties:
            return self._property(name)
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"This result has no {name!r}. A check gets the fields and the public properties of "
            "what an experiment returns, but not its methods. Call a method in the experiment, or "
            "make it a property."
        )

    def _property(self, name: str) -> Any:
        value = self._properties[name]
        if value is PropertyLeftOut:
            raise PropertyLeftOut(name)
        if isinstance(value, Unusable):
            raise ClaimError(f"{name!r} is {value.what}")
        return value


class Fields(_HasProperties, dict[str, Any]):
    """A dataclass as a check sees it: its fields and properties by key, and as attributes."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)

    def __missing__(self, name: str) -> Any:
        return self._property(name)


def properties_of(value: object) -> list[str]:
    """List the properties that a check can read of a result."""
    return list(value._properties) if isinstance(value, _HasProperties) else []


@cache
def _named_tuple(names: tuple[str, ...]) -> Any:
    """Make a named tuple whose fields and properties can also be picked by name."""

    def pick(self: Any, key: Any) -> Any:
        if not isinstance(key, str):
            return tuple.__getitem__(self, key)
        return tuple.__getitem__(self, names.index(key)) if key in names else self._property(key)

    plain = namedtuple("result", names, rename=True)  # type: ignore[misc]
    return type("result", (_HasProperties, plain), {"__getitem__": pick})


def _untag(tagged: dict[str, Any]) -> Any:
    ((tag, content),) = tagged.items()
    if tag == "array":
        dtype, shape, data = content
        return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    if tag == "series":
        return import_module("pandas").Series(content[1], index=content[0])
    if tag == "named":
        return _named_tuple(content[0])(*content[1])
    if tag == "with properties":
        result, pairs = content
        result._properties = dict(pairs)
        return result
    if tag == "left out":
        return PropertyLeftOut
    kinds = {"float": float, "dict": dict, "tuple": tuple, "fields": Fields, "unusable": Unusable}
    return kinds[tag](content)


encode_results = encode  # BRIDGE
