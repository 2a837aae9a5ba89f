"""`Quantity`, the lazy value that a user builds and gives to a verb, with its named methods.

Its operators are in `operators.py`, and its support for numpy is in `numpy_calls.py`. `base.py`
says what a quantity consists of and how it is evaluated.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.frames.query import ColumnQuery, FrameQuery
from pytest_claims.quantities.base import (
    functions_of,
    reads_only_columns,
)
from pytest_claims.quantities.filling import filled
from pytest_claims.quantities.inputs import inputs_of
from pytest_claims.quantities.numpy_calls import QuantityInNumpy
from pytest_claims.quantities.operations import Evaluated, Operation
from pytest_claims.quantities.raw_values import evaluate_and_call, evaluate_and_pick
from pytest_claims.quantities.substitution import with_inputs_changed, with_rows_changed
from pytest_claims.quantities.summary_kinds import (
    Across,
    Metric,
    Statistic,
    evaluate_summary,
    statistic_name,
)
from pytest_claims.quantities.values import describe, on_one_line
from pytest_claims.trials.experiments.call_text import name_of
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.revisions.arguments import validated_same_names

__tracebackhide__ = True


class Quantity(QuantityInNumpy):
    """A lazy value, with one number for each seed, example or recorded row.

    Functions such as `trial` and `recorded` make quantities; the class is not called directly.
    Nothing runs until a verb of `Claim` reads one. Until then, each of these gives a new quantity,
    which is computed seed by seed:

    - picking a part of the result, as in ``q["accuracy"]`` or ``q[-1]``;
    - arithmetic: ``+ - * / ** // % @``, ``-q``, ``abs(q)`` and ``round(q, 2)``;
    - comparisons, which give conditions: ``< <= > >= == !=``, joined by ``& | ^ ~``;
    - numpy's functions, as in ``np.sqrt(q)``, and any other function through `map`.

    Numbers that differ only by rounding tie. NaN is an error until `fillna` gives it a value.
    Infinity is an error outside a condition. In a condition, it lies beyond every number and ties
    with itself. A quantity is neither true nor false, so ``if a > b`` raises TypeError.

    Attributes
    ----------
    name : str or None
        What reports call it. Set it with `named`.
    unit : str or None
        The unit in which reports show it. Set it with `named`.

    Notes
    -----
    A function of numpy is applied to each seed's value, and never across seeds.

    - Functions such as ``np.exp``, ``np.maximum`` and ``np.where`` work number by number. They take
      trials, recorded columns and metrics, except that a metric can't be rounded.
    - Functions such as ``np.mean``, ``np.max`` and ``np.linalg.norm`` work on the array that each
      seed gives. If a seed gives a single number, they are an error. To work across seeds, take the
      `values` that `Claim.measure` returns. For a recorded column, use `metric`.
    - A list joins several quantities on each seed, as in ``np.mean([a, b, c])`` or
      ``np.median(np.stack([a, b, c]))``.
    - ``np.minimum``, ``np.maximum`` and ``np.clip`` accept infinity, so they can cap a run that has
      diverged.
    - ``np.where``, ``np.isnan``, ``np.isfinite``, ``np.nan_to_num`` and functions such as
      ``np.nanmean`` accept NaN too.

    The functions of ``math`` need `map`, as in ``q.map(math.erf)``.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import Session, trial
    >>> def train(seed):
    ...     noise = random.Random(seed)
    ...     return {"train": noise.gauss(0.99, 0.001), "test": noise.gauss(0.90, 0.01)}
    >>> run = trial(train)
    >>> gap = run["train"] - run["test"]
    >>> gap
    (train()['train'] - train()['test'])
    >>> with Session() as session:
    ...     session.claim("The model overfits.").usually(gap > 0.05, share=0.5).verdict
    'supported'
    """

    def __getitem__(self, key: object) -> "Quantity":
        """Pick a part of each seed's result, as in ``run["accuracy"]`` or ``losses[-1]``.

        Parameters
        ----------
        key : object
            A key of a dict, a field of a dataclass, a label of a Series, or an index or a slice.

        Returns
        -------
        Quantity
            That part, with the same unit. The key is added to any name.

        Raises
        ------
        ClaimError
            If the quantity is a recorded column or a summary. The check raises it if a result has
            no such part.

        Examples
        --------
        >>> from pytest_claims import Session, trial
        >>> def train(seed):
        ...     return {"losses": [9, 5, seed]}
        >>> last_loss = trial(train)["losses"][-1]
        >>> with Session(seed=0) as session:
        ...     session.claim("The last loss.").measure(last_loss, seeds=3).values
        [0.0, 1.0, 2.0]
        """
        if self.columns:
            raise ClaimError(f"{self} is one column already. Choose its rows with .where.")
        if self.summaries:
            raise ClaimError(f"{self} is one number. Pick from each of its parts instead.")
        evaluate = partial(evaluate_and_pick, self, key)
        picked = Quantity(f"{self}[{key!r}]", self.inputs, evaluate, self.functions)
        return picked._with_name_and_unit_of(self, suffix=f" {key}")

    def named(self, name: str, unit: str | None = None) -> Self:
        """Return the same values under a name and a unit for reports. No verdict changes.

        Parameters
        ----------
        name : str
            What sentences and plots call the quantity, in place of the code that computes it.
        unit : str, optional
            How reports show the values, as the notes below list. By default the quantity keeps its
            unit.

        Returns
        -------
        Quantity
            A copy. This quantity keeps its own name.

        Raises
        ------
        ClaimError
            If the name is empty, or either is not text.

        Notes
        -----
        A name and a unit change no number in the record. Reports show the units like this:

        - "%" is for fractions. It shows 0.928 as 92.8%, and a difference in points.
        - "% points" is for differences of fractions. It shows 0.031 as 3.1 points.
        - "log" is for natural logarithms, and `log` sets it. It shows a difference as a factor,
          such as x0.998, and each of two sides as its geometric mean.
        - Any other unit is written after the number. So "percent" suits values that are in per cent
          already, such as 90.8.

        With "%", a side whose mean is above 5 is an error, and one above 2 gets a note. A side that
        is one quantity divided by another is exempt.

        In a check, a side without a unit takes that of the other side. Two different units give
        plain numbers. Against a plain number, a report shows the value and not the difference.

        Picking, ``+``, ``-`` and ``abs`` keep names and units. Other arithmetic keeps only names,
        and `map` keeps neither. numpy's functions that choose or average values, such as
        ``np.max``, keep the unit.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> accuracy = recorded([0.91, 0.92, 0.93]).named("accuracy", unit="%")
        >>> with Session() as session:
        ...     size = session.claim("The accuracy.").measure(accuracy)
        >>> size.names, size.unit
        (['accuracy'], '%')
        """
        if not isinstance(name, str) or not name.strip() or not isinstance(unit, str | None):
            raise ClaimError(
                f"The method named takes a name and a unit as text, not {name!r} and {unit!r}."
            )
        renamed = copy.copy(self)
        # Adding c to a sum strips the ends of its name "(a + b)", to write "(a + b + c)". A name
        # such as "total" would lose its first and last letter, so the copy must not count as a sum.
        renamed._is_sum = False
        renamed.name = on_one_line(name)
        if unit is not None:
            renamed.unit = unit.strip()
        return renamed

    def map(self, fn: Callable[[Any], object]) -> "Quantity":
        """Apply any function to each seed's raw value, or to each recorded row's.

        Parameters
        ----------
        fn : callable
            Takes the value as it is, even if that is NaN, infinite or no number.

        Returns
        -------
        Quantity
            The function's results, with no name and no unit.

        Raises
        ------
        ClaimError
            If `fn` is no function.

        See Also
        --------
        combine : For a function of several quantities.

        Examples
        --------
        >>> import math
        >>> from pytest_claims import Session, recorded
        >>> root = recorded([1, 4, 9]).map(math.sqrt)
        >>> with Session() as session:
        ...     session.claim("The root.").measure(root).values
        [1.0, 2.0, 3.0]
        """
        return combine(fn, self)

    def log(self) -> "Quantity":
        """Take the natural logarithm, seed by seed.

        Use it for losses, norms and ratios, whose long tails mislead a mean. A margin on logarithms
        is a factor: ``by=math.log(2)`` means twice as much.

        Returns
        -------
        Quantity
            The logarithm, with the same name and the unit "log". Reports show it as a factor.

        Examples
        --------
        >>> import math
        >>> from pytest_claims import Session, recorded
        >>> loss = recorded([1, 10, 100])
        >>> with Session() as session:
        ...     size = session.claim("The typical loss.").measure(loss.log())
        >>> round(math.exp(size.mean), 6)
        10.0
        """
        logarithm = self._from_operation(f"log({self})", Operation(np.log), [self])
        logarithm.name = self.name  # not "log(name)", since the unit says that it is a logarithm
        logarithm.unit = units.LOG
        return logarithm

    def at(self, revision: str, *, same: Iterable[str] = ()) -> "Quantity":
        """Return this quantity as computed by the project's code at a git revision.

        The revision's code is called with today's arguments. If an argument comes from the
        project's code, as `rate=config.RATE` does, both sides get today's value, and a change of
        that value would not be tested. Each argument must therefore be written as a literal in the
        call of `trial`, be a placeholder, an example, a path or a top-level function or class, or
        be named in `same`.

        Parameters
        ----------
        revision : str
            A branch, tag or commit. The checkout is not touched.
        same : str or iterable of str, optional
            The names of the arguments whose value from today is meant for both sides. "self"
            names the object whose method is the experiment.

        Returns
        -------
        Quantity
            The same computation, with each experiment run in a copy of that revision.

        Raises
        ------
        ClaimError
            If the quantity is not made of trials or holds a `best_of`, if an argument needs `same`
            and is not in it, or if `same` names no argument.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import trial
        >>> def evaluate(seed, rate):  # in a module of a project that is under git
        ...     return random.Random(seed).gauss(0.8 + rate, 0.01)
        >>> best_rate = 0.1
        >>> today = trial(evaluate, rate=best_rate)
        >>> on_main = today.at("main", same=["rate"])
        >>> on_main
        evaluate(rate=0.1).at('main')
        >>> def test_no_worse_than_main(claim):
        ...     claim.greater(today, on_main, by=-0.005)
        """
        if not isinstance(revision, str) or self.columns or not self.experiments:
            raise ClaimError(
                'The method at takes a revision, as in trial(evaluate).at("main"), on trials only.'
            )
        _refuse_if_tuned(self, "at")
        # This refuses an argument that needs `same` and is not in it, and a name of no argument.
        same_arguments = validated_same_names(self.experiments, revision, same)
        at_revision = with_inputs_changed(
            self, lambda experiment: experiment.at(revision, same_arguments), f".at({revision!r})"
        )
        return at_revision._with_name_and_unit_of(self, suffix=f" at {revision}")

    def local(self) -> "Quantity":
        """Run this quantity's experiments in the claim's own process.

        Use it for an experiment that needs something which can't reach another process, such as
        an open connection. No repeat is made, so the verdict is unverified.

        Returns
        -------
        Quantity
            The same values, with the same name and unit.

        Raises
        ------
        ClaimError
            If the quantity is not made of trials, or holds a `best_of`.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def ask_the_server(seed):
        ...     return random.Random(seed).gauss(0.9, 0.01)
        >>> score = trial(ask_the_server).local()
        >>> with Session() as session:
        ...     check = session.claim("The score is above 0.8.").greater(score, 0.8)
        >>> check.verdict, check.verified
        ('supported', False)
        """
        if self.columns or not self.experiments:
            raise ClaimError(
                f"The method local is for trials, and {self} is not made of trials alone."
            )
        _refuse_if_tuned(self, "local")
        return with_inputs_changed(self, Experiment.as_local)._with_name_and_unit_of(self)

    def dropna(self) -> "Quantity":
        """Leave out the recorded runs that have no value. The report counts them.

        Returns
        -------
        Quantity
            The same values, among which an empty cell is not an error.

        Raises
        ------
        ClaimError
            If the quantity is not made of recorded runs alone.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> accuracy = recorded([0.91, None, 0.93]).dropna()
        >>> with Session() as session:
        ...     session.claim("The accuracy.").measure(accuracy).values
        [0.91, 0.93]
        """
        if self.experiments or not self.columns:
            raise ClaimError(
                "The method dropna is for recorded runs. A trial's NaN is never dropped: give it "
                "a value with fillna."
            )
        without_empty = with_inputs_changed(
            self, lambda column: replace(column, drops_empty=True), ".dropna()"
        )
        return without_empty._with_name_and_unit_of(self)

    def fillna(self, value: float) -> "Quantity":
        """Count each NaN, and each empty cell of recorded runs, as this value.

        Use it to say what a run that has diverged is worth. With ``math.inf`` for a loss, such a
        run loses every comparison in `Claim.usually`. With a finite value, such as the accuracy of
        guessing, it also takes part in a mean.

        Parameters
        ----------
        value : float
            What stands in the place of NaN. It may be infinite. In an array, it replaces each NaN.

        Returns
        -------
        Quantity
            The values without NaN, with the same name and unit. Infinity stays as it is.

        Raises
        ------
        ClaimError
            If `value` is NaN or is no plain number, or if the quantity is a metric or a statistic
            across tasks.

        See Also
        --------
        dropna : Leaves recorded runs out, which flatters a method if they are its failures.

        Examples
        --------
        >>> import math
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed):
        ...     return [0.9, math.nan, 0.8][seed]
        >>> with Session(seed=0) as session:
        ...     session.claim("The accuracy.").measure(trial(accuracy).fillna(0.1), seeds=3).values
        [0.9, 0.1, 0.8]
        """
        return filled(self, value)._with_name_and_unit_of(self)

    def across(self, column: str, statistic: Statistic = "mean") -> "Quantity":
        """Summarise recorded runs over the tasks that a column names. Each task counts alike.

        Parameters
        ----------
        column : str
            The column that says which task, such as a data set or a game, each row belongs to.
        statistic : {"mean", "iqm"}, default="mean"
            The mean over the tasks, or the interquartile mean, which ignores the lowest and the
            highest quarter of all runs.

        Returns
        -------
        Quantity
            One number, with the same unit. Its error comes from the runs within each task.

        Raises
        ------
        ClaimError
            If the quantity is not made of recorded columns alone, or the statistic is unknown.

        See Also
        --------
        pytest_claims.across : For tasks that are given as a dict, and for trials.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> runs = recorded({"game": ["pong"] * 3 + ["go"] * 3, "score": [1, 2, 3, 7, 8, 9]})
        >>> with Session() as session:
        ...     size = session.claim("The score.").measure(runs["score"].across("game"))
        >>> round(size.mean, 6)
        5.0
        """
        if not isinstance(column, str) or not reads_only_columns(self):
            raise ClaimError(
                "The method across takes the name of a column of recorded runs, as in "
                '.across("task"). For trials, write across({task: quantity}).'
            )
        runs_by_task = with_rows_changed(self, partial(_frame_query_with_tasks, task_column=column))
        text = f"{self}.across({column!r}, {statistic!r})"
        parts = (runs_by_task,)  # One quantity holds the runs of all the tasks.
        summary = quantity_of_summary(Across(parts, statistic, text, column=column))
        summary.name = f"{self.name or self}, {statistic_name(statistic)}"
        summary.unit = self.unit
        return summary

    def conjugate(self) -> Self:
        """Return the quantity itself, which is real and so is its own complex conjugate.

        numpy calls this method on the items of a list while it computes ``np.std([a, b])``.

        Returns
        -------
        Quantity
            This very quantity.

        Examples
        --------
        >>> from pytest_claims import recorded
        >>> recorded([1, 2, 4]).conjugate()
        recorded([1, 2, 4])
        """
        return self

    def __round__(self, digits: int = 0) -> "Quantity":
        """Round each seed's value, as in ``round(q, 2)``.

        Parameters
        ----------
        digits : int, default=0
            The number of decimal places.

        Returns
        -------
        Quantity
            The rounded values, with the same unit.

        Raises
        ------
        ClaimError
            If the quantity is a metric, whose uncertainty the rounding would hide.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> with Session() as session:
        ...     session.claim("The loss.").measure(round(recorded([0.14, 0.26]), 1)).values
        [0.1, 0.3]
        """
        return self._from_numpy_call(np.round, (self, digits), {})

    def __matmul__(self, other: object) -> "Quantity":
        """Take the matrix product of each seed's array with `other`, as in ``q @ weights``.

        Parameters
        ----------
        other : Quantity or array
            The right operand. A plain array is the same on every seed.

        Returns
        -------
        Quantity
            The product on each seed.

        Raises
        ------
        ClaimError
            If an operand is a recorded column or a metric, which has no array on each seed.

        Examples
        --------
        >>> from pytest_claims import Session, trial
        >>> def scores(seed):
        ...     return [seed, 10]
        >>> with Session(seed=0) as session:
        ...     session.claim("The total.").measure(trial(scores) @ [2, 1], seeds=3).values
        [10.0, 12.0, 14.0]
        """
        return self._from_numpy_call(np.matmul, (self, as_quantity(other)), {})

    def __bool__(self) -> NoReturn:
        """Raise TypeError, since a quantity is neither true nor false."""
        raise TypeError(
            "A quantity has a value for each seed, so it is neither true nor false. Give it to "
            "claim.greater, claim.less, claim.equal, claim.usually or claim.reproduces. Join "
            "conditions with & | ~, as in (a < b) & (b < c). For max(a, b), write "
            "np.maximum(a, b) or combine(max, a, b), for the median of several "
            "np.median(np.stack([a, b, c])), and for a mean over tasks, across({...})."
        )

    # These methods only explain a mistake, such as `float(q)`. They are hidden from type checkers,
    # which would otherwise take the mistake for valid code.
    if not TYPE_CHECKING:

        def __float__(self) -> NoReturn:
            """Raise TypeError, since a quantity is no single number."""
            raise TypeError(
                "A quantity has a value for each seed, so it is no single number. Use numpy's "
                "function in place of math's, as in np.log(q), or apply any function with "
                "q.map(fn). Join several quantities with np.stack([a, b, c])."
            )

        def __iter__(self) -> NoReturn:
            """Raise TypeError, or else Python would pick q[0], q[1] and so on without end."""
            raise TypeError(
                "A quantity can't be iterated. Pick with q[key], or reduce with q.map(fn)."
            )

        def __getattr__(self, name: str) -> NoReturn:
            """Raise AttributeError, with the ways to get at a part of the result."""
            raise AttributeError(
                f"A quantity has no {name!r}. Pick a part of each seed's result with q[{name!r}], "
                "use a function of numpy, as in np.mean(q), or apply any function with q.map(fn)."
            )


# What the public functions take for a quantity. By numpy's stubs, `np.mean(q)` is one of numpy's
# numbers and `np.where(q > 0, q, 0)` is an array, though at run time both are quantities.
if TYPE_CHECKING:
    QuantityLike = Quantity | np.generic | np.ndarray[Any, Any]
else:
    QuantityLike = Quantity


def combine(fn: Callable[..., object], *quantities: QuantityLike | float) -> Quantity:
    """Apply any function to the raw values of several quantities, seed by seed or row by row.

    Parameters
    ----------
    fn : callable
        Takes one value of each quantity as it is, even if that is NaN, infinite or no number.
    *quantities : Quantity or number
        The function's arguments. A plain number is the same on every seed.

    Returns
    -------
    Quantity
        The function's results, with no name and no unit.

    Raises
    ------
    ClaimError
        If `fn` is no function.

    Examples
    --------
    >>> from pytest_claims import Session, combine, recorded
    >>> runs = recorded({"adam": [0.91, 0.85, 0.93], "sgd": [0.88, 0.92, 0.89]})
    >>> better = combine(max, runs["adam"], runs["sgd"])
    >>> with Session() as session:
    ...     session.claim("The better of the two.").measure(better).values
    [0.91, 0.92, 0.93]
    """
    if not callable(fn):
        raise ClaimError(f"Both map and combine take a function first, not {describe(fn)}.")
    parts = [as_quantity(quantity) for quantity in quantities]
    text = f"{name_of(fn)}({', '.join(map(str, parts))})"
    evaluate = partial(evaluate_and_call, fn, parts)
    return Quantity(text, inputs_of(parts), evaluate, (fn, *functions_of(parts)))


def as_quantity(value: object) -> Quantity:
    """Return a quantity as it is, and wrap any other value as a quantity with no inputs."""
    return Quantity._from_value(value)


def quantity_of_input(source: Experiment | ColumnQuery, text: str) -> Quantity:
    """Make the quantity whose value is an experiment's whole result, or a recorded column."""
    return Quantity(text, (source,), lambda evaluator: Evaluated(evaluator.result_of(source)))


