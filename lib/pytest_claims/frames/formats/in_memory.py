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
    # A frame that is all blank is refused as having no rows. This column is never blank, so that a
    # list such as [None, None] is not taken for an empty one.
    positions = Column("position", clean_cells(range(len(numbers))))
    return join_files(_LIST, {_LIST: ParsedFile([values, positions])}, decimal=".")


def _frame_without_gaps(table: ParsedFile, decimal: str) -> LoadedFrame:
    """Make a frame of a table's columns, without the blank rows that are gaps from a spreadsheet.

    If a column labels the runs, a real run would have its label, so a wholly blank row is a gap.
    Otherwise such a row is a run with no values, and stays.
    """
    frame = join_files(_TABLE, {_TABLE: table}, decimal)
    is_blank = frame.is_blank_row()
    if is_blank.any() and _labels_its_runs(frame):
        return frame.without_rows(is_blank)
    return frame


def _labels_its_runs(frame: LoadedFrame) -> bool:
    """Tell whether some column labels the runs: it has a name such as `seed`, or it holds text."""
    if len(frame.columns) == 1:  # a single column holds the values, and so is no label
        return False
    return any(may_name_a_run(name) or cells.has_text for name, cells in frame.columns.items())
