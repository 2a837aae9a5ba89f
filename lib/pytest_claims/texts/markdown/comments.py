"""Taking the comments out of a Markdown text, and collecting the markers among them.

A marker is a pair of comments around a value: <!-- claim: gain -->5 points<!-- /claim -->

`fill` needs each value's exact offset in the file, and the parser gives no positions within a line.
So comments are found in the raw text, with a regular expression. But what looks like a comment
inside code is no comment, and only the parser knows what is code.

The two are connected by *labels*: numbers that are written into the text, pass through the parser
as plain text, and can be found again in its tokens. The text is parsed twice:

1. Here, with each possible comment labelled by its offset, to learn which of them stand in code.
2. In `reader.py`, without the comments, and with a label at each end of a marker's value.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_claims.texts.document import Document, FileLine, Marker
from pytest_claims.texts.markdown.parser import PARSER_WITH_HTML_BLOCKS, block_tokens

# A label is a number between two of the code points that Unicode reserves for a program's own use.
_LABEL_START = "\ufdd0"
_LABEL_END = "\ufdd1"
LABEL = re.compile(rf"{_LABEL_START}(?P<number>\d*){_LABEL_END}")
_EMPTY_LABEL = _LABEL_START + _LABEL_END

# An editor may turn "--" into an en dash or an em dash. A marker that is spoilt in this way has to
# be noticed, or its number would go stale unseen.
_DASHES = "-\N{EN DASH}\N{EM DASH}"
# An unescaped "<!--", or else "<!" with up to three dashes or spaces before "claim" or "/claim".
_COMMENT_START = re.compile(rf"(?<!\\)<!(?:--|[{_DASHES} ]{{0,3}}(?=/?claim))", re.IGNORECASE)
# The content of a marker's two comments: "claim: NAME" and "/claim".
_OPENING_CONTENT = re.compile(r"claims?\s*:(?P<name>.*)", re.IGNORECASE | re.DOTALL)
_CLOSING_CONTENT = re.compile(r"/\s*claims?", re.IGNORECASE)

_MALFORMED = "This marker is malformed. Write <!-- claim: NAME -->."
_NOT_OPENED = "This <!-- /claim --> closes nothing. Open the marker with <!-- claim: NAME -->."
_NOT_CLOSED = "This marker is not closed. Write <!-- /claim --> after its value."


def extract_comments(text: str, document: Document) -> str:
    """Return the text without its comments, and add the markers among them to the document.

    All lines keep their numbers. In the returned text, a marker's value has a label before it with
    the marker's index in `document.markers`, and an empty label after it.
    """
    # The author's own text must not pass for a label.
    text = re.sub(f"[{_LABEL_START}{_LABEL_END}]", "\N{REPLACEMENT CHARACTER}", text)
    collector = _MarkerCollector(text, document.markers)
    pieces = []
    copied_up_to = 0
    line = 1  # the line on which `copied_up_to` lies
    # Copy the text between the comments. Each comment leaves only its line breaks and its label.
    for start, end in _comment_spans(text, document.path):
        before, comment = text[copied_up_to:start], text[start:end]
        comments_line = line + before.count("\n")
        label = collector.read_comment(start, end, FileLine(document.path, comments_line))
        pieces += [before, only_line_breaks(comment), label]
        copied_up_to = end
        line = comments_line + comment.count("\n")
    pieces.append(text[copied_up_to:])
    return "".join(pieces)


def only_line_breaks(text: str) -> str:
    """Return the text's line breaks alone. In its place, they keep the numbers of later lines."""
    return "\n" * text.count("\n")


def _label(number: int) -> str:
    return f"{_LABEL_START}{number}{_LABEL_END}"


