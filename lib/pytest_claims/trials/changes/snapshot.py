"""Notes what an experiment reads when `trial` is called, and later names what has changed.

The problem. The experiment runs only when a check needs it. If a global has been set again by then,
or a file written again, it is no longer the experiment that its author wrote down, and two sides
that were meant to differ get the same value.

The approach. The call of `trial` copies the variables that the experiment's code leads to, the
files of its `Path` arguments, and the environment. A change counts until the section of the user's
code that made the call has ended: a claim, a fixture, an import or a part of a script (see
`sections`). Some changes are mostly innocent: a new environment variable, a setting of torch, or a
file that is only named by a string. Those count only if they came between two sides of one check.
So does a new key, attribute or column that the earlier side would see (see `additions`).

The limits. Variables are found by their names in the code, so one that is reached by `getattr` or
`globals()` is missed.
"""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from pytest_claims.trials.changes.additions import is_seen_by_earlier_side
from pytest_claims.trials.changes.change import Change
from pytest_claims.trials.changes.later_helpers import later_helpers_of
from pytest_claims.trials.changes.own_caches import OwnCaches
from pytest_claims.trials.changes.path_snapshot import PathSnapshot
from pytest_claims.trials.changes.reach import Reach
from pytest_claims.trials.changes.sections import (
    ClaimSection,
    CodeSection,
    section_of_caller,
    sections_in_progress,
)
from pytest_claims.trials.changes.takers import taker_for
from pytest_claims.trials.changes.value_snapshot import QUICK
from pytest_claims.trials.changes.variables import (
    Variable,
    VariableComparison,
    VariableId,
    VariableSnapshot,
)
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.descriptions import ATOMIC_TYPES
from pytest_claims.trials.system import process_settings

_serial_numbers = count()


class _ComparisonsWithNow:
    """Compares snapshots of variables and paths with their present state, and caches each answer.

    Hundreds of calls of `trial` may share one snapshot, and all ask about it as their section ends.
    The answers go stale, so an instance serves for one moment only.
    """

    def __init__(self) -> None:
        self._comparisons: dict[VariableSnapshot, VariableComparison] = {}
        self._changed_files: dict[PathSnapshot, list[str]] = {}

    def of_variable(self, snapshot: VariableSnapshot) -> VariableComparison:
        """Return the one comparison of this snapshot with its variable's present value."""
        return self._comparisons.setdefault(snapshot, VariableComparison(snapshot))

    def files_changed_since(self, snapshot: PathSnapshot) -> list[str]:
        if snapshot not in self._changed_files:
            self._changed_files[snapshot] = snapshot.files_changed_by_now()
        return self._changed_files[snapshot]


# The comparisons that are made as each section ends, which all the section's snapshots share.
_final_comparisons_by_section: WeakKeyDictionary[CodeSection, _ComparisonsWithNow] = (
    WeakKeyDictionary()
)


