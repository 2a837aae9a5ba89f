r"""Reading a LaTeX text into a `Document`, with its included files and the author's macros.

A cited phrase has to be found as it reads on the page, and the source can look quite different:
words come from macros, passages are switched off, and sections stand in other files. Running TeX
would need an installation, and would lose the lines and the offsets of the source.

So the reader imitates TeX as far as the wording needs it. It takes one token after another from a
*stream*, into which macros and files expand. Its *writer* puts text and blocks into the document.

It does not read the files of classes and packages: the tables in `known.py` stand in for them. It
leaves out pictures, and all of the preamble but the title. LaTeX that it does not understand is no
error, and is read as text where possible.

A signature such as "*om" lists a macro's arguments: a star, an [optional] and a {mandatory} one.
A *group* is all between a pair of braces. A style that is set in a group ends with it.
"""

import re
from collections.abc import Callable

from pytest_claims.texts.document import Document, FileLine, GeneratedText, Marker
from pytest_claims.texts.latex import known
from pytest_claims.texts.latex.definitions import Definitions
from pytest_claims.texts.latex.environments import Environments
from pytest_claims.texts.latex.includes import INPUT_MACROS, FileIncluder
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken
from pytest_claims.texts.latex.writer import LatexWriter

# TeX sets each of these sequences as one character. The longer dash has to be replaced first.
_LIGATURES = {
    "---": "\N{EM DASH}",
    "--": "\N{EN DASH}",
    "``": "\N{LEFT DOUBLE QUOTATION MARK}",
    "''": "\N{RIGHT DOUBLE QUOTATION MARK}",
}

_LENGTH = re.compile(r"\s*-?[\d.]*\s*(?:pt|in|cm|mm|em|ex)\b")  # such as "0.3in"
_IN_ROUND_BRACKETS = re.compile(r"\([^)]*\)")
# \xspace adds a space before a letter, a digit, a "(" or a macro, and none before punctuation.
_NEEDS_SPACE_BEFORE = re.compile(r"[^\W_]|[(\\]")

# For each name of a macro, the method that acts on it. That method is given the macro's token.
_Actions = dict[str, Callable[[LatexToken], None]]


