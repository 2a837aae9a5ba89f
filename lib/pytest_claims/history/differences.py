"""The one comparison of two nights: all that differs for a check, as far as the records show.

The plot, the history's text and `pytest-claims compare` all name their causes from here.
`fields.py` finds the fields that differ in the check, in its claim and in the run. This module
chooses the night to compare with, adds the checks that came or went, and notes any blind spots.

"Only the seeds changed" is what remains if there is no change and no *blind spot*.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from typing import Literal, NamedTuple

from pytest_claims.history import shifts
from pytest_claims.history.fields import FieldChange, changed_fields
from pytest_claims.history.states import CheckState, has_run_to_its_end, surely_lacks
from pytest_claims.history.tables import changed_published_numbers
from pytest_claims.history.trends import Trend
from pytest_claims.record import Check, ClaimEntry, Environment, Record

# What may have changed without a trace in the records:
# - "code": code outside the experiments, such as a function given to `map`, if git does not have it
# - "inputs": what a check read, if it ended in an error or its record is from an older release
# - "examples": the content of a list of examples
BlindSpot = Literal["code", "inputs", "examples"]

# A check that ends in an error has not yet got these fields, or has them only provisionally.
_SET_ONCE_DECIDED = {
    "Check.basis",
    "Check.bounds",
    "Check.choices",
    "Check.condition",
    "Check.folds",
    "Check.least_seeds",
    "Check.rows",
    "Check.rule",
    "Check.test",
    "Check.unit",
    "Check.yes_or_no",
}
# A claim that stops early may lack items of these lists, though its code would make them.
_MADE_AS_IT_RUNS = {"ClaimEntry.tables", "ClaimEntry.curves"}


class Differences(NamedTuple):
    """All that differs for one check between the night `since` and a later night.

    Most changes are named after the field of the record that differs. Four are found in other ways,
    and have these names in `FieldChange.field`:

    - "Record.claims": the claim is new.
    - "ClaimEntry.checks": a check has come or gone, so that `old` or `new` is None.
    - "Check.values": recorded rows differ, in records that have no digest of them.
    - "Cell.mean": a published number was edited.
    """

    since: int
    in_check: list[FieldChange]
    in_claim: list[FieldChange]
    in_run: list[FieldChange]  # in its environment and its settings
    blind_spots: set[BlindSpot]  # what may have changed too, without a trace in the records
    has_new_seeds: bool  # its trials ran on other seeds than on the night `since`

    @property
    def changes(self) -> list[FieldChange]:
        """All the changes, those closest to the check first."""
        return [*self.in_check, *self.in_claim, *self.in_run]


class NightComparer:
    """Compares the nights of one history. A night is known by its index, from 0.

    `differences` gives all that differs for one check. `run_changes` and `claim_changes` give two
    parts of that by themselves: they are `_find_run_changes` and `_find_claim_changes`, cached.
    """

    def __init__(self, nights: list[Record], trends: list[Trend]) -> None:
        """Index the claims and the trends, so that each comparison can look them up quickly."""
        self._nights = nights
        self._claims_by_night = [{claim.key: claim for claim in each.claims} for each in nights]
        self._nights_with_verdict: dict[str, list[int]] = defaultdict(list)  # by the claim's key
        for night, record in enumerate(nights):
            for claim in record.claims:
                if claim.verdict:
                    self._nights_with_verdict[claim.key].append(night)
        self._check_trends: dict[str, list[Trend]] = defaultdict(list)  # by the claim's key
        for trend in trends:
            follows_a_check = trend.latest is not None  # and not a claim's code outside its checks
            if follows_a_check:
                self._check_trends[trend.claim.key].append(trend)
        # Many checks ask the same of their claim and of their run, so those answers are kept.
        self.run_changes = cache(self._find_run_changes)
        self.claim_changes = cache(self._find_claim_changes)
        self._nights_of = cache(_nights_reached_and_estimated)

    def claim_on(self, night: int, key: str) -> ClaimEntry | None:
        """Return the claim with this record key as it was on a night, or None if it was absent."""
        return self._claims_by_night[night].get(key)

    def last_verdict_before(self, night: int, key: str) -> int:
        """Return the last earlier night that gave a claim a verdict, or else the night before."""
        earlier = _last_before(night, self._nights_with_verdict[key])
        return night - 1 if earlier is None else earlier

    def differences(self, trend: Trend, night: int) -> Differences:
        """Compare a check on one of its nights, other than night 0, with its last result."""
        now = trend.states[night]
        since = self._night_to_compare_with(trend, night)
        pairs = _checks_on_both_nights(self._trends_that_bear_on(trend, night), since, night)

        in_check: list[FieldChange] = []
        blind_spots: set[BlindSpot] = set()
        for old, new in pairs:
            in_check += _changes_in_check(old, new, self._unknown_fields(since, night))
            blind_spots |= _blind_spots_of(old) | _blind_spots_of(new)
        # The records show what was read only for a check, and only if both nights reached it.
        if not pairs or now.check is None:
            blind_spots.add("inputs")
        if not _is_all_code_known(self._environment(since), self._environment(night)):
            blind_spots.add("code")
        return Differences(
            since,
            in_check=in_check,
            in_claim=self.claim_changes(now.claim.key, since, night),
            in_run=self.run_changes(since, night),
            blind_spots=blind_spots,
            has_new_seeds=any(_has_new_seeds(old, new) for old, new in pairs),
        )

    def edits_since_error(self, trend: Trend, night: int) -> list[FieldChange]:
        """Return the edits of a check that has a size on this night, and had none at its last try.

        `differences` passes over such an error, and so misses an edit that restores the old code.
        """
        all_nights, _ = self._nights_of(trend)
        last_try = _last_before(night, all_nights)
        if last_try is None or last_try == self._night_to_compare_with(trend, night):
            return []
        ((was, now),) = _checks_on_both_nights([trend], last_try, night)
        return _changes_in_check(was, now, self._unknown_fields(last_try, night))

    def _trends_that_bear_on(self, trend: Trend, night: int) -> list[Trend]:
        """Return the trends of the checks whose changes may explain a trend's state on a night.

        For a check, that is its own trend. For a claim's code outside its checks, it is the trends
        of all that claim's checks, since the code may use the result of any of them.
        """
        state = trend.states[night]
        return [trend] if state.check else self._check_trends[state.claim.key]

    def _night_to_compare_with(self, trend: Trend, night: int) -> int:
        """Return the earlier night with which a check's state on `night` is compared.

        That is the first of these that exists:

        1. If the check has a size, the last night with a size. An error in between is passed over.
        2. The last night that reached the check.
        3. For a new check, the last night that gave its claim a verdict, or else the night before.
        """
        state = trend.states[night]
        all_nights, nights_with_estimate = self._nights_of(trend)
        since = _last_before(night, nights_with_estimate) if state.has_estimate else None
        if since is None:
            since = _last_before(night, all_nights)
        if since is None:
            since = self.last_verdict_before(night, state.claim.key)
        return since

    def _find_run_changes(self, since: int, night: int) -> list[FieldChange]:
        """Return what differs between two nights in the environment and the run's settings."""
        unknown = self._unknown_fields(since, night)
        return changed_fields(self._nights[since].run, self._nights[night].run, unknown)

    def _find_claim_changes(self, key: str, since: int, night: int) -> list[FieldChange]:
        """Return what differs in a claim between two nights, apart from the fields of checks."""
        was = self.claim_on(since, key)
        now = self._claims_by_night[night][key]
        if was is None:  # the claim is new
            old_record, new_record = self._nights[since], self._nights[night]
            return [
                FieldChange("Record.claims", old_record, new_record, old=None, new=now, item=key)
            ]
        changes = changed_fields(was, now, self._unknown_fields(since, night))
        if not (has_run_to_its_end(was) and has_run_to_its_end(now)):
            # A table or a curve may be missing only because the claim stopped before making it.
            changes = [change for change in changes if change.field not in _MADE_AS_IT_RUNS]
        changes += changed_published_numbers(was, now)
        for trend in self._check_trends[key]:
            changes += _added_or_removed(trend.states.get(since), trend.states.get(night), was, now)
        return changes

    def _unknown_fields(self, since: int, night: int) -> set[str]:
        """Return the fields that can't be compared between two nights.

        Those are the fields that either record lacks. Digests of code can't be compared either if
        they were made by another Python or by another release of this package.
        """
        old_run, new_run = self._nights[since].run, self._nights[night].run
        unknown = {*old_run.absent_fields, *new_run.absent_fields}
        old_versions = _versions_that_digests_depend_on(old_run.environment)
        new_versions = _versions_that_digests_depend_on(new_run.environment)
        if old_versions != new_versions:
            unknown.add("ExperimentEntry.inputs")
        return unknown

    def _environment(self, night: int) -> Environment:
        return self._nights[night].run.environment


