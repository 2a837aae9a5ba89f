"""Users' text on one line, with nothing in it that Markdown or LaTeX would act on."""

import re

from pytest_claims.reports.words import printable

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"}  # "@" would notify someone
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    # After the `\\` that ends a table's row, these would be read as its argument.
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "÷": r"$\div$",
    "†": r"\dag{}",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}


def _one_line(raw: str) -> str:
    return " ".join(printable(raw).split())


def markdown(raw: str) -> str:
    special = r"[\\`*_\[\]|$~#&<>@]"
    return re.sub(special, lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), _one_line(raw))


def latex(raw: str) -> str:
    text = _one_line(raw).translate(str.maketrans(_LATEX))
    text = re.sub(r"-(?=-)", "-{}", text)  # two would be joined into a dash
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text)
