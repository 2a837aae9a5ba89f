"""Takes one object apart, into a plain header and the values that it holds.

A `Describer` calls these functions for each object that it meets. Each knows some kinds of
object, and returns None for all others. None of them goes deeper than the object itself.

A header is digested by its `repr`, so it holds only strings, numbers, and lists or tuples of
them. The seed of an example is derived from its digest, so a change to any header here changes
the results of claims on examples.
"""

import dataclasses
import enum
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from types import CodeType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.digest import sha

# The types whose values hold no others, and are spelt out in full by their `repr`.
ATOMIC_TYPES = {type(None), bool, int, float, complex, str, range, type(...)}

# An array of floats with fewer items is taken apart, so that the fingerprint notes its numbers.
_SMALL_ARRAY_SIZE = 1000
_NUMPY_STRING_KIND = "T"  # of `StringDType`, whose arrays hold pointers and not their text
_PICKLE_PROTOCOL = 4

ArrayDigester = Callable[[np.ndarray[Any, Any]], str]


class ValueDescription(NamedTuple):
    """One object, taken apart one level deep."""

    header: object  # all that matters about the object apart from its parts, in plain values
    parts: Iterable[Any] = ()  # the values that it holds, which may be a one-shot iterator


def describe_builtin(value: Any) -> ValueDescription | None:
    """Describe bytes, a list, a tuple, a dict, a slice, a partial or a bound method.

    Their subclasses are left to other rules, since those may have more state.
    """
    kind = type(value)
    if kind in (list, tuple):
        return ValueDescription(kind.__name__, value)
    if kind is dict:
        keys_and_values = chain.from_iterable(value.items())
        return ValueDescription("dict", keys_and_values)
    if kind in (bytes, bytearray):
        return ValueDescription([kind.__name__, sha(bytes(value))])
    if kind is slice:
        return ValueDescription("slice", [value.start, value.stop, value.step])
    if kind is partial:
        return ValueDescription("partial", [value.func, value.args, value.keywords])
    if kind is MethodType:
        return ValueDescription("method", [value.__func__, value.__self__])
    return None


def describe_set(value: Any) -> ValueDescription | None:
    """Describe a set with its items sorted, since each process has another order of its own."""
    if type(value) not in (set, frozenset):
        return None
    return ValueDescription(type(value).__name__, sorted(value, key=_sort_key_in_set))


def _sort_key_in_set(item: Any) -> str:
    """Return the text to sort a set's item by: its `repr`, if that is the same in every process.

    All other items get the same key, the empty text, so sorting leaves them in the set's own order.
    At worst, that gives two equal sets two digests.
    """
    if type(item) in ATOMIC_TYPES or isinstance(item, bytes | enum.Enum | Path):
        return repr(item)
    if type(item) is tuple and are_all_atomic(item):
        return repr(item)
    return ""


def are_all_atomic(values: Iterable[object]) -> bool:
    return all(type(value) in ATOMIC_TYPES for value in values)


def describe_by_fields(value: Any) -> ValueDescription | None:
    """Describe a named tuple, a dataclass, a namespace or a scikit-learn estimator."""
    kind = type(value)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        attributes = getattr(value, "__dict__", None)  # a subclass may have some beside the fields
        return ValueDescription("namedtuple", [kind, tuple(value), attributes])
    if _is_pure_dataclass(kind):
        # The state has the fields that are hidden from repr and ==, and attributes set later.
        return ValueDescription("dataclass", [kind, object.__getstate__(value)])
    if kind in (Namespace, SimpleNamespace) or _is_sklearn_estimator(value):
        return ValueDescription("attributes", [kind, vars(value)])
    return None


def _is_pure_dataclass(kind: type) -> bool:
    """Say whether this is a dataclass whose attributes are all of its state.

    One that also derives from `list`, say, has items that are no attributes. So each base class
    must be a dataclass too, or one such as `ABC` or `Generic`, which holds nothing.
    """
    if not dataclasses.is_dataclass(kind):
        return False
    class_and_bases = kind.__mro__[:-1]  # without `object`
    return all(
        dataclasses.is_dataclass(base) or base.__module__ in ("abc", "typing")
        for base in class_and_bases
    )


