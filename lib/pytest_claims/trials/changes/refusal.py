"""Refuses a check whose experiments are no longer the ones that their author wrote down.

The engine calls this as each check begins. Each experiment's snapshot finds the changes.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.changes.change import Change
from pytest_claims.trials.changes.path_snapshot import PathSnapshot
from pytest_claims.trials.changes.sections import sections_in_progress
from pytest_claims.trials.changes.snapshot import Snapshot
from pytest_claims.trials.experiments.experiment import Experiment

__tracebackhide__ = True

_MAX_CHANGES_NAMED = 4  # in one message


class _TrialCall(NamedTuple):
    """One call of `trial`: the text of its experiment, and what that read at the time."""

    text: str
    snapshot: Snapshot


class ChangeGuard:
    """Refuses the changes that an author has made after `trial`, but not those made by trials."""

    def __init__(self) -> None:
        self._files_written_by_trials: set[str] = set()

    def refuse_changes(
        self, experiments: Iterable[Experiment], is_as_trials_left_it: Callable[[str], bool]
    ) -> None:
        """Refuse the experiments of one check if something that one of them reads has changed.

        Two stretches of time are looked at: the time since each call of `trial`, and the time
        between any two of the calls. If nothing has changed, each snapshot is marked as having
        passed a check.

        What trials have changed is allowed. `is_as_trials_left_it("models.RATE")` says whether
        trials were the last to change the global of that name.
        """
        calls = _calls_in_order(experiments)
        for call in calls:
            changes = call.snapshot.changes()
            _refuse_changes_since(call, self._made_by_author(changes, is_as_trials_left_it))
        for earlier, later in combinations(calls, 2):
            changes = earlier.snapshot.changes_between_this_and(later.snapshot)
            by_author = self._made_by_author(changes, is_as_trials_left_it)
            _refuse_changes_between(earlier, later, by_author)
        # The experiments now run as they were written, so the author may go on to change things.
        for call in calls:
            call.snapshot.has_passed_a_check = True

    @contextmanager
    def running_trials(self, experiments: Iterable[Experiment]) -> Iterator[None]:
        """Note which watched files the trials write, while they run within this `with` block.

        A file is watched if a snapshot has noted it and may still be compared. A trial that appends
        to such a file, as to a log, makes no change by the author. So `refuse_changes` ignores the
        file from then on.
        """
        snapshots = _snapshots_still_compared(experiments)
        before = _sizes_and_times(snapshots)
        try:
            yield
        finally:
            after = _sizes_and_times(snapshots)
            written = [file for file in before if before[file] != after[file]]
            self._files_written_by_trials.update(written)

    def _made_by_author(
        self, changes: list[Change], is_as_trials_left_it: Callable[[str], bool]
    ) -> set[Change]:
        """Return the changes that are not the work of trials.

        A change's `subject` is a file's path or a name such as "models.RATE". Each subject is
        looked up both among the files and among the globals that trials have changed.
        """
        return {
            change
            for change in changes
            if change.subject not in self._files_written_by_trials
            and not is_as_trials_left_it(change.subject)
        }


def _calls_in_order(experiments: Iterable[Experiment]) -> list[_TrialCall]:
    """Return the call of `trial` behind each experiment that has a snapshot, the earliest first."""
    calls = [
        _TrialCall(experiment.text, experiment.snapshot)
        for experiment in experiments
        if experiment.snapshot is not None
    ]
    return sorted(calls, key=lambda call: call.snapshot.serial_number)


def _refuse_changes_since(call: _TrialCall, changes: set[Change]) -> None:
    """Refuse any changes that came between a call of `trial` and the end of its section."""
    if changes:
        raise ClaimError(
            f"{call.text} reads {_list_changes(changes)}, which changed between the call of "
            f"trial(...) and {call.snapshot.section.ending}. An experiment runs only when a "
            f"check needs it, so it would see the new value. {_advice_on(changes)}"
        )


def _refuse_changes_between(earlier: _TrialCall, later: _TrialCall, changes: set[Change]) -> None:
    """Refuse any changes that came between two calls of `trial` that one check uses."""
    if changes:
        raise ClaimError(
            f"{earlier.text} depends on {_list_changes(changes)}, which changed between its call "
            f"of trial(...) and that of {later.text}. An experiment runs only when a check "
            f"needs it, so both would see the same value. {_advice_on(changes)}"
        )


def _snapshots_still_compared(experiments: Iterable[Experiment]) -> set[Snapshot]:
    """Return the snapshots for which a change that is made now could be refused later.

    There are two kinds:

    - The snapshots of those `experiments` that a script has made. A script's two sides are compared
      with each other even after their sections have ended.
    - Every snapshot of a section that is still running.
    """
    snapshots = set()
    for experiment in experiments:
        if experiment.snapshot is not None and experiment.snapshot.section.is_in_script:
            snapshots.add(experiment.snapshot)
    for section in sections_in_progress():
        # Every member is a `Snapshot`, and `isinstance` only tells the type checker so.
        snapshots.update(member for member in section.snapshots if isinstance(member, Snapshot))
    return snapshots


def _sizes_and_times(snapshots: Iterable[Snapshot]) -> dict[str, object]:
    """Return the present size and time of each file that these snapshots have noted, by file."""
    # Many experiments may name the same file or folder. Only the latest snapshot of that path is
    # used, so that the files there are looked at once.
    latest_by_path: dict[str, PathSnapshot] = {}
    for snapshot in sorted(snapshots, key=lambda snapshot: snapshot.serial_number):
        latest_by_path |= snapshot.snapshot_by_path
    sizes_and_times: dict[str, object] = {}
    for path_snapshot in latest_by_path.values():
        sizes_and_times |= path_snapshot.current_sizes_and_times()
    return sizes_and_times


def _list_changes(changes: Collection[Change]) -> str:
    """List the first few changes for a message, and count the rest."""
    names = sorted(change.text() for change in changes)
    listed = ", ".join(names[:_MAX_CHANGES_NAMED])
    if len(names) > _MAX_CHANGES_NAMED:
        listed += f" and {len(names) - _MAX_CHANGES_NAMED:,} more"
    return listed


def _advice_on(changes: Collection[Change]) -> str:
    """Return the sentence that says what to do, which differs if only files have changed."""
    if all(change.is_to_a_file for change in changes):
        return "Give each version of the file its own path, or finish writing it before trial(...)."
    return "Pass the value to trial as an argument, or set it once, before trial(...) is called."
