"""Applies `.last()`: finds the row on which each run of a log ends.

- `last_rows` is where to start. It works out which columns order the log and tell its runs apart.
- `ordered_log` holds the log's rows run by run, with one number for each row's moment.
- `untidy_runs` finds the end of a run that was resumed, is out of order, or ends in blanks.
- `trainer_state` handles the log of Transformers, whose last evaluation may be the wrong one.

The section "Logs" of docs/recorded.md lists the cases for users.
"""