def _comment_spans(text: str, path: Path) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each comment that does not stand in code.

    An unclosed comment runs to the end of the text.
    """
    starts = [match.start() for match in _COMMENT_START.finditer(text)]
    if not starts:  # this saves parsing the text
        return
    starts_in_code = _comment_starts_in_code(text, path)
    end = 0
    for start in starts:
        is_in_previous_comment = start < end
        if is_in_previous_comment or start in starts_in_code:
            continue
        closing = text.find("-->", start + len("<!"))  # as in HTML, "<!-->" is a whole comment
        end = len(text) if closing < 0 else closing + len("-->")
        yield start, end


def _comment_starts_in_code(text: str, path: Path) -> set[int]:
    """Return the offset of each start of a comment that stands in inline code or a code block.

    Each start is labelled with its offset, the text is parsed, and the labels in code are read.
    """
    labelled = _COMMENT_START.sub(lambda match: match.group() + _label(match.start()), text)
    labelled = labelled.removeprefix("\N{BYTE ORDER MARK}")
    offsets: set[int] = set()
    for code in _pieces_of_code(labelled, path):
        offsets.update(int(number) for number in LABEL.findall(code))
    return offsets


def _pieces_of_code(text: str, path: Path) -> Iterator[str]:
    """Parse a Markdown text, and yield the content of each code block and each inline code."""
    for block, _ in block_tokens(PARSER_WITH_HTML_BLOCKS, text, FileLine(path, 1)):
        # Inline code is a child of a block's token, while a code block has no children.
        for token in block.children or [block]:
            if token.type in ("fence", "code_block", "code_inline"):
                yield token.content


class _MarkerCollector:
    """Reads the comments of a text in order, and appends the markers that they form to a list.

    A faulty marker is appended too, with its `problem`. That stops `fill`, but not a citation.
    """

    def __init__(self, text: str, markers: list[Marker]) -> None:
        self._text = text
        self._markers = markers
        self._open_marker: Marker | None = None  # waits for its closing comment

    def read_comment(self, start: int, end: int, place: FileLine) -> str:
        """Note any marker that this comment opens or closes, and return the label to replace it.

        `start` and `end` are its offsets. A comment that closes the open marker gets the empty
        label, and one that opens a marker gets that marker's index. Any other comment gets "".
        """
        comment = self._text[start:end]
        content = comment.removeprefix("<!").removesuffix(">").strip(_DASHES + " \t\r\n")
        opening = _OPENING_CONTENT.fullmatch(content)
        closing = _CLOSING_CONTENT.fullmatch(content)
        if closing and self._open_marker:
            self._close(self._open_marker, value_end=start)
            return _EMPTY_LABEL
        is_ordinary_comment = comment.startswith("<!--") and not (opening or closing)
        if is_ordinary_comment:
            return ""

        # The comment is meant for a marker, whose value would start where the comment ends.
        marker = Marker(place, name=opening["name"] if opening else "", start=end)
        if _is_malformed(comment, marker.name):
            self._add_faulty(marker, _MALFORMED)
            return ""
        if closing:
            self._add_faulty(marker, _NOT_OPENED)
            return ""
        return self._open(marker)

    def _add_faulty(self, marker: Marker, problem: str) -> None:
        """Append a marker with this message for the author."""
        marker.problem = problem
        self._markers.append(marker)

    def _open(self, marker: Marker) -> str:
        """Append a marker that waits for its closing comment, and return its label."""
        self._add_faulty(marker, _NOT_CLOSED)  # `_close` takes the problem away again
        self._open_marker = marker
        return _label(len(self._markers) - 1)

    def _close(self, marker: Marker, value_end: int) -> None:
        """Complete the open marker, whose value ends at this offset."""
        marker.written = self._text[marker.start : value_end]
        marker.problem = None
        self._open_marker = None


def _is_malformed(comment: str, marker_name: str) -> bool:
    """Return whether a marker's comment lacks its "<!--" or its "-->"."""
    has_both_ends = comment.startswith("<!--") and comment.endswith("-->")
    # Without its own "-->", a comment runs to the end of the next, which lands in the name.
    runs_into_next_comment = "<!" in marker_name
    return runs_into_next_comment or not has_both_ends
