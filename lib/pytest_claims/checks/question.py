"""`Question`: what a check asks, before any value has been read.

A verb makes it of its arguments, in `asking.py`. `on_trials/` or `on_rows/` then answers it with a
`Check`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_claims.errors import ClaimError
from pytest_claims.quantities.inputs import Summary, Tuning, tunings_of
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.record import Verb
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.rules.samples import Interval
from pytest_claims.seeds import block_seeds
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment, common_example_list


@dataclass(frozen=True, eq=False)
class Question:
    """Asks whether the mean of the first side, less any second side, lies inside the region.

    On examples, every field that says "seeds" counts examples, or groups of them.

    Attributes
    ----------
    key : str
        The check's record key.
    label : str or None
        The author's name for the check.
    verb : Verb
        The method of `Claim` that asks it.
    sides : sequence of Quantity
        A plain number is a quantity with no inputs. A test of a mean always has two sides, of which
        the second may be the number 0. `usually` and `reproduces` have one, and `measure` either.
    region : Interval
        Where the check claims that the mean lies.
    alpha : float
        The chance of a wrong verdict. It is 0 for `reproduces` and `measure`, which infer nothing.
    level : float
        The confidence level of the range that reports quote.
    min_seeds : int or None
        The seeds that the author wants read before any verdict.
    seeds_before_support : int or None
        The seeds that a mean needs before it may be supported. A refutation need not wait for them.
    max_seeds : int or None
        The budget.
    one_look : bool
        Whether the rule is asked just once: at exactly `max_seeds` seeds, or on all recorded runs.
    resolution : float or None
        The step of a discrete metric, if the author has given one.
    bounds : Interval or None
        The limits between which every value lies, if they are known.
    folds : int or None
        The k of the cross-validation, if the rows are its folds.
    is_yes_or_no, allows_for_skew : bool
        Whether the values are only true or false, and whether the interval is widened for skewed
        values. These two are set later, from the values that have been read.
    expects_refutation : bool
        Whether the claim is marked `expect_refuted`.
    table : str or None
        The record key of the table that this measurement is a cell of.
    is_cell : bool
        Whether the measurement follows the lenient rules of a table's cells. It may then have a
        single run, and diverged runs are counted and are no error.
    tunings_of_column : sequence of Tuning
        For a cell: the calls of `best_of` in any cell of its column. The cell leaves out their
        tuning runs, so that all cells of the column use the same recorded runs and stay paired.
    printed : float or None
        For `reproduces`: the number that the source text has printed, such as 0.91.
    seeds : sequence of int or None
        For `reproduces`: the very seeds that the figure was measured on.
    """

    key: str
    label: str | None
    verb: Verb
    sides: Sequence[Quantity] = ()
    region: Interval = (-math.inf, math.inf)
    alpha: float = 0.0
    level: float = USUAL_LEVEL
    min_seeds: int | None = None
    seeds_before_support: int | None = None
    max_seeds: int | None = None
    one_look: bool = False
    resolution: float | None = None
    bounds: Interval | None = None
    folds: int | None = None
    is_yes_or_no: bool = False
    allows_for_skew: bool = False
    expects_refutation: bool = False
    table: str | None = None
    is_cell: bool = False
    tunings_of_column: Sequence[Tuning] = ()
    printed: float | None = None
    seeds: Sequence[int] | None = None

    @property
    def experiments(self) -> tuple[Experiment, ...]:
        """The experiments of all sides, each once."""
        experiments: list[Experiment] = []
        for side in self.sides:
            experiments += side.experiments
        return tuple(dict.fromkeys(experiments))

    @property
    def summaries(self) -> tuple[Summary, ...]:
        """The metrics and the statistics across tasks of all sides, each once."""
        summaries: list[Summary] = []
        for side in self.sides:
            summaries += side.summaries
        return tuple(dict.fromkeys(summaries))

    @property
    def tunings(self) -> tuple[Tuning, ...]:
        """The calls of `best_of` in all sides, each once."""
        return tunings_of(self.sides)

    @property
    def varying_sides(self) -> list[Quantity]:
        """The sides that are no plain numbers."""
        return [side for side in self.sides if side.inputs]

    @property
    def has_fixed_seeds(self) -> bool:
        """Whether it reads exactly the seeds of `reproduces`, whatever the run's seed block."""
        return bool(self.seeds)

    @property
    def is_sequential(self) -> bool:
        """Whether its rule is asked after every seed, so that the check may stop early."""
        is_a_test = bool(self.alpha)  # `measure` and `reproduces` have an alpha of 0
        return is_a_test and not self.one_look

    @cached_property
    def examples(self) -> ExampleList | None:
        """The list of examples that the check reads, if it has one. Seeds are then indices into it.

        It is None for a check on seeds, and for a check on summaries, in which each task may have a
        list of its own. Raises ClaimError if the experiments sample from different lists, or mix
        examples with `SEEDS(n)`.
        """
        if self.summaries:
            return None
        lists = [experiment.examples for experiment in self.experiments]
        examples = common_example_list(lists, "This check")  # the words that open its error
        has_batches = any(experiment.batch_size for experiment in self.experiments)
        if examples is not None and has_batches:
            raise ClaimError("A check reads either examples or batches of SEEDS, and not both.")
        return examples

    @property
    def noun(self) -> str:
        """The word with which messages point to one trial: "seed" or "example"."""
        return "seed" if self.examples is None else "example"

    @property
    def is_recorded(self) -> bool:
        """Whether any side reads recorded runs."""
        return any(side.columns for side in self.sides)

    @property
    def is_by_seed(self) -> bool:
        """Whether the check gets one value from each seed or example, and can read them one by one.

        It is True for trials, and for a mean across tasks that run on seeds. It is False for
        recorded runs, which are read all at once, and for a metric such as F1, which has no value
        on a single example.
        """
        return not self.is_recorded and all(summary.is_by_seed for summary in self.summaries)

    @property
    def is_by_group(self) -> bool:
        """Whether the examples come in groups, and each whole group counts as one observation.

        It is False for `reproduces`, which takes the plain mean of exactly the examples it lists.
        """
        has_groups = self.examples is not None and self.examples.groups is not None
        return has_groups and not self.has_fixed_seeds

    def seeds_in_order(self, block: int) -> Iterable[int]:
        """Return the seeds, or the indices of examples, in the order that the check reads them.

        `block` is the run's seed block. It also decides how a list of examples is shuffled.
        """
        if self.seeds:  # `reproduces` lists its own
            return self.seeds
        if self.examples is None:
            budget = self.max_seeds or 0  # a question that has no budget reads no seeds
            return block_seeds(block, budget)
        # A share needs one yes or no from each group, so `usually` reads one example of each.
        one_of_each_group = self.verb == "usually"
        max_groups = self.max_seeds  # where examples come in groups, the budget counts the groups
        return self.examples.indices(block, max_groups=max_groups, one_per_group=one_of_each_group)
