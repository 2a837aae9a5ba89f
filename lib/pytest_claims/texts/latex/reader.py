r"""Reading a LaTeX text into a `Document`, with its included files and the author's macros.

A cited phrase has to be found as it reads on the page, and the source can look quite different:
words come from macros, passages are switched off, and sections stand in other files. Running TeX
would need an installation, and would lose the lines and the offsets of the source.

So the reader imitates TeX as far as the wording needs it. It takes one token after another from a
stream, into which macros and files expand. It writes text to the document, and turns environments
into blocks.

It does not read the files of classes and packages: the tables in `known.py` stand in for them. It
leaves out pictures, and all of the preamble but the title. LaTeX that it does not understand is no
error, and is read as text where possible.

A signature such as "*om" lists a macro's arguments: a star, an [optional] and a {mandatory} one.
A *group* is TeX's: all between a pair of braces, or inside an environment. A style that is set in a
group ends with it. A *block* is a paragraph, heading, list, table or the like in the document, and
is named by its HTML tag.
"""

import re
from collections.abc import Callable

from pytest_claims.texts.document import (
    MAX_NESTING,
    Document,
    FileLine,
    GeneratedText,
    Marker,
    TextStyle,
    nesting_error,
)
from pytest_claims.texts.latex import known
from pytest_claims.texts.latex.definitions import Definitions
from pytest_claims.texts.latex.includes import INPUT_MACROS, FileIncluder
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken

# TeX sets each of these sequences as one character. The longer dash has to be replaced first.
_LIGATURES = {
    "---": "\N{EM DASH}",
    "--": "\N{EN DASH}",
    "``": "\N{LEFT DOUBLE QUOTATION MARK}",
    "''": "\N{RIGHT DOUBLE QUOTATION MARK}",
}

# In a formula, TeX sets space around a relation, whether or not the file has any.
_RELATION = re.compile("[=<>≤≥≈≠∈→]")
# The length after a macro such as \vskip, which takes it without braces.
_LENGTH = re.compile(r"\s*-?[\d.]*\s*(?:pt|in|cm|mm|em|ex)\b")

_IN_ROUND_BRACKETS = re.compile(r"\([^)]*\)")

# More groups may be open than a file may nest, since macros add groups of their own.
_MAX_OPEN_GROUPS = 3 * MAX_NESTING

# \xspace adds a space before a letter, a digit, a "(" or a macro, and none before punctuation.
_NEEDS_SPACE_BEFORE = re.compile(r"[\w(\\]")


