"""Numbering rows by what they hold, so that equal keys in any frame get equal numbers."""

from collections.abc import Sequence

import numpy as np

from pytest_claims.frames.loaded import Array, ColumnCells

ColumnRows = tuple[ColumnCells, Array]  # a column, and some of its rows


def codes_of(keys: Sequence[Sequence[ColumnRows]], codes: Array) -> Array:
    """From 0 without gaps. Each key is one value for each of `codes`, which it refines."""
    for stretches in keys:
        own = _codes(stretches)
        codes = np.unique(codes, return_inverse=True)[1] * (own.max(initial=0) + 1) + own
    return np.asarray(np.unique(codes, return_inverse=True)[1])


def _codes(stretches: Sequence[ColumnRows]) -> Array:
    """1, 1.0 and "1" are one key."""
    numbers = np.concatenate([cells.numbers[rows] for cells, rows in stretches])
    if (np.abs(numbers) < 2**53).all():
        return np.asarray(np.unique(numbers, return_inverse=True)[1])
    raw = np.concatenate([cells.raw[rows] for cells, rows in stretches])
    keys = np.where(np.abs(numbers) < 2**53, numbers.astype(object), raw)
    huge = np.abs(numbers) >= 2**53  # floats can't tell these apart
    keys[huge] = keys[huge].astype(str)
    code_of = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(code_of.__getitem__, keys), int, len(keys))
