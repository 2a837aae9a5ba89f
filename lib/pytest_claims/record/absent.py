"""Noting which fields a record's file lacks, because an older release wrote it.

Such a field gets its default when the record is opened. A history must not take that default for
something that the older run did, or every upgrade would look like an edit.
"""

from functools import cache
from typing import Any

from msgspec import Struct

# The default of this field is the true value for every record that lacks it.
_KNOWN_BY_DEFAULT = {"Check.rules"}


def absent_fields(record: Struct, content: dict[str, Any]) -> list[str]:
    """Name the fields that the JSON `content` of a record lacks, such as "Check.min_seeds"."""
    absent: set[str] = set()
    _collect(record, content, absent)
    return sorted(absent - _KNOWN_BY_DEFAULT)


def _collect(part: Struct, content: dict[str, Any], absent: set[str]) -> None:
    """Add to `absent` what the JSON of one part of a record lacks, also in the parts within it."""
    kind = type(part)
    absent.update(f"{kind.__name__}.{name}" for name in _field_names(kind) - content.keys())
    for name, value in content.items():
        if isinstance(value, dict | list) and name in _field_names(kind):
            _collect_within(getattr(part, name), value, absent)


def _collect_within(value: object, content: Any, absent: set[str]) -> None:
    """Call `_collect` on a field's value if that is a part of the record, or a list of parts."""
    if isinstance(value, Struct):
        _collect(value, content, absent)
    elif isinstance(value, list) and value and isinstance(value[0], Struct):
        for item, content_of_item in zip(value, content, strict=True):
            _collect_within(item, content_of_item, absent)


@cache
def _field_names(kind: type[Struct]) -> frozenset[str]:
    return frozenset(kind.__struct_fields__)
