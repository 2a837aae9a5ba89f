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

    It is made when the claim asks for the figure. `collect_while_patched` is called then and after
    each check, and may put values aside. `at_the_end` returns the values to draw.

    By default, a trial that returns a dataclass leaves its slow or huge properties out of the
    result, and reading one raises `PropertyLeftOut`. Where a method takes `with_all_properties`,
    True runs every trial of the figure again with those properties kept.
    """

    def __init__(self, request: FigureRequest, trials: TrialChecks, root: str) -> None:
        """Note what the figure draws, and which temporary patches are in force at this moment.

        `trials` has the results of the claim's checks, and runs further trials. `root` is the
        folder in which the paths of recorded runs are looked up.
        """
        self.request = request
        self._trials = trials
        self._read = trials.read
        self._root = root
        self._experiments: list[Experiment] = []
        for quantity in request.quantities:
            self._experiments += quantity.experiments
        self._patches = self._patches_that_new_trials_need()
        # The values or the error from the latest collection under those patches, if there was one.
        self._collected_early: FigureData | Exception | None = None

    def _patches_that_new_trials_need(self) -> TemporaryPatches:
        """Return the temporary patches now in force, or none if the figure has no new experiment.

        An experiment is new if no check has used it. A check notes the key of each that it uses.
        """
        if all(self._read.has_noted_key(experiment) for experiment in self._experiments):
            return TemporaryPatches([])
        return TemporaryPatches.now()

    def collect_while_patched(self) -> None:
        """Collect the values now, if they need new trials under a patch that may soon end.

        This waits for the claim's first check on trials, which settles the seeds to draw. An error
        is kept for `at_the_end` to raise.
        """
        has_check_on_trials = bool(self._read.by_check)
        if self._patches.are_in_force() and has_check_on_trials and self.needs_trials():
            try:
                self._collected_early = self._collect(with_all_properties=False)
            except Exception as error:
                self._collected_early = error

    def needs_trials(self) -> bool:
        """Tell whether the figure draws any trials that the claim's checks have not read."""
        # A quantity that has `columns` is recorded, and needs no trials.
        on_trials = [quantity for quantity in self.request.quantities if not quantity.columns]
        return not all(self._is_read_by_checks(quantity) for quantity in on_trials)

    def at_the_end(self, with_all_properties: bool = False) -> FigureData:
        """Return the values to draw as the claim ends.

        They are usually collected now. But if the figure was asked for under a patch that has
        ended, no trial may run for it any more. If it needs any, it gets the values that were
        collected under the patch.
        """
        if self._patches.have_ended():
            would_run_trials = with_all_properties or self.needs_trials()
            if would_run_trials:
                return self._values_from_under_patch(with_all_properties)
        return self._collect(with_all_properties)

    def _values_from_under_patch(self, with_all_properties: bool) -> FigureData:
        """Return what `collect_while_patched` has collected, or raise the error that it met.

        Raises ClaimError if it collected nothing, or if all properties are wanted, which its values
        may lack.
        """
        if isinstance(self._collected_early, Exception):
            raise self._collected_early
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
        if quantity.columns:
            return recorded_check.values_of(quantity, self._root)
        if self._is_read_by_checks(quantity) and not with_all_properties:
            return self._read.values_of(quantity)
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
            return bool(self._read.seeds_of(quantity.experiments))
        except ClaimError:
            # Looking up an experiment's key fails if a global that it reads has changed. The same
            # error is raised again if the figure goes on to run the experiment.
            return False

    def _seeds_for(self, quantity: Quantity) -> Sequence[int]:
        """Choose the seeds, or the indices of the examples, on which to run the quantity.

        The first of these that exists is taken, and ClaimError is raised if none does:

        - the seeds on which checks have read the quantity's experiments;
        - those on which they have read the figure's other experiments, so that a scatter plot gets
          pairs;
        - those of the claim's largest check on the same list of examples, or on plain seeds.
        """
        lists = [experiment.examples for experiment in quantity.experiments]
        examples = common_example_list(lists, "This figure")
        seeds_of_quantity = self._seeds_read_among(quantity.experiments, examples)
        if seeds_of_quantity:
            return seeds_of_quantity
        seeds_of_figure = self._seeds_read_among(self._experiments, examples)
        if seeds_of_figure:
            return seeds_of_figure
        checks = [check for check in self._read.by_check if _is_same_list(check.examples, examples)]
        if checks:
            return max((check.seeds for check in checks), key=len)
        noun = "seeds" if examples is None else "examples of that list"
        raise ClaimError(
            f"The figure {self.request.caption!r} draws {quantity} on the {noun} that this claim's "
            "checks have read, and they have read none. Say how many it is to get, as in "
            "claim.measure(q, seeds=10)."
        )

    def _seeds_read_among(
        self, experiments: Sequence[Experiment], examples: ExampleList | None
    ) -> list[int]:
        """List the seeds on which the checks have read all of these experiments.

        An experiment is ignored if no check has read it, or if it does not sample from `examples`,
        where None stands for plain seeds.
        """
        read = [
            experiment
            for experiment in experiments
            if _is_same_list(experiment.examples, examples) and self._read.seeds_of([experiment])
        ]
        return self._read.seeds_of(read)


def _is_same_list(one: ExampleList | None, other: ExampleList | None) -> bool:
    """Tell whether two lists of examples are the same. None stands for plain seeds."""
    if one is None or other is None:
        return one is other
    return one.is_same(other)
