"""Finding out, by experiment, why a new process gave another result than the check read.

more new processes                               the cause            then
differ among themselves as much                  noise                unverified
agree, but differ after the check's own trials   state, or a leak     an error
agree, whatever has run before                   outside the check    unverified
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_claims.checks.agreement import Agreement
from pytest_claims.checks.check_trials import CheckTrials
from pytest_claims.errors import ClaimError, explain
from pytest_claims.record import Cause
from pytest_claims.rules.sequences import Values
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.processes.packer import CannotSend
from pytest_claims.trials.results import Result
from pytest_claims.trials.runner import in_turn

# An error takes this many results run alone, all on one side of as many that were run after other
# trials. Noise does that with a chance of 2 / C(14, 7), or 0.06%, whether or not it is discrete.
ROUNDS = 7
# Noise explains a result that is no further than this many of its ranges from the others.
_RANGES = 3
# How many new processes may be spent on finding noise, and how many if results often tie.
_MOST_ALONE, _MOST_ALONE_WITH_TIES = 8, 24

Trials = list[tuple[Task, int]]


class Doubt(NamedTuple):
    """Why a check's verdict stands unverified."""

    cause: Cause
    note: str

    @classmethod
    def cannot_repeat(cls, task: Task, reason: Exception) -> "Doubt":
        call = task.experiment.text
        return cls("unknown", f"Unverified: no new process can repeat {call}, because {reason}.")

    @classmethod
    def other_answer(cls, task: Task, place: int) -> "Doubt":
        return cls(
            "noise",
            f"Not repeatable: on {task.label(place)}, {task.experiment.text} gave another answer "
            "when it was asked again. That is as expected of sampled answers. If this one should "
            "not vary, look for state that earlier calls leave behind.",
        )


def doubt_about_files(trials: CheckTrials) -> Iterator[Doubt]:
    if trials.rewritten:
        yield Doubt(
            "file",
            f"Unverified: a trial reads and then changes {_some(trials.rewritten)}, so a new "
            "process starts from what earlier trials have left there. Write it to FOLDER.",
        )
    if inherited := trials.inherited - trials.rewritten:
        yield Doubt(
            "file",
            f"Unverified: a trial reads {_some(inherited)}, which another trial wrote, and a new "
            "process would read it too. If it is a cache, its name must hold every argument that "
            "it depends on; fill it before the claims run to have them verified.",
        )


def _some(files: set[str]) -> str:
    more = f" and {len(files) - 2} more" if len(files) > 2 else ""
    return ", ".join(sorted(files)[:2]) + more


