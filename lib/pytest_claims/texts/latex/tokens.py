"""Cutting the text of one LaTeX file into tokens.

This uses the tokenizer of the pylatexenc library, and not its parser. Real papers define macros
that open an environment or a formula without closing it, and a parse tree can't hold those.

Comments are dropped here. Verbatim text is recognised here too, since a % or a brace in it must not
be read as LaTeX.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from pylatexenc import latexwalker
from pylatexenc.macrospec import LatexContextDb

from pytest_claims.texts.document import MAX_NESTING, FileLine, Marker, nesting_error

TokenKind = Literal[
    "text",  # letters, digits, punctuation and spaces
    "symbol",  # one of the characters in _SYMBOLS
    "macro",  # its value is the name, without the backslash
    "{",
    "}",
    "math",  # the start or the end of a formula, such as $ or \]
    "paragraph",  # a blank line
    "code",  # verbatim text within a line
    "pre",  # a block of verbatim text
    "expansion_end",  # made by the stream, to follow the tokens of a macro or a file
]

# These characters can start or end an argument, or mean something by themselves.
_SYMBOLS = "[]*&#~"

# What follows \begin in an environment whose content is not LaTeX, such as "{lstlisting}[options]".
_VERBATIM_ENVIRONMENT = re.compile(
    r"\{(?P<name>(?:\w*[Vv]erbatim|lstlisting|minted|comment|filecontents|CCSXML)\*?)\}(?:\[.*\])?"
)
_UNSHOWN_ENVIRONMENTS = ("comment", "filecontents", "CCSXML")

# The first argument of these macros is not LaTeX.
_VERBATIM_MACROS = ("verb", "lstinline", "url", "href", "nolinkurl")
_VERBATIM_ARGUMENT = re.compile(
    r"""
    \*? (?: \[ [^]\n]* \] )?                                  # any star and any [options]
    (?: \{ (?P<braced> [^}\n]* ) \}                           # {text}
      | (?P<sign> [^\w\s}\\] ) (?P<delimited> .*? ) (?P=sign)  # |text|, or with another sign
    )
    """,
    re.VERBOSE,
)
# The end of such an argument is sought only this far, so that unclosed ones cost little time.
_MAX_VERBATIM_ARGUMENT_LENGTH = 5000


class LatexToken(NamedTuple):
    """One unit of LaTeX, such as a macro's name, a brace, or the text between two of those."""

    kind: TokenKind
    value: str
    place: FileLine
    start: int = 0  # its offset in the text of its file
    marker: Marker | None = None  # set on the macro that starts a marker

    def is_macro(self, name: str) -> bool:
        return self.kind == "macro" and self.value == name

    def is_symbol(self, symbol: str) -> bool:
        return self.kind == "symbol" and self.value == symbol


class _RawToken(NamedTuple):
    """A token that does not know its line yet."""

    kind: TokenKind | None  # None for what is never shown, such as a comment
    value: str
    start: int


class _VerbatimText(NamedTuple):
    """Text that is not read as LaTeX, such as the argument of `verb`."""

    kind: TokenKind | None  # None if it is never shown
    content: str
    end: int  # the offset at which LaTeX goes on


def spelled(tokens: list[LatexToken]) -> str:
    """Join the tokens' values into one stripped string, to read an argument as a name."""
    return "".join(token.value for token in tokens).strip()


def tokenize(text: str, path: Path) -> list[LatexToken]:
    """Return the tokens of a file's text. Raise a ClaimError if braces are nested too deeply."""
    tokens = []
    brace_depth = 0
    for token in _with_lines(_join_text(_scan(text)), text, path):
        tokens.append(token)
        if token.kind == "{":
            brace_depth += 1
        elif token.kind == "}":
            brace_depth -= 1
        if brace_depth > MAX_NESTING:
            raise nesting_error(token.place)
    return tokens


def _with_lines(raw_tokens: Iterable[_RawToken], text: str, path: Path) -> Iterator[LatexToken]:
    """Yield each token with the line of the text on which it starts, unless it is never shown."""
    line = 1
    previous_start = 0
    for kind, value, start in raw_tokens:
        if kind is not None:
            line += text.count("\n", previous_start, start)  # the line breaks since the last token
            previous_start = start
            yield LatexToken(kind, value, FileLine(path, line), start)


def _join_text(tokens: Iterable[_RawToken]) -> Iterator[_RawToken]:
    """Join consecutive text tokens into one. The library makes a token of each letter."""
    for kind, consecutive in groupby(tokens, key=lambda token: token.kind):
        if kind == "text":
            letters = list(consecutive)
            joined = "".join(letter.value for letter in letters)
            yield _RawToken("text", joined, letters[0].start)
        else:
            yield from consecutive


