"""Experiments in new processes, which tell state from noise where a repeat alone can't."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from pytest_claims.checks.readings import Readings
from pytest_claims.checks.source import Observation
from pytest_claims.rules.sequences import mean_and_spread
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.runner import Runner, in_turn

_NEGLIGIBLE = 0.01  # of the spread between seeds
# New processes get this many seeds, then more. Noise shows at once, unless values mostly tie.
_ROUNDS = (2, 8, 32)
# Under noise, the claim's own value is the odd one out of three with a chance of a third at most.
# This many such seeds, and none on which the new processes differ, are state.
_SURE_OF_STATE = 6


class Gap:
    """Measures two observations of one seed against what is negligible in a sample."""

    def __init__(self, sample: list[Observation]) -> None:
        columns = np.array([_numbers(observation) for observation in sample]).T
        self._negligible = _NEGLIGIBLE * np.array([mean_and_spread(c)[1] for c in columns])

    def __call__(self, one: Observation, other: Observation) -> float:
        """0 if they agree; otherwise their distance, in units of what would be negligible."""
        rounding = [one.rounding + other.rounding, *(1e-6 * abs(x) for x in one.operands)]
        allowed = np.maximum(self._negligible + rounding, 1e-300)
        with np.errstate(over="ignore"):
            gap = float((np.abs(np.subtract(_numbers(one), _numbers(other))) / allowed).max())
        return min(gap, 1e300) if gap > 1 else 0.0


class Afresh:
    """Its methods raise Uncertain if the experiments can't run in another process."""

    def __init__(
        self, runner: Runner, readings: Readings, sample: list[Observation], gap: Gap
    ) -> None:
        self._runner, self._readings, self._sample, self._gap = runner, readings, sample, gap

    def carries_state(self, disputed: int, own_gap: float, carried: list[str]) -> bool:
        """Whether two new processes with the same seeds agree with each other and not with us.

        They count as agreeing if their noise is far too small to explain the repeat's `own_gap`.
        """
        n, tasks = len(self._sample), self._readings.tasks
        parcels = self._runner.pack(tasks)
        # Late and early seeds in turn, so that each has another past than it had here.
        ends = (position for p in range(min(n, 32)) for position in (n - 1 - p, p))
        order = list(dict.fromkeys([disputed, *ends]))
        for rounds in _ROUNDS:
            positions = list(islice(cycle(order), rounds))
            with _put_back_afterwards(carried):
                first = self._observe(parcels, positions, tasks, tasks)
            second = self._observe(parcels, positions, tasks, tasks)
            if max(map(self._gap, first, second)) > 0.1 * own_gap:
                return False
            ours = (self._sample[position] for position in positions)
            odd_seeds = len({a.seed for a, b in zip(first, ours, strict=True) if self._gap(a, b)})
            if odd_seeds >= _SURE_OF_STATE:
                break
        return odd_seeds >= min(2, n)

    def disturbed_task(self, seeds: int) -> Task | None:
        """One that repeatably gives other results beside the check's others than by itself."""
        tasks, parcels = self._readings.tasks, self._readings.parcels_at_the_start
        if not parcels:
            raise Uncertain("the experiments could not be packed before their trials")
        positions = [0, *range(min(seeds, len(self._sample)))]  # the first only fills caches

        def differ(task: Task, *companies: Sequence[Task]) -> bool:
            one, other = (self._observe(parcels, positions, c, [task])[1:] for c in companies)
            return any(map(self._gap, one, other))

        for task in tasks:
            alone = [task]
            if differ(task, alone, tasks):
                is_noise = differ(task, alone, alone) or differ(task, tasks, tasks)
                return None if is_noise else task
        return None

    def _observe(
        self,
        parcels: dict[str, bytes],
        positions: list[int],
        running: Sequence[Task],
        observed: Sequence[Task],
    ) -> list[Observation]:
        """One new process runs these tasks. The check's own results stand in for the unobserved."""
        rounds = [(self._sample[p].seed, in_turn(running, p + 1)) for p in positions]
        calls = [(task.key, seed) for seed, tasks in rounds for task in tasks]
        results = iter(self._runner.afresh(parcels, calls))
        observations = []
        for seed, tasks in rounds:
            theirs = {task.key: next(results) for task in tasks}
            mixed = self._readings.results(seed) | {task.key: theirs[task.key] for task in observed}
            try:
                observations.append(self._readings.observe(seed, mixed))
            except Exception as error:
                raise Uncertain(f"its results there can't be read ({error})") from None
        return observations


def _numbers(observation: Observation) -> list[float]:
    return [observation.value, *observation.operands]


@contextmanager
def _put_back_afterwards(files: list[str]) -> Iterator[None]:
    """So that the second new process starts from the same files as the first."""
    with tempfile.TemporaryDirectory() as folder:
        present = [file for file in files if Path(file).is_file()]
        copies = {file: shutil.copy(file, f"{folder}/{n}") for n, file in enumerate(present)}
        yield
        for file, copy in copies.items():
            shutil.copy(copy, file)
