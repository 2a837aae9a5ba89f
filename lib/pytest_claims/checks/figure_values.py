"""The values that a figure draws, and the trials that it runs to get those that no check has read.

A figure is drawn when its claim ends, since only then is it known what the checks have read, and on
which seeds. Fixtures are still in force at that time, but a patch by a `with` block or a decorator
is not. So a figure that is asked for under such a patch collects its values early: at once, and
again after each check, for as long as the patch lasts.

No verdict rests on a figure's trials, so they get no repeat in search of state. Results that they
borrow are confirmed, though, since those may come from a claim with other patches.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_rows.recorded_check import RecordedCheck
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.quantity import Evaluator, Quantity
from pytest_claims.quantities.values import Accepted
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment, one_list
from pytest_claims.trials.experiments.properties import PropertyLeftOut
from pytest_claims.trials.patches.passing_patches import PassingPatches

__tracebackhide__ = True

FigureData = list[list[Any]]  # for each quantity, its value on each seed


class FigureValues:
    """Collects the values of one figure."""

    def __init__(self, request: FigureRequest, trials: TrialChecks, root: str) -> None:
        self.request, self._trials, self._root = request, trials, root
        experiments = [e for quantity in request.quantities for e in quantity.experiments]
        may_need_trials = not all(map(trials.has_run, experiments))
        self._patches = PassingPatches.now() if may_need_trials else PassingPatches()
        self._early: FigureData | Exception | None = None

    def collect_while_patched(self) -> None:
        """Collect the values now if a patch may end before the claim does. An error can wait."""
        if self._patches.are_in_force() and self._trials.samples and self.needs_trials():
            try:
                self._early = self._collect(with_all_properties=False)
            except Exception as error:
                self._early = error

    def needs_trials(self) -> bool:
        on_trials = [quantity for quantity in self.request.quantities if not quantity.columns]
        return not all(map(self._is_read, on_trials))

    def at_the_end(self, with_all_properties: bool = False) -> FigureData:
        """Give the values to draw. With all properties, every trial of the figure runs again."""
        if not self._patches.have_ended() or not (with_all_properties or self.needs_trials()):
            return self._collect(with_all_properties)
        if isinstance(self._early, Exception):
            raise self._early
        if self._early is None or with_all_properties:
            raise ClaimError(
                f"The figure {self.request.caption!r} was asked for under a patch, which ended "
                "before its trials could run. Make a check while the patch holds, such as "
                "claim.measure(q, seeds=10) on what the figure draws."
            )
        return self._early

    def _collect(self, with_all_properties: bool) -> FigureData:
        try:
            return [self._values(each, with_all_properties) for each in self.request.quantities]
        except PropertyLeftOut:
            return [self._values(each, True) for each in self.request.quantities]

    def _values(self, quantity: Quantity, with_all_properties: bool) -> list[Any]:
        if not all(each.is_by_seed for each in quantity.summaries):
            raise ClaimError(f"{quantity} is one number. Give a figure its columns or its tasks.")
        if quantity.columns:
            return RecordedCheck(self._root, self._trials).values_read(quantity)
        if self._is_read(quantity) and not with_all_properties:
            return self._trials.values_read(quantity)
        seeds = self._seeds_for(quantity)
        results = {
            experiment: self._trials.results_for_figure(experiment, seeds, with_all_properties)
            for experiment in quantity.experiments
        }

        def result_of(seed: int, experiment: Experiment) -> Any:
            return results[experiment][seed].value()

        evaluators = (Evaluator(partial(result_of, s), accepted=Accepted.INFINITE) for s in seeds)
        return [quantity.evaluate(evaluator).value for evaluator in evaluators]

    def _is_read(self, quantity: Quantity) -> bool:
        try:
            return bool(self._trials.seeds_read(quantity.experiments))
        except ClaimError:  # what it reads has changed, which matters only if it has yet to run
            return False

    def _seeds_for(self, quantity: Quantity) -> Sequence[int]:
        """Choose the seeds, or the places of the examples, on which to run the quantity.

        They are those of what has been read of the quantity itself, or else of the rest of the
        figure, so that a scatter plot gets pairs. Otherwise they are those of the largest check.
        """
        examples = one_list((e.examples for e in quantity.experiments), "This figure")
        of_the_figure = [e for each in self.request.quantities for e in each.experiments]
        for experiments in (quantity.experiments, of_the_figure):
            alike = [e for e in experiments if _is_same_list(e.examples, examples)]
            read = [e for e in alike if self._trials.seeds_read([e])]
            seeds = self._trials.seeds_read(read)
            if seeds:
                return seeds
        samples = [s.seeds for s in self._trials.samples if _is_same_list(s.examples, examples)]
        if samples:
            return max(samples, key=len)
        unit = "seeds" if examples is None else "examples of that list"
        raise ClaimError(
            f"The figure {self.request.caption!r} draws {quantity} on the {unit} that this claim's "
            "checks have read, and they have read none. Say how many it is to get, as in "
            "claim.measure(q, seeds=10)."
        )


def _is_same_list(one: ExampleList | None, other: ExampleList | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.is_same(other)
