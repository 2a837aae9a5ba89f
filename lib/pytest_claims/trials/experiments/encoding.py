"""Turns what a trial has returned into JSON text, in the trial's own process.

JSON has few types, so each other value becomes an object with a single key, its tag, as in
`{"tuple": [1, 2]}`. `results` lists the tags, and reads the text back.

A result may hold things that no check will read, such as a model beside its score. So a part that
can't be stored is no error here, and is tagged "unusable". Only a result that can't be stored at
all raises ClaimError. Each such message is a phrase, which ends "On seed 3, train() returned ...".
"""

import base64
import dataclasses
import json
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from numbers import Real
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.batches import SeedSlice, dataclass_fields
from pytest_claims.trials.experiments.properties import (
    Getters,
    PropertyBudget,
    PropertyName,
    attribute_names,
    property_names,
)
from pytest_claims.trials.experiments.results import Fields

# A judgement: room for a prediction on each example of a large data set, but not for a large model.
_MAX_VALUES = 2_000_000
_MAX_NESTED_PROPERTIES = 3  # as in `result.best.counts.accuracy`

# numpy's codes for kinds of dtype.
_NUMERIC_KINDS = "biuf"  # bool, signed integer, unsigned integer and float
_OBJECT_AND_STRING_KINDS = "OU"

_FLOAT16_EPSILON = 2**-10
_BFLOAT16_EPSILON = 2**-7

_LEFT_OUT = {"left out": None}
_CONTAINS_ITSELF = "something that contains itself"


class EncodedResults(NamedTuple):
    """What one trial has returned, in the form in which a `TrialResult` holds it."""

    text: str  # a line of JSON for each of the trial's seeds
    # The relative rounding error of any 16-bit floats in the result, such as 2**-10 for float16.
    # It is 0 if there are none. A check allows for that much rounding.
    half_precision: float


def encode_results(values: list[Any], budget: PropertyBudget | None = None) -> EncodedResults:
    """Encode what one trial has returned. `values` has one result for each of the trial's seeds.

    Each `@property` of a returned dataclass or named tuple is computed and stored too. `budget` may
    leave out the slow and the huge ones. Without a budget, they are all kept.
    """
    encoder = _ResultEncoder(budget or PropertyBudget())
    try:
        lines = [
            json.dumps(encoder.encode(value), separators=(",", ":"), allow_nan=False)
            for value in values
        ]
    except RecursionError:  # endless nesting, which the test for cycles has not caught
        raise ClaimError(_CONTAINS_ITSELF) from None
    return EncodedResults("\n".join(lines), encoder.half_precision)


