"""One column of a frame: its cells as they were saved, and what they mean as numbers.

Each cell is one of three things: a number, text, or missing. True and false count as the numbers
1 and 0. A missing cell is either blank, or holds NaN or a word such as "n/a".
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.frames.numbers import MISSING_WORDS, TRUTH_WORDS, parse_number

Array = NDArray[Any]

_SPECIAL_WORDS = MISSING_WORDS | TRUTH_WORDS.keys()
_QUARTILE_LABELS = {"25%", "50%", "75%"}  # as pandas' describe() labels its rows
_CODE_OR_PER_CENT = re.compile(r"0\d+|.*%")  # such as "007" or "10%"


@dataclass(eq=False)
class ColumnCells:
    """The cells of one column. Each property that is an array has an entry for every row.

    Attributes
    ----------
    raw
        The cells as they were saved: strings, numbers, bools, or None for a blank.
    decimal
        The decimal sign of numbers that were saved as strings.
    copied_from
        Shows which cells are copies of one value in a JSON file, so that no check counts them as
        separate runs. Take [{"mean": 2, "times": [1, 3]}, {"mean": 5, "times": [5]}], with a row
        for each time. The column "mean" then has the cells 2, 2, 5, and `copied_from` has the same
        number for the first two, and another for the third. It is None for an ordinary column.
    """

    raw: Array
    decimal: str = "."
    copied_from: Array | None = None

    def only(self, rows: Array) -> "ColumnCells":
        """Give a column with only the cells of these rows."""
        copied_from = None if self.copied_from is None else self.copied_from[rows]
        return ColumnCells(self.raw[rows], self.decimal, copied_from)

    @cached_property
    def numbers(self) -> Array:
        """Give each cell's number, or NaN if the cell is missing or is text."""
        if self._quickly_parsed_numbers is not None:
            return self._quickly_parsed_numbers
        # Some cell is not a plain number, so each cell is looked up by itself.
        # `_number_of_cell` gives None for a text, which `dtype=float` turns into NaN.
        return np.array(list(map(self._number_of_cell.get, self.raw)), dtype=float)

    @cached_property
    def texts(self) -> set[Any]:
        """Give the distinct cells that are text."""
        if self._has_only_plain_numbers:
            return set()
        return {cell for cell, number in self._number_of_cell.items() if number is None}

    @property
    def has_text(self) -> bool:
        """Tell whether any cell is text."""
        return bool(self.texts)

    @cached_property
    def is_text(self) -> Array:
        """Mark the cells that are text."""
        return self.is_among(self.texts)

    @cached_property
    def is_blank(self) -> Array:
        """Mark the cells that hold nothing at all."""
        return np.asarray(np.equal(self.raw, None), dtype=bool)  # type: ignore[call-overload]

    @cached_property
    def is_missing(self) -> Array:
        """Mark the cells that are blank, NaN, or a word such as "n/a"."""
        return np.asarray(np.isnan(self.numbers) & ~self.is_text)

    @cached_property
    def is_saved_nan(self) -> Array:
        """Mark the cells in which a NaN was saved as such, and not as a blank or as "n/a"."""
        is_nan = np.zeros(len(self.raw), bool)
        for row in np.flatnonzero(self.is_missing & ~self.is_blank):
            is_nan[row] = str(self.raw[row]).lower().lstrip("+-") == "nan"
        return is_nan

    @cached_property
    def is_true(self) -> Array:
        """Mark the cells that hold true, as a bool or as a word, and not as the number 1."""
        return np.array([str(cell).lower() == "true" for cell in self.raw], dtype=bool)

    @cached_property
    def is_logged(self) -> Array:
        """Mark the cells in which something was logged. The NaN of a run that diverged counts."""
        return np.asarray(~self.is_missing | self.is_saved_nan)

    @cached_property
    def is_in_per_cent(self) -> Array:
        """Mark the numbers that were saved with a per cent sign."""
        if self._has_only_plain_numbers:
            return np.zeros(len(self.raw), bool)
        with_sign = {cell for cell in self._number_of_cell if str(cell).endswith("%")}
        return self.is_among(with_sign - self.texts)

    def is_among(self, wanted: set[Any]) -> Array:
        """Mark the cells that equal one of the wanted ones, as they were saved."""
        if not wanted:
            return np.zeros(len(self.raw), bool)
        # A table may ask this thousands of times, so Python must not loop over the rows. Each
        # distinct cell has a code. Mark the wanted codes, and let NumPy look up each row's code.
        wanted_codes = [self._code_of_cell[cell] for cell in wanted if cell in self._code_of_cell]
        is_wanted_code = np.zeros(len(self._code_of_cell), bool)
        is_wanted_code[wanted_codes] = True
        return np.asarray(is_wanted_code[self._codes])

    @cached_property
    def has_fractions(self) -> bool:
        """Tell whether any number in the column is not whole."""
        finite_numbers = self.numbers[np.isfinite(self.numbers)]
        return bool((finite_numbers % 1 > 0).any())

    @property
    def are_whole_numbers(self) -> bool:
        """Tell whether every cell is a whole number or is missing."""
        return not self.has_text and not self.has_fractions

    def distinct(self, rows: Array) -> set[Any]:
        """Give the different cells in these rows, as they were saved."""
        return set(self.raw[rows])

    def are_all_different(self, rows: Array) -> bool:
        """Tell whether no two of these rows have the same cell."""
        return len(self.distinct(rows)) == len(rows)

    def value(self, row: int) -> Any:
        """Give a cell as a user would expect it in Python, as in a function given to `.where`.

        "3" gives 3, "0.5" gives 0.5, "true" gives True, and a missing cell such as "n/a" gives
        None.

        Text stays a string. So do "none", a code such as "007" and a percentage such as "10%",
        since a user compares those as they are written: `row["norm"] == "none"`.
        """
        cell = self.raw[row]
        if not isinstance(cell, str):
            is_nan = cell != cell  # only NaN differs from itself
            return None if is_nan else cell
        stays_as_written = cell.lower() == "none" or _CODE_OR_PER_CENT.fullmatch(cell)
        if self.is_text[row] or stays_as_written:
            return cell
        return _typed_as_written(cell, float(self.numbers[row]))

    @cached_property
    def _code_of_cell(self) -> dict[Any, int]:
        """Number the distinct cells from 0."""
        return {cell: code for code, cell in enumerate(dict.fromkeys(self.raw))}

    @cached_property
    def _codes(self) -> Array:
        """Give each row the number that `_code_of_cell` has for its cell."""
        return np.fromiter(map(self._code_of_cell.__getitem__, self.raw), int, len(self.raw))

    @property
    def _has_only_plain_numbers(self) -> bool:
        """Tell whether each cell is blank or is a number as Python's `float` reads it."""
        return self._quickly_parsed_numbers is not None

    @cached_property
    def _quickly_parsed_numbers(self) -> Array | None:
        """Convert the whole column to floats at once, which is quick. Blanks become NaN.

        Gives None if `float` fails on some cell or might misread it. The cells must then be parsed
        one by one, as `_number_of_cell` does.
        """
        if self.decimal != ".":  # "1.000" may then mean a thousand, which Python reads as 1
            return None
        if any(type(cell) is str and "_" in cell for cell in self.raw):
            return None  # Python would read the label "1_000" as a number
        try:
            return np.where(self.is_blank, np.nan, self.raw).astype(float)
        except (ValueError, TypeError, OverflowError):
            return None

    @cached_property
    def _number_of_cell(self) -> dict[Any, float | None]:
        """Map each distinct cell to its number, to NaN if it is missing, or to None for text.

        The cells "3", "n/a" and "adam" give {"3": 3.0, "n/a": nan, "adam": None}. Whether a cell
        such as "25%" or "none" is text depends on what else is in the column.
        """
        number_by_itself = {cell: parse_number(cell, self.decimal) for cell in set(self.raw)}
        quartiles = _quartile_labels(number_by_itself)
        texts_by_context = quartiles | _special_words_used_as_text(number_by_itself)
        return number_by_itself | dict.fromkeys(texts_by_context, None)


