"""`metric` and `across`: quantities that are one number for many rows or tasks."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.frames.frame import Column, Frame
from pytest_claims.quantities.quantity import Evaluated, Evaluator, Quantity, Summary, functions_of
from pytest_claims.quantities.recorded import recorded
from pytest_claims.quantities.sentence_scores import (
    CorpusMetric,
    SentenceScorer,
    is_sacrebleu_metric,
)
from pytest_claims.quantities.values import describe, distinct_names, numbers, single
from pytest_claims.trials.experiments.experiment import name_of

STATISTICS = {"mean": "mean", "iqm": "IQM"}


@dataclass(frozen=True, eq=False)
class Metric(Summary):
    """Its columns are either its `parts`, which are recorded, or plain `arrays`."""

    fn: Callable[..., Any]
    text: str
    arrays: tuple[np.ndarray, ...] = ()
    groups: np.ndarray | None = None  # a label for each row of the arrays


@dataclass(frozen=True, eq=False)
class Across(Summary):
    """It has a part for each of `tasks`, or else one recorded part whose `column` names them."""

    statistic: str
    text: str
    tasks: tuple[str, ...] = ()
    column: str | None = None

    @property
    def is_by_seed(self) -> bool:
        experiments = [e for part in self.parts for e in part.experiments]
        is_over_seeds = not any(part.columns for part in self.parts) and all(
            e.examples is None for e in experiments
        )
        return self.statistic == "mean" and is_over_seeds and not self.metrics

    @property
    def metrics(self) -> list[Metric]:
        """Those that its tasks are scored by, in place of runs."""
        return [each for part in self.parts for each in part.summaries if isinstance(each, Metric)]


def metric(
    fn: Callable[..., Any] | CorpusMetric, /, *columns: Any, group: Any = None, **keywords: Any
) -> Quantity:
    """Make a quantity of a score that belongs to a whole test set, such as F1, AUC or BLEU.

    A check finds the score's error by leaving out each row, or each group of rows, in turn.

    Parameters
    ----------
    fn : callable, or a metric of sacrebleu
        Is called as ``fn(*columns, **keywords)``, with numbers as arrays and text as lists. It
        returns a number, or an object with a ``score`` or a ``statistic``. sacrebleu's ``BLEU()``,
        ``CHRF()`` and ``TER()`` take the outputs and then one or more columns of references, and
        score each sentence only once.
    *columns : recorded columns, or arrays or lists
        Each has a value for every row of the test set.
    group : array or list, optional
        Labels the rows of plain columns that depend on each other, such as those of one patient.
        For recorded columns, give ``group=`` to `recorded`.
    **keywords
        Are passed on to `fn`.

    Returns
    -------
    Quantity
        One number, which can be compared or combined with other metrics and with plain numbers.

    Raises
    ------
    ClaimError
        If the columns differ in length, or mix recorded columns with plain ones. The check raises
        it if there are under 20 rows, or if the score depends on too few of them.

    Examples
    --------
    >>> from sklearn.metrics import f1_score
    >>> truth, guess = [1, 1, 0, 0, 0] * 40, [1, 0, 0, 0, 0] * 40
    >>> def test_f1(claim):
    ...     claim.greater(metric(f1_score, truth, guess), 0.4)
    """
    if is_sacrebleu_metric(fn):
        called = written = _name_of_sacrebleu_metric(fn, columns, keywords)
        fn = SentenceScorer(fn)
    elif callable(fn) and columns:
        called = name_of(fn).replace("<lambda>", "metric")
        fn = partial(fn, **keywords) if keywords else fn
        written = name_of(fn)
    else:
        raise ClaimError(
            "metric takes a function and its columns, as in metric(f1_score, y, ours), or one of "
            "sacrebleu's metrics, as in metric(BLEU(), outputs, references)."
        )
    parts = tuple(column for column in columns if isinstance(column, Quantity))
    if not parts:
        arrays = tuple(map(_as_column, columns))
        labels = None if group is None else _as_column(group)
        text = f"{called}({', '.join(reprlib.repr(each[:7].tolist()) for each in arrays)})"
        if len(set(lengths := [len(each) for each in (*arrays, labels) if each is not None])) > 1:
            raise ClaimError(
                f"The columns of {called} have different lengths: {', '.join(map(str, lengths))}."
            )
        return _quantity(Metric((), fn, text, arrays, labels), text)
    if len(parts) < len(columns) or any(
        p.experiments or p.summaries or not p.columns for p in parts
    ):
        raise ClaimError(
            "metric takes either columns of recorded runs or plain arrays, whose rows it can then "
            "match. For a metric on each seed, compute it inside the experiment."
        )
    if group is not None:
        raise ClaimError("For recorded columns, give group= to recorded.")
    text = f"{written}({', '.join(map(str, parts))})"
    quantity = _quantity(Metric(parts, fn, text), text)
    quantity.name = f"{called}({', '.join(part.name or str(part) for part in parts)})"
    return quantity


def _name_of_sacrebleu_metric(
    scorer: object, columns: Sequence[Any], keywords: Mapping[str, Any]
) -> str:
    """Return the name of its class, or raise if `metric` was not given what such a metric needs."""
    name = scorer.__name__ if isinstance(scorer, type) else type(scorer).__name__
    # sacrebleu itself takes `[references]`, which here would be a column of one row.
    is_wrapped = any(isinstance(column, list) and len(column) == 1 for column in columns[1:])
    if isinstance(scorer, type) or keywords or len(columns) < 2 or is_wrapped:
        raise ClaimError(
            f"Write metric({name}(), outputs, references), with any options inside {name}(...), "
            "and a further column for each further reference."
        )
    return name


def _as_column(values: Any) -> np.ndarray:
    """Anything but numbers, such as sentences or lists of references, is kept as it is."""
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
        raise ClaimError(f"A column of metric must be an array or a list, not {describe(values)}.")
    is_listed = isinstance(values, list | tuple)
    if is_listed and not all(isinstance(v, int | float | np.number | np.bool_) for v in values):
        return np.fromiter(values, object, len(values))
    return np.array(values)


def across(tasks: Mapping[Any, Any], statistic: str = "mean") -> Quantity:
    """The "mean" or the interquartile mean, "iqm", of `{task: runs}`. Each task counts alike.

    The runs are a quantity, or a list of numbers. For the mean, each task may be a metric.
    """
    if not isinstance(tasks, Mapping) or not tasks:
        raise ClaimError(
            f'across takes a dict, as in {{"digits": a, "wine": b}}, not {describe(tasks)}.'
        )
    names = tuple(distinct_names(list(tasks), "tasks"))
    parts = tuple(map(_runs_of, names, tasks.values()))
    is_scored = [bool(part.summaries) for part in parts]
    if any(is_scored) and not (all(is_scored) and statistic == "mean"):
        raise ClaimError(
            'Metrics go across tasks only by their "mean", and with one for each task.'
        )
    more = f", and {len(parts) - 1} more" * (len(parts) > 1)
    text = f"{statistic_name(statistic)} across ({names[0]}: {parts[0]}{more})"
    quantity = _quantity(Across(parts, statistic, text, names), text)
    if len(own := {part.name for part in parts}) == 1 and (name := own.pop()):
        quantity.name = f"{name}, {statistic_name(statistic)}"
    quantity.unit = units.shared([part.unit for part in parts])
    return quantity


def _runs_of(task: str, runs: Any) -> Quantity:
    if isinstance(runs, Iterable) and not isinstance(runs, Quantity | str | Mapping):
        runs = recorded(runs)
    if not isinstance(runs, Quantity) or not runs.inputs:
        raise ClaimError(
            f"The task {task!r} has {describe(runs)}, where across needs its runs: a quantity or a "
            "list. A single run says nothing of how much runs vary."
        )
    kinds = {type(each) for each in runs.inputs}
    if len(kinds) > 1 or Across in kinds:
        raise ClaimError(
            f"The task {task!r} must be trials, recorded runs or a metric, and only one of these."
        )
    return runs


def across_column(runs: Quantity, column: str, statistic: str) -> Quantity:
    if not isinstance(column, str) or not runs.columns or runs.experiments or runs.summaries:
        raise ClaimError(
            'q.across takes the name of a column of recorded runs, as in .across("task"). For '
            "trials, write across({task: quantity})."
        )

    @cache
    def within_tasks(frame: Frame) -> Frame:
        """A seed or an id then has to tell runs apart only within a task."""
        others = tuple(name for name in frame.by if name != column)
        by = (column, *others) if others or frame.average else ()
        return replace(frame, by=by, task=(column,))

    def change(read: Column) -> Column:
        return replace(read, frame=within_tasks(read.frame))

    text = f"{runs}.across({column!r}, {statistic!r})"
    quantity = _quantity(Across((runs.reading(change, ""),), statistic, text, column=column), text)
    quantity.name, quantity.unit = f"{runs.name or runs}, {statistic_name(statistic)}", runs.unit
    return quantity


def statistic_name(statistic: object) -> str:
    if not isinstance(statistic, str) or statistic not in STATISTICS:
        raise ClaimError(f'The statistic across tasks is "mean" or "iqm", not {statistic!r}.')
    return STATISTICS[statistic]


def _quantity(summary: Summary, text: str) -> Quantity:
    def evaluate(evaluator: Evaluator) -> Evaluated:
        __tracebackhide__ = True
        if evaluator.rows is not None:
            return Evaluated(evaluator.result_of(summary))
        # On one seed, of a summary that `is_by_seed`.
        read = [evaluator.read(part, numbers) for part in summary.parts]
        values = [single(each.value, f"A task of {text}", numbers) for each in read]
        return Evaluated(np.mean(values), np.mean([np.max(each.rounding) for each in read]))

    return Quantity(text, (summary,), evaluate, functions_of(summary.parts))
