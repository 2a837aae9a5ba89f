"""Reading a Markdown text into a `Document`.

markdown-it gives a flat list of block tokens, such as "paragraph_open", "inline" and
"paragraph_close". An "inline" token has the text, as a list of child tokens. A token's `nesting`
is 1 if it opens an element, -1 if it closes one, and otherwise 0.
"""

import re

from markdown_it.token import Token

from pytest_claims.texts.document import Document, FileLine, Marker, TextStyle
from pytest_claims.texts.markdown.comments import LABEL, extract_comments, only_line_breaks
from pytest_claims.texts.markdown.parser import PARSER_WITHOUT_HTML_BLOCKS, block_tokens

# Settings in YAML at the very start of a file, from a line "---" to a line "---" or "...".
_FRONT_MATTER = re.compile(
    r"\A---[ \t]*\r?\n[\w#].*?\n(?:---|\.\.\.)[ \t]*\r?$", re.DOTALL | re.MULTILINE
)

# The document's tag for each of the parser's tags for emphasised, bold and struck text.
_STYLE_TAGS = {"em": "em", "strong": "strong", "s": "del"}

# A raw HTML tag and an image's description are shown, but can't be cited.
_UNCITABLE_TYPES = ("html_inline", "image")

# A raw HTML tag, such as <del> or </script>, around text that is struck or never shown.
_HIDING_HTML_TAG = re.compile(r"<(?P<slash>/?)(?:del|s|strike|script|style)\b", re.IGNORECASE)


def read_markdown(text: str, document: Document) -> None:
    """Add the blocks and the markers of a Markdown text to the document."""
    # This comes first, since it notes each marker's offset in the unchanged text of the file.
    text = extract_comments(text, document)
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    text = _FRONT_MATTER.sub(lambda match: only_line_breaks(match.group()), text)
    writer = _MarkdownWriter(document)
    for token, line in block_tokens(PARSER_WITHOUT_HTML_BLOCKS, text, FileLine(document.path, 1)):
        writer.add_block_token(token, line)


def _style_of_token(token: Token, around: TextStyle) -> TextStyle:
    """Return the style of an inline token's own text, given the style of the text around it."""
    if token.type == "code_inline":
        return around.with_tag("code")
    if token.type in _UNCITABLE_TYPES:
        return around._replace(is_wording=False)
    return around


def _text_of(token: Token) -> str:
    """Return an inline token's text, which is empty if it only opens or closes something."""
    return "\n" if token.type in ("softbreak", "hardbreak") else token.content


def _open_or_close_style(token: Token, open_styles: list[TextStyle]) -> None:
    """Push a style if the token starts emphasised, bold or struck text, or pop one at its end."""
    if token.tag not in _STYLE_TAGS:
        return
    if token.nesting > 0:
        open_styles.append(open_styles[-1].with_tag(_STYLE_TAGS[token.tag]))
    else:
        open_styles.pop()


class _MarkdownWriter:
    """Writes the parser's tokens into a document, as blocks and styled text."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._marker: Marker | None = None  # the marker whose value is being written
        self._is_hidden_by_html = False  # between raw tags such as <del> and </del>

    def add_block_token(self, token: Token, line: int) -> None:
        """Write a block token's text, or open or close the block that it stands for."""
        if token.type == "inline":
            self._add_inline_tokens(token.children or [], line)
        elif token.type == "code_block":
            self._add_code_block(token.content, line)
        elif token.type == "fence":
            self._add_code_block(token.content, line + 1)  # the code starts below the ```
        elif token.hidden or token.tag in ("thead", "tbody"):
            # A `Document` has no use for these. Hidden tokens are the paragraphs inside the items
            # of a list without blank lines. And rows go directly into their table.
            return
        elif token.nesting > 0:
            self._document.open(token.tag)
        elif token.nesting < 0:
            self._document.close(token.tag)

    def _add_code_block(self, code: str, line: int) -> None:
        self._document.open("pre")
        self._write(code, TextStyle(), line)
        self._document.close("pre")

    def _add_inline_tokens(self, tokens: list[Token], line: int) -> None:
        """Write the text of one paragraph, heading or cell, which starts on this line."""
        # A stack, with one more style for each emphasis, bold or strike that is open.
        open_styles = [TextStyle()]
        for token in tokens:
            style = _style_of_token(token, around=open_styles[-1])
            _open_or_close_style(token, open_styles)  # this affects only the later tokens
            # These two kinds hold unparsed source: a raw tag, or an image's description. Either
            # counts as a tag such as <del> if it starts with one.
            if token.type in _UNCITABLE_TYPES:
                self._follow_hiding_tag(token.content)
            text = _text_of(token)
            self._write(text, style, line)
            line += text.count("\n")

    def _follow_hiding_tag(self, html: str) -> None:
        """Note whether this raw HTML starts or ends text that is struck or never shown."""
        tag = _HIDING_HTML_TAG.match(html)
        if tag:
            is_closing_tag = bool(tag["slash"])
            self._is_hidden_by_html = not is_closing_tag

    def _write(self, text: str, style: TextStyle, line: int) -> None:
        """Write text to the document, and tie each marker's value in it to its marker.

        `extract_comments` has put a `LABEL` at each end of a value. If brackets stand for a label,
        "[3]92.8%[]" is the value of the marker with the index 3. The labels are not written.

        Text between raw tags such as <del> and </del> is written, but not as wording.
        """
        is_wording = style.is_wording and not self._is_hidden_by_html
        place = FileLine(self._document.path, line)

        def write_piece(piece: str, marker: Marker | None) -> None:
            self._document.write(piece, TextStyle(style.tags, marker, is_wording), place)

        written_up_to = 0
        for label in LABEL.finditer(text):
            write_piece(text[written_up_to : label.start()], self._marker)
            self._marker = self._marker_started_by(label)
            written_up_to = label.end()
        write_piece(text[written_up_to:], self._marker)

    def _marker_started_by(self, label: re.Match[str]) -> Marker | None:
        """Return the marker whose value starts at this label, or None if the label ends a value."""
        is_closing_label = not label["number"]
        return None if is_closing_label else self._document.markers[int(label["number"])]
