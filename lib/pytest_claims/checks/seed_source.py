"""Observations from trials, seed after seed."""

import reprlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pytest_claims.checks.check_trials import CheckTrials, TrialUse
from pytest_claims.checks.decide import rule_of
from pytest_claims.checks.diagnosis import Doubt
from pytest_claims.checks.example_verification import ExampleVerifier
from pytest_claims.checks.quantity import Evaluator, Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.repeating_results import CHEAP_SECONDS, note_constants, refuse_period
from pytest_claims.checks.source import Observation, Provenance
from pytest_claims.checks.verification import Verifier
from pytest_claims.errors import ClaimError
from pytest_claims.record import Cause
from pytest_claims.seeds import block_seeds
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.result_buffer import ResultBuffer

# A long check of slow trials is verified after this many seeds, while others compute the next ones.
_EARLY_SEEDS, _EARLY_SECONDS = 12, 0.25
_NOT_BORROWED = "a result computed elsewhere did not hold here"


class Caller(NamedTuple):
    """The claim that a source serves."""

    # Is told what is about to run and on which seed, and gives the command that replays that seed.
    announce: Callable[[str, int], str | None]
    command: str = ""  # runs the claim alone
    setup: tuple[str, ...] = ()  # its conftest modules and its test file


class SeedSource:
    """Serves the checks of one claim, and remembers the results that they read."""

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self._engine, self._settings, self._caller = engine, engine.settings, caller
        self._buffer = ResultBuffer()
        self._keys: dict[Experiment, str] = {}
        self._standing: list[CheckTrials] = []  # one for each check
        self._dropped_repeats = 0
        self._producer: str | None = None  # of the trials that have been prefetched
        self.state = ""  # of the process, as the `PatchDetector` names it
        # Of the latest question:
        self._latest: CheckTrials | None = None
        self._verifier: Verifier | ExampleVerifier | None = None
        self._to_recompute: list[Task] = []
        self._verified, self._notes = False, list[str]()
        self._cause: Cause | None = None
        self._replay: str | None = None

    @property
    def uses(self) -> list[TrialUse]:
        return [use for trials in self._standing for use in trials.uses]

    @property
    def repeated(self) -> int:
        return self._dropped_repeats + sum(trials.repeated for trials in self._standing)

    @contextmanager
    def prefetched(self, questions: Sequence[Question]) -> Iterator[None]:
        """For the cells of a table: one alone has too few trials to keep other workers busy."""
        questions = [question for question in questions if question.examples is None]
        runner, count = self._engine.runner, max((q.max_seeds or 0 for q in questions), default=0)
        # Whatever fails here fails again for the cell that needs it, and is reported there.
        with suppress(Exception):
            experiments = [e for question in questions for e in question.experiments]
            found = self._engine.tasks(experiments).values() if runner.has_helpers else ()
            if tasks := list({t.key: t for t in found if t.shared and not t.local_reason}.values()):
                runner.begin(tasks, list(self._caller.setup))
                self._producer = runner.producer
                runner.prefetch(tasks, block_seeds(self._settings.block, count), self._announce)
        runner.end()
        try:
            yield
        finally:
            self._producer = None

    def observe(self, question: Question) -> Generator[Observation, None, None]:
        __tracebackhide__ = True
        trials = self._begin(question)
        kind = Verifier if question.examples is None else ExampleVerifier
        self._verifier = verifier = kind(self._engine, trials, self.state)
        self._engine.runner.begin(trials.tasks, list(self._caller.setup), self._producer)
        seeds = question.seeds_in_order(self._settings.block)
        sample = []
        with closing(self._engine.runner.results(trials.tasks, seeds, self._announce)) as stream:
            for seed, results in stream:
                by_key = trials.add(seed, results, self._settings.run_id)
                try:
                    observation = trials.observe(seed, by_key)
                except Exception:
                    if not self._was_borrowed_wrongly(trials, seed):
                        raise
                    return
                yield observation
                sample.append(observation)
                is_time = len(sample) == _EARLY_SEEDS and self._is_worth_starting_early(trials)
                if is_time and isinstance(verifier, Verifier):
                    verifier.start_early(sample)

    def confirm(self, question: Question, sample: list[Observation]) -> bool:
        __tracebackhide__ = True
        trials, doubts = self._standing[-1], list[Doubt]()
        if self._settings.verify and self._verifier and not self._to_recompute:
            doubts, differing = self._verifier.run(sample)
            for task, seed in differing.items():
                self._recompute(task, seed)
        if self._to_recompute:
            return False
        self._replay = None
        # Of several causes, the one that a strict run refuses is the one to record.
        doubts.sort(key=lambda doubt: doubt.cause == "noise")
        self._cause = doubts[0].cause if doubts else None if self._settings.verify else "off"
        self._verified = self._cause is None
        if self._settings.verify == "strict" and self._cause not in (None, "noise"):
            raise ClaimError(f'{doubts[0].note}\nWith claims_verify = "strict", that is an error.')
        self._notes += [doubt.note for doubt in doubts]
        revisions = {e.revision for e in question.experiments if e.revision}
        if len(question.sides) == 2 and all(abs(o.value) <= o.rounding for o in sample):
            self._notes += map(self._engine.revisions.note_on_equal_sides, sorted(revisions))
        if question.verb != "reproduces" and question.examples is None:
            self._look_for_stored_runs(trials, sample)
        return True

    def _look_for_stored_runs(self, trials: CheckTrials, sample: list[Observation]) -> None:
        __tracebackhide__ = True
        question, x = trials.question, np.array([observation.value for observation in sample])
        has_verdict = rule_of(question).conclude(x, 0.0).verdict != "inconclusive"
        for task in trials.tasks:
            call, outcomes = task.experiment.text, trials.outcomes(task, sample)
            seconds = trials.seconds[task.key] / len(sample)
            if self._settings.verify or seconds < CHEAP_SECONDS:  # it may take further trials
                probe = partial(self._probe, trials, task, sample[0].seed)
                refuse_period(call, outcomes, seconds, probe, has_verdict)
            if not question.resolution:
                self._notes += note_constants(call, outcomes, task.numbers)

    def close(self) -> None:
        self._verifier = None
        self._engine.runner.end()

    def provenance(self) -> Provenance:
        entries = self._latest.entries() if self._latest else []
        return Provenance(entries, self._replay, self._verified, self._cause, self._notes)

    def values_read(self, quantity: Quantity) -> list[Any]:
        """The quantity on each seed for which this claim's checks read all of its trials."""
        unknown = [e for e in quantity.experiments if e not in self._keys]
        self._keys |= {e: task.series for e, task in self._engine.tasks(unknown).items()}
        read = [self._buffer.seeds(self._keys[e]) for e in quantity.experiments]

        def result(seed: int, experiment: Experiment) -> Any:
            return self._buffer.get(self._keys[experiment], seed).value()

        seeds = [seed for seed in read[0] if all(seed in others for others in read)]
        return [quantity.evaluate(Evaluator(partial(result, seed))).value for seed in seeds]

    def replay(self, question: Question, seed: int) -> Generator[str, None, None]:
        """Run one seed here, whatever is stored, and describe its results."""
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = shown.maxstring = 400
        trials = self._begin(question)
        for task in trials.tasks:
            if not self._buffer.seeds(task.series):
                if (draw := task.draws[seed]).is_example and task is trials.tasks[0]:
                    yield f"{draw.label} = {shown.repr(draw.example)}"
                self._buffer.add(task.series, seed, result := trials.compute(task, seed))
                yield f"{task.experiment.text} = {shown.repr(result.value())}"
        value = trials.observe(seed, trials.results(seed)).value
        yield f"{question.verb}: {' - '.join(map(str, question.sides))} = {value!r}"

    def _begin(self, question: Question) -> CheckTrials:
        """Start on a question, or on the same again without the borrowed results that failed."""
        __tracebackhide__ = True
        earlier, to_recompute = self._latest, self._to_recompute
        self._latest, self._to_recompute, self._replay = None, [], None
        self._verified, self._cause = False, None
        if earlier and earlier.question is question:
            self._dropped_repeats += self._standing.pop().repeated
            apart = {task.key: task.kept_apart(_NOT_BORROWED) for task in to_recompute}
            task_of = {e: apart.get(task.key, task) for e, task in earlier.task_of.items()}
        else:
            self._notes, task_of = (
                [],
                self._engine.tasks(question.experiments, bool(question.seeds)),
            )
        self._keys |= {experiment: task.series for experiment, task in task_of.items()}
        announce = partial(
            self._tell, "repeating a seed" if question.noun == "seed" else "repeating"
        )
        self._latest = CheckTrials(
            question, task_of, self._engine, self._buffer, announce, self._caller.command
        )
        self._standing.append(self._latest)
        return self._latest

    def _is_worth_starting_early(self, trials: CheckTrials) -> bool:
        """Otherwise the last seed is repeated, which has had the most trials before it."""
        is_slow = sum(trials.seconds.values()) > _EARLY_SEEDS * _EARLY_SECONDS
        is_helped = any(s.is_ahead or s.after for own in trials.sources.values() for s in own)
        return bool(self._settings.verify) and is_slow and is_helped

    def _recompute(self, task: Task, seed: int) -> None:
        self._to_recompute.append(task)
        self._notes.append(
            f"On {task.label(seed)}, {task.experiment.text} gives another result here than one "
            "computed elsewhere, so all its trials were computed here."
        )

    def _was_borrowed_wrongly(self, trials: CheckTrials, seed: int) -> bool:
        """A result that the check can't read is an error only if this claim gets it too."""
        __tracebackhide__ = True
        for task in trials.tasks if self._settings.verify else ():
            borrowed = not trials.is_own(trials.sources[task.key][-1])
            if borrowed and trials.compute(task, seed).text != trials.result(task, -1).text:
                self._recompute(task, seed)
                return True
        return False

    def _probe(self, trials: CheckTrials, task: Task, base: int, seed: int) -> tuple[float, ...]:
        """What the check would read of the task on one more seed. Nothing, if that fails."""
        try:
            results = trials.results(base) | {task.key: trials.compute(task, seed)}
            return trials.outcomes(task, [trials.observe(seed, results)])[seed]
        except Exception:
            return ()
        finally:
            self._replay = None

    def _announce(self, position: int, seed: int) -> None:
        noun = self._latest.question.noun if self._latest else "seed"
        self._tell(f"{noun} #{position + 1}", seed)

    def _tell(self, doing: str, seed: int) -> None:
        self._replay = self._caller.announce(doing, seed)
        tasks = self._latest.tasks if self._latest else []
        if self._replay and any(t.is_on_examples or t.experiment.batch_size for t in tasks):
            # The block decides which seeds share a batch, and which seed an example gets.
            self._replay += f" --claims-seed={self._settings.block}"
