"""The source text, and where in it a cited phrase stands.

A claim's phrases are looked up here before any of its trials run, and again for `source.html`.

Phrases are looked for in the *wording*: the text that a reader sees, without markup, comments,
struck text and the keys of references. The wording of all files is joined into one string. Every
position and span in this module refers to that string, and not to a file.

A *block* is a paragraph, heading, list or table at the top level of a document. It is a list of
parts, each of which is a piece of text (`StyledText`) or a start or end tag (`BlockTag`).
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import BlockTag, FileLine, StyledText, TextBlock
from pytest_claims.texts.formats import parse, read_documents
from pytest_claims.texts.nearest import nearest_passage
from pytest_claims.texts.phrases import (
    Span,
    collapse_spaces_and_quotes,
    occurrences,
    with_plain_quotes,
)

_MAX_LISTED_LINES = 3  # in the error for a phrase that occurs more than once
_DIGEST_LENGTH = 16  # hexadecimal digits. Stored records have digests of this length.
_UNESCAPED_PERCENT_SIGN = re.compile(r"(?<!\\)%")


def wording(part: StyledText | BlockTag) -> str:
    """Return what one part of a block adds to the wording. A tag separates words."""
    if isinstance(part, BlockTag):
        return "\n"
    return part.text if part.style.is_wording else ""


def without_markup(text: str, path: Path) -> str:
    """Return the wording of a snippet that is written in the format of the file at `path`."""
    blocks = parse(text, path).blocks
    return "".join(map(_wording_of_block, blocks)).strip()


def _wording_of_block(block: TextBlock) -> str:
    return "".join(map(wording, block))


class SourceText:
    """The files that claims cite, read as one text.

    Creating it raises a ClaimError if one of the files can't be read.
    """

    def __init__(self, *paths: Path | str) -> None:
        self.documents = read_documents(map(Path, paths))
        self.name = ", ".join(document.path.name for document in self.documents)
        self.blocks: list[TextBlock] = []
        for document in self.documents:
            self.blocks.extend(document.blocks)
        block_wordings = [_wording_of_block(block) for block in self.blocks]
        # The position at which each block starts, and then the end of the last block.
        self.block_starts = [0, *accumulate(map(len, block_wordings))]
        self._wording = with_plain_quotes("".join(block_wordings))

    def find(self, phrase: str) -> Span:
        """Return where the phrase stands. Raise a ClaimError unless it occurs exactly once.

        The phrase is tried as it is, and then without markup. The first spelling found decides.
        """
        for spelling in self._spellings(phrase):
            # The error lists only a few occurrences. One more tells it whether to add "...".
            spans = list(islice(occurrences(spelling, self._wording), _MAX_LISTED_LINES + 1))
            if len(spans) == 1:
                return spans[0]
            if spans:
                raise self._ambiguous_phrase_error(phrase, spans)
        raise self._missing_phrase_error(phrase)

    def block_at(self, position: int) -> int:
        """Return the index in `blocks` of the block that holds this position."""
        return bisect_right(self.block_starts, position) - 1

    def paragraph_digest(self, span: Span) -> str:
        """Return a digest of the blocks that the span touches, to notice later that they changed.

        The digest does not depend on line breaks, the kind of quotes, markup or comments.
        """
        start, end = span
        first_block = self.block_at(start)
        last_block = self.block_at(end - 1)
        text = self._wording[self.block_starts[first_block] : self.block_starts[last_block + 1]]
        return sha(collapse_spaces_and_quotes(text))[:_DIGEST_LENGTH]

    def _spellings(self, phrase: str) -> Iterator[str]:
        """Yield the phrase as it is, and then with the markup of each file's format taken out.

        An author may have copied the phrase from the file, with markup such as `*over* 5%`.
        """
        yield phrase
        # LaTeX would read "5% more" as "5" and a comment, so make it "5\% more". That spelling
        # serves for Markdown as well, which also reads "\%" as a percent sign.
        escaped = _UNESCAPED_PERCENT_SIGN.sub(r"\\%", phrase)
        for document in self.documents:
            try:
                spelling = without_markup(escaped, document.path)
            except ClaimError:  # the phrase is not valid in this format
                continue
            yield spelling

    def _ambiguous_phrase_error(self, phrase: str, spans: list[Span]) -> ClaimError:
        lines = [self._describe_line(start) for start, _ in spans[:_MAX_LISTED_LINES]]
        if len(spans) > _MAX_LISTED_LINES:
            lines.append("...")
        return ClaimError(
            f"{self.name} has {phrase!r} more than once: on {', '.join(lines)}. "
            "Cite more words, to tell the passages apart."
        )

    def _missing_phrase_error(self, phrase: str) -> ClaimError:
        passage = nearest_passage(phrase, self._wording)
        if passage is None:
            hint = "No passage is like them."
        else:
            line = self._describe_line(passage.position)
            hint = f'The nearest passage is on {line}: "{passage.text}".'
        return ClaimError(
            f"{self.name} does not have the words {phrase!r}. {hint} If the text has changed, "
            "check that the claim still tests what it says, and cite the new words."
        )

    def _describe_line(self, position: int) -> str:
        """Name a position's line: "line 3", or "line 3 of intro.tex" if there are several files."""
        path, line = self._file_line_at(position)
        file_count = sum(len(document.files) for document in self.documents)
        if file_count == 1:
            return f"line {line}"
        return f"line {line} of {path.name}"

    def _file_line_at(self, position: int) -> FileLine:
        """Return the file and the line that the character at this position was read from."""
        block_index = self.block_at(position)
        # Walk through the block's parts, keeping `offset` relative to the start of the current one.
        offset = position - self.block_starts[block_index]
        for part in self.blocks[block_index]:
            length = len(wording(part))
            if isinstance(part, StyledText) and offset < length:
                line = part.place.line + part.text.count("\n", 0, offset)
                return FileLine(part.place.path, line)
            offset -= length
        raise AssertionError("The position of a word must lie in a piece of text.")
