"""Refuses a check whose experiments are no longer the ones that their author wrote down."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations

from pytest_claims.errors import ClaimError
from pytest_claims.trials.changes import sections
from pytest_claims.trials.changes.held_files import HeldFiles
from pytest_claims.trials.changes.snapshot import Snapshot
from pytest_claims.trials.experiments.experiment import Experiment

_MAX_NAMED = 4


class ChangeGuard:
    """Looks at the snapshots of each check, and knows which changes were made by trials."""

    def __init__(self) -> None:
        self._written_by_trials: set[str] = set()

    def refuse_changes(self, experiments: Iterable[Experiment], by_trials: Collection[str]) -> None:
        """Raises ClaimError for a change. `by_trials` names globals that trials have changed."""
        __tracebackhide__ = True
        ignored = {*by_trials, *self._written_by_trials}
        made = [(each.snapshot, each.text) for each in experiments if each.snapshot]
        made.sort(key=lambda pair: pair[0].number)
        for snapshot, text in made:
            changed = set(snapshot.changed()) - ignored
            if changed:
                raise ClaimError(
                    f"{text} reads {_listed(changed)}, which changed between the call of "
                    f"trial(...) and {snapshot.stretch.ending}. An experiment runs only when a "
                    f"check needs it, so it would see the new value. {_advice(changed)}"
                )
        for (earlier, text), (later, later_text) in combinations(made, 2):
            changed = set(earlier.differences_from(later)) - ignored
            if changed:
                raise ClaimError(
                    f"{text} depends on {_listed(changed)}, which changed between its call of "
                    f"trial(...) and that of {later_text}. An experiment runs only when a check "
                    f"needs it, so both would see the same value. {_advice(changed)}"
                )
        for snapshot, _ in made:
            snapshot.has_been_checked = True

    @contextmanager
    def running_trials(self, experiments: Iterable[Experiment]) -> Iterator[None]:
        """Notes the watched files that change meanwhile, such as a log that trials append to."""
        snapshots = {each.snapshot for each in experiments if each.snapshot}
        snapshots = {each for each in snapshots if each.stretch.is_in_script}
        for stretch in sections.running():
            snapshots.update(each for each in stretch.members if isinstance(each, Snapshot))
        before = _stamps(snapshots)
        try:
            yield
        finally:
            after = _stamps(snapshots)
            self._written_by_trials.update(file for file in before if before[file] != after[file])


def _stamps(snapshots: Iterable[Snapshot]) -> dict[str, object]:
    by_path: dict[str, HeldFiles] = {}
    for snapshot in sorted(snapshots, key=lambda each: each.number):
        by_path |= snapshot.files | snapshot.named_files
    stamps: dict[str, object] = {}
    for held in by_path.values():
        stamps |= held.stamps()
    return stamps


def _listed(changed: Collection[str]) -> str:
    names = sorted(map(_shown, changed))
    if len(names) > _MAX_NAMED:
        return f"{', '.join(names[:_MAX_NAMED])} and {len(names) - _MAX_NAMED:,} more"
    return ", ".join(names)


def _shown(name: str) -> str:
    if not os.path.isabs(name):
        return name
    here = os.path.join(os.getcwd(), "")
    return f"the file {name.removeprefix(here)}"


def _advice(changed: Collection[str]) -> str:
    if all(map(os.path.isabs, changed)):
        return "Give each version of the file its own path, or finish writing it before trial(...)."
    return "Pass the value to trial as an argument, or set it once, before trial(...) is called."
