r"""The tokens of one LaTeX file, and its markers: \claim{gain}{5 points}

These are pylatexenc's tokens, and not its tree. Real papers define macros that open an environment
or a formula without closing it, and a tree can't hold those.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pylatexenc.latexwalker import LatexWalker, LatexWalkerEndOfStream
from pylatexenc.macrospec import LatexContextDb

from pytest_claims.texts.document import MAX_NESTING, Marker, Place, too_deep

# The second name is for classes that define the first, as llncs does.
MARKER_NAMES = ("claim", "claimvalue")

# Environments and arguments whose content is not LaTeX.
_VERBATIM = re.compile(
    r"\{((?:\w*[Vv]erbatim|lstlisting|minted|comment|filecontents|CCSXML)\*?)\}(?:\[.*\])?"
)
_DELIMITED = re.compile(r"\*?(?:\[[^]\n]*\])?(?:\{([^}\n]*)\}|([^\w\s}\\])(.*?)\2)")
_DELIMITED_MACROS = ("verb", "lstinline", "url", "href", "nolinkurl")
_UNSHOWN_VERBATIM = ("comment", "filecontents", "CCSXML")

Kind = Literal["text", "symbol", "macro", "{", "}", "math", "paragraph", "code", "pre", "end"]


class Token(NamedTuple):
    """A "symbol" is one of []*&#~. An "end" follows what a macro or a file has expanded to."""

    kind: Kind
    value: str
    place: Place
    start: int = 0
    marker: Marker | None = None  # on the marker's own macro


def spelled(tokens: list[Token]) -> str:
    """As one word, with each macro's name in its place."""
    return "".join(token.value for token in tokens).strip()


def tokenize(text: str, path: Path) -> list[Token]:
    tokens: list[Token] = []
    letters: list[str] = []
    line, counted, depth, first = 1, 0, 0, 0

    def add(kind: Kind, value: str, start: int) -> None:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, start), start
        tokens.append(Token(kind, value, Place(path, line), start))

    for kind, value, start in _scan(text):
        if kind == "text":
            first = first if letters else start
            letters.append(value)
            continue
        if letters:
            add("text", "".join(letters), first)
            letters.clear()
        if kind:
            add(kind, value, start)
        if (depth := depth + (kind == "{") - (kind == "}")) > MAX_NESTING:
            raise too_deep(tokens[-1].place)
    if letters:
        add("text", "".join(letters), first)
    return _with_markers(tokens, text)


def _scan(text: str) -> Iterator[tuple[Kind | None, str, int]]:
    """Each token's kind, value and position. A comment's kind is None."""
    walker = LatexWalker(text, latex_context=LatexContextDb())
    state, position = walker.make_parsing_state(), int(text.startswith("\ufeff"))
    while True:
        try:
            token = walker.get_token(position, environments=False, parsing_state=state)
        except LatexWalkerEndOfStream as end:
            yield "text", " " * bool(end.final_space), position
            return
        # The library takes only "\n\n" for a blank line, and not one with spaces or a "\r".
        space = token.pre_space + token.arg * (token.tok == "char" and token.arg == "\n\n")
        if space:
            is_blank = space.count("\n") > 1
            yield "paragraph" if is_blank else "text", "\n" if "\n" in space else " ", position
        position = token.pos + token.len
        if token.tok == "macro" and (found := _verbatim(text, token.arg, position)):
            kind, content, position = found
            yield kind, content, token.pos
        elif token.arg != "\n\n":
            yield _kind(token), token.arg, token.pos
            if getattr(token, "post_space", "").count("\n") > 1:
                yield "paragraph", "\n", token.pos


def _kind(token: Any) -> Kind | None:
    if token.tok == "char":
        return "symbol" if token.arg in "[]*&#~" else "text"
    kinds: dict[str, Kind | None] = {"macro": "macro", "brace_open": "{", "brace_close": "}"}
    return (kinds | {"comment": None}).get(token.tok, "math")


def _verbatim(text: str, macro: str, position: int) -> tuple[Kind | None, str, int] | None:
    """The kind, the content and the end of any verbatim text that this macro starts."""
    if macro == "begin" and (found := _VERBATIM.match(text, position)):
        end = text.find(closing := rf"\end{{{found[1]}}}", found.end())
        end = len(text) if end < 0 else end
        is_shown = not found[1].startswith(_UNSHOWN_VERBATIM)
        return "pre" if is_shown else None, text[found.end() : end], end + len(closing)
    if macro in _DELIMITED_MACROS and (found := _DELIMITED.match(text, position, position + 5000)):
        return None if macro == "href" else "code", found[1] or found[3] or "", found.end()
    return None


def _with_markers(tokens: list[Token], text: str) -> list[Token]:
    closes: dict[int, int] = {}  # by the position of each opening brace
    opened = []
    for position, token in enumerate(tokens):
        if token.kind == "{":
            opened.append(position)
        elif token.kind == "}" and opened:
            closes[opened.pop()] = position

    def brace_after(position: int) -> int | None:
        for later in range(position + 1, len(tokens)):
            if tokens[later].kind != "text" or not tokens[later].value.isspace():
                return later if tokens[later].kind == "{" else None
        return None

    def content(first: int) -> str:
        return text[tokens[first].start + 1 : tokens[closes[first]].start]

    earlier, earlier_end = None, 0
    for position, token in enumerate(tokens):
        is_named = token.kind == "macro" and token.value in MARKER_NAMES
        if not is_named or (name := brace_after(position)) is None:
            continue
        if earlier and position < earlier_end:
            earlier.problem = f"this \\{token.value} is not closed before the next."
        marker = Marker(token.place)
        if name in closes and (value := brace_after(closes[name])) in closes:
            marker.name = re.sub(r"\\([_%#&$])", r"\1", content(name))
            marker.start, marker.written = tokens[value].start + 1, content(value)
            earlier, earlier_end = marker, closes[value]
        else:
            marker.problem = f"this marker is not closed. Write \\{token.value}{{NAME}}{{VALUE}}."
        tokens[position] = token._replace(marker=marker)
    return tokens
