"""A comparison of two records, in words."""

from pytest_claims.history import shifts
from pytest_claims.history.compare import Comparison, machine_changes
from pytest_claims.record import Check, ClaimEntry, Environment
from pytest_claims.reports import sentences, sizes, words


def environment(old: Environment, new: Environment) -> list[str]:
    was, now = (f"{(e.commit or 'none')[:12]}{' with local changes' * e.dirty}" for e in (old, new))
    pairs = {"commit": (was, now), **machine_changes(old, new)}
    return [f"{name}: {a} -> {b}" for name, (a, b) in pairs.items() if a != b]


def _state(claim: ClaimEntry) -> str:
    return "supported, against its expect_refuted mark" if claim.is_outdated else claim.status


def _name(claim: ClaimEntry, check: Check | None = None) -> str:
    return f"{words.title(claim)} ({check.key if check else claim.key})"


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
    margins, experiments = [], []
    for claim, was, now in found.common:
        name = _name(claim, now)
        if (was.verb, was.region) != (now.verb, now.region):
            margins.append(f"{name}: {sizes.claimed(was)} -> {sizes.claimed(now)}")
        if was.alpha != now.alpha:
            margins.append(f"{name}: alpha {was.alpha:g} -> {now.alpha:g}")
        if was.sides != now.sides:
            experiments.append(f"{name}: {sentences.measured(was)} -> {sentences.measured(now)}")
    named = {
        "Verdicts that got worse": worse,
        "Effects that moved": [
            f"{_name(claim, now)}: {sizes.size(was)} -> {sizes.size(now)}, on "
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
