"""The repeat: before a check stands, its experiments run once more in the claim's own setting.

the repeat                           means                          then
agrees                               results follow from the seed   the check is verified
differs, and results were borrowed   they may not hold here         all are computed here
differs, and new processes agree     state carries over             an error
differs, and so do new processes     it is not repeatable           the verdict stands
"""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from pytest_claims.checks.afresh import Afresh, Gap
from pytest_claims.checks.readings import Readings
from pytest_claims.checks.source import Observation
from pytest_claims.errors import ClaimError
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import in_turn

_RARE_TIES = 0.25  # the chance that two seeds tie, below which one repeat will do


class Verification(NamedTuple):
    verified: bool
    note: str | None = None
    distrusted: tuple[Task, ...] = ()  # whose borrowed results must go


class Repeat:
    def __init__(self, engine: Engine, readings: Readings, sample: list[Observation]) -> None:
        self._engine, self._readings, self._sample = engine, readings, sample
        self._runner, self._tasks = engine.runner, readings.tasks
        self._gap = Gap(sample)
        self._afresh = Afresh(engine.runner, readings, sample, self._gap)

    def run(self) -> Verification:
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
            if doubtful := [
                task for task in tasks if _says_little(read[task.key], again[task.key])
            ]:
                again |= self._again(position, doubtful)
            changed = [task for task in tasks if again[task.key].text != read[task.key].text]
            if changed and self._gap(self._readings.observe(was.seed, read | again), was):
                return self._explain(position, changed, read, again)
            carried |= {path for result in again.values() for path in result.carried}
            alike |= {
                (t.key, again[t.key].origin, read[t.key].origin) for t in tasks if t not in changed
            }
        self._refuse_leaks()
        for key, ours, theirs in alike:
            if ours != theirs:
                self._engine.store.note_alike(key, ours, theirs)
        if carried:
            return Verification(
                False,
                f"Unverified: each trial reads and then changes {', '.join(sorted(carried))}. The "
                "repeat agreed, but so it would on a checkpoint that has long converged.",
            )
        return Verification(verified=True)

    def start_early(self) -> None:
        """Repeat now what others computed for this check, while they still have seeds to do."""
        __tracebackhide__ = True
        for task in filter(self._readings.borrows, self._tasks):
            for position in self._positions_to_repeat(task):
                seed = self._sample[position].seed
                self._readings.early[task.key, seed] = self._readings.compute(task, seed)

    def _positions_to_repeat(self, task: Task) -> list[int]:
        """Early seeds from each kind of origin.

        Repeating a borrowed result here tests this process too, so its own then need no repeat.
        """
        kinds = self._engine.store.kinds_of_origin(task.key)
        by_origin: dict[str, list[int]] = defaultdict(list)
        origins = self._readings.origins[task.key]
        for position, (origin, _) in enumerate(origins):
            by_origin[kinds.get(origin, origin)].append(position)
        if len(by_origin) > 1:
            by_origin.pop(self._runner.origin(task), None)

        def preference(position: int) -> tuple[bool, bool]:
            # State would not show against a trial with about as many predecessors as the repeat.
            is_done = (task.key, self._sample[position].seed) in self._readings.early
            return not is_done, abs(origins[position][1] - self._runner.run_here[task.key]) < 2

        count, chosen = self._repeats_needed(task), []
        for positions in by_origin.values():
            warm = [position for position in positions if position and origins[position][1]]
            chosen += sorted(warm or positions, key=preference)[:count]  # a first may fill a cache
        return chosen

    def _repeats_needed(self, task: Task) -> int:
        """Where seeds often tie, as with a yes or no, one could agree by chance."""
        counts, n = Counter(self._readings.outcomes(task, self._sample).values()), len(self._sample)
        tie = sum(count * (count - 1) for count in counts.values()) / max(n * (n - 1), 1)
        if tie <= _RARE_TIES:
            return 1
        return min(max(8, n // 4), math.ceil(math.log(0.001, tie)) if tie < 1 else n)

    def _again(self, position: int, tasks: list[Task]) -> dict[str, Result]:
        __tracebackhide__ = True
        again, seed = {}, self._sample[position].seed
        for task in in_turn(tasks, position + 1):
            early = self._readings.early.pop((task.key, seed), None)
            again[task.key] = early or self._readings.compute(task, seed)
        return again

    def _explain(
        self, position: int, changed: list[Task], read: dict[str, Result], again: dict[str, Result]
    ) -> Verification:
        __tracebackhide__ = True
        seed = self._sample[position].seed
        calls = " and ".join(task.experiment.text for task in changed)
        if borrowed := tuple(task for task in changed if self._readings.borrows(task)):
            return Verification(False, distrusted_note(calls, seed), borrowed)
        if all(read[task.key].is_first for task in changed):
            # There was no other seed to choose, and this one may only have filled a cache.
            twice = [
                self._readings.observe(seed, read | r)
                for r in (again, self._again(position, changed))
            ]
            if not self._gap(*twice):
                return Verification(verified=True)
        own_gap = self._gap(self._readings.observe(seed, read | again), self._sample[position])
        differs = f"{calls} gave another result when seed {seed} was repeated"
        carried = sorted({path for result in again.values() for path in result.carried})
        try:
            known = all(task.experiment.identity in self._engine.unrepeatable for task in changed)
            is_state = not known and self._afresh.carries_state(position, own_gap, carried)
        except Uncertain as reason:
            return Verification(
                False, f"Unverified: {differs}, and no new process can tell why: {reason}."
            )
        if is_state:
            self._engine.stateful |= {task.experiment.identity for task in changed}
            raise state_error(f"{differs}, though a new process agrees with itself", carried)
        self._engine.unrepeatable |= {task.experiment.identity for task in changed}
        note = f"Not repeatable: {differs}, and differs in new processes too."
        if suspects := [*self._readings.changed_globals(), *carried]:
            note += (
                f" Its trials also change {', '.join(suspects)}: if that is a model which goes on "
                "learning, this verdict means nothing."
            )
        return Verification(False, note)

    def _refuse_leaks(self) -> None:
        """One side may change a global for good, after which the other's repeat agrees."""
        if len(self._tasks) < 2 or not (moved := self._readings.changed_globals()):
            return
        seeds = max(map(self._repeats_needed, self._tasks))
        with suppress(Uncertain):
            if victim := self._afresh.disturbed_task(seeds):
                self._engine.stateful.add(victim.experiment.identity)
                raise state_error(
                    f"{victim.experiment.text} gives another result once the check's other side "
                    f"has run, and trials change {', '.join(moved)}",
                    [],
                )


def _says_little(read: Result, again: Result) -> bool:
    """A first trial may differ for filling a cache, and equally many predecessors hide state."""
    if again.text != read.text:
        return again.is_first
    return again.predecessors == read.predecessors > 0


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
