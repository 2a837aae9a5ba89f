"""The trials that one check reads, and the observations that it makes of them."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.quantity import Quantity, Reader
from pytest_claims.checks.question import Question
from pytest_claims.checks.source import Observation, value_of
from pytest_claims.checks.values import conditions, numbers, single
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.record import ExperimentEntry
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.results import Result
from pytest_claims.trials.spool import Spool

_MOST_BYTES_PACKED = 8 * 2**20


class TrialUse(NamedTuple):
    """One reading of a trial's result by a check."""

    trial: str
    seconds: float
    cpu_seconds: float
    reused: bool
    shareable: bool


class Readings:
    def __init__(
        self,
        question: Question,
        task_of: dict[Experiment, Task],
        engine: Engine,
        spool: Spool,
        announce: Callable[[int], None],
    ) -> None:
        self.question, self.task_of = question, task_of
        self.tasks = list({task.key: task for task in task_of.values()}.values())
        self._runner, self._keys = engine.runner, engine.keys
        self._spool, self._announce = spool, announce
        # For each key, seed by seed: the result's origin, and how many predecessors it had.
        self.origins: dict[str, list[tuple[str, int]]] = {task.key: [] for task in self.tasks}
        self.seconds = dict.fromkeys(self.origins, 0.0)
        self.uses: list[TrialUse] = []
        self.repeated = 0
        self.early: dict[tuple[str, int], Result] = {}  # repeats by key and seed, not yet compared
        self._operands: list[Quantity] = []
        # As things stood before any trial, in case one side changes what the other reads.
        self._globals = self._keys.globals_now(self.tasks)
        self.parcels_at_the_start: dict[str, bytes] = {}
        if len(self.tasks) > 1 and engine.settings.verify:
            with suppress(Uncertain):
                self.parcels_at_the_start = self._runner.pack(self.tasks, _MOST_BYTES_PACKED)

    def changed_globals(self) -> list[str]:
        """The names of those that the check's trials have changed."""
        now = self._keys.globals_now(self.tasks)
        return sorted(".".join(place) for place in now if now[place] != self._globals[place])

    def add(self, seed: int, results: list[Result], run_id: str) -> dict[str, Result]:
        for task, result in zip(self.tasks, results, strict=True):
            self._spool.add(task.key, seed, result)
            self.origins[task.key].append((result.origin, result.predecessors))
            self.seconds[task.key] += result.seconds
            name, times = (
                f"{task.trial(seed)}-{result.origin}",
                (result.seconds, result.cpu_seconds),
            )
            self.uses.append(TrialUse(name, *times, result.run != run_id, task.shared))
        return dict(zip(self.origins, results, strict=True))

    def results(self, seed: int) -> dict[str, Result]:
        return {task.key: self._spool.get(task.key, seed) for task in self.tasks}

    def entries(self) -> list[ExperimentEntry]:
        return [
            ExperimentEntry(
                call=t.experiment.text, unshared=t.unshared, seconds=self.seconds[t.key]
            )
            for t in self.tasks
        ]

    def borrows(self, task: Task) -> bool:
        own = self._runner.origin(task)
        return task.shared and any(origin != own for origin, _ in self.origins[task.key])

    def compute(self, task: Task, seed: int) -> Result:
        """A trial that only tests the others, and that no verdict counts."""
        __tracebackhide__ = True
        self._announce(seed)
        self.repeated += 1
        return self._runner.compute(task, seed)

    def observe(self, seed: int, results: dict[str, Result]) -> Observation:
        __tracebackhide__ = True
        precision = max(result.half_precision for result in results.values())
        reader = Reader(lambda experiment: results[self.task_of[experiment].key].value(), precision)
        kind = conditions if self.question.verb == "usually" else numbers
        sides, rounding = [], 0.0
        for side in self.question.sides:
            try:
                measured = reader.read(side, kind)
                sides.append(single(measured.value, side, kind))
            except NotFinite as error:
                raise error.on_seed(seed) from None
            except ClaimError as error:
                raise ClaimError(f"On seed {seed}, {error}.") from None
            except Exception as error:
                error.add_note(f"Raised while computing {side} on seed {seed}.")
                raise
            rounding += float(measured.rounding)
        self._operands = [quantity for quantity, _ in reader.operands]
        operands = tuple(_summary(value) for _, value in reader.operands)
        compared = tuple(float(value) for value in measured.compared if not np.ndim(value))
        value = value_of(self.question, seed, sides)
        return Observation(seed, value, tuple(sides), rounding, operands, compared)

    def outcomes(self, task: Task, sample: list[Observation]) -> dict[int, tuple[float, ...]]:
        """By seed, the operands that came of this task."""
        columns = [
            column
            for column, quantity in enumerate(self._operands)
            if any(self.task_of[experiment].key == task.key for experiment in quantity.experiments)
        ]
        return {o.seed: tuple(o.operands[column] for column in columns) for o in sample}


def _summary(value: np.ndarray) -> float:
    """An array's mean will do for telling whether it has changed."""
    return float((value / max(value.size, 1)).sum() if value.ndim else value)