def _scan(text: str) -> Iterator[_RawToken]:
    """Yield the library's tokens in our kinds, with tokens for the space between them.

    Each round reads one token of the library. It yields any space before that token, and then the
    token itself. Verbatim text is yielded as one token, in place of the macro that starts it.
    """
    # A token of the library has its kind in `tok`, its text in `arg` and its offset in `pos`.
    # With an empty context, the library gives no character or macro a special meaning.
    walker = latexwalker.LatexWalker(text, latex_context=LatexContextDb())
    state = walker.make_parsing_state()
    position = 1 if text.startswith("\N{BYTE ORDER MARK}") else 0
    while True:
        try:
            # With `environments=False`, \begin and \end come as ordinary macros.
            token = walker.get_token(position, environments=False, parsing_state=state)
        except latexwalker.LatexWalkerEndOfStream as end_of_text:
            yield _RawToken("text", " " if end_of_text.final_space else "", position)
            return

        # The library makes a token of an empty line, but takes a line of spaces for mere space.
        # Both end a paragraph, so the empty line is counted as space too.
        space_before = token.pre_space
        is_blank_line = token.tok == "char" and token.arg == "\n\n"
        if is_blank_line:
            space_before += token.arg
        if space_before:
            yield _token_for_space(space_before, position)
        position = token.pos + token.len

        verbatim = _verbatim_after(token.arg, text, position) if token.tok == "macro" else None
        if verbatim:
            yield _RawToken(verbatim.kind, verbatim.content, token.pos)
            position = verbatim.end
        elif not is_blank_line:  # a blank line has been yielded above, as space
            yield _RawToken(_kind_of(token), token.arg, token.pos)
            # As in TeX, space after a macro or a comment is dropped, unless it ends a paragraph.
            if _is_followed_by_blank_line(token):
                yield _RawToken("paragraph", "\n", token.pos)


def _is_followed_by_blank_line(token: latexwalker.LatexToken) -> bool:
    """Return whether the library's token is a macro or a comment with a blank line after it."""
    return _has_blank_line(getattr(token, "post_space", ""))  # only those two have `post_space`


def _has_blank_line(space: str) -> bool:
    return space.count("\n") > 1


def _token_for_space(space: str, start: int) -> _RawToken:
    """Reduce white space to the end of a paragraph, one line break or one space."""
    if _has_blank_line(space):
        return _RawToken("paragraph", "\n", start)
    return _RawToken("text", "\n" if "\n" in space else " ", start)


def _kind_of(token: latexwalker.LatexToken) -> TokenKind | None:
    """Return our kind for one of the library's tokens, or None for a comment."""
    match token.tok:
        case "char":
            return "symbol" if token.arg in _SYMBOLS else "text"
        case "macro":
            return "macro"
        case "brace_open":
            return "{"
        case "brace_close":
            return "}"
        case "comment":
            return None
        case _:  # all that remains is the delimiter of an inline or a displayed formula
            return "math"


def _verbatim_after(macro: str, text: str, position: int) -> _VerbatimText | None:
    """Return the verbatim text that a macro starts, if any. `position` is just after its name."""
    if macro == "begin":
        return _verbatim_environment(text, position)
    if macro in _VERBATIM_MACROS:
        return _verbatim_argument(macro, text, position)
    return None


def _verbatim_environment(text: str, position: int) -> _VerbatimText | None:
    """Return the content of the environment that is named at this position, if it is verbatim."""
    opening = _VERBATIM_ENVIRONMENT.match(text, position)
    if opening is None:
        return None
    name = opening["name"]
    closing = rf"\end{{{name}}}"
    content_end = text.find(closing, opening.end())
    if content_end < 0:  # an environment that is never closed runs to the end of the file
        content_end = len(text)
    is_unshown = name.startswith(_UNSHOWN_ENVIRONMENTS)  # the name may end in a star
    return _VerbatimText(
        kind=None if is_unshown else "pre",
        content=text[opening.end() : content_end],
        end=content_end + len(closing),
    )


def _verbatim_argument(macro: str, text: str, position: int) -> _VerbatimText | None:
    """Return the macro's verbatim argument at this position, or None if it has no complete one."""
    argument = _VERBATIM_ARGUMENT.match(text, position, position + _MAX_VERBATIM_ARGUMENT_LENGTH)
    if argument is None:
        return None
    return _VerbatimText(
        kind=None if macro == "href" else "code",  # a link shows its second argument alone
        content=argument["braced"] or argument["delimited"] or "",
        end=argument.end(),
    )
