"""Noting which fields a record's file lacks, because an older release wrote it.

Such a field gets its default when the record is opened. A history must not take that default for
something that the older run did, or every upgrade would look like an edit.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct

# Fields that never count as absent, because their default is known to be true of an old record.
# A check from before the field `rules` was decided by edition 1 of the rules, which is the default.
_KNOWN_BY_DEFAULT = {"Check.rules"}


def absent_fields(record: Struct, content: dict[str, Any]) -> list[str]:
    """Name the fields that a record's JSON lacks, such as "Check.min_seeds".

    `content` is the parsed JSON from which `record` was made. A field is not named if the default
    that it has got is known to be right.
    """
    absent = set(_absent_from_object(record, content))
    return sorted(absent - _KNOWN_BY_DEFAULT)


def _absent_from_object(struct: Struct, json_object: dict[str, Any]) -> Iterator[str]:
    """Yield "Class.field" for each field that the JSON lacks, in `struct` or in nested structs."""
    struct_type = type(struct)
    field_names = _field_names(struct_type)
    absent_names = field_names - json_object.keys()
    for name in absent_names:
        yield f"{struct_type.__name__}.{name}"

    for name, json_value in json_object.items():
        may_hold_structs = isinstance(json_value, dict | list)
        # The JSON may also have fields that this release does not know.
        if may_hold_structs and name in field_names:
            yield from _absent_from_field(getattr(struct, name), json_value)


def _absent_from_field(value: object, json_value: Any) -> Iterator[str]:
    """Yield the absent fields of a value that is a struct or a list of them. Others have none."""
    if isinstance(value, Struct):
        yield from _absent_from_object(value, json_value)
    elif isinstance(value, list) and value and isinstance(value[0], Struct):
        for item, json_item in zip(value, json_value, strict=True):
            yield from _absent_from_field(item, json_item)


@cache
def _field_names(kind: type[Struct]) -> frozenset[str]:
    return frozenset(kind.__struct_fields__)
