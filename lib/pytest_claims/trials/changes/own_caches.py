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
    """The variables and attributes that one experiment's code fills by itself.

    There are two kinds, and both are known by their names:

    - An *assigned* cache gets a new value: `if DATA is None: DATA = load()`.
    - A cache that is *filled in place* keeps its list or set: `if not WORDS: WORDS.extend(...)`.
    """

    def __init__(self, reach: Reach) -> None:
        """Find the caches of the functions in `reach`.

        This must run during the call of `trial`, because it looks on the stack for the author's
        code that makes that call.
        """
        self._reach = reach
        self._code_calling_trial = code_of_callers()
        self._assigned_caches = self._find_assigned_caches()

    def differences_apart_from_filling(self, comparison: VariableComparison) -> Differences:
        """Return how a variable differs, without counting the filling of an empty cache."""
        differences = comparison.differences(ignored_caches=self._assigned_caches)
        if not differences.has_change:
            return differences
        # Finding the caches that are filled in place means parsing source, which is slow. So it is
        # done only if there is a change that they might explain.
        all_caches = self._assigned_caches | self._find_caches_filled_in_place()
        return comparison.differences(ignored_caches=all_caches)

    def _find_assigned_caches(self) -> frozenset[str]:
        """Name what a function both reads and assigns, as in `if DATA is None: DATA = load()`."""
        names: set[str] = set()
        for function in self._reach.functions:
            names |= names_used(function.__code__).possible_caches
        return frozenset(names)

    def _find_caches_filled_in_place(self) -> frozenset[str]:
        """Name the containers that the experiment fills in place on their first use.

        A name such as WORDS is left out if the author's code around the call of `trial` itself has
        a line like `WORDS.append(...)`, since new items may then be the author's change.
        """
        filled_by_author: set[str] = set()
        for code in self._code_calling_trial:
            filled_by_author |= holders_filled_directly(code)
        filled_by_experiment = self._reach.containers_filled_on_first_use()
        return frozenset(filled_by_experiment - filled_by_author)
