"""A frame's cells as they were saved, and what they mean as numbers."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.loaded import Array, ColumnCells, LoadedFrame

MAX_CELLS = 20_000_000
FileColumns = list[tuple[str, Array]]  # the columns of one file, by name


def join_files(title: str, parts: Mapping[str, FileColumns], decimal: str = ".") -> LoadedFrame:
    """One frame of several files, whose columns may differ. Blank rows are kept."""
    parts = _spelled_alike(parts)
    sizes = [len(part[0][1]) if part else 0 for part in parts.values()]
    names = dict.fromkeys(name for part in parts.values() for name, _ in part)
    refuse_too_many_cells(sum(sizes) * len(names), title)
    cells = {name: np.full(sum(sizes), None, dtype=object) for name in names}
    ambiguous, start = set(), 0
    for part, size in zip(parts.values(), sizes, strict=True):
        ambiguous |= {name for name, count in Counter(n for n, _ in part).items() if count > 1}
        for name, raw in part:
            cells[name][start : start + size] = raw
        start += size
    columns = {name: ColumnCells(raw, decimal) for name, raw in cells.items()}
    if all(column.blank.all() for column in columns.values()):
        raise ClaimError(f"{title} has no rows.")
    file_of = np.repeat(np.arange(len(sizes)), sizes)
    number_of = np.concatenate([np.arange(1, size + 1) for size in sizes])
    return LoadedFrame(title, columns, list(parts), file_of, number_of, ambiguous)


def _spelled_alike(parts: Mapping[str, FileColumns]) -> dict[str, FileColumns]:
    """Names that differ from file to file only in case are one column, unless a file has both."""
    counts = (Counter(name.casefold() for name, _ in part) for part in parts.values())
    twice = {name for count in counts for name, times in count.items() if times > 1}
    first: dict[str, str] = {}
    return {
        file: [
            (n if n.casefold() in twice else first.setdefault(n.casefold(), n), raw)
            for n, raw in part
        ]
        for file, part in parts.items()
    }


def refuse_too_many_cells(cells: int, title: str) -> None:
    if cells > MAX_CELLS:
        raise ClaimError(
            f"{title} has over {MAX_CELLS:,} cells, which is the limit. Keep only the rows and "
            "columns that the claims read."
        )
