"""Deciding what the pages' small plots show. `canvas.py` turns that into pixels.

- `checks.py` plots a check's values against its claimed region.
- `tasks.py` gives each task of a check a bar.
- `nights.py` plots a check over the nights of a history.

The templates call the two functions below.
"""

from pytest_claims.reports.plots.checks import check_plot
from pytest_claims.reports.plots.tasks import task_bars

__all__ = ["check_plot", "task_bars"]
