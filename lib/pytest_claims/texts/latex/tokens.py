"""Cutting the text of one LaTeX file into tokens.

The tokens are not parsed into a tree. Real papers define macros that open an environment or a
formula without closing it, and a tree can't hold those.

Comments are dropped here. Verbatim text is recognised here too, since a % or a brace in it must not
be read as LaTeX.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_claims.texts.document import MAX_NESTING, FileLine, Marker, nesting_error

TokenKind = Literal[
    "text",  # letters, digits, punctuation and spaces
    "symbol",  # one of []*&#~, which start or end an argument, or mean something by themselves
    "parameter",  # such as #1, in the body of a macro
    "macro",  # its value is the name, without the backslash
    "{",
    "}",
    "math",  # the start or the end of a formula, such as $ or \]
    "paragraph",  # a blank line
    "inline_code",  # verbatim text within a line
    "block_of_code",  # a verbatim environment
    "macro_end",  # made by the stream, to follow the body of a macro
    "file_end",  # and to follow the tokens of a file
]

_SPACES = r"[^\S\n]*+"  # any white space within a line
_BLANK_LINE = rf"{_SPACES}\n{_SPACES}\n"  # with the end of the line before it
# TeX drops the space after a comment or a macro's name, unless that space has a blank line.
_DROPPED_SPACE = rf"(?:(?!{_BLANK_LINE})\s*+)?"
_PLAIN_CHARACTER = r"[^][*&\#~{}$%\\\s]"

# One token. The name of the group that has matched tells which kind it is.
_TOKEN = re.compile(
    rf"""
      (?P<math>      \$\$? | \\[][()] )
    | \\ (?P<macro_of_letters> [^\W\d_]+ ) {_DROPPED_SPACE}  # such as \emph
    | \\ (?P<macro_of_sign> .? )                             # such as \%
    | (?P<comment>   % [^\r\n]* ) {_DROPPED_SPACE}
    | (?P<paragraph> {_BLANK_LINE} \s* )
    | (?P<parameter> \#++ \d )
    | (?P<symbol>    [][*&\#~] )
    | (?P<brace>     [{{}}] )
    | (?P<text>      (?: {_PLAIN_CHARACTER}++ | (?!{_BLANK_LINE}) \s++ )++ )
    """,
    re.VERBOSE | re.DOTALL,
)
_SPACE_IN_LINE = re.compile(r"[^\S\n]+")

# What follows \begin in an environment whose content is not LaTeX, such as "{lstlisting}[options]".
_VERBATIM_ENVIRONMENT = re.compile(
    r"\{(?P<name>(?:\w*[Vv]erbatim|lstlisting|minted|comment|filecontents|CCSXML)\*?)\}(?:\[.*\])?"
)
_UNPRINTED_ENVIRONMENTS = ("comment", "filecontents", "CCSXML")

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


class _ScannedToken(NamedTuple):
    """A token that does not know its line yet."""

    kind: TokenKind | Literal["dropped"]  # a comment, say, is dropped, as the page never shows it
    value: str
    end: int  # the offset at which the next token starts


def joined_text(tokens: list[LatexToken]) -> str:
    """Join the tokens' values into one string, without white space at its ends.

    This reads an argument as a name: the tokens of "align*" are "align" and "*", and give "align*".
    """
    return "".join(token.value for token in tokens).strip()


def tokenize(text: str, path: Path) -> list[LatexToken]:
    """Return the tokens of a file's text. Raise a ClaimError if braces are nested too deeply."""
    tokens = []
    open_braces = 0
    for token in _tokens_without_comments(text, path):
        tokens.append(token)
        if token.kind == "{":
            open_braces += 1
        elif token.kind == "}":
            open_braces -= 1
        if open_braces > MAX_NESTING:
            raise nesting_error(token.place)
    return tokens


def _tokens_without_comments(text: str, path: Path) -> Iterator[LatexToken]:
    """Yield each token of a text, with its line and its offset.

    Comments are left out, as is verbatim text that the page never shows, such as a link's address.
    """
    place = FileLine(path, 1)
    start = 1 if text.startswith("\N{BYTE ORDER MARK}") else 0
    while start < len(text):
        kind, value, end = _token_at(text, start)
        if kind != "dropped":
            yield LatexToken(kind, value, place, start)
        line_breaks = text.count("\n", start, end)
        if line_breaks:
            place = place.below(line_breaks)
        start = end


def _token_at(text: str, start: int) -> _ScannedToken:
    """Return the token that starts at this offset. A macro with verbatim text is one token."""
    found = _TOKEN.match(text, start)
    assert found is not None  # the pattern allows any character
    end = found.end()
    match found.lastgroup:
        case "macro_of_letters":
            name = found["macro_of_letters"]
            return _verbatim_after(name, text, end) or _ScannedToken("macro", name, end)
        case "macro_of_sign":
            return _ScannedToken("macro", found["macro_of_sign"], end)
        case "comment":
            return _ScannedToken("dropped", "", end)
        case "paragraph":
            return _ScannedToken("paragraph", "\n", end)
        case "text":
            return _ScannedToken("text", _SPACE_IN_LINE.sub(" ", found["text"]), end)
        case "math" | "parameter" | "symbol" as kind:
            return _ScannedToken(kind, found.group(), end)
        case _:  # "brace" is the only group that is left
            brace: TokenKind = "{" if found.group() == "{" else "}"
            return _ScannedToken(brace, brace, end)


def _verbatim_after(macro: str, text: str, position: int) -> _ScannedToken | None:
    r"""Return the verbatim text that follows a macro as one token, or None if none follows.

    `position` is just after the macro's name. For \verb|50%|, the token's value is "50%".
    """
    if macro == "begin":
        return _verbatim_environment(text, position)
    if macro in _VERBATIM_MACROS:
        return _verbatim_argument(macro, text, position)
    return None


def _verbatim_environment(text: str, position: int) -> _ScannedToken | None:
    r"""Return an environment's content as one token, or None unless the environment is verbatim.

    `position` is just after \begin, where "{lstlisting}" or another name stands.
    """
    opening = _VERBATIM_ENVIRONMENT.match(text, position)
    if opening is None:
        return None
    name = opening["name"]
    closing = rf"\end{{{name}}}"
    content_end = text.find(closing, opening.end())
    if content_end < 0:  # an environment that is never closed runs to the end of the file
        content_end = len(text)
    is_unprinted = name.startswith(_UNPRINTED_ENVIRONMENTS)  # the name may end in a star
    return _ScannedToken(
        kind="dropped" if is_unprinted else "block_of_code",
        value=text[opening.end() : content_end],
        end=content_end + len(closing),
    )


def _verbatim_argument(macro: str, text: str, position: int) -> _ScannedToken | None:
    r"""Return the argument in \verb|code| or \url{address} as one token, or None if unclosed."""
    argument = _VERBATIM_ARGUMENT.match(text, position, position + _MAX_VERBATIM_ARGUMENT_LENGTH)
    if argument is None:
        return None
    return _ScannedToken(
        # \href{address}{words} shows only its words, which follow as ordinary LaTeX.
        kind="dropped" if macro == "href" else "inline_code",
        value=argument["braced"] or argument["delimited"] or "",
        end=argument.end(),
    )
