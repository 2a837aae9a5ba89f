r"""Finding the references in an author's name or caption, as in "Smith et al.~\cite{smith}".

A *reference* is `\cite`, `\citep`, `\citet` or `\ref` with plain keys, and any `~` just before it.
A name may come from a file of results, so LaTeX must never run it blindly. A reference is safe to
run, since a plain key can hold no command, no comment and no brace.
"""

import re

_KEY = r"[A-Za-z0-9_:./+-]+"
REFERENCE = re.compile(
    r"(?P<tie>~?)\\(?:cite|citep|citet|ref)\{(?P<keys>" + _KEY + "(?:, ?" + _KEY + r")*)\}"
)


def readable(text: str) -> str:
    r"""Rewrite the references for a view that is not LaTeX: "Li~\cite{li}" gives "Li [li]"."""
    return REFERENCE.sub(_keys_in_brackets, text)


def _keys_in_brackets(reference: re.Match[str]) -> str:
    space = " " if reference["tie"] else ""
    return f"{space}[{reference['keys']}]"
