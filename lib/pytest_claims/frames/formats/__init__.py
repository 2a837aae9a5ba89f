"""Parses files and Python objects into a `LoadedFrame`. This is the first step of reading runs.

Start at `files`, which hands each file to its parser, or at `in_memory`, for data given in Python.

- `finding` finds the files of a path or a glob, and `dialect` has the user's options for them.
- `delimited` parses CSV and its like, and `layout` guesses their delimiter and title lines.
- `json_files` parses JSON and JSON Lines, and `nested_rows` follows the path of `rows=`.
- `excel` and `parquet` parse those formats, with the libraries of the extra `tables`.
- `objects` takes the columns out of a DataFrame, a dict of lists or a list of rows.
- `columns` defines what all these parsers give, and `joining` makes one frame of it.
"""
