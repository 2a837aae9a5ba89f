"""`Claim`, with its verbs: what the `claim` fixture and `Session.claim` give to a user.

This is where the way of a check starts. A verb binds its arguments to a function of `asking.py`,
which will make questions of them, and hands that function to the claim's `CheckRunner`. The runner
calls it, so that misuse is recorded as a check with an error even if the claim's code catches it.
It then has each question decided, in `on_trials/` or `on_rows/`.

Most of this file is the documentation that `help` and editors show.
"""

# With this, `help` shows the annotations as they are written, and not with all their modules.
from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, NoReturn, Protocol, TypedDict, TypeVar, Unpack, cast, get_args, overload

from pytest_claims.checks import asking
from pytest_claims.checks.curves.request import CurveAxes, CurveRequest, ask_curve
from pytest_claims.checks.curves.returned import Curve
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.limits import RequestedLimits
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import TableRequest, ask_table
from pytest_claims.checks.returned import ReturnedCheck, Table
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity, QuantityLike
from pytest_claims.record import BestDirection, Check, Overall, Verb
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.settings import Settings

__tracebackhide__ = True

Side = QuantityLike | float
Name = TypeVar("Name")  # of a rival: the type of a dict's keys
_VerbMethod = TypeVar("_VerbMethod", bound=Callable[..., Any])
# Makes the questions of one call of a verb, from a blank question with the verb and the label.
Ask = Callable[[Question], list[Question]]


class CheckRunner(Protocol):
    """Decides and records what the verbs ask for. `ClaimRun`, in `run/`, implements this.

    A verb does not pass finished questions. It passes `ask`, a function that checks the verb's
    arguments and makes the questions. The runner calls `ask` itself, so that it sees a misuse such
    as `within=0` and can record it, even if the claim's code catches the error.
    """

    def run_checks(self, verb: Verb, label: object, ask: Ask, /) -> Sequence[Check]:
        """Decide and record the questions that `ask` makes, and return their checks.

        The runner calls `ask(blank)`, where `blank` is a question with only the verb and the label.
        If that call raises, or a check ends in an error, the error is recorded and then raised.
        """

    def run_table(self, label: object, ask: Callable[[Question], TableRequest], /) -> Table:
        """Measure and record the cells of the table that `ask` lays out."""

    def run_curve(self, label: object, ask: Callable[[Question], CurveRequest], /) -> Curve:
        """Measure and record the lines of the curve that `ask` lays out."""

    def add_figure(self, request: FigureRequest, /) -> None:
        """Draw this figure when the claim ends."""


class ComparisonOptions(TypedDict, total=False):
    """The keywords of `greater`, `less` and `equal`, as their overloads tell them to an editor."""

    alpha: float | None
    min_seeds: int | None
    max_seeds: int | None
    seeds: int | None
    label: str | None
    resolution: float | None
    bounds: tuple[float, float] | None


def _records_unknown_keywords(method: _VerbMethod) -> _VerbMethod:
    """Decorate a verb, so that a misspelt keyword is recorded as a check that ended in an error.

    Python's own TypeError would come before the verb runs. A claim that caught it would then pass
    on its other checks, and nothing would show that one is missing.
    """
    name = method.__name__
    verb = _verb_in_record(name)
    known = _parameter_names(method)

    @wraps(method)
    def checked_method(self: Claim, /, *arguments: object, **keywords: object) -> object:
        """Record and raise a TypeError if a keyword is unknown, and otherwise call the verb."""
        for keyword in keywords:
            if keyword not in known:
                message = f"claim.{name} has no keyword {keyword!r}, only {', '.join(known)}."
                self._record_and_raise(verb, keywords.get("label"), TypeError(message))
        return method(self, *arguments, **keywords)

    return cast(_VerbMethod, checked_method)


def _verb_in_record(method_name: str) -> Verb:
    """Return the verb under which a misuse of this method of `Claim` is recorded.

    That is the method's own name, except for `table`, `curve` and `figure`. The record has no such
    verbs, so these three count as "measure".
    """
    return cast(Verb, method_name) if method_name in get_args(Verb) else "measure"


def _parameter_names(method: Callable[..., object]) -> list[str]:
    """List the keywords that the method takes."""
    signature = inspect.getfullargspec(method)
    return [name for name in signature.args + signature.kwonlyargs if name != "self"]


