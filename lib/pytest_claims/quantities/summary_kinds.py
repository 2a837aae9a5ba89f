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
    """A function of whole columns, such as F1, together with the columns to call it on.

    The columns are in one of two fields, and the other field is empty:

    - After `metric(f1, runs["truth"], runs["guess"])`, they are quantities, in the inherited field
      `parts`.
    - After `metric(f1, [1, 0, 1], [1, 1, 1])`, they are plain arrays, in `arrays`.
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

    The tasks' runs are in the inherited field `parts`, in one of two ways:

    - After `across({"pong": a, "go": b})`, `parts` is (a, b): one quantity for each task.
    - After `runs["score"].across("game")`, `parts` holds only `runs["score"]`, and the column
      "game" says which task each row belongs to.
    """

    statistic: str  # "mean" or "iqm"
    text: str  # the summary as messages show it
    tasks: tuple[str, ...] = ()  # such as ("pong", "go"), or empty if there is a `column`
    column: str | None = None  # such as "game", or None if there are `tasks`

    @property
    def is_by_seed(self) -> bool:
        """Whether each seed gives one mean across the tasks, so that a check can go seed by seed.

        That is so for `across({"pong": trial(pong), "go": trial(go)})`.
        """
        if self.statistic != "mean":  # an IQM ranks the runs of all seeds together
            return False
        if self.metrics:  # a metric needs all rows at once
            return False
        # A task on recorded rows or on examples has a value for each of those, not for each seed.
        return not any(_reads_rows_or_examples(task) for task in self.parts)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics in all tasks, as in `across({"news": metric(f1, ...), "chat": ...})`.

        The list is empty if the tasks are trials or recorded runs.
        """
        metrics = []
        for task in self.parts:
            metrics += [summary for summary in task.summaries if isinstance(summary, Metric)]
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
    """Return a summary's value, either on one seed or on all the rows."""
    if evaluator.is_on_one_seed:
        # The summary is a mean across tasks, since no other kind is ever checked seed by seed.
        return _mean_of_tasks(summary, evaluator)
    # A check on rows computes each summary itself, and hands the value to the evaluator.
    value_from_check = evaluator.result_of(summary)
    return Evaluated(value_from_check)


def _mean_of_tasks(summary: Metric | Across, evaluator: Evaluator) -> Evaluated:
    """Return the mean of the tasks' values on the evaluator's seed, with its rounding."""
    evaluated_tasks = [evaluator.read(task, read_numbers) for task in summary.parts]
    # A task may have given a whole array, which `read_single_number` refuses.
    name_in_errors = f"A task of {summary.text}"
    values = [
        read_single_number(task.value, name_in_errors, accepted=evaluator.accepted)
        for task in evaluated_tasks
    ]
    # A rounding is a number, or an array of one number.
    roundings = [np.asarray(task.rounding).item() for task in evaluated_tasks]
    # If each value may be off by its rounding, their mean may be off by the roundings' mean.
    return Evaluated(np.mean(values), np.mean(roundings))
