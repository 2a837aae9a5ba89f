"""The source text, and where in it a cited phrase stands.

A claim's phrases are looked up here before any of its trials run, and again for `source.html`.

Phrases are looked for in the *wording*: the text that a reader sees, without markup, comments,
struck text and the keys of references. The wording of all files is joined into one string. Every
position and span in this module refers to that string, and not to a file.

A *block* is a paragraph, heading, list or table at the top level of a document. It is a list of
parts, each of which is a piece of text (`StyledText`) or a start or end tag (`BlockTag`).

A *spelling* of a phrase is another way in which the text may have it: "p ≤ 1" for "p <= 1".
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.record import Citation
from pytest_claims.texts.document import (
    FileLine,
    StyledText,
    TextBlock,
    wording_of_block,
    wording_of_part,
)
from pytest_claims.texts.formats import read_documents
from pytest_claims.texts.generated import WordingWithStandIns
from pytest_claims.texts.nearest import nearest_passage
from pytest_claims.texts.phrases import (
    Span,
    collapse_spaces_and_quotes,
    occurrences,
    with_plain_quotes,
)
from pytest_claims.texts.spellings import spellings_of

# This goes up whenever an unchanged file could get another wording, and so other digests.
_WORDING_EDITION = 2

_MAX_LISTED_PLACES = 3  # in the error for a phrase that occurs more than once
_DIGEST_LENGTH = 16  # hexadecimal digits. Stored records have digests of this length.


class SourceText:
    """The files that claims cite, read as one text.

    Creating it raises a ClaimError if one of the files can't be read. If they include a file that
    the run writes into `reports_folder`, that file is passed over.
    """

    def __init__(self, *paths: Path | str, reports_folder: Path | str | None = None) -> None:
        """Read the files, and join the wording of all their blocks into one string."""
        folder = Path(reports_folder) if reports_folder else None
        self.documents = read_documents(map(Path, paths), folder)
        self.name = ", ".join(document.path.name for document in self.documents)
        self.blocks: list[TextBlock] = []
        for document in self.documents:
            self.blocks.extend(document.blocks)
        block_wordings = [wording_of_block(block) for block in self.blocks]
        # The position at which each block starts, and then the end of the last block.
        self.block_starts = [0, *accumulate(map(len, block_wordings))]
        self._wording = with_plain_quotes("".join(block_wordings))

    def find(self, phrase: str) -> Span:
        """Return where the phrase stands. Raise a ClaimError unless it occurs exactly once.

        The phrase is tried as it is, and then in other spellings. The first that is found decides.
        """
        # The error for an ambiguous phrase lists a few places, and adds "..." if there is one more.
        most_spans_needed = _MAX_LISTED_PLACES + 1
        for spans_of_attempt in self._attempts_to_find(phrase):
            spans = list(islice(spans_of_attempt, most_spans_needed))
            if len(spans) == 1:
                return spans[0]
            if len(spans) > 1:
                raise self._ambiguous_phrase_error(phrase, spans)
        raise self._missing_phrase_error(phrase)

    def block_at(self, position: int) -> int:
        """Return the index in `blocks` of the block that holds this position."""
        return bisect_right(self.block_starts, position) - 1

    def citation_at(self, phrase: str, span: Span) -> Citation:
        """Return the record's entry for a phrase that was found at this span.

        The entry has the edition of the wording, since only digests of one edition can be compared.
        """
        return Citation(phrase, self.paragraph_digest(span), _WORDING_EDITION)

    def paragraph_digest(self, span: Span) -> str:
        """Return a digest of the blocks that the span touches, to notice later that they changed.

        The digest does not depend on line breaks, the kind of quotes, markup or comments.
        """
        start, end = span
        first_block = self.block_at(start)
        last_block = self.block_at(end - 1)
        text = self._wording[self.block_starts[first_block] : self.block_starts[last_block + 1]]
        return sha(collapse_spaces_and_quotes(text))[:_DIGEST_LENGTH]

    def describe_place(self, position: int) -> str:
        """Name a position's place, such as "line 3", "line 3 of cell 2" or "line 3 of intro.tex".

        The file is named only if the text has several.
        """
        place = self._file_line_at(position)
        main_paths = {document.path.resolve() for document in self.documents}
        all_paths = main_paths.union(*(document.files for document in self.documents))
        if len(all_paths) == 1:
            return place.within_file
        return f"{place.within_file} of {place.path.name}"

    def _attempts_to_find(self, phrase: str) -> Iterator[Iterable[Span]]:
        """Try one way after another to find the phrase, and yield the spans that each way finds.

        First each spelling is looked for in the wording. Then each is looked for again with
        stand-ins for generated text, so that "as Figure 2 shows" finds "as @fig-loss shows".
        Spellings are made one at a time, so the caller saves the work on the rest by stopping at
        the first success.
        """
        paths = [document.path for document in self.documents]
        tried_spellings = []
        for spelling in spellings_of(phrase, paths):
            if spelling not in tried_spellings:
                tried_spellings.append(spelling)
                yield occurrences(spelling, self._wording)
        for spelling in tried_spellings:
            for wording_with_stand_ins in self._wordings_with_stand_ins:
                yield wording_with_stand_ins.find_all(spelling)

    @cached_property
    def _wordings_with_stand_ins(self) -> list[WordingWithStandIns]:
        """Two copies of the wording, each with stand-ins for its references and computed values.

        They differ in code that has a string, since the page may or may not show that string. The
        first copy has the string itself, as suits `r index("bias")`, which shows "bias". The second
        has a placeholder, as suits `r count("runs")`, which shows a number.
        """
        return [
            WordingWithStandIns(self.blocks, prefers_strings_in_code=True),
            WordingWithStandIns(self.blocks, prefers_strings_in_code=False),
        ]

    def _ambiguous_phrase_error(self, phrase: str, spans: list[Span]) -> ClaimError:
        places = [self.describe_place(start) for start, _ in spans[:_MAX_LISTED_PLACES]]
        if len(spans) > _MAX_LISTED_PLACES:
            places.append("...")
        return ClaimError(
            f"{self.name} has {phrase!r} more than once: on {', '.join(places)}. "
            "Cite more words, to tell the passages apart."
        )

    def _missing_phrase_error(self, phrase: str) -> ClaimError:
        passage = nearest_passage(phrase, self._wording)
        if passage is None:
            hint = "No passage is like them."
        else:
            place = self.describe_place(passage.position)
            hint = f'The nearest passage is on {place}: "{passage.text}".'
        return ClaimError(
            f"{self.name} does not have the words {phrase!r}. {hint} If the text has changed, "
            "check that the claim still tests what it says, and cite the new words."
        )

    def _file_line_at(self, position: int) -> FileLine:
        """Return the file and the line that the character at this position was read from."""
        block_index = self.block_at(position)
        part_start = self.block_starts[block_index]
        for part in self.blocks[block_index]:
            part_end = part_start + len(wording_of_part(part))
            if isinstance(part, StyledText) and position < part_end:
                # A tag has a line break as its wording, but no place. A position on a tag therefore
                # gets here with the next piece of text, and counts as the start of that piece.
                offset_in_part = max(position - part_start, 0)
                text_before = part.text[:offset_in_part]
                return part.place.below(text_before.count("\n"))
            part_start = part_end
        raise AssertionError("The position of a word must lie in a piece of text.")
