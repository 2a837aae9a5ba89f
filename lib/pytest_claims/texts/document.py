"""A source text as its reader sees it, in one form for all formats.

A `Document` is a list of blocks, such as paragraphs and tables. Each block is a flat list of text
and of start and end tags, which are named as in HTML. The Markdown "- one *two*" becomes:

    <ul>, <li>, "one ", "two" (emphasised), </li>, </ul>

The reader of each format builds a document by calling `open`, `write` and `close`.
"""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.texts.files import Disk

# The deepest nesting of blocks, braces or included files. It is meant to be far more than an author
# needs, so that only a broken text is refused.
MAX_NESTING = 100
# How often files may be included in one document. This soon stops files that double each other.
_MAX_INCLUSIONS = 10_000

# Text can't stand directly in these containers, so it first opens the tag that each maps to. For
# example, text in a table opens a row and then a cell. None stands for the top level.
_IMPLIED_TAGS = {None: "p", "ul": "li", "ol": "li", "table": "tr", "tr": "td"}
_ITEMS_ROWS_AND_CELLS = ("li", "tr", "td", "th")

# No more text is joined to a piece of this length. Each join copies the piece, so a very long
# paragraph would otherwise take quadratic time.
_MAX_JOINED_LENGTH = 2000


class FileLine(NamedTuple):
    """A line of a file, or of one cell of a notebook. Lines and cells are counted from 1."""

    path: Path
    line: int
    cell: int | None = None

    def __str__(self) -> str:
        return f"{self.path}, {self.within_file}"

    @property
    def within_file(self) -> str:
        """The place without its file: "line 3", or "line 3 of cell 2"."""
        if self.cell is None:
            return f"line {self.line}"
        return f"line {self.line} of cell {self.cell}"

    def below(self, line_count: int) -> "FileLine":
        """Return the place that is this many lines further down."""
        return FileLine(self.path, self.line + line_count, self.cell)


@dataclass(eq=False)
class Marker:
    r"""A place in a text into which `pytest-claims fill` writes a value of the record.

    In \claim{gain}{5 points}, the name is "gain" and the written value is "5 points". A marker is
    equal only to itself, since two markers may have the same content.
    """

    place: FileLine
    name: str = ""
    start: int = 0  # the offset of `written` in the text of its file
    written: str = ""  # the value that the file has at present
    in_math: bool = False  # whether the marker stands in a LaTeX formula
    problem: str | None = None  # the message for the author, if the marker is malformed


@dataclass(eq=False)
class GeneratedText:
    """Words that are on the page but not in the file: a reference, or a value that code computes.

    Where the file has `@fig-loss`, the page has "Figure 2.1". Those words are unknown here, so the
    document shows "@fig-loss". An instance is equal only to itself, to keep two references apart.
    """

    # Inline code often just prints a quoted string, as when a book's function for index entries
    # turns `r index("bias")` into the word "bias". This is that string, or None if there is none.
    # The search for a phrase tries it in place of the unknown words.
    string_in_code: str | None = None


class TextStyle(NamedTuple):
    """How a piece of text is shown, and whether a claim can cite it."""

    tags: frozenset[str] = frozenset()  # any of the HTML tags em, strong, code and del
    marker: Marker | None = None  # the marker whose value the text is, if any
    # Wording is the text in which phrases are looked for. Struck text, raw HTML tags and the keys
    # of references are shown, but are not wording.
    is_wording: bool = True
    generated: GeneratedText | None = None  # what the page has in place of this text, if anything

    def with_tag(self, tag: str) -> "TextStyle":
        """Return this style with one more HTML tag. Struck text ("del") stops being wording."""
        is_wording = self.is_wording and tag != "del"
        return self._replace(tags=self.tags | {tag}, is_wording=is_wording)

    def as_uncitable(self) -> "TextStyle":
        """Return a copy of this style for text that is shown but can't be cited, like raw HTML."""
        return self._replace(is_wording=False, generated=None)

    def standing_for(self, generated: GeneratedText) -> "TextStyle":
        """Return a copy of this style for text that the page replaces with `generated`.

        For example, the page replaces the text "@fig-loss" with "Figure 2.1".
        """
        if not self.is_wording:  # what is generated within struck text can't be cited either
            return self
        return self._replace(is_wording=False, generated=generated)


