"""What changed between two records."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_claims.history import shifts
from pytest_claims.history.drifts import Drift
from pytest_claims.record import Check, ClaimEntry, Environment, Record


class CheckPair(NamedTuple):
    """One check in two records."""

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

    @property
    def broke_off(self) -> bool:
        return not self.new.run.complete

    @property
    def is_alarm(self) -> bool:
        return bool(self.worse or self.moved or self.drifted or self.broke_off)


def checks_by_key(record: Record) -> dict[str, Check]:
    return {check.key: check for claim in record.claims for check in claim.checks}


def moved_checks(old: Record, new: Record) -> list[str]:
    """The keys of the checks whose effect moved. They share one allowance of false alarms."""
    before, after = checks_by_key(old), checks_by_key(new)
    common = [key for key in after if key in before]
    tests = max(sum(after[key].verb != "reproduces" for key in common), 1)
    alpha = shifts.FALSE_ALARMS / tests
    return [key for key in common if shifts.has_moved(before[key], after[key], alpha)]


def machine_changes(old: Environment, new: Environment) -> dict[str, tuple[object, object]]:
    """Versions, CPU, GPU and threads; not the commit, which changes on most nights."""
    pairs: dict[str, tuple[object, object]] = {
        "Python": (old.python, new.python),
        "platform": (old.platform, new.platform),
        "CPU": (old.cpu, new.cpu),
        "GPU": ("; ".join(old.gpus) or "none", "; ".join(new.gpus) or "none"),
        "threads": (old.threads, new.threads),
    }
    for name in sorted(old.versions.keys() | new.versions.keys()):
        pairs[name] = (old.versions.get(name, "absent"), new.versions.get(name, "absent"))
    return {name: (was, now) for name, (was, now) in pairs.items() if was != now}


def _standing(claim: ClaimEntry) -> str:
    return "finding" if claim.is_refuted_as_expected else claim.status


def _severity(claim: ClaimEntry) -> int:
    if claim.is_as_expected:
        return 0
    return {None: 1, "inconclusive": 2, "error": 4}.get(claim.verdict, 3)


def _differs_by_the_rule(was: ClaimEntry, now: ClaimEntry, moved: set[str]) -> bool:
    """Whether each check whose verdict changed has another rule, and was undecided under one."""
    before = {check.key: check for check in was.checks}
    pairs = [(before[check.key], check) for check in now.checks if check.key in before]
    changed = [(a, b) for a, b in pairs if a.verdict != b.verdict]
    return bool(changed) and all(
        (a.rules, a.min_seeds) != (b.rules, b.min_seeds)
        and (a.region, a.sides) == (b.region, b.sides)
        and {a.verdict, b.verdict} in ({"inconclusive", "supported"}, {"inconclusive", "refuted"})
        and b.key not in moved
        for a, b in changed
    )


def compare(old: Record, new: Record) -> Comparison:
    result, moved = Comparison(old, new), set(moved_checks(old, new))
    before = {claim.key: claim for claim in old.claims}
    for claim in new.claims:
        earlier = before.pop(claim.key, None)
        if earlier is None:
            result.added.append((claim, None))
            continue
        result.kept.append((earlier, claim))
        if _standing(earlier) != _standing(claim) and _differs_by_the_rule(earlier, claim, moved):
            result.by_the_rule.append((earlier, claim))
        elif _standing(earlier) != _standing(claim):
            # A statement that no longer holds is news even if it came with the mark.
            lost = earlier.is_as_expected and earlier.verdict == "supported"
            worse = lost or _severity(claim) > _severity(earlier)
            (result.worse if worse else result.other_verdicts).append((earlier, claim))
        _compare_checks(earlier, claim, result)
    result.removed += [(claim, None) for claim in before.values()]
    result.moved = [pair for pair in result.common if pair.now.key in moved]
    return result


def _compare_checks(earlier: ClaimEntry, claim: ClaimEntry, result: Comparison) -> None:
    before = {check.key: check for check in earlier.checks}
    for check in claim.checks:
        if (was := before.pop(check.key, None)) is None:
            if earlier.is_as_expected:  # otherwise the old test may just have stopped before it
                result.added.append((claim, check))
        elif was.mean is not None and check.mean is not None:
            result.common.append(CheckPair(claim, was, check))
    if claim.is_as_expected:
        result.removed += [(claim, check) for check in before.values()]