def _nights_reached_and_estimated(trend: Trend) -> tuple[list[int], list[int]]:
    """Return the nights that reached a trend's check, and those on which it had an estimate."""
    return list(trend.states), list(trend.estimates)


def _last_before(night: int, sorted_nights: list[int]) -> int | None:
    """Return the last of the sorted nights that comes before this one, or None."""
    earlier_count = bisect_left(sorted_nights, night)
    return sorted_nights[earlier_count - 1] if earlier_count else None


def _checks_on_both_nights(
    trends: list[Trend], since: int, night: int
) -> list[tuple[Check, Check]]:
    """Return the old and the new check of each trend that both nights have reached."""
    pairs = []
    for trend in trends:
        was, now = trend.states.get(since), trend.states.get(night)
        if was and now and was.check and now.check:
            pairs.append((was.check, now.check))
    return pairs


def _added_or_removed(
    old_state: CheckState | None,
    new_state: CheckState | None,
    old_claim: ClaimEntry,
    new_claim: ClaimEntry,
) -> list[FieldChange]:
    """Return one change if the author has added or removed a check, and otherwise none.

    A state is None if that night did not reach the check. That counts only if the check was surely
    not in the claim's code, since the claim may also have stopped early.
    """
    field = "ClaimEntry.checks"
    if new_state and new_state.check and old_state is None and surely_lacks(old_claim, new_state):
        added = new_state.check
        return [FieldChange(field, old_claim, new_claim, old=None, new=added, item=added.key)]
    if old_state and old_state.check and new_state is None and surely_lacks(new_claim, old_state):
        removed = old_state.check
        return [FieldChange(field, old_claim, new_claim, old=removed, new=None, item=removed.key)]
    return []