class StyledText(NamedTuple):
    """A piece of text in one style, with the line on which it starts."""

    text: str
    style: TextStyle
    place: FileLine

    def can_be_joined_with(self, following: "StyledText") -> bool:
        """Return whether `following` can be appended to this piece's text.

        It must have the same style and start on this piece's last line. And this piece must be
        shorter than `_MAX_JOINED_LENGTH`.
        """
        if len(self.text) >= _MAX_JOINED_LENGTH or self.style != following.style:
            return False
        last_line = self.place.below(self.text.count("\n"))
        return following.place == last_line


class BlockTag(NamedTuple):
    """The start or the end of a block, by its name in HTML, such as "p" or "td"."""

    name: str
    is_start: bool


# A paragraph, heading, list or table at the top level, with all that is nested in it.
TextBlock = list[StyledText | BlockTag]


def wording_of_part(part: StyledText | BlockTag) -> str:
    """Return the wording of one piece of text or one tag: the characters that a claim can cite.

    A tag gives a line break, so that the words of two cells don't run together. Text that can't be
    cited, such as struck text, gives "".
    """
    if isinstance(part, BlockTag):
        return "\n"
    return part.text if part.style.is_wording else ""


def wording_of_block(block: TextBlock) -> str:
    return "".join(map(wording_of_part, block))


