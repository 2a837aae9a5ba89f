"""Reads recorded runs: the way from a file or a DataFrame to the columns that a check counts.

Start at `reading.read_column`, which takes one column along most of this way:

1. `query` holds what the user told `recorded` and its methods.
2. `formats/` parses a file or a Python object into a `loaded.LoadedFrame`, whose columns are
   `cells.ColumnCells`.
3. `choosing/` applies `.where`, and leaves out summary rows such as "Mean".
4. `logs/` applies `.last()`, by finding the row on which each run ends.
5. `refusals/` stops a check whose rows are not separate, finished runs.
6. `reading` gives the result of those steps: one column in the rows that count.
7. `pairing` aligns the readings of a check row by row, and `values` gives their values a type.
8. `groups/` says which of the aligned rows depend on each other.

Two modules serve all the steps. `keys` numbers rows by what they hold, and `column_names` guesses
what a column is for.

Throughout, `rows` is an array of indices into a frame, and `is_...` is an array of bools where it
speaks of many rows. No guess leaves a row out unannounced: where the data leave doubt, the check
stops and asks the user.
"""
