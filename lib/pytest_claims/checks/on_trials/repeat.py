"""The repeat: running some trials of a sample again, to show that no state has affected them.

The problem: every rule assumes that seeds are independent. But the trials of one experiment run one
after another in one process, so a model or a generator that is built only once ties them together.
And a borrowed result was computed under another claim's set-up, which may have differed in a way
that the key does not show.

The approach: a trial that had others before it must give the same result in a fresh process. Two
experiments never share a process, so only state from one seed to the next is left to find. The
fresh process has this claim's set-up, and so the same repeat also confirms borrowed results.
`repeat_plan.py` chooses the trials, and `agreement.py` compares the results. If they differ, there
are three outcomes, which `mismatch.py` tells apart:

- State is an error.
- Noise leaves the verdict standing, and marks it as unverified.
- A borrowed result that does not hold here is computed again.

The limits: only a few trials are repeated, so state that changes none of them gets past. So does
state that is no larger than the experiment's noise. docs/trials.md has the whole list.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from pytest_claims.checks.on_trials.agreement import Agreement
from pytest_claims.checks.on_trials.mismatch import Mismatch, MismatchDiagnosis, RepeatedTrial
from pytest_claims.checks.on_trials.repeat_plan import PlannedRepeat, RepeatPlanner, SetUps
from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.errors import StateError, explain
from pytest_claims.record import UnverifiedCause
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import USE_LOCAL, ProcessKind
from pytest_claims.trials.scheduling.runner import Runner, TrialSequence

__tracebackhide__ = True

_RepeatsByExperiment = dict[KeyedExperiment, list[RepeatedTrial]]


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
        """The one cause that the record names. Noise is no fault, and so gives way to any other."""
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
        """Start with no repeats.

        `producer` is the id that marks the results of this call of the verb. `announce` is called
        with a seed that is about to be repeated, for the progress display.
        """
        self._engine = engine
        self._producer = producer
        self._announce = announce
        # The repeats so far, with an entry for each process: the names of the trials that it ran,
        # and their results.
        self._results: dict[tuple[str, ...], list[TrialResult]] = {}

    def verify(self, sample: TrialSample, runner: Runner) -> Verification:
        """Repeat some of the sample's trials, and return what that shows.

        Raises ClaimError if state carries over, or if the set-up did not reach the trials. A repeat
        that itself raises is an error under strict verification, and otherwise leaves the check
        unverified. Where all repeats agree, the store notes that their producers are alike.
        """
        verification = Verification()
        agreement = Agreement(sample)
        plan = self._plan(sample, runner, agreement, verification)
        try:
            repeats = self._run_all_repeats(plan, sample, runner)
        except StateError:
            raise  # state is an error even if verification is not strict
        except Exception as error:
            self._handle_failed_repeat(error, verification)
            return verification
        for keyed, repeated in repeats.items():
            mismatches = self._mismatches_to_diagnose(keyed, repeated, sample, runner, agreement)
            if mismatches:
                self._diagnose(mismatches, sample, runner, agreement, verification)
            else:
                self._note_set_ups_as_alike(keyed, sample)
        return verification

    def _run_all_repeats(
        self, plan: list[PlannedRepeat], sample: TrialSample, runner: Runner
    ) -> _RepeatsByExperiment:
        """Run the planned repeats, and then any further ones that those show to be needed."""
        repeats = self._run_plan(plan, sample, runner)
        second_plan = self._plan_second_seeds(repeats, sample)
        for keyed, further in self._run_plan(second_plan, sample, runner).items():
            repeats[keyed] += further
        return repeats

    def _note_set_ups_as_alike(self, keyed: KeyedExperiment, sample: TrialSample) -> None:
        """Store that the sample's producers agree, so that later checks need confirm only one."""
        producers = {trial.producer for trial in sample.origins(keyed)}
        self._set_ups.note_alike(keyed, producers)

    @property
    def _set_ups(self) -> SetUps:
        """What the store knows of other producers' set-ups.

        This is made on demand, since a claim without trials should not open the store.
        """
        return SetUps(self._engine.store, self._producer)

    def _plan(
        self, sample: TrialSample, runner: Runner, agreement: Agreement, verification: Verification
    ) -> list[PlannedRepeat]:
        """Plan the repeats of every experiment.

        Where the repeat is off, or could not show state, `verification` is marked as unverified.
        """
        plan = []
        for keyed in sample.keyed_experiments:
            if runner.backend_of(keyed).is_local:
                note = f"Unverified: {keyed.experiment.text} ran in the claim's own process."
                verification.mark_unverified("local", note)
            elif not self._engine.settings.verify:
                verification.mark_unverified("off")
            else:
                self._object_to_inherited_globals(keyed, runner, verification)
                needed = agreement.repeats_needed(keyed)
                plan += RepeatPlanner(keyed, sample, runner, self._set_ups, needed).plan()
        return plan

    def _object_to_inherited_globals(
        self, keyed: KeyedExperiment, runner: Runner, verification: Verification
    ) -> None:
        """Object if the experiment reads a global that trials in the claim's process have changed.

        Its trials and its repeat would all inherit that state, and agree. With strict
        verification this is an error, and otherwise it leaves the check unverified.
        """
        changed = self._globals_changed_by_trials(keyed, runner)
        if not changed:
            return
        names = ", ".join(sorted(f"{module}.{name}" for module, name in changed))
        finding = (
            f"{keyed.experiment.text} reads {names}, which trials in the claim's own process have "
            "changed."
        )
        if self._engine.settings.verify == "strict":
            raise StateError(
                f"State carries over from another experiment: {finding} Build that inside the "
                f"experiment. {USE_LOCAL}"
            )
        verification.mark_unverified("local", f"Unverified: {finding}")

    def _globals_changed_by_trials(
        self, keyed: KeyedExperiment, runner: Runner
    ) -> Collection[tuple[str, str]]:
        """Find the globals that the experiment inherits from trials in the claim's process."""
        # Two kinds of trial run in the claim's process: `.local()` trials, and the repeats of
        # experiments that use new interpreters. A fork inherits the changes by both kinds. A new
        # interpreter is sent only the changes by `.local()` trials.
        uses_new_interpreters = runner.backend_of(keyed).repeats_locally
        include_repeats = not uses_new_interpreters
        return self._engine.keys.globals_left_by_trials(keyed, include_repeats=include_repeats)

    def _plan_second_seeds(
        self, repeats: _RepeatsByExperiment, sample: TrialSample
    ) -> list[PlannedRepeat]:
        """Plan a second repeat for each experiment that uses Hugging Face's `datasets`.

        That library's cache may serve one seed's random draws to all other seeds. If the one
        repeated seed is the seed that filled the cache, its repeat agrees and shows nothing. So an
        experiment that had only one repeat gets another. This can't be planned earlier, since only
        a repeat reveals that the library is in use.
        """
        plan = []
        for keyed, repeated in repeats.items():
            uses_datasets = self._engine.file_state.has_run_with_cache_off(keyed)
            if len(repeated) == 1 and uses_datasets:
                others = [trial for trial in sample.origins(keyed) if trial != repeated[0].origin]
                if others:
                    plan.append(PlannedRepeat(keyed, [others[0]]))
        return plan

    def _run_plan(
        self, plan: list[PlannedRepeat], sample: TrialSample, runner: Runner
    ) -> _RepeatsByExperiment:
        """Run the planned repeats, and return the trials with their results, by experiment."""
        sequences = [_as_sequence(planned, sample) for planned in plan]
        self._run_new_sequences(plan, sequences, sample, runner)
        repeats = defaultdict(list)
        for planned, sequence in zip(plan, sequences, strict=True):
            for repeat in _with_results(planned.trials, self._results[_trial_names(sequence)]):
                repeats[planned.keyed].append(repeat)
        return repeats

    def _run_new_sequences(
        self,
        plan: list[PlannedRepeat],
        sequences: list[TrialSequence],
        sample: TrialSample,
        runner: Runner,
    ) -> None:
        """Run those of the plan's sequences that no earlier check has run, into `_results`."""
        to_run = {}
        for planned, sequence in zip(plan, sequences, strict=True):
            names = _trial_names(sequence)
            if names not in self._results:
                to_run[names] = sequence
                self._announce(sample.first_seed(planned.trials[0]))
        # A cache on disk would serve the repeat what it has served the check, right or wrong.
        new_results = runner.run_outside_sample(
            ProcessKind.REPEAT, list(to_run.values()), without_caches=True
        )
        self._results.update(zip(to_run, new_results, strict=True))

    def _handle_failed_repeat(self, error: Exception, verification: Verification) -> None:
        """Raise the error of a repeat, or only note it if verification is not strict."""
        if self._engine.settings.verify == "strict":
            error.add_note(
                "That was a repeat: a trial that had succeeded, run again in another process. If "
                "it trips over its own earlier files, write them to FOLDER."
            )
            raise error
        first_line = explain(error).splitlines()[0]
        verification.mark_unverified("unknown", f"Unverified: a repeat failed. {first_line}")

    def _mismatches_to_diagnose(
        self,
        keyed: KeyedExperiment,
        repeated: list[RepeatedTrial],
        sample: TrialSample,
        runner: Runner,
        agreement: Agreement,
    ) -> list[Mismatch]:
        """Find the repeats that differ from the sample, and choose those that need a diagnosis."""
        mismatches = []
        for repeat in repeated:
            mismatch = self._find_mismatch(keyed, repeat, sample, agreement)
            if mismatch is not None:
                mismatches.append(mismatch)
        if not mismatches:
            return []
        writes_files = bool(runner.paths_written_by(keyed))
        return _worth_diagnosing(mismatches, writes_files=writes_files)

    def _find_mismatch(
        self,
        keyed: KeyedExperiment,
        repeat: RepeatedTrial,
        sample: TrialSample,
        agreement: Agreement,
    ) -> Mismatch | None:
        """Compare a repeat with the sample, and return the mismatch, or None if they agree.

        A batch has several seeds, and the first on which it differs is returned.
        """
        results_of_batch = repeat.result.split_by_seed()
        for position in repeat.origin.positions:
            seed = sample.seeds[position]
            original = sample.result_at(keyed, position)
            repeated = results_of_batch[keyed.draws[seed].index_in_batch(seed)]
            if not agreement.agree(keyed, position, original, repeated):
                return Mismatch(
                    keyed=keyed,
                    position=position,
                    origin=repeat.origin,
                    is_borrowed=repeat.origin.producer != self._producer,
                    original=original,
                    repeated=repeated,
                    repeated_before=repeat.repeated_before,
                )
        return None

    def _diagnose(
        self,
        mismatches: list[Mismatch],
        sample: TrialSample,
        runner: Runner,
        agreement: Agreement,
        verification: Verification,
    ) -> None:
        """Diagnose the mismatches of one experiment, and put the outcome into `verification`.

        Noise marks the check as unverified. A borrowed result that does not hold here puts the
        experiment into `to_recompute`, and ends the diagnosis. State raises an error.
        """
        for mismatch in mismatches:
            diagnosis = MismatchDiagnosis(mismatch, sample, runner, agreement, self._engine)
            if _is_recomputed_without_diagnosis(mismatch) or not diagnosis.is_noise():
                verification.to_recompute.append(mismatch.keyed)
                return
            verification.mark_unverified("noise")


