"""A comparison of two records, in words."""

from collections import Counter
from collections.abc import Iterator

from pytest_claims.history import shifts
from pytest_claims.history.compare import RecordComparison, machine_changes
from pytest_claims.history.drifts import Drift
from pytest_claims.history.matching import matched_checks
from pytest_claims.record import Check, ClaimEntry, Environment, Run, as_interval
from pytest_claims.reports import sentences, sizes, words


def environment(old: Environment, new: Environment) -> list[str]:
    was, now = (f"{(e.commit or 'none')[:12]}{' with local changes' * e.dirty}" for e in (old, new))
    both = {"commit": (was, now), **machine_changes(old, new)}
    return [f"{name}: {a} -> {b}" for name, (a, b) in both.items() if a != b]


def _state(claim: ClaimEntry) -> str:
    state = "supported, against its expect_refuted mark" if claim.is_outdated else claim.status
    return f"{state} ({words.doubt(claim.checks)})" if claim.is_unverified else state


def _with_size(claim: ClaimEntry) -> str:
    """Its state, and the size of the check that gave it."""
    deciding = [check for check in claim.listed_checks if check.verdict == claim.verdict]
    has_size = deciding and deciding[0].mean is not None
    return _state(claim) + (f", {sizes.size(deciding[0])}" if has_size else "")


def _name(claim: ClaimEntry, check: Check | None = None) -> str:
    return f"{words.title(claim)} ({check.key if check else claim.key})"


def _margins(was: Check, now: Check) -> Iterator[str]:
    if (was.verb, was.region) != (now.verb, now.region):
        yield f"{sizes.claimed(was)} -> {sizes.claimed(now)}"
    if was.alpha != now.alpha:
        yield f"alpha {was.alpha:g} -> {now.alpha:g}"


def _rules(was: Check, now: Check) -> Iterator[str]:
    if was.rules != now.rules and now.has_inference:
        yield f"the plugin's rules, edition {was.rules} -> {now.rules}"
    if was.min_seeds != now.min_seeds:
        yield f"min_seeds {was.min_seeds or 'by default'} -> {now.min_seeds or 'by default'}"


def _experiments(was: Check, now: Check) -> Iterator[str]:
    if was.sides != now.sides:
        yield f"{sentences.measured(was)} -> {sentences.measured(now)}"