def _changes_in_check(was: Check, now: Check, unknown: set[str]) -> list[FieldChange]:
    """Return what differs between two nights' versions of a check, apart from `unknown` fields."""
    if not was.sides or not now.sides:  # a verb was misused, and so asked no question
        return []
    changes = changed_fields(was, now, unknown | _fields_that_differ_without_an_edit(was, now))
    if _do_only_estimates_show_other_rows(was, now):
        changes.append(FieldChange("Check.values", was, now, was.values, now.values))
    return changes


def _fields_that_differ_without_an_edit(was: Check, now: Check) -> set[str]:
    """Return the fields in which two versions of a check can differ although nothing was edited."""
    fields = set()
    lacks_an_estimate = was.mean is None or now.mean is None  # as after an error
    if lacks_an_estimate:
        fields |= _SET_ONCE_DECIDED
        if not was.experiments or not now.experiments:  # the error came before any trial
            fields.add("Check.experiments")
    if was.diverged or now.diverged:  # the check then measures how many runs diverged
        fields |= {"Check.sides", "Check.names", "Check.constants"}
    if now.verb in ("measure", "reproduces"):  # the edition of the rules can't affect these
        fields.add("Check.rules")
    return fields


def _do_only_estimates_show_other_rows(was: Check, now: Check) -> bool:
    """Tell whether a check's recorded rows have changed, in records that have no digest of them.

    Older records lack that digest. Another estimate then shows that the rows differ, unless the
    check also runs trials or has other sides, either of which could explain it too.
    """
    if not was.rows or not now.rows or was.mean is None or now.mean is None:
        return False
    have_digests = bool(was.rows.contents and now.rows.contents)
    has_another_explanation = bool(now.experiments) or was.sides != now.sides
    if have_digests or has_another_explanation:
        return False
    return not math.isclose(was.mean, now.mean)


def _blind_spots_of(check: Check) -> set[BlindSpot]:
    """Return the ways in which what a check reads could change without its record showing it.

    "inputs" is one, unless the check has an estimate and a digest of each thing that it read.
    "examples" is one if it draws from a list of examples, whose content is not recorded.
    """
    blind_spots: set[BlindSpot] = set()
    has_digest_of_rows = check.rows is None or bool(check.rows.contents)
    has_digests_of_experiments = all(experiment.inputs for experiment in check.experiments)
    has_read_something = bool(check.rows or check.experiments)
    has_all_digests = has_read_something and has_digest_of_rows and has_digests_of_experiments
    if check.mean is None or not has_all_digests:
        blind_spots.add("inputs")
    if check.examples:
        blind_spots.add("examples")
    return blind_spots


def _has_new_seeds(was: Check, now: Check) -> bool:
    """Tell whether a check has run trials, and on other seeds than before."""
    if now.rows:
        # With recorded rows, the field `seeds` only numbers those rows. If the check runs trials as
        # well, their seeds are not recorded, so another estimate is the only sign of other seeds.
        runs_trials = bool(now.experiments)
        return runs_trials and was.mean != now.mean
    has_same_seeds = shifts.is_paired(was, now)
    return not has_same_seeds


def _is_all_code_known(old: Environment, new: Environment) -> bool:
    """Tell whether any edit of the project's code between two nights would show in their records.

    Both records must name a git commit. If either night had uncommitted edits (`dirty`), both must
    also have a digest of those (`uncommitted`).
    """
    if not old.commit or not new.commit:
        return False
    have_digests_of_edits = bool(old.uncommitted and new.uncommitted)
    return have_digests_of_edits or not (old.dirty or new.dirty)


def _versions_that_digests_depend_on(environment: Environment) -> tuple[list[str], str | None]:
    """Return what a digest of code depends on besides the code: Python's release, and ours."""
    major_and_minor = environment.python.split(".")[:2]
    return major_and_minor, environment.versions.get("pytest-claims")
