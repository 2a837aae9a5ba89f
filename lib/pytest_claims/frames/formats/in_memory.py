"""Makes a frame of what the user has given `recorded` in Python, and not in a file."""

from collections.abc import Sequence

from pytest_claims.frames.column_names import may_name_a_run
from pytest_claims.frames.formats.columns import Column, ParsedFile, refuse_too_many_cells
from pytest_claims.frames.formats.joining import join_files
from pytest_claims.frames.formats.nested_rows import parse_nested
from pytest_claims.frames.formats.objects import clean_cells, columns_of_rows, columns_of_table
from pytest_claims.frames.loaded import LoadedFrame

VALUE_COLUMN = "value"  # the column that holds a plain list of numbers

# What messages call the user's object.
_TABLE = "the table"
_LIST = "the list"


def frame_of_table(table: object, decimal: str) -> LoadedFrame:
    """Make a frame of the user's table: a DataFrame, or a dict with a list for each column."""
    return _frame_without_gaps(ParsedFile(columns_of_table(table, _TABLE)), decimal)


def frame_of_rows(rows: Sequence[object], decimal: str) -> LoadedFrame:
    """Make a frame of rows that are each a dict, a dataclass or a named tuple."""
    return _frame_without_gaps(ParsedFile(columns_of_rows(rows, _TABLE)), decimal)


def frame_of_nested_rows(data: object, path: str, decimal: str) -> LoadedFrame:
    """Make a frame of the rows to which a dotted path leads in nested dicts and lists."""
    return join_files(_TABLE, {_TABLE: parse_nested(data, path, _TABLE)}, decimal)


def frame_of_numbers(numbers: Sequence[object]) -> LoadedFrame:
    """Make a frame with a row for each number, which stands in the column `VALUE_COLUMN`."""
    refuse_too_many_cells(len(numbers), _LIST)
    values = Column(VALUE_COLUMN, clean_cells(numbers))
    # The list [None, None] has two runs without a value, but `join_files` refuses a frame of only
    # blanks as having no rows. So a second column is added, which is never blank.
    positions = Column("position", clean_cells(range(len(numbers))))
    return join_files(_LIST, {_LIST: ParsedFile([values, positions])}, decimal=".")


def _frame_without_gaps(table: ParsedFile, decimal: str) -> LoadedFrame:
    """Make a frame of a table, without any blank rows that are only gaps from a spreadsheet.

    If the table has a column such as `seed` or `model`, a real run would have a cell there, so a
    wholly blank row is a gap. Without such a column, a blank row is a run with no values, and
    stays.
    """
    frame = join_files(_TABLE, {_TABLE: table}, decimal)
    is_blank = frame.blank_row_mask()
    if is_blank.any() and _has_a_column_that_names_runs(frame):
        return frame.without_rows(is_blank)
    return frame


def _has_a_column_that_names_runs(frame: LoadedFrame) -> bool:
    """Tell whether a frame has a column that is called `seed` or the like, or that holds text."""
    if len(frame.columns) == 1:  # a single column holds the values, and not the runs' names
        return False
    return any(may_name_a_run(name) or cells.has_text for name, cells in frame.columns.items())