def _statements(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    if was.statement != now.statement:
        yield f'it said "{was.statement}"'


def _passages(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    before, after = ({c.phrase: c.paragraph for c in claim.cites} for claim in (was, now))
    if before and before.keys() != after.keys():
        old, new = (", ".join(f'"{phrase}"' for phrase in each) for each in (before, after))
        yield f"it cited {old}, and now cites {new or 'nothing'}"
    for phrase, digest in after.items():
        if digest and before.get(phrase) not in (None, digest):
            yield f'the paragraph with "{phrase}" has changed'


def edits(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    """What changed in the claim itself, or in the rule that decides it."""
    both = [
        (earlier, check)
        for earlier, check in matched_checks(was, now)
        if earlier.sides and check.sides
    ]
    for name, differences in ("rule", _rules), ("margin", _margins), ("experiment", _experiments):
        yield from dict.fromkeys(f"{name}: {line}" for pair in both for line in differences(*pair))
    yield from _passages(was, now)
    if (was.expect_refuted is None) != (now.expect_refuted is None):
        yield f"expect_refuted was {'added' if was.expect_refuted is None else 'removed'}"


def _way(check: Check, *before_and_after: float | None) -> str:
    if check.is_measurement:
        before, after = (sizes.scale_of(check).shown(mean or 0) for mean in before_and_after)
        return "upwards" if after > before else "downwards"
    low, high = as_interval(check.region)
    before, after = (min((mean or 0) - low, high - (mean or 0)) for mean in before_and_after)
    return "in the statement's favour" if after > before else "against the statement"


def movement(was: Check, now: Check) -> str:
    return f"{sizes.size(was)} -> {sizes.size(now)}, {_way(now, was.mean, now.mean)}"


def drift(check: Check, found: Drift, tonight: Run) -> str:
    means = found.before, found.after
    before, after = (sizes.scale_of(check).text(mean, means) for mean in means)
    since, until = found.since.started[:10], tonight.started[:10]
    lines = environment(found.since.environment, tonight.environment)
    between = cause(lines, "in between", tonight.environment)
    return (
        f"{before} on {found.nights} nights from {since} -> {after} on {found.nights} nights up to "
        f"{until}, {_way(check, *means)} ({between})"
    )


def cause(lines: list[str], when: str, now: Environment) -> str:
    if not lines:
        unseen = "" if now.commit and not now.dirty else ", unless in code that was not committed"
        return f"nothing changed {when} but the seeds{unseen}"
    return f"changed {when}: {'; '.join(lines)}"


def summary(found: RecordComparison) -> str:
    runs = found.old.run, found.new.run
    was, now = (f"{words.date(run.started)} (seed block {run.seed})" for run in runs)
    news = "Something changed" if found.is_alarm else "No verdict got worse and no effect moved"
    if found.changed_by_rule and not found.is_alarm:
        news = "No effect moved, but a change of rule changed verdicts"
    return f"{news} from {was} to {now}."


def sections(found: RecordComparison) -> dict[str, list[str]]:
    """Lines by heading."""
    old, new = found.old.run, found.new.run
    worse, by_the_rule, others = (
        [f"{_name(now)}: {_state(was)} -> {_with_size(now)}" for was, now in claims]
        for claims in (found.worse, found.changed_by_rule, found.other_verdicts)
    )
    if found.broke_off:
        worse.append(f"The new run did not finish. {' '.join(new.problems)}")
    margins, experiments = (
        [
            f"{_name(claim, now)}: {line}"
            for claim, was, now in found.common_checks
            for line in of(was, now)
        ]
        for of in (_margins, _experiments)
    )
    statements, passages = (
        [f"{_name(now)}: {line}" for was, now in found.common_claims for line in of(was, now)]
        for of in (_statements, _passages)
    )
    rules = Counter(line for _, was, now in found.common_checks for line in _rules(was, now))
    named = {
        "Verdicts that got worse": worse,
        "Effects that moved": [
            f"{_name(claim, now)}: {movement(was, now)}, on "
            f"{'the same' if shifts.is_paired(was, now) else 'other'} seeds"
            for claim, was, now in found.moved
        ],
        "Effects that drifted": [
            f"{_name(claim, check)}: {drift(check, creep, new)}"
            for claim, check, creep in found.drifted
        ],
        "Verdicts that changed with the rule, where the effect did not move": by_the_rule,
        "Other changed verdicts": others,
        "Added": [
            f"a check of {_name(claim, check)}" if check else f"{_name(claim)}: {_with_size(claim)}"
            for claim, check in found.added
        ],
        "Removed": [f"{'a check of ' * bool(c)}{_name(claim, c)}" for claim, c in found.removed],
        "Changed statements": statements,
        "Changed paragraphs": passages,
        "Changed rules": [f"{line}, in {words.plural(n, 'check')}" for line, n in rules.items()],
        "Changed margins": margins,
        "Changed experiments": experiments,
        "Changed environment": environment(old.environment, new.environment),
        "Compared with their last result, which is older": [
            f"{_name(claim)}: {words.date(run.started)} "
            f"({cause(environment(run.environment, new.environment), 'since', new.environment)})"
            for claim, run in found.older_results
        ],
        "Notes": [
            f"The {name} run was {'partial' if run.complete else 'incomplete'}, so it may lack "
            "claims that exist."
            for name, run in (("old", old), ("new", new))
            if run.partial or not run.complete
        ],
    }
    return {heading: lines for heading, lines in named.items() if lines}
