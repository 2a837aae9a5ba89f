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

    `has_html_blocks` says what to do with lines that start with HTML, such as "<div>" or "<!--":

    - If true, they start a block of raw HTML, which is not parsed further. That keeps a comment of
      several paragraphs in one piece, and so serves to find comments.
    - If false, they are parsed as Markdown, so that the words in a <div> can be cited.
    """

    def __init__(self, dialect: Dialect, *, has_html_blocks: bool = False) -> None:
        self._markdown_it = _markdown_it_for(dialect, has_html_blocks)
        self._definitions: EnvType = {}  # of links and footnotes, which the library fills in

    def blocks(self, text: str, start: FileLine) -> Iterator[PlacedToken]:
        """Yield the block tokens of a text that begins at `start`.

        Raise a ClaimError if they are nested too deeply.
        """
        place = start
        with_last_line_ended = text.removesuffix("\n") + "\n"  # some of the plugins rely on that
        for token in self._parse_blocks(with_last_line_ended):
            line_range = token.map  # a closing token has none, and gets the previous token's place
            if line_range:
                place = start.below(line_range[0])
            if token.level >= MAX_NESTING:
                raise nesting_error(place)
            yield PlacedToken(token, place)

    def inline_tokens(self, text: str) -> list[Token]:
        """Return the tokens of the text of one paragraph, heading or cell of a table."""
        [paragraph] = self._markdown_it.parseInline(text, self._definitions)
        return paragraph.children or []

    def _parse_blocks(self, text: str) -> list[Token]:
        """Return a text's block tokens, with the text inside them not parsed yet."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        tokens: list[Token] = []
        self._markdown_it.block.parse(text, self._markdown_it, self._definitions, tokens)
        return tokens


@cache
def _markdown_it_for(dialect: Dialect, has_html_blocks: bool) -> MarkdownIt:
    """Return a markdown-it parser with the plugins and the rules that a dialect needs."""
    # The library silently drops what is nested beyond its own limit. That limit is set above ours,
    # so that such a text is refused.
    markdown_it = MarkdownIt("js-default", {"html": True, "maxNesting": MAX_NESTING + 1})
    if not has_html_blocks:
        markdown_it.disable("html_block")
    markdown_it.use(amsmath_plugin)  # for \begin{align} and the like
    markdown_it.use(colon_fence_plugin)  # for ":::{note}"
    # A footnote's text stays where it stands in the file. `syntax.py` has the rule for ^[words].
    markdown_it.use(footnote_plugin, inline=False, move_to_end=False)
    markdown_it.use(
        dollarmath_plugin,
        allow_space=dialect is Dialect.NOTEBOOK,
        allow_digits=False,  # so that "$5 to $10" is no formula
        allow_blank_lines=False,
        double_inline=True,  # $$x$$ may also stand within a line
    )
    add_book_syntax(markdown_it)
    if dialect is Dialect.QUARTO:
        add_quarto_syntax(markdown_it)
    else:
        markdown_it.use(myst_block_plugin)  # for "% comment", "(label)=" and "+++"
    return markdown_it
