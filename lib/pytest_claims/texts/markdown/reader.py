"""Reading Markdown into a `Document`, with the files that it includes and without what it hides.

markdown-it gives a flat list of block tokens, such as "paragraph_open", "inline" and
"paragraph_close". An "inline" token has a block's text. A token's `nesting` is 1 if it opens an
element, -1 if it closes one, and otherwise 0.

A *fence* is a block between two lines of backticks or colons. An *excerpt* is a stretch of Markdown
that is parsed by itself: a file, the part of a file that is included, or a notebook's cell.

A *label* is a number between two reserved characters, which `extract_comments` puts around a
marker's value. Text that has not been through that function goes through
`without_label_characters`, so that nothing in it can pass for a label.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from markdown_it.token import Token

from pytest_claims.texts.document import Document, FileLine, TextStyle
from pytest_claims.texts.inclusion import IncludeCommand
from pytest_claims.texts.markdown import fences
from pytest_claims.texts.markdown.book import front_matter_of, read_yaml_mapping
from pytest_claims.texts.markdown.code_cells import CodeCells, ShownCell
from pytest_claims.texts.markdown.comments import extract_comments, without_label_characters
from pytest_claims.texts.markdown.excerpts import Excerpt, chosen_excerpts, whole_file
from pytest_claims.texts.markdown.hiding import HiddenRegions
from pytest_claims.texts.markdown.includes import find_included_file
from pytest_claims.texts.markdown.inline import InlineWriter
from pytest_claims.texts.markdown.parser import MarkdownParser, PlacedToken, dialect_of


class MarkdownReader:
    """Reads the Markdown of one document, excerpt by excerpt."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.dialect = dialect_of(document.path)
        self._open_files = [document.path.resolve()]  # those being read, the main file first

    @cached_property
    def code_cells(self) -> CodeCells:
        """Says what is shown of each cell of code, by the settings that have been read so far."""
        return CodeCells(self.document)

    def read_main_file(self, text: str) -> None:
        """Add the blocks and the markers of the main file's text to the document."""
        self.apply_front_matter(text)
        self.read_excerpt(whole_file(text, self.document.path))

    def apply_front_matter(self, text: str) -> None:
        """Apply settings such as "echo: false" in the front matter to all later cells of code."""
        front_matter = front_matter_of(text)
        if front_matter is None:
            return
        settings = read_yaml_mapping(front_matter.yaml)
        if settings is None:  # what can't be read may be meant to hide the code
            settings = {"echo": "false"}
        self.code_cells.apply_settings(settings)

    def read_excerpt(self, excerpt: Excerpt) -> None:
        """Add an excerpt's blocks and markers to the document, without any front matter."""
        body = _without_front_matter(excerpt)
        text = extract_comments(body, self.dialect, self.document.markers)
        _BlockWriter(self).write_markdown(text, body.start)

    def read_notebook_code(self, code: str, start: FileLine) -> None:
        """Add what is shown of a notebook's cell of code. The code can't be cited."""
        uncitable = TextStyle().as_uncitable()
        code_without_false_labels = without_label_characters(code)
        cell = self.code_cells.read(code_without_false_labels)
        _BlockWriter(self).write_code_cell(cell, uncitable, start)

    def read_quarto_include(self, name: str, place: FileLine) -> None:
        """Read the file that a {{< include name >}} names.

        Quarto looks for it in the main file's folder. Older releases looked in the including file's
        folder, so that one is tried next.
        """
        command = IncludeCommand(f"{{{{< include {name} >}}}}", place)
        folders = [self.document.path.parent, place.path.parent]
        path = find_included_file(name.strip("\"'"), folders, command, self.document)
        if path:
            self._read_included_file(path, command, options={})

    def read_myst_include(self, include: fences.Include, place: FileLine) -> None:
        """Read the file that an {include} directive names.

        MyST looks for it in the including file's folder. Sphinx looks in the main file's folder, so
        that one is tried next.
        """
        command = IncludeCommand(f"{{include}} {include.file_name}", place)
        folders = [place.path.parent, self.document.path.parent]
        path = find_included_file(include.file_name, folders, command, self.document)
        if path:
            self._read_included_file(path, command, include.options)

    def _read_included_file(
        self, path: Path, command: IncludeCommand, options: Mapping[str, str]
    ) -> None:
        """Read the parts of an included file that the options choose."""
        command.refuse_if_circular_or_too_deep(path, self._open_files)
        file = whole_file(self.document.read_file(path), path)
        excerpts = chosen_excerpts(file, options, command)
        is_whole_file = excerpts == [file]
        if is_whole_file:
            # Should this file also be named as a source text, it then is not searched twice.
            self.document.included_whole.add(path.resolve())
        self._open_files.append(path.resolve())
        for excerpt in excerpts:
            self.read_excerpt(excerpt)
        self._open_files.pop()


