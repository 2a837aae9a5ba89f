"""Deciding a claim's checks on trials: key the experiments, read seeds, repeat, conclude."""

import os
import reprlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from pytest_claims.checks import decide
from pytest_claims.checks.quantity import Evaluator, Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import unanswered
from pytest_claims.checks.repeating_results import CHEAP_SECONDS, note_constants, refuse_period
from pytest_claims.checks.results_table import Decided
from pytest_claims.checks.sample import Observation, Sample, TrialUse
from pytest_claims.checks.verify import Verification, Verifier
from pytest_claims.errors import NotFinite, StateError
from pytest_claims.record import as_number
from pytest_claims.trials.cache.keys import Task
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.pool import Purpose
from pytest_claims.trials.result_buffer import ResultBuffer
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import Runner

# Is told what is about to run and on which seed, and gives the command that replays that seed.
Announce = Callable[[str, int], str | None]

_NOT_BORROWED = "a result computed elsewhere did not hold here"


class TrialChecks:
    """Serves one claim, and remembers the results that its checks have read."""

    def __init__(self, engine: Engine, announce: Announce) -> None:
        self._engine, self._settings, self._announce = engine, engine.settings, announce
        self._buffer = ResultBuffer()
        self._tasks: dict[Experiment, Task] = {}  # the latest of each, for figures
        self._replay: str | None = None  # the command for the latest seed
        self._needs_block = False  # whether that command does
        self.uses: list[TrialUse] = []
        self.repeated = self.calls = 0
        self.begin_verb("")

    def begin_verb(self, name: str) -> None:
        """The claim's code may have changed the set-up. `name` is the same in the next run."""
        self._verb, self._producer = name, os.urandom(8).hex()
        self._verifier = Verifier(self._engine, self._producer, partial(self._tell, "repeating"))

    def decide(self, question: Question, with_remarks: bool = True) -> Decided:
        """Key, read, repeat and conclude. Raises `Aborted` in place of any error.

        If a borrowed result does not hold here, the sample is read again without it.
        """
        __tracebackhide__ = True
        started, notes = time.perf_counter(), []
        if question.max_seeds:
            decide.refuse_undecidable(question, decide.rule_of(question), question.max_seeds)
        functions = [f for side in question.sides for f in side.functions]
        tasks = self._engine.tasks(
            question.experiments, self._verb, bool(question.seeds), functions
        )
        while True:
            with self._sampling(question, tasks) as (sample, runner):
                found = self._read(sample, runner) or self._verifier.verify(sample, runner)
                if not found.to_recompute:
                    notes += [*found.notes, *self._notes_on_values(sample, runner)]
                    break
            apart = {task.key: task.kept_apart(_NOT_BORROWED) for task in found.to_recompute}
            tasks = {e: apart.get(task.key, task) for e, task in tasks.items()}
        self.uses += sample.uses
        is_noisy = "noise" in found.causes
        check, values = decide.conclude(
            sample.as_read(), [*sample.by_group(sample.observations)], is_noisy
        )
        check = sample.described(check)
        remarks = check.notes if with_remarks else check.notes[:is_noisy]
        check = replace(check, verified=found.cause is None, unverified_cause=found.cause)
        check = replace(check, experiments=sample.entries(), notes=notes + remarks)
        return Decided(replace(check, seconds=time.perf_counter() - started), values)

    @contextmanager
    def _sampling(
        self, question: Question, tasks: dict[Experiment, Task]
    ) -> Iterator[tuple[Sample, Runner]]:
        """An empty sample and its runner. An error leaves as `Aborted`, with what had been read."""
        __tracebackhide__ = True
        sample = Sample(question, tasks, self._buffer, self._settings.run_id)
        runner = Runner(self._engine, sample.tasks, self._producer)
        self._tasks |= tasks
        # The block decides which seeds share a batch, and which seed an example gets.
        self._needs_block = any(e.examples is not None or e.batch_size for e in tasks)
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

    def _read(self, sample: Sample, runner: Runner) -> Verification | None:
        """Fill the sample, and end its processes. Gives None unless it has to be read again."""
        __tracebackhide__ = True
        question = sample.question
        for task in sample.tasks:
            self._engine.files.refuse_blamed(task)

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
            for task in sample.tasks if is_unreadable else ():
                read, seed = sample.result(task, -1), sample.seeds[-1]
                if read.producer != self._producer and _run(runner, task, seed).text != read.text:
                    return Verification(to_recompute=[task])
            raise
        runner.end_processes()
        return None

    def _offer_reuse(self, error: Exception, sample: Sample) -> None:
        kept = sum(use.shareable for use in sample.uses)
        if kept and not isinstance(error, StateError):
            error.add_note(
                f"The {kept:,} answers so far are kept. To go on from here without making those "
                "calls again, run with --claims-reuse (reuse=True in a Session)."
            )

    def _notes_on_values(self, sample: Sample, runner: Runner) -> Iterator[str]:
        """Raises ClaimError for an experiment that only serves a few stored runs."""
        __tracebackhide__ = True
        question, observations = sample.question, sample.observations
        self._replay = None
        if len(question.sides) == 2 and all(abs(o.value) <= o.rounding for o in observations):
            revisions = sorted({e.revision for e in question.experiments if e.revision})
            yield from map(self._engine.revisions.note_on_equal_sides, revisions)
        if question.verb == "reproduces" or question.examples is not None:
            return

        def probe(task: Task, seed: int) -> tuple[float, ...]:
            """What the check would read of the task on one more seed. Nothing, if that fails."""
            try:
                results = sample.results(sample.seeds[0]) | {task.key: _run(runner, task, seed)}
                return sample.outcomes(task, [sample.observe(seed, results)])[seed]
            except Exception:
                return ()

        has_verdict = decide.conclude(question, observations, False).check.verdict != "inconclusive"
        for task in sample.tasks:
            call, outcomes = task.experiment.text, sample.outcomes(task)
            seconds = sample.seconds[task.key] / len(observations)
            if self._settings.verify or seconds < CHEAP_SECONDS:  # it may take further trials
                refuse_period(call, outcomes, seconds, partial(probe, task), has_verdict)
            if not question.resolution:
                yield from note_constants(call, outcomes, task.numbers)

    def values_read(self, quantity: Quantity, seeds: Sequence[int] = ()) -> list[Any]:
        """On these seeds, or else on each for which this claim's checks read all of its trials."""
        unknown = [e for e in quantity.experiments if e not in self._tasks]
        self._tasks |= self._engine.tasks(unknown, self._verb)
        read = [self._buffer.seeds(self._tasks[e]) for e in quantity.experiments]

        def result(seed: int, experiment: Experiment) -> Any:
            return self._buffer.get(self._tasks[experiment], seed).value()

        seeds = seeds or [seed for seed in read[0] if all(seed in others for others in read)]
        return [quantity.evaluate(Evaluator(partial(result, seed))).value for seed in seeds]

    def replay(self, question: Question, seed: int) -> Iterator[str]:
        """Run one seed in this process, whatever is stored, and describe its results."""
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = shown.maxstring = 400
        tasks = self._engine.tasks(question.experiments, "", bool(question.seeds))
        sample = Sample(question, tasks, self._buffer, self._settings.run_id)
        with Runner(self._engine, sample.tasks, self._producer) as runner:
            for task in sample.tasks:
                if not self._buffer.seeds(task):
                    if (draw := task.draws[seed]).is_example and task is sample.tasks[0]:
                        yield f"{draw.label} = {shown.repr(draw.example)}"
                    self._buffer.add(task, seed, result := _run(runner, task, seed))
                    yield f"{task.experiment.text} = {shown.repr(result.value())}"
        value = sample.observe(seed, sample.results(seed)).value
        yield f"{question.verb}: {' - '.join(map(str, question.sides))} = {value!r}"

    def _tell(self, doing: str, seed: int) -> None:
        self._replay = self._announce(doing, seed)
        if self._replay and self._needs_block:
            self._replay += f" --claims-seed={self._settings.block}"


def _run(runner: Runner, task: Task, seed: int) -> Result:
    """One more trial, which no verdict counts."""
    __tracebackhide__ = True
    ((whole,),) = runner.run(Purpose.SAMPLE, [(task, [draw := task.draws[seed]])])
    return whole.parts()[draw.index_of(seed)]
