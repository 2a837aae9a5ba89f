"""BLEU, chrF and TER from sacrebleu, with each sentence scored once.

Each of these is a function of sums of counts over the sentences. So the counts are taken once, and
leaving out a sentence only changes a sum.

sacrebleu has no public way to get chrF's counts. This module calls the two methods that all its
metrics have had since version 2.0, and that its own significance tests use. It never imports
sacrebleu: the user brings the object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Protocol

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.values import describe


class CorpusMetric(Protocol):
    """Stands for sacrebleu's `BLEU()`, `CHRF()` or `TER()` in a signature."""

    def corpus_score(self, hypotheses: Any, references: Any) -> Any: ...


def is_sacrebleu_metric(given: object) -> bool:
    methods = ("_extract_corpus_statistics", "_compute_score_from_stats")
    return all(hasattr(given, method) for method in methods)


@dataclass(frozen=True)
class SentenceScorer:
    """Splits one of sacrebleu's metrics into counting each sentence and scoring the counts."""

    scorer: Any

    def count(self, columns: Sequence[np.ndarray], text: str) -> np.ndarray:
        """Return a row of counts for each sentence. The columns after the first are references."""
        outputs, *reference_columns = (column.tolist() for column in columns)
        references = [_references_in(cells) for cells in zip(*reference_columns, strict=True)]
        for row, (output, own) in enumerate(zip(outputs, references, strict=True), start=1):
            if not own:
                raise ClaimError(f"Row {row:,} of {text} has no reference. Each needs one.")
            for sentence in (output, *own):
                if not isinstance(sentence, str):
                    raise ClaimError(
                        f"Row {row:,} of {text} has {describe(sentence)} in place of a sentence. "
                        "Give each sentence as one string, and not as tokens."
                    )
        # sacrebleu takes a list of all first references, one of all second ones, and so on.
        by_position = list(zip_longest(*references))
        return np.array(self.scorer._extract_corpus_statistics(outputs, by_position))

    def __call__(self, counts: np.ndarray) -> Any:
        # A running sum adds in sacrebleu's order, so that TER's fractions round as they do there.
        totals = counts.cumsum(axis=0)[-1]
        return self.scorer._compute_score_from_stats(totals.tolist())


def _references_in(cells: Sequence[Any]) -> list[Any]:
    """List the references of one row. A cell holds one, a list of them, or None."""
    references: list[Any] = []
    for cell in cells:
        if isinstance(cell, list | tuple | np.ndarray):
            references.extend(cell)
        else:
            references.append(cell)
    return [reference for reference in references if reference is not None]
