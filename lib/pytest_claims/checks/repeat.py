"""The repeat: before a check stands, its experiments run once more in the claim's own setting.

the repeat                           means                          then
agrees                               results follow from the seed   the check is verified
differs, and results were borrowed   they may not hold here         all are computed here
differs, and new processes agree     state carries over             an error
differs, and so do new processes     it is not repeatable           the verdict stands
"""

import math
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.readings import Readings
from pytest_claims.checks.source import Observation
from pytest_claims.errors import ClaimError
from pytest_claims.rules.sequences import mean_and_spread
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import in_turn

_NEGLIGIBLE = 0.01  # of the spread between seeds
_RARE_TIES = 0.25  # the chance that two seeds tie, below which one repeat will do
# New processes get this many seeds, then more. Noise shows at once, unless values mostly tie.
_ROUNDS_AFRESH = (2, 8, 32)
# Under noise, a seed on which the claim's own value is the odd one out of three has a chance of a
# third at most. This many, and none of another kind, are state.
_SURE_OF_STATE = 6


class Finding(NamedTuple):
    verified: bool
    note: str | None = None
    distrusted: tuple[Task, ...] = ()  # whose borrowed results must go


class Repeat:
    def __init__(self, engine: Engine, readings: Readings, sample: list[Observation]) -> None:
        self._engine, self._readings, self._sample = engine, readings, sample
        self._runner, self._tasks = engine.runner, readings.tasks
        columns = np.array([_numbers(observation) for observation in sample]).T
        self._negligible = _NEGLIGIBLE * np.array([mean_and_spread(c)[1] for c in columns])

    def run(self) -> Finding:
        __tracebackhide__ = True
        plan: dict[int, list[Task]] = defaultdict(list)
        for task in self._tasks:
            for position in self._positions_to_repeat(task):
                plan[position].append(task)
        alike, carried = set(), set()
        for position, tasks in sorted(plan.items()):
            was = self._sample[position]
            read = self._readings.results(was.seed)
            again = self._again(position, tasks)
            changed = [task for task in tasks if again[task.key].text != read[task.key].text]
            if changed and self._gap(self._readings.observe(was.seed, read | again), was):
                return self._explain(position, changed, read, again)
            carried |= {path for result in again.values() for path in result.carried}
            alike |= {
                (t.key, again[t.key].origin, read[t.key].origin) for t in tasks if t not in changed
            }
        for key, ours, theirs in alike:
            if ours != theirs:
                self._engine.store.note_alike(key, ours, theirs)
        if carried:
            return Finding(
                False,
                f"Unverified: each trial reads and then changes {', '.join(sorted(carried))}. The "
                "repeat agreed, but so it would on a checkpoint that has long converged.",
            )
        return Finding(verified=True)

    def _positions_to_repeat(self, task: Task) -> Iterator[int]:
        """Early seeds from each kind of origin, but none that may have filled a cache.

        Repeating a borrowed result here tests this process too, so its own then need no repeat.
        """
        kinds = self._engine.store.kinds_of_origin(task.key)
        by_origin: dict[str, list[int]] = defaultdict(list)
        origins = self._readings.origins[task.key]
        for position, (origin, _) in enumerate(origins):
            by_origin[kinds.get(origin, origin)].append(position)
        if len(by_origin) > 1:
            by_origin.pop(self._runner.origin(task), None)
        for positions in by_origin.values():
            warm = [position for position in positions if position and not origins[position][1]]
            yield from (warm or positions)[: self._repeats_needed(task)]

    def _repeats_needed(self, task: Task) -> int:
        """Where seeds often tie, as with a yes or no, one could agree by chance."""
        counts, n = Counter(self._readings.outcomes(task, self._sample).values()), len(self._sample)
        tie = sum(count * (count - 1) for count in counts.values()) / max(n * (n - 1), 1)
        if tie <= _RARE_TIES:
            return 1
        return min(max(8, n // 4), math.ceil(math.log(0.001, tie)) if tie < 1 else n)

    def _again(self, position: int, tasks: list[Task]) -> dict[str, Result]:
        __tracebackhide__ = True
        again = {}
        for task in in_turn(tasks, position + 1):
            again[task.key] = self._readings.compute(task, self._sample[position].seed)
        return again

    def _gap(self, one: Observation, other: Observation) -> float:
        """0 if they agree; otherwise their distance, in units of what would be negligible."""
        if len(one.operands) != len(other.operands):
            return math.inf
        rounding = [one.rounding + other.rounding, *(1e-6 * abs(x) for x in one.operands)]
        allowed = np.maximum(self._negligible + rounding, 1e-300)
        with np.errstate(over="ignore"):
            gap = float((np.abs(np.subtract(_numbers(one), _numbers(other))) / allowed).max())
        return min(gap, 1e300) if gap > 1 else 0.0

    def _explain(
        self, position: int, changed: list[Task], read: dict[str, Result], again: dict[str, Result]
    ) -> Finding:
        __tracebackhide__ = True
        seed = self._sample[position].seed
        calls = " and ".join(task.experiment.text for task in changed)
        if borrowed := tuple(task for task in changed if self._readings.borrows(task)):
            return Finding(False, distrusted_note(calls, seed), borrowed)
        if all(read[task.key].is_first for task in changed):
            # There was no other seed to choose, and this one may only have filled a cache.
            twice = [
                self._readings.observe(seed, read | r)
                for r in (again, self._again(position, changed))
            ]
            if not self._gap(*twice):
                return Finding(verified=True)
        own_gap = self._gap(self._readings.observe(seed, read | again), self._sample[position])
        differs = f"{calls} gave another result when seed {seed} was repeated"
        carried = sorted({path for result in again.values() for path in result.carried})
        try:
            known = all(task.experiment.identity in self._engine.unrepeatable for task in changed)
            is_state = not known and self._carries_state(position, own_gap, carried)
        except Uncertain as reason:
            return Finding(
                False, f"Unverified: {differs}, and no new process can tell why: {reason}."
            )
        if is_state:
            self._engine.stateful |= {task.experiment.identity for task in changed}
            raise state_error(f"{differs}, though a new process agrees with itself", carried)
        self._engine.unrepeatable |= {task.experiment.identity for task in changed}
        note = f"Not repeatable: {differs}, and differs in new processes too."
        if suspects := [*self._changed_globals(changed), *carried]:
            note += (
                f" Its trials also change {', '.join(suspects)}: if that is a model which goes on "
                "learning, this verdict means nothing."
            )
        return Finding(False, note)

    def _changed_globals(self, tasks: list[Task]) -> list[str]:
        now = self._engine.tasks([task.experiment for task in tasks])
        before = {entry for task in tasks for entry in task.context.items()}
        after = {entry for task in now.values() for entry in task.context.items()}
        return sorted({".".join(place) for place, _ in before - after})

    def _carries_state(self, disputed: int, own_gap: float, carried: list[str]) -> bool:
        """Whether two new processes with the same seeds agree with each other and not with us.

        They count as agreeing if their noise is far too small to explain the repeat's `own_gap`.
        """
        n = len(self._sample)
        # Late and early seeds in turn, so that each has another past than it had here.
        ends = (position for p in range(min(n, 32)) for position in (n - 1 - p, p))
        order = list(dict.fromkeys([disputed, *ends]))
        for rounds in _ROUNDS_AFRESH:
            positions = list(islice(cycle(order), rounds))
            with _put_back_afterwards(carried):
                first = self._afresh(positions)
            if max(map(self._gap, first, self._afresh(positions))) > 0.1 * own_gap:
                return False
            ours = (self._sample[position] for position in positions)
            odd_seeds = len({a.seed for a, b in zip(first, ours, strict=True) if self._gap(a, b)})
            if odd_seeds >= _SURE_OF_STATE:
                break
        return odd_seeds >= min(2, n)

    def _afresh(self, positions: list[int]) -> list[Observation]:
        rounds = [(self._sample[p].seed, in_turn(self._tasks, p + 1)) for p in positions]
        results = iter(self._runner.afresh([(t, seed) for seed, tasks in rounds for t in tasks]))
        try:
            return [
                self._readings.observe(seed, {task.key: next(results) for task in tasks})
                for seed, tasks in rounds
            ]
        except Exception as error:
            raise Uncertain(f"its results there can't be read ({error})") from None


def distrusted_note(calls: str, seed: int) -> str:
    return (
        f"On seed {seed}, {calls} gives another result here than one computed elsewhere, so all "
        "its trials were computed here. Something that it uses is patched or was changed, it is "
        "not repeatable, or it depends on the order of a set (PYTHONHASHSEED)."
    )


def state_error(evidence: str, files: list[str]) -> ClaimError:
    through = f" It reads and then changes {', '.join(files)}." if files else ""
    return ClaimError(
        f"State carries over from seed to seed: {evidence}.{through} Its seeds are not independent "
        "runs. Build the model, and anything else that a run changes, inside the experiment."
    )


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
