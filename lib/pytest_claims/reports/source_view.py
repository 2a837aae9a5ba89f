"""Cutting the source text into the pieces that `source.html` shows.

The page shows the text block by block, where a *block* is a paragraph, heading, list or table. Each
cited phrase is marked with its claim's status, and the claims stand in the margin beside the block.
A claim's *status* is its verdict, or a word such as "finding" or "skipped".

Phrases may overlap, and may cross emphasis or the end of a block, whereas HTML elements must nest.
So the text is cut wherever a phrase starts or ends, and each piece is marked by itself.

A *position* counts characters in the wording of the whole source text. A block is a list of
`StyledText`, for each stretch of text in one style, and of `BlockTag`, for the HTML tags around it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.record import Check, ClaimEntry, OmittedClaim, Record
from pytest_claims.reports import words
from pytest_claims.reports.fill_values import MarkerValues
from pytest_claims.texts.document import BlockTag, Marker, StyledText, TextBlock, wording_of_part
from pytest_claims.texts.files import is_notebook, is_plain_text
from pytest_claims.texts.source import SourceText
from pytest_claims.texts.spellings import without_markup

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
    """A phrase that a claim cites, with the positions at which it starts and ends."""

    claim: ClaimEntry
    anchor: str  # its HTML id
    start: int
    end: int


class ChangedCitation(NamedTuple):
    """A claim whose phrase is not in the text, or stands in a paragraph that has changed."""

    claim: ClaimEntry
    problem: str


class MarkerState(NamedTuple):
    """Whether the value in a marker is still the record's."""

    state: Literal["current", "stale", "unchecked"]
    remark: str  # what the page says about it


class TextPiece(NamedTuple):
    """A stretch of text that has one style, and is cited by the same claims throughout.

    If one claim cites "a b" and another "b c", the text "a b c" has the pieces "a ", "b" and " c".
    Both phrases cover "b". The second starts with that piece, and the first ends with it.
    """

    text: str
    tags: list[str]  # the HTML tags of its style, such as "em"
    marker_state: MarkerState | None  # if the text is the value in a marker
    phrases: tuple[CitedPhrase, ...] = ()  # those that cover it. The first gives it its colour.
    anchors: tuple[str, ...] = ()  # the HTML ids of the phrases that start with it
    ends_a_phrase: bool = False  # whether it is the last piece of any of its phrases


class MarginClaim(NamedTuple):
    """A claim in the margin, with the checks whose sizes stand under it."""

    claim: ClaimEntry
    checks: list[Check]


class ShownBlock(NamedTuple):
    """One block of the text, with what stands in the margin beside it."""

    parts: list[TextPiece | BlockTag]
    claims: list[MarginClaim]  # those that cite it, the failed ones first
    stale_markers: list[MarkerState]
    place: str | None  # of its first cited phrase, such as "line 3 of cell 2"


