"""The repeat: running some trials of a sample again, to show that no state has affected them.

The problem: every rule assumes that seeds are independent. But the trials of one experiment run one
after another in one process, so a model or a generator that is built only once ties them together.
And a borrowed result was computed under another claim's set-up, which may have differed in a way
that the key does not show.

The approach: a trial that had others before it must give the same result in a fresh process. Two
experiments never share a process, so only state from one seed to the next is left to find. The
fresh process has this claim's set-up, and so the same repeat also confirms borrowed results.
`repeat_plan.py` chooses the trials, `repeat_runs.py` runs them, and `agreement.py` compares the
results. If they differ, there are three outcomes, which `mismatch.py` tells apart:

- State is an error.
- Noise leaves the verdict standing, and marks it as unverified.
- A borrowed result that does not hold here is computed again.

The limits: only a few trials are repeated, so state that changes none of them gets past. So does
state that is no larger than the experiment's noise. The whole list is in
docs/explanations/trials.md#what-still-gets-past.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.mismatch import Diagnosis, Mismatch, MismatchInvestigator
from pytest_claims.checks.on_trials.repeat_plan import PlannedRepeat, RepeatPlanner, SetUps
from pytest_claims.checks.on_trials.repeat_runs import (
    RepeatedTrial,
    RepeatRuns,
    RepeatsByExperiment,
)
from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.errors import StateError, explain
from pytest_claims.record import UnverifiedCause
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.scheduling.pool import USE_LOCAL
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True


@dataclass
class Verification:
    """What the repeat has found out about a sample. If it is empty, the check is verified.

    Attributes
    ----------
    causes
        The reasons why the check is unverified.
    notes
        Sentences for the report, which explain those reasons.
    to_recompute
        The experiments whose borrowed results don't hold here. With any, the sample is read again.
    """

    causes: set[UnverifiedCause] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    to_recompute: list[KeyedExperiment] = field(default_factory=list)

    def mark_unverified(self, cause: UnverifiedCause, note: str | None = None) -> None:
        """Add a reason why the check is unverified, and any note that explains it."""
        self.causes.add(cause)
        if note is not None:
            self.notes.append(note)

    @property
    def main_cause(self) -> UnverifiedCause | None:
        """The one cause that the record names, or None if the check is verified.

        Noise is no fault, so it is named only if it is the sole cause. Among the other causes, the
        first in the alphabet is taken, so that every run names the same one.
        """
        faults = sorted(cause for cause in self.causes if cause != "noise")
        if faults:
            return faults[0]
        return "noise" if self.causes else None


def without_borrowing(keyed: KeyedExperiment) -> KeyedExperiment:
    """Give a private key to an experiment whose borrowed result has failed to hold here."""
    return keyed.with_private_key("a result computed elsewhere did not hold here")


class Verifier:
    """Verifies the checks of one call of a verb.

    Those checks, such as one for each rival, have the same set-up, and so share their repeats.
    """

    def __init__(self, engine: Engine, producer: str, announce: Callable[[int], None]) -> None:
        """`producer` marks this call's results, and `announce` shows a seed that is repeated."""
        self._engine = engine
        self._producer = producer
        self._repeat_runs = RepeatRuns(announce)

    def verify(self, sample: TrialSample, runner: Runner) -> Verification:
        """Repeat some of the sample's trials, and return what that shows.

        Raises ClaimError if state carries over, or if the set-up did not reach the trials.
        """
        verifier = _SampleVerifier(sample, runner, self._engine, self._producer, self._repeat_runs)
        return verifier.verify()


