"""Tells the filling of an experiment's own caches from a change by its author.

Code such as `if DATA is None: DATA = load()` fills a global when it first runs. The author may run
it between `trial` and the check, and the experiment is then still the same.
"""

from pytest_claims.trials.changes.container_uses import holders_filled_directly
from pytest_claims.trials.changes.differences import Differences
from pytest_claims.trials.changes.reach import Reach
from pytest_claims.trials.changes.sections import code_of_callers
from pytest_claims.trials.changes.variables import VariableComparison
from pytest_claims.trials.fingerprints.names import names_used


class OwnCaches:
    """The variables and attributes that one experiment's code fills by itself."""

    def __init__(self, reach: Reach) -> None:
        """`reach` has the experiment's functions. Make this during the call of `trial`."""
        self._reach = reach
        self._code_calling_trial = code_of_callers()
        self._assigned_caches = self._find_assigned_caches()

    def other_differences(self, comparison: VariableComparison) -> Differences:
        """Return how a variable differs, apart from the filling of these caches."""
        differences = comparison.differences(self._assigned_caches)
        if differences.changed_at is None:
            return differences
        # The second kind of cache is slow to find, so it is looked for only now.
        return comparison.differences(self._assigned_caches | self._find_extended_caches())

    def _find_assigned_caches(self) -> frozenset[str]:
        """Name what a function both reads and assigns, as in `if DATA is None: DATA = load()`."""
        names: set[str] = set()
        for function in self._reach.functions:
            names |= names_used(function.__code__).possible_caches
        return frozenset(names)

    def _find_extended_caches(self) -> frozenset[str]:
        """Name what a function fills on first use, as in `if not WORDS: WORDS.extend(...)`.

        WORDS is left out if the code that calls `trial` adds to it too, since that is the author's.
        """
        filled_by_author: set[str] = set()
        for code in self._code_calling_trial:
            filled_by_author |= holders_filled_directly(code)
        return frozenset(self._reach.side_uses.uses.lazily_filled_holders - filled_by_author)
