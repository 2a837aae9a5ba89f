"""Cutting the source text into the pieces that `source.html` shows.

The page shows the text block by block, where a *block* is a paragraph, heading, list or table. Each
cited phrase is marked with its claim's status, and the claims stand in the margin beside the block.

Phrases may overlap, and may cross emphasis or the end of a block, whereas HTML elements must nest.
So the text is cut wherever a phrase starts or ends, and each piece is marked by itself.

A position counts characters in the *wording*, which is all of the text that can be cited, without
markup. A *span* is the pair of positions at which a phrase starts and ends.

A block is a list of `StyledText`, for each stretch of text in one style, and of `BlockTag`, for the
HTML tags between them. A claim's *status* is its verdict, or a word such as "finding" or "skipped".
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, Citation, ClaimEntry, OmittedClaim, Record
from pytest_claims.reports import words
from pytest_claims.reports.fill_values import MarkerValues
from pytest_claims.texts.document import BlockTag, Marker, StyledText, TextBlock
from pytest_claims.texts.files import PLAIN_SUFFIXES
from pytest_claims.texts.source import SourceText, without_markup, wording

# Where several claims cite the same words, the words get the status that comes first here.
_STATUSES_WORST_FIRST = (
    "error",
    "refuted",
    "outdated",
    "inconclusive",
    "finding",
    "supported",
    "measured",
    "ruled out",
    "skipped",
    "not run",
)


class CitedPhrase(NamedTuple):
    """A phrase that a claim cites, with its place in the wording."""

    claim: ClaimEntry
    anchor: str  # its HTML id
    start: int
    end: int


class ChangedCitation(NamedTuple):
    """A claim whose phrase is not in the text, or stands in a paragraph that has changed."""

    claim: ClaimEntry
    problem: str


class TextPiece(NamedTuple):
    """A stretch of text that has one style, and is cited by the same claims throughout."""

    text: str
    tags: list[str]  # the HTML tags of its style, such as "em"
    phrases: list[CitedPhrase]  # those that cover it. The first gives it its colour.
    anchors: list[str]  # the HTML ids of the phrases that start with it
    ends_a_phrase: bool


class MarkerState(NamedTuple):
    """Whether the value in a marker is still the record's."""

    state: Literal["current", "stale", "unchecked"]
    remark: str  # what the page says about it


class BlockPart(NamedTuple):
    """A piece of a block's text, or one of its start and end tags."""

    content: TextPiece | BlockTag
    marker_state: MarkerState | None = None  # if the text is the value in a marker


class ShownBlock(NamedTuple):
    """One block of the text, with what stands in the margin beside it."""

    parts: list[BlockPart]
    claims: list[ClaimEntry]  # those that cite it, the failed ones first
    stale_markers: list[MarkerState]


class SourceView:
    """All that `source.html` shows of one source text and one record.

    Attributes
    ----------
    name
        The names of the text's files.
    is_plain
        Whether all of them are plain text, whose line breaks the page has to keep.
    keys_in_report
        The record keys of the claims that `report.html` has, and that can be linked to.
    changed_citations
        The citations that don't fit the text as it is today.
    failed_phrases
        The first phrase of each claim that has failed, by the claim's record key.
    stale_count
        How many markers hold a value other than the record's.
    """

    def __init__(self, record: Record, source: SourceText) -> None:
        """Locate each cited phrase in the text, and compare each marker with the record."""
        self._source = source
        self.name = source.name
        suffixes = [document.path.suffix.lower() for document in source.documents]
        self.is_plain = all(suffix in PLAIN_SUFFIXES for suffix in suffixes)
        self.keys_in_report = {claim.key for claim in record.claims}

        self.changed_citations: list[ChangedCitation] = []
        self.failed_phrases: dict[str, CitedPhrase] = {}
        self._phrases_by_block: dict[int, list[CitedPhrase]] = defaultdict(list)
        omitted_claims = map(_as_claim_not_run, record.run.selection.omitted)
        for claim in [*record.claims, *omitted_claims]:
            for number, citation in enumerate(claim.cites, start=1):
                self._add_citation(claim, citation, anchor=words.cite_anchor(claim, number))

        self._marker_states = _states_of_markers(source, MarkerValues(record))
        self.has_markers = bool(self._marker_states)
        self.stale_count = sum(state.state == "stale" for state in self._marker_states.values())

    def _add_citation(self, claim: ClaimEntry, citation: Citation, anchor: str) -> None:
        """Find a cited phrase in the text and add it to the view, with `anchor` as its HTML id.

        One that is gone, or whose paragraph has changed, is noted in `changed_citations`.
        """
        try:
            span = self._source.find(citation.phrase)
        except ClaimError as error:
            self.changed_citations.append(ChangedCitation(claim, str(error)))
            return
        digest_in_run = citation.paragraph  # None if the run did not have the text
        if digest_in_run is not None and digest_in_run != self._source.paragraph_digest(span):
            problem = f"The paragraph with {citation.phrase!r} has changed since the run."
            self.changed_citations.append(ChangedCitation(claim, problem))
        start, end = span
        self._add_phrase(CitedPhrase(claim, anchor, start, end))

    def _add_phrase(self, phrase: CitedPhrase) -> None:
        """Enter a phrase under each block that it touches, and note a failed claim's first."""
        first_block = self._source.block_at(phrase.start)
        last_block = self._source.block_at(phrase.end - 1)
        for index in range(first_block, last_block + 1):
            self._phrases_by_block[index].append(phrase)
        if phrase.claim.outcome == "failed":
            self.failed_phrases.setdefault(phrase.claim.key, phrase)

    def blocks(self) -> Iterator[ShownBlock]:
        """Yield each block of the text, ready to be shown."""
        for index, block in enumerate(self._source.blocks):
            phrases = sorted(
                self._phrases_by_block.get(index, []), key=lambda phrase: (phrase.start, phrase.end)
            )
            yield ShownBlock(
                parts=self._parts_of(block, self._source.block_starts[index], phrases),
                claims=_claims_failed_first(phrases),
                stale_markers=self._stale_markers_in(block),
            )

    def _parts_of(
        self, block: TextBlock, start: int, phrases: list[CitedPhrase]
    ) -> list[BlockPart]:
        """Return the tags and text of a block that begins at `start`, cut at its phrases' ends."""
        parts = []
        position = start
        for content in block:
            if isinstance(content, BlockTag):
                parts.append(BlockPart(content))
            else:
                marker = content.style.marker
                marker_state = self._marker_states.get(marker) if marker else None
                pieces = _cut_at_phrases(content, position, phrases)
                parts += [BlockPart(piece, marker_state) for piece in pieces]
            position += len(wording(content))
        return parts

    def _stale_markers_in(self, block: TextBlock) -> list[MarkerState]:
        """Return the state of each stale marker in a block, once even if it has several styles."""
        stale: dict[Marker, MarkerState] = {}
        for content in block:
            if isinstance(content, StyledText) and content.style.marker:
                marker_state = self._marker_states.get(content.style.marker)
                if marker_state and marker_state.state == "stale":
                    stale[content.style.marker] = marker_state
        return list(stale.values())

    @staticmethod
    def checks_failing_first(claim: ClaimEntry) -> list[Check]:
        """Return the checks to show under a claim in the margin, with the failed ones first.

        The margin shows sizes, so a check needs an estimate. The cells of tables are not listed.
        """
        checks = [check for check in claim.listed_checks if check.mean is not None]
        passing_verdicts = ("supported", "measured")
        failed = [check for check in checks if check.verdict not in passing_verdicts]
        passed = [check for check in checks if check.verdict in passing_verdicts]
        return failed + passed