def _quartile_labels(number_of_cell: dict[Any, float | None]) -> set[str]:
    """Return the cells "25%", "50%" and "75%" that are labels of rows, and not numbers.

    They are labels if the column also has text, such as the "mean" of pandas' `describe()`.
    """
    has_text = None in number_of_cell.values()  # None stands for a cell that is text
    if not has_text:
        return set()
    return _QUARTILE_LABELS & number_of_cell.keys()


def _typed_as_written(cell: str, number: float) -> bool | int | float | None:
    """Give a cell's `number` in the type that its spelling suggests, or None for NaN."""
    if math.isnan(number):
        return None
    if cell.lower() in TRUTH_WORDS:
        return bool(number)
    is_whole = cell.removeprefix("-").isdecimal()
    return int(cell) if is_whole else number


def _special_words_used_as_text(number_of_cell: dict[Any, float | None]) -> set[str]:
    """Pick the special words, such as "none" and "true", that are ordinary text in this column.

    A special word is one that normally means a missing value, true or false. `number_of_cell` maps
    each of the column's cells to its number, or to None for text. The column's other cells decide:

    - Beside "batch" and "layer", "none" is text, since it names a setting as they do.
    - Beside a number, "none" is missing and "true" is 1.
    - With no other cells, only "none" may be text.
    """
    words = {cell for cell in number_of_cell if _is_special_word(cell)}
    other_cells = [cell for cell in number_of_cell if cell is not None and cell not in words]
    if not other_cells:
        return _spellings_of_none_as_a_setting(words)
    quartiles = _quartile_labels(number_of_cell)
    are_others_text = all(number_of_cell[cell] is None or cell in quartiles for cell in other_cells)
    return words if are_others_text else set()


def _is_special_word(cell: Any) -> bool:
    """Tell whether a cell is a word for a missing value, for true, or for false."""
    return isinstance(cell, str) and cell.lower() in _SPECIAL_WORDS


def _spellings_of_none_as_a_setting(words: set[str]) -> set[str]:
    """Return the cells that spell "none" and name a setting, in a column of only special words.

    A column `norm` with the cells "None" and "n/a" gives {"None"}: unlike "n/a", "none" is a usual
    name for a setting.
    """
    if any(word.lower() in TRUTH_WORDS for word in words):
        return set()  # among "true" and "false", it is a missing answer and no setting
    return {word for word in words if word.lower() == "none"}
