"""Writing the text within one block of Markdown, with its styles, formulas and references.

markdown-it gives that text as a flat list of tokens, such as "em_open", "text" and "em_close". A
token's `nesting` is 1 if it opens an element, -1 if it closes one, and otherwise 0.

Not all that is written is wording, which a claim can cite. `style.as_uncitable()` marks text such
as a raw HTML tag. `style.standing_for(...)` marks text such as "@fig-loss", where the page has
generated text such as "Figure 3".

A *label* is a number between two reserved characters. `extract_comments` has put one in the place
of each of a marker's two comments.
"""

import re
from typing import NamedTuple

from markdown_it.token import Token

from pytest_claims.texts.document import Document, FileLine, GeneratedText, Marker, TextStyle
from pytest_claims.texts.markdown.comments import LABEL
from pytest_claims.texts.markdown.parser import Dialect

# The document's tag for each of the parser's tags for emphasised, bold and struck text.
_STYLE_TAGS = {"em": "em", "strong": "strong", "s": "del"}

# A raw HTML tag, such as <del> or </script>, around text that is struck or never shown.
_HIDING_HTML_TAG = re.compile(r"<(?P<slash>/?)(?:del|s|strike|script|style)\b", re.IGNORECASE)

# Inline code that is replaced by its value: `{python} x` in any dialect, and `r x` in Quarto.
_COMPUTED_CODE = re.compile(r"\{(?:r|python|julia|ojs)\}\s")
_COMPUTED_CODE_IN_QUARTO = re.compile(r"r\s")
_STRING_IN_CODE = re.compile(r"""(?P<quote>["'])(?P<string>.+?)(?P=quote)""")

# MyST's roles whose text is generated, such as {numref}`fig-loss` and {cite:p}`smith`.
_GENERATING_ROLES = ("ref", "numref", "eq", "doc", "cite", "footcite", "prf", "eval", "glue")
_STRIKING_ROLES = ("del", "delete", "strike")
# The content of a role that gives its own title: "the intro <intro>".
_TITLE_AND_TARGET = re.compile(r"(?P<title>.*\S)\s*<[^<>]+>", re.DOTALL)
_NUMBER_IN_TITLE = re.compile(r"%s|\{number\}")  # as in {numref}`Table %s <results>`


class _Piece(NamedTuple):
    """A piece of text to be written."""

    text: str
    style: TextStyle


