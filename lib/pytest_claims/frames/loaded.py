"""A frame's cells as they were saved, and what they mean as numbers."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.errors import ClaimError

Array = NDArray[Any]

_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-"}
_TRUTH = {"true": 1.0, "false": 0.0}
_WORDS = _MISSING | _TRUTH.keys()
_FOLD = re.compile(r"split(\d+)_(.+)")


@dataclass
class ColumnCells:
    """One column. A blank cell is None."""

    raw: Array
    decimal: str = "."

    @cached_property
    def blank(self) -> Array:
        return np.asarray(np.equal(self.raw, None), dtype=bool)  # type: ignore[call-overload]

    @cached_property
    def _as_floats(self) -> Array | None:
        """The quick way, for a column of plain numbers."""
        try:
            floats = np.where(self.blank, np.nan, self.raw).astype(float)
        except (ValueError, TypeError, OverflowError):
            return None
        # Python would read the label "1_000" as a number.
        is_plain = not any(type(cell) is str and "_" in cell for cell in self.raw)
        return floats if is_plain and self.decimal == "." else None

    @cached_property
    def _parsed(self) -> dict[Any, float | None]:
        """None for text. Among labels, "none" and "true" are labels too."""
        parsed = {cell: self.parse(cell) for cell in set(self.raw)}
        if None in parsed.values():  # among labels, as pandas' describe() has them
            parsed |= dict.fromkeys(parsed.keys() & {"25%", "50%", "75%"})
        words = {c for c in parsed if isinstance(c, str) and c.lower() in _WORDS}
        others = [
            number for cell, number in parsed.items() if cell is not None and cell not in words
        ]
        is_truth = not others and any(word.lower() in _TRUTH for word in words)
        if not is_truth and all(number is None for number in others):
            parsed |= dict.fromkeys(word for word in words if others or word.lower() == "none")
        return parsed

    @cached_property
    def numbers(self) -> Array:
        """NaN for what is missing, and for text."""
        if self._as_floats is not None:
            return self._as_floats
        return np.array(list(map(self._parsed.get, self.raw)), dtype=float)

    @cached_property
    def is_text(self) -> Array:
        return self.among(self.texts)

    @cached_property
    def texts(self) -> set[Any]:
        found = {} if self._as_floats is not None else self._parsed
        return {cell for cell, number in found.items() if number is None}

    @cached_property
    def in_per_cent(self) -> Array:
        found = {} if self._as_floats is not None else self._parsed
        return self.among({cell for cell in found if str(cell).endswith("%")} - self.texts)

    @cached_property
    def missing(self) -> Array:
        return np.asarray(np.isnan(self.numbers) & ~self.is_text)

    @cached_property
    def is_nan(self) -> Array:
        """Where a NaN was saved as such, and not as a blank or as "n/a"."""
        rows, found = np.flatnonzero(self.missing & ~self.blank), np.zeros(len(self.raw), bool)
        found[rows] = [str(cell).lower().lstrip("+-") == "nan" for cell in self.raw[rows]]
        return found

    def among(self, cells: set[Any]) -> Array:
        found = map(cells.__contains__, self.raw) if cells else np.zeros(len(self.raw))
        return np.fromiter(found, bool, len(self.raw))

    def parse(self, cell: Any) -> float | None:
        """None for text."""
        if cell is None or (word := str(cell).lower()) in _MISSING:
            return math.nan
        if word[:1].isalpha() and not word.startswith("inf"):
            return _TRUTH.get(word)
        if isinstance(cell, str) and "_" in cell:
            return None
        if word.startswith("'-"):  # MLflow's export keeps a spreadsheet from seeing a formula
            cell = word[1:]
        if isinstance(cell, str) and cell.endswith("%"):
            number = self.parse(cell[:-1].strip()) if cell[-2:-1] != "%" else None
            return None if number is None or math.isnan(number) else float(f"{number / 100:.15g}")
        if isinstance(cell, str) and self.decimal != ".":
            if "." in cell:  # it may set off thousands
                return None
            cell = cell.replace(self.decimal, ".")
        try:
            return float(cell)
        except (ValueError, TypeError, OverflowError):
            return None

    def value(self, row: int) -> Any:
        """As a function of the row sees it."""
        cell, number = self.raw[row], float(self.numbers[row])
        if not isinstance(cell, str) or self.is_text[row] or self.blank[row]:
            return cell if cell == cell else None
        if cell.lower() == "none" or re.fullmatch(r"0\d+|.*%", cell):
            return cell  # settings and a code, though a check can't count the first
        if math.isnan(number):
            return None
        if cell.lower() in _TRUTH:
            return bool(number)
        return int(cell) if cell.removeprefix("-").isdecimal() else number


@dataclass(eq=False)
class LoadedFrame:
    """The cells of one frame, or of all the files of a glob."""

    title: str
    columns: dict[str, ColumnCells]
    files: Sequence[str]
    file_of: Array  # each row's place in `files`
    number_of: Array  # each row's number in its file, from 1 under the header
    ambiguous: set[str] = field(default_factory=set)  # names that two columns have
    folds: int | None = None  # if it has a row for each fold of a cross-validation
    hints: list[str] = field(default_factory=list)  # for a column that it does not have
    are_lists: bool = False  # whether a blank only pads a column that is shorter than the others
    titles: int = 0  # lines that were left out above a header
    origins: Sequence[Hashable] = ()  # for each file, the same in any frame that reads its rows

    def __len__(self) -> int:
        return len(self.file_of)

    def __getitem__(self, name: str) -> ColumnCells:
        if (own := self.spelling(name)) is None:
            raise ClaimError(f"{self.title} has no column {name!r}. {self._instead_of(name)}")
        if own in self.ambiguous:
            raise ClaimError(f"{self.title} has two columns named {own!r}. Rename one.")
        return self.columns[own]

    def spelling(self, name: str) -> str | None:
        """The column's own name: this one, or the only one that differs from it just in case."""
        if name in self.columns:
            return name
        alike = [own for own in self.columns if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def blank_rows(self) -> Array:
        """Mark the rows that have nothing in any column."""
        return np.asarray(np.all([cells.blank for cells in self.columns.values()], axis=0))

    def place(self, row: int) -> str:
        return f"row {self.number_of[row]} of {self.files[self.file_of[row]]}"

    def places(self, rows: Array) -> str:
        more = f" and {len(rows) - 3:,} more" if len(rows) > 3 else ""
        return ", ".join(map(self.place, rows[:3])) + more

    @cached_property
    def by_fold(self) -> "LoadedFrame | None":
        """scikit-learn's `cv_results_` has a column for each fold. This has a row for each."""
        wide = {name: match for name in self.columns if (match := _FOLD.fullmatch(name))}
        if not (folds := sorted({int(match[1]) for match in wide.values()})):
            return None
        summaries = ("mean_", "std_", "rank_")
        cells = {
            name: np.tile(column.raw, len(folds))
            for name, column in self.columns.items()
            if name not in wide and not name.startswith(summaries)
        }
        for metric in {match[2] for match in wide.values()}:
            cells[metric] = np.concatenate([self[f"split{fold}_{metric}"].raw for fold in folds])
        cells["split"] = np.repeat(np.array(folds, dtype=object), len(self))
        decimal = next(iter(self.columns.values())).decimal
        places = np.tile(self.file_of, len(folds)), np.tile(self.number_of, len(folds))
        columns = {name: ColumnCells(raw, decimal) for name, raw in cells.items()}
        return LoadedFrame(self.title, columns, self.files, *places, folds=max(len(folds), 2))

    def _instead_of(self, name: str) -> str:
        names = list(self.columns)
        listed = f"It has {', '.join(map(repr, names[:20]))}{', ...' * (len(names) > 20)}."
        if self.hints:
            return f"{listed} {self.hints[0]}"
        for column in self.columns.values():
            for row, cell in enumerate(column.raw[:20]):
                if name in re.split(r"\s*[,;\t]\s*", str(cell)):
                    return (
                        f"{listed} The header seems to be further down, at {self.place(row)}: give "
                        "skip= the number of lines above it."
                    )
        lower = {other.lower(): other for other in names}
        guesses = get_close_matches(name.lower(), lower, 1)
        return listed + "".join(f" Did you mean {lower[guess]!r}?" for guess in guesses)


def without_rows(frame: LoadedFrame, is_left_out: Array) -> LoadedFrame:
    """Copy a frame without some of its rows. The others keep their numbers."""
    if not is_left_out.any():
        return frame
    kept = ~is_left_out
    columns = {
        name: ColumnCells(cells.raw[kept], cells.decimal) for name, cells in frame.columns.items()
    }
    return replace(
        frame, columns=columns, file_of=frame.file_of[kept], number_of=frame.number_of[kept]
    )
