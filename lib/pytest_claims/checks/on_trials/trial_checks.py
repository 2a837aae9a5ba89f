"""Deciding a claim's checks on trials: key the experiments, read seeds, repeat, conclude."""

import os
import reprlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace as replace_fields
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from pytest_claims.checks import decide
from pytest_claims.checks.on_trials.repeat import Verification, Verifier
from pytest_claims.checks.on_trials.sample import Observation, TrialSample, TrialUse
from pytest_claims.checks.on_trials.stored_runs import CHEAP_SECONDS, note_constants, refuse_period
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import unanswered
from pytest_claims.checks.results_table import DecidedCheck
from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError, NotFinite, StateError
from pytest_claims.quantities.quantity import Evaluator, Quantity
from pytest_claims.quantities.values import Accepted
from pytest_claims.record import as_number
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.draws import WithAllProperties
from pytest_claims.trials.experiments.examples import ExampleList
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.properties import PropertyLeftOut
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.scheduling.pool import Purpose
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer
from pytest_claims.trials.scheduling.runner import Runner

# Is told what is about to run and on which seed, and gives the command that replays that seed.
Announce = Callable[[str, int], str | None]

_NOT_BORROWED = "a result computed elsewhere did not hold here"


class SeedsRead(NamedTuple):
    """The seeds that one check has read, or the places in its list of examples."""

    seeds: list[int]
    examples: ExampleList | None
    are_fixed: bool  # as those of `reproduces` are, whatever the run's block


