"""Escaping a user's text, so that Markdown, LaTeX or a spreadsheet shows it and does not run it.

The result is always one line, so it can stand in a table's cell. Jinja escapes for HTML.
"""

import re

from pytest_claims.reports.formulas import split_at_formulas
from pytest_claims.reports.references import REFERENCE
from pytest_claims.reports.words import printable

_SPECIAL_IN_MARKDOWN = re.compile(r"[\\`*_\[\]|$~#&<>@]")
# These are written as HTML entities, and the other special characters get a backslash.
_MARKDOWN_ENTITIES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "@": "@&#8203;",  # with a space of no width, or GitHub would notify the user of that name
}

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After the `\\` that ends a table's row, these would be read as its argument.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
}
# The symbols that our own tables use. Each needs LaTeX's math mode.
_MATH_SYMBOLS = {
    "±": r"\pm",
    "\N{MULTIPLICATION SIGN}": r"\times",
    "÷": r"\div",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
}
_HYPHEN_BEFORE_HYPHEN = re.compile(r"-(?=-)")
# A hyphen that starts a word and stands before a digit, as in "-3" and "(-3)" but not "top-3".
_MINUS_SIGN = re.compile(r"(?<![^\s(])-(?=\d)")
_BEYOND_ASCII = re.compile(r"[^\0-~]")
# How pylatexenc writes a symbol that needs math mode, as in `\ensuremath{\alpha}`.
_ENSURED_MATH = re.compile(r"\\ensuremath\{(?P<symbol>.*)\}")

_STARTS_OF_SPREADSHEET_FORMULA = ("=", "+", "-", "@")


def markdown(text: str) -> str:
    """Return the text on one line, escaped for Markdown."""

    def escaped(match: re.Match[str]) -> str:
        character = match[0]
        return _MARKDOWN_ENTITIES.get(character, "\\" + character)

    return _SPECIAL_IN_MARKDOWN.sub(escaped, _on_one_line(text))


def latex(text: str, math_template: str = "$%s$") -> str:
    r"""Return the text on one line, escaped for LaTeX. A formula such as "$k$" stays a formula.

    A reference such as `~\cite{smith}` stays a command: see `references.py`.

    `math_template` says how to enter math mode, for a formula or a symbol such as "±". By default,
    "±" becomes `$\pm$`. For text that may itself stand in a formula, pass `\ensuremath{%s}`.
    """
    written = []
    for piece in split_at_formulas(_on_one_line(text)):
        if piece.is_formula:
            without_dollars = piece.text[1:-1]
            written.append(math_template % without_dollars)
        else:
            written.append(_escaped_around_references(piece.text, math_template))
    return "".join(written)


def _escaped_around_references(text: str, math_template: str) -> str:
    r"""Escape text that has no formulas, but leave each reference such as `\cite{a}` as it is."""
    written = []
    text_start = 0
    for reference in REFERENCE.finditer(text):
        written.append(_as_latex_text(text[text_start : reference.start()], math_template))
        written.append(reference[0])
        text_start = reference.end()
    written.append(_as_latex_text(text[text_start:], math_template))
    return "".join(written)


def _as_latex_text(text: str, math_template: str) -> str:
    r"""Escape text that has no formulas, so that pdflatex prints it as it reads.

    Special characters are escaped, "--" stays two hyphens, "-3" gets a true minus sign, and a
    symbol such as "±" becomes a macro: `$\pm$`.
    """
    # Special characters are escaped first, since the later steps add braces and backslashes that
    # LaTeX has to act on.
    text = text.translate(str.maketrans(_LATEX_ESCAPES))
    text = _HYPHEN_BEFORE_HYPHEN.sub("-{}", text)  # LaTeX would join two hyphens into a dash
    true_minus_sign = math_template % "-"  # such as "$-$"
    # The replacement is a function, since `sub` would act on the backslashes of a string.
    text = _MINUS_SIGN.sub(lambda _match: true_minus_sign, text)
    return _BEYOND_ASCII.sub(lambda match: _for_pdflatex(match[0], math_template), text)


def spreadsheet(text: str) -> str:
    """Return the text on one line, for a cell of a CSV file.

    A spreadsheet would compute a cell such as "=1+1". An apostrophe in front keeps it text.
    """
    line = _on_one_line(text)
    return "'" + line if line.startswith(_STARTS_OF_SPREADSHEET_FORMULA) else line


def _for_pdflatex(character: str, math_template: str) -> str:
    """Return a character beyond ASCII in a form that pdflatex can read.

    - A symbol or a Greek letter becomes a macro inside `math_template`.
    - A Greek letter that has no macro, since it looks like a Latin one, becomes that Latin letter.
    - Any other character is unchanged. pdflatex reads accented letters as they are.
    """
    if character in _MATH_SYMBOLS:
        return math_template % _MATH_SYMBOLS[character]
    code = _latex_code_of(character)
    math_match = _ENSURED_MATH.fullmatch(code)
    if math_match:
        return math_template % math_match["symbol"]
    is_latin_letter = re.fullmatch("[A-Za-z]", code) is not None
    return code if is_latin_letter else character


def _latex_code_of(character: str) -> str:
    """Return how pylatexenc writes a character, such as "A" for a capital alpha."""
    from pylatexenc.latexencode import unicode_to_latex  # only now, since few runs need it

    code: str = unicode_to_latex(character, unknown_char_warning=False)
    return code


def _on_one_line(text: str) -> str:
    """Remove control characters, and replace each stretch of white space with one space."""
    return " ".join(printable(text).split())
