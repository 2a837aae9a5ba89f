"""Telling state from noise, once a repeat has given another result than the check read.

The problem: state makes a verdict worthless, and must be an error. Noise, as in a timing or on a
GPU, leaves the seeds independent, and must not be. Both look the same at first: two results differ.

The approach: run the trial alone, in several fresh processes (`runs_alone.py`). Those runs
"explain" a result if they vary enough to have given it. If they explain both results, it is noise.
A result that they don't explain is called "odd", and each possible cause of it is tried in turn:

- The original is odd. The cause may be the trials that ran before it in its process, or else a
  file or a service outside that process.
- The repeat is odd. The cause may be the repeats that ran before it, the cache of Hugging Face's
  `datasets`, which it ran without, or the claim's own process, if it ran there.

A cause within a process is believed only if it brings an odd result back several times in a row.
A difference that no cause accounts for is taken for rare noise.

The limits: state that is no larger than the noise passes for noise. The numbers of runs are
judgements, which weigh the time of a noisy check against the chance of a false alarm.
"""

import os
from enum import Enum, auto
from typing import NamedTuple

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.runs_alone import RunsAlone
from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.checks.remarks import ON_TIMINGS
from pytest_claims.errors import ClaimError, StateError
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import USE_LOCAL, ProcessKind
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

# How often the trial is run alone at most. Discrete noise takes more: its runs can tie by chance.
_MAX_RUNS = 7
_MAX_RUNS_IF_THEY_MAY_TIE = 16
# How many odd results in a row it takes to believe in a cause.
_CONFIRMATIONS = 3
# A set of two strings keeps its order under all of so many hash seeds once in 64 times.
_OTHER_HASH_SEEDS = 6


class Mismatch(NamedTuple):
    """A seed on which an experiment's repeat does not agree with the result that the check read.

    Attributes
    ----------
    position
        Where the seed stands in the sample.
    origin
        Where the original trial ran.
    is_borrowed
        Whether another call of a verb computed the original.
    original, repeated
        The two results.
    repeated_before
        The trials that the repeat's process had run first.
    """

    keyed: KeyedExperiment
    position: int
    origin: TrialOrigin
    is_borrowed: bool
    original: TrialResult
    repeated: TrialResult
    repeated_before: list[TrialOrigin]


class Diagnosis(Enum):
    """What a mismatch has turned out to be, unless it is state, which raises an error."""

    NOISE = auto()
    BORROWED_RESULT_DOES_NOT_HOLD = auto()  # so the claim must compute its own


