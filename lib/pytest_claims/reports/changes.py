"""A comparison of two records, in words."""

from collections.abc import Iterator

from pytest_claims.history import shifts
from pytest_claims.history.compare import Comparison, machine_changes
from pytest_claims.record import Check, ClaimEntry, Environment, as_interval
from pytest_claims.reports import sentences, sizes, words


def environment(old: Environment, new: Environment) -> list[str]:
    was, now = (f"{(e.commit or 'none')[:12]}{' with local changes' * e.dirty}" for e in (old, new))
    pairs = {"commit": (was, now), **machine_changes(old, new)}
    return [f"{name}: {a} -> {b}" for name, (a, b) in pairs.items() if a != b]


def _state(claim: ClaimEntry) -> str:
    return "supported, against its expect_refuted mark" if claim.is_outdated else claim.status


def _name(claim: ClaimEntry, check: Check | None = None) -> str:
    return f"{words.title(claim)} ({check.key if check else claim.key})"


def _margins(was: Check, now: Check) -> Iterator[str]:
    if (was.verb, was.region) != (now.verb, now.region):
        yield f"{sizes.claimed(was)} -> {sizes.claimed(now)}"
    if was.alpha != now.alpha:
        yield f"alpha {was.alpha:g} -> {now.alpha:g}"


def _experiments(was: Check, now: Check) -> Iterator[str]:
    if was.sides != now.sides:
        yield f"{sentences.measured(was)} -> {sentences.measured(now)}"


def edits(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    """What the claim's author changed."""
    before = {check.key: check for check in was.checks if check.sides}
    for check in now.checks:
        if check.sides and (earlier := before.get(check.key)):
            yield from (f"margin: {line}" for line in _margins(earlier, check))
            yield from (f"experiment: {line}" for line in _experiments(earlier, check))
    if (was.expect_refuted is None) != (now.expect_refuted is None):
        yield f"expect_refuted was {'added' if was.expect_refuted is None else 'removed'}"


def movement(was: Check, now: Check) -> str:
    low, high = as_interval(now.region)
    before, after = (min((c.mean or 0) - low, high - (c.mean or 0)) for c in (was, now))
    way = "in the statement's favour" if after > before else "against the statement"
    return f"{sizes.size(was)} -> {sizes.size(now)}, {way}"


def summary(found: Comparison) -> str:
    runs = found.old.run, found.new.run
    was, now = (f"{words.date(run.started)} (seed block {run.seed})" for run in runs)
    news = "Something changed" if found.is_alarm else "No verdict got worse and no effect moved"
    return f"{news} from {was} to {now}."


def sections(found: Comparison) -> dict[str, list[str]]:
    """Lines by heading."""
    old, new = found.old.run, found.new.run
    worse, others = (
        [f"{_name(now)}: {_state(was)} -> {_state(now)}" for was, now in pairs]
        for pairs in (found.worse, found.other_verdicts)
    )
    if found.broke_off:
        worse.append(f"The new run did not finish. {' '.join(new.problems)}")
    margins, experiments = (
        [
            f"{_name(claim, now)}: {line}"
            for claim, was, now in found.common
            for line in of(was, now)
        ]
        for of in (_margins, _experiments)
    )
    named = {
        "Verdicts that got worse": worse,
        "Effects that moved": [
            f"{_name(claim, now)}: {movement(was, now)}, on "
            f"{'the same' if shifts.is_paired(was, now) else 'other'} seeds"
            for claim, was, now in found.moved
        ],
        "Other changed verdicts": others,
        "Added": [
            f"a check of {_name(claim, check)}" if check else f"{_name(claim)}: {_state(claim)}"
            for claim, check in found.added
        ],
        "Removed": [f"{'a check of ' * bool(c)}{_name(claim, c)}" for claim, c in found.removed],
        "Changed margins": margins,
        "Changed experiments": experiments,
        "Changed environment": environment(old.environment, new.environment),
        "Notes": [
            f"The {name} run was {'partial' if run.complete else 'incomplete'}, so it may lack "
            "claims that exist."
            for name, run in (("old", old), ("new", new))
            if run.partial or not run.complete
        ],
    }
    return {heading: lines for heading, lines in named.items() if lines}
