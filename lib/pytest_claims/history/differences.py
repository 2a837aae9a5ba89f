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

    Some changes are not found by comparing a field, and have these names:

    - "Record.claims": the claim is new.
    - "ClaimEntry.checks": a check has come or gone, so that `old` or `new` is None.
    - "Check.values": recorded rows differ, in records that have no digest of them.
    - "Cell.mean": a published number was edited.
    """

    since: int
    in_check: list[FieldChange]
    in_claim: list[FieldChange]
    in_run: list[FieldChange]  # in its environment and its settings
    blind_spots: set[BlindSpot]
    has_new_seeds: bool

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
        """Index each night's claims, the nights that gave each a verdict, and each one's trends."""
        self._nights = nights
        self._claims_by_night = [{claim.key: claim for claim in each.claims} for each in nights]
        self._nights_with_verdict: dict[str, list[int]] = defaultdict(list)  # by the claim's key
        for night, record in enumerate(nights):
            for claim in record.claims:
                if claim.verdict:
                    self._nights_with_verdict[claim.key].append(night)
        self._check_trends: dict[str, list[Trend]] = defaultdict(list)  # by the claim's key
        for trend in trends:
            if trend.latest is not None:
                self._check_trends[trend.claim.key].append(trend)
        # Many checks ask the same of their claim and of their run, so those answers are kept.
        self.run_changes = cache(self._find_run_changes)
        self.claim_changes = cache(self._find_claim_changes)
        self._nights_of = cache(_nights_of)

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
        # Any check of a claim may bear on the code outside its checks.
        trends = [trend] if now.check else self._check_trends[now.claim.key]
        pairs = _checks_on_both_nights(trends, since, night)

        in_check: list[FieldChange] = []
        blind_spots: set[BlindSpot] = set()
        for old, new in pairs:
            in_check += _changes_in_check(old, new, self._unknown_fields(since, night))
            blind_spots |= _blind_spots_of(old) | _blind_spots_of(new)
        if not pairs or now.check is None:  # what is read outside a check is not recorded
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

    def _night_to_compare_with(self, trend: Trend, night: int) -> int:
        """Return the night of a check's last result, or that of its claim's if the check is new.

        A size is compared with the last size, and so not with an error in between.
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
        if was is None:
            records = self._nights[since], self._nights[night]
            return [FieldChange("Record.claims", *records, old=None, new=now, item=key)]
        changes = changed_fields(was, now, self._unknown_fields(since, night))
        if not (has_run_to_its_end(was) and has_run_to_its_end(now)):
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
        if _maker_of_digests(old_run.environment) != _maker_of_digests(new_run.environment):
            unknown.add("ExperimentEntry.inputs")
        return unknown

    def _environment(self, night: int) -> Environment:
        return self._nights[night].run.environment


def _nights_of(trend: Trend) -> tuple[list[int], list[int]]:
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
    old: CheckState | None, new: CheckState | None, was: ClaimEntry, now: ClaimEntry
) -> list[FieldChange]:
    """Return a change if a check is in only one of two entries of a claim, and surely so."""
    if new and new.check and old is None and surely_lacks(was, new):
        return [FieldChange("ClaimEntry.checks", was, now, None, new.check, new.check.key)]
    if old and old.check and new is None and surely_lacks(now, old):
        return [FieldChange("ClaimEntry.checks", was, now, old.check, None, old.check.key)]
    return []


def _changes_in_check(was: Check, now: Check, unknown: set[str]) -> list[FieldChange]:
    """Return what differs between two nights' versions of a check, apart from `unknown` fields."""
    if not was.sides or not now.sides:  # a verb was misused, and so asked no question
        return []
    changes = changed_fields(was, now, unknown | _fields_without_meaning(was, now))
    if _has_other_rows_without_digest(was, now):
        changes.append(FieldChange("Check.values", was, now, was.values, now.values))
    return changes


def _fields_without_meaning(was: Check, now: Check) -> set[str]:
    """Return the fields in which two versions of a check can differ although nothing was edited."""
    fields = set()
    if was.mean is None or now.mean is None:
        fields |= _SET_ONCE_DECIDED
        if not was.experiments or not now.experiments:  # the error came before any trial
            fields.add("Check.experiments")
    if was.diverged or now.diverged:  # its sides then ask which runs diverged
        fields |= {"Check.sides", "Check.names", "Check.constants"}
    if now.verb in ("measure", "reproduces"):  # no rule decides these
        fields.add("Check.rules")
    return fields


def _has_other_rows_without_digest(was: Check, now: Check) -> bool:
    """Tell whether only the estimates show that two checks have read different recorded rows."""
    if not was.rows or not now.rows or was.mean is None or now.mean is None:
        return False
    have_digests = bool(was.rows.contents and now.rows.contents)
    has_another_explanation = bool(now.experiments) or was.sides != now.sides
    return not (have_digests or has_another_explanation or math.isclose(was.mean, now.mean))


def _blind_spots_of(check: Check) -> set[BlindSpot]:
    """Return what the record does not show of all that a check has read."""
    blind_spots: set[BlindSpot] = set()
    has_digest_of_rows = check.rows is None or bool(check.rows.contents)
    has_digests_of_experiments = all(experiment.inputs for experiment in check.experiments)
    has_read_something = bool(check.rows or check.experiments)
    is_known = has_read_something and has_digest_of_rows and has_digests_of_experiments
    if check.mean is None or not is_known:
        blind_spots.add("inputs")
    if check.examples:
        blind_spots.add("examples")
    return blind_spots


def _has_new_seeds(was: Check, now: Check) -> bool:
    """Tell whether a check has run trials, and on other seeds than before."""
    if now.rows:  # its `seeds` number the rows, and those of any trials are not kept
        return bool(now.experiments) and was.mean != now.mean
    return not shifts.is_paired(was, now)


def _is_all_code_known(old: Environment, new: Environment) -> bool:
    """Tell whether git's part of the two records would show any edit of the project's code."""
    if not old.commit or not new.commit:
        return False
    have_digests_of_edits = bool(old.uncommitted and new.uncommitted)
    return have_digests_of_edits or not (old.dirty or new.dirty)


def _maker_of_digests(environment: Environment) -> tuple[list[str], str | None]:
    """Return what a digest of code depends on besides the code: Python's release, and ours."""
    major_and_minor = environment.python.split(".")[:2]
    return major_and_minor, environment.versions.get("pytest-claims")
