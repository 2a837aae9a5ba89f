"""Splits what a trial with `SEEDS(n)` has returned into one result for each seed.

The trial may return a sequence with an entry for each seed, or a dict whose keys are the seeds. It
may also return named fields that each have such a sequence, which are then read as the columns of
a table: `{"loss": [0.3, 0.4]}` becomes `[{"loss": 0.3}, {"loss": 0.4}]`.
"""

import dataclasses
from collections.abc import Container, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.properties import Getters, attribute_names, property_names


@dataclasses.dataclass(frozen=True)
class PartOfBatch:
    """One seed's part of an object that a batch has returned, such as a dataclass.

    The first part of `Scores(loss=[0.3, 0.4])` has the kind `Scores` and the fields {"loss": 0.3}.

    `encoding.py` turns it into a result. Unlike a dict, it keeps the class, which is needed in
    order to add the properties as for any other object of that class.
    """

    kind: type
    fields: dict[str, Any]
    properties: Getters  # for each `@property` by name, a function that gives this seed's entry


def split_batch(value: Any, seeds: tuple[int, ...]) -> list[Any]:
    """Return one result for each seed of a batch, or raise ClaimError if the count is wrong.

    `value` is read as the first of these that fits: a dict whose keys are the seeds, named fields
    that each have an entry for every seed, or a sequence. Named fields give a dict for each seed
    if `value` is a dict, and otherwise a `PartOfBatch`.

    The error's text is only the end of a sentence. `backends/isolation.py` puts "On seed 3, train()
    returned" before it.
    """
    if isinstance(value, Mapping) and value.keys() == set(seeds):
        return [value[seed] for seed in seeds]
    fields = fields_of(value)
    if fields is None:
        return _split_sequence(value, seeds, where="")
    rows = _columns_as_rows(fields, seeds)
    if isinstance(value, Mapping):
        return rows
    return _with_properties(value, rows, seeds)


def _columns_as_rows(fields: dict[Any, Any], seeds: tuple[int, ...]) -> list[dict[Any, Any]]:
    """Give each seed a dict with its entry of every field."""
    rows: list[dict[Any, Any]] = [{} for _ in seeds]
    for name, field in fields.items():
        for row, entry in zip(rows, _split_field(name, field, seeds), strict=True):
            row[name] = entry
    return rows


def _with_properties(
    value: Any, rows: list[dict[Any, Any]], seeds: tuple[int, ...]
) -> list[PartOfBatch]:
    """Make a `PartOfBatch` for each seed, from its row of fields and the properties of `value`."""
    properties = _BatchProperties(value, seeds)
    return [
        PartOfBatch(type(value), row, properties.getters(position, field_names=row))
        for position, row in enumerate(rows)
    ]


class _BatchProperties:
    """The properties and further attributes of what a batch has returned, each split like a field.

    A property may be slow or may raise, so it is computed only when a seed first asks for it.
    """

    def __init__(self, value: Any, seeds: tuple[int, ...]) -> None:
        self._value = value
        self._seeds = seeds
        self._entries_by_name: dict[str, list[Any]] = {}
        self._names = _property_and_attribute_names(value)

    def getters(self, position: int, field_names: Container[str]) -> Getters:
        """Return, by name, a function that gives each property for the seed at this position.

        Those in `field_names` are left out, since the seed already has them as fields.
        """
        names = [name for name in self._names if name not in field_names]
        return {name: partial(self._entry, name, position) for name in names}

    def _entry(self, name: str, position: int) -> Any:
        """Return a property's entry for the seed at this position in the batch."""
        if name not in self._entries_by_name:
            whole = getattr(self._value, name)
            self._entries_by_name[name] = _split_field(name, whole, self._seeds)
        return self._entries_by_name[name][position]


def _property_and_attribute_names(value: Any) -> list[str]:
    """List what a dataclass or a named tuple offers by name, which may include its fields.

    Attributes count, since `__post_init__` may have set some. Other values give no names, since
    their properties are not the author's own: those of a DataFrame are pandas'.
    """
    is_named_tuple = isinstance(value, tuple)  # A plain tuple has no fields, and never gets here.
    if dataclasses.is_dataclass(value) or is_named_tuple:
        return [*property_names(type(value)), *attribute_names(value)]
    return []


def _split_field(name: object, field: Any, seeds: tuple[int, ...]) -> list[Any]:
    """Return each seed's entry of one field, which may have fields of its own."""
    if fields_of(field):
        return split_batch(field, seeds)
    return _split_sequence(field, seeds, where=f" in {name!r}")


def _split_sequence(value: Any, seeds: tuple[int, ...], where: str) -> list[Any]:
    """Return the entries of a list or an array, which must have one for each seed.

    `where` names the field for an error, as in " in 'loss'", and is empty for a whole result.
    """
    is_scalar_array = getattr(value, "ndim", 1) == 0
    if not hasattr(value, "__len__") or is_scalar_array or isinstance(value, str | bytes | set):
        raise _wrong_count_error("a single value", where, seeds)
    count = len(value)
    if count != len(seeds):
        returned = "1 result" if count == 1 else f"{count:,} results"
        raise _wrong_count_error(returned, where, seeds)
    return list(value)


def _wrong_count_error(returned: str, where: str, seeds: tuple[int, ...]) -> ClaimError:
    """Build the error for a wrong number of results. Its text completes "train() returned ...".

    With "3 results" for `returned` and " in 'loss'" for `where`, it starts with "3 results in
    'loss' for its 4 seeds".
    """
    return ClaimError(
        f"{returned}{where} for its {len(seeds):,} seeds. With SEEDS({len(seeds)}) it must return "
        "one result for each seed, in their order: a list or an array of that length, or a "
        "dict of them"
    )


def fields_of(value: Any) -> dict[Any, Any] | None:
    """Return the named parts of a value by their names, or None if it has no named parts.

    A dataclass, a namespace, a named tuple, a dict and a DataFrame have them.
    """
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclass_fields(value)
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return dict(value.items())
    return None


def dataclass_fields(value: Any) -> dict[str, Any]:
    """Return the fields of a dataclass by name. Unlike `asdict`, this copies nothing."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