class LatexReader:
    """Reads a LaTeX text token by token, and writes what it shows into a document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._stream = TokenStream()
        self._definitions = Definitions(self._stream)
        self._includer = FileIncluder(document, self._stream, self._definitions)

        # The style outside all groups, and then that of each open {group} or environment.
        self._styles = [TextStyle()]
        # For each open table, the number of groups that are open directly inside it.
        self._table_depths: list[int] = []
        # The delimiter or the environment that has opened the current formula, such as "$".
        self._formula_opener: str | None = None
        self._waiting_footnotes: list[LatexToken] = []  # to be read after the current paragraph
        self._excluded_environments: set[str] = set()  # named by \excludecomment
        self._in_preamble = False  # before \begin{document}, where only the title is shown
        self._open_pictures = 0  # no text is shown while this is above zero
        # A text about LaTeX may show a whole document as an example. Its end is not the real one.
        self._open_example_documents = 0

        # These macros give a text its structure. An author's redefinition of one is ignored.
        self._structural_macros: dict[str, Callable[[LatexToken], None]] = {
            "begin": self._begin_environment,
            "end": self._end_environment,
            "endinput": self._includer.end_file,
            "item": self._read_item,
            "bibitem": self._read_bibliography_item,
            "\\": self._read_line_break,
            "tabularnewline": self._read_line_break,
            "par": self._end_paragraph,
            "footnote": self._postpone_footnote,
            **dict.fromkeys(INPUT_MACROS, self._includer.read_input),
        }

    def read(self, text: str) -> None:
        """Add the blocks and the markers of the main file's text to the document."""
        tokens = self._includer.push_text(text, self._document.path)
        self._in_preamble = _has_begin_document(tokens)  # a chapter's file has no preamble
        self._read_all_tokens()
        self._document.markers = self._real_markers()

    def read_formula(self, latex: str) -> None:
        """Add a formula, which is given without its dollar signs, to the document."""
        self._includer.push_text(latex, self._document.path)
        self._formula_opener = "$"
        self._read_all_tokens()

    def _real_markers(self) -> list[Marker]:
        r"""Return the stream's markers, but no \claim that the author has given another meaning.

        Such a definition may stand anywhere, so all tokens must have been read.
        """
        return [
            marker
            for marker, macro_name in self._stream.markers.items()
            if not self._is_authors_own_claim_macro(macro_name)
        ]

    def _read_all_tokens(self) -> None:
        """Read until the stream is empty, and no footnote waits for the end of its paragraph."""
        while self._stream.peek() or self._waiting_footnotes:
            token = self._stream.take()
            if token is None:
                self._end_last_paragraph()
            else:
                self._read_token(token)

    def _end_last_paragraph(self) -> None:
        """End the paragraph at the end of the text, which puts its footnotes into the stream."""
        any_place = FileLine(self._document.path, 1)  # no token of the text stands for this end
        self._end_paragraph(LatexToken("paragraph", "", any_place))

    def _read_token(self, token: LatexToken) -> None:
        """Act on one token, according to its kind."""
        match token.kind:
            case "macro":
                self._read_macro(token)
            case "{":
                self._open_group(token.place)
            case "}":
                self._close_group()
            case "math":
                self._read_formula_delimiter(token.value)
            case "paragraph":
                self._end_paragraph(token)
            case "code":  # verbatim text within a line
                self._write(token.value, token.place, self._styles[-1].with_tag("code"))
            case "pre":
                self._write_verbatim_block(token)
            case "symbol" if token.value == "&" and self._is_directly_in_table():
                self._end_cell()
            case "symbol" if token.value in ("&", "~"):  # an alignment, or a non-breaking space
                self._write(" ", token.place)
            case "text" | "symbol" | "parameter":
                self._write(_with_ligatures(token.value), token.place)

    def _write(self, text: str, place: FileLine, style: TextStyle | None = None) -> None:
        """Write text in the given style, or else in the current one.

        Text in a picture is dropped, and so is all text in the preamble but the title.
        """
        is_in_title = "h1" in self._document.open_tags
        if self._open_pictures or (self._in_preamble and not is_in_title):
            return
        if self._formula_opener:
            text = _RELATION.sub(r" \g<0> ", text)
        self._document.write(text, style or self._styles[-1], place)

    def _write_verbatim_block(self, token: LatexToken) -> None:
        """Write a token's verbatim text as a block of its own."""
        self._document.open("pre")
        self._write(token.value.strip("\r\n"), token.place)
        self._document.close("pre")

    @property
    def _group_depth(self) -> int:
        """The number of groups that are open."""
        return len(self._styles) - 1  # the first style is that outside all groups

    def _open_group(self, place: FileLine) -> None:
        """Start a group, which inherits the current style."""
        self._styles.append(self._styles[-1])
        if len(self._styles) > _MAX_OPEN_GROUPS:
            raise nesting_error(place)

    def _close_group(self) -> None:
        """End the innermost group, if one is open, and go back to the style outside it."""
        if self._group_depth > 0:
            self._styles.pop()

    def _read_formula_delimiter(self, delimiter: str) -> None:
        r"""Start or end a formula at a delimiter such as $, $$ or \]."""
        if self._formula_opener == "$" and delimiter == "$$":
            return  # in $a$$b$, this ends one formula and starts the next
        repeats_opener = delimiter == self._formula_opener  # as the second $ in $a$ does
        is_closing_bracket = delimiter in (r"\)", r"\]")
        if repeats_opener or is_closing_bracket:
            self._formula_opener = None
        else:
            self._formula_opener = delimiter

    # Macros

    def _read_macro(self, token: LatexToken) -> None:
        r"""Act on a macro: a marker, a structural one such as \begin, a defined one, or another."""
        name = token.value
        if token.marker and not self._is_authors_own_claim_macro(name):
            self._read_marker(token.marker, token.place)
        elif name in self._structural_macros:
            self._structural_macros[name](token)
        else:
            # This covers making a definition, expanding one, and the parts of an \if.
            was_read = self._definitions.try_reading_macro(token)
            if not was_read:
                self._read_macro_without_definition(name, token.place)

    def _read_macro_without_definition(self, name: str, place: FileLine) -> None:
        """Act on a macro that has no body to expand to, such as a style, an accent or a symbol."""
        if name == "documentclass":
            self._start_preamble_unless_example()
        elif name == "excludecomment":  # names an environment whose content is to be hidden
            self._excluded_environments.add(self._definitions.take_expanded_name())
        elif name in known.STYLE_TAGS:  # such as \bf, which holds to the end of the group
            self._styles[-1] = self._styles[-1].with_tag(known.STYLE_TAGS[name])
        elif name == known.REFERENCE_DECLARATION:
            self._styles[-1] = self._styles[-1].standing_for(GeneratedText())
        elif name in ("vskip", "hskip", "kern"):
            self._stream.skip_text(_LENGTH)
        elif name == "xspace":
            self._write_space_if_needed(place)
        elif name == "cmidrule":  # a line in a table
            self._skip_cmidrule_arguments()
        elif name in known.ACCENTS:
            self._write_accented_letter(name, place)
        else:  # a symbol such as \lambda, or an unknown macro, which shows nothing
            self._write(known.symbol_for(name), place)

    def _start_preamble_unless_example(self) -> None:
        r"""Start the preamble at a \documentclass, unless the text only shows it as an example."""
        # A real one is in no group. Or it starts a \subfile, and is then in just one group: the
        # main file's `document` environment. An example has a further group around it.
        is_example = self._group_depth > 1
        if not is_example:
            self._in_preamble = True

    def _write_space_if_needed(self, place: FileLine) -> None:
        r"""Write a space, as \xspace does, if a word or the like comes next."""
        if _NEEDS_SPACE_BEFORE.match(self._stream.peek_text()):
            self._write(" ", place)

    def _skip_cmidrule_arguments(self) -> None:
        r"""Skip the arguments of \cmidrule(lr){1-2}, of which one may stand in round brackets."""
        self._stream.skip_text(_IN_ROUND_BRACKETS)
        self._stream.take_arguments("om")

    def _write_accented_letter(self, accent: str, place: FileLine) -> None:
        """Take the argument of an accent's macro, and write its letter with that accent."""
        letter = "".join(map(_letters_of, self._stream.take_mandatory()))
        self._write(known.accented(accent, letter), place)

    def _is_authors_own_claim_macro(self, macro_name: str) -> bool:
        r"""Return whether the macro is \claim, and the author uses that name for something else.

        A marker is \claim{name}{value}, so a definition with any other arguments is no marker.
        """
        if macro_name != "claim":
            return False
        definition = self._definitions.authors_macros.get("claim")
        return definition is not None and definition.signature != "mm"

    def _read_marker(self, marker: Marker, place: FileLine) -> None:
        """Read a marker's two arguments, so that only the value is shown, tied to the marker.

        The marker also learns whether it stands in a formula. If it is malformed, its arguments are
        left in the stream, to be read as ordinary text.
        """
        if self._formula_opener:
            marker.in_math = True
        if marker.problem:
            return
        _name, value = self._stream.take_arguments("mm")
        self._push_group(value or [], self._styles[-1]._replace(marker=marker), place)

    def _push_group(self, tokens: list[LatexToken], style: TextStyle, place: FileLine) -> None:
        """Have these tokens read next, in a group of their own that has this style."""
        # The group is opened here, and is closed when the reading comes to the added brace.
        self._styles.append(style)
        closing_brace = LatexToken("}", "}", place)
        self._stream.push([*tokens, closing_brace])

    # Environments

    def _begin_environment(self, token: LatexToken) -> None:
        r"""Read a \begin: drop the environment's settings, and open its group and its block.

        An environment that \excludecomment has named is skipped whole.
        """
        full_name = self._definitions.take_expanded_name()
        self._skip_settings_of_environment(full_name)
        if full_name in self._excluded_environments:
            self._skip_environment(full_name)
            return
        if full_name == "document":
            self._begin_document()  # closes the preamble's groups, so it precedes the new group
        self._enter_environment(full_name.rstrip("*"), token.place)

    def _enter_environment(self, name: str, place: FileLine) -> None:
        """Open the group and the block of an environment, whose name is given without a star."""
        self._open_group(place)
        if name in known.PICTURES:
            self._open_pictures += 1
        if not self._formula_opener:  # an environment in a formula, such as a matrix, is no block
            self._open_block(name)

    def _skip_settings_of_environment(self, full_name: str) -> None:
        """Drop the arguments of an environment that are no text, such as a table's columns."""
        signatures = known.ENVIRONMENT_SIGNATURES
        name_without_star = full_name.rstrip("*")
        signature = signatures.get(full_name) or signatures.get(name_without_star, "")
        self._stream.take_arguments(signature)

    def _end_environment(self, token: LatexToken) -> None:
        r"""Read an \end: close the environment's group and its block."""
        name = self._definitions.take_expanded_name().rstrip("*")
        self._close_group()
        if name in known.PICTURES and self._open_pictures:
            self._open_pictures -= 1
        # An environment inside a formula, such as a matrix, has opened no block.
        is_outside_formula = self._formula_opener is None
        is_the_formula_itself = self._formula_opener == name
        if is_outside_formula or is_the_formula_itself:
            self._close_block(name)
        if name == "document":
            self._end_document(token)

    def _open_block(self, environment: str) -> None:
        """Open an environment's block, and note whether a table or a formula starts with it."""
        tag = known.ENVIRONMENT_TAGS.get(environment, "p")
        self._document.open(tag)
        if tag == "table":
            self._table_depths.append(self._group_depth)
        if environment in known.FORMULAS:
            self._formula_opener = environment

    def _close_block(self, environment: str) -> None:
        """Close an environment's block, and any table or formula that ends with it."""
        self._formula_opener = None  # a formula holds no blocks, so any open one is this block
        if environment in known.ENVIRONMENT_TAGS:
            self._document.close(known.ENVIRONMENT_TAGS[environment])
        self._document.end_paragraph()  # the block of any other environment is a paragraph
        self._forget_closed_tables()

    def _forget_closed_tables(self) -> None:
        """Drop the entries of `_table_depths` for the inner tables that the document has closed."""
        open_tables = self._document.open_tags.count("table")
        self._table_depths = self._table_depths[:open_tables]

    def _begin_document(self) -> None:
        r"""End the preamble at \begin{document}, with any formula or group that it left open.

        A \begin{document} outside the preamble starts an example, and is only counted.
        """
        if self._in_preamble:
            self._in_preamble = False
            self._formula_opener = None
            self._styles = [TextStyle()]
        else:
            self._open_example_documents += 1

    def _end_document(self, token: LatexToken) -> None:
        """Skip the rest of the file, as LaTeX does, unless this only ends an example."""
        if self._open_example_documents:
            self._open_example_documents -= 1
        else:
            self._includer.end_file(token)

    def _skip_environment(self, name: str) -> None:
        r"""Drop all tokens and markers up to the \end of this environment."""
        while token := self._stream.take():
            self._stream.forget_markers([token])
            if token.is_macro("end") and self._definitions.take_expanded_name() == name:
                return

    # Paragraphs, lists and tables

    def _end_paragraph(self, token: LatexToken) -> None:
        """End the paragraph and any formula, and let the waiting footnotes follow if they may."""
        self._formula_opener = None
        self._document.end_paragraph()
        # An item or a cell has no paragraphs of its own, so a space separates its text instead.
        # Between top-level paragraphs, the document drops this space.
        self._write(" ", token.place)
        self._release_footnotes()

    def _release_footnotes(self) -> None:
        """Have the waiting footnotes read next, if no block is open or the text has ended."""
        is_between_blocks = not self._document.open_tags
        if is_between_blocks or self._stream.peek() is None:
            self._stream.push(self._waiting_footnotes)
            self._waiting_footnotes = []

    def _postpone_footnote(self, token: LatexToken) -> None:
        """Set a footnote aside until its paragraph has ended, so that it interrupts no phrase.

        A footnote is dropped if it stands in the preamble, or in text that can't be cited.
        """
        _number, text = self._stream.take_arguments("om")
        if not self._in_preamble and self._styles[-1].is_wording:
            self._waiting_footnotes.extend(text or [])
            self._waiting_footnotes.append(LatexToken("paragraph", "", token.place))

    def _read_item(self, token: LatexToken) -> None:
        r"""End the list's previous item at an \item[label], and have the label read as text."""
        (label,) = self._stream.take_arguments("o")
        self._document.close_inside("ul", "ol")
        if label:
            self._stream.push([*label, LatexToken("text", " ", token.place)])

    def _read_bibliography_item(self, token: LatexToken) -> None:
        r"""End the list's previous item at a \bibitem[label]{key}, and drop both arguments."""
        self._stream.take_arguments("om")
        self._document.close_inside("ul", "ol")

    def _read_line_break(self, token: LatexToken) -> None:
        r"""Read a \\, which ends the row in a table and the line anywhere else."""
        self._stream.take_arguments("*o")
        if self._is_directly_in_table():
            self._end_row()
        else:
            self._write("\n", token.place)

    def _is_directly_in_table(self) -> bool:
        """Return whether the reading is in a table, and not in a formula or a group inside it."""
        if self._formula_opener or not self._table_depths:
            return False
        return self._table_depths[-1] == self._group_depth

    def _end_cell(self) -> None:
        """End the table's current cell, even if it is empty."""
        self._reset_cell_style()
        self._document.open_implied_tags()  # an empty cell has not been opened yet
        self._document.close_inside("tr")  # closes the cell, and leaves its row open

    def _end_row(self) -> None:
        """End the table's current row."""
        self._reset_cell_style()
        self._document.close_inside("table")

    def _reset_cell_style(self) -> None:
        r"""Go back to the style outside the table, since a \bf holds only within its cell.

        The reading must be directly in a table, so that the innermost group is the table's own.
        """
        style_outside_table = self._styles[-2]
        self._styles[-1] = style_outside_table


def _has_begin_document(tokens: list[LatexToken]) -> bool:
    r"""Return whether \begin{document} stands among the tokens."""
    values = [token.value for token in tokens]
    consecutive_triples = zip(values, values[1:], values[2:], strict=False)
    return ("begin", "{", "document") in consecutive_triples


def _letters_of(token: LatexToken) -> str:
    r"""Return the letters that a token in an accent's argument shows: "o" for o, "θ" for \theta."""
    is_dotless_letter = token.value in ("i", "j")  # in \"\i, the accent takes the place of the dot
    if token.kind == "macro" and not is_dotless_letter:
        return known.symbol_for(token.value)
    return "".join(filter(str.isalpha, token.value))


def _with_ligatures(text: str) -> str:
    """Replace TeX's spellings of dashes and double quotes with those characters."""
    for spelling, character in _LIGATURES.items():
        text = text.replace(spelling, character)
    return text
