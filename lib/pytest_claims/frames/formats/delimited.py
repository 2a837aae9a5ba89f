"""CSV files. Every line that is not blank is a row, a header or a title; any other is an error."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.frames.formats.columns import FileColumns, refuse_too_many_cells

_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_LINES_FOR_TITLES = 100


def read(name: str, text: str, delimiter: str, skip: int | None) -> tuple[FileColumns, int]:
    """The columns, and how many lines above the header were left out."""
    if skip is None:
        skip = _title_lines(text, delimiter)
    *above, below = text.split("\n", skip)
    if delimiter != " " and '" ' in below:  # the strict reader takes no space after a quote
        below = re.sub(rf'(?<=[^"]") +(?={re.escape(delimiter)}|\n|\Z)', "", below)
    sections = list(_sections(name, below if len(above) == skip else "", delimiter, skip))
    return _one_part(sections), sum(bool(line.strip(f" \t{delimiter}")) for line in above)


def delimiter_of(text: str, skip: int | None, decimal: str) -> str:
    """The one that splits the most lines into equally many cells, and more than one."""
    sample = text[:200_000].split("\n", skip or 0)[-1]

    def lines_alike(delimiter: str) -> int:
        rows = islice(_reader(sample, delimiter, strict=False), _LINES_FOR_TITLES)
        widths = Counter(len(row) for row in rows if _filled(row) and not row[0].startswith("#"))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # Of two that do equally well, a comma is the likelier to be a decimal one.
    best = max("\t;|,", key=lines_alike)
    is_one_column = best == "," and decimal == "," and "," not in sample.partition("\n")[0]
    return best if lines_alike(best) and not is_one_column else ";" if decimal == "," else ","


def _reader(text: str, delimiter: str, strict: bool) -> "csv._reader.Reader":  # type: ignore[name-defined]
    csv.field_size_limit(2**31 - 1)
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _filled(row: list[str]) -> list[str]:
    """Without the blank cells at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def _title_lines(text: str, delimiter: str) -> int:
    """Lines that are narrower than the frame, if neither they nor the next one hold a number."""
    reader, rows, start = _reader(text[:1_000_000], delimiter, strict=False), [], 0
    for row in islice(reader, _LINES_FOR_TITLES):
        if cells := _filled(row):
            rows.append((start, cells))
        start = reader.line_num
    widths = Counter(len(cells) for _, cells in reversed(rows) if not cells[0].startswith("#"))
    width = widths.most_common(1)[0][0] if widths else 0
    for start, cells in rows:
        if cells[0].startswith("#"):
            continue
        if any(map(_NUMBER.fullmatch, cells)):
            break
        if len(cells) >= width:
            return start
    return 0


def _sections(
    name: str, text: str, delimiter: str, skipped: int
) -> Iterator[tuple[list[str], list[str]]]:
    """Each header with its cells, row after row. A log that was resumed repeats its header."""
    reader, header, cells = _reader(text, delimiter, strict=True), list[str](), list[str]()
    names, a_name, width, done = set[str](), "", 0, 0
    try:
        for row in reader:
            if not header or len(row) != width or a_name in row or row[0] == header[0]:
                if not _filled(row):
                    continue
                if not header or names <= {cell.strip() for cell in row}:
                    yield header, cells
                    header, cells = [cell.strip() for cell in row], []
                    names, width = set(filter(None, header)), len(row)
                    a_name = next(cell for cell in row if cell.strip())
                    continue
                if len(_filled(row)) > width or len(row) < len(_filled(header)):
                    raise _ragged(name, skipped + reader.line_num, row, header, delimiter)
                row = (row + [""] * width)[:width]
            cells += row
            done = reader.line_num
    except csv.Error as error:
        raise ClaimError(
            f"Line {skipped + max(done, 1) + 1} of {name} can't be read: {error}. A quote may not "
            "be closed, as when a crash cuts a row off."
        ) from None
    yield header, cells


def _ragged(name: str, line: int, row: list[str], header: list[str], delimiter: str) -> ClaimError:
    cure = "If a crash cut it off, or it is no row, read a copy of the file without that line."
    if len(row) > len(header):
        cure = 'Give decimal="," for decimal commas, or skip= the number of lines above the header.'
    return ClaimError(
        f"Line {line} of {name}, {delimiter.join(row)[:80]!r}, has {len(row)} "
        f"cell{'s' * (len(row) != 1)} where the header has {len(header)}. {cure} If the cells are "
        f"not separated by {delimiter!r}, give delimiter=."
    )


def _one_part(sections: list[tuple[list[str], list[str]]]) -> FileColumns:
    sections = [(header, cells) for header, cells in sections if header]
    count = sum(len(cells) // len(header) for header, cells in sections)
    # Two columns of one name are told apart by their order.
    columns: dict[tuple[str, int], np.ndarray] = {}
    start = 0
    for header, cells in sections:
        size, seen = len(cells) // len(header), Counter[str]()
        for place, written in enumerate(header):
            seen[name := written or f"column{place}"] += 1
            if (name, seen[name]) not in columns:
                refuse_too_many_cells(count * (len(columns) + 1), "The table")
                columns[name, seen[name]] = np.full(count, None, dtype=object)
            own = [cell.strip() or None for cell in cells[place :: len(header)]]
            columns[name, seen[name]][start : start + size] = own
        start += size
    return [(name, values) for (name, _), values in columns.items()]