class _ResultEncoder:
    """Turns the values of one trial into what `json.dumps` takes, and limits their size."""

    def __init__(self, budget: PropertyBudget) -> None:
        self.half_precision = 0.0  # the largest epsilon of any 16-bit floats so far
        self._budget = budget
        self._value_count = 0  # the items and characters so far, which `_MAX_VALUES` limits
        self._property_names: Callable[[type], list[str]] = cache(property_names)
        # The containers and the properties that the current value lies within. They reveal cycles.
        self._enclosing_ids: set[int] = set()
        self._enclosing_properties: list[PropertyName] = []

    def encode(self, value: Any) -> Any:
        """Return the JSON form of a value, or raise ClaimError if it has none.

        This handles tensors and numpy's numbers. It passes all else to `_encode_python_value`,
        which handles plain values and passes containers on to `_encode_object`.
        """
        value = self._without_tensor_or_mask(value)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMERIC_KINDS:
            return self._encode_numpy_numbers(value)
        return self._encode_python_value(value)

    def _without_tensor_or_mask(self, value: Any) -> Any:
        """Convert a tensor or a masked array to a plain one. Any other value stays as it is."""
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            return self._tensor_as_array(value)
        if np.ma.isMaskedArray(value):
            return _without_mask(value)
        return value

    def _encode_numpy_numbers(self, array: Any) -> Any:
        """Encode a numeric array or a number of numpy, and note float16 in `half_precision`."""
        if array.dtype == np.float16:
            self.half_precision = max(self.half_precision, _FLOAT16_EPSILON)
        if array.ndim > 0:
            return self._encode_array(array)
        return self._encode_python_value(array.item())

    def _encode_python_value(self, value: Any) -> Any:
        """Encode text, a path, None or a number, and leave all else to `_encode_object`."""
        if isinstance(value, PurePath):
            value = str(value)
        if isinstance(value, str):
            self._count_values(len(value))
            return value
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, Real):
            # JSON has no NaN or infinity, so these are tagged text, as in {"float": "nan"}.
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> Any:
        """Encode a mapping, a Series or a DataFrame, an object with fields, or a sequence.

        Special kinds are tested before general ones, since `Fields` is also a mapping and a named
        tuple is also a tuple. An object of none of these kinds is tried as an array or a number.
        """
        if isinstance(value, SeedSlice):
            return self._encode_seed_slice(value)
        if isinstance(value, Fields):  # a dataclass that has been decoded from an earlier result
            plain_dict = dict(dict.items(value))  # `value.items` might be one of its fields
            return {"fields": self.encode(plain_dict)}
        if isinstance(value, Mapping):
            return self._encode_mapping(value)

        pandas = sys.modules.get("pandas")
        if pandas and isinstance(value, pandas.Series):
            return self._encode_series(value)
        if pandas and isinstance(value, pandas.DataFrame):
            return self._encode_mapping(dict(value.items()))

        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._encode_dataclass(value)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._encode_named_tuple(value)
        if isinstance(value, SimpleNamespace):
            return {"fields": self.encode(vars(value))}
        if isinstance(value, list | tuple | deque | range):
            return self._encode_sequence(value)
        array_list_or_float = self._convert_unknown_type(value)
        return self.encode(array_list_or_float)

    def _encode_sequence(self, sequence: Collection[Any]) -> Any:
        self._count_values(len(sequence))
        items = list(map(self._encode_or_tag_unusable, sequence))
        return {"tuple": items} if isinstance(sequence, tuple) else items

    def _encode_seed_slice(self, seed_slice: SeedSlice) -> Any:
        """Encode what one seed gets of a dataclass that a batch has returned."""
        encoded = {"fields": self.encode(seed_slice.fields)}
        return self._with_properties(encoded, seed_slice.kind, seed_slice.properties)

    def _encode_dataclass(self, value: Any) -> Any:
        """Encode the fields and the properties of a dataclass."""
        fields = dataclass_fields(value)
        encoded = {"fields": self.encode(fields)}
        return self._with_properties(encoded, type(value), self._getters_of(value, fields))

    def _encode_named_tuple(self, value: Any) -> Any:
        """Encode the fields and the properties of a named tuple.

        `Point(x=1, y=2)` is stored as its names ("x", "y"), followed by its values [1, 2].
        """
        names = tuple(value._fields)
        encoded = {"named": self.encode([names, list(value)])}
        return self._with_properties(encoded, type(value), self._getters_of(value, names))

    def _encode_array(self, array: Any) -> Any:
        self._count_values(array.size)
        data = base64.b64encode(array.tobytes()).decode()
        return {"array": [array.dtype.str, array.shape, data]}

    def _encode_mapping(self, mapping: Mapping[Any, Any]) -> Any:
        self._count_values(len(mapping))
        pairs = [
            [self._encode_key(key), self._encode_or_tag_unusable(item)]
            for key, item in mapping.items()
        ]
        return {"dict": pairs}

    def _encode_series(self, series: Any) -> Any:
        self._count_values(len(series))
        index = list(map(self._encode_key, series.index))
        values = list(map(self._encode_or_tag_unusable, series))
        return {"series": [index, values]}

    def _encode_or_tag_unusable(self, value: Any) -> Any:
        """Encode an item or a field of a result. Unlike `encode`, this raises no ClaimError.

        A part that can't be stored, or that contains itself, is tagged "unusable" instead. It then
        does not count towards the limit on values.
        """
        if type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
            return value  # a short cut, for long lists of numbers
        if id(value) in self._enclosing_ids:
            return {"unusable": _CONTAINS_ITSELF}
        count_before = self._value_count
        self._enclosing_ids.add(id(value))
        try:
            return self.encode(value)
        except ClaimError as error:
            self._value_count = count_before  # none of it is stored
            return {"unusable": str(error)}
        finally:
            self._enclosing_ids.discard(id(value))

    def _encode_key(self, key: Any) -> Any:
        """Encode the key of a dict. One that would not be hashable once decoded becomes text."""
        encoded = self._encode_or_tag_unusable(key)
        is_plain_json = not isinstance(encoded, dict)
        if is_plain_json:
            return encoded
        # `encoded` is now {tag: content}. A tuple or a NaN can be a key again once it is decoded.
        has_hashable_tag = "tuple" in encoded or "float" in encoded
        return encoded if has_hashable_tag else str(key)

    def _count_values(self, count: int) -> None:
        """Count values that are about to be stored, and raise ClaimError if they are too many."""
        self._value_count += count
        if self._value_count > _MAX_VALUES:
            raise ClaimError(
                f"{self._value_count:,} values or more, over the limit of {_MAX_VALUES:,}. "
                "Return the summary that the claim needs"
            )

    def _getters_of(self, value: object, fields: Collection[str]) -> Getters:
        """Return, by name, a function that reads each public property or attribute of an object.

        The names in `fields` are left out, since they are stored as fields already.
        """
        names = [*self._property_names(type(value)), *attribute_names(value)]
        return {name: partial(getattr, value, name) for name in names if name not in fields}

    def _with_properties(self, encoded: Any, kind: type, getters: Getters) -> Any:
        """Return an object's encoded fields together with its properties, which are computed here.

        `kind` is the object's class. Without properties, the result is just `encoded`. Otherwise it
        is {"with properties": [encoded, [[name, value], ...]]}.
        """
        if not getters:
            return encoded
        pairs = [
            [name, self._encode_property_unless_skipped(PropertyName(kind.__name__, name), getter)]
            for name, getter in getters.items()
        ]
        return {"with properties": [encoded, pairs]}

    def _encode_property_unless_skipped(
        self, name: PropertyName, getter: Callable[[], object]
    ) -> Any:
        """Encode a property and time it, or skip it if it is nested too deeply or known as slow."""
        enclosing = self._enclosing_properties
        lies_within_itself = name in enclosing
        if lies_within_itself or len(enclosing) >= _MAX_NESTED_PROPERTIES:
            return _unusable_property(name, "lies too deep within other properties")
        if self._budget.is_too_slow(name):
            return _LEFT_OUT
        enclosing.append(name)
        started = time.perf_counter()
        try:
            return self._compute_and_encode_property(name, getter)
        finally:
            self._budget.add_time_and_mark_if_slow(name, time.perf_counter() - started)
            enclosing.pop()

    def _compute_and_encode_property(self, name: PropertyName, getter: Callable[[], object]) -> Any:
        """Encode what `getter` returns. It is "left out" if too large, and "unusable" if it raises.

        Its values count against the budget for properties, and not against the result's limit.
        """
        count_of_result = self._value_count
        self._value_count = 0  # from here on, this counts the property's own values
        try:
            encoded = self._encode_or_tag_unusable(getter())
            has_room = self._budget.try_to_reserve_room(self._value_count)
            return encoded if has_room else _LEFT_OUT
        except Exception as error:
            return _unusable_property(name, f"raised {type(error).__name__}: {error}")
        finally:
            self._value_count = count_of_result

    def _tensor_as_array(self, tensor: Any) -> Any:
        """Convert a tensor of torch to a numpy array, and note bfloat16 in `half_precision`."""
        on_cpu = tensor.detach().cpu()
        if on_cpu.dtype is sys.modules["torch"].bfloat16:  # numpy has no such dtype
            on_cpu = on_cpu.float()
            self.half_precision = _BFLOAT16_EPSILON
        try:
            return on_cpu.numpy()
        except Exception:
            raise _unstorable_error(tensor) from None

    def _convert_unknown_type(self, value: Any) -> Any:
        """Convert a value such as a JAX array or a Decimal to a numpy array, a list or a float.

        Raise ClaimError if the value is neither like an array nor like a number.
        """
        if hasattr(type(value), "__array__"):
            return self._convert_array_like(value)
        if hasattr(type(value), "__float__"):
            return _convert_or_refuse(float, value)
        raise _unstorable_error(value)

    def _convert_array_like(self, value: Any) -> Any:
        """Convert an array of numbers to numpy's, and one of strings or objects to a list."""
        array = _convert_or_refuse(np.asarray, value)
        if array.dtype.name == "bfloat16":
            array = array.astype(np.float32)
            self.half_precision = _BFLOAT16_EPSILON
        if array.dtype.kind in _NUMERIC_KINDS:
            return array
        if array.dtype.kind in _OBJECT_AND_STRING_KINDS and array.ndim > 0:
            return array.tolist()
        raise _unstorable_error(value)


def _unusable_property(name: PropertyName, fault: str) -> dict[str, str]:
    """Tag a property that can't be stored. `fault` is a clause such as "raised KeyError"."""
    return {"unusable": f"the property {name.class_name}.{name.attribute}, which {fault}"}


def _without_mask(masked_array: Any) -> Any:
    """Replace the masked items of an array by NaN, or by None if it is not numeric."""
    if masked_array.dtype.kind in _NUMERIC_KINDS:
        return np.ma.filled(masked_array.astype(float), np.nan)
    return masked_array.tolist()


def _convert_or_refuse(convert: Callable[[Any], Any], value: object) -> Any:
    """Return `convert(value)`. If that fails, the value is one that can't be stored."""
    try:
        return convert(value)
    except Exception:
        raise _unstorable_error(value) from None


def _unstorable_error(value: object) -> ClaimError:
    """Build the error for a value that can't be stored.

    The message names only its type, since its text may differ between two runs of one trial.
    """
    return ClaimError(
        f"an object of type {type(value).__name__}. A check reads numbers, bools, what converts to "
        "an array or a float, and dicts, lists, dataclasses, named tuples and Series of them"
    )
