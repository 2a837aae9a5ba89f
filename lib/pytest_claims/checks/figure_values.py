"""Collecting the values that a figure draws, from recorded rows, from checks or from new trials.

A figure is drawn when its claim ends, since only then is it known what the checks have read, and on
which seeds. Fixtures are still in force at that time, but a patch by a `with` block or a decorator
is not. So a figure that is asked for under such a patch collects its values early: at once, and
again after each check, for as long as the patch lasts.
"""

from collections.abc import Sequence
from typing import Any

from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_rows import recorded_check
from pytest_claims.checks.on_trials.results_read import evaluate_on_seeds
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment, common_example_list
from pytest_claims.trials.experiments.properties import PropertyLeftOut
from pytest_claims.trials.patches.temporary_patches import TemporaryPatches

__tracebackhide__ = True

FigureData = list[list[Any]]  # for each quantity, its value on each seed


class FigureValues:
    """Collects the values of one figure.

    The claim's run uses it at three moments:

    1. It is made when the claim calls `figure`.
    2. `collect_while_patched` is called then, and again after each check. This does nothing unless
       the figure was asked for under a temporary patch.
    3. `at_the_end` is called when the claim ends, and returns the values to draw.

    Several methods take `with_all_properties`. A trial that returns a dataclass normally leaves the
    slow or huge properties out of its result, and reading one raises `PropertyLeftOut`. With True,
    the figure's trials run again and keep all properties.
    """

    def __init__(self, request: FigureRequest, trials: TrialChecks, root: str) -> None:
        """Note what the figure draws, and which temporary patches are in force at this moment.

        `trials` has the results of the claim's checks, and runs further trials. `root` is the
        folder in which the paths of recorded runs are looked up.
        """
        self.request = request
        self._trials = trials
        self._results_of_checks = trials.read
        self._root = root
        self._experiments: list[Experiment] = []
        for quantity in request.quantities:
            self._experiments += quantity.experiments
        self._patches = self._patches_that_new_trials_need()
        # The values or the error from the latest collection under those patches, if there was one.
        self._collected_early: FigureData | Exception | None = None

    def _patches_that_new_trials_need(self) -> TemporaryPatches:
        """Return the temporary patches under which the figure's own trials would have to run.

        Those are the patches in force now. But if the checks so far have used every experiment of
        the figure, it can draw their results. The slow search for patches is then skipped.
        """
        was_used_by_a_check = self._results_of_checks.has_noted_key
        if all(was_used_by_a_check(experiment) for experiment in self._experiments):
            return TemporaryPatches([])
        return TemporaryPatches.now()

    def collect_while_patched(self) -> None:
        """Collect the values now, if they need new trials under a patch that may soon end.

        The values are put aside for `at_the_end`. So is an error, which `at_the_end` raises.
        """
        is_under_patch = self._patches.are_in_force()  # False if there never was a patch
        # The figure takes its seeds from the checks, so it must wait for the first check on trials.
        has_seeds_to_draw = bool(self._results_of_checks.by_check)
        if is_under_patch and has_seeds_to_draw and self.needs_trials():
            try:
                self._collected_early = self._collect(with_all_properties=False)
            except Exception as error:
                self._collected_early = error

    def needs_trials(self) -> bool:
        """Tell whether the figure draws any trials that the claim's checks have not read."""
        on_trials = [quantity for quantity in self.request.quantities if not _is_recorded(quantity)]
        return not all(self._is_read_by_checks(quantity) for quantity in on_trials)

    def at_the_end(self, with_all_properties: bool = False) -> FigureData:
        """Return the values to draw as the claim ends.

        They are usually collected now. The exception is a figure that needs trials, and that was
        asked for under a patch which has since ended. Its trials would now run without the patch,
        so it gets the values that were collected while the patch held.
        """
        has_lost_its_patch = self._patches.has_any_ended()  # False if there never was a patch
        if has_lost_its_patch and (with_all_properties or self.needs_trials()):
            return self._values_collected_early(with_all_properties)
        return self._collect(with_all_properties)

    def _values_collected_early(self, with_all_properties: bool) -> FigureData:
        """Return the values that `collect_while_patched` put aside, or raise the error it met."""
        if isinstance(self._collected_early, Exception):
            raise self._collected_early
        # None means that the patch ended before any check had given the figure its seeds. And even
        # values that were collected can't serve `with_all_properties`, since they may lack some.
        if self._collected_early is None or with_all_properties:
            raise ClaimError(
                f"The figure {self.request.caption!r} was asked for under a patch, which ended "
                "before its trials could run. Make a check while the patch holds, such as "
                "claim.measure(q, seeds=10) on what the figure draws."
            )
        return self._collected_early

    def _collect(self, with_all_properties: bool) -> FigureData:
        """Get the values of every quantity. If a result lacks a property, start again with all."""
        quantities = self.request.quantities
        try:
            return [self._values_of(quantity, with_all_properties) for quantity in quantities]
        except PropertyLeftOut:
            return [self._values_of(quantity, with_all_properties=True) for quantity in quantities]

    def _values_of(self, quantity: Quantity, with_all_properties: bool) -> list[Any]:
        """Get one quantity's values: from its rows, else from the checks' results, else by trials.

        A summary that is only one number, such as a metric, has no values to draw and is refused.
        """
        has_value_on_each_seed = all(summary.is_by_seed for summary in quantity.summaries)
        if not has_value_on_each_seed:
            raise ClaimError(f"{quantity} is one number. Give a figure its columns or its tasks.")
        if _is_recorded(quantity):
            return recorded_check.values_of(quantity, self._root)
        if self._is_read_by_checks(quantity) and not with_all_properties:
            return self._results_of_checks.values_of(quantity)
        return self._values_from_new_trials(quantity, with_all_properties)

    def _values_from_new_trials(self, quantity: Quantity, with_all_properties: bool) -> list[Any]:
        """Run the trials that the quantity still lacks, and return its value on each seed."""
        seeds = self._seeds_for(quantity)
        results = {
            experiment: self._trials.for_figures.results(experiment, seeds, with_all_properties)
            for experiment in quantity.experiments
        }
        return evaluate_on_seeds(
            quantity, seeds, lambda experiment, seed: results[experiment][seed]
        )

    def _is_read_by_checks(self, quantity: Quantity) -> bool:
        """Tell whether the checks have read all the quantity's experiments on some common seed."""
        try:
            return bool(self._results_of_checks.seeds_of(quantity.experiments))
        except ClaimError:
            # A global that an experiment reads has changed, so its results can't be looked up.
            # The error is not lost: it is raised again when the figure runs that experiment.
            return False

    def _seeds_for(self, quantity: Quantity) -> Sequence[int]:
        """Choose the seeds, or the indices of the examples, on which to run the quantity.

        The first of these that exists is taken, and ClaimError is raised if none does:

        - the seeds on which checks have read the quantity's experiments;
        - those on which they have read the figure's other experiments, so that a scatter plot gets
          pairs;
        - those of the claim's largest check on the same list of examples, or on plain seeds.
        """
        example_lists = [experiment.examples for experiment in quantity.experiments]
        examples = common_example_list(example_lists, "This figure")  # None for plain seeds
        seeds = (
            self._seeds_shared_by(quantity.experiments, examples)
            or self._seeds_shared_by(self._experiments, examples)
            or self._seeds_of_largest_check(examples)
        )
        if seeds is not None:
            return seeds
        noun = "seeds" if examples is None else "examples of that list"
        raise ClaimError(
            f"The figure {self.request.caption!r} draws {quantity} on the {noun} that this claim's "
            "checks have read, and they have read none. Say how many it is to get, as in "
            "claim.measure(q, seeds=10)."
        )

    def _seeds_shared_by(
        self, experiments: Sequence[Experiment], examples: ExampleList | None
    ) -> list[int]:
        """List the seeds on which the checks have read every one of these experiments.

        If one was read on the seeds 1, 2 and 3, and another on 1 and 2, that gives [1, 2]. An
        experiment is ignored if no check has read it, or if it does not sample from `examples`,
        where None stands for plain seeds.
        """
        seeds_read_of = self._results_of_checks.seeds_of
        experiments_with_results = [
            experiment
            for experiment in experiments
            if _is_same_list(experiment.examples, examples) and seeds_read_of([experiment])
        ]
        return seeds_read_of(experiments_with_results)

    def _seeds_of_largest_check(self, examples: ExampleList | None) -> list[int] | None:
        """Return the seeds of the largest check on these examples, or None if there is no check."""
        checks = self._results_of_checks.by_check
        seed_lists = [check.seeds for check in checks if _is_same_list(check.examples, examples)]
        return max(seed_lists, key=len, default=None)


def _is_recorded(quantity: Quantity) -> bool:
    """Tell whether the quantity reads columns of recorded runs."""
    return bool(quantity.columns)


def _is_same_list(one: ExampleList | None, other: ExampleList | None) -> bool:
    """Tell whether two lists of examples are the same. None stands for plain seeds."""
    if one is None or other is None:
        return one is other
    return one.is_same(other)
