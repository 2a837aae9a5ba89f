"""The result of a trial that ran a batch of seeds, taken apart into one for each seed."""

import dataclasses
from collections.abc import Mapping
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.properties import Getters, attribute_names, property_names
from pytest_claims.trials.experiments.results import PartOfBatch


def split_batch(value: Any, seeds: tuple[int, ...]) -> list[Any]:
    """From a sequence or an array with an entry for each seed, or from named fields of those."""
    if isinstance(value, Mapping) and value.keys() == set(seeds):
        return [value[seed] for seed in seeds]
    if (fields := fields_of(value)) is None:
        return _entries(value, seeds, "")
    columns = {name: _column(name, part, seeds) for name, part in fields.items()}
    places = range(len(seeds))
    rows = [{name: column[place] for name, column in columns.items()} for place in places]
    if isinstance(value, Mapping):
        return rows
    is_a_table = not (dataclasses.is_dataclass(value) or isinstance(value, tuple))
    names = [] if is_a_table else [*property_names(type(value)), *attribute_names(value)]

    @cache
    def property_column(name: str) -> list[Any]:
        return _column(name, getattr(value, name), seeds)

    def entry(name: str, place: int) -> Any:
        return property_column(name)[place]

    def properties(place: int) -> Getters:
        return {name: partial(entry, name, place) for name in names if name not in fields}

    return [PartOfBatch(type(value), rows[place], properties(place)) for place in places]


def _column(name: object, part: Any, seeds: tuple[int, ...]) -> list[Any]:
    return split_batch(part, seeds) if fields_of(part) else _entries(part, seeds, f" in {name!r}")


def fields_of(value: Any) -> dict[Any, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    is_named = isinstance(value, Mapping) or hasattr(value, "columns")
    return dict(value.items()) if is_named else None


def _entries(value: Any, seeds: tuple[int, ...], where: str) -> list[Any]:
    has_length = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    count = len(value) if has_length and not isinstance(value, str | bytes | set) else None
    if count != len(seeds):
        found = "a single value" if count is None else f"{count:,} result{'s' * (count != 1)}"
        raise ClaimError(
            f"{found}{where} for its {len(seeds):,} seeds. With SEEDS({len(seeds)}) it must return "
            "one result for each seed, in their order: a list or an array of that length, or a "
            "dict of them"
        )
    return list(value)


by_seed = split_batch  # BRIDGE
