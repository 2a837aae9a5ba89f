"""Listing what a new record shows against an earlier one or a history, for `compare`.

The new record is followed as one more night, by the same code that draws the history's page. So the
command and the page always agree. `reports/changes.py` puts the result into words.

Each claim and each check is compared with its last result. In a history, that may be older than the
last night. Otherwise one skipped night would hide a change.

A claim's *status* is the word that views show for it: its verdict, or a word such as "finding" or
"skipped". A claim `is_as_expected` if it has passed with a verdict, or is refuted as its
`expect_refuted` mark says.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.history.differences import Differences, NightComparer
from pytest_claims.history.drifts import Drift
from pytest_claims.history.edited_sizes import may_have_moved, night_returned_to
from pytest_claims.history.fields import FieldChange
from pytest_claims.history.states import CheckState
from pytest_claims.history.trends import Trend, follow_checks
from pytest_claims.record import Check, ClaimEntry, Record

# A higher number is a worse result of a check that is red, or of a claim that is not as expected.
_SEVERITY_BY_VERDICT = {None: 1, "inconclusive": 2, "error": 4}
_SEVERITY_OF_OTHER_VERDICTS = 3  # refuted, or failed in spite of its verdict


class ClaimPair(NamedTuple):
    """One claim, at its last result and in the new record."""

    was: ClaimEntry
    now: ClaimEntry
    changes: list[FieldChange]  # in the claim itself, with the checks that it has gained or lost


class CheckPair(NamedTuple):
    """One check, at its last result and in the new record.

    Both are rewritten by `with_constants_in_region`: for `greater(accuracy, 0.8)`, the values are
    those of `accuracy` itself. So they can be compared even if the author has edited the 0.8.
    """

    claim: ClaimEntry  # in the new record
    was: Check
    now: Check
    differences: Differences
    has_moved: bool  # its size has shifted significantly
    may_have_moved: bool  # it has not, but it was edited and its two ranges are apart
    night_returned_to: int | None  # if a change was undone, the night whose size it has got back
    edits_since_error: list[FieldChange]  # if its last try ended in an error
    has_got_worse: bool  # its result is more severe, as by going from inconclusive to refuted


class DriftedCheck(NamedTuple):
    """A drift that the new record is the first to show."""

    trend: Trend
    drift: Drift


@dataclass
class RecordComparison:
    """All that differs between the earlier records and a new one."""

    nights: list[Record]  # the earlier records, and then the new one
    comparer: NightComparer

    # Claims that only one side has. A run that is not full may lack claims that exist.
    added: list[ClaimEntry] = field(default_factory=list)
    removed: list[ClaimEntry] = field(default_factory=list)
    # Claims and checks that the new record has in common with an earlier one.
    common_claims: list[ClaimPair] = field(default_factory=list)
    common_checks: list[CheckPair] = field(default_factory=list)
    drifted: list[DriftedCheck] = field(default_factory=list)

    # Each common claim whose status has changed is in one of these three lists.
    worse: list[ClaimPair] = field(default_factory=list)
    # A change of rule explains the new verdicts of these claims, and no change of size does.
    changed_by_rule: list[ClaimPair] = field(default_factory=list)
    other_verdicts: list[ClaimPair] = field(default_factory=list)

    @property
    def new_night(self) -> int:
        """The index of the new record among `nights`."""
        return len(self.nights) - 1

    @property
    def old(self) -> Record:
        """The last of the earlier records."""
        return self.nights[-2]

    @property
    def new(self) -> Record:
        """The new record."""
        return self.nights[-1]

    @property
    def moved(self) -> list[CheckPair]:
        """The checks whose size has shifted, other than back to an earlier size."""
        return [pair for pair in self._not_returned if pair.has_moved]

    @property
    def possibly_moved(self) -> list[CheckPair]:
        """The edited checks whose size looks different, though the test found no shift."""
        return [pair for pair in self._not_returned if pair.may_have_moved]

    @property
    def _not_returned(self) -> list[CheckPair]:
        """The common checks, without those that have returned to an earlier size."""
        return [pair for pair in self.common_checks if pair.night_returned_to is None]

    @property
    def worse_checks(self) -> list[CheckPair]:
        """The checks that got worse though their claim did not, as when it was red already.

        A check is not listed if a change of the statistical rule explains its new verdict.
        """
        keys_of_worse_claims = {pair.now.key for pair in self.worse}
        return [
            pair
            for pair in self.common_checks
            if pair.has_got_worse
            and pair.claim.key not in keys_of_worse_claims
            and not _is_explained_by_change_of_rule(pair)
        ]

    @property
    def broke_off(self) -> bool:
        """Whether the new run ended before it had finished."""
        return not self.new.run.complete

    @property
    def is_alarm(self) -> bool:
        """Whether something needs a look, so that `pytest-claims compare` exits with 1."""
        has_worse_verdict = bool(self.worse or self.worse_checks)
        return has_worse_verdict or bool(self.moved or self.drifted) or self.broke_off


def compare(old: Record, new: Record) -> RecordComparison:
    """Return all that changed from the old record to the new one."""
    return compare_with_history([old], new)


def compare_with_history(earlier: list[Record], new: Record) -> RecordComparison:
    """Return all that a new record shows against one or more earlier nights, the oldest first."""
    nights = [*earlier, new]
    trends = follow_checks(nights)
    comparison = RecordComparison(nights, NightComparer(nights, trends))
    _enter_claims(comparison)
    for trend in trends:
        if comparison.new_night in trend.states:
            _enter_check(trend, comparison)
    _classify_changed_claims(comparison)
    return comparison


def _enter_claims(comparison: RecordComparison) -> None:
    """Fill in the comparison's lists of common, added and removed claims."""
    comparer = comparison.comparer
    night = comparison.new_night
    for now in comparison.new.claims:
        # A claim is compared with its last verdict. But one that has no verdict now is compared
        # with the night before, so that a skip is news on its first night only.
        since = comparer.last_verdict_before(night, now.key) if now.verdict else night - 1
        was = comparer.claim_on(since, now.key)
        if was is None:
            comparison.added.append(now)
        else:
            changes = comparer.claim_changes(now.key, since, night)
            comparison.common_claims.append(ClaimPair(was, now, changes))
    for claim in comparison.old.claims:
        if comparer.claim_on(night, claim.key) is None:
            comparison.removed.append(claim)


