"""Chooses the rows that a query means: those that pass `.where`, and are no summary rows.

- `chooser` is where to start. It loads the frame and takes the steps in order.
- `where` applies the values and the functions that were given to `.where`.
- `summary_rows` judges each row with a label such as "Mean": is it a summary, or a run?
- `suspects` finds those rows, and `evident_runs` clears the ones that show a sign of being runs.
- `summary_labels` knows those labels, and the statistics that each may stand for.
- `summary_numbers` tests whether a row's numbers are such a statistic of other rows.
"""
