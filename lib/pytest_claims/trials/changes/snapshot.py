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


class _Present:
    """Compares snapshots of variables and paths with the present moment, each of them only once.

    Hundreds of calls of `trial` may share one snapshot, and all ask about it as their section ends.
    """

    def __init__(self) -> None:
        self._comparisons: dict[VariableSnapshot, VariableComparison] = {}
        self._changed_files: dict[PathSnapshot, list[str]] = {}

    def comparison_with(self, snapshot: VariableSnapshot) -> VariableComparison:
        return self._comparisons.setdefault(snapshot, VariableComparison(snapshot))

    def files_changed_since(self, snapshot: PathSnapshot) -> list[str]:
        if snapshot not in self._changed_files:
            self._changed_files[snapshot] = snapshot.changed_files()
        return self._changed_files[snapshot]


# The moment at which each section has ended, which all its snapshots share.
_end_by_section: WeakKeyDictionary[CodeSection, _Present] = WeakKeyDictionary()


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
    all_paths
        A snapshot of the files at each path that the experiment is given or names.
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
        self._reach = Reach(fn_and_arguments, self._taker)  # has the snapshots of the variables
        self._later_helpers = later_helpers_of(self._reach, self._taker)
        self._own_caches = OwnCaches(self._reach)
        self._given_paths = self._snapshot_paths(self._reach.given_paths)
        self._environment = process_settings.variables()

        # These three are compared only between the two sides of a check.
        self.all_paths = self._given_paths | self._snapshot_paths(self._reach.named_files())
        self._objects = self._snapshot_objects(fn_and_arguments)
        self._library_settings = process_settings.current()  # such as torch's, by name

    @classmethod
    def take(cls, fn: Any, arguments: Iterable[Any]) -> "Snapshot":
        """Note what an experiment reads now, and enter the snapshot in the caller's section."""
        section = section_of_caller()
        snapshot = cls(fn, arguments, section)
        section.snapshots.add(snapshot)
        return snapshot

    def changes(self) -> list[Change]:
        """List what has changed since `trial`: until now, or until its section has ended."""
        if self.section in sections_in_progress():
            return self._changes_by(_Present())
        return self._changes_at_end

    def note_final_changes(self) -> None:
        """Remember what has changed as the section ends, for a check that comes later."""
        if self.has_passed_a_check:
            return  # the experiment has run as it was written, so later changes were meant
        end_of_section = _end_by_section.setdefault(self.section, _Present())
        self._changes_at_end = self._changes_by(end_of_section)

    def changes_until(self, later: "Snapshot") -> list[Change]:
        """List what this experiment reads, and has changed between this snapshot and a later one.

        The two are the sides of one check. They are compared only if one section, or one script,
        has made both.
        """
        are_in_one_script = self.section.is_in_script and later.section.is_in_script
        if self.section is not later.section and not are_in_one_script:
            return []  # in between, a fixture may have made a patch that is meant for both sides
        return [
            *self._variables_changed_in(later),
            *self._files_changed_in(later),
            *self._library_settings_changed_in(later),
            *self._environment_changed_in(later._environment, new_names_count=True),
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
        for identity, old in self._objects.items():
            self._objects[identity] = VariableSnapshot(old.variable, is_project, QUICK)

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

    def _changes_by(self, present: _Present) -> list[Change]:
        """List the variables, the given files and the environment variables that differ by now."""
        changes = []
        for snapshot in self._reach.variables.values():
            differences = self._own_caches.other_differences(present.comparison_with(snapshot))
            if differences.changed_at is not None:
                changes.append(snapshot.variable.change_at(differences.changed_at))
        for path_snapshot in self._given_paths.values():
            changes += map(Change, present.files_changed_since(path_snapshot))
        # Outside a claim, a new environment variable is mostly innocent.
        is_in_claim = isinstance(self.section, ClaimSection)
        environment = process_settings.variables()
        changes += self._environment_changed_in(environment, new_names_count=is_in_claim)
        for helpers in self._later_helpers:
            changes += helpers.changes()
        return changes

    def _variables_changed_in(self, later: "Snapshot") -> list[Change]:
        """List how the variables and objects that both snapshots have differ between them."""
        later_by_identity = later._reach.variables | later._objects
        changes = []
        for identity, ours in (self._reach.variables | self._objects).items():
            theirs = later_by_identity.get(identity)
            if theirs is not None and theirs is not ours:
                changes += self._changes_in_variable(ours, theirs, later._reach)
        return changes

    def _changes_in_variable(
        self, ours: VariableSnapshot, theirs: VariableSnapshot, their_reach: Reach
    ) -> list[Change]:
        """Compare two sides' snapshots of one variable. An addition counts if this side sees it."""
        variable = ours.variable
        differences = self._own_caches.other_differences(VariableComparison(ours, later=theirs))
        changes = []
        if differences.changed_at is not None:
            changes.append(variable.change_at(differences.changed_at))
        for addition in differences.additions:
            our_uses, their_uses = self._reach.side_uses, their_reach.side_uses
            if is_seen_by_earlier_side(addition, variable.identity.name, our_uses, their_uses):
                changes.append(variable.change_at((addition.key,)))
        return changes

    def _files_changed_in(self, later: "Snapshot") -> list[Change]:
        """List the files that differ between the two snapshots, at the paths that both have."""
        files = []
        for path, ours in self.all_paths.items():
            theirs = later.all_paths.get(path)
            if theirs is not None and theirs is not ours:
                files += ours.files_changed_in(theirs)
        return [Change(file) for file in files]

    def _library_settings_changed_in(self, later: "Snapshot") -> list[Change]:
        """List the libraries' settings that both snapshots have, and that differ between them."""
        before, after = self._library_settings, later._library_settings
        common_names = before.keys() & after.keys()
        return [Change(name) for name in common_names if before[name] != after[name]]

    def _environment_changed_in(
        self, later: dict[str, str], *, new_names_count: bool
    ) -> list[Change]:
        """List the variables that differ in a later environment, and that the experiment may read.

        A variable that only the later environment has is left out unless `new_names_count`.
        """
        changes = []
        for name in process_settings.changes(self._environment, later):
            is_new = name not in self._environment
            if is_new:
                counts = new_names_count and self._reach.mentions_environment_variable(name)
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
