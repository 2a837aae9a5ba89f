"""Looking up a claim's cited phrases in the source text, before any of its trials run."""

from collections.abc import Iterable

from pytest_claims.errors import ClaimError
from pytest_claims.record import Citation
from pytest_claims.texts.source import SourceText


def look_up_citations(phrases: Iterable[object], source: SourceText | None) -> list[Citation]:
    """Return a citation for each distinct phrase, with a digest of the paragraph that holds it.

    The digest lets a later run notice that the paragraph has been edited. A run without a source
    text gets no digests. A ClaimError names every phrase that the text does not have exactly once.
    """
    citations: dict[str, Citation] = {}
    problems = []
    for phrase in phrases:
        if not isinstance(phrase, str) or not phrase.strip():
            raise ClaimError(
                f'cites takes one or more phrases, as in cites("over 3 points"), not {phrase!r}.'
            )
        try:
            digest = source.paragraph_digest(source.find(phrase)) if source else None
        except ClaimError as error:
            problems.append(str(error))
        else:
            citations[phrase] = Citation(phrase, digest)
    if problems:
        raise ClaimError("\n".join(problems))
    return list(citations.values())
