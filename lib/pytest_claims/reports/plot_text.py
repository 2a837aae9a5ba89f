"""Preparing a user's name for matplotlib, which would read anything between dollar signs as code.

A name stays text, except for its formulas, as in a LaTeX table: see `formulas.py`.
"""

import re
import textwrap

from pytest_claims.reports import references
from pytest_claims.reports.formulas import split_at_formulas
from pytest_claims.reports.words import printable

# LaTeX has these short names, and matplotlib only the long ones: \le is its \leq.
_SHORT_COMPARISON = re.compile(r"\\(le|ge)(?![A-Za-z])")
# This stands for each space of a formula while lines are broken, so that none breaks there.
_SPACE_IN_FORMULA = "\0"
_MAX_LENGTH = 150  # a longer name would leave no room for the picture


def for_matplotlib(name: str, line_length: int = _MAX_LENGTH) -> str:
    r"""Shorten, escape and wrap a name for matplotlib: "$k$-NN for $5" gives "$k$-NN for \$5".

    Lines are broken between words, so that they have at most about `line_length` characters.
    """
    one_line = _shortened_to_one_line(references.readable(name))
    escaped = _escaped_with_unbreakable_formulas(one_line)
    lines = textwrap.wrap(escaped, line_length, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace(_SPACE_IN_FORMULA, " ")


def _shortened_to_one_line(name: str) -> str:
    """Put a name on one line, without control characters, and cut it off if it is very long."""
    one_line = " ".join(printable(name).split())
    return f"{one_line[:_MAX_LENGTH]}..." if len(one_line) > _MAX_LENGTH else one_line


def _escaped_with_unbreakable_formulas(name: str) -> str:
    """Escape all dollar signs but those of drawable formulas, and hide those formulas' spaces."""
    escaped = ""
    for piece in split_at_formulas(name):
        formula = _drawable_formula(piece.text) if piece.is_formula else None
        if formula:
            escaped += formula.replace(" ", _SPACE_IN_FORMULA)
        else:  # plain text, or a formula that matplotlib can't draw, which is shown as its code
            escaped += piece.text.replace("$", r"\$")
    return escaped


def _drawable_formula(formula: str) -> str | None:
    """Return the formula in a form that matplotlib can draw, or None if it can't."""
    from matplotlib.mathtext import MathTextParser

    respelt = _SHORT_COMPARISON.sub(lambda match: match[0] + "q", formula)  # \le becomes \leq
    try:
        MathTextParser("path").parse(respelt)
    except ValueError:
        return None
    return respelt