class Diagnosis:
    """For one experiment of one check."""

    def __init__(
        self, engine: Engine, trials: CheckTrials, agreement: Agreement, task: Task
    ) -> None:
        self._keys, self._trials, self._agreement = engine.keys, trials, agreement
        self._task, self._call = task, task.experiment.text
        self._position = self._seed = 0
        self._alone: list[Result] = []

    @property
    def _trial(self) -> str:
        return f"on {self._task.label(self._seed)}, {self._call}"

    def explain(self, position: int, again: Result) -> Doubt:
        """A new process gave `again` at this position. Raises ClaimError for state and leaks."""
        __tracebackhide__ = True
        self._position, self._seed, self._alone = position, self._trials.seeds[position], [again]
        try:
            self._alone.append(self._after([]))
            if not self._is_noise():
                if doubt := self._look_for_state():
                    return doubt
                self._look_for_noise()
            if self._is_noise():
                return self._noise()
            if self._trials.rewritten:
                raise self._state_error("gave one result then, and gives another now")
            return self._outside_cause()
        except CannotSend as reason:
            return Doubt.cannot_repeat(self._task, reason)

    def explain_briefly(self, position: int, again: Result) -> Doubt:
        """As `explain`, for calls that are paid for. Only the first example is run before it."""
        __tracebackhide__ = True
        self._position, self._seed, self._alone = position, self._trials.seeds[position], [again]
        self._alone.append(self._after([]))
        if not self._differs_from_alone(self._alone[1]):
            first = self._history(position)[: len(self._trials.tasks)]
            if first and (changed := self._changed_by(first)):
                return self._name_the_state(first, changed)
            ties = self._agreement.repeats_needed(self._task) > 1
            if not ties and not any(map(self._differs_from_alone, self._alone)):
                return self._outside_cause()
        return Doubt.other_answer(self._task, self._seed)

    def _look_for_state(self) -> Doubt | None:
        """Most leaks show after one seed. Only for the others is the whole check run again."""
        __tracebackhide__ = True
        history = self._history(self._position)
        short = history[: len(self._trials.tasks)] if self._position else history
        if short and (changed := self._changed_by(short)):
            return self._name_the_state(short, changed)
        if short != history and self._agreed_at_first() and (changed := self._changed_by(history)):
            return self._name_the_state(history, changed)
        return None

    def _history(self, position: int) -> Trials:
        """The trials that the check reads before this experiment's at this position."""
        tasks, seeds = self._trials.tasks, self._trials.seeds[: position + 1]
        trials = [(task, seed) for p, seed in enumerate(seeds) for task in in_turn(tasks, p)]
        own = self._task.draws[seeds[-1]]
        first = next(seed for seed in seeds if self._task.draws[seed] == own)
        return trials[: trials.index((self._task, first))]

    def _agreed_at_first(self) -> bool:
        """If its first result differs too, the cause was there before the check began."""
        first, _ = self._trials.in_new_process([(self._task, self._trials.seeds[0])])
        return self._agreement.agree(self._task, 0, self._trials.result(self._task, 0), first)

    def _changed_by(self, earlier: Trials) -> Result | None:
        """The result after these trials, if it is reliably another than without them."""
        after: list[Result] = []
        while len(after) < ROUNDS:
            after.append(self._after(earlier))
            if len(self._alone) < len(after):
                self._alone.append(self._after([]))
            rows = self._numbers([*self._alone, *after])
            a, b = rows[: len(self._alone)], rows[len(self._alone) :]
            if not (np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)) > 1).any():
                return None
        return after[0]

    def _name_the_state(self, earlier: Trials, changed: Result) -> Doubt:
        __tracebackhide__ = True
        if self._only_a_cache_drew_numbers(changed):
            return Doubt(
                "cache",
                f"Unverified: the first trial of {self._call} in a process fills a cache, which "
                "draws from a global random generator or seeds it. That trial therefore gets other "
                "numbers than it would later. Give the cached function a generator of its own.",
            )
        own = [trial for trial in earlier if trial[0] is self._task]
        others = dict.fromkeys(t.experiment.text for t, _ in earlier if t is not self._task)
        if others and not (own and self._differs_from_alone(self._after(own))):
            raise ClaimError(
                f"One side leaks into the other: {self._trial} gives one "
                "result in a new process, and another once the check's other side has run there "
                f"({', '.join(others)}).{self._clues()} Have each side work on its own copy of any "
                "cached data or options, and undo any setting or patch before it returns."
            )
        raise self._state_error("gives one result in a new process, and another after other seeds")

    def _state_error(self, evidence: str) -> ClaimError:
        return ClaimError(
            f"State carries over from seed to seed: {self._trial} {evidence}."
            f"{self._clues()} Its seeds are not independent runs. Build the model, and any random "
            "generator or data loader, inside the experiment. Cache only what no trial changes and "
            "no seed affects."
        )

    def _clues(self) -> str:
        changes = [name for task in self._trials.tasks for name in self._keys.changed_globals(task)]
        clues = f" Trials change {', '.join(dict.fromkeys(changes))}." if changes else ""
        if self._trials.rewritten:
            clues += f" It reads and then changes {_some(self._trials.rewritten)}."
        return clues

    def _only_a_cache_drew_numbers(self, changed: Result) -> bool:
        """Then the generators end in another state, and it does not matter what has run before."""
        other_seeds = [seed for seed in self._trials.seeds[1:] if seed != self._seed][:2]
        if changed.generators == self._alone[0].generators or len(other_seeds) < 2:
            return False
        if self._agreement.repeats_needed(self._task) > 1:
            return False
        pasts = [(self._task, other_seeds[0])], [(self._task, seed) for seed in other_seeds[::-1]]
        return all(
            self._agreement.agree(self._task, self._position, changed, self._after(past))
            for past in pasts
        )

    def _look_for_noise(self) -> None:
        """Two noisy results can agree by chance, above all if they are discrete."""
        ties = self._agreement.repeats_needed(self._task) > 1
        while len(self._alone) < (_MOST_ALONE_WITH_TIES if ties else _MOST_ALONE):
            varies = any(map(self._differs_from_alone, self._alone))
            if self._is_noise() or not (ties or varies or len(self._alone) < 3):
                return
            self._alone.append(self._after([]))

    def _is_noise(self) -> bool:
        read = self._trials.result(self._task, self._position)
        ours, *rows = self._numbers([read, *self._alone])
        low, high = np.min(rows, axis=0), np.max(rows, axis=0)
        return bool((np.maximum(low - ours, ours - high) <= 1 + _RANGES * (high - low)).all())

    def _noise(self) -> Doubt:
        note = (
            f"Not repeatable: {self._trial} gives a different result in each "
            "new process, as timings and some GPU operations do."
        )
        if changes := self._keys.changed_globals(self._task):
            note += (
                f" Its trials also change {', '.join(changes)}: if that is a model which goes on "
                "learning, this verdict means nothing."
            )
        return Doubt("noise", note)

    def _outside_cause(self) -> Doubt:
        command = self._trials.command
        alone = (
            f"To tell, run the claim alone: {command}" if command else "Try it in a new process."
        )
        causes = "A fixture has patched something, or an earlier claim has left something behind"
        if not os.environ.get("PYTHONHASHSEED", "").isdigit():
            causes += ", unless it depends on the order of a set and needs PYTHONHASHSEED"
        return Doubt(
            "outside",
            f"Unverified: {self._trial} gives another result in a new "
            f"process, and this check's own trials do not explain it. {causes}. {alone}",
        )

    def _after(self, earlier: Trials) -> Result:
        return self._trials.in_new_process([*earlier, (self._task, self._seed)])[0]

    def _differs_from_alone(self, result: Result) -> bool:
        return not self._agreement.agree(self._task, self._position, self._alone[0], result)

    def _numbers(self, results: list[Result]) -> Values:
        try:
            return self._agreement.numbers(self._task, self._position, results)
        except Exception as error:
            reason = explain(error).partition("\n")[0].rstrip(".")
            raise CannotSend(f"its result there can't be read ({reason})") from None
