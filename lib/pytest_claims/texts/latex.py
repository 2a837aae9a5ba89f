"""Reading LaTeX as it would be typeset: with its included files, and the author's macros."""

import re
from collections.abc import Callable
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.texts import latex_macros as known
from pytest_claims.texts.document import MAX_NESTING, Document, Marker, Place, Style, too_deep
from pytest_claims.texts.files import read_text
from pytest_claims.texts.latex_definitions import Definitions
from pytest_claims.texts.latex_stream import TokenStream
from pytest_claims.texts.latex_tokens import Token, spelled, tokenize

_LIGATURES = {"---": "\u2014", "--": "\u2013", "``": "\u201c", "''": "\u201d"}


class LatexReader:
    """Reads token by token, as TeX does."""

    def __init__(self, document: Document) -> None:
        self._document, self._stream = document, TokenStream()
        self._definitions = Definitions(self._stream)
        self._styles = [Style()]  # of each open group
        self._table_depths: list[int] = []  # how many groups were open as each table began
        self._footnotes: list[Token] = []
        self._math: str | None = None  # what has opened a formula
        self._in_preamble = False
        self._comment_environments: set[str] = set()
        self._open_pictures = self._open_examples = self._size = 0
        handlers: dict[str, Callable[[Token], None]] = {
            "begin": self._begin,
            "end": self._end,
            "input include subfile import subimport InputIfFileExists": self._input,
            "endinput": self._end_file,
            "item bibitem": self._item,
            "\\ tabularnewline": self._line_break,
            "par": self._end_paragraph,
            "footnote": self._footnote,
        }
        self._handlers = {name: run for names, run in handlers.items() for name in names.split()}

    def read(self, text: str) -> None:
        start = Place(self._document.path, 1)
        values = [token.value for token in self._include(text, start)]
        triples = zip(values, values[1:], values[2:], strict=False)
        self._in_preamble = ("begin", "{", "document") in triples
        while self._stream.peek() or self._footnotes:
            self._read(self._stream.next() or Token("paragraph", "", start))
        found = self._stream.markers.items()
        self._document.markers = [marker for marker, name in found if self._is_marker(name)]

    def _is_marker(self, name: str) -> bool:
        r"""An author's own \claim, with another number of arguments, is none."""
        macro = self._definitions.macros.get(name)
        return name != "claim" or macro is None or macro.signature == "mm"

    def _read(self, token: Token) -> None:
        document, style = self._document, self._styles[-1]
        match token.kind, token.value:
            case "macro", _:
                self._macro(token)
            case "{", _:
                self._styles.append(style)
                if len(self._styles) > 3 * MAX_NESTING:  # macros add groups of their own
                    raise too_deep(token.place)
            case "}", _:
                self._styles[1:] = self._styles[1:-1]
            case "math", delimiter if (self._math, delimiter) != ("$", "$$"):  # as in $a$$b$
                self._math = None if delimiter in (self._math, r"\)", r"\]") else delimiter
            case "paragraph", _:
                self._end_paragraph(token)
            case "code", text:
                self._write(text, token, style.with_tag("code"))
            case "pre", text:
                document.open("pre")
                self._write(text.strip("\r\n"), token)
                document.close("pre")
            case "symbol", "&" if self._is_between_cells():
                self._end_cell("tr")
            case "symbol", "&" | "~":
                self._write(" ", token)
            case "text" | "symbol", text:
                self._write(re.sub("---?|``|''", lambda found: _LIGATURES[found[0]], text), token)

    def _write(self, text: str, token: Token, style: Style | None = None) -> None:
        is_shown = not self._in_preamble or "h1" in self._document.open_tags  # the title
        if is_shown and not self._open_pictures:
            self._document.write(text, style or self._styles[-1], token.place)

    def _macro(self, token: Token) -> None:
        name, stream, style = token.value, self._stream, self._styles[-1]
        if token.marker and self._is_marker(name):
            self._marker(token, token.marker)
        elif name in self._handlers:
            self._handlers[name](token)
        elif self._definitions.follow(token):
            return
        elif name == "documentclass":
            self._in_preamble |= len(self._styles) <= 2  # deeper than that, it is an example
        elif name == "excludecomment":
            self._comment_environments.add(self._name_argument())
        elif name in known.STYLES:
            self._styles[-1] = style.with_tag(known.STYLES[name])
        elif name == known.NOT_WORDING:
            self._styles[-1] = style._replace(is_wording=False)
        elif name == "xspace":
            self._write(" " * bool(re.match(r"[\w(\\]", stream.upcoming())), token)
        elif name == "cmidrule":  # whose trimming stands in round brackets
            if stream.upcoming().startswith("("):
                stream.next()
            stream.arguments("om")
        elif name in known.ACCENTS:
            letter = "".join(filter(str.isalpha, spelled(stream.mandatory())))
            self._write(known.accented(name, letter), token)
        else:
            self._write(known.symbol(name) + " " * stream.upcoming().startswith("="), token)

    def _marker(self, token: Token, marker: Marker) -> None:
        marker.in_math |= bool(self._math)
        if not marker.problem:
            _, value = self._stream.arguments("mm")
            self._stream.push([*(value or []), Token("}", "}", token.place)])
            self._styles.append(self._styles[-1]._replace(marker=marker))

    def _name_argument(self) -> str:
        """A name or a path, in which the author's macros may stand for text."""
        tokens = []
        for token in self._stream.mandatory():
            macro = self._definitions.macros.get(token.value) if token.kind == "macro" else None
            tokens += macro.body if macro else [token]
        return spelled(tokens)

    def _begin(self, token: Token) -> None:
        plain = (name := self._name_argument()).rstrip("*")
        signatures = known.ENVIRONMENT_SIGNATURES
        self._stream.arguments(signatures.get(name) or signatures.get(plain, ""))
        if name in self._comment_environments:
            self._skip_environment(name)
            return
        if name == "document" and self._in_preamble:
            self._in_preamble, self._math, self._styles = False, None, [Style()]
        elif name == "document":
            self._open_examples += 1
        self._read(Token("{", "{", token.place))
        self._open_pictures += plain in known.PICTURES
        if not self._math:
            self._document.open(tag := known.BLOCKS.get(plain, "p"))
            self._table_depths += [len(self._styles)] * (tag == "table")
            self._math = plain if plain in known.FORMULAS else None

    def _end(self, token: Token) -> None:
        name = self._name_argument().rstrip("*")
        self._read(Token("}", "}", token.place))
        self._open_pictures -= name in known.PICTURES and self._open_pictures > 0
        if self._math in (None, name):
            self._math = None
            if tag := known.BLOCKS.get(name):
                self._document.close(tag)
            self._document.end_paragraph()
            del self._table_depths[self._document.open_tags.count("table") :]
        if name == "document" and self._open_examples:
            self._open_examples -= 1
        elif name == "document":
            self._end_file(token)

    def _skip_environment(self, name: str) -> None:
        while token := self._stream.next():
            self._stream.forget_markers([token])
            if token[:2] == ("macro", "end") and self._name_argument() == name:
                break

    def _end_paragraph(self, token: Token) -> None:
        self._math = None
        self._document.end_paragraph()
        self._write(" ", token)
        if not (self._document.open_tags and self._stream.peek()):
            self._stream.push(self._footnotes)
            self._footnotes = []

    def _footnote(self, token: Token) -> None:
        """It is read after its paragraph, so that it interrupts no phrase."""
        _, text = self._stream.arguments("om")
        if not self._in_preamble and self._styles[-1].is_wording:
            self._footnotes += [*(text or []), Token("paragraph", "", token.place)]

    def _item(self, token: Token) -> None:
        label, *_ = self._stream.arguments("om" if token.value == "bibitem" else "o")
        self._document.close_inside("ul", "ol")
        if label and token.value == "item":
            self._stream.push([*label, Token("text", " ", token.place)])

    def _is_between_cells(self) -> bool:
        return not self._math and self._table_depths[-1:] == [len(self._styles)]

    def _end_cell(self, container: str) -> None:
        self._styles[-1] = self._styles[-2]
        if container == "tr":
            self._document.enter_implied()  # an empty cell has opened nothing
        self._document.close_inside(container)

    def _line_break(self, token: Token) -> None:
        self._stream.arguments("*o")
        if self._is_between_cells():
            self._end_cell("table")
        else:
            self._write("\n", token)

    def _include(self, text: str, place: Place) -> list[Token]:
        self._size += len(text)
        self._stream.include(tokens := tokenize(text, place.path), place)
        return tokens

    def _input(self, token: Token) -> None:
        stream, document = self._stream, self._document
        open_files = stream.open_files()
        if (bare := stream.peek()) and bare.kind == "text" and bare.value.strip():
            name, *rest = bare.value.split(maxsplit=1)
            stream.next()
            stream.push([bare._replace(value=text) for text in rest])
        else:
            name = self._name_argument()
            name = str(Path(name, self._name_argument())) if "import" in token.value else name
        folders = document.path.parent, token.place.path.parent, Path()
        paths = (folder / f"{name}{suffix}" for folder in folders for suffix in (".tex", ""))
        if (path := next(filter(Path.is_file, paths), None)) is None:
            if name.removesuffix(".tex") in known.DISTRIBUTED_INPUTS or "If" in token.value:
                return
            raise ClaimError(f"{token.place}: there is no file for \\{token.value}{{{name}}}.")
        if path.resolve() in open_files:
            raise ClaimError(f"{token.place}: \\{token.value}{{{name}}} is circular.")
        if len(open_files) >= MAX_NESTING:
            raise too_deep(token.place)
        document.files[path.resolve()] = text = read_text(path, self._size)
        self._include(text, Place(path, 1))

    def _end_file(self, token: Token) -> None:
        if token.place.path.resolve() in self._stream.open_files():
            self._stream.skip_rest_of(token.place.path)
