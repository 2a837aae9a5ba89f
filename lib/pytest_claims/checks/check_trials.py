"""The trials that one check reads, and the observations that it makes of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.quantity import Evaluator, Quantity
from pytest_claims.checks.question import Question
from pytest_claims.checks.source import Observation, value_of
from pytest_claims.checks.values import conditions, numbers, single
from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.record import ExperimentEntry
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.result_buffer import ResultBuffer
from pytest_claims.trials.results import Result
from pytest_claims.trials.watch.accesses import Accesses


class TrialUse(NamedTuple):
    """One reading of a trial's result by a check."""

    trial: str
    seconds: float
    cpu_seconds: float
    reused: bool
    shareable: bool


class ResultSource(NamedTuple):
    """What verification needs to know of a result. The fields are described in `Result`."""

    value: str  # a digest of the seed and the result
    run: str
    producer: str
    is_ahead: bool
    is_first: bool
    after: frozenset[str]


class CheckTrials:
    """The results that one check has read so far, and the further trials that test them."""

    def __init__(
        self,
        question: Question,
        task_of: dict[Experiment, Task],
        engine: Engine,
        buffer: ResultBuffer,
        announce: Callable[[int], None],
        command: str,
    ) -> None:
        """`announce` is told the seed of each repeat. `command` runs the claim alone."""
        self.question, self.task_of, self.command = question, task_of, command
        self.tasks = list({task.key: task for task in task_of.values()}.values())
        self._runner, self._buffer, self._announce = engine.runner, buffer, announce
        self.seeds: list[int] = []
        self.sources: dict[str, list[ResultSource]] = {task.key: [] for task in self.tasks}
        self.seconds = dict.fromkeys(self.sources, 0.0)
        self.uses: list[TrialUse] = []
        self.repeated = 0
        self.rewritten: set[str] = set()
        self.inherited: set[str] = set()
        self._operands: list[Quantity] = []
        self._positions: dict[str, list[int]] = {}  # by trial. A batch has several

    def add(self, seed: int, results: list[Result], run_id: str) -> dict[str, Result]:
        self.seeds.append(seed)
        for task, r in zip(self.tasks, results, strict=True):
            self._buffer.add(task.series, seed, self._note_files(r))
            draw = task.draws[seed]
            value = sha(f"{draw.name} {draw.place_of(seed)} {r.text}".encode())[:16]
            self.sources[task.key].append(
                ResultSource(value, r.run, r.producer, r.is_ahead, r.is_first, frozenset(r.after))
            )
            if (trial := task.trial(draw)) not in self._positions:
                self.seconds[task.key] += r.seconds
                name, is_reused = f"{trial}-{r.producer}", r.run != run_id
                self.uses.append(TrialUse(name, r.seconds, r.cpu_seconds, is_reused, task.shared))
            self._positions.setdefault(trial, []).append(len(self.seeds) - 1)
        return dict(zip(self.sources, results, strict=True))

    def result(self, task: Task, position: int) -> Result:
        return self._buffer.get(task.series, self.seeds[position])

    def results(self, seed: int) -> dict[str, Result]:
        return {task.key: self._buffer.get(task.series, seed) for task in self.tasks}

    def entries(self) -> list[ExperimentEntry]:
        return [
            ExperimentEntry(
                call=t.experiment.text, unshared=t.unshared, seconds=self.seconds[t.key]
            )
            for t in self.tasks
        ]

    def is_own(self, source: ResultSource) -> bool:
        """Whether this check computed it, with the claim's fixtures in force."""
        return source.producer == self._runner.producer and not source.is_ahead

    def suspect_files(self) -> set[str]:
        return self.rewritten | self.inherited

    def compute(self, task: Task, seed: int) -> Result:
        """A trial that only tests the others, and that no verdict counts."""
        __tracebackhide__ = True
        return self._compute(task, seed).parts()[task.draws[seed].place_of(seed)]

    def in_new_process(self, trials: list[tuple[Task, int]]) -> tuple[Result, Accesses]:
        """Run these trials in order where nothing else has run, and give the last."""
        task, seed = trials[-1]
        whole, accesses = self._in_new_process(trials)
        return whole.parts()[task.draws[seed].place_of(seed)], accesses

    def repeat_here(self, task: Task, position: int) -> dict[int, Result]:
        """The trial behind this position, by each position at which the check has read it."""
        __tracebackhide__ = True
        return self._by_position(task, position, self._compute(task, self.seeds[position]))

    def repeat_in_new_process(
        self, task: Task, position: int
    ) -> tuple[dict[int, Result], Accesses]:
        whole, accesses = self._in_new_process([(task, self.seeds[position])])
        return self._by_position(task, position, whole), accesses

    def _by_position(self, task: Task, position: int, whole: Result) -> dict[int, Result]:
        draw, parts = task.draws[self.seeds[position]], whole.parts()
        positions = [position, *self._positions[task.trial(draw)]]
        return {p: parts[draw.place_of(self.seeds[p])] for p in positions}

    def _compute(self, task: Task, seed: int) -> Result:
        __tracebackhide__ = True
        self._announce(seed)
        self.repeated += 1
        return self._runner.compute(task, task.draws[seed])

    def _in_new_process(self, trials: list[tuple[Task, int]]) -> tuple[Result, Accesses]:
        self._announce(trials[-1][1])
        # The earlier seeds of one batch are one trial.
        *earlier, last = [(task, task.draws[seed]) for task, seed in trials]
        draws = [*dict.fromkeys(trial for trial in earlier if trial != last), last]
        self.repeated += len(draws)
        result, accesses = self._runner.in_new_process(draws, sorted(self.rewritten))
        return self._note_files(result), accesses

    def _note_files(self, result: Result) -> Result:
        self.rewritten.update(result.rewritten)
        self.inherited.update(result.inherited)
        return result

    def observe(self, seed: int, results: dict[str, Result]) -> Observation:
        __tracebackhide__ = True
        precision = max(result.half_precision for result in results.values())
        evaluator = Evaluator(
            lambda experiment: results[self.task_of[experiment].key].value(), precision
        )
        kind = conditions if self.question.verb == "usually" else numbers
        sides, rounding, is_yes_or_no = [], 0.0, True
        for side in self.question.sides:
            try:
                measured = evaluator.read(side, kind)
                sides.append(single(measured.value, side, kind))
            except NotFinite as error:
                raise error.on_seed(seed, self.question.noun) from None
            except ClaimError as error:
                raise ClaimError(f"On {self.question.noun} {seed}, {error}.") from None
            except Exception as error:
                error.add_note(f"Raised while computing {side} on {self.question.noun} {seed}.")
                raise
            rounding += float(np.max(measured.rounding))
            is_yes_or_no &= measured.is_yes_or_no or not side.inputs
        self._operands = [quantity for quantity, _ in evaluator.operands]
        operands = tuple(_summary(value) for _, value in evaluator.operands)
        compared = tuple(float(np.max(each)) for each in measured.compared if np.size(each) == 1)
        value = value_of(self.question, seed, sides)
        return Observation(seed, value, tuple(sides), rounding, operands, compared, is_yes_or_no)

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
