"""The result of a trial that ran a batch of seeds, taken apart into one for each seed."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.results import Fields


def by_seed(value: Any, seeds: tuple[int, ...]) -> list[Any]:
    """From a sequence or an array with an entry for each seed, or from named fields of those."""
    if isinstance(value, Mapping) and value.keys() == set(seeds):
        return [value[seed] for seed in seeds]
    if (fields := fields_of(value)) is None:
        return _entries(value, seeds, "")
    columns = [
        by_seed(part, seeds) if fields_of(part) else _entries(part, seeds, f" in {name!r}")
        for name, part in fields.items()
    ]
    kind = dict if isinstance(value, Mapping) else Fields
    rows = ([column[place] for column in columns] for place in range(len(seeds)))
    return [kind(zip(fields, row, strict=True)) for row in rows]


def fields_of(value: Any) -> dict[Any, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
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
