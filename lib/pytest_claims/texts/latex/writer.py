r"""Putting the text of a LaTeX file into a `Document`, in the current style, block and cell.

A *group* is TeX's: all between a pair of braces, or inside an environment. A style that is set in a
group, as by \bf, ends with it. A *block* is a paragraph, heading, list, table or the like in the
document, and is named by its HTML tag.
"""

import re

from pytest_claims.texts.document import MAX_NESTING, Document, FileLine, TextStyle, nesting_error
from pytest_claims.texts.latex import known

# More groups may be open than a file may nest, since macros add groups of their own.
_MAX_OPEN_GROUPS = 3 * MAX_NESTING

# In a formula, TeX sets space around a relation, whether or not the file has any.
_RELATION = re.compile("[=<>≤≥≈≠∈→]")


class OpenGroups:
    """The groups that are open, and the style of the text in the innermost one."""

    def __init__(self) -> None:
        self.style = TextStyle()
        self._outer_styles: list[TextStyle] = []  # for each open group, the style outside it

    @property
    def depth(self) -> int:
        """The number of groups that are open."""
        return len(self._outer_styles)

    def open(self, place: FileLine) -> None:
        """Start a group, which inherits the current style."""
        if self.depth >= _MAX_OPEN_GROUPS:
            raise nesting_error(place)
        self._outer_styles.append(self.style)

    def close(self) -> None:
        """End the innermost group, if one is open, and go back to the style outside it."""
        if self._outer_styles:
            self.style = self._outer_styles.pop()

    def reset_style(self) -> None:
        r"""Undo any style that was set in the innermost group, but leave that group open.

        A table is one group here, yet a \bf in one of its cells must not reach the next cell.
        """
        self.style = self._outer_styles[-1]


class LatexWriter:
    r"""Writes text and blocks into a document, and knows where in the text the reading is.

    Attributes
    ----------
    groups
        The open groups, with the current style.
    formula_opener
        The delimiter or the environment that has opened the current formula, such as "$". It is
        None outside a formula.
    in_preamble
        Whether the reading is before \begin{document}, where only the title is shown.
    open_pictures
        How many pictures are open. They hold drawing commands, so nothing in them is shown.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self.groups = OpenGroups()
        self.formula_opener: str | None = None
        self.in_preamble = False
        self.open_pictures = 0
        # For each open table, the depth of the group that is the table's own.
        self._depths_of_tables: list[int] = []

    def write(self, text: str, place: FileLine) -> None:
        """Write text in the current style, unless it is in a picture or in the preamble."""
        if self._is_showing_text():
            spaced = _RELATION.sub(r" \g<0> ", text) if self.formula_opener else text
            self._document.write(spaced, self.groups.style, place)

    def write_inline_code(self, code: str, place: FileLine) -> None:
        if self._is_showing_text():
            self._document.write(code, self.groups.style.with_tag("code"), place)

    def write_block_of_code(self, code: str, place: FileLine) -> None:
        """Write verbatim text as a block of its own, which stays empty where no text is shown."""
        self._document.open("pre")
        self.write(code.strip("\r\n"), place)
        self._document.close("pre")

    def _is_showing_text(self) -> bool:
        """Return whether text is shown here. Pictures show none, and the preamble only a title."""
        if self.open_pictures:
            return False
        is_in_title = "h1" in self._document.open_tags
        return is_in_title or not self.in_preamble

    def end_preamble(self) -> None:
        """End the preamble, with any formula or group that it has left open."""
        self.in_preamble = False
        self.formula_opener = None
        self.groups = OpenGroups()

    def start_or_end_formula(self, delimiter: str) -> None:
        r"""Start or end a formula at a delimiter such as $, $$ or \]."""
        if self.formula_opener == "$" and delimiter == "$$":
            return  # in $a$$b$, this ends one formula and starts the next
        repeats_opener = delimiter == self.formula_opener  # as the second $ in $a$ does
        is_closing_bracket = delimiter in (r"\)", r"\]")
        if repeats_opener or is_closing_bracket:
            self.formula_opener = None
        else:
            self.formula_opener = delimiter

    # Blocks

    def open_block(self, environment: str) -> None:
        r"""Open the block for an environment, and note if a table or a formula starts with it.

        \begin{itemize} opens a "ul", for example. An unknown environment opens a paragraph.
        """
        if self.formula_opener:  # an environment within a formula, such as a matrix, has no block
            return
        tag = known.ENVIRONMENT_TAGS.get(environment, "p")
        self._document.open(tag)
        if tag == "table":
            self._depths_of_tables.append(self.groups.depth)
        if environment in known.FORMULAS:
            self.formula_opener = environment

    def close_block(self, environment: str) -> None:
        """Close an environment's block, and note if a formula or any table ends with it."""
        is_within_formula = self.formula_opener and self.formula_opener != environment
        if is_within_formula:  # such as a matrix, for which `open_block` has opened no block
            return
        self.formula_opener = None
        self._document.close(known.ENVIRONMENT_TAGS.get(environment, "p"))
        self._document.end_paragraph()
        self._forget_closed_tables()

    def _forget_closed_tables(self) -> None:
        """Shorten `_depths_of_tables` to the tables that the document still has open."""
        open_table_count = self._document.open_tags.count("table")
        del self._depths_of_tables[open_table_count:]

    def end_paragraph(self, place: FileLine) -> None:
        """End the current paragraph, and any formula that was left open in it."""
        self.formula_opener = None
        self._document.end_paragraph()
        # An item of a list or a cell of a table has no paragraph to end, so a space has to separate
        # the words there. Between two real paragraphs, the document ignores the space.
        self.write(" ", place)

    def end_item(self) -> None:
        """End the current item of the innermost list. The list itself stays open."""
        self._document.close_inside("ul", "ol")

    # Tables

    def is_directly_in_table(self) -> bool:
        """Return whether the reading is in a table, and not in a formula or a group inside it."""
        if self.formula_opener or not self._depths_of_tables:
            return False
        return self._depths_of_tables[-1] == self.groups.depth

    def end_cell(self) -> None:
        """End the table's current cell, even if it is empty, and any style that was set in it."""
        self.groups.reset_style()
        # A cell is normally opened by its first text. An empty one has to be opened here, or the
        # later cells would move one column to the left.
        self._document.open_implied_tags()
        self._document.close_inside("tr")  # this closes the cell, and leaves its row open

    def end_row(self) -> None:
        """End the table's current row, and any style that was set in its last cell."""
        self.groups.reset_style()
        self._document.close_inside("table")
