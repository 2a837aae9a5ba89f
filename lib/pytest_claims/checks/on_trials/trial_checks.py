"""Deciding a claim's checks on trials. `TrialChecks.decide` is the whole way of one check.

1. Key the experiments, as the claim's set-up stands at this moment.
2. Read seeds until the rule is satisfied (`stopping.py`). A `Runner` supplies their results.
3. Repeat some trials, to show that no state has affected them (`repeat.py`), and look for canned
   results that only pose as new ones (`canned_results.py`).
4. Conclude (`concluding.py`).

Steps 2 and 3 start again with other keys in two cases: a borrowed result does not hold under this
claim's set-up, or the check reads a property that its trials have left out.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.choose_rule import refuse_undecidable
from pytest_claims.checks.decision import Aborted, DecidedCheck
from pytest_claims.checks.on_trials import canned_results
from pytest_claims.checks.on_trials.all_properties import rekey_for_missing_properties
from pytest_claims.checks.on_trials.announcer import Announce, Announcer
from pytest_claims.checks.on_trials.concluding import ConcludedSample
from pytest_claims.checks.on_trials.figure_trials import FigureTrials
from pytest_claims.checks.on_trials.repeat import Verification, Verifier, without_borrowing
from pytest_claims.checks.on_trials.replay import replay_seed
from pytest_claims.checks.on_trials.results_read import ResultsRead, SeedsRead
from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.checks.on_trials.stopping import read_until_decided
from pytest_claims.checks.on_trials.usage import TrialUsage
from pytest_claims.checks.question import Question
from pytest_claims.errors import NotFinite, StateError
from pytest_claims.record import Check, as_stored_number
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.properties import PropertyLeftOut
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

_KeyedOf = dict[Experiment, KeyedExperiment]  # the keyed form of each experiment of a question


class _VerifiedSample(NamedTuple):
    """A finished sample, with what its repeat has found."""

    sample: TrialSample
    verification: Verification


class _StartAgain(NamedTuple):
    """The outcome of a sample that can't be used: the keys under which to read another."""

    keyed_of: _KeyedOf


