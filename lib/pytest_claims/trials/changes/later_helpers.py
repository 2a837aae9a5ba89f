"""Finds changes to the globals that an experiment reads through a helper further down its file.

Say that a file sets `RATE = 1`, calls `trial(train)`, and only then defines the helper that `train`
calls, which reads RATE. The call of `trial` could not follow that helper, and has no snapshot of
RATE. So the module's names are noted at that call, and the helper is followed later.
"""

from collections.abc import Iterator
from types import FunctionType

from pytest_claims.trials.changes.change import Change
from pytest_claims.trials.changes.differences import find_differences
from pytest_claims.trials.changes.reach import Reach
from pytest_claims.trials.changes.takers import SnapshotTaker
from pytest_claims.trials.changes.value_snapshot import QUICK, ValueSnapshot
from pytest_claims.trials.changes.variables import GlobalsFinder, Variable, undefined_names


class LaterHelpers:
    """The helpers that one function names, and that were still undefined at `trial`.

    Any global that was undefined then is taken for a helper, since it may have become a function.
    """

    def __init__(self, function: FunctionType, reach: Reach, taker: SnapshotTaker) -> None:
        """`reach` has all that the call of `trial` could follow, which is not looked at again."""
        self._helper_names = undefined_names(function)
        self._namespace = function.__globals__
        self._namespace_at_trial = dict(function.__globals__)
        self._reach = reach
        self._taker = taker

    def changes(self) -> list[Change]:
        """Name the module's globals that the helpers read, and that were set again since."""
        return [
            Change(variable.label)
            for variable, now in self._variables_behind_helpers()
            if self._was_set_again(variable, now)
        ]

    def _variables_behind_helpers(self) -> Iterator[tuple[Variable, ValueSnapshot]]:
        """Yield the helpers and every global that they lead to, each with its present snapshot.

        Whatever the call of `trial` has already followed is skipped, since that has its own
        snapshots.
        """
        finder = GlobalsFinder(self._taker.is_project, may_import=self._taker.may_import)
        finder.functions |= self._reach.functions  # marks these functions as read
        seen = set(self._reach.variables)
        waiting = [Variable.in_namespace(self._namespace, name) for name in self._helper_names]
        while waiting:
            variable = waiting.pop()
            if variable.identity not in seen:
                seen.add(variable.identity)
                now = ValueSnapshot(variable.get(), self._taker.is_project, QUICK)
                waiting += finder.globals_of_unread_functions(now.functions_and_classes)
                yield variable, now

    def _was_set_again(self, variable: Variable, now: ValueSnapshot) -> bool:
        """Say whether a global has been given another, unequal value since the call of `trial`."""
        is_in_this_module = variable.identity.owner_id == id(self._namespace)
        if not is_in_this_module:
            return False  # its old value is not known
        old_value = self._namespace_at_trial.get(variable.identity.name)
        if old_value is None:
            return False  # it was undefined or None, so this is its first real value
        if old_value is now.value:
            return False  # it still has the same object
        # The name now has another object. That is a change only if the two objects are unequal.
        of_old_value = now.snapshot_with_same_limits(old_value)
        return find_differences(of_old_value, now).has_change


def later_helpers_of(reach: Reach, taker: SnapshotTaker) -> list[LaterHelpers]:
    """Make a `LaterHelpers` for each function in `reach` that names an undefined global."""
    return [
        LaterHelpers(function, reach, taker)
        for function in reach.functions
        if undefined_names(function)
    ]