class LatexReader:
    """Reads a LaTeX text token by token, and writes what it shows into a document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._stream = TokenStream()
        self._writer = LatexWriter(document)
        self._definitions = Definitions(self._stream)
        self._includer = FileIncluder(document, self._stream, self._definitions)
        environments = Environments(self._stream, self._definitions, self._includer, self._writer)
        self._waiting_footnotes: list[LatexToken] = []  # to be read after the current paragraph

        # These macros give a text its structure. An author's redefinition of one is ignored.
        self._structural_macros: _Actions = {
            "begin": environments.read_begin,
            "end": environments.read_end,
            "endinput": self._includer.end_file,
            "item": self._read_item,
            "bibitem": self._read_bibliography_item,
            "\\": self._read_line_break,
            "tabularnewline": self._read_line_break,
            "par": self._end_paragraph,
            "footnote": self._postpone_footnote,
            **dict.fromkeys(INPUT_MACROS, self._includer.read_input),
        }
        # These apply unless the author has defined a macro of the same name.
        self._redefinable_macros: _Actions = {
            "documentclass": environments.read_documentclass,
            "excludecomment": environments.read_excludecomment,
            "xspace": self._write_space_if_needed,
            "cmidrule": self._skip_cmidrule_arguments,
            known.REFERENCE_DECLARATION: self._mark_group_as_reference,
            **dict.fromkeys(("vskip", "hskip", "kern"), self._skip_length),
            **dict.fromkeys(known.STYLE_TAGS, self._set_style),
            **dict.fromkeys(known.ACCENTS, self._write_accented_letter),
        }

    def read(self, text: str) -> None:
        """Add the blocks and the markers of the main file's text to the document."""
        tokens = self._includer.push_text(text, self._document.path)
        # A whole paper starts with its preamble. A chapter's file has no \begin{document}, and
        # starts with its text.
        self._writer.in_preamble = _has_begin_document(tokens)
        self._read_stream_and_last_footnotes()
        self._document.markers = self._markers_to_fill()

    def read_formula(self, latex: str) -> None:
        """Add a formula, which is given without its dollar signs, to the document."""
        self._includer.push_text(latex, self._document.path)
        self._writer.start_or_end_formula("$")
        self._read_stream_and_last_footnotes()

    def _markers_to_fill(self) -> list[Marker]:
        r"""Return the markers that were found, except any \claim that turns out to be no marker.

        The author may have defined \claim for another purpose, anywhere in the text. So this can
        only be decided once all tokens have been read.
        """
        return [
            marker
            for marker, macro_name in self._stream.markers.items()
            if not self._has_other_meaning_than_marker(macro_name)
        ]

    def _read_stream_and_last_footnotes(self) -> None:
        """Read until the stream is empty, and then read the footnotes of the last paragraph."""
        self._read_until_stream_is_empty()
        while self._waiting_footnotes:  # reading a footnote may bring up another one inside it
            self._writer.end_paragraph(self._waiting_footnotes[0].place)
            self._put_footnotes_into_stream()
            self._read_until_stream_is_empty()

    def _read_until_stream_is_empty(self) -> None:
        while token := self._stream.take():
            self._read_token(token)

    def _read_token(self, token: LatexToken) -> None:
        """Act on one token, according to its kind."""
        writer = self._writer
        match token.kind:
            case "macro":
                self._read_macro(token)
            case "{":
                writer.groups.open(token.place)
            case "}":
                writer.groups.close()
            case "math":
                writer.start_or_end_formula(token.value)
            case "paragraph":
                self._end_paragraph(token)
            case "inline_code":
                writer.write_inline_code(token.value, token.place)
            case "block_of_code":
                writer.write_block_of_code(token.value, token.place)
            case "symbol" if token.value == "&" and writer.is_directly_in_table():
                writer.end_cell()
            case "symbol" if token.value in ("&", "~"):  # an alignment, or a non-breaking space
                writer.write(" ", token.place)
            case "text" | "symbol" | "parameter":
                writer.write(_with_ligatures(token.value), token.place)

    def _read_macro(self, macro: LatexToken) -> None:
        """Act on a macro, by the first of its possible meanings that applies."""
        name = macro.value
        if macro.marker and not self._has_other_meaning_than_marker(name):
            self._read_marker(macro.marker, macro.place)
        elif name in self._structural_macros:
            self._structural_macros[name](macro)
        elif self._definitions.knows(macro):
            # This stores a \newcommand, expands a macro that has a definition, or follows an \if.
            self._definitions.read(macro)
        elif name in self._redefinable_macros:
            self._redefinable_macros[name](macro)
        else:  # a symbol such as \lambda, or an unknown macro, which shows nothing
            self._writer.write(known.symbol_for(name), macro.place)

    # Markers

    def _has_other_meaning_than_marker(self, macro_name: str) -> bool:
        r"""Return whether the macro is \claim, and the author has defined it for another purpose.

        A definition with two mandatory arguments, "mm", fits the marker \claim{name}{value}. Any
        other does not, such as that of a \claim{text} which sets a theorem.
        """
        if macro_name != "claim":
            return False
        definition = self._definitions.authors_macros.get("claim")
        return definition is not None and definition.signature != "mm"

    def _read_marker(self, marker: Marker, place: FileLine) -> None:
        r"""Drop the name in \claim{name}{value}, and have the value read as the marker's text.

        If the marker is malformed, its arguments are left in the stream, to be read as ordinary
        text.
        """
        if self._writer.formula_opener:
            marker.in_math = True  # `fill` has to write words differently in a formula
        if marker.problem:
            return
        self._stream.take_mandatory()  # the name
        # The value's "{" is taken here, so that its group can be opened with the marker as a part
        # of the style. The value and its "}" stay in the stream, and are read as usual.
        self._stream.take_through_opening_brace()
        groups = self._writer.groups
        groups.open(place)
        groups.style = groups.style._replace(marker=marker)

    # Styles, accents and spaces

    def _set_style(self, macro: LatexToken) -> None:
        r"""Act on a macro such as \bf, whose style holds to the end of the group."""
        groups = self._writer.groups
        groups.style = groups.style.with_tag(known.STYLE_TAGS[macro.value])

    def _mark_group_as_reference(self, _macro: LatexToken) -> None:
        r"""Have the rest of the group count as generated text, and not as the author's wording.

        For \ref{loss}, that rest is "[loss]", where the printed page has a number such as "3".
        """
        groups = self._writer.groups
        groups.style = groups.style.standing_for(GeneratedText())

    def _write_accented_letter(self, accent: LatexToken) -> None:
        """Take the argument of an accent's macro, and write it with the accent on its start."""
        text = "".join(map(_text_under_accent, self._stream.take_mandatory())).strip()
        first_letter, rest = text[:1], text[1:]
        self._writer.write(known.accented(accent.value, first_letter) + rest, accent.place)

    def _write_space_if_needed(self, xspace: LatexToken) -> None:
        r"""Write a space, as \xspace does, if a word or the like comes next."""
        if _NEEDS_SPACE_BEFORE.match(self._stream.peek_text()):
            self._writer.write(" ", xspace.place)

    def _skip_length(self, _macro: LatexToken) -> None:
        r"""Skip the length in \vskip 0.3in, which has no braces."""
        self._stream.skip_text(_LENGTH)

    def _skip_cmidrule_arguments(self, _macro: LatexToken) -> None:
        r"""Skip the arguments of \cmidrule(lr){1-2}, which draws a line in a table."""
        self._stream.skip_text(_IN_ROUND_BRACKETS)
        self._stream.take_arguments("om")

    # Paragraphs, footnotes, items and lines

    def _end_paragraph(self, token: LatexToken) -> None:
        """End the paragraph, and have its footnotes read next unless a list or a table goes on."""
        self._writer.end_paragraph(token.place)
        is_inside_larger_block = bool(self._document.open_tags)  # such as a list or a table
        if not is_inside_larger_block:
            self._put_footnotes_into_stream()

    def _put_footnotes_into_stream(self) -> None:
        """Have the footnotes that were set aside read next."""
        self._stream.push(self._waiting_footnotes)
        self._waiting_footnotes = []

    def _postpone_footnote(self, macro: LatexToken) -> None:
        """Set a footnote aside until its paragraph has ended, so that it interrupts no phrase.

        A footnote is dropped if it stands in the preamble, or in text that can't be cited.
        """
        _number, text = self._stream.take_arguments("om")
        is_in_citable_text = self._writer.groups.style.is_wording  # struck text, say, is not
        if text and is_in_citable_text and not self._writer.in_preamble:
            self._waiting_footnotes += [*text, LatexToken("paragraph", "", macro.place)]

    def _read_item(self, macro: LatexToken) -> None:
        r"""End the list's previous item at an \item[label], and have the label read as text."""
        (label,) = self._stream.take_arguments("o")
        self._writer.end_item()
        if label:
            self._stream.push([*label, LatexToken("text", " ", macro.place)])

    def _read_bibliography_item(self, _macro: LatexToken) -> None:
        r"""End the list's previous item at a \bibitem[label]{key}, and drop both arguments."""
        self._stream.take_arguments("om")
        self._writer.end_item()

    def _read_line_break(self, macro: LatexToken) -> None:
        r"""Read a \\, which ends the row in a table and the line anywhere else."""
        self._stream.take_arguments("*o")
        if self._writer.is_directly_in_table():
            self._writer.end_row()
        else:
            self._writer.write("\n", macro.place)


def _has_begin_document(tokens: list[LatexToken]) -> bool:
    r"""Return whether \begin{document} stands among the tokens."""
    values = [token.value for token in tokens]
    consecutive_triples = zip(values, values[1:], values[2:], strict=False)
    return ("begin", "{", "document") in consecutive_triples


def _text_under_accent(token: LatexToken) -> str:
    r"""Return what a token in an accent's argument shows: "o" for o, and "θ" for \theta."""
    if token.kind == "text":
        return token.value
    # In \"{\i}, the \i is an "i" without its dot, which leaves room for the accent.
    if token.is_macro("i") or token.is_macro("j"):
        return token.value
    if token.kind == "macro":
        return known.symbol_for(token.value)
    return ""  # a brace, for example


def _with_ligatures(text: str) -> str:
    """Replace TeX's spellings of dashes and double quotes with those characters."""
    for spelling, character in _LIGATURES.items():
        text = text.replace(spelling, character)
    return text