def _claims_failed_first(phrases: list[CitedPhrase]) -> list[ClaimEntry]:
    """Return each claim that cites one of these phrases once, with the failed ones at the front."""
    claims_by_key = {phrase.claim.key: phrase.claim for phrase in phrases}
    return sorted(claims_by_key.values(), key=lambda claim: claim.outcome != "failed")


def _as_claim_not_run(omitted: OmittedClaim) -> ClaimEntry:
    """Make a "not run" entry for an omitted claim, so that its phrases are marked too."""
    return ClaimEntry(
        id=omitted.id,
        key=omitted.id,
        statement=omitted.statement,
        cites=omitted.cites,
        verdict=None,
        outcome="not run",
    )


def _states_of_markers(source: SourceText, values: MarkerValues) -> dict[Marker, MarkerState]:
    """Return the state of every marker in the source text."""
    states = {}
    for document in source.documents:
        for marker in document.markers:
            states[marker] = _state_of(marker, values)
    return states


def _state_of(marker: Marker, values: MarkerValues) -> MarkerState:
    """Compare the value in a marker with the record's, whatever their white space.

    A marker for which the record has no value is "unchecked".
    """
    try:
        value = values.value_of(marker)
    except ClaimError as error:
        return MarkerState("unchecked", f"Not checked: {error}")
    name = marker.name.strip()
    if value.split() == marker.written.split():
        return MarkerState("current", f"From the record: {name}")
    is_table = "\n" in value
    shown_value = "another table" if is_table else without_markup(value, marker.place.path)
    return MarkerState("stale", f"{name} is stale: the record has {shown_value}.")


def _cut_at_phrases(
    styled: StyledText, start: int, phrases: list[CitedPhrase]
) -> Iterator[TextPiece]:
    """Cut a text that begins at the position `start` wherever one of the phrases starts or ends."""
    end = start + len(wording(styled))
    tags = sorted(styled.style.tags)
    overlapping = [phrase for phrase in phrases if phrase.start < end and start < phrase.end]
    # Some text is shown but is no wording, such as struck text. No phrase can cover it.
    if not overlapping or not styled.style.is_wording:
        yield TextPiece(styled.text, tags, phrases=[], anchors=[], ends_a_phrase=False)
        return

    for left, right in pairwise(_cut_positions(start, end, overlapping)):
        covering = [phrase for phrase in overlapping if phrase.start <= left < right <= phrase.end]
        covering.sort(key=_precedence)
        yield TextPiece(
            # Text that is wording has one position for each of its characters.
            text=styled.text[left - start : right - start],
            tags=tags,
            phrases=covering,
            anchors=[phrase.anchor for phrase in covering if phrase.start == left],
            ends_a_phrase=any(phrase.end == right for phrase in covering),
        )


def _cut_positions(start: int, end: int, phrases: list[CitedPhrase]) -> list[int]:
    """Return `start`, `end` and every edge of a phrase between them, in order."""
    cuts = {start, end}
    for phrase in phrases:
        cuts.update(edge for edge in (phrase.start, phrase.end) if start < edge < end)
    return sorted(cuts)


def _precedence(phrase: CitedPhrase) -> tuple[bool, int, int]:
    """Return a key that sorts the phrases on the same words. The first gives them their colour.

    1. A claim that is marked `claim_beyond` comes last, if it has ended as expected.
    2. A worse status comes before a better one.
    3. Within one status, an unverified claim counts as the worse, and comes first.
    """
    claim = phrase.claim
    # Such a claim tests more than the words that it cites, so its status says less about them.
    comes_last = claim.beyond is not None and claim.is_as_expected
    rank_of_status = _STATUSES_WORST_FIRST.index(claim.status)
    rank_of_trust = 0 if claim.is_unverified else 1
    return comes_last, rank_of_status, rank_of_trust
