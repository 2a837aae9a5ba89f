"""Lets the checks, tables and curves that the verbs return show themselves.

`record/` and `checks/` may not import `reports/`, so their classes can't put anything into words.
These subclasses add that, for a terminal and for a notebook.
"""

import shutil

from pytest_claims.checks import returned
from pytest_claims.checks.curves.returned import Curve
from pytest_claims.record import Check
from pytest_claims.reports import curve_words, results_tables, sentences


class ShownCheck(Check, frozen=True):
    """A `Check` that prints as its verdict and its size, and that a notebook shows with a plot."""

    def __repr__(self) -> str:
        return sentences.verdict_in_full(self)

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows for this check."""
        # Jinja is slow to import, and a process that only decides claims never needs it.
        from pytest_claims.reports.pages import notebook_check

        return notebook_check(self)


class ShownTable(returned.Table, frozen=True):
    """A `Table` that writes itself as plain text, Markdown, LaTeX and HTML."""

    # The next two have no docstrings of their own, so that `help` shows those of `Table`.

    def to_markdown(self, caption: bool = True) -> str:
        return results_tables.markdown(self, with_caption=caption)

    def to_latex(self, caption: bool = True) -> str:
        return results_tables.latex(self, with_caption=caption)

    def __repr__(self) -> str:
        cells = results_tables.plain(self, width=shutil.get_terminal_size().columns)
        return f"{cells}\n{results_tables.caption_with_ranking_in_words(self)}"

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows for this table."""
        from pytest_claims.reports.pages import notebook_table

        return notebook_table(self)


class ShownCurve(Curve, frozen=True):
    """A `Curve` that prints as one line, and that a notebook shows as a picture."""

    def __repr__(self) -> str:
        return curve_words.one_line_summary(self)

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows for this curve."""
        from pytest_claims.reports.pages import notebook_curve

        return notebook_curve(self)