class Claim:
    """The verbs with which one claim tests its statement. Each call of a verb makes a check.

    A test gets it as the `claim` fixture, and a script from `Session.claim`; the class is not
    called directly.

    - `greater`, `less` and `equal` test a mean over seeds, and `usually` tests a share of seeds.
    - `reproduces` compares the mean on fixed seeds with a published figure.
    - `measure`, `table` and `curve` estimate means and assert nothing.
    - `figure` attaches a picture that you draw.

    Under pytest, a check that is refuted or inconclusive raises `CheckFailed`, and catching that
    does not change the verdict. In a `Session` the check is returned whatever its verdict. A claim
    that makes no check is an error. So is a check with too few seeds ever to be supported, unless
    its claim is expected to be refuted.

    On the examples of `sampled_from`, the keywords that say "seeds" count examples. The options of
    pytest's command line overrule `alpha`, `min_seeds` and `max_seeds`, but never `seeds`.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import Claim, Session, trial
    >>> def accuracy(seed):
    ...     return random.Random(seed).gauss(0.9, 0.01)
    >>> def test_accuracy(claim: Claim):
    ...     claim.greater(trial(accuracy), 0.85)

    pytest passes the fixture to such a test. Without pytest:

    >>> with Session() as session:
    ...     test_accuracy(session.claim("The accuracy is above 85%."))
    >>> session.record.passed
    True
    """

    def __init__(self, runner: CheckRunner, settings: Settings) -> None:
        """`runner` decides and records the checks, and `settings` has the run's defaults."""
        self._runner = runner
        self._settings = settings

    @overload
    def greater(
        self, a: Side, b: Side, by: float = 0, **options: Unpack[ComparisonOptions]
    ) -> ReturnedCheck: ...

    @overload
    def greater(
        self, a: Side, b: Mapping[Name, Side], by: float = 0, **options: Unpack[ComparisonOptions]
    ) -> dict[Name, ReturnedCheck]: ...

    @_records_unknown_keywords
    def greater(
        self,
        a: Side,
        b: Side | Mapping[Name, Side],
        by: float = 0,
        *,
        alpha: float | None = None,
        min_seeds: int | None = None,
        max_seeds: int | None = None,
        seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> ReturnedCheck | dict[Name, ReturnedCheck]:
        """Check that `a` is greater than `b` on average: mean(a - b) > by.

        Both sides get the same seeds. The check reads seed after seed, and stops as soon as it can
        say "supported" or "refuted" with a chance of at most `alpha` of being wrong.

        Parameters
        ----------
        a : Quantity or number
            The first side.
        b : Quantity, number, or dict of these
            The second side. Each of the rivals in a dict gets a check, labelled with its name
            after any `label`. All of them are decided, in order, before the call raises.
        by : float, default=0
            The margin, in the values' unit. A negative one says "at most this much worse".
        alpha : float, optional
            The chance of a wrong verdict, above 0 and below 0.5. By default it is the run's, 0.001.
        min_seeds : int, optional
            The seeds to read before any verdict. It replaces the number that support needs by
            default, which is 30, or 64 for a negative `by`, or 128 on examples.
        max_seeds : int, optional
            The budget, from 8 to 1,000,000. A check that is undecided at its end is inconclusive.
            The default is 128, or `min_seeds` if that is more. On examples it is the whole list. A
            budget that you set also caps `min_seeds`.
        seeds : int, optional
            Read exactly this many seeds, from 2, and look once, in place of stopping at the first
            clear answer. Recorded runs all count, and take none of the three numbers of seeds.
        label : str, optional
            Names the check in reports and in its record key.
        resolution : float, optional
            The step of a discrete metric, such as 1/200 for an accuracy on 200 examples. It keeps a
            few equal values from passing for precision.
        bounds : tuple of (low, high), optional
            Limits between which a - b always lies. They select a rule that holds for any
            distribution, and that needs more seeds.

        Returns
        -------
        Check, or dict of Check
            The check, with its `verdict` and its `estimate` of mean(a - b). For rivals, a dict of
            their checks by name.

        Raises
        ------
        CheckFailed
            Under pytest, if a check is refuted or inconclusive. In a `Session` it is returned.
        ClaimError
            If the check is written wrongly, a value is not finite, or seeds affect each other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed, width):
        ...     return random.Random(seed + width).gauss(0.8 + width / 1000, 0.01)
        >>> wide = trial(accuracy, width=100)
        >>> narrow = trial(accuracy, width=10)
        >>> with Session() as session:
        ...     claim = session.claim("The wide network is better.")
        ...     check = claim.greater(wide, narrow, by=0.01)
        ...     checks = claim.greater(wide, {"chance": 0.1, "the record": 0.99})
        >>> check.verdict, round(check.estimate, 1)
        ('supported', 0.1)
        >>> checks["chance"].verdict, checks["the record"].verdict
        ('supported', 'refuted')
        """
        limits = RequestedLimits(alpha=alpha, min_seeds=min_seeds, max_seeds=max_seeds, seeds=seeds)
        return self._compare(
            "greater", a, b, by, limits, label=label, resolution=resolution, bounds=bounds
        )

    @overload
    def less(
        self, a: Side, b: Side, by: float = 0, **options: Unpack[ComparisonOptions]
    ) -> ReturnedCheck: ...

    @overload
    def less(
        self, a: Side, b: Mapping[Name, Side], by: float = 0, **options: Unpack[ComparisonOptions]
    ) -> dict[Name, ReturnedCheck]: ...

    @_records_unknown_keywords
    def less(
        self,
        a: Side,
        b: Side | Mapping[Name, Side],
        by: float = 0,
        *,
        alpha: float | None = None,
        min_seeds: int | None = None,
        max_seeds: int | None = None,
        seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> ReturnedCheck | dict[Name, ReturnedCheck]:
        """Check that `a` is less than `b` on average: mean(a - b) < -by.

        Both sides get the same seeds. The check reads seed after seed, and stops as soon as it can
        say "supported" or "refuted" with a chance of at most `alpha` of being wrong.

        Parameters
        ----------
        a : Quantity or number
            The first side.
        b : Quantity, number, or dict of these
            The second side. Each of the rivals in a dict gets a check, labelled with its name
            after any `label`. All of them are decided, in order, before the call raises.
        by : float, default=0
            The margin, in the values' unit. A negative one says "at most this much more".
        alpha : float, optional
            The chance of a wrong verdict, above 0 and below 0.5. By default it is the run's, 0.001.
        min_seeds : int, optional
            The seeds to read before any verdict. It replaces the number that support needs by
            default, which is 30, or 64 for a negative `by`, or 128 on examples.
        max_seeds : int, optional
            The budget, from 8 to 1,000,000. A check that is undecided at its end is inconclusive.
            The default is 128, or `min_seeds` if that is more. On examples it is the whole list. A
            budget that you set also caps `min_seeds`.
        seeds : int, optional
            Read exactly this many seeds, from 2, and look once, in place of stopping at the first
            clear answer. Recorded runs all count, and take none of the three numbers of seeds.
        label : str, optional
            Names the check in reports and in its record key.
        resolution : float, optional
            The step of a discrete metric, such as 1/200 for an accuracy on 200 examples. It keeps a
            few equal values from passing for precision.
        bounds : tuple of (low, high), optional
            Limits between which a - b always lies. They select a rule that holds for any
            distribution, and that needs more seeds.

        Returns
        -------
        Check, or dict of Check
            The check, with its `verdict` and its `estimate` of mean(a - b). For rivals, a dict of
            their checks by name.

        Raises
        ------
        CheckFailed
            Under pytest, if a check is refuted or inconclusive. In a `Session` it is returned.
        ClaimError
            If the check is written wrongly, a value is not finite, or seeds affect each other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def final_loss(seed):
        ...     return random.Random(seed).gauss(0.2, 0.02)
        >>> with Session() as session:
        ...     session.claim("The loss ends below 0.3.").less(trial(final_loss), 0.3).verdict
        'supported'
        """
        limits = RequestedLimits(alpha=alpha, min_seeds=min_seeds, max_seeds=max_seeds, seeds=seeds)
        return self._compare(
            "less", a, b, by, limits, label=label, resolution=resolution, bounds=bounds
        )

    @overload
    def equal(
        self, a: Side, b: Side, within: float, **options: Unpack[ComparisonOptions]
    ) -> ReturnedCheck: ...

    @overload
    def equal(
        self, a: Side, b: Mapping[Name, Side], within: float, **options: Unpack[ComparisonOptions]
    ) -> dict[Name, ReturnedCheck]: ...

    @_records_unknown_keywords
    def equal(
        self,
        a: Side,
        b: Side | Mapping[Name, Side],
        within: float,
        *,
        alpha: float | None = None,
        min_seeds: int | None = None,
        max_seeds: int | None = None,
        seeds: int | None = None,
        label: str | None = None,
        resolution: float | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> ReturnedCheck | dict[Name, ReturnedCheck]:
        """Check that `a` and `b` are about the same on average: -within < mean(a - b) < within.

        Support is evidence of sameness, and not just a failure to find a difference. Both sides get
        the same seeds, and the check stops as soon as it has its answer.

        Parameters
        ----------
        a : Quantity or number
            The first side.
        b : Quantity, number, or dict of these
            The second side. Each of the rivals in a dict gets a check, labelled with its name
            after any `label`. All of them are decided, in order, before the call raises.
        within : float
            The largest difference that does not matter, above 0 and in the values' unit.
        alpha : float, optional
            The chance of a wrong verdict, above 0 and below 0.5. By default it is the run's, 0.001.
        min_seeds : int, optional
            The seeds to read before any verdict. It replaces the number that support needs by
            default, which is 64, or 128 on examples.
        max_seeds : int, optional
            The budget, from 8 to 1,000,000. A check that is undecided at its end is inconclusive.
            The default is 128, or `min_seeds` if that is more. On examples it is the whole list. A
            budget that you set also caps `min_seeds`.
        seeds : int, optional
            Read exactly this many seeds, from 2, and look once, in place of stopping at the first
            clear answer. Recorded runs all count, and take none of the three numbers of seeds.
        label : str, optional
            Names the check in reports and in its record key.
        resolution : float, optional
            The step of a discrete metric, such as 1/200 for an accuracy on 200 examples. It keeps a
            few equal values from passing for precision.
        bounds : tuple of (low, high), optional
            Limits between which a - b always lies. They select a rule that holds for any
            distribution, and that needs more seeds.

        Returns
        -------
        Check, or dict of Check
            The check, with its `verdict` and its `estimate` of mean(a - b). For rivals, a dict of
            their checks by name.

        Raises
        ------
        CheckFailed
            Under pytest, if a check is refuted or inconclusive. In a `Session` it is returned.
        ClaimError
            If the check is written wrongly, a value is not finite, or seeds affect each other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed, bits):
        ...     return random.Random(seed + bits).gauss(0.9, 0.002)
        >>> half = trial(accuracy, bits=16)
        >>> full = trial(accuracy, bits=32)
        >>> with Session() as session:
        ...     session.claim("Half precision is as good.").equal(half, full, within=0.01).verdict
        'supported'
        """
        limits = RequestedLimits(alpha=alpha, min_seeds=min_seeds, max_seeds=max_seeds, seeds=seeds)
        return self._compare(
            "equal", a, b, within, limits, label=label, resolution=resolution, bounds=bounds
        )

    @_records_unknown_keywords
    def usually(
        self,
        condition: QuantityLike,
        share: float,
        *,
        alpha: float | None = None,
        min_seeds: int | None = None,
        max_seeds: int | None = None,
        seeds: int | None = None,
        label: str | None = None,
    ) -> ReturnedCheck:
        """Check that a condition holds on more than this share of seeds.

        Its rule holds for any distribution, and infinity may take part in the condition. So it is
        the verb for training that can diverge.

        Parameters
        ----------
        condition : Quantity
            A comparison such as ``a > b``, or a result that is true or false.
        share : float
            The share to exceed, strictly between 0 and 1. A share near 1 takes many seeds.
        alpha : float, optional
            The chance of a wrong verdict, above 0 and below 0.5. By default it is the run's, 0.001.
        min_seeds : int, optional
            The seeds to read before any verdict. By default it stops as soon as it can.
        max_seeds : int, optional
            The budget, from 8 to 1,000,000. A check that is undecided at its end is inconclusive.
            The default is 128, or `min_seeds` if that is more. On examples it is the whole list. A
            budget that you set also caps `min_seeds`.
        seeds : int, optional
            Read exactly this many seeds, from 2, and look once, in place of stopping at the first
            clear answer. Recorded runs all count, and take none of the three numbers of seeds.
        label : str, optional
            Names the check in reports and in its record key.

        Returns
        -------
        Check
            The check, with its `verdict`. Its `estimate` is the share that was seen.

        Raises
        ------
        CheckFailed
            Under pytest, if a check is refuted or inconclusive. In a `Session` it is returned.
        ClaimError
            If the check is written wrongly, a value is NaN, or seeds affect each other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def final_loss(seed):
        ...     return random.Random(seed).lognormvariate(-3, 1)
        >>> converged = trial(final_loss) < 1
        >>> with Session() as session:
        ...     session.claim("Most runs converge.").usually(converged, share=0.8).verdict
        'supported'
        """
        limits = RequestedLimits(alpha=alpha, min_seeds=min_seeds, max_seeds=max_seeds, seeds=seeds)
        ask = partial(
            asking.ask_usually,
            condition=condition,
            share=share,
            limits=limits,
            settings=self._settings,
        )
        return self._run_checks("usually", label, ask)[0]

    @_records_unknown_keywords
    def reproduces(
        self,
        a: QuantityLike,
        figure: float,
        seeds: Iterable[int] | None = None,
        *,
        within: float,
        label: str | None = None,
    ) -> ReturnedCheck:
        """Check that the mean on exactly these seeds is near a published figure.

        It makes no inference, and so says nothing about other seeds.

        Parameters
        ----------
        a : Quantity
            What the figure is the mean of.
        figure : float
            The published number, such as 0.91 for an accuracy that a paper gives as 91%.
        seeds : iterable of int, optional
            The seeds that it was measured on, by default ``range(5)`` and at most 1,000,000. On
            examples they are indices into the list, by default all. Recorded runs all count, and
            take no `seeds`.
        within : float
            How far the mean may be from the figure, above 0.
        label : str, optional
            Names the check in reports and in its record key.

        Returns
        -------
        Check
            The check, with its `verdict` and the mean as its `estimate`. It has no `interval`.

        Raises
        ------
        CheckFailed
            Under pytest, if the check is refuted. In a `Session` it is returned.
        ClaimError
            If the check is written wrongly, a value is not finite, or seeds affect each other.

        Examples
        --------
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed):
        ...     return 0.90 + seed / 100
        >>> with Session() as session:
        ...     claim = session.claim("Table 2 of the paper reports 91%.")
        ...     claim.reproduces(trial(accuracy), 0.91, seeds=[0, 1, 2], within=0.005).verdict
        'supported'
        """
        ask = partial(asking.ask_reproduces, a=a, figure=figure, seeds=seeds, within=within)
        return self._run_checks("reproduces", label, ask)[0]

    @_records_unknown_keywords
    def measure(
        self,
        a: QuantityLike,
        b: Side | None = None,
        *,
        seeds: int | None = None,
        level: float = USUAL_LEVEL,
        label: str | None = None,
    ) -> ReturnedCheck:
        """Estimate the mean of `a`, or of a - b, on a fixed number of seeds. It asserts nothing.

        Use it for a number to quote. A check that stops at its first clear answer tends to
        overstate its size, and a measurement does not.

        Parameters
        ----------
        a : Quantity
            What to measure. A condition gives its share.
        b : Quantity or number, optional
            What to subtract from it.
        seeds : int, optional
            How many seeds to run, from 2. Trials need it, except on examples, where the default is
            the whole list. Recorded runs all count, and take no `seeds`.
        level : float, default=0.95
            The confidence level of the interval.
        label : str, optional
            Names the measurement in reports and in its record key.

        Returns
        -------
        Check
            The measurement, with its `values`, their `mean` and `sd`, and the mean's `interval`.

        Raises
        ------
        ClaimError
            If `seeds` is missing or has no use, a value is not finite, or seeds affect each other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed):
        ...     return random.Random(seed).gauss(0.9, 0.01)
        >>> with Session() as session:
        ...     size = session.claim("The accuracy.").measure(trial(accuracy), seeds=30)
        >>> len(size.values), round(size.mean * 100)
        (30, 90)
        >>> low, high = size.interval
        >>> high - low < 0.01
        True
        """
        ask = partial(asking.ask_measure, a=a, b=b, seeds=seeds, level=level)
        return self._run_checks("measure", label, ask)[0]

    @_records_unknown_keywords
    def table(
        self,
        cells: Mapping[Any, Mapping[Any, QuantityLike | float | None]],
        *,
        seeds: int | None = None,
        best: BestDirection
        | Mapping[Any, BestDirection | None]
        | Sequence[BestDirection | None]
        | None = "highest",
        overall: Overall | None = None,
        level: float = USUAL_LEVEL,
        caption: str | None = None,
        label: str | None = None,
    ) -> Table:
        """Measure a table of results, and make bold the cells that no other row beats.

        Parameters
        ----------
        cells : dict of dicts
            The quantities, as ``{row: {column: quantity}}``, for at most 10,000 cells. One that is
            absent or None is shown as missing. A plain number is shown as published, in the unit of
            its column. A cell with runs that are infinite or NaN shows how many diverged. Published
            numbers, cells with diverged runs and single runs take no part in the tests for bold.
        seeds : int, optional
            How many seeds to run for each cell of trials, as for `measure`, or 1.
        best : {"highest", "lowest", None}, or a list or dict of these, default="highest"
            Which way is better, for all columns or for each. Each heading shows it as an arrow.
            With None, no cell is bold.
        overall : {"mean", "iqm", "rank"}, optional
            Adds a column with this statistic across the others, for the rows that have all cells.
            "rank" adds each row's mean rank, and a critical-difference diagram of the rows that
            Wilcoxon's test can't tell apart. It takes at most 50 rows, and needs every cell.
        level : float, default=0.95
            The confidence level of each cell's interval, and of the tests for bold and for ranks.
        caption : str, optional
            Says what the table shows. The sentences that explain its numbers follow this.
        label : str, optional
            Names the table in reports and in its record key, and its files in the report's folder.

        Returns
        -------
        Table
            The table, with `to_markdown`, `to_latex`, `to_frame` and ``table[row, column]``.

        Raises
        ------
        ClaimError
            If the table is laid out wrongly, has too few columns to rank, or a cell can't be
            measured.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def accuracy(seed, mean):
        ...     return random.Random(seed + int(100 * mean)).gauss(mean, 0.01)
        >>> cells = {
        ...     "ours": {"wine": trial(accuracy, mean=0.9)},
        ...     "base": {"wine": trial(accuracy, mean=0.8)},
        ... }
        >>> with Session() as session:
        ...     table = session.claim("The accuracy of each method.").table(cells, seeds=10)
        >>> table["ours", "wine"].bold, table["base", "wine"].bold
        (True, False)
        """
        ask = partial(
            ask_table,
            cells=cells,
            seeds=seeds,
            best=best,
            overall=overall,
            level=level,
            caption=caption,
        )
        return self._runner.run_table(label, ask)

    @_records_unknown_keywords
    def curve(
        self,
        lines: Mapping[Any, Side | Mapping[Any, QuantityLike]],
        *,
        seeds: int | None = None,
        x: str | None = None,
        y: str | None = None,
        log_x: bool = False,
        log_y: bool = False,
        level: float = USUAL_LEVEL,
        label: str | None = None,
    ) -> Curve:
        """Measure how means change along an axis, and draw them as lines with bands.

        Each point is a measurement, and its band is that one point's range. It asserts nothing. A
        point at which a run is NaN or infinite says how many have diverged, and has no mean.

        Parameters
        ----------
        lines : dict
            At most 20 lines by their names, each with at most 10,000 points. A line is one of:

            - a quantity whose trials each give a list of numbers, which lie at 1, 2, 3, ..., or a
              dict from x to a number;
            - a dict from x to a quantity, where x is a number or a name;
            - a column of a recorded log, which ends where its shortest run does;
            - a plain number, which is drawn as a horizontal line.
        seeds : int, optional
            How many seeds to run for the lines of trials, as for `measure`.
        x : str, optional
            The label of the x axis. A log needs it, since it names the column of the steps.
        y : str, optional
            The label of the y axis. By default it is the name that all the quantities share, or
            else the key or column that they all pick. The unit from `named` is added.
        log_x : bool, default=False
            Whether the x axis is logarithmic.
        log_y : bool, default=False
            Whether the y axis is logarithmic.
        level : float, default=0.95
            The confidence level of each point's range.
        label : str, optional
            Names the curve in reports and in its record key. It is also saved in the report's
            folder, as a PDF and an SVG of this name.

        Returns
        -------
        Curve
            The curve, whose `to_frame` gives its numbers.

        Raises
        ------
        ClaimError
            If a line is written wrongly, its runs have different points, or seeds affect each
            other.

        Examples
        --------
        >>> import random
        >>> from pytest_claims import Session, trial
        >>> def losses(seed, speed):
        ...     noise = random.Random(seed)
        ...     return [noise.gauss(1 / (speed * epoch), 0.01) for epoch in range(1, 21)]
        >>> lines = {"ours": trial(losses, speed=2), "base": trial(losses, speed=1)}
        >>> with Session() as session:
        ...     curve = session.claim("The loss in training.").curve(lines, seeds=10, x="epoch")
        >>> means = curve.to_frame()
        >>> means.shape, round(float(means["ours"][1]), 1)
        ((20, 2), 0.5)
        """
        axes = CurveAxes(x=x, y=y, log_x=log_x, log_y=log_y)
        ask = partial(ask_curve, lines=lines, seeds=seeds, axes=axes, level=level)
        return self._runner.run_curve(label, ask)

    @_records_unknown_keywords
    def figure(
        self,
        draw: Callable[..., object],
        *quantities: QuantityLike,
        caption: str,
        label: str | None = None,
    ) -> None:
        """Attach a picture to the report. It is drawn when the claim ends.

        Call it before any check that may raise. Each quantity is drawn on the first of these:

        - the seeds on which the claim's checks have read that quantity;
        - the seeds on which they have read the figure's other quantities;
        - the seeds of the claim's largest check. On examples, it must be a check on the same list.

        Trials that are still missing on those seeds are run. If there are no such seeds, the claim
        is an error.

        No verdict rests on the trials that run only for a figure, so none of them is repeated. They
        see the claim's fixtures and patches.

        Parameters
        ----------
        draw : callable
            Is called as ``draw(axes, *values)``, with matplotlib axes and, for each quantity, the
            list of its values.
        *quantities : Quantity
            Trials or recorded runs, and anything computed from them.
        caption : str
            Stands under the picture.
        label : str, optional
            Also saves the picture in the report's folder, as a PDF and an SVG of this name.

        Raises
        ------
        ClaimError
            If `draw` is not a function, one of the others is not a quantity, or the claim's
            `Session` is closed.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> loss = recorded([0.051, 0.047, 0.055, 0.049, 0.052])
        >>> with Session() as session:
        ...     claim = session.claim("The loss is low.")
        ...     claim.figure(lambda axes, losses: axes.hist(losses), loss, caption="Losses.")
        ...     claim.less(loss, 0.1).verdict
        'supported'
        >>> session.record.claims[0].figures[0].caption
        'Losses.'
        """
        to_draw = tuple(quantity for quantity in quantities if isinstance(quantity, Quantity))
        are_all_quantities = len(to_draw) == len(quantities)
        if not callable(draw) or not are_all_quantities:
            raise ClaimError(
                "The method claim.figure takes a function that draws, then quantities."
            )
        label_text = None if label is None else str(label)
        self._runner.add_figure(FigureRequest(draw, to_draw, str(caption), label_text))

    def _compare(
        self,
        verb: Verb,
        a: Side,
        b: Side | Mapping[Name, Side],
        margin: float,
        limits: RequestedLimits,
        *,
        label: str | None,
        resolution: float | None,
        bounds: tuple[float, float] | None,
    ) -> ReturnedCheck | dict[Name, ReturnedCheck]:
        """Run `greater`, `less` or `equal`. Return its check, or the checks of rivals by name."""
        ask = partial(
            asking.ask_comparison,
            a=a,
            b=b,
            margin=margin,
            resolution=resolution,
            bounds=bounds,
            limits=limits,
            settings=self._settings,
        )
        checks = self._run_checks(verb, label, ask)
        if isinstance(b, Mapping):
            return dict(zip(b, checks, strict=True))
        return checks[0]

    def _run_checks(self, verb: Verb, label: object, ask: Ask) -> list[ReturnedCheck]:
        """Have the runner decide the questions that `ask` makes, and return their checks."""
        checks = self._runner.run_checks(verb, label, ask)
        # To a type checker, a `ReturnedCheck` is a `Check` whose numbers are not None. That holds
        # here, since the runner raises in place of returning a check that has ended in an error.
        return cast(list[ReturnedCheck], checks)

    def _record_and_raise(self, verb: Verb, label: object, misuse: Exception) -> None:
        """Record a check that ends in the error `misuse`, and raise that error."""

        def raise_misuse(blank: Question) -> NoReturn:
            """Take the place of an `ask` function that finds the verb's arguments wrong."""
            raise misuse

        # The runner calls the function, records what it raises, and raises that again.
        self._runner.run_checks(verb, label, raise_misuse)