class _SampleVerifier:
    """Plans, runs and judges the repeats of one sample, and gathers a `Verification` of them."""

    def __init__(
        self,
        sample: TrialSample,
        runner: Runner,
        engine: Engine,
        producer: str,
        repeat_runs: RepeatRuns,
    ) -> None:
        self._sample = sample
        self._runner = runner
        self._engine = engine
        self._producer = producer
        self._repeat_runs = repeat_runs
        self._agreement = Agreement(sample)
        self._is_strict = engine.settings.verify == "strict"
        self._verification = Verification()

    def verify(self) -> Verification:
        """Repeat some trials of each experiment, compare the results, and return the findings."""
        plan = self._plan()
        try:
            repeats = self._run(plan)
        except StateError:
            raise  # state is an error even if verification is not strict
        except Exception as error:
            self._raise_or_note_failed_repeat(error)
            return self._verification
        for keyed, repeated in repeats.items():
            self._judge(keyed, repeated)
        return self._verification

    def _plan(self) -> list[PlannedRepeat]:
        """Plan the repeats of each experiment, and note what no repeat could verify.

        The check is marked unverified if an experiment ran in the claim's own process, if
        verification is off, or if an experiment inherits globals that trials have changed.
        """
        plan = []
        for keyed in self._sample.keyed_experiments:
            if self._runner.backend_of(keyed).is_local:
                note = f"Unverified: {keyed.experiment.text} ran in the claim's own process."
                self._verification.mark_unverified("local", note)
            elif not self._engine.settings.verify:
                self._verification.mark_unverified("off")
            else:
                self._raise_or_note_inherited_globals(keyed)
                needed = self._agreement.repeats_needed(keyed)
                planner = RepeatPlanner(keyed, self._sample, self._runner, self._set_ups(), needed)
                plan += planner.plan()
        return plan

    def _set_ups(self) -> SetUps:
        """Return what the store knows of other producers' set-ups."""
        return SetUps(self._engine.store, self._producer)

    def _raise_or_note_inherited_globals(self, keyed: KeyedExperiment) -> None:
        """Deal with an experiment that reads a global which trials in the claim's process changed.

        Its trials and its repeat would all inherit that state, and agree. With strict
        verification this is an error, and otherwise it leaves the check unverified.
        """
        changed = self._globals_changed_by_trials(keyed)
        if not changed:
            return
        names = ", ".join(sorted(f"{module}.{name}" for module, name in changed))
        finding = (
            f"{keyed.experiment.text} reads {names}, which trials in the claim's own process have "
            "changed."
        )
        if self._is_strict:
            raise StateError(
                f"State carries over from another experiment: {finding} Build that inside the "
                f"experiment. {USE_LOCAL}"
            )
        self._verification.mark_unverified("local", f"Unverified: {finding}")

    def _globals_changed_by_trials(self, keyed: KeyedExperiment) -> Collection[tuple[str, str]]:
        """Find the globals that the experiment inherits from trials in the claim's process."""
        # Two kinds of trial run in the claim's process: `.local()` trials, and the repeats of
        # experiments that use new interpreters. A fork inherits the changes by both kinds. A new
        # interpreter is sent only the changes by `.local()` trials.
        backend = self._runner.backend_of(keyed)
        uses_new_interpreters = backend.repeats_locally  # no other backend repeats locally
        include_repeats = not uses_new_interpreters
        return self._engine.keys.globals_left_by_trials(keyed, include_repeats=include_repeats)

    def _run(self, plan: list[PlannedRepeat]) -> RepeatsByExperiment:
        """Run the planned repeats, and then any second ones that those show to be needed."""
        repeats = self._repeat_runs.run(plan, self._sample, self._runner)
        second_plan = self._plan_second_seeds(repeats)
        second_repeats = self._repeat_runs.run(second_plan, self._sample, self._runner)
        for keyed, repeated in second_repeats.items():
            repeats[keyed] += repeated
        return repeats

    def _plan_second_seeds(self, repeats: RepeatsByExperiment) -> list[PlannedRepeat]:
        """Plan a second repeat for each experiment that had only one, if it uses `datasets`.

        The cache of that library, from Hugging Face, may serve one seed's random draws to all other
        seeds. The one repeated seed may be the very seed that filled the cache, and would then
        agree.
        """
        plan = []
        for keyed, repeated_trials in repeats.items():
            # A repeat turns the cache of `datasets` off if it finds that library in use.
            uses_datasets = self._engine.file_state.has_run_with_cache_off(keyed)
            if len(repeated_trials) == 1 and uses_datasets:
                trials = self._sample.origins(keyed)
                others = [trial for trial in trials if trial != repeated_trials[0].origin]
                if others:
                    plan.append(PlannedRepeat(keyed, [others[0]]))
        return plan

    def _raise_or_note_failed_repeat(self, error: Exception) -> None:
        """Raise a repeat's error under strict verification, or else mark the check unverified."""
        if self._is_strict:
            error.add_note(
                "That was a repeat: a trial that had succeeded, run again in another process. If "
                "it trips over its own earlier files, write them to FOLDER."
            )
            raise error
        first_line = explain(error).splitlines()[0]
        self._verification.mark_unverified("unknown", f"Unverified: a repeat failed. {first_line}")

    def _judge(self, keyed: KeyedExperiment, repeated: list[RepeatedTrial]) -> None:
        """Compare one experiment's repeats with the sample, and act on any mismatch.

        State raises an error. A borrowed result that does not hold here has the experiment computed
        again. Noise marks the check as unverified.
        """
        mismatches = self._find_mismatches(keyed, repeated)
        if not mismatches:
            # Later checks that borrow from these producers then need to confirm only one of them.
            producers = {trial.producer for trial in self._sample.origins(keyed)}
            self._set_ups().note_alike(keyed, producers)
            return
        writes_files = bool(self._runner.paths_written_by(keyed))
        for mismatch in _worth_diagnosing(mismatches, writes_files=writes_files):
            match self._diagnose(mismatch):
                case Diagnosis.BORROWED_RESULT_DOES_NOT_HOLD:
                    self._verification.to_recompute.append(keyed)
                    return
                case Diagnosis.NOISE:
                    self._verification.mark_unverified("noise")

    def _find_mismatches(
        self, keyed: KeyedExperiment, repeated: list[RepeatedTrial]
    ) -> list[Mismatch]:
        """Return a mismatch for each repeat that does not agree with the sample."""
        found = [self._first_mismatch(keyed, repeat) for repeat in repeated]
        return [mismatch for mismatch in found if mismatch is not None]

    def _first_mismatch(self, keyed: KeyedExperiment, repeat: RepeatedTrial) -> Mismatch | None:
        """Find the first seed on which a repeat differs. Only a batch has more than one seed."""
        results_of_batch = repeat.result.split_by_seed()
        for position in repeat.origin.positions:
            seed = self._sample.seeds[position]
            original = self._sample.result_at(keyed, position)
            index_in_batch = keyed.draws[seed].index_in_batch(seed)
            result_of_repeat = results_of_batch[index_in_batch]
            if not self._agreement.agree(keyed, position, original, result_of_repeat):
                return Mismatch(
                    keyed=keyed,
                    position=position,
                    origin=repeat.origin,
                    is_borrowed=repeat.origin.producer != self._producer,
                    original=original,
                    repeated=result_of_repeat,
                    repeated_before=repeat.repeated_before,
                )
        return None

    def _diagnose(self, mismatch: Mismatch) -> Diagnosis:
        """Find out why a repeat has differed. Raises ClaimError if the cause is state."""
        # Further runs could take another claim's patch for noise, so a borrowed result is simply
        # computed again. Examples are the exception, because each new answer may cost money.
        if mismatch.is_borrowed and not mismatch.keyed.is_on_examples:
            return Diagnosis.BORROWED_RESULT_DOES_NOT_HOLD
        return MismatchInvestigator(
            mismatch, self._sample, self._runner, self._agreement, self._engine
        ).diagnose()


def _worth_diagnosing(mismatches: list[Mismatch], *, writes_files: bool) -> list[Mismatch]:
    """Choose up to three of an experiment's mismatches, since each diagnosis takes many trials.

    In order, and without duplicates, they are:

    1. the first on a borrowed result, which another set-up may have changed;
    2. the first of all, which stands for the rest;
    3. if the trials write files, the one on the sample's first trial. Only that trial ran before
       the files changed, so on all others a changing file looks like noise.
    """
    borrowed = [mismatch for mismatch in mismatches if mismatch.is_borrowed]
    chosen = [*borrowed[:1], mismatches[0]]
    if writes_files:
        chosen += [mismatch for mismatch in mismatches if _is_on_first_trial(mismatch)]
    one_per_position = {mismatch.position: mismatch for mismatch in chosen}
    return list(one_per_position.values())


def _is_on_first_trial(mismatch: Mismatch) -> bool:
    """Tell whether the mismatch is on the trial that gave the sample its first seed's result."""
    return 0 in mismatch.origin.positions
