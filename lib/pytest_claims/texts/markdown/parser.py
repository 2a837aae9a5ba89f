"""Parsing Markdown into markdown-it's tokens, each with the line on which it starts."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.utils import EnvType
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin

from pytest_claims.texts.document import MAX_NESTING, FileLine, nesting_error
from pytest_claims.texts.files import QUARTO_SUFFIXES, is_notebook
from pytest_claims.texts.markdown.syntax import add_book_syntax, add_quarto_syntax


class Dialect(Enum):
    """A kind of Markdown. Syntax that can't be mistaken for plain text is read in all of them."""

    MYST = auto()  # which also serves for plain Markdown
    QUARTO = auto()  # which also serves for R Markdown
    NOTEBOOK = auto()  # as MyST, but a formula may have spaces inside its dollar signs


def dialect_of(path: Path) -> Dialect:
    """Return the dialect of a main file, which is also that of the files that it includes."""
    if path.suffix.lower() in QUARTO_SUFFIXES:
        return Dialect.QUARTO
    return Dialect.NOTEBOOK if is_notebook(path) else Dialect.MYST


class PlacedToken(NamedTuple):
    """One of markdown-it's block tokens, and the line on which it starts."""

    token: Token
    place: FileLine


class MarkdownParser:
    """Parses one file or one cell: first into blocks, and then the text of a block on demand.

    With `has_html_blocks`, a comment of several paragraphs is one block of HTML, as a renderer has
    it. Without, what stands between tags such as <div> and </div> is Markdown, and can be cited.
    """

    def __init__(self, dialect: Dialect, *, has_html_blocks: bool = False) -> None:
        self._library = _configured_library(dialect, has_html_blocks)
        self._definitions: EnvType = {}  # of links and footnotes, which the library fills in

    def blocks(self, text: str, start: FileLine) -> Iterator[PlacedToken]:
        """Yield the block tokens of a text that begins at `start`.

        Raise a ClaimError if they are nested too deeply.
        """
        place = start
        with_last_line_ended = text.removesuffix("\n") + "\n"  # some of the plugins rely on that
        for token in self._parse_blocks(with_last_line_ended):
            if token.map:  # its range of lines. A closing token has none, and keeps the last place.
                place = start.below(token.map[0])
            if token.level >= MAX_NESTING:
                raise nesting_error(place)
            yield PlacedToken(token, place)

    def inline_tokens(self, text: str) -> list[Token]:
        """Return the tokens of the text of one paragraph, heading or cell of a table."""
        [paragraph] = self._library.parseInline(text, self._definitions)
        return paragraph.children or []

    def _parse_blocks(self, text: str) -> list[Token]:
        """Return a text's block tokens, with the text inside them not parsed yet."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        tokens: list[Token] = []
        self._library.block.parse(text, self._library, self._definitions, tokens)
        return tokens


@cache
def _configured_library(dialect: Dialect, has_html_blocks: bool) -> MarkdownIt:
    """Set markdown-it up for a dialect."""
    # The library silently drops what is nested beyond its own limit. That limit is set above ours,
    # so that such a text is refused.
    library = MarkdownIt("js-default", {"html": True, "maxNesting": MAX_NESTING + 1})
    if not has_html_blocks:
        library.disable("html_block")
    library.use(amsmath_plugin)
    library.use(colon_fence_plugin)
    library.use(footnote_plugin, inline=False, move_to_end=False)
    library.use(
        dollarmath_plugin,
        allow_space=dialect is Dialect.NOTEBOOK,
        allow_digits=False,  # so that "$5 to $10" is no formula
        allow_blank_lines=False,
        double_inline=True,
    )
    add_book_syntax(library)
    if dialect is Dialect.QUARTO:
        add_quarto_syntax(library)
    else:
        library.use(myst_block_plugin)  # for "% comment", "(label)=" and "+++"
    return library
