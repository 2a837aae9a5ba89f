"""A trial's result as JSON text.

Every result takes this form, shared or not, so a claim sees the same value wherever it came from
and always gets a copy of its own.
"""

import base64
import dataclasses
import json
import math
import reprlib
import sys
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from numbers import Real
from pathlib import PurePath
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError

MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class Result:
    """What one trial returned, and how it came about."""

    text: str
    half_precision: float = 0.0  # the epsilon of any 16-bit floats in it, which the text forgets
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    generators: str = ""  # a digest of the global random generators as the trial left them
    run: str = ""
    producer: str = ""  # the id of the check that computed it, or for which it was computed
    is_ahead: bool = (
        False  # computed by another worker's child, and so without the check's fixtures
    )
    is_first: bool = True  # of its experiment in its process, so it may have filled a cache
    after: list[str] = field(default_factory=list)  # on Dask: the keys that its process had run
    rewritten: list[str] = field(default_factory=list)  # files that it read and then replaced
    inherited: list[str] = field(default_factory=list)  # files it read that another trial wrote

    def value(self) -> Any:
        return json.loads(self.text, object_hook=_untag)


def encode(value: Any) -> tuple[str, float]:
    """The first two fields of its `Result`."""
    tagger = _Tagger()
    try:
        text = json.dumps(tagger.tag(value), separators=(",", ":"), allow_nan=False)
        return text, tagger.half_precision
    except RecursionError:
        raise ClaimError("something that contains itself") from None


class _Tagger:
    """Turns what JSON lacks into objects of one key; counts values on the way."""

    def __init__(self) -> None:
        self._room = MOST_VALUES
        self.half_precision = 0.0

    def _take(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            raise ClaimError(
                f"{MOST_VALUES - self._room:,} values or more, over the limit of {MOST_VALUES:,}. "
                "Return the summary that the claim needs"
            )

    def tag(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            tensor = value.detach().cpu()
            if tensor.dtype is torch.bfloat16:
                tensor, self.half_precision = tensor.float(), 2**-7
            value = tensor.numpy()
        if np.ma.isMaskedArray(value):
            value = np.ma.filled(value.astype(float), np.nan)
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
        if isinstance(value, Mapping):
            self._take(len(value))
            return {"dict": [[self.tag(key), self.tag(item)] for key, item in value.items()]}
        if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Series):
            return {"series": self.tag([list(value.index), list(value)])}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = dataclasses.fields(value)
            return {"fields": self.tag({f.name: getattr(value, f.name) for f in fields})}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return {"named": self.tag([tuple(value._fields), list(value)])}
        if isinstance(value, list | tuple):
            self._take(len(value))
            items = [self.tag(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        raise ClaimError(
            f"the {type(value).__name__} {reprlib.repr(value)}. An experiment returns numbers, "
            "bools, or dicts, lists, arrays, dataclasses, named tuples and Series of them"
        )


class Fields(dict[str, Any]):
    """A dataclass as a check sees it: its fields by key, and as attributes."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)


@cache
def _named_tuple(names: tuple[str, ...]) -> Any:
    """Its fields can also be picked by name."""

    def pick(self: tuple[Any, ...], key: Any) -> Any:
        if isinstance(key, str):
            return dict(zip(names, self, strict=True))[key]
        return tuple.__getitem__(self, key)

    return type("result", (namedtuple("result", names, rename=True),), {"__getitem__": pick})


def _untag(tagged: dict[str, Any]) -> Any:
    ((tag, content),) = tagged.items()
    if tag == "array":
        dtype, shape, data = content
        return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    if tag == "series":
        return import_module("pandas").Series(content[1], index=content[0])
    if tag == "named":
        return _named_tuple(content[0])(*content[1])
    return {"float": float, "dict": dict, "tuple": tuple, "fields": Fields}[tag](content)
