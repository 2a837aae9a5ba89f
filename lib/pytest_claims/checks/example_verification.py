"""Verifying a check on examples. Each call may be paid for, so only a few are spent on it."""

from pytest_claims.checks.agreement import Agreement
from pytest_claims.checks.check_trials import CheckTrials
from pytest_claims.checks.diagnosis import ROUNDS, Diagnosis, Doubt, doubt_about_files
from pytest_claims.checks.source import Observation
from pytest_claims.checks.verification import Verification
from pytest_claims.checks.verified_values import Repeat, VerifiedValues
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.patch_detector import UNPATCHED
from pytest_claims.trials.processes.packer import CannotSend

_MOST_REPEATS, _MOST_REPEATS_OF_REUSED = 5, 2  # of one experiment


class ExampleVerifier:
    """For one check. Unlike `Verifier`, it never takes a different answer for a stale one."""

    def __init__(self, engine: Engine, trials: CheckTrials, state: str) -> None:
        self._engine, self._trials, self._state = engine, trials, state

    def run(self, sample: list[Observation]) -> Verification:
        """Raises ClaimError if state carries over from one trial to another."""
        __tracebackhide__ = True
        trials, agreement = self._trials, Agreement(self._trials, sample)
        # The verdict rests on the examples where the sides differ, and a leak shows in late ones.
        positions = sorted(range(len(sample)), key=lambda p: (p == 0, not sample[p].value, -p))
        for task in trials.tasks:
            try:
                doubt = self._compare_with_new_processes(task, agreement, positions)
                position = None if doubt else self._differing_here(task, agreement, positions)
                if position is not None:
                    if self._always_differs_here(task, agreement, position):
                        return Verification([], {task: trials.seeds[position]})
                    doubt = Doubt.other_answer(task, trials.seeds[position])
            except CannotSend as reason:
                doubt = Doubt.cannot_repeat(task, reason)
            if doubt:
                return Verification([*doubt_about_files(trials), doubt], {})
        return Verification(list(doubt_about_files(trials)), {})

    def _compare_with_new_processes(
        self, task: Task, agreement: Agreement, positions: list[int]
    ) -> Doubt | None:
        __tracebackhide__ = True
        trials, verified = self._trials, VerifiedValues(self._engine, task)
        sources, repeats = trials.sources[task.key], list[Repeat]()
        known = verified.in_this_run(lambda one, other: agreement.agree(task, 0, one, other))
        unknown = [p for p in positions if sources[p].value not in known]
        one_of_each = {sources[p].producer: p for p in reversed(unknown)}.values()
        count = max(self._count(task, agreement, unknown), len(one_of_each))
        for position in list(dict.fromkeys([*one_of_each, *unknown]))[:count]:
            read = trials.result(task, position)
            again, accesses = trials.in_new_process([(task, trials.seeds[position])])
            if not agreement.agree(task, position, read, again):
                diagnosis = Diagnosis(self._engine, trials, agreement, task)
                return diagnosis.explain_briefly(position, again)
            repeats.append((read, again, accesses))
        if unknown and not trials.suspect_files():
            verified.add([source.value for source in sources], repeats)
        return None

    def _count(self, task: Task, agreement: Agreement, positions: list[int]) -> int:
        """An earlier run has paid for repeats of the answers that it verified."""
        earlier = VerifiedValues(self._engine, task).earlier_samples()
        is_reused = all(self._trials.sources[task.key][p].value in earlier for p in positions)
        most = _MOST_REPEATS_OF_REUSED if is_reused else _MOST_REPEATS
        return min(agreement.repeats_needed(task), most)

    def _differing_here(self, task: Task, agreement: Agreement, positions: list[int]) -> int | None:
        """The position of a borrowed result that this claim, with its patches, does not get."""
        __tracebackhide__ = True
        trials, verified = self._trials, VerifiedValues(self._engine, task)
        is_all_borrowed = not any(map(trials.is_own, trials.sources[task.key]))
        if is_all_borrowed and self._state != UNPATCHED and not verified.is_confirmed(self._state):
            for position in positions[: self._count(task, agreement, positions)]:
                here = trials.compute(task, trials.seeds[position])
                if not agreement.agree(task, position, trials.result(task, position), here):
                    return position
        verified.confirm_state(self._state)
        return None

    def _always_differs_here(self, task: Task, agreement: Agreement, position: int) -> bool:
        """And never in a new process, as with a patch. A sampled answer soon fails this."""
        __tracebackhide__ = True
        trials, seed = self._trials, self._trials.seeds[position]
        read = trials.result(task, position)
        return all(
            not agreement.agree(task, position, read, trials.compute(task, seed))
            and agreement.agree(task, position, read, trials.in_new_process([(task, seed)])[0])
            for _ in range(ROUNDS)
        )
