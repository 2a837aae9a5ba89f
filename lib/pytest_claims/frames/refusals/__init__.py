"""Stops a check whose rows would give a wrong verdict, and tells the user what to say or change.

Nothing here leaves a row out or changes a value. A refusal returns nothing if all is well.

`reading.read_column` asks these about the rows of one column:

- `failures`: the frame marks a row as failed or unfinished.
- `empty_cells`: a row lacks its value, or a cell that pairs or groups it.
- `not_runs`: the rows are steps of a search, or one run twice. Start here. It also asks `epochs`
  and `folds`, about rows of those kinds.
- `summaries`: a row is a mean without a known label, or a note under a summary row.

`pairing.align` asks these about paired columns:

- `bad_numbers`: a cell that should be a number is text, or lacks the others' per cent sign.
- `unpaired`: a row has no partner, or more than one.

A check asks these about its two sides:

- `overlap`: independent sides count the same rows, or only partly the same examples.
- `unlike_sides`: one side lacks a kind of row on which the results depend.
"""
