"""Reads recorded runs: the way from a file or a DataFrame to the columns that a check counts.

Start at `reading.read_column`, which takes one column along most of this way:

1. `query` holds what the user told `recorded` and its methods.
2. `formats/` parses a file or a Python object into a `loaded.LoadedFrame`, whose columns are
   `cells.ColumnCells`. `numbers` reads a single cell, and `cv_results` reshapes scikit-learn's.
3. `choosing/` applies `.where`, and leaves out summary rows such as "Mean".
4. `logs/` applies `.last()`, `.highest()` and `.lowest()`, by taking one row of each run.
5. `column_reading` holds the result of those steps: one column in the rows that count.
   `row_sources` writes the record's account of it.
6. `refusals/` stops a check whose rows are not separate, finished runs.
7. `pairing` aligns the readings of a check by their `pair_keys`, and `values` types their values.
8. `groups/` says which of the aligned rows depend on each other.

Three modules serve all the steps. `keys` numbers rows by what they hold, `column_names` guesses
what a column is for, and `remembering` caches what many checks ask about one frame.

Throughout, `rows` is an array of indices into a frame, and `is_...` is an array of bools where it
speaks of many rows. No guess leaves a row out unannounced: where the data leave doubt, the check
stops and asks the user.
"""
