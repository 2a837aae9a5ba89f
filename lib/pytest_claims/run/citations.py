"""Looking up a claim's cited phrases in the source text, before any of its trials run."""

from collections.abc import Iterable

from pytest_claims.errors import ClaimError
from pytest_claims.record import Citation
from pytest_claims.texts.source import SourceText


def look_up_citations(phrases: Iterable[object], source: SourceText | None) -> list[Citation]:
    """Return a citation for each distinct phrase, with a digest of the paragraph that holds it.

    A phrase that is blank or no string raises a ClaimError at once. Phrases that the text does not
    have exactly once are gathered, so that one ClaimError can name them all.
    """
    citations: dict[str, Citation] = {}
    problems = []
    for phrase in phrases:
        if not isinstance(phrase, str) or not phrase.strip():
            raise ClaimError(
                f'cites takes one or more phrases, as in cites("over 3 points"), not {phrase!r}.'
            )
        try:
            citations[phrase] = _citation_of(phrase, source)
        except ClaimError as error:
            problems.append(str(error))
    if problems:
        raise ClaimError("\n".join(problems))
    return list(citations.values())


def _citation_of(phrase: str, source: SourceText | None) -> Citation:
    """Find one phrase in the source text. A run without a source text gets no digest."""
    if source is None:
        return Citation(phrase)
    return source.citation_at(phrase, source.find(phrase))