class InlineWriter:
    """Writes the text of one file or cell into a document, block after block."""

    def __init__(self, document: Document, dialect: Dialect) -> None:
        self._document = document
        self._dialect = dialect
        self._marker: Marker | None = None  # the marker whose value is being written
        self._is_in_hiding_html = False  # between raw tags such as <del> and </del>

    def write_tokens(self, tokens: list[Token], place: FileLine) -> None:
        """Write the text of one paragraph, heading or cell of a table, which starts at `place`."""
        styles = [TextStyle()]  # a stack, with the current style last
        for token in self._lone_image_replaced_by_caption(tokens):
            if token.tag in _STYLE_TAGS:
                _push_or_pop_style(token, styles)
            elif token.type == "html_inline":
                self._start_or_end_html_hiding(token.content)
            text, style = self._piece_of(token, styles[-1])  # "" for a token such as "em_open"
            self.write(text, style, place)
            place = place.below(_line_breaks_in(token))

    def write_formula(self, latex: str, place: FileLine) -> None:
        """Write a formula as it reads on the page."""
        self.write(_formula_text(latex), TextStyle(), place)

    def write(self, text: str, style: TextStyle, place: FileLine) -> None:
        """Write text into the document, and tie any marker's value in it to its marker.

        The labels at both ends of a value are not written. With labels drawn as brackets, "is
        [3]92.8%[]" is written as "is ", and then "92.8%" as the value of `document.markers[3]`.
        """
        if self._is_in_hiding_html:  # as between <del> and </del>, where nothing can be cited
            style = style.as_uncitable()
        written_up_to = 0
        for label in LABEL.finditer(text):
            self._write_in_current_marker(text[written_up_to : label.start()], style, place)
            self._marker = self._marker_started_by(label)
            written_up_to = label.end()
        self._write_in_current_marker(text[written_up_to:], style, place)

    def _write_in_current_marker(self, text: str, style: TextStyle, place: FileLine) -> None:
        if self._marker:
            style = style._replace(marker=self._marker)
        self._document.write(text, style, place)

    def _marker_started_by(self, label: re.Match[str]) -> Marker | None:
        """Return the marker whose value starts at this label, or None if the label ends a value."""
        is_closing_label = not label["number"]
        return None if is_closing_label else self._document.markers[int(label["number"])]

    def _start_or_end_html_hiding(self, html: str) -> None:
        """Make the text uncitable after a tag such as <del> or <script>, until its closing tag."""
        tag = _HIDING_HTML_TAG.match(html)
        if tag:
            is_closing_tag = bool(tag["slash"])
            self._is_in_hiding_html = not is_closing_tag

    def _lone_image_replaced_by_caption(self, tokens: list[Token]) -> list[Token]:
        """Return the tokens of the caption if the paragraph is a figure, and otherwise `tokens`.

        In Quarto, a paragraph of only "![Loss](a.png)" is a figure with the caption "Loss".
        """
        types = [token.type for token in tokens]
        if self._dialect is Dialect.QUARTO and types in (["image"], ["image", "attributes"]):
            return tokens[0].children or []
        return tokens

    def _piece_of(self, token: Token, style: TextStyle) -> _Piece:
        """Return what one token shows, given the style around it. Many tokens show nothing."""
        match token.type:
            case "text" | "text_special":
                return _Piece(self._with_typeset_dashes(token.content), style)
            case "softbreak" | "hardbreak":
                return _Piece("\n", style)
            case "code_inline":
                return _Piece(token.content, self._style_of_code(token.content, style))
            case "math_inline" | "math_inline_double":
                return _Piece(_formula_text(token.content), style)
            case "reference" | "shortcode":  # such as @fig-loss, which the page has as "Figure 3"
                return _Piece(token.content, style.standing_for(GeneratedText()))
            case "role":
                return _piece_of_role(token.meta["name"], token.meta["content"], style)
            case "html_inline" | "image":  # a raw tag or an image's description can't be cited
                return _Piece(token.content, style.as_uncitable())
            case _:
                return _Piece("", style)

    def _with_typeset_dashes(self, text: str) -> str:
        """Replace "---" and "--" with the dashes that Quarto makes of them, in its dialect."""
        if self._dialect is not Dialect.QUARTO:
            return text
        return text.replace("---", "\N{EM DASH}").replace("--", "\N{EN DASH}")

    def _style_of_code(self, code: str, around: TextStyle) -> TextStyle:
        """Return the style of inline code: `around`, with the tag "code".

        Code that is run, such as `r mean(x)`, is also marked as generated text, since the page has
        its value instead.
        """
        style = around.with_tag("code")
        if not self._is_run_and_replaced(code):
            return style
        # The value is unknown, but may be a string in the code: `r index("bias")` may show "bias".
        first_string = _STRING_IN_CODE.search(code)
        return style.standing_for(GeneratedText(first_string["string"] if first_string else None))

    def _is_run_and_replaced(self, code: str) -> bool:
        """Return whether the page shows this inline code's value instead, as for `{python} x`."""
        if self._dialect is Dialect.QUARTO and _COMPUTED_CODE_IN_QUARTO.match(code):
            return True
        return _COMPUTED_CODE.match(code) is not None


def _push_or_pop_style(token: Token, styles: list[TextStyle]) -> None:
    """Add a style to the stack at a token such as "em_open", and take it off at "em_close"."""
    if token.nesting > 0:
        styles.append(styles[-1].with_tag(_STYLE_TAGS[token.tag]))
    else:
        styles.pop()


def _piece_of_role(name: str, content: str, style: TextStyle) -> _Piece:
    """Return what one of MyST's roles shows, such as {term}`bias` or {ref}`the intro <intro>`."""
    if name == "math":
        return _Piece(_formula_text(content), style)
    if name in _STRIKING_ROLES:
        return _Piece(content, style.with_tag("del"))
    if name == "abbr":  # {abbr}`SGD (stochastic gradient descent)` shows only the first part
        return _Piece(content.partition(" (")[0], style)
    titled = _TITLE_AND_TARGET.fullmatch(content)
    # The page shows the author's title, unless a number is filled into it, as in "Table %s".
    if titled and not _NUMBER_IN_TITLE.search(titled["title"]):
        return _Piece(titled["title"], style)
    base_name, _, _ = name.partition(":")  # "cite" for {cite:p}
    if base_name in _GENERATING_ROLES:
        return _Piece(f"[{content}]", style.standing_for(GeneratedText()))
    return _Piece(content, style)


def _formula_text(latex: str) -> str:
    """Return a formula as a reader would type it. The LaTeX reader is imported on first use."""
    from pytest_claims.texts.latex.formulas import formula_text  # this loads pylatexenc

    return formula_text(latex)


def _line_breaks_in(token: Token) -> int:
    """Return over how many line breaks of the file a token runs."""
    return 1 if token.type in ("softbreak", "hardbreak") else token.content.count("\n")
