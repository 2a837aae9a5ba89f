r"""The markers that name a value of the record, in Markdown and in LaTeX.

<!-- claim: gain | range -->4.8 to 5.2<!-- /claim -->
\claim{gain | range}{4.8 to 5.2}
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.texts.files import line_at

# Code is matched only so that it is passed over: a marker in it is an example.
MARKDOWN_CODE = (
    r"^[ ]{0,3}(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.*?)(?:^[ ]{0,3}(?P=fence)|\Z)"
    r"|(?<![`\\])(?P<ticks>`+)[^`\n][^\n]{0,500}?(?P=ticks)"
)
LATEX_CODE = (
    r"\\begin\{(?P<verbatim>verbatim\*?|lstlisting|minted)\}(?s:.*?)(?:\\end\{(?P=verbatim)\}|\Z)"
    r"|\\verb\*?(?P<edge>[^a-zA-Z\s]).*?(?P=edge)"
)
_MARKDOWN = re.compile(
    rf"{MARKDOWN_CODE}|<!--\s*(?:claim\s*:(?P<name>.{{0,2000}}?)|(?P<close>/\s*claim\s*))-->"
    r"|(?P<broken><!--\s*claim\s*:)",
    re.MULTILINE,
)
_LATEX = re.compile(rf"{LATEX_CODE}|(?P<claim>\\claim\s*(?=\{{))|\\.|%.*")
_BRACES = re.compile(r"\\.|%.*|[{}]")
_SPACE = re.compile(r"\s*")


class Marker(NamedTuple):
    """`name` is what it asks for. Its value is `text[start:end]`, and all of it is `outer`."""

    name: str
    start: int
    end: int
    outer: tuple[int, int]


class BadMarker(ClaimError):
    """A marker that is not whole."""

    def __init__(self, text: str, position: int, problem: str) -> None:
        super().__init__(f"line {line_at(text, position)}: {problem}")


def in_markdown(text: str) -> Iterator[Marker]:
    opened = None
    for found in _MARKDOWN.finditer(text):
        if found["broken"]:
            raise BadMarker(text, found.start(), "this marker has no --> on its line.")
        if found["name"] is not None:
            if opened:
                break
            opened = found
        elif found["close"]:
            if not opened:
                problem = "<!-- /claim --> closes nothing. Open it with <!-- claim: NAME -->."
                raise BadMarker(text, found.start(), problem)
            yield Marker(opened["name"], opened.end(), found.start(), (opened.start(), found.end()))
            opened = None
    if opened:
        raise BadMarker(text, opened.start(), "this marker is not closed with <!-- /claim -->.")


def in_latex(text: str) -> Iterator[Marker]:
    position = 0
    while found := _LATEX.search(text, position):
        position = found.end()
        if found["claim"]:
            name_start, name_end = _group(text, found.end(), found.start())
            start, end = _group(text, name_end + 1, found.start())
            if r"\claim{" in text[start:end]:
                raise BadMarker(text, found.start(), r"this \claim is not closed before the next.")
            position = end + 1
            name = re.sub(r"\\([_%#&$])", r"\1", text[name_start:name_end])
            yield Marker(name, start, end, (found.start(), position))


def _group(text: str, position: int, marker: int) -> tuple[int, int]:
    """The inside of the braces that open at this position, after any space."""
    space, depth = _SPACE.match(text, position), 0
    if space and text.startswith("{", start := space.end()):
        for token in _BRACES.finditer(text, start):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                return start + 1, token.start()
    raise BadMarker(text, marker, r"this marker is not closed. Write \claim{NAME}{VALUE}.")
