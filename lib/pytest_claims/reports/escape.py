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
    "†": r"\dag{}",
}
_MATH = {"±": r"\pm", "\N{MULTIPLICATION SIGN}": r"\times", "÷": r"\div"}
_MATH |= {"↑": r"\uparrow", "↓": r"\downarrow"}


def _one_line(raw: str) -> str:
    return " ".join(printable(raw).split())


def markdown(raw: str) -> str:
    special = r"[\\`*_\[\]|$~#&<>@]"
    return re.sub(special, lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), _one_line(raw))


def latex(raw: str, math: str = "$%s$") -> str:
    """`math` is the form of a symbol that needs math mode."""
    text = _one_line(raw).translate(str.maketrans(_LATEX))
    text = re.sub(r"-(?=-)", "-{}", text)  # two would be joined into a dash
    text = re.sub(r"(?<![^\s(])-(?=\d)", lambda _: math % "-", text)
    return re.sub(r"[^\0-~]", lambda found: _symbol(found[0], math), text)


def _symbol(letter: str, math: str) -> str:
    """pdflatex reads accented letters as they are, but neither Greek nor most of mathematics."""
    if letter in _MATH:
        return math % _MATH[letter]
    from pylatexenc.latexencode import unicode_to_latex

    code = unicode_to_latex(letter, unknown_char_warning=False)
    if found := re.fullmatch(r"\\ensuremath\{(.*)\}", code):
        return math % found[1]
    return code if re.fullmatch("[A-Za-z]", code) else letter  # a Greek letter that looks Latin
