"""Taking the comments out of a Markdown text, and collecting the markers among them.

A marker is a pair of comments around a value: <!-- claim: gain -->5 points<!-- /claim -->

`fill` needs each value's exact offset in the file, and the parser gives no positions within a line.
So comments are found in the raw text, with a regular expression. But what looks like a comment
inside code is no comment, and only the parser knows what is code.

The two are connected by *labels*: numbers that are written into the text, pass through the parser
as plain text, and can be found again in its tokens. That takes two steps:

1. Each possible comment is labelled by its offset, and the parser shows which labels are in code.
2. The comments are taken out, and a label is put at each end of a marker's value.
"""

import re
from collections.abc import Iterator

from markdown_it.token import Token

from pytest_claims.texts.document import MAX_NESTING, FileLine, Marker, nesting_error
from pytest_claims.texts.markdown.excerpts import Excerpt
from pytest_claims.texts.markdown.fences import FENCE_TYPES, Prose, content_of_fence
from pytest_claims.texts.markdown.parser import Dialect, MarkdownParser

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


def extract_comments(excerpt: Excerpt, dialect: Dialect, markers: list[Marker]) -> str:
    """Return the excerpt's text without its comments, and append their markers to `markers`.

    A marker's opening comment is replaced by a label with the marker's index in `markers`, and its
    closing comment by an empty label. With labels drawn as brackets, the first marker of a
    document, "<!-- claim: gain -->5<!-- /claim -->", becomes "[0]5[]".
    """
    text = without_label_characters(excerpt.text)
    excerpt = excerpt._replace(text=text)
    collector = _MarkerCollector(excerpt, markers)
    pieces = []
    copied_up_to = 0
    for comment in _comments_in(excerpt, dialect):
        start = comment.offset - excerpt.offset  # in `text`, whereas `offset` counts in the file
        label = collector.read_comment(comment)
        line_breaks = "\n" * comment.text.count("\n")  # so that all lines keep their numbers
        pieces += [text[copied_up_to:start], line_breaks, label]
        copied_up_to = start + len(comment.text)
    pieces.append(text[copied_up_to:])
    return "".join(pieces)


def without_label_characters(text: str) -> str:
    """Replace the characters that labels use, so that an author's text can't pass for a label."""
    return re.sub(f"[{_LABEL_START}{_LABEL_END}]", "\N{REPLACEMENT CHARACTER}", text)


def _label(number: int) -> str:
    return f"{_LABEL_START}{number}{_LABEL_END}"


def _comments_in(excerpt: Excerpt, dialect: Dialect) -> Iterator[Excerpt]:
    """Yield each comment that does not stand in code, as an `Excerpt` with its line and offset.

    A comment that is never closed runs to the end of the text.
    """
    text = excerpt.text
    place = excerpt.start
    previous_start = 0
    previous_end = 0
    for start in _comment_starts_outside_code(excerpt, dialect):
        if start < previous_end:  # it lies within the previous comment
            continue
        closing = text.find("-->", start + len("<!"))  # as in HTML, "<!-->" is a whole comment
        end = len(text) if closing < 0 else closing + len("-->")
        # Counting lines from the previous comment on avoids going through the whole text again.
        place = place.below(text.count("\n", previous_start, start))
        yield Excerpt(text[start:end], place, excerpt.offset + start)
        previous_start, previous_end = start, end


def _comment_starts_outside_code(excerpt: Excerpt, dialect: Dialect) -> list[int]:
    """Return the offset of each "<!--" in the excerpt's text that does not stand in code.

    The parser can tell what is code, but gives no offsets. So each "<!--" first gets a label with
    its own offset. A label that then turns up in code gives away the offset to leave out.
    """
    offsets = [match.start() for match in _COMMENT_START.finditer(excerpt.text)]
    if not offsets:  # this saves parsing the text
        return []
    labelled = _COMMENT_START.sub(lambda match: match[0] + _label(match.start()), excerpt.text)
    offsets_in_code: set[int] = set()
    for code in _pieces_of_code(labelled, excerpt.start, dialect):
        offsets_in_code.update(map(int, LABEL.findall(code)))
    return [offset for offset in offsets if offset not in offsets_in_code]


