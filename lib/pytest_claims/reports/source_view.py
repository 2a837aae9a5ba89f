"""The source text, cut into the pieces that `source.html` shows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, ClaimEntry, Record
from pytest_claims.reports import words
from pytest_claims.reports.fill_values import MarkerValues
from pytest_claims.texts.document import BlockTag, Marker, StyledText
from pytest_claims.texts.files import PLAIN_SUFFIXES
from pytest_claims.texts.phrases import Span
from pytest_claims.texts.source import SourceText, without_markup, wording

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
    """Text in one style that the same claims cite throughout, the worst of them first."""

    text: str
    tags: list[str]
    cited: list[Cited]
    anchors: list[str]  # of the phrases that start here
    ends_a_phrase: bool


class Filled(NamedTuple):
    """What the record says of a marker's value: "current", "stale" or "unchecked", and why."""

    state: str
    remark: str


class ShownBlock(NamedTuple):
    """Its parts, each with the state of any marker that it is in, and the claims that cite it."""

    parts: list[tuple[Piece | BlockTag, Filled | None]]
    claims: list[ClaimEntry]
    stale: list[Filled]


class SourceView:
    """`missing` has the claims whose phrases the text lacks, or has changed around since."""

    def __init__(self, record: Record, source: SourceText) -> None:
        self.name, self._source = source.name, source
        self.is_plain = all(d.path.suffix.lower() in PLAIN_SUFFIXES for d in source.documents)
        self.in_report = {claim.key for claim in record.claims}
        self.missing: list[tuple[ClaimEntry, str]] = []
        self.red: dict[str, Cited] = {}  # by key, the first phrase of each claim that has failed
        self._by_block: dict[int, list[Cited]] = defaultdict(list)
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
        values = MarkerValues(record)
        markers = (marker for document in source.documents for marker in document.markers)
        self._filled: dict[Marker | None, Filled] = {m: _filled(m, values) for m in markers}
        self.stale_count = sum(each.state == "stale" for each in self._filled.values())

    def blocks(self) -> Iterator[ShownBlock]:
        for number, block in enumerate(self._source.blocks):
            start = self._source.block_starts[number]
            cited = sorted(self._by_block.get(number, []), key=lambda each: each.span)
            parts: list[tuple[Piece | BlockTag, Filled | None]] = []
            markers: dict[Marker | None, None] = {}
            for part in block:
                if isinstance(part, BlockTag):
                    parts.append((part, None))
                else:
                    filled = self._filled.get(marker := part.style.marker)
                    parts += [(piece, filled) for piece in _pieces(part, start, cited)]
                    markers[marker] = None
                start += len(wording(part))
            claims = {each.claim.key: each.claim for each in cited}.values()
            stale = [f for m in markers if (f := self._filled.get(m)) and f.state == "stale"]
            yield ShownBlock(parts, sorted(claims, key=lambda c: c.outcome != "failed"), stale)

    @staticmethod
    def failing_first(claim: ClaimEntry) -> list[Check]:
        checks = [check for check in claim.listed_checks if check.mean is not None]
        return sorted(checks, key=lambda check: check.verdict in ("supported", "measured"))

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
        cited = Cited(claim, words.cite_anchor(claim, number), span)
        for block in range(source.block_at(start), source.block_at(end - 1) + 1):
            self._by_block[block].append(cited)
        if claim.outcome == "failed":
            self.red.setdefault(claim.key, cited)


def _filled(marker: Marker, values: MarkerValues) -> Filled:
    try:
        value = values.of(marker)
    except ClaimError as error:
        return Filled("unchecked", f"Not checked: {error}")
    if value.split() == marker.written.split():
        return Filled("current", f"From the record: {marker.name.strip()}")
    now = "another table" if "\n" in value else without_markup(value, marker.place.path)
    return Filled("stale", f"{marker.name.strip()} is stale: the record has {now}.")


def _pieces(run: StyledText, start: int, cited: list[Cited]) -> Iterator[Piece]:
    """The run, cut wherever a phrase starts or ends."""
    end, tags = start + len(wording(run)), sorted(run.style.tags)
    near = [each for each in cited if each.span[0] < end and start < each.span[1]]
    if not near or not run.style.is_wording:
        yield Piece(run.text, tags, [], [], ends_a_phrase=False)
        return
    edges = {start, end, *(edge for each in near for edge in each.span if start < edge < end)}
    for first, last in pairwise(sorted(edges)):
        covering = [each for each in near if each.span[0] <= first and last <= each.span[1]]
        covering.sort(key=lambda each: _precedence(each.claim))
        anchors = [each.anchor for each in covering if each.span[0] == first]
        ends_a_phrase = any(each.span[1] == last for each in covering)
        yield Piece(run.text[first - start : last - start], tags, covering, anchors, ends_a_phrase)


def _precedence(claim: ClaimEntry) -> tuple[bool, int, bool]:
    """A claim beyond the source gives no verdict on the words that it cites, so it comes last."""
    is_beyond = claim.beyond is not None and claim.is_as_expected
    return is_beyond, _WORST_FIRST.index(claim.status), not claim.is_unverified
