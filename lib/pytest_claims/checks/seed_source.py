"""Observations from trials, seed after seed."""

import reprlib
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

from pytest_claims.checks.decide import Observation, Provenance, value_of
from pytest_claims.checks.quantity import Quantity, conditions, experiments_of, numbers, single
from pytest_claims.checks.question import Question
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.record import ExperimentEntry
from pytest_claims.seeds import block_seeds
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.results import Result

# Is told each seed's position and the seed before its trials run, and gives the replay command.
Announce = Callable[[int, int], str | None]


class TrialUse(NamedTuple):
    """One reading of a trial's result by a check."""

    trial: str
    seconds: float
    cpu_seconds: float
    reused: bool
    shareable: bool


class SeedSource:
    """Serves the checks of one claim, and remembers the results that they read."""

    def __init__(self, engine: Engine, announce: Announce) -> None:
        self._engine, self._settings, self._announce = engine, engine.settings, announce
        self._results: dict[str, dict[int, Result]] = {}
        self._keys: dict[Experiment, str] = {}
        self._seconds: list[tuple[Task, list[float]]] = []
        self._replay: str | None = None
        self.uses: list[TrialUse] = []

    def observe(self, question: Question) -> Generator[Observation, None, None]:
        __tracebackhide__ = True
        seeds = question.seeds or block_seeds(self._settings.seed, question.max_seeds or 0)
        self._seconds, self._replay = [], None
        with self._engine.prepared(experiments_of(*question.sides)) as task_of:
            self._keys |= {experiment: task.key for experiment, task in task_of.items()}
            tasks = list({task.key: task for task in task_of.values()}.values())
            self._seconds = [(task, []) for task in tasks]
            with closing(self._engine.runner.results(tasks, seeds)) as stream:
                for position, seed in enumerate(seeds):
                    self._replay = self._announce(position, seed)
                    for (task, seconds), result in zip(self._seconds, next(stream), strict=True):
                        self._results.setdefault(task.key, {})[seed] = result
                        seconds.append(result.seconds)
                        times = result.seconds, result.cpu_seconds
                        reused = result.run != self._settings.run_id
                        self.uses.append(TrialUse(task.trial(seed), *times, reused, task.shared))
                    yield Observation(seed, self._sides(question, seed))

    def provenance(self) -> Provenance:
        entries = [
            ExperimentEntry(call=task.experiment.text, unshared=task.unshared, seconds=sum(seconds))
            for task, seconds in self._seconds
        ]
        return Provenance(entries, self._replay)

    def values_read(self, quantity: Quantity) -> list[Any]:
        """The quantity on each seed for which this claim's checks read all of its trials."""
        unknown = [e for e in quantity.experiments if e not in self._keys]
        with self._engine.prepared(unknown) as task_of:
            self._keys |= {experiment: task.key for experiment, task in task_of.items()}
        read = [self._results.get(self._keys[e], {}) for e in quantity.experiments]
        seeds = [seed for seed in read[0] if all(seed in results for results in read)]
        return [self._evaluate(quantity, seed) for seed in seeds]

    def replay(self, question: Question, seed: int) -> Generator[str, None, None]:
        """Run one seed here, whatever is stored, and describe its results."""
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = 400
        with self._engine.prepared(experiments_of(*question.sides)) as task_of:
            for experiment, task in task_of.items():
                self._keys[experiment] = task.key
                if task.key not in self._results:
                    result = self._engine.compute(task, seed)
                    self._results[task.key] = {seed: result}
                    yield f"{experiment.text} = {shown.repr(result.value())}"
        value = value_of(question, seed, self._sides(question, seed))
        yield f"{question.verb}: {' - '.join(map(str, question.sides))} = {value!r}"

    def _evaluate(self, quantity: Quantity, seed: int) -> Any:
        __tracebackhide__ = True
        return quantity.evaluate(lambda e: self._results[self._keys[e]][seed].value())

    def _sides(self, question: Question, seed: int) -> list[float]:
        __tracebackhide__ = True
        read = conditions if question.verb == "usually" else numbers
        sides = []
        for side in question.sides:
            try:
                sides.append(single(self._evaluate(side, seed), side, read))
            except NotFinite as error:
                raise error.on_seed(seed) from None
            except ClaimError as error:
                raise ClaimError(f"On seed {seed}, {error}.") from None
            except Exception as error:
                error.add_note(f"Raised while computing {side} on seed {seed}.")
                raise
        return sides
