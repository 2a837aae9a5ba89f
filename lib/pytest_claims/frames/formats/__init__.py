"""Parses files and Python objects into a `LoadedFrame`. This is the first step of reading runs.

Start at `files`, which finds the files of a path or a glob, and hands each to its parser:

- `delimited` parses CSV and its like, and `layout` guesses their delimiter and title lines.
- `json_files` parses JSON and JSON Lines.
- `excel` and `parquet` parse those formats, with the libraries of the extra `tables`.
- `objects` takes a DataFrame, a dict of columns or a list of rows. It also cleans the cells of
  JSON and Parquet files.
- `columns` defines what all these parsers give, and joins it into one frame.
"""
