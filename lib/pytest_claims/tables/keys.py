"""Numbering rows by what they hold, so that equal keys in any table get equal numbers."""

from collections.abc import Sequence

import numpy as np

from pytest_claims.tables.rows import Array, Cells

Stretch = tuple[Cells, Array]  # a column, and some of its rows


def codes_of(keys: Sequence[Sequence[Stretch]], codes: Array) -> Array:
    """From 0 without gaps. Each key is one value for each of `codes`, which it refines."""
    for stretches in keys:
        own = _codes(stretches)
        codes = np.unique(codes, return_inverse=True)[1] * (own.max(initial=0) + 1) + own
    return np.asarray(np.unique(codes, return_inverse=True)[1])


def _codes(stretches: Sequence[Stretch]) -> Array:
    """1, 1.0 and "1" are one key."""
    numbers = np.concatenate([cells.numbers[rows] for cells, rows in stretches])
    if (np.abs(numbers) < 2**53).all():
        return np.asarray(np.unique(numbers, return_inverse=True)[1])
    raw = np.concatenate([cells.raw[rows] for cells, rows in stretches])
    seen: dict[object, int] = {}
    exact = (
        n if abs(n) < 2**53 else str(cell) for n, cell in zip(numbers.tolist(), raw, strict=True)
    )
    return np.fromiter((seen.setdefault(key, len(seen)) for key in exact), int, len(raw))