def _is_recomputed_without_diagnosis(mismatch: Mismatch) -> bool:
    """Tell whether the mismatch is reason enough to compute the experiment's results again.

    It is if the original was borrowed, since a diagnosis could take another claim's patch for
    noise. Examples are the exception, because each new answer may cost money.
    """
    return mismatch.is_borrowed and not mismatch.keyed.is_on_examples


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
        chosen += [mismatch for mismatch in mismatches if 0 in mismatch.origin.positions]
    one_per_position = {mismatch.position: mismatch for mismatch in chosen}
    return list(one_per_position.values())


def _with_results(trials: list[TrialOrigin], results: list[TrialResult]) -> list[RepeatedTrial]:
    """Join the trials that one process has repeated, in order, with the results that it gave."""
    return [
        RepeatedTrial(trials[turn], repeated_before=trials[:turn], result=result)
        for turn, result in enumerate(results)
    ]


def _as_sequence(planned: PlannedRepeat, sample: TrialSample) -> TrialSequence:
    """Turn a planned repeat into what a `Runner` takes, by looking up the draw of each trial."""
    draws = [planned.keyed.draws[sample.first_seed(trial)] for trial in planned.trials]
    return TrialSequence(planned.keyed, draws)


def _trial_names(sequence: TrialSequence) -> tuple[str, ...]:
    """Name the trials of a sequence, so that another check can tell that it has been run."""
    return tuple(sequence.keyed.trial_name(draw) for draw in sequence.draws)
