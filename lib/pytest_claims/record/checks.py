"""The part of the record's schema that holds one check.

A `Check` is both what a verb returns and what `report.json` stores. The rules of `schema.py` for
changing a field hold here too. docs/reference/record.md is for readers of the JSON.
"""

from typing import Literal

from msgspec import Struct

from pytest_claims.record.choices import ChoiceEntry
from pytest_claims.record.stored_numbers import StoredInterval, StoredNumber, as_interval
from pytest_claims.rules import rule_for
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.rules.verdicts import SequentialRule

# Every verb other than "usually", "reproduces" and "measure" is treated as a test of a mean: that
# the mean lies in the check's region. The code singles out those three by name, as `rule_for` does,
# so a new verb gets a mean's rules unless it is given branches of its own. A new verb needs no new
# `FORMAT`, though earlier releases can't open a record that has it.
Verb = Literal["greater", "less", "equal", "usually", "reproduces", "measure"]
Verdict = Literal["supported", "refuted", "inconclusive", "error", "measured"]
# Why a check is not verified. `Check.unverified_cause` explains each.
UnverifiedCause = Literal["noise", "local", "unknown", "off", "outside", "file", "cache"]


class ExperimentEntry(Struct, kw_only=True, frozen=True):
    """One experiment that a check ran."""

    call: str  # the function and its arguments, as text
    unshared: str | None = None  # why other checks could not borrow its results, if they could not
    seconds: float = 0.0  # the time of its trials
    # A digest of each thing that its results depend on and that `call` does not show. The names
    # are such as "module:models", "argument:data", "file:train.csv" and "variable:RATE".
    inputs: dict[str, str] = {}


class ConditionEntry(Struct, kw_only=True, frozen=True):
    """What the two sides were, in a condition such as the `a > b` of `usually(a > b)`.

    Each list has two items, the first for a and the second for b. A list with a default may also be
    empty.
    """

    symbol: str  # such as ">" or "=="
    sides: list[str]  # the code of each side, such as "train(rate=0.1)['loss']"
    names: list[str | None]  # the name that the author gave each side, if any
    unit: str | None = None
    means: list[float | None]  # None for a side that was infinite on some seed
    short_sides: list[str] = []  # the code of each side, shortened
    constants: list[float | None] = []  # the value of a plain number, and None for a quantity
    range: StoredInterval = (None, None)  # the confidence interval of the mean of a - b
    infinite: list[int] = []  # on how many seeds each side was infinite; empty if neither ever was


class RowSource(Struct, kw_only=True, frozen=True):
    """What was read of one column of recorded runs, so that reports can say it."""

    column: str
    runs: int  # how many runs gave a value
    rows: int  # from how many rows those values were taken. A run in a log has many.
    files: int = 0  # how many files they are in, or 0 if the frame was given in Python
    runs_by: list[str] = []  # the columns that tell the runs of a log apart
    ordered_by: list[str] = []  # the counters that order the steps of a log
    # The lowest and the highest step at which any run was read, such as (90, 100) if the shortest
    # run ended at epoch 90 and the longest at 100. The steps are those of `ordered_by[0]`.
    ends: StoredInterval | None = None
    # After `.highest("val_acc")`, `best` is "highest" and `best_in` is "val_acc". Both are None
    # unless the runs were read at their best step.
    best: Literal["highest", "lowest"] | None = None
    best_in: str | None = None
    left_out: dict[str, int] = {}  # how many rows or runs were left out, by the reason


class CountedRows(Struct, kw_only=True, frozen=True):
    """The recorded runs that a check counted.

    Paired sides have one count, such as [5], and their values are in `Check.values`. Independent
    sides have a count each, such as [5, 8], and their values are in `samples`.

    Of a large frame, the record keeps the values of only some runs. The counts include every run.
    """

    noun: str = "run"  # the word for one run in sentences, such as "run" or "row"
    counts: list[int]  # one count if the sides are paired, and one for each side if independent
    as_claimed: int | None = None  # how many runs have a value in the claimed region
    dropped: int = 0  # how many runs were left out for an empty cell
    averaged: bool = False  # whether each run is the average of several rows
    samples: list[list[float]] = []  # the values of each side, only if the sides are independent
    sources: list[RowSource] = []  # what was read of each column
    time: str | None = None  # the `time=` column, by which the rows were cut into periods
    contents: dict[str, str] = {}  # a digest of the cells that were read, by the frame's title


