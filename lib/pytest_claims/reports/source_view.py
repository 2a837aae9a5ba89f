"""The source text, cut into the pieces that `source.html` shows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import ClaimEntry, Record
from pytest_claims.reports import words
from pytest_claims.texts.source import SourceText, Span

# Where several claims cite the same words, the first of these is the one to show.
_WORST_FIRST = (
    *("error", "refuted", "outdated", "inconclusive", "finding", "supported"),
    *("measured", "ruled out", "skipped", "not run"),
)


class Cited(NamedTuple):
    """One phrase of one claim, and where it stands."""

    claim: ClaimEntry
    anchor: str
    span: Span


class Piece(NamedTuple):
    """Text that the same claims cite throughout, the worst of them first."""

    text: str
    cited: list[Cited]
    anchors: list[str]  # of the phrases that start here
    ends_a_phrase: bool


class Paragraph(NamedTuple):
    """Its text in pieces, and the claims that cite it."""

    pieces: list[Piece]
    claims: list[ClaimEntry]


class SourceView:
    """`missing` has the claims whose phrases the text lacks, or has changed around since."""

    def __init__(self, record: Record, source: SourceText) -> None:
        self.name, self._source = source.name, source
        self.in_report = {claim.key for claim in record.claims}
        self.missing: list[tuple[ClaimEntry, str]] = []
        self._by_paragraph: dict[int, list[Cited]] = defaultdict(list)
        left_out = [
            ClaimEntry(
                id=o.id,
                key=o.id,
                statement=o.statement,
                cites=o.cites,
                verdict=None,
                outcome="not run",
            )
            for o in record.run.selection.omitted
        ]
        for claim in [*record.claims, *left_out]:
            for number, citation in enumerate(claim.cites, 1):
                self._place(claim, number, citation.phrase, citation.paragraph)
        cited = [each.claim for found in self._by_paragraph.values() for each in found]
        self.claims = list({claim.key: claim for claim in cited}.values())

    def paragraphs(self) -> Iterator[Paragraph]:
        for number, (start, end) in enumerate(self._source.paragraphs):
            cited = sorted(self._by_paragraph.get(number, []), key=lambda each: each.span)
            edges = {start, end, *(min(max(edge, start), end) for c in cited for edge in c.span)}
            pieces = [self._piece(cited, *span) for span in pairwise(sorted(edges))]
            yield Paragraph(pieces, list({c.claim.key: c.claim for c in cited}.values()))

    def _place(self, claim: ClaimEntry, number: int, phrase: str, digest: str | None) -> None:
        source = self._source
        try:
            start, end = span = source.find(phrase)
        except ClaimError as error:
            self.missing.append((claim, str(error)))
            return
        if digest not in (None, source.paragraph_digest(span)):
            self.missing.append(
                (claim, f"The paragraph with {phrase!r} has changed since the run.")
            )
        for paragraph in range(source.paragraph_at(start), source.paragraph_at(end - 1) + 1):
            self._by_paragraph[paragraph].append(
                Cited(claim, words.cite_anchor(claim, number), span)
            )

    def _piece(self, cited: list[Cited], start: int, end: int) -> Piece:
        covering = [each for each in cited if each.span[0] <= start and end <= each.span[1]]
        covering.sort(key=lambda each: _precedence(each.claim))
        anchors = [each.anchor for each in covering if each.span[0] == start]
        ends_a_phrase = any(each.span[1] == end for each in covering)
        return Piece(self._source.text[start:end], covering, anchors, ends_a_phrase)


def _precedence(claim: ClaimEntry) -> tuple[bool, int, bool]:
    """A claim beyond the source gives no verdict on the words that it cites, so it comes last."""
    is_beyond = claim.beyond is not None and claim.is_as_expected
    return is_beyond, _WORST_FIRST.index(claim.status), not claim.is_unverified
