"""Reading one formula of a Markdown text, with the reader for LaTeX."""

import re
from functools import lru_cache
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import Document, wording_of_block
from pytest_claims.texts.files import EmptyDisk
from pytest_claims.texts.latex.reader import LatexReader

# In "$5%$", the author means a percent sign. Any other % starts a comment.
_PERCENT_SIGN_AFTER_NUMBER = re.compile(r"(\d ?)%")


@lru_cache(maxsize=1000)  # a lesson has the same few short formulas again and again
def formula_text(latex: str) -> str:
    r"""Return a formula as a reader would type it: "\lambda \leq 10^{-3}" gives "λ ≤ 10^-3".

    A formula that can't be read is returned as it stands.
    """
    with_percent_signs_escaped = _PERCENT_SIGN_AFTER_NUMBER.sub(r"\1\\%", latex)
    # The reader can only write into a document. This one has no files, and serves just to collect
    # the formula's text.
    scratch = Document(Path(), disk=EmptyDisk())
    try:
        LatexReader(scratch).read_formula(with_percent_signs_escaped)
    except ClaimError:
        return latex
    scratch.finish()
    text = "".join(map(wording_of_block, scratch.blocks))
    return " ".join(text.split())
