"""Looking a claim's phrases up in the source text, before any of its trials run."""

from collections.abc import Iterable

from pytest_claims.errors import ClaimError
from pytest_claims.record import Citation
from pytest_claims.texts.source import SourceText


def located(phrases: Iterable[object], source: SourceText | None) -> list[Citation]:
    """Raises ClaimError, naming every phrase that the source does not have exactly once."""
    found, problems = [], []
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
            found.append(Citation(phrase, digest))
    if problems:
        raise ClaimError("\n".join(problems))
    return list({citation.phrase: citation for citation in found}.values())