def _pieces_of_code(text: str, start: FileLine, dialect: Dialect, depth: int = 0) -> Iterator[str]:
    """Yield the blocks of code and the inline code of a labelled text.

    MyST's "% comment" lines are yielded too, since a "<!--" in them starts no comment either.
    `depth` is the number of directives, such as {note}, that are around the text.
    """
    if depth >= MAX_NESTING:
        raise nesting_error(start)
    # The comments are still in the text. As blocks of HTML, nothing in them is taken for code.
    parser = MarkdownParser(dialect, has_html_blocks=True)
    for block, place in parser.blocks(text, start):
        if _LABEL_START not in block.content:  # only the labels matter to the caller
            continue
        if block.type in FENCE_TYPES:
            content = content_of_fence(block, place, dialect)
            if isinstance(content, Prose):  # such as a {note}, which may have code inside it
                yield from _pieces_of_code(content.markdown, content.start, dialect, depth + 1)
            else:
                yield block.content
        elif block.type in ("code_block", "myst_line_comment"):
            yield block.content
        elif block.type == "inline" and "`" in block.content:
            yield from _inline_code_among(parser.inline_tokens(block.content))


def _inline_code_among(tokens: list[Token]) -> list[str]:
    """Return all the text that stands between backticks: `code`, and roles such as {ref}`a`."""
    return [token.content for token in tokens if token.type in ("code_inline", "role")]


class _MarkerCollector:
    """Reads the comments of an excerpt in order, and appends the markers that they form to a list.

    A faulty marker is appended too, with its `problem`. That stops `fill`, but not a citation.
    """

    def __init__(self, excerpt: Excerpt, markers: list[Marker]) -> None:
        self._excerpt = excerpt
        self._markers = markers
        self._unclosed_marker: Marker | None = None  # waits for its closing comment

    def read_comment(self, comment: Excerpt) -> str:
        """Start or finish a marker if the comment belongs to one, and return its replacement.

        That is a label for either comment of a marker, and "" for any other comment.
        """
        content = comment.text.removeprefix("<!").removesuffix(">").strip(_DASHES + " \t\r\n")
        if _CLOSING_CONTENT.fullmatch(content):
            return self._finish_marker(comment)
        opening = _OPENING_CONTENT.fullmatch(content)
        if opening:
            return self._start_marker(opening["name"], comment)
        if not comment.text.startswith("<!--"):  # such as "<!- claim gain -->"
            self._add_marker(comment, problem=_MALFORMED)
        return ""

    def _start_marker(self, name: str, comment: Excerpt) -> str:
        """Append a marker for an opening comment, and return the label with the marker's index.

        If the comment is malformed, the marker gets that problem, and "" is returned.
        """
        # In "<!-- claim: gain 5<!-- /claim -->", the first "-->" is missing, so the name runs on.
        runs_into_next_comment = "<!" in name
        if runs_into_next_comment or not _has_proper_delimiters(comment):
            self._add_marker(comment, problem=_MALFORMED, name=name)
            return ""
        # The marker counts as not closed until `_finish_marker` clears this problem.
        self._unclosed_marker = self._add_marker(comment, problem=_NOT_CLOSED, name=name)
        return _label(len(self._markers) - 1)

    def _finish_marker(self, comment: Excerpt) -> str:
        """At a closing comment, give the unclosed marker its value, and return the empty label.

        If no marker is waiting to be closed, append one that has a problem, and return "".
        """
        marker = self._unclosed_marker
        if marker is None:
            problem = _NOT_OPENED if _has_proper_delimiters(comment) else _MALFORMED
            self._add_marker(comment, problem)
            return ""
        # `start` and `offset` count in the whole file, of which the excerpt may be only a part.
        value_start = marker.start - self._excerpt.offset
        value_end = comment.offset - self._excerpt.offset
        marker.written = self._excerpt.text[value_start:value_end]
        marker.problem = None  # it was `_NOT_CLOSED`
        self._unclosed_marker = None
        return _EMPTY_LABEL

    def _add_marker(self, comment: Excerpt, problem: str, name: str = "") -> Marker:
        """Append and return a marker whose value starts where this comment ends."""
        value_start = comment.offset + len(comment.text)
        marker = Marker(comment.start, name, value_start, problem=problem)
        self._markers.append(marker)
        return marker


def _has_proper_delimiters(comment: Excerpt) -> bool:
    """Return whether a comment starts with exactly "<!--" and ends with exactly "-->"."""
    return comment.text.startswith("<!--") and comment.text.endswith("-->")
