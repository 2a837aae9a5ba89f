"""Choosing which trials of a sample to repeat, and which of them share a process.

Each repeat costs a trial and perhaps a process, so only those are chosen that can show the most:

- The check's own trials that had the most others before them, since state builds up in a process.
- A borrowed trial from each other set-up, to confirm that it holds under this claim's.
- The very first trial, if state may have been left outside the process, as in a file.

A trial's `turn` is the number of trials that its process had run before it. The check's "own"
trials are those that its call of a verb has computed, as opposed to borrowed.

The limits on their number are judgements, which weigh a check's time against what it may miss.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import NamedTuple

from pytest_claims.checks.on_trials.sample import TrialOrigin, TrialSample
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.cache.store import Store
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

# A trial under this many seconds is cheap: a few more go unnoticed beside the rest of a check.
CHEAP_SECONDS = 0.05
# A trial over this many seconds is slow: each repeat that can be saved is worth saving.
_SLOW_SECONDS = 1
# Of the processes that ran a check's own trials, so many at most get one of them repeated.
_MAX_PROCESSES_COVERED = 4
# A new interpreter has to import everything again, so the repeats share at most so many.
_MAX_NEW_INTERPRETERS = 2
# A call on an example may be paid for, and a run that reuses all its answers should be nearly free.
_MAX_EXAMPLES = 5
_MAX_REUSED_EXAMPLES = 2

# The name of the set-up of the check that is being verified.
_OWN_SET_UP = "own"


class PlannedRepeat(NamedTuple):
    """Trials of one experiment that are to be repeated in one fresh process, in this order."""

    keyed: KeyedExperiment
    trials: list[TrialOrigin]


class SetUps:
    """Gives each producer's set-up a name, which is the same for set-ups known to be alike.

    Say that a check borrows results from the producers A and B, and its repeats agree with both. A
    and B then get one name, which is noted in the store. A later check that borrows from both needs
    to repeat a trial of only one of them.
    """

    def __init__(self, store: Store, own_producer: str) -> None:
        self._own_producer = own_producer
        self._store = store

    def name_of(self, keyed: KeyedExperiment, producer: str) -> str:
        """Name the producer's set-up. Producers that are known to be alike get the same name.

        The check's own producer has `_OWN_SET_UP`. Any other has the name that `note_alike` has
        stored, or else a name of its own, which is made from its id.
        """
        if producer == self._own_producer:
            return _OWN_SET_UP
        stored_name = self._store.read_note(_note_name(keyed, producer))
        return stored_name or f"as {producer}"  # short for "the same set-up as this producer"

    def note_alike(self, keyed: KeyedExperiment, producers: set[str]) -> None:
        """Store one set-up name for these producers, all of whose repeated results have agreed."""
        if len(producers) < 2:
            return
        # The common name can't be `_OWN_SET_UP`, since a later check would take that for its own.
        # Any other producer's name will do, and `min` merely picks one.
        others = producers - {self._own_producer}
        common_name = min(self.name_of(keyed, producer) for producer in others)
        for producer in producers:
            self._store.write_note(_note_name(keyed, producer), common_name)


def _note_name(keyed: KeyedExperiment, producer: str) -> str:
    """Return the name under which the store keeps the producer's set-up for this experiment."""
    return f"{keyed.digest}-{producer}"