def quantity_of_summary(summary: Metric | Across) -> Quantity:
    """Make the quantity whose value is a metric, or a statistic across tasks."""
    evaluate = partial(evaluate_summary, summary)
    return Quantity(summary.text, (summary,), evaluate, functions_of(summary.parts))


def _refuse_if_tuned(quantity: Quantity, method: str) -> None:
    """Refuse a method that says how trials run, if those trials are candidates of `best_of`."""
    if quantity.tunings:
        outermost = quantity.tunings[-1]  # A `best_of` is listed after those that it holds.
        raise ClaimError(
            f"The method {method} would not reach the trials on which {outermost.text} "
            f"chooses. Call .{method} on each candidate, and give those to best_of."
        )


def _frame_query_with_tasks(frame: FrameQuery, task_column: str) -> FrameQuery:
    """Return a copy of the query in which `task_column` says which task each row belongs to.

    The columns `by`, which pair the rows of two sides, are adapted to the tasks. In the comments
    below, the task column is "game".
    """
    other_columns = tuple(name for name in frame.by if name != task_column)
    by: tuple[str, ...]
    if other_columns:
        # by="seed" becomes ("game", "seed"), so that the same seed may occur in every game.
        by = (task_column, *other_columns)
    elif frame.average:
        by = (task_column,)  # Each game is averaged into one row, so the game alone can pair rows.
    else:
        by = ()  # A game has many rows, so the game alone can't pair them.
    return replace(frame, by=by, task=(task_column,))
