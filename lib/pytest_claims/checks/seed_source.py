"""Observations from trials, seed after seed."""

import reprlib
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any

from pytest_claims.checks.quantity import Quantity, Reader
from pytest_claims.checks.question import Question
from pytest_claims.checks.readings import Readings, TrialUse
from pytest_claims.checks.repeat import Repeat, Verification, distrusted_note, state_error
from pytest_claims.checks.source import Observation, Provenance
from pytest_claims.checks.stored_runs import CHEAP_SECONDS, refuse_stored_runs
from pytest_claims.seeds import block_seeds
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.results import Result
from pytest_claims.trials.spool import Spool

# Is told what is about to run and on which seed, and gives the command that replays that seed.
Announce = Callable[[str, int], str | None]

_EARLY_REPEAT_AFTER = 12  # seeds: a repeat left to the end of a long check keeps its helpers idle
_DISTRUSTED = "its repeat differed from a result computed elsewhere"


class SeedSource:
    """Serves the checks of one claim, and remembers the results that they read."""

    def __init__(self, engine: Engine, announce: Announce) -> None:
        self._engine, self._settings, self._announce = engine, engine.settings, announce
        self._spool = Spool()
        self._keys: dict[Experiment, str] = {}
        self._standing: list[Readings] = []  # one for each check
        self._dropped_repeats = 0
        # Of the latest question:
        self._latest: Readings | None = None
        self._verification = Verification(verified=False)
        self._notes: list[str] = []
        self._replay: str | None = None

    @property
    def uses(self) -> list[TrialUse]:
        return [use for readings in self._standing for use in readings.uses]

    @property
    def repeated(self) -> int:
        return self._dropped_repeats + sum(readings.repeated for readings in self._standing)

    def observe(self, question: Question) -> Generator[Observation, None, None]:
        __tracebackhide__ = True
        readings = self._begin(question)
        seeds = question.seeds or block_seeds(self._settings.block, question.max_seeds or 0)

        def announce(position: int, seed: int) -> None:
            self._tell(f"seed #{position + 1}", seed)

        sample = []
        with closing(self._engine.runner.results(readings.tasks, seeds, announce)) as stream:
            for seed, results in stream:
                by_key = readings.add(seed, results, self._settings.run_id)
                try:
                    observation = readings.observe(seed, by_key)
                except Exception:
                    if not self._was_borrowed_wrongly(readings, seed, by_key):
                        raise
                    return
                yield observation
                sample.append(observation)
                if len(sample) == _EARLY_REPEAT_AFTER and self._settings.verify:
                    Repeat(self._engine, readings, sample).start_early()

    def confirm(self, question: Question, sample: list[Observation]) -> bool:
        __tracebackhide__ = True
        readings = self._standing[-1]
        if self._settings.verify and not self._verification.distrusted:
            self._verification = Repeat(self._engine, readings, sample).run()
        readings.parcels_at_the_start, readings.early = {}, {}  # large, and of no further use
        self._notes += filter(None, [self._verification.note])
        if self._verification.distrusted:
            return False
        self._replay = None
        for task in readings.tasks if question.verb != "reproduces" else ():
            seconds = readings.seconds[task.key] / len(sample)
            if self._settings.verify or seconds < CHEAP_SECONDS:  # it may take further trials
                outcomes = readings.outcomes(task, sample)
                constants = () if question.resolution else task.numbers
                probe = partial(self._probe, readings, task, sample[0].seed)
                refuse_stored_runs(task.experiment.text, outcomes, constants, seconds, probe)
        return True

    def provenance(self) -> Provenance:
        entries = self._latest.entries() if self._latest else []
        return Provenance(entries, self._replay, self._verification.verified, self._notes)

    def values_read(self, quantity: Quantity) -> list[Any]:
        """The quantity on each seed for which this claim's checks read all of its trials."""
        unknown = [e for e in quantity.experiments if e not in self._keys]
        self._keys |= {e: task.key for e, task in self._engine.tasks(unknown).items()}
        read = [self._spool.seeds(self._keys[e]) for e in quantity.experiments]

        def result(seed: int, experiment: Experiment) -> Any:
            return self._spool.get(self._keys[experiment], seed).value()

        seeds = [seed for seed in read[0] if all(seed in others for others in read)]
        return [quantity.evaluate(Reader(partial(result, seed))).value for seed in seeds]

    def replay(self, question: Question, seed: int) -> Generator[str, None, None]:
        """Run one seed here, whatever is stored, and describe its results."""
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = 400
        readings = self._begin(question)
        for task in readings.tasks:
            if not self._spool.seeds(task.key):
                self._spool.add(task.key, seed, result := self._engine.runner.compute(task, seed))
                yield f"{task.experiment.text} = {shown.repr(result.value())}"
        value = readings.observe(seed, readings.results(seed)).value
        yield f"{question.verb}: {' - '.join(map(str, question.sides))} = {value!r}"

    def _begin(self, question: Question) -> Readings:
        """Start on a question, or on the same again without the results that were distrusted."""
        __tracebackhide__ = True
        earlier, distrusted = self._latest, [task.key for task in self._verification.distrusted]
        self._latest, self._verification, self._replay = None, Verification(verified=False), None
        if earlier and earlier.question is question:
            self._dropped_repeats += self._standing.pop().repeated
            apart = {t.key: t.kept_apart(_DISTRUSTED) for t in earlier.tasks if t.key in distrusted}
            task_of = {e: apart.get(task.key, task) for e, task in earlier.task_of.items()}
        else:
            self._notes, task_of = [], self._engine.tasks(question.experiments)
        for experiment in (task.experiment for task in task_of.values()):
            if experiment.identity in self._engine.stateful:
                raise state_error(f"an earlier check's repeat showed so for {experiment.text}", [])
        self._keys |= {experiment: task.key for experiment, task in task_of.items()}
        announce = partial(self._tell, "repeating a seed")
        self._latest = Readings(question, task_of, self._engine, self._spool, announce)
        self._standing.append(self._latest)
        return self._latest

    def _was_borrowed_wrongly(self, readings: Readings, seed: int, read: dict[str, Result]) -> bool:
        """A result that the check can't read is an error only if this claim gets it too."""
        __tracebackhide__ = True
        for task in readings.tasks if self._settings.verify else ():
            borrowed = task.shared and read[task.key].origin != self._engine.runner.origin(task)
            if borrowed and readings.compute(task, seed).text != read[task.key].text:
                self._verification = Verification(
                    False, distrusted_note(task.experiment.text, seed), (task,)
                )
                return True
        return False

    def _probe(self, readings: Readings, task: Task, base: int, seed: int) -> tuple[float, ...]:
        """What the check would read of the task on one more seed. Nothing, if that fails."""
        try:
            results = readings.results(base) | {task.key: readings.compute(task, seed)}
            return readings.outcomes(task, [readings.observe(seed, results)])[seed]
        except Exception:
            return ()
        finally:
            self._replay = None

    def _tell(self, doing: str, seed: int) -> None:
        self._replay = self._announce(doing, seed)