class MismatchInvestigator:
    """Decides whether a repeat differed because of noise or because of leaked state."""

    def __init__(
        self,
        mismatch: Mismatch,
        sample: TrialSample,
        runner: Runner,
        agreement: Agreement,
        engine: Engine,
    ) -> None:
        """Gather what is known of the mismatch. Nothing runs until `diagnose` is called."""
        keyed = mismatch.keyed
        self._mismatch = mismatch
        self._keyed = keyed
        self._sample = sample
        self._runner = runner
        self._file_state = engine.file_state
        self._runs = RunsAlone(keyed, mismatch.position, sample, runner, agreement)
        self._noun = sample.question.noun
        # For messages, as in "on seed 19, train(depth=2)".
        self._trial_phrase = f"on {self._noun} {self._runs.seed}, {keyed.experiment.text}"

        # Ties between the sample's seeds show that the results are discrete, as a yes or no is.
        # If seeds tie only now and then, neither of these two is true.
        self._seeds_often_tie = agreement.seeds_often_tie(keyed)
        self._seeds_never_tie = agreement.chance_of_a_tie(keyed) == 0

        # In two ways the repeat may have run differently from the original trial. First, a trial
        # from a new interpreter is repeated in the claim's own process, to confirm the set-up.
        self._repeat_was_local = runner.backend_of(keyed).repeats_locally
        # Second, if the experiment uses Hugging Face's `datasets`, the repeat had its cache off.
        self._repeat_had_cache_off = self._file_state.has_run_with_cache_off(keyed)

    def diagnose(self) -> Diagnosis:
        """Run the trial alone in fresh processes, and find out why its two results differ.

        The difference is noise if those runs vary enough to have given both results, or if no other
        cause is found. Raises ClaimError for state, and for a set-up that did not reach the trials.
        """
        self._gather_runs_alone()
        if not self._runs.can_explain(self._mismatch.original):
            return self._diagnose_odd_original()
        if not self._runs.can_explain(self._mismatch.repeated):
            self._refuse_cause_of_odd_repeat()
        return Diagnosis.NOISE

    def _gather_runs_alone(self) -> None:
        """Run the trial alone until that explains both results, or more runs would hardly help."""
        mismatch = self._mismatch
        if self._did_repeat_run_alone():
            self._runs.add(mismatch.repeated)  # it counts as the first of the runs
        both_results = [mismatch.original, mismatch.repeated]
        self._runs.run_until_explained(both_results, _MAX_RUNS)
        # Noise in a yes or no can hide for many runs, so such results get a higher limit.
        if self._may_runs_tie_by_chance():
            self._runs.run_until_explained(both_results, _MAX_RUNS_IF_THEY_MAY_TIE)

    def _did_repeat_run_alone(self) -> bool:
        """Tell whether the repeat ran under the same conditions as the runs alone.

        Each of those is the first trial of a fresh process, and has the cache of `datasets` on.
        """
        had_predecessors = bool(self._mismatch.repeated_before)
        return not (had_predecessors or self._repeat_was_local or self._repeat_had_cache_off)

    def _may_runs_tie_by_chance(self) -> bool:
        """Tell whether the results are so discrete that ties between runs could hide noise."""
        if self._seeds_often_tie:
            return True
        if self._seeds_never_tie:
            return False
        # Seeds tie now and then, so runs that have all been alike so far may have tied by chance.
        return not self._runs.vary()

    def _diagnose_odd_original(self) -> Diagnosis:
        """Try each cause of an original that the runs alone don't explain, and raise for state."""
        # State in memory can be brought back on purpose, so it is tested first.
        self._refuse_state_left_by(self._trials_before_original())

        if self._is_original_explained_by_rare_noise():
            return Diagnosis.NOISE

        # That leaves causes outside the process: another claim's set-up, files or a service.
        if self._mismatch.is_borrowed:
            return Diagnosis.BORROWED_RESULT_DOES_NOT_HOLD
        self._refuse_state_in_files()
        self._refuse_state_in_a_service()
        return Diagnosis.NOISE  # no cause accounts for it

    def _is_original_explained_by_rare_noise(self) -> bool:
        """Run the trial further if it has not varied yet. Tell if the runs explain the original."""
        original = self._mismatch.original
        if not self._runs.vary():
            self._runs.run_until_explained([original], _MAX_RUNS_IF_THEY_MAY_TIE)
        return self._runs.can_explain(original)

    def _refuse_cause_of_odd_repeat(self) -> None:
        """Raise if a cause can be found for a repeat that the runs alone don't explain.

        The suspects are the ways in which the repeat ran differently from those runs.
        """
        if self._repeat_had_cache_off:
            self._refuse_state_in_datasets_cache()
        if self._repeat_was_local:
            self._refuse_set_up_that_did_not_arrive()
        else:
            self._refuse_state_left_by(self._mismatch.repeated_before)

    def _trials_before_original(self) -> list[TrialOrigin]:
        """List the sample's trials that ran before the original one, in the same process."""
        original = self._mismatch.origin
        return [
            trial
            for trial in self._sample.origins(self._keyed)
            if trial.process == original.process and trial.turn < original.turn
        ]

    def _refuse_state_left_by(self, earlier_trials: list[TrialOrigin]) -> None:
        """Raise if the trial always gives an odd result once these earlier trials have run."""
        draws = [self._keyed.draws[self._sample.first_seed(trial)] for trial in earlier_trials]
        if draws and self._is_odd_after_first_or_all(draws):
            noun = self._noun
            raise StateError(
                f"State carries over from {noun} to {noun}: {self._trial_phrase} gives one result "
                f"in a new process, and another after other {noun}s, so they are not independent. "
                "Build the model, and any random generator or data loader, inside the experiment. "
                "Cache only what no trial changes and no seed affects, and let a cached function "
                "use a generator of its own. For a timing, warm up inside the experiment. "
                f"{ON_TIMINGS}"
            )

    def _is_odd_after_first_or_all(self, earlier_draws: list[Draw]) -> bool:
        """Tell whether the trial is always odd after the first earlier draw, or after them all."""
        # Most state shows after a single earlier trial, so that cheap test comes first.
        if self._is_always_odd_after([earlier_draws[0]]):
            return True
        return len(earlier_draws) > 1 and self._is_always_odd_after(earlier_draws)

    def _is_always_odd_after(self, earlier_draws: list[Draw]) -> bool:
        """Tell whether the trial gives an odd result every time after these earlier draws.

        For earlier draws A, B and the trial T, one process runs A, B, T, B, T, B, T. B runs again
        in between, in case only the latest trial leaves the state.
        """
        draws = [*earlier_draws, self._runs.draw]
        for _ in range(_CONFIRMATIONS - 1):
            draws += [earlier_draws[-1], self._runs.draw]
        results_of_trial = self._runs.run_in_one_process(draws)  # those of T, not of A or B
        return not any(self._runs.can_explain(result) for result in results_of_trial)

    def _refuse_state_in_files(self) -> None:
        """Raise if the files that the trials write are the likely cause of an odd original.

        Even if no trial was seen to read them, C code or a shell script may have done so.
        """
        # Data that trials are allowed to share, such as a library's cache, is not blamed.
        written = self._file_state.without_exempt(self._runner.paths_written_by(self._keyed))
        if not written:
            return
        # Files are blamed only by elimination. If other trials ran before the original in its
        # process, state in memory is not ruled out, although it could not be brought back.
        if self._mismatch.origin.turn > 0:
            return
        if self._has_sign_of_state_in_files():
            evidence = self._changed_result_phrase()
            raise self._file_state.blame(self._keyed, written, evidence, self._runs.draw.seed)

    def _has_sign_of_state_in_files(self) -> bool:
        """Tell whether anything points to the written files, and away from rare noise."""
        has_listed_other_trials_files = self._file_state.has_listed_others_files(self._keyed)
        return (
            self._runs.rise_or_fall_steadily()  # each run seems to build on what the last one left
            or has_listed_other_trials_files  # a trial may have counted them, or picked the latest
            or self._is_original_far_off()
        )

    def _is_original_far_off(self) -> bool:
        """Tell whether the original lies too far from the runs alone to pass for rare noise.

        For a continuous result, such as a loss, the distance is enough. A discrete result, such as
        a yes or no, lies far off whenever it differs at all, so more is asked of it.
        """
        original = self._mismatch.original
        if not self._runs.are_far_from(original):
            return False
        if self._seeds_never_tie:
            return True  # the results are continuous
        if self._keyed.is_on_examples:
            return False  # answers to examples are often sampled at random, which is noise
        return self._runs.could_change_verdict(original)

    def _refuse_state_in_a_service(self) -> None:
        """Raise if the trial shows no noise at all, and yet its result has changed for good.

        Discrete results are exempt, since their noise can be too rare to show. So is a change that
        is too small to matter to the check.
        """
        is_free_of_noise = self._seeds_never_tie and not self._runs.vary()
        if not is_free_of_noise:
            return
        # A measurement has no verdict, and any difference changes its number.
        is_measurement = self._sample.question.verb == "measure"
        if is_measurement or self._runs.could_change_verdict(self._mismatch.original):
            raise StateError(
                f"State carries over outside the process: {self._changed_result_phrase()}. Look "
                f"for a database or a service that trials change. {ON_TIMINGS}"
            )

    def _changed_result_phrase(self) -> str:
        """Say for a message that the trial's result has changed since the check read it."""
        return f"{self._trial_phrase} gave one result at first, and gives another now"

    def _refuse_state_in_datasets_cache(self) -> None:
        """Raise if the runs alone, which had the cache of `datasets`, differ from runs without."""
        draws = [self._runs.draw] * _CONFIRMATIONS
        uncached = self._runs.run_in_one_process(draws, without_caches=True)
        explained = [self._runs.can_explain(result) for result in uncached]
        if all(explained):
            return  # the cache makes no difference
        if any(explained) and self._runs.vary():
            return  # only some results are odd, and the trial is noisy, so that may be chance
        raise StateError(
            f"State carries over in the cache of Hugging Face's datasets: {self._trial_phrase} "
            "gives one result with that cache, and another without it. If a function of map or "
            f"filter draws at random, every {self._noun} is served the same draws. Give that call "
            "load_from_cache_file=False, or pass the seed in fn_kwargs and make the function's "
            "generator from it."
        )

    def _refuse_set_up_that_did_not_arrive(self) -> None:
        """Raise if the claim's process always gives another result than a new interpreter does.

        The error blames the order of a set if that can be shown, and otherwise the claim's set-up.
        """
        draws = [self._runs.draw] * _CONFIRMATIONS
        # The runs alone had new interpreters. For that backend, `REPEAT` is the claim's process.
        local_results = self._runs.run_in_one_process(draws, ProcessKind.REPEAT)
        if any(self._runs.can_explain(result) for result in local_results):
            return
        self._refuse_order_of_a_set()
        raise ClaimError(
            f"The claim's set-up did not reach its experiment: {self._trial_phrase} gives one "
            "result in a new interpreter, and another in the claim's process, which could not be "
            "forked. A fixture has changed something that can't be sent, or an earlier repeat has "
            f"left state there. Move the set-up into the experiment. {USE_LOCAL} {ON_TIMINGS}"
        )

    def _refuse_order_of_a_set(self) -> None:
        """Raise if the result depends on Python's hash seed, which orders sets of strings.

        Unless PYTHONHASHSEED fixes it, a new interpreter can't be given the claim's hash seed.
        """
        if os.environ.get("PYTHONHASHSEED", "").isdigit():
            return  # all processes have had this same hash seed, so it can't be the cause
        for _ in range(_OTHER_HASH_SEEDS):  # each `REHASHED` process gets another hash seed
            (result,) = self._runs.run_in_one_process([self._runs.draw], ProcessKind.REHASHED)
            if not self._runs.can_explain(result):
                raise ClaimError(
                    f"The result depends on the order of a set: {self._trial_phrase} gives another "
                    "result when Python hashes strings differently, as each process does. Use "
                    "sorted(...) where a set becomes a list, or run with PYTHONHASHSEED=0."
                )