class TrialChecks:
    """Serves one claim, and remembers the results that its checks have read."""

    def __init__(self, engine: Engine, announce: Announce) -> None:
        self._engine, self._settings, self._announce = engine, engine.settings, announce
        self._buffer = ResultBuffer()
        self._keyed_experiments: dict[
            Experiment, KeyedExperiment
        ] = {}  # the latest of each, for figures
        self._figure_tasks: dict[Experiment, KeyedExperiment] = {}
        self._figure_buffer = ResultBuffer()  # apart, since no check has confirmed its results
        self.samples: list[SeedsRead] = []
        self._replay: str | None = None  # the command for the latest seed
        self._needs_block = False  # whether that command does
        self.uses: list[TrialUse] = []
        self.repeated = self.calls = 0
        self.begin_verb("")

    def begin_verb(self, name: str) -> None:
        """The claim's code may have changed the set-up. `name` is the same in the next run."""
        self._verb, self._producer = name, os.urandom(8).hex()
        self._verifier = Verifier(self._engine, self._producer, partial(self._tell, "repeating"))

    def decide(self, question: Question, with_remarks: bool = True) -> DecidedCheck:
        """Key, read, repeat and conclude. Raises `Aborted` in place of any error.

        If a borrowed result does not hold here, the sample is read again without it.
        """
        __tracebackhide__ = True
        started, notes = time.perf_counter(), []
        if question.max_seeds:
            decide.refuse_undecidable(question, decide.rule_of(question), question.max_seeds)
        functions = [f for side in question.sides for f in side.functions]
        keyed_experiments = self._engine.keyed_experiments(
            question.experiments, self._verb, bool(question.seeds), functions
        )
        while True:
            with self._sampling(question, keyed_experiments) as (sample, runner):
                try:
                    found = self._read(sample, runner) or self._verifier.verify(sample, runner)
                except PropertyLeftOut:
                    keyed_experiments = _with_missing_properties(sample)
                    continue
                if not found.to_recompute:
                    notes += [*found.notes, *self._notes_on_values(sample, runner)]
                    break
            apart = {keyed.key: keyed.kept_apart(_NOT_BORROWED) for keyed in found.to_recompute}
            keyed_experiments = {
                e: apart.get(keyed.key, keyed) for e, keyed in keyed_experiments.items()
            }
        self.uses += sample.uses
        self.samples.append(SeedsRead(sample.seeds, question.examples, bool(question.seeds)))
        is_noisy = "noise" in found.causes
        check, values = decide.conclude(
            sample.as_read(), [*sample.by_group(sample.observations)], is_noisy
        )
        check = sample.described(check)
        remarks = check.notes if with_remarks else check.notes[:is_noisy]
        check = replace(check, verified=found.cause is None, unverified_cause=found.cause)
        check = replace(check, experiments=sample.entries(), notes=notes + remarks)
        return DecidedCheck(replace(check, seconds=time.perf_counter() - started), values)

    @contextmanager
    def _sampling(
        self, question: Question, keyed_experiments: dict[Experiment, KeyedExperiment]
    ) -> Iterator[tuple[TrialSample, Runner]]:
        """An empty sample and its runner. An error leaves as `Aborted`, with what had been read."""
        __tracebackhide__ = True
        sample = TrialSample(question, keyed_experiments, self._buffer, self._settings.run_id)
        runner = Runner(self._engine, sample.keyed_experiments, self._producer)
        self._keyed_experiments |= keyed_experiments
        # The block decides which seeds share a batch, and which seed an example gets.
        self._needs_block = any(e.examples is not None or e.batch_size for e in keyed_experiments)
        self._replay = None
        try:
            with runner:
                yield sample, runner
        except BaseException as error:
            self.uses += sample.uses
            if isinstance(error, Exception) and question.examples is not None:
                self._offer_reuse(error, sample)
            read = [(o.seed, o.value) for o in sample.observations]
            read += [(error.seed, error.value)] if isinstance(error, NotFinite) else []
            check = replace(
                unanswered(question),
                seeds=[seed for seed, _ in read],
                values=[as_number(value) for _, value in read],
                experiments=sample.entries(),
                replay=self._replay,
            )
            raise decide.Aborted(check, error) from None
        finally:
            self.repeated += runner.repeated
            self.calls += runner.calls

    def _read(self, sample: TrialSample, runner: Runner) -> Verification | None:
        """Fill the sample, and end its processes. Gives None unless it has to be read again."""
        __tracebackhide__ = True
        question = sample.question
        for keyed in sample.keyed_experiments:
            self._engine.files.refuse_blamed(keyed)

        waits_for: int | None = None

        def waiting(least: int | None) -> None:
            nonlocal waits_for
            waits_for = least

        def announce(position: int, seed: int) -> None:
            why = f", clear so far, waiting for the least number, {waits_for}" if waits_for else ""
            self._tell(f"{question.noun} #{position + 1}{why}", seed)

        def observations() -> Iterator[Observation]:
            __tracebackhide__ = True
            for seed, results in runner.results(sample.to_read(self._settings.block), announce):
                yield sample.add(seed, results)

        try:
            decide.read_until_decided(question, sample.by_group(observations()), waiting)
        except Exception:
            # An unreadable result that was borrowed is an error only if this claim gets it too.
            is_unreadable = len(sample.seeds) > len(sample.observations) and self._settings.verify
            for keyed in sample.keyed_experiments if is_unreadable else ():
                read, seed = sample.result(keyed, -1), sample.seeds[-1]
                if read.producer != self._producer and _run(runner, keyed, seed).text != read.text:
                    return Verification(to_recompute=[keyed])
            raise
        runner.end_processes()
        return None

    def _offer_reuse(self, error: Exception, sample: TrialSample) -> None:
        kept = sum(use.shareable for use in sample.uses)
        if kept and not isinstance(error, StateError):
            error.add_note(
                f"The {kept:,} answers so far are kept. To go on from here without making those "
                "calls again, run with --claims-reuse (reuse=True in a Session)."
            )

    def _notes_on_values(self, sample: TrialSample, runner: Runner) -> Iterator[str]:
        """Raises ClaimError for an experiment that only serves a few stored runs."""
        __tracebackhide__ = True
        question, observations = sample.question, sample.observations
        self._replay = None
        if len(question.sides) == 2 and all(abs(o.value) <= o.rounding for o in observations):
            revisions = sorted({e.revision for e in question.experiments if e.revision})
            yield from map(self._engine.revisions.note_on_equal_sides, revisions)
        if question.verb == "reproduces" or question.examples is not None:
            return

        def probe(keyed: KeyedExperiment, seed: int) -> tuple[float, ...]:
            """What the check would read of the task on one more seed. Nothing, if that fails."""
            try:
                results = sample.results(sample.seeds[0]) | {keyed.key: _run(runner, keyed, seed)}
                return sample.outcomes(keyed, [sample.observe(seed, results)])[seed]
            except (Exception, PropertyLeftOut):
                return ()

        has_verdict = decide.conclude(question, observations, False).check.verdict != "inconclusive"
        for keyed in sample.keyed_experiments:
            call, outcomes = keyed.experiment.text, sample.outcomes(keyed)
            seconds = sample.seconds[keyed.key] / len(observations)
            if self._settings.verify or seconds < CHEAP_SECONDS:  # it may take further trials
                refuse_period(call, outcomes, seconds, partial(probe, keyed), has_verdict)
            if not question.resolution:
                yield from note_constants(call, outcomes, keyed.numbers)

    def has_run(self, experiment: Experiment) -> bool:
        return experiment in self._keyed_experiments

    def seeds_read(self, experiments: Sequence[Experiment]) -> list[int]:
        """List the seeds on which this claim's checks have read all of these experiments."""
        read = [self._buffer.seeds(self._task_read(experiment)) for experiment in experiments]
        if not read:
            return []
        return [seed for seed in read[0] if all(seed in others for others in read)]

    def values_read(self, quantity: Quantity, seeds: Sequence[int] = ()) -> list[Any]:
        """Evaluate the quantity on these seeds, or else on all that the checks have read of it."""
        keyed_experiments = {
            experiment: self._task_read(experiment) for experiment in quantity.experiments
        }

        def result(seed: int, experiment: Experiment) -> Any:
            return self._buffer.get(keyed_experiments[experiment], seed).value()

        seeds = seeds or self.seeds_read(quantity.experiments)
        evaluators = (Evaluator(partial(result, s), accepted=Accepted.INFINITE) for s in seeds)
        return [quantity.evaluate(evaluator).value for evaluator in evaluators]

    def _task_read(self, experiment: Experiment) -> KeyedExperiment:
        """Find the task under which a check has read this experiment, or one just like it."""
        if experiment not in self._keyed_experiments:
            plain = self._engine.keyed_experiments([experiment], self._verb)[experiment]
            variants = [plain, _with_all_properties(plain)]
            keyed = max(variants, key=lambda variant: len(self._buffer.seeds(variant)))
            if not self._buffer.seeds(keyed):
                return keyed
            self._keyed_experiments[experiment] = keyed
        return self._keyed_experiments[experiment]

    def results_for_figure(
        self, experiment: Experiment, seeds: Sequence[int], with_all_properties: bool
    ) -> dict[int, TrialResult]:
        """Give the experiment's result on each seed, and run the trials that are still missing."""
        __tracebackhide__ = True
        if not with_all_properties and set(seeds) <= set(self.seeds_read([experiment])):
            return {
                seed: self._buffer.get(self._keyed_experiments[experiment], seed) for seed in seeds
            }
        if experiment not in self._figure_tasks:
            fixed = {seed for sample in self.samples if sample.are_fixed for seed in sample.seeds}
            by_experiment = self._engine.keyed_experiments(
                [experiment], "figures", set(seeds) <= fixed
            )
            self._figure_tasks[experiment] = by_experiment[experiment]
        keyed = self._figure_tasks[experiment]
        if with_all_properties:
            keyed = _with_all_properties(keyed)
        missing = [seed for seed in seeds if seed not in self._figure_buffer.seeds(keyed)]
        if missing:
            results = self._confirmed_results(keyed, missing)
            if results is None:
                results = self._confirmed_results(keyed.kept_apart(_NOT_BORROWED), missing)
            for seed, result in (results or {}).items():
                self._figure_buffer.add(keyed, seed, result)
        return {seed: self._figure_buffer.get(keyed, seed) for seed in seeds}

    def _confirmed_results(
        self, keyed: KeyedExperiment, seeds: list[int]
    ) -> dict[int, TrialResult] | None:
        """Run or borrow a figure's trials. Give None if a borrowed result does not hold here."""
        __tracebackhide__ = True
        self._engine.files.refuse_blamed(keyed)

        def announce(position: int, seed: int) -> None:
            with suppress(ClaimError):  # a Session draws its figures when it is closed already
                self._announce(f"trial #{position + 1} of a figure", seed)

        with Runner(self._engine, [keyed], self._producer) as runner:
            try:
                results = {seed: result for seed, (result,) in runner.results(seeds, announce)}
                one_seed_by_producer = {r.producer: seed for seed, r in results.items()}
                one_seed_by_producer.pop(self._producer, None)
                for seed in one_seed_by_producer.values() if self._settings.verify else ():
                    if _run(runner, keyed, seed).text != results[seed].text:
                        return None
            finally:
                self.repeated += runner.repeated
                self.calls += runner.calls
        by_draw = {keyed.draws[seed]: result for seed, result in results.items()}
        run_id = self._settings.run_id
        self.uses += [TrialUse.of(keyed, draw, result, run_id) for draw, result in by_draw.items()]
        return results

    def replay(self, question: Question, seed: int) -> Iterator[str]:
        """Run one seed in this process, whatever is stored, and describe its results."""
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = shown.maxstring = 400
        keyed_experiments = self._engine.keyed_experiments(
            question.experiments, "", bool(question.seeds)
        )
        sample = TrialSample(question, keyed_experiments, self._buffer, self._settings.run_id)
        with Runner(self._engine, sample.keyed_experiments, self._producer) as runner:
            for keyed in sample.keyed_experiments:
                if not self._buffer.seeds(keyed):
                    if (draw := keyed.draws[seed]).is_example and keyed is sample.keyed_experiments[
                        0
                    ]:
                        yield f"{draw.label} = {shown.repr(draw.example)}"
                    self._buffer.add(keyed, seed, result := _run(runner, keyed, seed))
                    yield f"{keyed.experiment.text} = {shown.repr(result.value())}"
        value = sample.observe(seed, sample.results(seed)).value
        yield f"{question.verb}: {' - '.join(map(str, question.sides))} = {value!r}"

    def _tell(self, doing: str, seed: int) -> None:
        self._replay = self._announce(doing, seed)
        if self._replay and self._needs_block:
            self._replay += f" --claims-seed={self._settings.block}"


def _with_all_properties(keyed: KeyedExperiment) -> KeyedExperiment:
    key = sha([keyed.key, "with all properties"])[:32]
    return replace_fields(keyed, key=key, draws=WithAllProperties(keyed.draws))


def _with_missing_properties(sample: TrialSample) -> dict[Experiment, KeyedExperiment]:
    """Give the sample's tasks, with all properties for those that have left one out."""
    changed = {
        keyed.key: _with_all_properties(keyed)
        for keyed in sample.keyed_experiments
        if any(sample.result(keyed, place).lacks_properties for place in range(len(sample.seeds)))
    }
    if not changed:
        raise ClaimError("A property was read of a result that belongs to another check.")
    return {
        experiment: changed.get(keyed.key, keyed) for experiment, keyed in sample.keyed_of.items()
    }


def _run(runner: Runner, keyed: KeyedExperiment, seed: int) -> TrialResult:
    """One more trial, which no verdict counts."""
    __tracebackhide__ = True
    ((whole,),) = runner.run(Purpose.SAMPLE, [(keyed, [draw := keyed.draws[seed]])])
    return whole.parts()[draw.index_of(seed)]
