"""`metric` and `across`: the functions that make one number of many rows or tasks.

They check their arguments and note them in a `Metric` or an `Across`. A check on such a quantity
is decided in `checks/on_rows/`, unless it is a plain mean of trials, which is taken on each seed.
"""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import reads_only_columns
from pytest_claims.quantities.inputs import with_candidates_unpacked
from pytest_claims.quantities.quantity import Quantity, QuantityLike, quantity_of_summary
from pytest_claims.quantities.recorded import recorded
from pytest_claims.quantities.sentence_scores import (
    CorpusMetric,
    SentenceScorer,
    is_sacrebleu_metric,
)
from pytest_claims.quantities.summary_kinds import Across, Metric, Statistic, statistic_name
from pytest_claims.quantities.values import describe, distinct_names
from pytest_claims.trials.experiments.call_text import name_of

__tracebackhide__ = True

_ITEMS_THAT_REPRLIB_SHOWS = 6  # of a list. It writes "..." if there are more.


def metric(
    fn: Callable[..., object] | CorpusMetric,
    /,
    *columns: object,
    group: object = None,
    **keywords: object,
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
    >>> from pytest_claims import Session, metric
    >>> def f1(truth, guess):  # or scikit-learn's f1_score
    ...     return 2 * (truth * guess).sum() / (truth.sum() + guess.sum())
    >>> truth = [1, 1, 0, 0, 0] * 40
    >>> guess = [1, 0, 0, 0, 0] * 40
    >>> with Session() as session:
    ...     check = session.claim("F1 is above 0.4.").greater(metric(f1, truth, guess), 0.4)
    >>> check.verdict, round(check.means[0], 2)
    ('supported', 0.67)
    """
    scorer = _score_function(fn, columns, keywords)
    if any(isinstance(column, Quantity) for column in columns):
        return _metric_of_recorded_columns(scorer, columns, group)
    return _metric_of_arrays(scorer, columns, group)


class _ScoreFunction(NamedTuple):
    """The function that computes a metric from its columns, with the names to show for it."""

    function: Callable[..., object]
    name: str  # for reports, such as "f1_score"
    name_with_keywords: str  # for a quantity's code, which also shows options such as `average=`


def _score_function(
    fn: Callable[..., object] | CorpusMetric,
    columns: Sequence[object],
    keywords: Mapping[str, object],
) -> _ScoreFunction:
    """Turn the `fn` of `metric` into a function that takes only the columns, and name it.

    `fn` is a metric of sacrebleu, or a plain function that is to get the `keywords` too. Refuse
    anything else. `columns` is needed only to refuse a call that lacks some.
    """
    if is_sacrebleu_metric(fn):
        name = _class_name(fn)
        _refuse_misused_sacrebleu(fn, name, columns, keywords)
        return _ScoreFunction(SentenceScorer(fn), name, name_with_keywords=name)
    if callable(fn) and columns:
        name = name_of(fn).replace("<lambda>", "metric")  # a lambda has no name for reports
        function = partial(fn, **keywords) if keywords else fn
        return _ScoreFunction(function, name, name_with_keywords=name_of(function))
    raise ClaimError(
        "The function metric takes a function and its columns, as in metric(f1_score, y, "
        "ours), or one of sacrebleu's metrics, as in metric(BLEU(), outputs, references)."
    )


def _class_name(scorer: object) -> str:
    """Return "BLEU" for the object `BLEU()`, and also for the class, if a user forgets the ()."""
    return scorer.__name__ if isinstance(scorer, type) else type(scorer).__name__


def _metric_of_recorded_columns(
    scorer: _ScoreFunction, columns: Sequence[object], group: object
) -> Quantity:
    """Make the quantity of a metric whose columns are recorded, and refuse a `group=` for it."""
    parts = _as_recorded_columns(columns)
    if group is not None:
        raise ClaimError("For recorded columns, give group= to recorded.")
    # The code has each column in full, as in "f1(recorded('test.csv')['truth'], ...)".
    code = f"{scorer.name_with_keywords}({', '.join(map(str, parts))})"
    quantity = quantity_of_summary(Metric(parts, scorer.function, code))

    # The name for reports is shorter, as in "f1(truth, guess)".
    column_names = [part.name or str(part) for part in parts]
    quantity.name = f"{scorer.name}({', '.join(column_names)})"
    return quantity


def _refuse_misused_sacrebleu(
    scorer: object, name: str, columns: Sequence[object], keywords: Mapping[str, object]
) -> None:
    """Refuse a call that is not of the form `metric(BLEU(), outputs, references, ...)`."""
    is_class = isinstance(scorer, type)
    references = columns[1:]
    # Users of sacrebleu are used to writing `[references]`. Here that would be a column of one row.
    has_extra_brackets = any(isinstance(column, list) and len(column) == 1 for column in references)
    if is_class or keywords or not references or has_extra_brackets:
        raise ClaimError(
            f"Write metric({name}(), outputs, references), with any options inside {name}(...), "
            "and a further column for each further reference."
        )


def _metric_of_arrays(scorer: _ScoreFunction, columns: Sequence[object], group: object) -> Quantity:
    """Make the quantity of a metric whose columns are plain arrays or lists, all of one length."""
    arrays = tuple(_as_array(column) for column in columns)
    group_labels = None if group is None else _as_array(group)
    _refuse_different_lengths(scorer.name, arrays, group_labels)
    previews = [_preview(array) for array in arrays]
    summary = Metric(
        parts=(),  # only recorded columns are parts
        fn=scorer.function,
        text=f"{scorer.name}({', '.join(previews)})",
        arrays=arrays,
        groups=group_labels,
        function_name=scorer.name,
    )
    return quantity_of_summary(summary)


def _preview(array: NDArray[Any]) -> str:
    """Write the start of an array, as in "[1, 1, 0, 0, 0, 1, ...]"."""
    start = array[: _ITEMS_THAT_REPRLIB_SHOWS + 1]  # one item more brings about the "..."
    return reprlib.repr(start.tolist())


def _refuse_different_lengths(
    metric_name: str, arrays: Sequence[NDArray[Any]], group_labels: NDArray[Any] | None
) -> None:
    """Refuse a metric unless its columns, and any labels of groups, are all equally long."""
    lengths = [len(array) for array in arrays]
    if group_labels is not None:
        lengths.append(len(group_labels))
    if len(set(lengths)) > 1:
        listed = ", ".join(map(str, lengths))
        raise ClaimError(
            f"The columns of {metric_name} have different lengths: {listed}. Each "
            "needs one value for every row."
        )


def _as_array(column: Any) -> NDArray[Any]:
    """Copy a plain column into an array. Items such as sentences or lists are kept as objects."""
    if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
        raise ClaimError(f"A column of metric must be an array or a list, not {describe(column)}.")
    if isinstance(column, list | tuple) and not _has_only_numbers(column):
        # np.array would turn [[1, 2], [3, 4]] into a matrix, and ["a", 1] into two strings.
        return np.fromiter(column, dtype=object, count=len(column))
    return np.array(column)


def _has_only_numbers(items: Iterable[object]) -> bool:
    """Tell whether every item is an int, a float or a bool, of Python or of numpy."""
    return all(isinstance(item, int | float | np.number | np.bool_) for item in items)


def _as_recorded_columns(columns: Sequence[object]) -> tuple[Quantity, ...]:
    """Return a metric's columns, and refuse any that is not computed from recorded rows alone."""
    parts = []
    for column in columns:
        if not isinstance(column, Quantity) or not reads_only_columns(column):
            raise ClaimError(
                "The function metric takes either columns of recorded runs or plain arrays, whose "
                "rows it can then match. For a metric on each seed, compute it inside the "
                "experiment."
            )
        parts.append(column)
    return tuple(parts)


def across(
    tasks: Mapping[Any, QuantityLike | Iterable[float]], statistic: Statistic = "mean"
) -> Quantity:
    """Summarise several tasks, such as data sets or games, in one number. Each counts alike.

    Parameters
    ----------
    tasks : dict
        The runs of each task, by its name: a quantity of trials or of recorded runs, or a list of
        numbers. For the mean, every task may instead have a `metric`.
    statistic : {"mean", "iqm"}, default="mean"
        The mean over the tasks, or the interquartile mean, which ignores the lowest and the highest
        quarter of all runs.

    Returns
    -------
    Quantity
        One number, with the unit that the tasks share. Its error comes from the runs within each
        task, so a verdict speaks of these tasks and of no others.

    Raises
    ------
    ClaimError
        If there are no tasks, a task has a single number in place of its runs, or a task mixes
        trials, recorded runs and metrics.

    See Also
    --------
    Quantity.across : For recorded runs whose tasks are named by a column.

    Examples
    --------
    >>> from pytest_claims import Session, across
    >>> ours = across({"digits": [0.95, 0.96, 0.97, 0.96], "wine": [0.80, 0.81, 0.82, 0.81]})
    >>> base = across({"digits": [0.85, 0.86, 0.87, 0.86], "wine": [0.70, 0.71, 0.72, 0.71]})
    >>> with Session() as session:
    ...     check = session.claim("Ours is better over both data sets.").greater(ours, base)
    >>> check.verdict, round(check.estimate, 2)
    ('supported', 0.1)
    """
    if not isinstance(tasks, Mapping) or not tasks:
        raise ClaimError(
            'The function across takes a dict, as in {"digits": a, "wine": b}, not '
            f"{describe(tasks)}."
        )
    task_names = tuple(distinct_names(list(tasks), "tasks"))
    named_runs = zip(task_names, tasks.values(), strict=True)
    task_quantities = tuple(_quantity_of_task(name, runs) for name, runs in named_runs)
    _refuse_misplaced_metrics(task_quantities, statistic)
    shown_statistic = statistic_name(statistic)  # "mean" or "IQM". This refuses any other.

    text = f"{shown_statistic} across ({_first_task_and_count(task_names, task_quantities)})"
    quantity = quantity_of_summary(Across(task_quantities, statistic, text, task_names))
    shared_name = _shared_name(task_quantities)
    if shared_name:
        quantity.name = f"{shared_name}, {shown_statistic}"  # such as "accuracy, IQM"
    quantity.unit = units.common_unit([task.unit for task in task_quantities])
    return quantity


def _refuse_misplaced_metrics(tasks: Sequence[Quantity], statistic: Statistic) -> None:
    """Refuse a metric among the tasks, unless all have one and the statistic is the mean."""
    tasks_with_metric = [task for task in tasks if _has_metric(task)]
    if not tasks_with_metric:
        return
    if len(tasks_with_metric) < len(tasks) or statistic != "mean":
        raise ClaimError(
            'Metrics go across tasks only by their "mean", and with one for each task.'
        )


def _has_metric(task: Quantity) -> bool:
    """Tell whether a task is computed from a metric, such as F1."""
    return any(isinstance(summary, Metric) for summary in task.summaries)


def _first_task_and_count(task_names: Sequence[str], parts: Sequence[Quantity]) -> str:
    """Write the first task and count the others, as in "digits: train(), and 2 more"."""
    text = f"{task_names[0]}: {parts[0]}"
    if len(parts) > 1:
        text += f", and {len(parts) - 1} more"
    return text


def _shared_name(parts: Sequence[Quantity]) -> str | None:
    """Return the name that all these quantities have in reports, or None if they share none."""
    first_name = parts[0].name
    if first_name and all(part.name == first_name for part in parts):
        return first_name
    return None


def _quantity_of_task(task: str, runs: object) -> Quantity:
    """Return one task's runs, which are a quantity or a list of numbers, as a quantity.

    Refuse anything else, such as a single number. Also refuse a quantity that mixes trials,
    recorded runs and metrics, or that is itself a summary across tasks.
    """
    if isinstance(runs, Iterable) and not isinstance(runs, Quantity | str | Mapping):
        runs = recorded(runs)  # a list or an array of numbers becomes a quantity
    if not isinstance(runs, Quantity) or not runs.inputs:
        raise ClaimError(
            f"The task {task!r} has {describe(runs)}, where across needs its runs: a quantity or a "
            "list. A single run says nothing of how much runs vary."
        )
    input_classes = _classes_of_inputs(runs)
    is_mixed = len(input_classes) > 1
    is_itself_across_tasks = Across in input_classes
    if is_mixed or is_itself_across_tasks:
        raise ClaimError(
            f"The task {task!r} must be trials, recorded runs or a metric, and only one of these."
        )
    return runs


def _classes_of_inputs(quantity: Quantity) -> set[type]:
    """Return which of `Experiment`, `ColumnQuery`, `Metric` and `Across` a quantity reads.

    A `best_of` is no kind of its own: it counts as whatever its candidates read.
    """
    return {type(source) for source in with_candidates_unpacked(quantity.inputs)}
