"""What changed between two records."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.history import shifts
from pytest_claims.history.drifts import Drift
from pytest_claims.history.matching import pairs
from pytest_claims.record import Check, ClaimEntry, Environment, Record, Run


class CheckPair(NamedTuple):
    """One check in two records, each against zero."""

    claim: ClaimEntry  # as it is now
    was: Check
    now: Check


@dataclass
class Comparison:
    """All that differs between two records."""

    old: Record
    new: Record
    # Claims, as they were and as they are.
    worse: list[tuple[ClaimEntry, ClaimEntry]] = field(default_factory=list)
    other_verdicts: list[tuple[ClaimEntry, ClaimEntry]] = field(default_factory=list)
    # Decided only under one of two rules, on an effect that did not move.
    by_the_rule: list[tuple[ClaimEntry, ClaimEntry]] = field(default_factory=list)
    kept: list[tuple[ClaimEntry, ClaimEntry]] = field(default_factory=list)  # all that both have
    # A whole claim, or one check of it.
    added: list[tuple[ClaimEntry, Check | None]] = field(default_factory=list)
    removed: list[tuple[ClaimEntry, Check | None]] = field(default_factory=list)
    # The checks that have an estimate in both records, and those of them whose effect moved.
    common: list[CheckPair] = field(default_factory=list)
    moved: list[CheckPair] = field(default_factory=list)
    # Only against a history.
    drifted: list[tuple[ClaimEntry, Check, Drift]] = field(default_factory=list)
    # Claims that the history's last night did not decide, each with the run of its last result.
    older_results: list[tuple[ClaimEntry, Run]] = field(default_factory=list)

    @property
    def broke_off(self) -> bool:
        return not self.new.run.complete

    @property
    def is_alarm(self) -> bool:
        return bool(self.worse or self.moved or self.drifted or self.broke_off)


def machine_changes(old: Environment, new: Environment) -> dict[str, tuple[object, object]]:
    """Versions, CPU, GPU and threads; not the commit, which changes on most nights."""
    both: dict[str, tuple[object, object]] = {
        "Python": (old.python, new.python),
        "platform": (old.platform, new.platform),
        "CPU": (old.cpu, new.cpu),
        "GPU": ("; ".join(old.gpus) or "none", "; ".join(new.gpus) or "none"),
        "threads": (old.threads, new.threads),
    }
    for name in sorted(old.versions.keys() | new.versions.keys()):
        both[name] = (old.versions.get(name, "absent"), new.versions.get(name, "absent"))
    return {name: (was, now) for name, (was, now) in both.items() if was != now}


def _severity(claim: ClaimEntry) -> int:
    if claim.is_as_expected:
        return 0
    return {None: 1, "inconclusive": 2, "error": 4}.get(claim.verdict, 3)


def _differs_by_the_rule(was: ClaimEntry, now: ClaimEntry, moved: set[str]) -> bool:
    """Whether each check whose verdict changed has another rule, and was undecided under one."""
    changed = [(a, b) for a, b in pairs(was, now) if a.verdict != b.verdict]
    return bool(changed) and all(
        (a.rules, a.min_seeds) != (b.rules, b.min_seeds)
        and (a.region, a.sides) == (b.region, b.sides)
        and {a.verdict, b.verdict} in ({"inconclusive", "supported"}, {"inconclusive", "refuted"})
        and b.key not in moved
        for a, b in changed
    )


def compare(old: Record, new: Record) -> Comparison:
    result, before = Comparison(old, new), {claim.key: claim for claim in old.claims}
    for claim in new.claims:
        if earlier := before.pop(claim.key, None):
            result.kept.append((earlier, claim))
            _compare_checks(earlier, claim, result)
        else:
            result.added.append((claim, None))
    result.removed += [(claim, None) for claim in before.values()]
    tests = shifts.count_tests(pair.now for pair in result.common)
    result.moved = [pair for pair in result.common if shifts.has_moved(pair.was, pair.now, tests)]
    moved = {pair.now.key for pair in result.moved}
    for was, now in result.kept:
        if was.status == now.status or (was.is_refuted_as_expected and now.is_refuted_as_expected):
            continue
        if _differs_by_the_rule(was, now, moved):
            result.by_the_rule.append((was, now))
        else:
            # A statement that no longer holds is news even if it came with the mark.
            is_lost = was.is_as_expected and was.verdict == "supported"
            is_worse = is_lost or _severity(now) > _severity(was)
            (result.worse if is_worse else result.other_verdicts).append((was, now))
    return result


def _compare_checks(earlier: ClaimEntry, claim: ClaimEntry, result: Comparison) -> None:
    both = pairs(earlier, claim)
    result.common += [CheckPair(claim, a, b) for a, b in both if None not in (a.mean, b.mean)]
    old_keys, new_keys = {was.key for was, _ in both}, {now.key for _, now in both}
    # A claim that failed may just have stopped before a check.
    if earlier.is_as_expected:
        result.added += [(claim, check) for check in claim.checks if check.key not in new_keys]
    if claim.is_as_expected:
        result.removed += [(claim, check) for check in earlier.checks if check.key not in old_keys]
