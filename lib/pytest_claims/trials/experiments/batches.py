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
class SeedSlice:
    """What one seed gets of an object that a batch has returned, such as a dataclass.

    The first slice of `Scores(loss=[0.3, 0.4])` has the kind `Scores` and the fields {"loss": 0.3}.

    `encoding.py` turns it into a result. Unlike a dict, it keeps the class, which is needed in
    order to add the properties as for any other object of that class.
    """

    kind: type
    fields: dict[str, Any]
    properties: Getters  # for each `@property` by name, a function that gives this seed's entry


def split_batch(value: Any, seeds: tuple[int, ...]) -> list[Any]:
    """Return one result for each seed of a batch, or raise ClaimError if the count is wrong.

    For the seeds 7 and 8, the cases are:

    - `{7: a, 8: b}` and `[a, b]` give `[a, b]`.
    - `{"loss": [a, b]}` gives `[{"loss": a}, {"loss": b}]`.
    - An object with fields, such as `Scores(loss=[a, b])`, gives two of `SeedSlice`.
    """
    if isinstance(value, Mapping) and value.keys() == set(seeds):
        return [value[seed] for seed in seeds]
    fields = fields_of(value)
    if fields is None:
        return _split_sequence(value, seeds, where="")
    fields_by_seed = _split_fields(fields, seeds)
    if isinstance(value, Mapping):
        return fields_by_seed
    return _object_for_each_seed(value, fields_by_seed, seeds)


def _split_fields(fields: dict[Any, Any], seeds: tuple[int, ...]) -> list[dict[Any, Any]]:
    """Give each seed a dict with its entry of every field."""
    entries_by_name = {name: _split_field(name, field, seeds) for name, field in fields.items()}
    return [
        {name: entries[position] for name, entries in entries_by_name.items()}
        for position in range(len(seeds))
    ]


def _object_for_each_seed(
    value: Any, fields_by_seed: list[dict[Any, Any]], seeds: tuple[int, ...]
) -> list[SeedSlice]:
    """Make a `SeedSlice` for each seed, from that seed's fields and the object's properties."""
    properties = _BatchProperties(value, seeds)
    return [
        SeedSlice(type(value), fields, properties.getters(position, field_names=fields))
        for position, fields in enumerate(fields_by_seed)
    ]


class _BatchProperties:
    """Splits the properties of the object that a batch has returned into an entry for each seed.

    If `scores.mean_loss` is [0.3, 0.4], the first seed's `mean_loss` is 0.3. An attribute that is
    no field, such as one that `__post_init__` sets, is treated like a property. A property may be
    slow or may raise, so it is computed only when a seed first asks for it.
    """

    def __init__(self, value: Any, seeds: tuple[int, ...]) -> None:
        self._value = value
        self._seeds = seeds
        self._entries_by_name: dict[str, list[Any]] = {}
        self._names = _property_and_attribute_names(value)

    def getters(self, position: int, field_names: Container[str]) -> Getters:
        """Map each property's name to a function that gives its entry for one seed.

        `position` is that seed's place in the batch. The names in `field_names` are left out, since
        the seed already has them as fields.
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
    """Name the public properties and attributes of a dataclass or a named tuple.

    Any other value gives no names, since its properties are a library's, as a DataFrame's are.
    """
    # Only values with named fields are passed in, so any tuple here is a named one.
    is_named_tuple = isinstance(value, tuple)
    if dataclasses.is_dataclass(value) or is_named_tuple:
        return [*property_names(type(value)), *attribute_names(value)]
    return []


def _split_field(name: object, field: Any, seeds: tuple[int, ...]) -> list[Any]:
    """Return each seed's entry of one field. `name` is for an error.

    - `[a, b]` gives `[a, b]`.
    - The nested field `{"x": [a, b]}` gives `[{"x": a}, {"x": b}]`.
    """
    has_fields_of_its_own = bool(fields_of(field))
    if has_fields_of_its_own:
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
    """Build the error for a batch that has returned a wrong number of results.

    The text is the end of a sentence, such as "train() returned 3 results in 'loss' for its 4
    seeds". In that example, `returned` is "3 results" and `where` is " in 'loss'".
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
