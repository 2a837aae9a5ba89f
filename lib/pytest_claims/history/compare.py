"""Listing all that changed between two records, for `pytest-claims compare`.

Claims are matched by their record keys, and their checks by `matching.py`. `shifts.py` decides
whether a check's size has moved. `reports/changes.py` puts the result into words.

A claim's *status* is the word that views show for it: its verdict, or a word such as "finding" or
"skipped". A claim `is_as_expected` if it has passed with a verdict, or is refuted as its
`expect_refuted` mark says.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.history import shifts
from pytest_claims.history.drifts import Drift
from pytest_claims.history.matching import matched_checks
from pytest_claims.record import Check, ClaimEntry, Environment, Record, RunEntry


class ClaimPair(NamedTuple):
    """One claim, as it was in the old record and as it is in the new one."""

    was: ClaimEntry
    now: ClaimEntry


class CheckPair(NamedTuple):
    """One check, as it was in the old record and as it is in the new one.

    Both have been through `matching.with_constants_in_region`. So their values can be compared even
    if the author has edited a plain number on a side.
    """

    claim: ClaimEntry  # in the new record
    was: Check
    now: Check


class ClaimOrCheck(NamedTuple):
    """A whole claim, or one check of a claim."""

    claim: ClaimEntry
    check: Check | None = None  # None for the whole claim


class DriftedCheck(NamedTuple):
    """A check whose drift the new record is the first to show."""

    claim: ClaimEntry
    check: Check
    drift: Drift


class OlderResult(NamedTuple):
    """A claim that had no verdict on a history's last night, and the last run that gave it one."""

    claim: ClaimEntry
    run: RunEntry


class EnvironmentChange(NamedTuple):
    """The old and the new value of something such as the CPU or a package's version."""

    was: object
    now: object


@dataclass
class RecordComparison:
    """All that differs between an old record and a new one."""

    old: Record
    new: Record

    # The claims that both records have.
    common_claims: list[ClaimPair] = field(default_factory=list)
    # Each of those whose status has changed is also in one of these three lists.
    worse: list[ClaimPair] = field(default_factory=list)
    # A change of rule explains the new verdicts of these claims, and no change of size does.
    changed_by_rule: list[ClaimPair] = field(default_factory=list)
    other_verdicts: list[ClaimPair] = field(default_factory=list)

    # What only one of the records has.
    added: list[ClaimOrCheck] = field(default_factory=list)
    removed: list[ClaimOrCheck] = field(default_factory=list)

    # The checks that have an estimate in both records, and those of them whose size has moved.
    common_checks: list[CheckPair] = field(default_factory=list)
    moved: list[CheckPair] = field(default_factory=list)

    # Only `trends.compare_with_history` fills these two.
    drifted: list[DriftedCheck] = field(default_factory=list)
    older_results: list[OlderResult] = field(default_factory=list)

    @property
    def broke_off(self) -> bool:
        """Whether the new run ended before it had finished."""
        return not self.new.run.complete

    @property
    def is_alarm(self) -> bool:
        """Whether something needs a look, so that `pytest-claims compare` exits with 1."""
        return bool(self.worse or self.moved or self.drifted or self.broke_off)


def compare(old: Record, new: Record) -> RecordComparison:
    """Return all that changed from the old record to the new one."""
    comparison = RecordComparison(old, new)
    _match_claims(comparison)
    comparison.moved = _moved_checks(comparison.common_checks)
    _classify_changed_claims(comparison)
    return comparison


def machine_changes(old: Environment, new: Environment) -> dict[str, EnvironmentChange]:
    """Return what differs in Python, the hardware and the packages' versions, each by its name.

    The commit is left out, since it changes on most nights.
    """
    values = {
        "Python": EnvironmentChange(old.python, new.python),
        "platform": EnvironmentChange(old.platform, new.platform),
        "CPU": EnvironmentChange(old.cpu, new.cpu),
        "GPU": EnvironmentChange("; ".join(old.gpus) or "none", "; ".join(new.gpus) or "none"),
        "threads": EnvironmentChange(old.threads, new.threads),
    }
    for package in sorted(old.versions.keys() | new.versions.keys()):
        values[package] = EnvironmentChange(
            was=old.versions.get(package, "absent"), now=new.versions.get(package, "absent")
        )
    return {name: change for name, change in values.items() if change.was != change.now}


def _match_claims(comparison: RecordComparison) -> None:
    """Enter each claim and check of both records in the comparison, as common, added or removed."""
    unmatched_old_claims = {claim.key: claim for claim in comparison.old.claims}
    for now in comparison.new.claims:
        was = unmatched_old_claims.pop(now.key, None)
        if was is None:
            comparison.added.append(ClaimOrCheck(now))
        else:
            comparison.common_claims.append(ClaimPair(was, now))
            _match_checks_of_claim(was, now, comparison)
    comparison.removed += [ClaimOrCheck(claim) for claim in unmatched_old_claims.values()]