class TrialChecks:
    """Decides those checks of one claim that are on trials.

    Attributes
    ----------
    usage
        The trials that the claim has used so far.
    read
        The results that its checks have read.
    for_figures
        Runs the further trials that its figures need.
    """

    # `begin_verb` sets these three anew for each call of a verb.
    _call_name: str
    _producer: str
    _verifier: Verifier

    def __init__(self, engine: Engine, announce: Announce, usage: TrialUsage | None = None) -> None:
        """`engine` runs and stores trials, and `announce` shows each seed in the progress line.

        The trials are counted in `usage`, or else in a new `TrialUsage`. A tuning passes the
        claim's own, so that its trials and those of the checks add up to one total.
        """
        self._engine = engine
        self._settings = engine.settings
        self._announcer = Announcer(announce, engine.settings.block)
        self.usage = usage or TrialUsage()
        self.read = ResultsRead(self._key_one)
        self.for_figures = FigureTrials(engine, self._announcer, self.read, self.usage)
        self.begin_verb(call_name="")  # no verb has been called yet

    def begin_verb(self, call_name: str) -> None:
        """Start a new call of a verb, with a new producer, since the set-up may have changed.

        `call_name` is like "test_a.py::test_b#0", for the first call in that test. It goes into the
        keys of local experiments, so that no other call shares their results. Unlike the producer
        it is the same in every run, so the same call can reuse them later.
        """
        self._call_name = call_name
        self._producer = os.urandom(8).hex()
        self._verifier = Verifier(self._engine, self._producer, self._announcer.announce_repeat)
        self.for_figures.producer = self._producer

    def decide(self, question: Question, with_remarks: bool = True) -> DecidedCheck:
        """Answer the question from trials. An error while they are read is raised as `Aborted`.

        The trials that the check reads are added to `usage` and `read`.

        A check that is only a part of another passes `with_remarks=False`. That leaves out the
        notes on its skew, ties and margin, which would not hold for the whole.
        """
        started = time.perf_counter()
        if question.max_seeds:
            # Before any trial runs, refuse a budget that is too small for the verdict needed.
            refuse_undecidable(question, question.max_seeds)
        sample, verification = self._verified_sample(question)
        self._note_what_was_read(question, sample)
        decided = self._conclude(sample, verification, with_remarks)
        timed_check = replace(decided.check, seconds=time.perf_counter() - started)
        return decided._replace(check=timed_check)

    def replay(self, question: Question, seed: int) -> Iterator[str]:
        """Run one seed in place of deciding the question, and yield lines that show its results."""
        return replay_seed(self._engine, question, seed, self.read.buffer, self._producer)

    def _note_what_was_read(self, question: Question, sample: TrialSample) -> None:
        """Add the sample's trials to the claim's usage, and remember its seeds for figures."""
        self.usage.uses += sample.uses
        self.read.by_check.append(
            SeedsRead(sample.seeds, question.examples, are_fixed=question.has_fixed_seeds)
        )

    def _verified_sample(self, question: Question) -> _VerifiedSample:
        """Read and verify samples until one can be used.

        Each new start gives some experiment a key under which it borrows nothing, or leaves no
        property out. Neither can be needed again and again, so the loop ends.
        """
        outcome = self._try_sample(question, self._key_all(question))
        while isinstance(outcome, _StartAgain):
            outcome = self._try_sample(question, outcome.keyed_of)
        return outcome

    def _try_sample(self, question: Question, keyed_of: _KeyedOf) -> _VerifiedSample | _StartAgain:
        """Read and verify one sample under these keys, or return new keys to start again with."""
        with self._sampling(question, keyed_of) as (sample, runner):
            try:
                verification = self._read_and_verify(sample, runner)
            except PropertyLeftOut:  # a slow or huge property, which results omit by default
                return _StartAgain(rekey_for_missing_properties(sample))
            if verification.to_recompute:  # a borrowed result does not hold under this set-up
                return _StartAgain(_rekey_to_recompute(keyed_of, verification.to_recompute))

            self._announcer.replay_command = None  # no one seed is to blame for an error from here
            verification.notes += self._notes_on_equal_revisions(sample)
            verification.notes += self._refuse_or_note_canned_results(sample, runner)
            return _VerifiedSample(sample, verification)

    def _refuse_or_note_canned_results(self, sample: TrialSample, runner: Runner) -> list[str]:
        """Refuse results that have a cycle. Return notes on results picked from constants."""
        if not _counts_seeds_as_new_runs(sample.question):
            return []
        self._refuse_cycles(sample, runner)
        return canned_results.notes_on_constants(sample)

    def _key_all(self, question: Question) -> _KeyedOf:
        """Key the question's experiments, as the set-up stands now."""
        # The author's functions in `map` and `combine` are not part of any key. The engine needs
        # them only to refuse a gate if one of them has been edited since the revision.
        mapped_functions: list[Any] = []
        for side in question.sides:
            mapped_functions += side.functions
        return self._engine.key_experiments(
            question.experiments,
            self._call_name,
            has_fixed_seeds=question.has_fixed_seeds,
            functions=mapped_functions,
        )

    def _key_one(self, experiment: Experiment) -> KeyedExperiment:
        """Key one experiment as a check of the latest call of a verb would."""
        return self._engine.key_experiments([experiment], self._call_name)[experiment]

    @contextmanager
    def _sampling(
        self, question: Question, keyed_of: _KeyedOf
    ) -> Iterator[tuple[TrialSample, Runner]]:
        """Provide an empty sample, and a runner whose processes end with the `with` block.

        An error in the block is raised as `Aborted`, with a check that holds the values read by
        then.
        """
        sample = TrialSample(question, keyed_of, self.read.buffer, self._settings.run_id)
        runner = Runner(self._engine, sample.keyed_experiments, self._producer)
        self.read.note_keys(keyed_of)  # so that figures find the results under the same keys
        self._announcer.begin_sample(question)
        try:
            with runner:
                yield sample, runner
        except BaseException as error:
            self.usage.uses += sample.uses  # `decide` adds only those of a finished sample
            _add_advice_on_reuse(error, sample)
            check = _check_so_far(sample, error, self._announcer.replay_command)
            raise Aborted(check, error) from None
        finally:
            self.usage.add_repeats_and_calls(runner)

    def _read_and_verify(self, sample: TrialSample, runner: Runner) -> Verification:
        """Fill the sample until its rule is satisfied, and then verify it.

        If reading fails because of a borrowed result, nothing is raised and nothing is verified.
        The `Verification` then only names the experiment that has to be computed again.
        """
        self._refuse_known_state_in_files(sample)
        try:
            self._fill(sample, runner)
        except Exception:
            to_blame = self._experiment_with_bad_borrowed_result(sample, runner)
            if to_blame is None:
                raise
            return Verification(to_recompute=[to_blame])
        runner.end_processes()  # stops the trials that were running ahead of the rule
        return self._verifier.verify(sample, runner)

    def _fill(self, sample: TrialSample, runner: Runner) -> None:
        """Add one seed's results after another to the sample, until its rule is satisfied."""
        # All of these are lazy, so a seed is added only when the rule asks for another.
        seeds = sample.seeds_to_read(self._settings.block)
        results_by_seed = runner.results(seeds, self._announcer.announce_seed)
        observations = (sample.add(seed, results) for seed, results in results_by_seed)
        read_until_decided(sample.question, sample.merge_groups(observations), self._announcer)

    def _refuse_known_state_in_files(self, sample: TrialSample) -> None:
        """If an earlier check found state in files that are still there, raise that error again."""
        for keyed in sample.keyed_experiments:
            self._engine.file_state.refuse_blamed(keyed)

    def _experiment_with_bad_borrowed_result(
        self, sample: TrialSample, runner: Runner
    ) -> KeyedExperiment | None:
        """After an error, return the experiment whose borrowed result has caused it, or None.

        A borrowed NaN, say, may be due to another claim's patch. So each borrowed result of the
        last seed is computed again here, and is to blame if it comes out differently.
        """
        # A seed enters `seeds` when its results arrive, and gets an observation if they are usable.
        has_unusable_result = len(sample.seeds) > len(sample.observations)
        may_repeat_trials = self._settings.verify
        if not has_unusable_result or not may_repeat_trials:
            return None
        seed = sample.seeds[-1]
        for keyed in sample.keyed_experiments:
            result = sample.result_at(keyed, -1)
            is_borrowed = result.producer != self._producer
            if is_borrowed and runner.run_one(keyed, seed).text != result.text:
                return keyed
        return None

    def _refuse_cycles(self, sample: TrialSample, runner: Runner) -> None:
        """Refuse an experiment that serves a few runs again and again, as `rows[seed % 10]` does.

        That takes further trials, which `claims_verify = false` forbids for slow experiments.
        """
        verdict = ConcludedSample(sample.question, sample.observations).conclusion.verdict
        canned_results.refuse_cycles(
            sample,
            runner,
            has_verdict=verdict != "inconclusive",
            may_run_slow_trials=bool(self._settings.verify),
        )

    def _notes_on_equal_revisions(self, sample: TrialSample) -> list[str]:
        """If two sides tie on every seed, return a note for each revision that they run.

        The note lists the files that differ from the revision, so that a reader can see whether the
        change was tested at all.
        """
        question = sample.question
        always_tie = len(question.sides) == 2 and all(
            abs(observation.value) <= observation.rounding for observation in sample.observations
        )
        if not always_tie:
            return []
        names = {experiment.revision for experiment in question.experiments if experiment.revision}
        return [self._engine.revisions.note_on_equal_sides(name) for name in sorted(names)]

    def _conclude(
        self, sample: TrialSample, verification: Verification, with_remarks: bool
    ) -> DecidedCheck:
        """Give the verdict on a finished sample, with its notes and what the repeat has found."""
        observations = list(sample.merge_groups(sample.observations))
        concluded = ConcludedSample(sample.question_as_read(), observations)
        is_noisy = "noise" in verification.causes

        notes = list(verification.notes)
        if with_remarks or is_noisy:  # noise is reported even for a part of another check
            notes += concluded.notes_on_noise_and_skew(is_noisy=is_noisy)
        if with_remarks:
            results_vary = self.read.any_result_varies(sample.question.experiments, sample.seeds)
            notes += concluded.notes_on_ties(results_vary=results_vary)
            notes += concluded.notes_on_margin()
            notes += sample.notes_on_copies()

        check, check_sample = concluded.decided_check()
        check = replace(
            sample.with_basis_and_unit(check),
            verified=verification.main_cause is None,
            unverified_cause=verification.main_cause,
            experiments=sample.experiment_entries(),
            notes=notes,
        )
        return DecidedCheck(check, check_sample)