@dataclass
class Document:
    """The blocks and the markers of one file, and of the files that it includes.

    A reader fills it in: it gets each file's text from `read_file`, adds blocks with `open`,
    `write` and `close`, and ends with `finish`.
    """

    path: Path
    reports_folder: Path | None = None  # where the run that reads it writes its reports
    disk: Disk = field(default_factory=Disk)  # through which all its files are found and read
    # The text of the main file and of each included one, by resolved path. A notebook is left out.
    files: dict[Path, str] = field(default_factory=dict)
    included_whole: set[Path] = field(default_factory=set)  # files included in full, not in part
    _inclusion_count: int = 0  # the calls of `read_file` so far
    markers: list[Marker] = field(default_factory=list)
    blocks: list[TextBlock] = field(default_factory=list)
    open_tags: list[str] = field(default_factory=list)  # not closed yet, the outermost first

    def is_output_of_run(self, path: Path) -> bool:
        """Return whether an included file is one that the run writes, such as a table.

        The readers skip an output, since it is missing before the first run and out of date later.
        Any file in the reports' folder counts as an output, unless the text is in that folder too.
        """
        if self.reports_folder is None:
            return False
        folder = self.reports_folder.resolve()
        if not path.resolve().is_relative_to(folder):
            return False
        folder_holds_the_text = self.path.resolve().is_relative_to(folder)
        if folder_holds_the_text:  # a file that exists there may well be the author's own
            return not self.disk.is_file(path)
        return True

    def read_file(self, path: Path) -> str:
        """Return the text of the main file or of an included one, and enter it in `files`."""
        self._inclusion_count += 1
        if self._inclusion_count > _MAX_INCLUSIONS:
            raise ClaimError(
                f"{self.path} includes files beyond the limit of {_MAX_INCLUSIONS:,} times. Look "
                "for files that each include the next more than once."
            )
        text = self.disk.read_text(path)
        self.files[path.resolve()] = text
        return text

    @property
    def innermost_tag(self) -> str | None:
        """The tag of the block that is being written, or None at the top level."""
        return self.open_tags[-1] if self.open_tags else None

    def open(self, tag: str) -> None:
        """Start a block inside the current one, or a new top-level block if none is open.

        An open paragraph is ended first. A block that would stand directly in a list or a table
        gets an item or a cell around it. Raise a ClaimError if the nesting gets too deep.
        """
        self.end_paragraph()
        is_nested = bool(self.open_tags)
        may_stand_directly_in_list_or_table = tag in _ITEMS_ROWS_AND_CELLS
        if is_nested and not may_stand_directly_in_list_or_table:
            self.open_implied_tags()
        self._start_block(tag)

    def _start_block(self, tag: str) -> None:
        """Add a start tag at this very point. Raise a ClaimError if the nesting gets too deep."""
        if len(self.open_tags) >= MAX_NESTING:
            raise nesting_error(self.path)
        if not self.open_tags:
            self.blocks.append([])
        self.open_tags.append(tag)
        self.blocks[-1].append(BlockTag(tag, is_start=True))

    def close(self, tag: str) -> None:
        """End the innermost block with this tag, and the blocks inside it, if one is open."""
        if tag not in self.open_tags:
            return
        while self.innermost_tag != tag:
            self._close_innermost()
        self._close_innermost()

    def close_inside(self, *containers: str) -> None:
        """End the blocks inside the innermost of these containers, if one of them is open.

        The container stays open. So `close_inside("ul", "ol")` ends the current item of a list.
        """
        if any(tag in self.open_tags for tag in containers):
            while self.innermost_tag not in containers:
                self._close_innermost()

    def open_implied_tags(self) -> None:
        """Open the blocks that text needs at this point, if any.

        That is a paragraph at the top level, an item in a list, and a row and a cell in a table.
        """
        while self._is_between_blocks():
            self._start_block(_IMPLIED_TAGS[self.innermost_tag])

    def _is_between_blocks(self) -> bool:
        """Return whether text can't stand at this point, as between two paragraphs or two cells.

        That is so at the top level, and directly inside a list, a table or a row.
        """
        return self.innermost_tag in _IMPLIED_TAGS

    def end_paragraph(self) -> None:
        """End the current block if it is a paragraph."""
        if self.innermost_tag == "p":
            self._close_innermost()

    def write(self, text: str, style: TextStyle, place: FileLine) -> None:
        """Add text to the current block, and open a paragraph, item or cell if it needs one.

        Space between paragraphs, items or cells is dropped.
        """
        if not text or (self._is_between_blocks() and text.isspace()):
            return
        self.open_implied_tags()
        # NFC gives an accented letter one spelling, however the author's editor has stored it.
        self._append_or_join(StyledText(unicodedata.normalize("NFC", text), style, place))

    def _append_or_join(self, piece: StyledText) -> None:
        """Add a piece to the current block, as part of the previous piece if they can be joined.

        A reader may write one sentence in many bits. Joining keeps the number of pieces small.
        """
        block = self.blocks[-1]
        previous = block[-1]
        if isinstance(previous, StyledText) and previous.can_be_joined_with(piece):
            block[-1] = previous._replace(text=previous.text + piece.text)
        else:
            block.append(piece)

    def finish(self) -> None:
        """End the blocks that are still open, and drop those that have no text."""
        while self.open_tags:
            self._close_innermost()
        self.blocks = [block for block in self.blocks if _has_text(block)]

    def _close_innermost(self) -> None:
        tag = self.open_tags.pop()
        self.blocks[-1].append(BlockTag(tag, is_start=False))


def _has_text(block: TextBlock) -> bool:
    return any(isinstance(part, StyledText) for part in block)


def nesting_error(where: Path | FileLine) -> ClaimError:
    """Return the error for a text that is nested more deeply than `MAX_NESTING`."""
    return ClaimError(
        f"{where} is nested beyond the limit of {MAX_NESTING} levels. Look for a brace, a list or "
        "a quotation that is opened again and again, and never closed."
    )
