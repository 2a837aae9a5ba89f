"""The two kinds of summary: a metric of whole columns, and a statistic across tasks.

A summary is an input of a quantity, as an experiment is. `summaries.py` and `Quantity.across` make
them, and `checks/on_rows/` computes them with their errors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import Evaluator, Summary
from pytest_claims.quantities.operations import Evaluated
from pytest_claims.quantities.values import read_numbers, read_single_number

__tracebackhide__ = True

# "iqm" is the interquartile mean: the mean of the middle half of all runs.
Statistic = Literal["mean", "iqm"]
_STATISTIC_NAMES = {"mean": "mean", "iqm": "IQM"}


@dataclass(frozen=True, eq=False)
class Metric(Summary):
    """A function of whole columns, such as F1.

    Its columns are either recorded, and then they are its `parts`, or else plain `arrays`.
    """

    fn: Callable[..., Any]
    text: str
    arrays: tuple[NDArray[Any], ...] = ()
    groups: NDArray[Any] | None = None  # the label of its group, for each row of the arrays
    function_name: str = ""  # given only with arrays

    @property
    def short_text(self) -> str:
        """The text for messages, which leaves out the first numbers of any plain arrays."""
        return f"{self.function_name}(...)" if self.arrays else self.text


@dataclass(frozen=True, eq=False)
class Across(Summary):
    """The mean or the interquartile mean over several tasks, each of which counts alike.

    It has either one part for each of its `tasks`, or else a single recorded part, in which the
    values of `column` say which task each row belongs to.
    """

    statistic: str  # "mean" or "iqm"
    text: str
    tasks: tuple[str, ...] = ()  # their names
    column: str | None = None

    @property
    def is_by_seed(self) -> bool:
        """Whether this is a plain mean of trials on seeds, which can be taken on each seed."""
        if self.statistic != "mean" or self.metrics:
            return False
        for part in self.parts:
            reads_examples = any(experiment.examples is not None for experiment in part.experiments)
            if part.columns or reads_examples:
                return False
        return True

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that score its tasks. The list is empty if the tasks have runs instead."""
        metrics = []
        for part in self.parts:
            metrics += [summary for summary in part.summaries if isinstance(summary, Metric)]
        return metrics


def statistic_name(statistic: object) -> str:
    """Return how reports write a statistic across tasks, and refuse one that is unknown."""
    if not isinstance(statistic, str) or statistic not in _STATISTIC_NAMES:
        raise ClaimError(f'The statistic across tasks is "mean" or "iqm", not {statistic!r}.')
    return _STATISTIC_NAMES[statistic]


def evaluate_summary(summary: Metric | Across, evaluator: Evaluator) -> Evaluated:
    """Return a summary's value: the one that the check has computed, or its mean on one seed."""
    if evaluator.rows is not None:
        return Evaluated(evaluator.result_of(summary))
    # Only a summary that `is_by_seed` is evaluated on one seed.
    tasks = [evaluator.read(part, read_numbers) for part in summary.parts]
    values = [read_single_number(task.value, f"A task of {summary.text}") for task in tasks]
    roundings = [np.max(task.rounding) for task in tasks]
    return Evaluated(np.mean(values), np.mean(roundings))
