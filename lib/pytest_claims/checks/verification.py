"""Verifying a check: each of its experiments must give the same result in a new process.

A repeat in the claim's own process would inherit whatever the trials have left there, and so agree
with a leak. That kind of repeat has one job: to show that a borrowed result is also what this
claim, with its fixtures and patches, would have computed.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pytest_claims.checks.agreement import Agreement
from pytest_claims.checks.check_trials import CheckTrials
from pytest_claims.checks.diagnosis import Diagnosis, Doubt, doubt_about_files
from pytest_claims.checks.source import Observation
from pytest_claims.checks.verified_values import Repeat, VerifiedValues
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.processes.packer import CannotSend
from pytest_claims.trials.results import Result


class Verification(NamedTuple):
    """With no doubts and nothing to recompute, the check is verified."""

    doubts: list[Doubt]
    to_recompute: dict[Task, int]  # their borrowed results do not hold here: on this seed, for one


class _Difference(NamedTuple):
    """A result that a new process did not give again."""

    position: int
    again: Result


class Verifier:
    """For one check. `state` is the `PatchDetector`'s name for the claim's process."""

    def __init__(self, engine: Engine, trials: CheckTrials, state: str) -> None:
        self._engine, self._trials, self._state = engine, trials, state
        # By key: the repeats that have agreed so far.
        self._repeats: dict[str, list[Repeat]] = defaultdict(list)
        self._early: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)

    def start_early(self, sample: list[Observation]) -> None:
        """Verify now, while other processes compute the next seeds and need not wait for it."""
        agreement = Agreement(self._trials, sample)
        for task in self._trials.tasks:
            done = len(self._repeats[task.key])
            with suppress(CannotSend):
                if self._compare_with_new_processes(task, agreement) is None:
                    read = [result for result, _, _ in self._repeats[task.key][done:]]
                    self._early[task.key] = [(r.producer, set(r.after)) for r in read]

    def run(self, sample: list[Observation]) -> Verification:
        """Raises ClaimError if state carries over from one trial to another."""
        __tracebackhide__ = True
        agreement, doubts = Agreement(self._trials, sample), []
        differences: dict[Task, _Difference] = {}
        to_recompute: dict[Task, int] = {}
        for task in self._trials.tasks:
            agrees = False
            try:
                if difference := self._compare_with_new_processes(task, agreement):
                    differences[task] = difference
                agrees = difference is None
            except CannotSend as reason:
                doubts.append(Doubt.cannot_repeat(task, reason))
            if (seed := self._repeat_borrowed_here(task, agreement, agrees)) is not None:
                to_recompute[task] = seed
        if to_recompute:
            return Verification([], to_recompute)
        for task, (position, again) in differences.items():
            diagnosis = Diagnosis(self._engine, self._trials, agreement, task)
            doubts.append(diagnosis.explain(position, again))
        return Verification([*doubt_about_files(self._trials), *doubts], {})

    def _compare_with_new_processes(self, task: Task, agreement: Agreement) -> _Difference | None:
        trials, verified = self._trials, VerifiedValues(self._engine, task)
        with self._one_check_at_a_time(task):
            known = verified.in_this_run(lambda one, other: agreement.agree(task, 0, one, other))
            values = [source.value for source in trials.sources[task.key]]
            unknown = [position for position, value in enumerate(values) if value not in known]
            count = agreement.repeats_needed(task)
            chosen = list(self._representatives(task, unknown, count, verified.earlier_samples()))
            if trials.rewritten and len(values) > 1:
                chosen.insert(0, 1)  # by the last seed, a checkpoint may have stopped changing
            compared: dict[int, Result] = {}
            for first in (position for position in chosen if position not in compared):
                repeated, accesses = trials.repeat_in_new_process(task, first)
                compared |= repeated
                for position, again in repeated.items():
                    read = trials.result(task, position)
                    if not agreement.agree(task, position, read, again):
                        return _Difference(position, again)
                    self._repeats[task.key].append((read, again, accesses))
            if unknown and not trials.suspect_files():
                verified.add(values, self._repeats[task.key])
        return None

    def _representatives(
        self, task: Task, positions: list[int], count: int, earlier: dict[str, str]
    ) -> Iterator[int]:
        """The `count` results of each producer that had the most trials before them."""
        sources = self._trials.sources[task.key]
        groups: dict[str, list[int]] = defaultdict(list)
        for position in positions:
            source = sources[position]
            is_reused = source.run != self._engine.settings.run_id
            groups[(is_reused and earlier.get(source.value)) or source.producer].append(position)

        def exposure(position: int) -> tuple[int, bool, int]:
            source = sources[position]
            return len(source.after), not (source.is_ahead or source.is_first), position

        for producer, members in groups.items():
            # On a cluster each worker has a past of its own. One that has run all that another
            # has run speaks for both.
            pasts = [past for name, past in self._early[task.key] if name == producer]
            left = sorted(members, key=exposure, reverse=True)
            while left := [p for p in left if not any(sources[p].after <= past for past in pasts)]:
                pasts.append(set(sources[left[0]].after))
                yield from [p for p in left if p or len(left) == 1][:count]

    def _repeat_borrowed_here(self, task: Task, agreement: Agreement, agrees: bool) -> int | None:
        """Gives a seed on which this process does not compute the result that it has borrowed.

        `agrees` says whether new processes have verified all the results. If so, they are alike,
        and the check's own results already show that this process computes them.
        """
        __tracebackhide__ = True
        trials, verified = self._trials, VerifiedValues(self._engine, task)
        count, borrowed = agreement.repeats_needed(task), defaultdict(list)
        for position, source in enumerate(trials.sources[task.key]):
            if not trials.is_own(source):
                borrowed[None if agrees else (source.producer, source.is_ahead)].append(position)
        if agrees:
            own = len(trials.seeds) - len(borrowed[None])
            count = 0 if verified.is_confirmed(self._state) else max(count - own, 0)
        compared: dict[int, Result] = {}

        def differing(found: dict[int, Result]) -> list[int]:
            return [
                p
                for p, r in found.items()
                if not agreement.agree(task, p, trials.result(task, p), r)
            ]

        for position in (
            p for g in borrowed.values() for p in g[::-1][:count] if p not in compared
        ):
            here = trials.repeat_here(task, position)
            if here[position].is_first and differing(here):
                here = trials.repeat_here(task, position)  # the first may only have filled a cache
            if wrong := differing(here):
                return trials.seeds[wrong[0]]
            compared |= here
        if agrees:
            verified.confirm_state(self._state)
        return None

    @contextmanager
    def _one_check_at_a_time(self, task: Task) -> Iterator[None]:
        """Another worker that is verifying the same experiment may save us the trouble."""
        while True:
            with self._engine.store.holding(f"{task.digest}-verifying") as ours:
                if ours:
                    yield
                    return
            self._engine.runner.wait()
