"""Remembering the results that a claim's checks have read, so that they can be read again.

A figure draws them when the claim ends, and a check across tasks takes each task's mean from them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pytest_claims.checks.on_trials.all_properties import keeping_all_properties
from pytest_claims.quantities.base import BaseQuantity, Evaluator
from pytest_claims.quantities.values import Accepted
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer

__tracebackhide__ = True


class SeedsRead(NamedTuple):
    """The seeds that one check has read. With `examples`, they are indices into that list."""

    seeds: list[int]
    examples: ExampleList | None
    are_fixed: bool  # as those of `reproduces` are, whatever the run's block


class ResultsRead:
    """The results that the checks of one claim have read, by experiment and seed.

    Attributes
    ----------
    buffer
        The results themselves, which each check adds as it reads them.
    by_check
        The seeds of each check that has been decided.
    """

    def __init__(self, key_experiment: Callable[[Experiment], KeyedExperiment]) -> None:
        """`key_experiment` gives the key that an experiment would get in a check at this moment."""
        self.buffer = ResultBuffer()
        self.by_check: list[SeedsRead] = []
        self._key_experiment = key_experiment
        self._keyed_of: dict[Experiment, KeyedExperiment] = {}

    def note_keys(self, keyed_of: dict[Experiment, KeyedExperiment]) -> None:
        """Note the keys under which a check is about to read. They replace any earlier ones."""
        self._keyed_of |= keyed_of

    def has_noted_key(self, experiment: Experiment) -> bool:
        """Tell whether it is already known under which key the experiment's results were read.

        A figure asks this to learn whether it may need new trials. The answer is False for another
        call of `trial` with the same arguments, until a look-up has matched it with those results.
        """
        return experiment in self._keyed_of

    def seeds_of(self, experiments: Sequence[Experiment]) -> list[int]:
        """List the seeds on which the checks have read all of these experiments."""
        if not experiments:
            return []
        first, *others = [self.buffer.seeds(self._keyed(experiment)) for experiment in experiments]
        return [seed for seed in first if all(seed in seeds for seeds in others)]

    def result_of(self, experiment: Experiment, seed: int) -> TrialResult:
        """Return a result that a check has read."""
        return self.buffer.get(self._keyed(experiment), seed)

    def values_of(self, quantity: BaseQuantity, seeds: Sequence[int] = ()) -> list[Any]:
        """Evaluate the quantity on these seeds, or else on all that the checks have read of it."""
        seeds = seeds or self.seeds_of(quantity.experiments)
        return evaluate_on_seeds(quantity, seeds, self.result_of)

    def any_result_varies(self, experiments: Sequence[Experiment], seeds: Sequence[int]) -> bool:
        """Tell whether any part of any experiment's result differs between these seeds."""
        for experiment in experiments:
            first = self.result_of(experiment, seeds[0])
            if any(self.result_of(experiment, seed).text != first.text for seed in seeds):
                return True
        return False

    def _keyed(self, experiment: Experiment) -> KeyedExperiment:
        """Return the key under which to look for the experiment's results in the buffer.

        An experiment that a check has read keeps the key that the check noted. Any other is keyed
        now. So if a figure calls `trial(train, rate=0.1)` anew, it gets the same key as the check's
        own `trial(train, rate=0.1)`, and finds those results.
        """
        if experiment in self._keyed_of:
            return self._keyed_of[experiment]
        keyed = self._variant_with_most_results(self._key_experiment(experiment))
        # A key without results is not remembered, since a later check may read under another.
        if self.buffer.seeds(keyed):
            self._keyed_of[experiment] = keyed
        return keyed

    def _variant_with_most_results(self, plain: KeyedExperiment) -> KeyedExperiment:
        """Return `plain`, or its variant that keeps all properties if that has more results."""
        # A trial that returns a dataclass leaves its slow or huge properties out of the result. A
        # check that needs one abandons the plain key, and reads its whole sample under the other.
        variants = [plain, keeping_all_properties(plain)]
        return max(variants, key=lambda variant: len(self.buffer.seeds(variant)))


def evaluate_on_seeds(
    quantity: BaseQuantity,
    seeds: Iterable[int],
    result_of: Callable[[Experiment, int], TrialResult],
) -> list[Any]:
    """Return the quantity's value on each seed, from results that exist already.

    Unlike a side of a check, a value may be of any type, and may be infinite.
    """

    def value_of(experiment: Experiment, seed: int) -> Any:
        """Decode the experiment's result on the seed."""
        return result_of(experiment, seed).value()

    values = []
    for seed in seeds:
        evaluator = Evaluator(partial(value_of, seed=seed), accepted=Accepted.INFINITE)
        values.append(quantity.evaluate(evaluator).value)
    return values