class Basis(Struct, kw_only=True, frozen=True):
    """What counts as one observation, where that is not one seed, example or row.

    `noun` and `count` say what the estimate rests on, in one of three kinds:

    - "groups": a mean over groups of rows or examples, such as 40 passages.
    - "metric": a metric such as F1, on 500 rows, or on 40 passages if the rows are in groups.
    - "tasks": a statistic across tasks, such as 26 games. Here the observations are not the games
      but the runs of each game, which `runs` counts.
    """

    kind: Literal["groups", "metric", "tasks"]
    noun: str  # what sentences call one of the things that are counted, such as "passage"
    count: int  # how many of them there are
    error: float | None = None  # the standard error, if it is not that of a plain mean
    freedom: float | None = None  # the degrees of freedom of that error
    statistic: str | None = None  # across tasks: "mean" or "iqm"
    runs: tuple[int, int] | None = None  # across tasks: the fewest and the most runs of any task
    halves: bool = False  # whether the error is from leaving out random halves, as for a median


class TaskSize(Struct, frozen=True):
    """A check's estimate on one task alone."""

    name: str
    mean: float
    range: StoredInterval = (None, None)  # open if the task's runs show no variation


class Check(Struct, kw_only=True, frozen=True):
    """The answer to one call of a verb, such as `claim.greater` or `claim.measure`.

    A check holds its verdict, its estimate, and the values that they rest on. It is frozen, and
    `report.json` stores the same fields. For `claim.greater(a, b)`, the values are those of a - b,
    and so are the estimate, the intervals and the region. A unit such as "%" changes only how
    reports show them. An interval is a pair `(low, high)`, in which None is an open end.

    The attributes come in four groups: the answer, what was asked and read, how the verdict was
    reached, and how the trials ran. Most code needs only the first group.

    Attributes
    ----------
    verdict : {"supported", "refuted", "inconclusive", "measured", "error"} or None
        The check's answer. None means that its claim was skipped before there was one.
    mean : float or None
        The estimate as a number, or None if there is none, as after an error.
    sd : float or None
        The standard deviation of the values. For independent samples, it is that of the difference
        between one run of each.
    values : list of float
        The value on each seed: a - b, or a alone for `reproduces`, or 0 or 1 for `usually`. After
        an error, the last may be "nan", "inf" or "-inf". Of recorded runs, the record keeps at most
        2,000. The list is empty for independent samples, for a metric, and for a summary across
        tasks that is of recorded runs or is an IQM.
    seeds : list of int
        The seed of each value, or the place of its example in the list. For recorded runs, these
        are the values of the `by` column if they are whole numbers, and otherwise positions.
    size : int
        How many seeds, examples or rows were read.
    range : tuple of (float or None, float or None)
        The ordinary two-sided confidence interval of the estimate. This is the one to quote.
    level : float
        The confidence level of `range`, which is 0.95 unless a measurement asks for another.
    interval : tuple of (float or None, float or None)
        The interval that decided the check. For a measurement it is the range. Both ends are None
        for `reproduces`, and if all values are identical.
    region : tuple of (float or None, float or None)
        The interval in which the check claims that the mean lies.
    estimate : float, str or None
        The mean of the values, or the value of a summary, as the record stores it. One that is not
        finite is a string.
    notes : list of str
        Sentences on anything that a reader should know, such as why the check is not verified.

    key : str
        The name that follows the check from run to run: its claim's key, "#", and its label or its
        position in the claim.
    label : str or None
        The `label` that the verb was given.
    verb : {"greater", "less", "equal", "usually", "reproduces", "measure"}
        The method of `Claim` that made the check.
    table : str or None
        The key of the table that this measurement is a cell of, if any.
    diverged : int
        How many runs of a cell were infinite or NaN. If any were, the check measures their share.
    sides, short_sides : list of str
        The code of each side, whole and shortened.
    names : list of (str or None)
        The name that `named` has given each side, if any.
    unit : str or None
        The unit of the sides.
    constants : list of (float or None)
        The value of each side that is a plain number, and None for a quantity.
    means : list of float
        The mean of each side of a comparison.
    condition : ConditionEntry or None
        The two sides of the condition, if `usually` was given one that compares them.
    choices : list of ChoiceEntry
        What each `best_of` in the sides has chosen. An entry has the name of the `chosen`
        candidate, and the `name` and `mean` score of each of its `candidates`.
    printed : float or None
        The published figure that `reproduces` was given.
    examples : int or None
        The length of the list of examples, if the check read one.
    rows : CountedRows or None
        What was counted of recorded runs, if the check read any.
    basis : Basis or None
        What counts as one observation, if that is not a seed, an example or a row.
    tasks : list of TaskSize
        The estimate on each task alone. Of more than 200, only the lowest and the highest are kept.
    folds : int or None
        The k of a k-fold cross-validation, if the rows are its folds.

    alpha : float
        The chance of a wrong verdict that the check allows. It is 0 if the check infers nothing.
    rule : {"t", "betting"} or None
        The sequential rule, if the check could stop after any seed.
    test : {"t", "welch", "binomial", "exact", "betting"} or None
        The test, if the check had one look at a fixed sample, as with `seeds=` or recorded runs.
    p_value : float or None
        The one-sided p-value of support, after one look.
    detectable : float or None
        How far inside the region the estimate had to be for support, after one look.
    rules : int
        The edition of the rules. It rises when the same values could get another verdict.
    min_seeds, max_seeds : int or None
        The seeds that the author wants read before any verdict, and the most that may be read.
    least_seeds : int or None
        The seeds that had to be read before the check could be supported.
    more_seeds : int or None
        A forecast of the further seeds that would decide an inconclusive check. It is None if the
        estimate lies on the region's boundary.
    resolution : float or None
        The step of a discrete metric.
    bounds : tuple of (float, float) or None
        The least and the greatest possible value, for a rule that holds for any distribution.
    yes_or_no : bool
        Whether the sides are only ever true or false, so that the exact rule chose the `bounds`.
    allows_for_skew : bool
        Whether `interval` is widened for skewed values.
    identical : bool
        Whether all values were the same.
    never_varied : list of bool
        Whether each of two sides had the same value every time.

    verified : bool or None
        Whether a trial that was run again in a fresh process gave the same result. It is None for
        recorded runs, and in a record from before there were such repeats.
    unverified_cause : {"noise", "local", "unknown", "off"} or None
        Why the check is not verified: the experiment's results vary by themselves, it ran in the
        claim's own process, the reason could not be found, or `claims_verify` is false. A record
        of an earlier release may also have "outside", "file" or "cache".
    experiments : list of ExperimentEntry
        The experiments that the check ran.
    seconds : float
        The time that the check took.
    error : str or None
        The message, if the check ended in an error.
    replay : str or None
        The command that runs the seed of that error again.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> runs = recorded({"ours": [0.92, 0.94, 0.93, 0.95], "base": [0.85, 0.88, 0.86, 0.87]})
    >>> with Session() as session:
    ...     claim = session.claim("Ours gains over 2 points.")
    ...     check = claim.greater(runs["ours"], runs["base"], by=0.02)
    >>> check.verdict
    'supported'
    >>> check.region
    (0.02, None)
    >>> round(check.mean, 3), check.size
    (0.07, 4)
    >>> [round(end, 3) for end in check.range]
    [0.057, 0.083]
    """

    # The record's JSON has the fields in this order. The docstring explains them by topic.
    key: str = ""
    label: str | None = None
    table: str | None = None
    verb: Verb
    verdict: Verdict | None
    region: StoredInterval = (None, None)
    alpha: float = 0.0
    estimate: StoredNumber | None = None
    interval: StoredInterval = (None, None)
    range: StoredInterval = (None, None)
    level: float = USUAL_LEVEL
    sd: float | None = None
    rule: Literal["t", "betting"] | None = None
    test: Literal["t", "welch", "binomial", "exact", "betting"] | None = None
    p_value: float | None = None
    detectable: float | None = None
    rows: CountedRows | None = None
    basis: Basis | None = None
    tasks: list[TaskSize] = []
    resolution: float | None = None
    bounds: tuple[float, float] | None = None
    yes_or_no: bool = False
    examples: int | None = None
    folds: int | None = None
    rules: int = 1
    allows_for_skew: bool = False
    min_seeds: int | None = None
    least_seeds: int | None = None
    max_seeds: int | None = None
    more_seeds: int | None = None
    diverged: int = 0
    identical: bool = False
    never_varied: list[bool] = []
    printed: float | None = None
    sides: list[str] = []
    short_sides: list[str] = []
    constants: list[float | None] = []
    names: list[str | None] = []
    unit: str | None = None
    means: list[float] = []
    condition: ConditionEntry | None = None
    choices: list[ChoiceEntry] = []
    experiments: list[ExperimentEntry] = []
    seconds: float = 0.0
    error: str | None = None
    replay: str | None = None
    verified: bool | None = None
    unverified_cause: UnverifiedCause | None = None
    notes: list[str] = []
    seeds: list[int] = []
    values: list[StoredNumber] = []

    @property
    def mean(self) -> float | None:
        """The estimate as a number, or None if there is none or it is not finite."""
        return None if isinstance(self.estimate, str) else self.estimate

    @property
    def numbers(self) -> list[float]:
        """The values that are finite. That is all of them, unless the check ended in an error."""
        return [value for value in self.values if not isinstance(value, str)]

    @property
    def size(self) -> int:
        """The public name for `sample_size`: how many seeds, examples or rows were read."""
        return self.sample_size

    # Plainer names for some stored fields, which can't be renamed because old records must open.

    @property
    def all_values_are_equal(self) -> bool:
        """Whether the value was the same on every seed, example or row."""
        return self.identical

    @property
    def counted_rows(self) -> CountedRows | None:
        """What was counted of recorded runs, or None if the check read none."""
        return self.rows

    @property
    def one_look_test(self) -> str | None:
        """The name of the rule, such as "welch", if the check had one look, and otherwise None."""
        return self.test

    @property
    def clearance_for_support(self) -> float | None:
        """How far inside the region the estimate had to be for support, after one look."""
        return self.detectable

    @property
    def published_figure(self) -> float | None:
        """The figure that `reproduces` was given, or None for any other verb."""
        return self.printed

    @property
    def edition_of_rules(self) -> int:
        """The edition of the statistical rules in the release that decided the check, from 1."""
        return self.rules

    @property
    def sides_are_yes_or_no(self) -> bool:
        """Whether the sides are only ever true or false."""
        return self.yes_or_no

    # What follows from the stored fields.

    @property
    def sample_size(self) -> int:
        """How many seeds, examples or rows were read. Independent samples are added up."""
        if self.counted_rows:
            return sum(self.counted_rows.counts)
        return len(self.seeds)  # on examples, `seeds` holds their places in the list

    @property
    def has_all_values(self) -> bool:
        """Whether `numbers` has the whole sample. Of a large frame, the record keeps only some."""
        return len(self.numbers) == self.sample_size

    @property
    def is_sequential(self) -> bool:
        """Whether a sequential rule decided the check, so that it could stop after any seed."""
        return self.rule is not None

    @property
    def is_on_examples(self) -> bool:
        """Whether the check read a list of examples."""
        return bool(self.examples)

    @property
    def is_on_periods(self) -> bool:
        """Whether the check read rows that follow each other in time, and cut them into periods."""
        return bool(self.counted_rows and self.counted_rows.time)

    @property
    def is_across_tasks(self) -> bool:
        """Whether the estimate is a statistic across tasks."""
        return self.basis is not None and self.basis.kind == "tasks"

    @property
    def has_independent_samples(self) -> bool:
        """Whether the two sides are recorded runs that are not paired."""
        return bool(self.counted_rows and self.counted_rows.samples)

    @property
    def noun(self) -> str:
        """The word for what each value comes from, such as "seed", "example" or "run"."""
        if self.counted_rows:
            return self.counted_rows.noun
        if self.is_on_examples:
            groups = self.basis  # set if the examples are in groups, each of which gives one value
            return groups.noun if groups else "example"
        return "seed"

    @property
    def observations(self) -> tuple[int, str]:
        """The number of independent observations, and the word for one, as in (40, "passage").

        If the check rests on several samples, the number is the size of the smallest.
        """
        if not self.counted_rows:  # each seed or example is one observation
            return self.sample_size, self.noun
        if not self.basis:  # each recorded run is one observation
            runs_by_side = self.counted_rows.counts
            return min(runs_by_side), self.noun
        runs_per_task = self.basis.runs  # the fewest and the most, in a statistic across tasks
        if runs_per_task:
            return min(runs_per_task), self.noun
        return self.basis.count, self.basis.noun  # groups of rows, or the rows of a metric

    @property
    def observations_in_list(self) -> int:
        """For a check on examples: how many observations the whole list would give.

        That is the number of examples, or the number of groups if the examples are in groups.
        """
        if self.basis:  # the examples are in groups
            return self.basis.count
        return self.examples or 0

    @property
    def hits(self) -> int:
        """On how many seeds or rows the condition held, for a check that `is_share`.

        A share of 0.75 on 40 seeds is 30 hits.
        """
        share = self.mean or 0  # there is no mean after an error
        return round(share * self.sample_size)

    @property
    def count_in_region(self) -> int:
        """How many single seeds or rows have a value in the claimed region."""
        # The record may keep only some values of recorded runs, but this count is of them all.
        if self.counted_rows and self.counted_rows.as_claimed is not None:
            return self.counted_rows.as_claimed
        low, high = as_interval(self.region)
        return sum(low < value < high for value in self.numbers)

    @property
    def is_measurement(self) -> bool:
        """Whether the check only estimates a mean, and asserts nothing."""
        return self.verb == "measure"

    @property
    def is_share(self) -> bool:
        """Whether the estimate is the share of the seeds or rows on which a condition held."""
        # `usually` always estimates a share. Another verb may too, as in `measure(a > b)`, and the
        # record then names the binomial test.
        return self.verb == "usually" or self.test == "binomial"

    @property
    def is_summary(self) -> bool:
        """Whether the estimate comes from all rows at once, and is not the mean of `values`.

        That is so for a metric or a statistic across tasks. The exception is a mean across tasks
        that was taken on each seed, which has ordinary `values` and no counted rows.
        """
        if self.counted_rows is None or self.basis is None:
            return False
        return self.basis.kind in ("metric", "tasks")

    @property
    def has_inference(self) -> bool:
        """Whether a statistical test gave the verdict. `measure` and `reproduces` have none."""
        if self.is_measurement:  # it may name a test, such as "binomial", but asserts nothing
            return False
        return self.is_sequential or self.one_look_test is not None

    @property
    def is_unverified(self) -> bool:
        """Whether the check has a verdict that no repeat has confirmed.

        This is false for recorded runs, which have nothing to repeat, and after an error.
        """
        return self.verified is False and self.verdict not in (None, "error")

    @property
    def stopped_early(self) -> bool:
        """Whether the values made the check stop, after its fewest seeds and before its most.

        Reports warn of this. A check that stops as soon as its values look convincing tends to stop
        on a lucky stretch, which exaggerates its estimate. A check that stops at its minimum of
        seeds, or at its budget, has no such bias.
        """
        is_decided = self.verdict in ("supported", "refuted")
        if not self.is_sequential or not is_decided:
            return False
        if self.all_values_are_equal:  # values that never vary have no lucky stretch
            return False
        went_past_minimum = self.sample_size > self._seeds_required_for_verdict()
        stopped_before_budget = self.max_seeds is not None and self.sample_size < self.max_seeds
        return went_past_minimum and stopped_before_budget

    def _seeds_required_for_verdict(self) -> int:
        """Return how many seeds the check had to read before it could give its verdict."""
        if self.verdict == "supported":
            seeds_before_support = self.least_seeds or 0
            return max(self.min_seeds or 0, seeds_before_support)
        return self.min_seeds or 0

    def sequential_rule(self) -> SequentialRule | None:
        """Rebuild the sequential rule that decided this check, or return None if it had none.

        Plots and forecasts use it to see what the rule would say of other samples.
        """
        if not self.is_sequential:
            return None
        rule = rule_for(
            self.verb,
            as_interval(self.region),
            self.alpha,
            self.resolution,
            self.bounds,
            is_yes_or_no=self.yes_or_no,
            allows_for_skew=self.allows_for_skew,
            seeds_before_support=self.least_seeds,
        )
        # For `measure` and `reproduces`, `rule_for` returns a rule of another kind.
        return rule if isinstance(rule, SequentialRule) else None
