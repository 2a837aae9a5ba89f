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
from pytest_claims.quantities.base import Evaluator
from pytest_claims.quantities.inputs import AnyQuantity, Summary
from pytest_claims.quantities.operations import Evaluated
from pytest_claims.quantities.values import read_numbers, read_single_number

__tracebackhide__ = True

# "iqm" is the interquartile mean: the mean of the middle half of all runs.
Statistic = Literal["mean", "iqm"]
_STATISTIC_NAMES = {"mean": "mean", "iqm": "IQM"}


@dataclass(frozen=True, eq=False)
class Metric(Summary):
    """A function of whole columns, such as F1.

    Recorded columns are quantities, and stand in the inherited field `parts`. Plain columns stand
    in `arrays`. One of the two is empty.
    """

    fn: Callable[..., Any]  # takes the columns, and returns the score
    text: str  # the call, which quotes the start of any arrays: "f1([1, 0, ...], [1, 1, ...])"
    arrays: tuple[NDArray[Any], ...] = ()
    groups: NDArray[Any] | None = None  # the label of its group, for each row of the arrays
    function_name: str = ""  # such as "f1", for the `short_text` of a metric of arrays

    @property
    def short_text(self) -> str:
        """The call without the numbers of any arrays, as in "f1(...)". Recorded columns stay."""
        return f"{self.function_name}(...)" if self.arrays else self.text


@dataclass(frozen=True, eq=False)
class Across(Summary):
    """The mean or the interquartile mean over several tasks, each of which counts alike.

    The inherited field `parts` holds quantities, in one of two ways:

    - After `across({"pong": a, "go": b})`, there is one for each name in `tasks`.
    - After `runs["score"].across("game")`, there is a single recorded one, and the values of
      `column` say which task each row belongs to.
    """

    statistic: str  # "mean" or "iqm"
    text: str  # the summary as messages show it
    tasks: tuple[str, ...] = ()  # their names
    column: str | None = None

    @property
    def is_by_seed(self) -> bool:
        """Whether each seed gives one mean across the tasks, so that a check can go seed by seed.

        An IQM can't, since it ranks all runs together. Nor can tasks that are scored by a metric,
        which needs all rows at once.
        """
        if self.statistic != "mean" or self.metrics:
            return False
        return not any(_reads_rows_or_examples(task) for task in self.parts)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that score its tasks. The list is empty if the tasks have runs instead."""
        metrics = []
        for part in self.parts:
            metrics += [summary for summary in part.summaries if isinstance(summary, Metric)]
        return metrics


def _reads_rows_or_examples(task: AnyQuantity) -> bool:
    """Tell whether any of a task's values come from recorded rows or examples, not from seeds."""
    reads_examples = any(experiment.examples is not None for experiment in task.experiments)
    return bool(task.columns) or reads_examples


def statistic_name(statistic: object) -> str:
    """Return how reports write a statistic across tasks, and refuse one that is unknown."""
    if not isinstance(statistic, str) or statistic not in _STATISTIC_NAMES:
        raise ClaimError(f'The statistic across tasks is "mean" or "iqm", not {statistic!r}.')
    return _STATISTIC_NAMES[statistic]


def evaluate_summary(summary: Metric | Across, evaluator: Evaluator) -> Evaluated:
    """Return a summary's value, either on one seed or on all the rows.

    A check goes seed by seed only for an `Across` that `is_by_seed`, whose value is then the mean
    of its tasks. Any other check has computed the value beforehand, and given it to the evaluator.
    """
    if evaluator.is_on_one_seed:
        return _mean_of_tasks(summary, evaluator)
    return Evaluated(evaluator.result_of(summary))


def _mean_of_tasks(summary: Metric | Across, evaluator: Evaluator) -> Evaluated:
    """Return the mean of the tasks' values on the evaluator's seed, with its rounding."""
    evaluated_parts = [evaluator.read(part, read_numbers) for part in summary.parts]
    source = f"A task of {summary.text}"
    values = [
        read_single_number(part.value, source, accepted=evaluator.accepted)
        for part in evaluated_parts
    ]
    roundings = [np.asarray(part.rounding).item() for part in evaluated_parts]
    # If each value may be off by its rounding, their mean may be off by the roundings' mean.
    return Evaluated(np.mean(values), np.mean(roundings))