def _is_sklearn_estimator(value: Any) -> bool:
    """Say whether this is a scikit-learn estimator, without importing that library."""
    base_class = getattr(sys.modules.get("sklearn.base"), "BaseEstimator", None)
    return base_class is not None and isinstance(value, base_class)


def describe_numpy_value(value: Any, digest_array: ArrayDigester) -> ValueDescription | None:
    """Describe an array, a scalar or a dtype of numpy. `digest_array` digests an array's bytes.

    Two kinds of array give None, like values that are not numpy's, since their bytes do not tell
    all. A subclass, such as a masked array, may have more state. And the bytes of a `StringDType`
    array are only pointers to its text.
    """
    if isinstance(value, np.dtype):
        return ValueDescription(["dtype", repr(value)])
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return None
    if value.dtype.kind == _NUMPY_STRING_KIND:
        return None
    return _describe_array(value, digest_array)


def _describe_array(value: Any, digest_array: ArrayDigester) -> ValueDescription:
    """Describe an array or a scalar of numpy by its type, dtype, shape, memory order and items.

    The items of an array of objects, or of a small array of floats, become the description's parts.
    Any other array has no parts, and has one digest of its bytes in the header.
    """
    layout = [type(value).__name__, repr(value.dtype), value.shape, value.flags.f_contiguous]
    if value.dtype.hasobject:  # the bytes are only pointers, so the objects become the parts
        return ValueDescription(layout, value.flat)
    # A small array may be a list of made-up results that an experiment only looks up. To notice
    # that, a fingerprint collects the floats that it meets, so these are handed over one by one.
    if value.dtype == float and value.size < _SMALL_ARRAY_SIZE:
        return ValueDescription(layout, map(float, value.flat))
    return ValueDescription([layout, digest_array(np.asarray(value))])


def describe_torch_value(value: Any, digest_array: ArrayDigester) -> ValueDescription | None:
    """Describe a tensor, a dtype or a device of torch. `digest_array` digests a tensor's bytes.

    A subclass of tensor, other than `Parameter`, may have more state and so gives None.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if isinstance(value, torch.dtype | torch.device):
        return ValueDescription(["torch", repr(value)])
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return None
    return _describe_tensor(value, digest_array)


def _describe_tensor(value: Any, digest_array: ArrayDigester) -> ValueDescription | None:
    """Describe a tensor by its layout and its bytes. Give None if the bytes can't be read."""
    torch = sys.modules["torch"]
    try:
        flat = value.detach().cpu().contiguous().view(-1)
        raw_bytes = flat.view(torch.uint8).numpy()  # numpy lacks some dtypes, such as bfloat16
        layout = [value.dtype, value.device, value.shape, value.stride(), value.requires_grad]
        return ValueDescription([type(value).__name__, repr(layout), digest_array(raw_bytes)])
    except (RuntimeError, TypeError):  # a sparse or a quantised tensor has no plain bytes
        return None


def describe_bytecode(code: CodeType) -> ValueDescription:
    """Describe a code object without its file and line numbers, which change no result."""
    instructions = sha(code.co_code + code.co_exceptiontable)
    arguments_and_names = [
        code.co_argcount,
        code.co_kwonlyargcount,
        code.co_varnames,
        code.co_names,
    ]
    return ValueDescription(["code", instructions, arguments_and_names], code.co_consts)


def describe_by_pickling(value: Any) -> ValueDescription | None:
    """Describe any object by what pickle would save of it. Return None if it can't be pickled.

    Nothing is really pickled. `__reduce_ex__` returns pickle's recipe for the object: a function
    that makes it, that function's arguments, and the object's state. Those become the parts.
    """
    try:
        reduced = value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:
        return None
    if isinstance(reduced, str):  # pickle would save only the name of a global
        return ValueDescription(["global", reduced])
    return ValueDescription("object", _expand_iterators(reduced))


def _expand_iterators(reduced: Iterable[Any]) -> Iterator[Any]:
    """Yield the entries of a recipe from `__reduce_ex__`, with each iterator unpacked.

    The recipe for a subclass of list or dict gives the items as an iterator. For example, `(make,
    args, state, iter([1, 2]))` yields make, args, state, 1 and 2.
    """
    for part in reduced:
        if isinstance(part, Iterator):
            yield from part
        else:
            yield part
