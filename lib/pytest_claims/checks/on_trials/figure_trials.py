"""Running the trials that a figure draws and that no check has read.

No verdict rests on these trials, so they get no repeat in search of state. Results that they borrow
are confirmed, though, since those may come from a claim with other patches.
"""

from collections.abc import Sequence

from pytest_claims.checks.on_trials.all_properties import keeping_all_properties
from pytest_claims.checks.on_trials.announcer import Announcer
from pytest_claims.checks.on_trials.repeat import without_borrowing
from pytest_claims.checks.on_trials.results_read import ResultsRead
from pytest_claims.checks.on_trials.usage import TrialUsage, TrialUse
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

ResultsBySeed = dict[int, TrialResult]

# The key of a local experiment includes the name of the call that runs it. All figures use this.
_CALL_NAME = "figures"


class FigureTrials:
    """Supplies results to the figures of one claim, and runs each trial at most once for them all.

    Attributes
    ----------
    producer
        The id that marks the results computed here, and so tells them from borrowed ones. Figures
        share the producer of the claim's latest call of a verb: `TrialChecks.begin_verb` sets it.
    """

    def __init__(
        self, engine: Engine, announcer: Announcer, read: ResultsRead, usage: TrialUsage
    ) -> None:
        """`read` has the results of the claim's checks, and `usage` counts the claim's trials."""
        self.producer = ""
        self._engine = engine
        self._announcer = announcer
        self._read = read
        self._usage = usage
        self._keyed_of: dict[Experiment, KeyedExperiment] = {}
        self._buffer = ResultBuffer()  # apart from the checks' results, which have been verified

    def results(
        self, experiment: Experiment, seeds: Sequence[int], with_all_properties: bool
    ) -> ResultsBySeed:
        """Return the experiment's result on each seed, and run the trials that are still missing.

        If the claim's checks have read all these seeds, their results are returned. The exception
        is `with_all_properties`, which asks for the slow or huge properties of a dataclass too.
        Ordinary results leave those out, so the trials run again.
        """
        if not with_all_properties and set(seeds) <= set(self._read.seeds_of([experiment])):
            return {seed: self._read.result_of(experiment, seed) for seed in seeds}
        keyed = self._keyed(experiment, seeds)
        if with_all_properties:
            keyed = keeping_all_properties(keyed)
        missing = [seed for seed in seeds if seed not in self._buffer.seeds(keyed)]
        if missing:
            self._add_to_buffer(keyed, missing)
        return {seed: self._buffer.get(keyed, seed) for seed in seeds}

    def _keyed(self, experiment: Experiment, seeds: Sequence[int]) -> KeyedExperiment:
        """Key the experiment when a figure first needs it, and return that key ever after."""
        if experiment not in self._keyed_of:
            # The seed block decides which seeds share a batch, and which seed an example gets.
            # `reproduces` always uses block 0, so a figure that draws its seeds must do so too.
            are_fixed = set(seeds) <= self._fixed_seeds_read()
            self._keyed_of |= self._engine.key_experiments(
                [experiment], _CALL_NAME, has_fixed_seeds=are_fixed
            )
        return self._keyed_of[experiment]

    def _fixed_seeds_read(self) -> set[int]:
        """Collect the seeds that `reproduces` has read, whose draws depend on no seed block."""
        fixed_seeds: set[int] = set()
        for check in self._read.by_check:
            if check.are_fixed:
                fixed_seeds.update(check.seeds)
        return fixed_seeds

    def _add_to_buffer(self, keyed: KeyedExperiment, seeds: list[int]) -> None:
        """Run or borrow the trials on these seeds, and put their results into the buffer.

        If a borrowed result comes out differently here, all the trials run again under a private
        key. The results still go under `keyed`, where `results` looks for them.
        """
        results = self._confirmed_results(keyed, seeds)
        if results is None:
            results = self._confirmed_results(without_borrowing(keyed), seeds)
            assert results is not None  # nothing was borrowed, so nothing can have differed
        for seed, result in results.items():
            self._buffer.add(keyed, seed, result)

    def _confirmed_results(self, keyed: KeyedExperiment, seeds: list[int]) -> ResultsBySeed | None:
        """Run or borrow the trials. Return None if a borrowed result comes out differently here.

        Borrowed results are tested only if verification is on.
        """
        # If an earlier check found state in files that are still there, raise that error again.
        self._engine.file_state.refuse_blamed(keyed)
        results = {}
        with Runner(self._engine, [keyed], self.producer) as runner:
            try:
                for seed, (result,) in runner.results(seeds, self._announcer.announce_figure_trial):
                    results[seed] = result
                should_verify = self._engine.settings.verify
                if should_verify and not self._are_borrowed_results_confirmed(
                    keyed, results, runner
                ):
                    return None
            finally:
                # Repeats and paid calls have happened, even if the results are not used.
                self._usage.add_repeats_and_calls(runner)
        self._count_uses(keyed, results)
        return results

    def _are_borrowed_results_confirmed(
        self, keyed: KeyedExperiment, results: ResultsBySeed, runner: Runner
    ) -> bool:
        """Run one seed of each other producer again, and tell whether all give the same here."""
        seed_by_producer = {result.producer: seed for seed, result in results.items()}
        for producer, seed in seed_by_producer.items():
            is_borrowed = producer != self.producer
            if is_borrowed and runner.run_one(keyed, seed).text != results[seed].text:
                return False
        return True

    def _count_uses(self, keyed: KeyedExperiment, results: ResultsBySeed) -> None:
        """Add each trial to the claim's usage. A batch counts once for all its seeds."""
        run_id = self._engine.settings.run_id
        by_draw = {keyed.draws[seed]: result for seed, result in results.items()}
        for draw, result in by_draw.items():
            self._usage.uses.append(TrialUse.from_result(keyed, draw, result, run_id))
