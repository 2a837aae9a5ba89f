"""Reads a single cell as a number, in the forms in which people and their tools save one."""

import math
from typing import Any

MISSING_WORDS = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-"}
TRUTH_WORDS = {"true": 1.0, "false": 0.0}


def parse_number(cell: Any, decimal: str = ".") -> float | None:
    """Read one cell as a number. Give NaN if it is missing, and None if it is text.

    True and false give 1 and 0, "inf" gives infinity, and "91.2%" gives 0.912. `decimal` is the
    decimal sign of numbers that are written as strings.
    """
    if cell is None:
        return math.nan
    word = str(cell).lower()
    if word in MISSING_WORDS:
        return math.nan
    if word in TRUTH_WORDS:  # the cell may be a bool or a string
        return TRUTH_WORDS[word]
    # Apart from the words above, the only number that starts with a letter is infinity.
    is_plainly_text = word[:1].isalpha() and not word.startswith("inf")
    if is_plainly_text:
        return None
    if not isinstance(cell, str):
        return _float_or_none(cell)
    return _parse_string(cell, decimal)


def _parse_string(cell: str, decimal: str) -> float | None:
    """Read a string such as "0.5", "0,5" or "50%" as a number. Give None if it is not one."""
    if "_" in cell:  # Python would read the label "1_000" as a number
        return None
    # MLflow writes -1 as '-1, so that a spreadsheet does not take it for a formula.
    if cell.startswith("'-"):
        cell = cell.removeprefix("'").lower()  # "'-Inf" becomes "-inf"
    if cell.endswith("%"):
        return _parse_per_cent(cell, decimal)
    # Beside decimal commas, "1.000" may mean a thousand, and Python would read it as 1.
    if decimal != "." and "." in cell:
        return None
    return _float_or_none(cell.replace(decimal, "."))


def _parse_per_cent(cell: str, decimal: str) -> float | None:
    """Read "91.2%" as 0.912. Give None if no number stands before the sign."""
    if cell.endswith("%%"):
        return None  # or else `parse_number` would take off the second sign, and divide twice
    number = parse_number(cell.removesuffix("%").strip(), decimal)
    if number is None or math.isnan(number):
        return None
    # Rounding to 15 digits takes out the division's error, so the result equals a written 0.912.
    return float(f"{number / 100:.15g}")


def _float_or_none(cell: Any) -> float | None:
    try:
        return float(cell)
    except (ValueError, TypeError, OverflowError):
        return None
