"""Finding the fields in which two like parts of two records differ, such as two checks.

The problem. A reader who sees a claim turn red asks what has changed. Any list of things to look at
is out of date as soon as the record gains a field, and the history then wrongly blames the seeds.

The approach. Every field of the record is compared, unless `NOT_COMPARED` lists it. So a new field
needs nothing here, unless it holds a result, which differs from night to night by itself.

A field is known by its class and its name, as in "Check.max_seeds".
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct

from pytest_claims.record import Citation

# For each class of the record, the fields that hold a result or that can't affect one.
NOT_COMPARED = {
    "RunEntry": """
        id title source started seed seed_chosen complete partial exit_code seconds workers
        error_bound trials problems warnings selection absent_fields
    """,
    # A claim's checks are matched by `matching.py`, and are then compared one by one. They repeat
    # its choices, and each line of a curve is followed by the check of its last point.
    "ClaimEntry": """
        id key states_parameters section location verdict outcome message command seconds
        checks choices figures
    """,
    # `tables.py` follows the cells and the ranking.
    "TableEntry": "key paired cells ranking",
    "CurveEntry": "key x_name y_name log_x log_y references",
    "CurveLine": "key noun unverified longest_run_end means sds lows highs runs diverged",
    "Check": """
        key table verdict estimate interval range sd p_value detectable tasks allows_for_skew
        more_seeds identical never_varied short_sides means seconds error replay verified
        unverified_cause notes seeds values diverged
    """,
    "ConditionEntry": "means short_sides range infinite",
    "Citation": "wording_edition",
    "ChoiceEntry": "verified",
    "CandidateEntry": "mean diverged is_best",
    "ExperimentEntry": "unshared seconds",
    "Basis": "count error freedom runs halves",
    "CountedRows": "noun as_claimed dropped samples",
    # These follow from the content of the rows, which `CountedRows.contents` covers.
    "RowSource": "runs rows files ends left_out",
}

# In these fields, None or a missing item means "not known", and so is no change.
_MAY_BE_UNKNOWN = {
    "CountedRows.contents",
    "Environment.uncommitted",
    "ExperimentEntry.inputs",
}

# The items of two lists are compared with each other if they have the same value in such a field.
_NAMING_FIELDS = ("key", "phrase", "name")


class FieldChange(NamedTuple):
    """One field that differs between two records, or one item of a field that is a dict.

    A new release of numpy is the item "numpy" of the field "Environment.versions". `old` and `new`
    are then the two versions, and `was` and `now` the two `Environment`s that hold them.
    """

    field: str  # such as "Check.max_seeds"
    was: Any  # the object that holds the field, in the earlier record
    now: Any  # and in the later record
    old: Any  # the value of the field or of its item, in the earlier record
    new: Any  # and in the later record
    item: str | None = None  # the item's key in the dict. None if the whole field is meant


def changed_fields(
    was: Struct, now: Struct, skipped_fields: Collection[str] = ()
) -> list[FieldChange]:
    """Return what differs between two objects of one class, and between the objects within them.

    `skipped_fields` are passed over as those in `NOT_COMPARED` are, as when one record lacks them.
    """
    changes: list[FieldChange] = []
    for name, field in _compared_fields(type(now)).items():
        old = getattr(was, name)
        new = getattr(now, name)
        if old != new and field not in skipped_fields:
            changes += _innermost_changes(FieldChange(field, was, now, old, new), skipped_fields)
    return [change for change in changes if _is_a_sure_change(change)]


def items_by_name(items: Sequence[Struct]) -> dict[str, Struct]:
    """Name each item of a list by the first of `_NAMING_FIELDS` that it has, or by its position."""
    named = {}
    for position, item in enumerate(items, start=1):
        names = [getattr(item, field) for field in _NAMING_FIELDS if hasattr(item, field)]
        named[names[0] if names else str(position)] = item
    return named


def is_list_of_objects(value: object) -> bool:
    """Tell whether a value is a list that holds only objects of the record, or is empty."""
    return isinstance(value, list) and all(isinstance(item, Struct) for item in value)


@cache
def _compared_fields(kind: type[Struct]) -> dict[str, str]:
    """Map each compared field of a class to its full name: "alpha" to "Check.alpha"."""
    left_out = NOT_COMPARED.get(kind.__name__, "").split()
    names = [name for name in kind.__struct_fields__ if name not in left_out]
    return {name: f"{kind.__name__}.{name}" for name in names}


def _innermost_changes(
    change: FieldChange, skipped_fields: Collection[str]
) -> Iterator[FieldChange]:
    """Break the change of a field down into the changes within its objects, list or dict.

    Two `Environment`s may so give just the item "numpy" of "Environment.versions". The change of a
    plain value, such as a number, is yielded as it is.
    """
    old, new = change.old, change.new
    if isinstance(old, Struct) and isinstance(new, Struct):
        yield from changed_fields(old, new, skipped_fields)
    elif is_list_of_objects(old) and is_list_of_objects(new):
        yield from _changes_in_list(change, skipped_fields)
    elif isinstance(old, dict) and isinstance(new, dict):
        for item in sorted(old.keys() | new.keys()):
            if old.get(item) != new.get(item):
                yield change._replace(old=old.get(item), new=new.get(item), item=str(item))
    else:
        yield change


def _changes_in_list(change: FieldChange, skipped_fields: Collection[str]) -> Iterator[FieldChange]:
    """Yield the list's own change if it has gained or lost objects, and the changes in the rest."""
    old_items = items_by_name(change.old)
    new_items = items_by_name(change.new)
    if old_items.keys() != new_items.keys():
        yield change
    for name, item in new_items.items():
        if name in old_items:
            yield from changed_fields(old_items[name], item, skipped_fields)


def _is_a_sure_change(change: FieldChange) -> bool:
    """Tell whether a difference shows a real change, and not just that one record knows less."""
    if isinstance(change.now, Citation):
        # What differs is the cited paragraph. That shows an edit only if both records have the
        # paragraph, and have extracted its wording in the same way.
        return change.now.paragraph_differs_from(change.was)
    lacks_a_value = change.old is None or change.new is None
    return not (lacks_a_value and change.field in _MAY_BE_UNKNOWN)