class RepeatPlanner:
    """Plans the repeats of one experiment in a finished sample."""

    def __init__(
        self,
        keyed: KeyedExperiment,
        sample: TrialSample,
        runner: Runner,
        set_ups: SetUps,
        repeats_needed: int,
    ) -> None:
        """`repeats_needed` is how many must agree for that to be more than chance."""
        self._keyed = keyed
        self._sample = sample
        self._set_ups = set_ups
        self._repeats_needed = repeats_needed
        self._trials = sample.origins(keyed)
        self._seconds_per_trial = sample.seconds(keyed) / len(self._trials)
        self._backend = runner.backend_of(keyed)
        self._writes_files = bool(runner.paths_written_by(keyed))

    def plan(self) -> list[PlannedRepeat]:
        """Return the trials to repeat, with one entry for each process."""
        trials_by_process = self._choose_trials_by_process()
        first_trial = self._trials[0]
        has_first_trial = any(first_trial in trials for trials in trials_by_process)
        if self._should_repeat_first_trial() and not has_first_trial:
            # The trial joins a process that is planned anyway, which saves starting another.
            trials_by_process[0] = self._with_first_trial(trials_by_process[0])
        return [PlannedRepeat(self._keyed, trials) for trials in trials_by_process if trials]

    def _with_first_trial(self, trials: list[TrialOrigin]) -> list[TrialOrigin]:
        """Append the sample's first trial. On examples, make room for it within their limit."""
        if self._keyed.is_on_examples:
            trials = trials[: _MAX_EXAMPLES - 1]
        return [*trials, self._trials[0]]

    def _choose_trials_by_process(self) -> list[list[TrialOrigin]]:
        """Choose the trials whose repeats could show the most, as a list for each process."""
        by_set_up = self._ranked_by_set_up()
        if self._keyed.is_on_examples:
            # They share one process, so that a model is loaded only once more.
            return [self._choose_examples(by_set_up)]
        return self._deal_to_processes(self._choose_trials_on_seeds(by_set_up))

    def _ranked_by_set_up(self) -> dict[str, list[TrialOrigin]]:
        """Group the trials by the name of their set-up, each group in falling `_priority`."""
        ranked = sorted(self._trials, key=self._priority, reverse=True)
        producers = {trial.producer for trial in self._trials}
        names = {producer: self._set_ups.name_of(self._keyed, producer) for producer in producers}
        return _group_by(ranked, lambda trial: names[trial.producer])

    def _priority(self, trial: TrialOrigin) -> tuple[bool, bool, int, int]:
        """Return a sort key that is greater for a trial whose repeat could show more.

        It prefers, in this order: a trial that had others before it in its process, an example on
        which the sides differ, a later turn, and a later position in the sample.
        """
        position = trial.positions[0]
        had_predecessors = trial.turn > 0
        # A verdict on seeds rests on all of them. One on examples rests on those that are no ties.
        bears_on_verdict = (
            not self._keyed.is_on_examples or self._sample.observations[position].value != 0
        )
        return had_predecessors, bears_on_verdict, trial.turn, position

    def _choose_examples(self, by_set_up: dict[str, list[TrialOrigin]]) -> list[TrialOrigin]:
        """Choose as many examples as are needed and affordable, and at least one of each set-up."""
        are_all_reused = all(trial.is_reused for trial in self._trials)
        affordable = _MAX_REUSED_EXAMPLES if are_all_reused else _MAX_EXAMPLES
        needed_and_affordable = min(self._repeats_needed, affordable)
        count = max(needed_and_affordable, len(by_set_up))  # no set-up may go unconfirmed
        return _interleaved(by_set_up.values())[:count]

    def _choose_trials_on_seeds(self, by_set_up: dict[str, list[TrialOrigin]]) -> list[TrialOrigin]:
        """Choose some of the check's own trials, and `repeats_needed` from each other set-up."""
        own: list[TrialOrigin] = []
        borrowed: list[TrialOrigin] = []
        for name, ranked in by_set_up.items():
            if name == _OWN_SET_UP:
                own = self._choose_own_trials(ranked)
            else:
                borrowed += ranked[: self._repeats_needed]
        # The repeat of a borrowed trial shows state too. So if trials are slow, an own trial is
        # repeated only if far more state could have built up before it.
        if borrowed and self._seconds_per_trial > _SLOW_SECONDS:
            own = _much_later_than(own, borrowed)
        return own + borrowed

    def _choose_own_trials(self, ranked: list[TrialOrigin]) -> list[TrialOrigin]:
        """Choose the last trial of each process that ran several, and more if more are needed.

        The processes take turns: first comes the last trial of each, then the last but one, and so
        on.
        """
        by_process = _group_by(ranked, lambda trial: trial.process).values()
        last_trials = [trials[0] for trials in by_process]  # the ranking puts the latest turn first
        processes_that_ran_several = sum(trial.turn > 0 for trial in last_trials)
        processes_covered = min(processes_that_ran_several, _MAX_PROCESSES_COVERED)
        count = max(self._repeats_needed, processes_covered)
        return _interleaved(by_process)[:count]

    def _deal_to_processes(self, trials: list[TrialOrigin]) -> list[list[TrialOrigin]]:
        """Give each trial a process of its own, or deal them out to a few if those start slowly."""
        process_count = _MAX_NEW_INTERPRETERS if self._backend.repeat_starts_slowly else len(trials)
        # Like cards: the trials A, B, C go to two processes as [A, C] and [B].
        return [trials[process::process_count] for process in range(process_count)]

    def _should_repeat_first_trial(self) -> bool:
        """Tell whether the sample's first trial is worth repeating as well.

        Only that trial can reveal state outside the process, as in a file, because only it ran
        before the state existed. A later trial and its repeat both see the state, and agree.
        """
        is_nearly_free = self._seconds_per_trial < CHEAP_SECONDS and not self._keyed.is_on_examples
        # The claim's own process, where some backends repeat, is not fresh and can hold state too.
        has_place_for_state = self._writes_files or self._backend.repeats_locally
        return is_nearly_free or has_place_for_state


def _much_later_than(trials: list[TrialOrigin], others: list[TrialOrigin]) -> list[TrialOrigin]:
    """Keep the trials whose turn is over twice that of any of `others`.

    State builds up from turn to turn, so these may show state that is too small in `others`.
    """
    latest_other_turn = max(trial.turn for trial in others)
    return [trial for trial in trials if trial.turn > 2 * latest_other_turn]


def _group_by(
    trials: list[TrialOrigin], name_of: Callable[[TrialOrigin], str]
) -> dict[str, list[TrialOrigin]]:
    """Group the trials by a name, and keep their order within each group."""
    groups = defaultdict(list)
    for trial in trials:
        groups[name_of(trial)].append(trial)
    return groups


def _interleaved(groups: Iterable[list[TrialOrigin]]) -> list[TrialOrigin]:
    """List the first trial of each group, then the second of each, and so on."""
    trials = []
    for same_rank in zip_longest(*groups):
        trials += [trial for trial in same_rank if trial is not None]
    return trials