class SourceView:
    """All that `source.html` shows of one source text and one record.

    Attributes
    ----------
    name
        The names of the text's files.
    is_plain
        Whether all of them are plain text, whose line breaks the page has to keep.
    has_notebook
        Whether one of them is a notebook, whose markers `fill` does not write.
    keys_in_report
        The record keys of the claims that `report.html` has, and that can be linked to.
    changed_citations
        The citations that don't fit the text as it is today.
    failed_phrases
        The first phrase of each claim that has failed.
    marker_states
        The state of each of the text's markers.
    """

    def __init__(self, record: Record, source: SourceText) -> None:
        """Locate each cited phrase in the text, and compare each marker with the record."""
        self._source = source
        self.name = source.name
        self.is_plain = all(is_plain_text(document.path) for document in source.documents)
        self.has_notebook = any(is_notebook(document.path) for document in source.documents)
        self.keys_in_report = {claim.key for claim in record.claims}

        phrases, self.changed_citations = _locate_citations(record, source)
        self.failed_phrases = _first_of_each_failed_claim(phrases)
        self._phrases_by_block = _phrases_by_block_index(phrases, source)
        self.marker_states = _states_of_markers(source, MarkerValues(record))

    @property
    def stale_count(self) -> int:
        """How many markers hold a value other than the record's."""
        return sum(marker.state == "stale" for marker in self.marker_states.values())

    def blocks(self) -> Iterator[ShownBlock]:
        """Yield each block of the text, ready to be shown."""
        for index, block in enumerate(self._source.blocks):
            phrases = self._phrases_by_block.get(index, [])
            yield ShownBlock(
                parts=self._pieces_and_tags(block, self._source.block_starts[index], phrases),
                claims=_margin_claims(phrases),
                stale_markers=self._stale_markers_in(block),
                place=self._source.describe_place(phrases[0].start) if phrases else None,
            )

    def _pieces_and_tags(
        self, block: TextBlock, start: int, phrases: list[CitedPhrase]
    ) -> list[TextPiece | BlockTag]:
        """Return a block's HTML tags and its text, which is cut wherever a phrase starts or ends.

        `start` is the position at which the block begins, and `phrases` are those that touch it.
        """
        shown: list[TextPiece | BlockTag] = []
        position = start
        for item in block:
            if isinstance(item, BlockTag):
                shown.append(item)
            elif item.style.is_wording:  # ordinary text, which a claim can cite
                shown += _cut_at_phrases(self._as_one_piece(item), position, phrases)
            else:  # struck or generated text, which is shown but can't be cited
                shown.append(self._as_one_piece(item))
            position += len(wording_of_part(item))
        return shown

    def _as_one_piece(self, styled: StyledText) -> TextPiece:
        """Make one piece of a text, with its style and its marker, but with no phrases yet."""
        marker = styled.style.marker
        marker_state = self.marker_states.get(marker) if marker else None
        return TextPiece(styled.text, sorted(styled.style.tags), marker_state)

    def _stale_markers_in(self, block: TextBlock) -> list[MarkerState]:
        """Return the state of each stale marker in a block, once even if it has several styles."""
        stale: dict[Marker, MarkerState] = {}
        for part in block:
            if isinstance(part, StyledText) and part.style.marker:
                marker_state = self.marker_states.get(part.style.marker)
                if marker_state and marker_state.state == "stale":
                    stale[part.style.marker] = marker_state
        return list(stale.values())


# Citations


def _locate_citations(
    record: Record, source: SourceText
) -> tuple[list[CitedPhrase], list[ChangedCitation]]:
    """Return the cited phrases that the text has, and the citations that no longer fit it.

    A phrase whose paragraph has changed is in both lists.
    """
    phrases = []
    changed = []
    for claim in _claims_including_omitted(record):
        for number, citation in enumerate(claim.cites, start=1):
            try:
                span = source.find(citation.phrase)
            except ClaimError as error:
                changed.append(ChangedCitation(claim, str(error)))
                continue
            start, end = span
            phrases.append(CitedPhrase(claim, words.cite_anchor(claim, number), start, end))
            # A citation remembers its paragraph. Cite the phrase afresh, and compare the two.
            todays_citation = source.citation_at(citation.phrase, span)
            if citation.paragraph_differs_from(todays_citation):
                problem = f"The paragraph with {citation.phrase!r} has changed since the run."
                changed.append(ChangedCitation(claim, problem))
    return phrases, changed


def _claims_including_omitted(record: Record) -> list[ClaimEntry]:
    """Return the claims of the run, followed by an entry for each claim that was deselected."""
    omitted = [_as_claim_not_run(claim) for claim in record.run.selection.omitted]
    return [*record.claims, *omitted]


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


def _first_of_each_failed_claim(phrases: list[CitedPhrase]) -> list[CitedPhrase]:
    first_by_claim: dict[str, CitedPhrase] = {}
    for phrase in phrases:
        if phrase.claim.outcome == "failed":
            first_by_claim.setdefault(phrase.claim.key, phrase)
    return list(first_by_claim.values())


def _phrases_by_block_index(
    phrases: list[CitedPhrase], source: SourceText
) -> dict[int, list[CitedPhrase]]:
    """List each phrase under every block that it touches, in the order of the text."""
    phrases_by_block = defaultdict(list)
    for phrase in sorted(phrases, key=lambda phrase: (phrase.start, phrase.end)):
        first_block = source.block_at(phrase.start)
        last_block = source.block_at(phrase.end - 1)
        for index in range(first_block, last_block + 1):
            phrases_by_block[index].append(phrase)
    return phrases_by_block


