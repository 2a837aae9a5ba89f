"""Applies `.last()`, `.highest()` and `.lowest()`, which each take one row from every run of a log.

- `step_choice` is where to start. It takes the steps below in order.
- `arranging` works out which columns order the log and tell its runs apart.
- `log` holds the result: the log's rows, run by run.
- `training_order` puts the rows of a run in order, if it was resumed, reversed or shuffled.
- `last_step` finds the row on which a run ends.
- `best_step` finds the row of a run's highest or lowest score.
- `trainer_state` handles the log of Transformers, whose last evaluation may be the wrong one.

docs/reference/recorded-files.md#logs lists the cases for users.
"""