class _BlockWriter:
    """Writes the blocks of one excerpt into the document."""

    def __init__(self, reader: MarkdownReader) -> None:
        self._reader = reader
        self._document = reader.document
        self._parser = MarkdownParser(reader.dialect)
        self._inline = InlineWriter(reader.document, reader.dialect)
        # Footnotes such as ^[words] wait for the end of their paragraph, to interrupt no phrase.
        self._waiting_footnotes: list[PlacedToken] = []

    def write_markdown(self, text: str, start: FileLine) -> None:
        """Write each block of a text, unless the block is in a hidden div or cell.

        The text's comments must have been taken out already.
        """
        for token, place in _shown_blocks(self._parser.blocks(text, start)):
            self._write_block(token, place)
            is_end_of_block = token.nesting < 0
            if is_end_of_block:
                self._write_waiting_footnotes()

    def write_code_cell(self, cell: ShownCell, style: TextStyle, start: FileLine) -> None:
        """Write a cell's code in this style, and then each caption of its output as a paragraph.

        `start` is the cell's first line, where any comments such as "#| echo: false" stand above
        the code.
        """
        self._write_code(cell.code, style, start.below(cell.option_line_count))
        for caption in cell.captions:
            self._write_paragraph(without_label_characters(caption), start)

    def _write_block(self, token: Token, place: FileLine) -> None:
        """Write what one block token shows, or open or close the block that it stands for."""
        match token.type:
            case "inline":
                self._write_text(token.content, place)
            case "code_block":
                self._write_code(token.content, TextStyle(), place)
            case "fence" | "colon_fence":
                self._write_fence(token, place)
            case "math_block" | "math_block_label" | "amsmath":
                self._write_formula(token.content, place)
            case "quarto_include":
                self._reader.read_quarto_include(token.content, place)
            case _ if _has_tag_to_write(token) and token.nesting > 0:
                self._document.open(token.tag)
            case _ if _has_tag_to_write(token) and token.nesting < 0:
                self._document.close(token.tag)

    def _write_fence(self, fence: Token, place: FileLine) -> None:
        """Write the code, formula, prose or included file in a fence, unless it is hidden."""
        match fences.content_of_fence(fence, place, self._reader.dialect):
            case fences.Code(text, start):
                self._write_code(text, TextStyle(), start)
            case fences.CodeCell(text, start, header_options):
                cell = self._reader.code_cells.read(text, header_options)
                self.write_code_cell(cell, TextStyle(), start)
            case fences.Formula(latex, start):
                self._write_formula(latex, start)
            case fences.Prose(markdown, start):  # such as a {note}, which is set off like a quote
                self._document.open("blockquote")
                self.write_markdown(markdown, start)
                self._document.close("blockquote")
            case fences.Include() as include:
                self._reader.read_myst_include(include, place)

    def _write_text(self, markdown: str, place: FileLine) -> None:
        """Write the text of the current block, and set its footnotes aside."""
        tokens = self._parser.inline_tokens(markdown)
        self._inline.write_tokens(tokens, place)
        for token in tokens:
            if token.type == "inline_footnote":
                self._waiting_footnotes.append(PlacedToken(token, place))

    def _write_waiting_footnotes(self) -> None:
        """Write each footnote that was set aside as a paragraph of its own."""
        while self._waiting_footnotes:  # writing a footnote may bring up another one inside it
            footnote, place = self._waiting_footnotes.pop(0)
            self._write_paragraph(footnote.content, place)

    def _write_paragraph(self, markdown: str, place: FileLine) -> None:
        self._document.open("p")
        self._write_text(markdown, place)
        self._document.close("p")

    def _write_code(self, code: str, style: TextStyle, place: FileLine) -> None:
        if code.strip():
            self._document.open("pre")
            self._inline.write(code, style, place)
            self._document.close("pre")

    def _write_formula(self, latex: str, place: FileLine) -> None:
        self._document.open("p")
        self._inline.write_formula(latex, place)
        self._document.close("p")


def _without_front_matter(excerpt: Excerpt) -> Excerpt:
    """Return an excerpt without the byte order mark and the front matter that it starts with."""
    # A notebook can have front matter only in its first cell. Later, "---" is a horizontal rule.
    cell_number = excerpt.start.cell  # None outside a notebook
    is_later_cell = cell_number is not None and cell_number != 1
    front_matter = front_matter_of(excerpt.text)
    if front_matter and not is_later_cell:
        return excerpt.sliced(front_matter.end)
    if excerpt.text.startswith("\N{BYTE ORDER MARK}"):
        return excerpt.sliced(1)
    return excerpt


def _shown_blocks(blocks: Iterable[PlacedToken]) -> Iterator[PlacedToken]:
    """Yield the block tokens that are neither in a hidden div nor in a hidden cell."""
    regions = HiddenRegions()
    for block in blocks:
        token = block.token
        if token.type == "div_fence":
            regions.open_or_close_div(token.content)
        elif token.type == "myst_block_break":  # a line "+++", which starts a cell of text
            regions.start_cell(metadata=token.content)
        elif fences.is_myst_code_cell(token):
            regions.start_cell()  # this ends the cell of text before it, which may be hidden
        if not regions.is_hidden:
            yield block


def _has_tag_to_write(token: Token) -> bool:
    """Return whether a token has an HTML tag, such as "p" or "td", that goes into the document."""
    # In a list without blank lines, an item's text gets no <p>. markdown-it calls that tag hidden.
    is_paragraph_in_compact_list = token.hidden
    is_group_of_rows = token.tag in ("thead", "tbody")  # rows go directly into their table
    return bool(token.tag) and not is_paragraph_in_compact_list and not is_group_of_rows