class Snapshot:
    """What one experiment read at the call of `trial`.

    Attributes
    ----------
    section
        The section of the user's code that called `trial`.
    serial_number
        Orders the snapshots of a process by when they were taken.
    has_passed_a_check
        Whether a check has found it unchanged. Changes at its section's end then don't count.
    snapshot_by_path
        A `PathSnapshot` for each file or folder that the experiment is given or names.
    """

    def __init__(self, fn: Any, arguments: Iterable[Any], section: CodeSection) -> None:
        """Note the variables, the files and the settings that a call of `fn` would read now."""
        self.section = section
        self.serial_number = next(_serial_numbers)
        self.has_passed_a_check = False
        self._changes_at_end: list[Change] = []
        self._taker = taker_for(section)
        self._is_command = isinstance(fn, Launcher)

        fn_and_arguments = [fn, *arguments]
        # First, what must stay as it is until the section ends: variables, the files of `Path`
        # arguments, and the environment.
        self._reach = Reach(fn_and_arguments, self._taker)  # has the snapshots of the variables
        self._later_helpers = later_helpers_of(self._reach, self._taker)
        self._own_caches = OwnCaches(self._reach)  # variables that the experiment may fill itself
        self._given_paths = self._snapshot_paths(self._reach.given_paths)
        self._environment = process_settings.variables()

        # Second, what must only be the same for the two sides of a check: also the files that are
        # merely named, the objects among the arguments, and the settings of libraries.
        self.snapshot_by_path = self._given_paths | self._snapshot_paths(self._reach.named_files())
        self._argument_objects = self._snapshot_objects(fn_and_arguments)
        self._library_settings = process_settings.library_values()  # such as torch's, by name

    @classmethod
    def take(cls, fn: Any, arguments: Iterable[Any]) -> "Snapshot":
        """Note what an experiment reads now, and enter the snapshot in the caller's section."""
        section = section_of_caller()
        snapshot = cls(fn, arguments, section)
        section.snapshots.add(snapshot)
        return snapshot

    def changes(self) -> list[Change]:
        """List what has changed since the call of `trial`, within the section that made the call.

        While the section runs, that is worked out now. Afterwards, it is what `note_final_changes`
        has noted.
        """
        if self.section in sections_in_progress():
            return self._changes_until_now(_ComparisonsWithNow())
        return self._changes_at_end

    def note_final_changes(self) -> None:
        """Remember what has changed as the section ends, for a check that comes later."""
        if self.has_passed_a_check:
            return  # the experiment has run as it was written, so later changes were meant
        comparisons = _final_comparisons_by_section.setdefault(self.section, _ComparisonsWithNow())
        self._changes_at_end = self._changes_until_now(comparisons)

    def changes_between_this_and(self, later: "Snapshot") -> list[Change]:
        """List the changes between this call of `trial` and a later one, in what this one reads.

        The two calls are the sides of one check. They are compared only if one section, or one
        script, has made both.
        """
        are_in_one_script = self.section.is_in_script and later.section.is_in_script
        if self.section is not later.section and not are_in_one_script:
            return []  # in between, a fixture may have made a patch that is meant for both sides
        return [
            *self._variables_changed_until(later),
            *self._files_changed_until(later),
            *self._library_settings_changed_until(later),
            *self._environment_changed_until(later._environment, include_new=True),
        ]

    def accept_changes(self) -> None:
        """Copy the variables afresh, after trials in the claim's own process have changed them.

        A later check then does not take what those trials did for a change by the author.
        """
        # Two sides from one script are compared even after their sections have ended.
        is_still_compared = self.section.is_open or self.section.is_in_script
        if not is_still_compared:
            return
        is_project = self._taker.is_project
        for identity, old in self._reach.variables.items():
            self._reach.variables[identity] = VariableSnapshot(old.variable, is_project)
        for identity, old in self._argument_objects.items():
            self._argument_objects[identity] = VariableSnapshot(old.variable, is_project, QUICK)

    def _snapshot_paths(self, paths: Iterable[str | Path]) -> dict[str, PathSnapshot]:
        """Return a snapshot of the files at each path, by the absolute path."""
        absolute_paths = set(map(os.path.abspath, paths))
        return {path: self._taker.of_path(path) for path in absolute_paths}

    def _snapshot_objects(self, arguments: list[Any]) -> dict[VariableId, VariableSnapshot]:
        """Copy the state of the arguments that are objects.

        An experiment keeps copies of its arguments, but some objects, such as a client, can't be
        copied. Two sides may then share one object, which the author has changed in between.
        """
        snapshots = {}
        for argument in filter(_is_object_with_state, arguments):
            variable = Variable.of_object(argument, f"the {type(argument).__name__} it is given")
            snapshots[variable.identity] = VariableSnapshot(variable, self._taker.is_project, QUICK)
        return snapshots

    def _changes_until_now(self, comparisons: _ComparisonsWithNow) -> list[Change]:
        """List the changes in variables, given files, the environment and what helpers read."""
        changes = self._variables_changed_until_now(comparisons)
        for path_snapshot in self._given_paths.values():
            changes += map(Change, comparisons.files_changed_since(path_snapshot))
        # Outside a claim, a new environment variable is mostly innocent.
        is_in_claim = isinstance(self.section, ClaimSection)
        environment = process_settings.variables()
        changes += self._environment_changed_until(environment, include_new=is_in_claim)
        for helpers in self._later_helpers:
            changes += helpers.changes()
        return changes

    def _variables_changed_until_now(self, comparisons: _ComparisonsWithNow) -> list[Change]:
        """List the variables that have changed since `trial`. Mere additions don't count here."""
        changes = []
        for snapshot in self._reach.variables.values():
            comparison = comparisons.of_variable(snapshot)
            differences = self._own_caches.differences_apart_from_filling(comparison)
            if differences.changed_at is not None:
                changes.append(snapshot.variable.change_at(differences.changed_at))
        return changes

    def _variables_changed_until(self, later: "Snapshot") -> list[Change]:
        """List how the variables and objects that both snapshots have differ between them."""
        later_by_identity = later._reach.variables | later._argument_objects
        changes = []
        for identity, ours in (self._reach.variables | self._argument_objects).items():
            theirs = later_by_identity.get(identity)
            if theirs is not None and theirs is not ours:
                changes += self._compare_one_variable(ours, theirs, later._reach)
        return changes

    def _compare_one_variable(
        self, ours: VariableSnapshot, theirs: VariableSnapshot, their_reach: Reach
    ) -> list[Change]:
        """List the changes in one variable between this side's snapshot and the later side's.

        `ours` is this side's, and `theirs` and `their_reach` are the later side's. A new key, as
        from `OPTIONS["full"] = True`, counts as a change only if this side evidently reads it.
        """
        variable = ours.variable
        comparison = VariableComparison(ours, later=theirs)
        differences = self._own_caches.differences_apart_from_filling(comparison)
        changes = []
        if differences.changed_at is not None:
            changes.append(variable.change_at(differences.changed_at))
        for addition in differences.additions:
            our_uses = self._reach.key_and_container_uses
            their_uses = their_reach.key_and_container_uses
            if is_seen_by_earlier_side(addition, variable.identity.name, our_uses, their_uses):
                changes.append(variable.change_at((addition.key,)))
        return changes

    def _files_changed_until(self, later: "Snapshot") -> list[Change]:
        """List the files that differ between the two snapshots, at the paths that both have."""
        files = []
        for path, ours in self.snapshot_by_path.items():
            theirs = later.snapshot_by_path.get(path)
            if theirs is not None and theirs is not ours:
                files += ours.files_changed_until(theirs)
        return [Change(file) for file in files]

    def _library_settings_changed_until(self, later: "Snapshot") -> list[Change]:
        """List the libraries' settings that both snapshots have, and that differ between them."""
        before, after = self._library_settings, later._library_settings
        common_names = before.keys() & after.keys()
        return [Change(name) for name in common_names if before[name] != after[name]]

    def _environment_changed_until(
        self, later: dict[str, str], *, include_new: bool
    ) -> list[Change]:
        """List the variables that differ in a later environment, and that the experiment may read.

        A variable that only the later environment has is mostly innocent. It counts only with
        `include_new`, and only if the experiment mentions it, even if that is a command.
        """
        changes = []
        for name in process_settings.changed_variables(self._environment, later):
            is_new = name not in self._environment
            if is_new:
                counts = include_new and self._reach.mentions_environment_variable(name)
            else:
                # The code of a command is out of sight, so it may read any variable.
                counts = self._is_command or self._reach.mentions_environment_variable(name)
            if counts:
                changes.append(Change(f"${name}"))
        return changes


def _is_object_with_state(argument: Any) -> bool:
    """Say whether an argument is other than a plain value, a function, a class or a path."""
    if type(argument) in ATOMIC_TYPES:
        return False
    return not isinstance(argument, FunctionType | type | Path)
