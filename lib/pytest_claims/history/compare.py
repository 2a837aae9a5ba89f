"""What changed between two records."""

from dataclasses import dataclass, field

from pytest_claims.history import shifts
from pytest_claims.record import Check, Claim, Environment, Record
from pytest_claims.reporting import words


@dataclass
class Comparison:
    """Each list holds finished lines of text."""

    worse: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    other_verdicts: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    margins: list[str] = field(default_factory=list)
    experiments: list[str] = field(default_factory=list)
    environment: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_alarm(self) -> bool:
        return bool(self.worse or self.moved)

    def sections(self) -> dict[str, list[str]]:
        named = {
            "Verdicts that got worse": self.worse,
            "Effects that moved": self.moved,
            "Other changed verdicts": self.other_verdicts,
            "Added": self.added,
            "Removed": self.removed,
            "Changed margins": self.margins,
            "Changed experiments": self.experiments,
            "Changed environment": self.environment,
            "Notes": self.notes,
        }
        return {heading: lines for heading, lines in named.items() if lines}


def checks_by_key(record: Record) -> dict[str, Check]:
    return {check.key: check for claim in record.claims for check in claim.checks}


def moved_checks(old: Record, new: Record) -> list[str]:
    """The keys of the checks whose effect moved. They share one allowance of false alarms."""
    before, after = checks_by_key(old), checks_by_key(new)
    common = [key for key in after if key in before]
    tests = max(sum(after[key].verb != "reproduces" for key in common), 1)
    alpha = shifts.FALSE_ALARMS / tests
    return [key for key in common if shifts.has_moved(before[key], after[key], alpha)]


def machine_changes(old: Environment, new: Environment) -> list[str]:
    """Versions, CPU and threads; not the commit, which changes on most nights."""
    pairs: dict[str, tuple[object, object]] = {
        "Python": (old.python, new.python),
        "platform": (old.platform, new.platform),
        "CPU": (old.cpu, new.cpu),
        "threads": (old.threads, new.threads),
    }
    for name in sorted(old.versions.keys() | new.versions.keys()):
        pairs[name] = (old.versions.get(name, "absent"), new.versions.get(name, "absent"))
    return [f"{name}: {was} -> {now}" for name, (was, now) in pairs.items() if was != now]


def environment_changes(old: Environment, new: Environment) -> list[str]:
    was, now = (f"{(e.commit or 'none')[:12]}{' with local changes' * e.dirty}" for e in (old, new))
    return ([f"commit: {was} -> {now}"] if was != now else []) + machine_changes(old, new)


def _severity(claim: Claim) -> int:
    if claim.is_as_expected:
        return 0
    return {None: 1, "inconclusive": 2, "error": 4}.get(claim.verdict, 3)


def _state(claim: Claim) -> str:
    outdated = claim.verdict == "supported" and claim.expect_refuted is not None
    return "supported, against its expect_refuted mark" if outdated else words.status(claim)


def _name(claim: Claim, check: Check | None = None) -> str:
    return f"{words.title(claim)} ({check.key if check else claim.key})"


def compare(old: Record, new: Record) -> Comparison:
    result = Comparison(environment=environment_changes(old.run.environment, new.run.environment))
    before = {claim.key: claim for claim in old.claims}
    moved = set(moved_checks(old, new))
    for claim in new.claims:
        earlier = before.pop(claim.key, None)
        if earlier is None:
            result.added.append(f"{_name(claim)}: {_state(claim)}")
            continue
        if _state(earlier) != _state(claim):
            # A statement that no longer holds is news even if it came with the mark.
            lost = earlier.is_as_expected and not earlier.is_finding
            worse = lost or _severity(claim) > _severity(earlier)
            line = f"{_name(claim)}: {_state(earlier)} -> {_state(claim)}"
            (result.worse if worse else result.other_verdicts).append(line)
        _compare_checks(earlier, claim, moved, result)
    result.removed += [_name(claim) for claim in before.values()]
    for name, record in (("old", old), ("new", new)):
        if record.run.partial or not record.run.complete:
            state = "partial" if record.run.complete else "incomplete"
            result.notes.append(f"The {name} run was {state}, so it may lack claims that exist.")
    if old.run.complete and not new.run.complete:
        result.worse.append(f"The new run did not finish. {' '.join(new.run.problems)}")
    return result


def _compare_checks(earlier: Claim, claim: Claim, moved: set[str], result: Comparison) -> None:
    before = {check.key: check for check in earlier.checks}
    for check in claim.checks:
        name, was = _name(claim, check), before.pop(check.key, None)
        if was is None:
            if earlier.is_as_expected:  # otherwise the old test may just have stopped before it
                result.added.append(f"a check of {name}")
            continue
        if check.key in moved:
            seeds = "the same seeds" if shifts.is_paired(was, check) else "other seeds"
            result.moved.append(
                f"{name}: {words.estimate(was)} -> {words.estimate(check)}, on {seeds}"
            )
        if was.mean is None or check.mean is None:
            continue
        if (was.verb, was.region) != (check.verb, check.region):
            result.margins.append(f"{name}: {words.region(was)} -> {words.region(check)}")
        if was.alpha != check.alpha:
            result.margins.append(f"{name}: alpha {was.alpha:g} -> {check.alpha:g}")
        if was.sides != check.sides:
            result.experiments.append(f"{name}: {words.measured(was)} -> {words.measured(check)}")
    if claim.is_as_expected:
        result.removed += [f"a check of {_name(claim, check)}" for check in before.values()]