def _enter_check(trend: Trend, comparison: RecordComparison) -> None:
    """Add a check of the new record to `common_checks`, and any new drift of it to `drifted`.

    Nothing is added for a check without an earlier result, or for a claim's code outside its
    checks.
    """
    night = comparison.new_night
    differences = comparison.comparer.differences(trend, night)
    was = trend.states.get(differences.since)
    now = trend.states[night]
    if was is None or was.check is None or now.check is None:
        return
    has_moved = any(shift.night == night for shift in trend.shifts)
    pair = CheckPair(
        claim=now.claim,
        was=was.check,
        now=now.check,
        differences=differences,
        has_moved=has_moved,
        may_have_moved=may_have_moved(trend, night, comparison.comparer),
        night_returned_to=night_returned_to(trend, night, comparison.comparer),
        edits_since_error=comparison.comparer.edits_since_error(trend, night),
        has_got_worse=_has_latest_state_got_worse(trend),
    )
    comparison.common_checks.append(pair)
    if comparison.new.is_full:  # a history's trends count only runs that covered all claims
        new_drifts = [drift for drift in trend.drifts if drift.flagged == night]
        comparison.drifted += [DriftedCheck(trend, drift) for drift in new_drifts]


def _has_latest_state_got_worse(trend: Trend) -> bool:
    """Tell whether a check's result is more severe on its latest night than on its previous one."""
    *_, was, now = trend.states.values()
    return _severity_of_check(now) > _severity_of_check(was)


def _classify_changed_claims(comparison: RecordComparison) -> None:
    """Enter each claim whose status has changed as changed by the rule, as worse, or as other."""
    for claim_pair in comparison.common_claims:
        if not _has_new_status(claim_pair.was, claim_pair.now):
            continue
        check_pairs = [pair for pair in comparison.common_checks if pair.claim is claim_pair.now]
        with_new_verdict = [pair for pair in check_pairs if pair.was.verdict != pair.now.verdict]
        rule_explains_all = all(map(_is_explained_by_change_of_rule, with_new_verdict))
        if with_new_verdict and rule_explains_all:
            comparison.changed_by_rule.append(claim_pair)
        elif _has_claim_got_worse(claim_pair.was, claim_pair.now):
            comparison.worse.append(claim_pair)
        else:
            comparison.other_verdicts.append(claim_pair)


def _has_new_status(was: ClaimEntry, now: ClaimEntry) -> bool:
    """Return whether a claim's status has changed, unless it is refuted as expected both times."""
    if was.is_refuted_as_expected and now.is_refuted_as_expected:
        # The mark `claim_beyond` turns the status "finding" into "ruled out", which is no news.
        return False
    return was.status != now.status


def _is_explained_by_change_of_rule(pair: CheckPair) -> bool:
    """Return whether a change of rule can account for a check's new verdict.

    The check must ask the same in both records, keep its size, and be inconclusive in just one.
    Another rule may need more or less evidence, but does not turn support into a refutation.
    """
    # The field `rules` is the edition of this package's statistical rules.
    has_other_rule = pair.was.rules != pair.now.rules or pair.was.min_seeds != pair.now.min_seeds
    asks_the_same = pair.was.region == pair.now.region and pair.was.sides == pair.now.sides
    verdicts = {pair.was.verdict, pair.now.verdict}
    is_inconclusive_in_just_one = verdicts in (
        {"inconclusive", "supported"},
        {"inconclusive", "refuted"},
    )
    return has_other_rule and asks_the_same and is_inconclusive_in_just_one and not pair.has_moved


def _has_claim_got_worse(was: ClaimEntry, now: ClaimEntry) -> bool:
    """Return whether a claim, whose status is known to have changed, has got worse.

    Any change from a supported claim is for the worse. Other changes are ranked by their severity.
    """
    # Losing support is news even if the claim has been marked `expect_refuted` at the same time.
    was_supported = was.is_as_expected and was.verdict == "supported"
    return was_supported or _severity_of_claim(now) > _severity_of_claim(was)


def _severity_of_claim(claim: ClaimEntry) -> int:
    """Rank a claim's result, from 0 for what its author expects to 4 for an error."""
    return 0 if claim.is_as_expected else _severity_of_verdict(claim.verdict)


def _severity_of_check(state: CheckState) -> int:
    """Rank a check's result, from 0 if it is not red to 4 for an error.

    A check whose runs diverged ranks 1, like a claim that got no verdict.
    """
    assert state.check is not None
    if state.check.diverged:
        return _severity_of_verdict(None)
    return _severity_of_verdict(state.check.verdict) if state.is_red else 0


def _severity_of_verdict(verdict: str | None) -> int:
    """Rank an unwelcome verdict, from 1 for none at all to 4 for an error."""
    return _SEVERITY_BY_VERDICT.get(verdict, _SEVERITY_OF_OTHER_VERDICTS)
