"""Feeding a check with seeds, in order, until it is decided."""

import math
import reprlib
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from pytest_claims import record
from pytest_claims.errors import ClaimError, NotFinite
from pytest_claims.options import Settings
from pytest_claims.quantity import Quantity, conditions, experiments_of, numbers, single
from pytest_claims.stats import SequentialTest, mean_and_spread
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.keys import Task
from pytest_claims.trials.results import Result


class Sampler:
    """Runs the checks of one claim, and remembers the trials that they paid for."""

    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        announce: Callable[[int, int], str],
    ) -> None:
        """`announce` is told each position and seed beforehand, and returns the replay command."""
        self.settings = settings
        self._engine = engine
        self._announce = announce
        self._paid: dict[str, dict[int, Result]] = {}
        self._keys: dict[Experiment, str] = {}
        # For each result that a check read: trial, seconds, CPU seconds, reused, shareable.
        self.usage: list[tuple[str, float, float, bool, bool]] = []
        self.replayed: list[str] = []

    def sample(
        self,
        check: record.Check,
        sides: list[Quantity],
        seeds: Sequence[int],
        test: SequentialTest | None = None,
    ) -> None:
        """Fill in the check. Without a test, all the seeds are used and their mean decides."""
        __tracebackhide__ = True
        check.sides = [str(side) for side in sides]
        if self.settings.replay is not None:
            self._replay(check, sides, self.settings.replay)
            return
        started = time.perf_counter()
        experiments = experiments_of(*sides)
        rows: list[list[float]] = []
        rounding = 0.0
        with self._engine.prepared(experiments) as task_of:
            self._keys |= {experiment: task.key for experiment, task in task_of.items()}
            tasks = list({task.key: task for task in task_of.values()}.values())
            check.experiments = [
                record.Experiment(call=task.experiment.text, unshared=task.unshared)
                for task in tasks
            ]
            with closing(self._engine.runner.results(tasks, seeds)) as stream:
                for seed in seeds:
                    check.replay = self._announce(len(rows), seed)
                    results = next(stream)
                    for task, entry, result in zip(tasks, check.experiments, results, strict=True):
                        self._pay(task, seed, result)
                        entry.seconds += result.seconds
                    rows.append(self._read(check, sides, seed))
                    # Subtracting two large sides leaves a few units of their last digit as noise.
                    rounding = max(rounding, 4 * sys.float_info.epsilon * max(map(abs, rows[-1])))
                    if test and test.verdict(np.array(check.values), rounding):
                        break
        check.replay = None
        check.seconds = time.perf_counter() - started
        if len(sides) == 2:
            check.means = [mean_and_spread(column)[0] for column in np.array(rows).T]
        _conclude(check, test, rounding)

    def paid_values(self, quantity: Quantity) -> list[Any]:
        """The quantity on each seed for which this claim's checks read all of its trials."""
        unknown = [e for e in quantity.experiments if e not in self._keys]
        with self._engine.prepared(unknown) as task_of:
            self._keys |= {experiment: task.key for experiment, task in task_of.items()}
        paid = [self._paid.get(self._keys[e], {}) for e in quantity.experiments]
        seeds = [seed for seed in paid[0] if all(seed in results for results in paid)]
        return [self._evaluate(quantity, seed) for seed in seeds]

    def _pay(self, task: Task, seed: int, result: Result) -> None:
        self._paid.setdefault(task.key, {})[seed] = result
        times, reused = (result.seconds, result.cpu_seconds), result.run != self.settings.run_id
        self.usage.append((task.trial(seed), *times, reused, task.shared))

    def _evaluate(self, quantity: Quantity, seed: int) -> Any:
        __tracebackhide__ = True
        return quantity.evaluate(lambda e: self._paid[self._keys[e]][seed].value())

    def _read(self, check: record.Check, sides: list[Quantity], seed: int) -> list[float]:
        """Add one seed's value to the check, and return the sides that it was made of."""
        __tracebackhide__ = True
        read = conditions if check.verb == "usually" else numbers
        try:
            row = []
            for side in sides:
                row.append(single(self._evaluate(side, seed), side, read))
            value = row[0] - sum(row[1:])
            if not math.isfinite(value):
                raise NotFinite("the difference of the two sides overflows", value)
        except NotFinite as error:
            check.seeds.append(seed)
            check.values.append(record.as_number(error.value))
            raise ClaimError(
                f"On seed {seed}, {error}. Such a value is never dropped: to score a diverged run "
                "on purpose, use .map(fn)."
            ) from None
        except ClaimError as error:
            raise ClaimError(f"On seed {seed}, {error}.") from None
        except Exception as error:
            error.add_note(f"Raised while computing {side} on seed {seed}.")
            raise
        if check.bounds and not check.bounds[0] <= value <= check.bounds[1]:
            raise ClaimError(
                f"On seed {seed}, {' - '.join(check.sides)} is {value!r}, "
                f"outside bounds={check.bounds}."
            )
        check.seeds.append(seed)
        check.values.append(value)
        return row

    def _replay(self, check: record.Check, sides: list[Quantity], seed: int) -> None:
        __tracebackhide__ = True
        shown = reprlib.Repr()
        shown.maxlist = shown.maxdict = shown.maxtuple = 30
        shown.maxother = 400
        with self._engine.prepared(experiments_of(*sides)) as task_of:
            for experiment, task in task_of.items():
                self._keys[experiment] = task.key
                if task.key not in self._paid:
                    result = self._engine.compute(task, seed)
                    self._paid[task.key] = {seed: result}
                    self.replayed.append(f"{experiment.text} = {shown.repr(result.value())}")
        self._read(check, sides, seed)
        self.replayed.append(f"{check.verb}: {' - '.join(check.sides)} = {check.values[0]!r}")
        check.verdict = None


def _conclude(check: record.Check, test: SequentialTest | None, rounding: float) -> None:
    values = np.array(check.numbers)
    check.estimate = mean = mean_and_spread(values)[0]
    if test is None:
        low, high = record.as_interval(check.region)
        check.verdict = "supported" if low - rounding <= mean <= high + rounding else "refuted"
        return
    check.verdict = test.verdict(values, rounding) or "inconclusive"
    check.interval = record.as_ends(test.interval(values, rounding))
    check.identical = test.is_stuck(values, rounding)
    if check.verdict == "inconclusive" and not check.identical:
        needed = test.seeds_to_decide(values)
        check.more_seeds = needed and needed - len(values)