def _match_checks_of_claim(was: ClaimEntry, now: ClaimEntry, comparison: RecordComparison) -> None:
    """Enter the checks of one claim in the comparison, as common, added or removed.

    A check that both records have is entered only if both have an estimate to compare. Every check,
    even a removed one, is listed under the claim's new entry.
    """
    matched_old_keys = set()
    matched_new_keys = set()
    for old_check, new_check in matched_checks(was, now):
        matched_old_keys.add(old_check.key)
        matched_new_keys.add(new_check.key)
        if old_check.mean is not None and new_check.mean is not None:
            comparison.common_checks.append(CheckPair(now, old_check, new_check))

    # A claim that failed may have stopped before it reached a check. So a check counts as added or
    # removed only if the claim ended as expected in the record that lacks the check.
    if was.is_as_expected:
        for check in _checks_other_than(matched_new_keys, now):
            comparison.added.append(ClaimOrCheck(now, check))
    if now.is_as_expected:
        for check in _checks_other_than(matched_old_keys, was):
            comparison.removed.append(ClaimOrCheck(now, check))


def _checks_other_than(keys: set[str], claim: ClaimEntry) -> list[Check]:
    """Return the claim's checks that have none of these record keys."""
    return [check for check in claim.checks if check.key not in keys]


def _moved_checks(pairs: list[CheckPair]) -> list[CheckPair]:
    """Return the checks whose size has moved from the old record to the new one.

    The chance of a false alarm is divided among the checks, so each test is told their number.
    """
    test_count = shifts.count_tests(pair.now for pair in pairs)
    return [pair for pair in pairs if shifts.has_moved(pair.was, pair.now, test_count)]


def _classify_changed_claims(comparison: RecordComparison) -> None:
    """Enter each claim whose status has changed as changed by the rule, as worse, or as other."""
    moved_keys = {pair.now.key for pair in comparison.moved}
    for claim in comparison.common_claims:
        was, now = claim
        if not _has_new_status(was, now):
            continue
        if _is_changed_by_rule(was, now, moved_keys):
            comparison.changed_by_rule.append(claim)
        elif _has_got_worse(was, now):
            comparison.worse.append(claim)
        else:
            comparison.other_verdicts.append(claim)


def _has_new_status(was: ClaimEntry, now: ClaimEntry) -> bool:
    """Return whether a claim's status has changed, unless it is refuted as expected both times."""
    if was.is_refuted_as_expected and now.is_refuted_as_expected:
        return False  # a `claim_beyond` mark may have changed its status, but not its verdict
    return was.status != now.status


def _is_changed_by_rule(was: ClaimEntry, now: ClaimEntry, moved_keys: set[str]) -> bool:
    """Return whether a change of rule explains every check of the claim that has a new verdict.

    `moved_keys` are the record keys of the checks whose size has moved, which no rule explains.
    """
    changed = [(old, new) for old, new in matched_checks(was, now) if old.verdict != new.verdict]
    if not changed:
        return False
    return all(_rule_explains(old, new) and new.key not in moved_keys for old, new in changed)


def _rule_explains(old: Check, new: Check) -> bool:
    """Return whether a change of rule can account for a check's new verdict.

    The check must ask the same in both records, and be inconclusive in just one. Another rule may
    need more or less evidence, but does not explain a turn from supported to refuted.
    """
    # The field `rules` numbers the edition of the plugin's rules that decided the check.
    has_other_rule = old.rules != new.rules or old.min_seeds != new.min_seeds
    asks_the_same = old.region == new.region and old.sides == new.sides
    verdicts = {old.verdict, new.verdict}
    is_decided_once = verdicts in ({"inconclusive", "supported"}, {"inconclusive", "refuted"})
    return has_other_rule and asks_the_same and is_decided_once


def _has_got_worse(was: ClaimEntry, now: ClaimEntry) -> bool:
    """Return whether a claim, whose status is known to have changed, has got worse.

    Any change from a supported claim is for the worse. Other changes are ranked by `_severity`.
    """
    # Losing support is news even if the claim has been marked `expect_refuted` at the same time.
    was_supported = was.is_as_expected and was.verdict == "supported"
    return was_supported or _severity(now) > _severity(was)


def _severity(claim: ClaimEntry) -> int:
    """Rank a claim's result, from 0 for what its author expects to 4 for an error."""
    if claim.is_as_expected:
        return 0
    if claim.verdict is None:  # skipped or not run
        return 1
    if claim.verdict == "inconclusive":
        return 2
    if claim.verdict == "error":
        return 4
    return 3  # refuted, or failed in spite of its verdict
