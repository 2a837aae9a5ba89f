"""Reading Markdown, whose markers are comments: <!-- claim: gain -->5 points<!-- /claim -->

The parser gives no positions within a line, and `fill` needs them. So the text is parsed twice:
first with each comment numbered, to learn which stand in code, and then without the comments.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pytest_claims.texts.document import MAX_NESTING, Document, Marker, Place, Style, too_deep

_OPTIONS = {"html": True, "maxNesting": MAX_NESTING + 1}
_WITH_HTML_BLOCKS = MarkdownIt("js-default", _OPTIONS)
_PARSER = MarkdownIt("js-default", _OPTIONS).disable("html_block")

# A number between two of Unicode's noncharacters passes through the parser as plain text.
_NUMBERED = re.compile("\ufdd0(\\d*)\ufdd1")
# The second form is a marker whose dashes an editor has changed.
_COMMENT_START = re.compile(r"(?<!\\)<!(?:--|[-\u2013\u2014 ]{0,3}(?=/?claim))", re.IGNORECASE)
_MARKER = re.compile(r"claims?\s*:(?P<name>.*)|/\s*claims?", re.IGNORECASE | re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\r?\n[\w#].*?\n(?:---|\.\.\.)[ \t]*\r?$", re.S | re.M)

# A fence such as ```{note} holds prose, as in MyST, unless it has one of these names.
_DIRECTIVE = re.compile(
    r"\{(?!(?:code|sourcecode|literalinclude|math|raw|eval-rst|mermaid|r|python|julia|bash|sql)\b)"
    r"[\w:-]+\}"
)
_INLINE_TAGS = {"em": "em", "strong": "strong", "s": "del"}
_RAW_UNREAD = re.compile(r"<(/?)(?:del|s|strike|script|style)\b", re.IGNORECASE)


def read_markdown(text: str, document: Document) -> None:
    text = re.sub("[\ufdd0\ufdd1]", "\ufffd", text)
    text = _without_comments(text, document).removeprefix("\ufeff")
    text = _FRONT_MATTER.sub(lambda found: _line_ends(found[0]), text)
    writer = _Writer(document)
    for token, line in _tokens(_PARSER, text, document):
        writer.add_block(token, line)


def _line_ends(text: str) -> str:
    return "\n" * text.count("\n")


def _tokens(
    parser: MarkdownIt, text: str, document: Document, first_line: int = 1, level: int = 0
) -> Iterator[tuple[Token, int]]:
    """The block tokens with their lines. A directive becomes a quotation."""
    line = first_line
    for token in parser.parse(text):
        line = first_line + token.map[0] if token.map else line
        if level + token.level >= MAX_NESTING:  # where the parser would drop the rest
            raise too_deep(Place(document.path, line))
        if token.type == "fence" and (name := _DIRECTIVE.match(info := token.info.strip())):
            inside = f"{info[name.end() :]}\n{token.content}"
            yield Token("blockquote_open", "blockquote", 1), line
            yield from _tokens(parser, inside, document, line, level + token.level + 1)
            yield Token("blockquote_close", "blockquote", -1), line
        else:
            yield token, line


def _comments(text: str, document: Document) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. One that is never closed runs to the end of the text."""
    numbered = _COMMENT_START.sub(lambda found: f"{found[0]}\ufdd0{found.start()}\ufdd1", text)
    if numbered == text:
        return
    in_code = {
        int(number)
        for block, _ in _tokens(_WITH_HTML_BLOCKS, numbered.removeprefix("\ufeff"), document)
        for token in block.children or [block]
        if token.type in ("fence", "code_block", "code_inline")
        for number in _NUMBERED.findall(token.content)
    }
    end = 0
    for found in _COMMENT_START.finditer(text):
        if found.start() >= end and found.start() not in in_code:
            close = text.find("-->", found.start() + 2)
            yield found.start(), (end := len(text) if close < 0 else close + 3)


def _without_comments(text: str, document: Document) -> str:
    """Adds the markers to the document, and leaves each one's number where its value starts."""
    pieces, done, line, opened = [], 0, 1, None
    for start, end in _comments(text, document):
        line += text.count("\n", done, start)
        comment, mark = text[start:end], ""
        found = _MARKER.fullmatch(comment[2:].removesuffix(">").strip("-\u2013\u2014 \t\r\n"))
        if found and found["name"] is None and opened:
            opened.written, opened.problem = text[opened.start : start], None
            opened, mark = None, "\ufdd0\ufdd1"
        elif found or not comment.startswith("<!--"):
            marker = Marker(Place(document.path, line), (found and found["name"]) or "", end)
            if not (comment.startswith("<!--") and comment.endswith("-->")) or "<!" in marker.name:
                marker.problem = "this marker is malformed. Write <!-- claim: NAME -->."
            elif found and found["name"] is None:
                marker.problem = (
                    "<!-- /claim --> closes nothing. Open it with <!-- claim: NAME -->."
                )
            else:
                marker.problem = "this marker is not closed with <!-- /claim -->."
                opened, mark = marker, f"\ufdd0{len(document.markers)}\ufdd1"
            document.markers.append(marker)
        pieces += [text[done:start], _line_ends(comment), mark]
        done, line = end, line + comment.count("\n")
    return "".join([*pieces, text[done:]])


class _Writer:
    """Turns tokens into the document's blocks and runs."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._marker: Marker | None = None
        self._is_unread = False  # inside raw HTML that a reader takes for struck, or never sees

    def add_block(self, token: Token, line: int) -> None:
        document = self._document
        if token.type == "inline":
            self._add_inline(token.children or [], line)
        elif token.type in ("fence", "code_block"):
            document.open("pre")
            self._write(token.content, Style(), line + (token.type == "fence"))
            document.close("pre")
        elif token.nesting and not token.hidden and token.tag not in ("thead", "tbody"):
            (document.open if token.nesting > 0 else document.close)(token.tag)

    def _add_inline(self, tokens: list[Token], line: int) -> None:
        styles = [Style()]
        for token in tokens:
            style, text = styles[-1], token.content
            if token.tag in _INLINE_TAGS and token.nesting > 0:
                styles.append(style.with_tag(_INLINE_TAGS[token.tag]))
            elif token.tag in _INLINE_TAGS:
                styles.pop()
            elif token.type == "code_inline":
                style = style.with_tag("code")
            elif token.type in ("html_inline", "image"):
                style = style._replace(is_wording=False)  # of an image, its description
                if unread := _RAW_UNREAD.match(text):
                    self._is_unread = not unread[1]
            elif token.type in ("softbreak", "hardbreak"):
                text = "\n"
            self._write(text, style, line)
            line += text.count("\n")

    def _write(self, text: str, style: Style, line: int) -> None:
        document, is_wording = self._document, style.is_wording and not self._is_unread
        for position, part in enumerate(_NUMBERED.split(text)):
            if position % 2:
                self._marker = document.markers[int(part)] if part else None
            else:
                shown = Style(style.tags, self._marker, is_wording)
                document.write(part, shown, Place(document.path, line))
