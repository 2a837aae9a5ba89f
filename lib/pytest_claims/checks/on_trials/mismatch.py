"""Telling state from noise, once a repeat has given another result than the check read.

The trial is run alone in new processes. It is noise if those runs vary enough to explain the
difference. It is state if the odd result comes back whenever its earlier trials have run first.
"""

import os
from collections.abc import Sequence

import numpy as np

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.checks.remarks import ON_TIMINGS
from pytest_claims.errors import ClaimError, StateError, explain
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import USE_LOCAL, Purpose
from pytest_claims.trials.scheduling.runner import Runner

# How often the trial is run alone. Discrete noise takes more, since its runs can agree by chance.
_RUNS, _RUNS_IF_THEY_TIE = 7, 16
_CONFIRMATIONS = 3
_OTHER_HASH_SEEDS = 6  # a set of two keeps its order under all of them once in 64 times
# Noise explains a result within so many of the runs' ranges from them. The first holds where the
# difference could change the verdict, and the second where it could not, as in a measurement.
_NEAR, _FAR = 0.5, 10


class MismatchDiagnosis:
    """Of one experiment, at one position of the sample."""

    def __init__(
        self,
        engine: Engine,
        runner: Runner,
        sample: TrialSample,
        agreement: Agreement,
        keyed: KeyedExperiment,
        position: int,
    ) -> None:
        self._files, self._runner, self._sample = engine.files, runner, sample
        self._agreement, self._keyed, self._position = agreement, keyed, position
        self._seed = sample.seeds[position]
        self._draw = keyed.draws[self._seed]
        self._trial = f"on {sample.question.noun} {self._seed}, {keyed.experiment.text}"
        self._has_ties = agreement.repeats_needed(keyed) > 1
        self._never_ties = not agreement.chance_of_a_tie(keyed)
        self._alone: list[TrialResult] = []

    def is_noise(
        self, origin: TrialOrigin, before: list[TrialOrigin], again: TrialResult, is_borrowed: bool
    ) -> bool:
        """False for a borrowed result that nothing explains. Raises ClaimError for any other.

        The repeat gave `again`, in a process that had repeated the trials `before`.
        """
        __tracebackhide__ = True
        read = self._sample.result(self._keyed, self._position)
        is_here = self._runner.pools[self._keyed.key].backend.repeats_locally
        had_cache_off = self._keyed.digest in self._files.cache_users
        self._alone = [] if before or is_here or had_cache_off else [again]
        self._run_alone(_RUNS, read, again)
        if self._has_ties or not (self._never_ties or self._varies()):
            self._run_alone(_RUNS_IF_THEY_TIE, read, again)
        if not self._explains(read):
            origins = self._sample.origins[self._keyed.key].values()
            earlier = [o for o in origins if o.process == origin.process and o.turn < origin.turn]
            self._refuse_state(earlier)
            self._run_alone(0 if self._varies() else _RUNS_IF_THEY_TIE, read)
            if not self._explains(read):
                if is_borrowed:
                    return False
                self._refuse_outside_state(read, origin)
        elif not self._explains(again):
            if had_cache_off:
                self._refuse_cached_draws()
            if is_here:
                self._refuse_other_set_up()
            else:
                self._refuse_state(before)
        return True

    def _run_alone(self, most: int, *results: TrialResult) -> None:
        """Until the runs explain these results, or there are so many."""
        __tracebackhide__ = True
        while len(self._alone) < most and not (self._alone and all(map(self._explains, results))):
            self._alone += self._run([self._draw])

    def _refuse_state(self, earlier: list[TrialOrigin]) -> None:
        """Most state shows after one trial. Only for the rest is the whole history run again."""
        __tracebackhide__ = True
        history = [self._keyed.draws[self._sample.seeds[o.positions[0]]] for o in earlier]
        for first in [history[:1], history][: len(history)]:
            rounds = [self._draw, first[-1]] * _CONFIRMATIONS
            if not any(map(self._explains, self._run([*first, *rounds[:-1]])[-_CONFIRMATIONS:])):
                noun = self._sample.question.noun
                raise StateError(
                    f"State carries over from {noun} to {noun}: {self._trial} gives one result in "
                    f"a new process, and another after other {noun}s, so they are not independent. "
                    "Build the model, and any random generator or data loader, inside the "
                    "experiment. Cache only what no trial changes and no seed affects, and let a "
                    "cached function use a generator of its own. For a timing, warm up inside the "
                    f"experiment. {ON_TIMINGS}"
                )

    def _refuse_cached_draws(self) -> None:
        """Raise if the runs alone, which had the cache of `datasets`, differ from those without."""
        __tracebackhide__ = True
        uncached = self._run([self._draw] * _CONFIRMATIONS, without_caches=True)
        explained = [self._explains(result) for result in uncached]
        if all(explained) or (any(explained) and self._varies()):
            return
        noun = self._sample.question.noun
        raise StateError(
            f"State carries over in the cache of Hugging Face's datasets: {self._trial} gives one "
            "result with that cache, and another without it. If a function of map or filter draws "
            f"at random, every {noun} is served the same draws. Give that call "
            "load_from_cache_file=False, or pass the seed in fn_kwargs and make the function's "
            "generator from it."
        )

    def _refuse_outside_state(self, read: TrialResult, origin: TrialOrigin) -> None:
        """No earlier trial in its process explains it, but a file that no hook saw read may."""
        __tracebackhide__ = True
        evidence = f"{self._trial} gave one result at first, and gives another now"
        written = self._files.without_data(self._runner.written[self._keyed.key])
        if written and not origin.turn:
            steps = np.diff(self._numbers(self._alone), axis=0)
            drifts = ((steps > 0).all(0) | (steps < 0).all(0)).any()
            # Discrete noise can change one result in many, and look just like this.
            counts = self._never_ties or (self._matters(read) and not self._keyed.is_on_examples)
            has_seen_others = self._keyed.digest in self._files.listers
            if drifts or has_seen_others or (counts and not self._explains(read, _FAR)):
                raise self._files.blame(self._keyed, written, evidence, self._draw.seed)
        is_measured = self._sample.question.verb == "measure"
        if self._never_ties and not self._varies() and (is_measured or self._matters(read)):
            raise StateError(
                f"State carries over outside the process: {evidence}. Look for a database or a "
                f"service that trials change. {ON_TIMINGS}"
            )

    def _refuse_other_set_up(self) -> None:
        __tracebackhide__ = True
        if any(map(self._explains, self._run([self._draw] * _CONFIRMATIONS, Purpose.REPEAT))):
            return
        self._refuse_order_of_a_set()
        raise ClaimError(
            f"The claim's set-up did not reach its experiment: {self._trial} gives one result in a "
            "new interpreter, and another in the claim's process, which could not be forked. A "
            "fixture has changed something that can't be sent, or an earlier repeat has left state "
            f"there. Move the set-up into the experiment. {USE_LOCAL} {ON_TIMINGS}"
        )

    def _refuse_order_of_a_set(self) -> None:
        """Raise if another hash seed changes the result. That of the claim's can't be sent."""
        __tracebackhide__ = True
        if os.environ.get("PYTHONHASHSEED", "").isdigit():
            return
        for _ in range(_OTHER_HASH_SEEDS):
            (rehashed,) = self._run([self._draw], Purpose.REHASHED)
            if not self._explains(rehashed):
                raise ClaimError(
                    f"The result depends on the order of a set: {self._trial} gives another result "
                    "when Python hashes strings differently, as each process does. Use sorted(...) "
                    "where a set becomes a list, or run with PYTHONHASHSEED=0."
                )

    def _run(
        self, draws: Sequence[Draw], purpose: Purpose = Purpose.FRESH, without_caches: bool = False
    ) -> list[TrialResult]:
        """Run these in order in one process, and give each result on this position's seed."""
        __tracebackhide__ = True
        (results,) = self._runner.run(purpose, [(self._keyed, draws)], without_caches)
        own = (result for draw, result in zip(draws, results, strict=True) if draw == self._draw)
        return [result.parts()[self._draw.index_of(self._seed)] for result in own]

    def _varies(self) -> bool:
        return len(self._alone) > 1 and bool((np.ptp(self._numbers(self._alone), axis=0) > 1).any())

    def _explains(self, result: TrialResult, ranges: float | None = None) -> bool:
        """Whether the runs alone vary enough to have given this result."""
        own, *rows = self._numbers([result, *self._alone])
        low, high = np.min(rows, axis=0), np.max(rows, axis=0)
        ranges = ranges or (_NEAR if self._matters(result) else _FAR)
        return bool((np.maximum(low - own, own - high) <= 1 + ranges * (high - low)).all())

    def _matters(self, result: TrialResult) -> bool:
        """Whether, on every seed, its difference would take the mean halfway to the margin."""
        sample, others = self._sample, self._sample.results(self._seed)
        own, *alone = (
            sample.observe(self._seed, others | {self._keyed.key: each}).value
            for each in (result, *self._alone)
        )
        mean = np.mean([observation.value for observation in sample.observations])
        room = min(abs(mean - end) for end in sample.question.region)
        return bool(abs(own - np.mean(alone)) >= room / 2)

    def _numbers(self, results: list[TrialResult]) -> np.ndarray:
        try:
            return self._agreement.numbers(self._keyed, self._position, results)
        except Exception as error:
            raise ClaimError(f"A repeat's result can't be read. {explain(error)}") from None