def _counts_seeds_as_new_runs(question: Question) -> bool:
    """Tell whether the check takes each seed for a new run, so that canned results would mislead.

    `reproduces` infers nothing from its seeds, and examples are counted once each.
    """
    return question.verb != "reproduces" and question.examples is None


def _rekey_to_recompute(keyed_of: _KeyedOf, to_recompute: list[KeyedExperiment]) -> _KeyedOf:
    """Return `keyed_of` with new keys for `to_recompute`, under which nothing can be borrowed."""
    rekeyed = {keyed.key: without_borrowing(keyed) for keyed in to_recompute}
    return {experiment: rekeyed.get(keyed.key, keyed) for experiment, keyed in keyed_of.items()}


def _add_advice_on_reuse(error: BaseException, sample: TrialSample) -> None:
    """If the check is on examples, add a note to `error` on how to reuse the results so far.

    Each of those results may have cost a paid call of an API.
    """
    if sample.question.examples is None:
        return
    if not isinstance(error, Exception) or isinstance(error, StateError):
        return  # Ctrl-C needs no advice, and results that state has spoilt are not worth reusing
    kept = sum(use.shareable for use in sample.uses)  # those that a later run can borrow
    if kept:
        error.add_note(
            f"The {kept:,} answers so far are kept. To go on from here without making those "
            "calls again, run with --claims-reuse (reuse=True in a Session)."
        )


def _check_so_far(sample: TrialSample, error: BaseException, replay_command: str | None) -> Check:
    """Return a check with the values that were read before the error.

    If the error is a value that is not finite, that value and its seed come last.
    """
    seeds = [observation.seed for observation in sample.observations]
    values = [observation.value for observation in sample.observations]
    if isinstance(error, NotFinite):
        seeds.append(error.seed)
        values.append(error.value)
    return replace(
        unanswered_check(sample.question),
        seeds=seeds,
        values=[as_stored_number(value) for value in values],
        experiments=sample.experiment_entries(),
        replay=replay_command,
    )