# The margin


def _margin_claims(phrases: list[CitedPhrase]) -> list[MarginClaim]:
    """Return each claim that cites one of these phrases once, with the failed ones first."""
    claims = {phrase.claim.key: phrase.claim for phrase in phrases}.values()
    failed = [claim for claim in claims if claim.outcome == "failed"]
    others = [claim for claim in claims if claim.outcome != "failed"]
    return [MarginClaim(claim, _checks_with_sizes(claim)) for claim in failed + others]


def _checks_with_sizes(claim: ClaimEntry) -> list[Check]:
    """Return the checks whose sizes the margin shows under a claim, those that did not pass first.

    It leaves out a check that has no estimate, and the measurements of tables and curves.
    """
    checks = [check for check in claim.listed_checks if check.mean is not None]
    passing_verdicts = ("supported", "measured")
    not_passed = [check for check in checks if check.verdict not in passing_verdicts]
    passed = [check for check in checks if check.verdict in passing_verdicts]
    return not_passed + passed


# Markers


def _states_of_markers(source: SourceText, values: MarkerValues) -> dict[Marker, MarkerState]:
    """Return the state of every marker in the source text."""
    states = {}
    for document in source.documents:
        for marker in document.markers:
            states[marker] = _state_of(marker, values)
    return states


def _state_of(marker: Marker, values: MarkerValues) -> MarkerState:
    """Tell whether the value that the text has in a marker is still the one in the record.

    The marker is "current" if the two differ in white space at most, and otherwise "stale". It is
    "unchecked" if the record has no value for it.
    """
    try:
        value_in_record = values.value_of(marker)
    except ClaimError as error:
        return MarkerState("unchecked", f"Not checked: {error}")
    name = marker.name.strip()
    value_in_text = marker.written
    if value_in_record.split() == value_in_text.split():
        return MarkerState("current", f"From the record: {name}")
    is_table = "\n" in value_in_record
    if is_table:  # too long to quote in a remark
        return MarkerState("stale", f"{name} is stale: the record has another table.")
    # The value is written in the markup of the marker's file, such as LaTeX.
    plain_value = without_markup(value_in_record, marker.place.path)
    return MarkerState("stale", f"{name} is stale: the record has {plain_value}.")


# Cutting the text


def _cut_at_phrases(uncut: TextPiece, start: int, phrases: list[CitedPhrase]) -> list[TextPiece]:
    """Cut a piece of text wherever a phrase starts or ends, and note the phrases on each new piece.

    `start` is the position at which `uncut` begins. The new pieces keep its style and its marker.
    """
    end = start + len(uncut.text)
    pieces = []
    for piece_start, piece_end in pairwise(_cut_positions(start, end, phrases)):
        covering = [
            phrase for phrase in phrases if phrase.start <= piece_start and piece_end <= phrase.end
        ]
        piece = uncut._replace(
            text=uncut.text[piece_start - start : piece_end - start],
            phrases=tuple(sorted(covering, key=_rank_for_colour)),
            anchors=tuple(phrase.anchor for phrase in covering if phrase.start == piece_start),
            ends_a_phrase=any(phrase.end == piece_end for phrase in covering),
        )
        pieces.append(piece)
    return pieces


def _cut_positions(start: int, end: int, phrases: list[CitedPhrase]) -> list[int]:
    """Return `start`, `end` and every edge of a phrase between them, in order."""
    cuts = {start, end}
    for phrase in phrases:
        cuts.update(edge for edge in (phrase.start, phrase.end) if start < edge < end)
    return sorted(cuts)


def _rank_for_colour(phrase: CitedPhrase) -> tuple[bool, int, bool]:
    """Return a sort key for phrases on the same words. The first phrase gives the words its colour.

    Words must never look better than they are. So the worst status comes first, and within one
    status an unverified claim comes before a verified one.

    The exception is a claim marked `claim_beyond`, which tests more than the text says. If it ended
    as its author expected, it says little about the words, and comes after all others.
    """
    claim = phrase.claim
    says_little = claim.beyond is not None and claim.is_as_expected
    rank_of_status = _STATUSES_WORST_FIRST.index(claim.status)
    return says_little, rank_of_status, not claim.is_unverified  # False sorts before True
