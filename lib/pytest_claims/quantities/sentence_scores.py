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
from numpy.typing import NDArray

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.values import describe


class CorpusMetric(Protocol):
    """Stands for sacrebleu's `BLEU()`, `CHRF()` or `TER()` in a signature."""

    def corpus_score(self, hypotheses: Any, references: Any) -> Any:
        """Score the outputs for a whole test set against their references."""


def is_sacrebleu_metric(metric: object) -> bool:
    """Tell whether this object or class has the two methods of sacrebleu that are used here."""
    methods = ("_extract_corpus_statistics", "_compute_score_from_stats")
    return all(hasattr(metric, method) for method in methods)


@dataclass(frozen=True)
class SentenceScorer:
    """Splits one of sacrebleu's metrics into counting each sentence and scoring the counts."""

    scorer: Any  # such as BLEU()

    def count(self, columns: Sequence[NDArray[Any]], metric_name: str) -> NDArray[Any]:
        """Return a matrix with a row of counts for each output, such as its matching n-grams.

        `columns[0]` holds the model's output sentences, and each further column holds reference
        sentences for them. Refuse a row that lacks a reference or holds anything but strings.
        """
        outputs = columns[0].tolist()
        references_by_row = _references_by_row(columns[1:])
        rows = zip(outputs, references_by_row, strict=True)
        for number, (output, references) in enumerate(rows, start=1):
            _refuse_unless_sentences(output, references, f"Row {number:,} of {metric_name}")
        # sacrebleu takes a list of all first references, one of all second ones, and so on. A row
        # with fewer references than others is padded with None.
        references_by_position = list(zip_longest(*references_by_row))
        return np.array(self.scorer._extract_corpus_statistics(outputs, references_by_position))

    def __call__(self, counts: NDArray[Any]) -> Any:
        """Return sacrebleu's score for the sentences that have these rows of counts."""
        # `counts.sum(axis=0)` may add the rows in another order than sacrebleu does, and TER's
        # fractional counts would then round differently. `cumsum` adds them from first to last.
        running_totals = counts.cumsum(axis=0)
        totals = running_totals[-1]
        return self.scorer._compute_score_from_stats(totals.tolist())


def _refuse_unless_sentences(output: object, references: Sequence[object], row_name: str) -> None:
    """Refuse a row that has no reference, or in which a sentence is not one string."""
    if not references:
        raise ClaimError(f"{row_name} has no reference. Each needs one.")
    for sentence in (output, *references):
        if not isinstance(sentence, str):
            raise ClaimError(
                f"{row_name} has {describe(sentence)} in place of a sentence. "
                "Give each sentence as one string, and not as tokens."
            )


def _references_by_row(reference_columns: Sequence[NDArray[Any]]) -> list[list[Any]]:
    """Return a list of references for each row, gathered from all these columns."""
    columns = [column.tolist() for column in reference_columns]
    return [_references_in(cells) for cells in zip(*columns, strict=True)]


def _references_in(cells: Sequence[Any]) -> list[Any]:
    """List the references of one row. A cell holds one, a list of them, or None."""
    references: list[Any] = []
    for cell in cells:
        if isinstance(cell, list | tuple | np.ndarray):
            references.extend(cell)
        else:
            references.append(cell)
    return [reference for reference in references if reference is not None]
