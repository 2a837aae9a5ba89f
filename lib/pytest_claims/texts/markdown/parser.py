"""Parsing Markdown into markdown-it's tokens, each with the line on which it starts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pytest_claims.texts.document import MAX_NESTING, FileLine, nesting_error

# The library silently drops what is nested beyond its own limit. That limit is set above ours, so
# that such a text is refused.
_OPTIONS = {"html": True, "maxNesting": MAX_NESTING + 1}

# This parser takes a comment of several paragraphs for one block of HTML, as a renderer does.
PARSER_WITH_HTML_BLOCKS = MarkdownIt("js-default", _OPTIONS)
# This one reads what stands between tags such as <div> and </div> as Markdown, so it can be cited.
PARSER_WITHOUT_HTML_BLOCKS = MarkdownIt("js-default", _OPTIONS).disable("html_block")

# In the MyST dialect, a fence that opens with a name in braces, such as ```{note}, is a directive.
# It holds prose, unless it has one of these names.
_CODE_DIRECTIVES = (
    "code|sourcecode|literalinclude|math|raw|eval-rst|mermaid|r|python|julia|bash|sql"
)
# Any other name in braces, such as "{note}" or "{prf:theorem}".
_PROSE_DIRECTIVE = re.compile(rf"\{{(?!(?:{_CODE_DIRECTIVES})\b)[\w:-]+\}}")


class TokenOnLine(NamedTuple):
    """One of markdown-it's block tokens, and the line of the file on which it starts."""

    token: Token
    line: int


def block_tokens(
    parser: MarkdownIt, text: str, start: FileLine, outer_depth: int = 0
) -> Iterator[TokenOnLine]:
    """Yield the block tokens of a text that begins at `start`.

    A directive that holds prose, such as ```{note}, is yielded as a quotation with that prose.
    `outer_depth` is the number of blocks around the text. Raise a ClaimError if blocks are nested
    too deeply.
    """
    line = start.line
    for token in parser.parse(text):
        if token.map:  # its range of lines. A closing token has none, and keeps the last line.
            line = start.line + token.map[0]
        place = FileLine(start.path, line)
        depth = outer_depth + token.level
        if depth >= MAX_NESTING:
            raise nesting_error(place)
        prose = _prose_of_directive(token)
        if prose is None:
            yield TokenOnLine(token, line)
        else:
            # The library has taken a directive such as ```{note} for code. Parse its prose, and
            # yield that as a quotation.
            yield TokenOnLine(Token("blockquote_open", "blockquote", nesting=1), line)
            yield from block_tokens(parser, prose, place, depth + 1)
            yield TokenOnLine(Token("blockquote_close", "blockquote", nesting=-1), line)


def _prose_of_directive(token: Token) -> str | None:
    """Return the title and the body of a directive that holds prose, or None for another token."""
    if token.type != "fence":
        return None
    opening_line = token.info.strip()
    name = _PROSE_DIRECTIVE.match(opening_line)
    if name is None:
        return None
    title = opening_line[name.end() :]
    return f"{title}\n{token.content}"
