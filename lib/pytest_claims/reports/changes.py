"""Putting into words what has changed between two records.

`history/compare.py` finds the changes. `summary` and `sections` write them out for `pytest-claims
compare`. The history's page uses the smaller functions, to say what changed before a night.

The earlier side may also be drawn from several nights of a history. A claim that had no verdict on
the last night is then compared with its result on an older one.

Throughout, `was` comes from the earlier record and `now` from the later one. Most changes are
written with an arrow, as in "alpha 0.001 -> 0.05". A claim's *status* is the word that views show
for it: its verdict, or a word such as "finding" or "skipped".
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from pytest_claims.history import shifts
from pytest_claims.history.compare import ClaimPair, RecordComparison, machine_changes
from pytest_claims.history.drifts import Drift
from pytest_claims.history.matching import matched_checks
from pytest_claims.record import Check, ClaimEntry, Environment, RunEntry, as_interval
from pytest_claims.reports import regions, sentences, sizes, words
from pytest_claims.reports.sides import scale_of

_SHORT_COMMIT_LENGTH = 12


# A whole comparison


def summary(comparison: RecordComparison) -> str:
    """Say in one sentence whether anything needs a look, and which two runs were compared."""
    if comparison.is_alarm:  # a verdict got worse, a size moved or drifted, or the run broke off
        news = "Something changed"
    elif comparison.changed_by_rule:
        news = "No effect moved, but a change of rule changed verdicts"
    else:
        news = "No verdict got worse and no effect moved"
    return f"{news} from {_run_name(comparison.old.run)} to {_run_name(comparison.new.run)}."


def sections(comparison: RecordComparison) -> dict[str, list[str]]:
    """Return a line for each change, under headings. The most urgent heading comes first."""
    old_run = comparison.old.run
    new_run = comparison.new.run
    worse = _verdict_lines(comparison.worse)
    if comparison.broke_off:
        worse.append(f"The new run did not finish. {' '.join(new_run.problems)}")
    lines_by_heading = {
        "Verdicts that got worse": worse,
        "Effects that moved": _moved_lines(comparison),
        "Effects that drifted": _drifted_lines(comparison),
        "Verdicts that changed with the rule, where the effect did not move": _verdict_lines(
            comparison.changed_by_rule
        ),
        "Other changed verdicts": _verdict_lines(comparison.other_verdicts),
        "Added": _added_lines(comparison),
        "Removed": _removed_lines(comparison),
        "Changed statements": _lines_for_claims(comparison, _statement_edits),
        "Changed paragraphs": _lines_for_claims(comparison, _citation_edits),
        "Changed rules": _rule_lines(comparison),
        "Changed margins": _lines_for_checks(comparison, _margin_edits),
        "Changed experiments": _lines_for_checks(comparison, _experiment_edits),
        "Changed environment": environment_changes(old_run.environment, new_run.environment),
        "Compared with their last result, which is older": _older_result_lines(comparison),
        "Notes": [
            *_warn_of_missing_claims("old", old_run),
            *_warn_of_missing_claims("new", new_run),
        ],
    }
    return {heading: lines for heading, lines in lines_by_heading.items() if lines}


def _verdict_lines(pairs: list[ClaimPair]) -> list[str]:
    """Return a line for each claim, with its old status, its new one and its new size."""
    return [f"{_name(now)}: {_status(was)} -> {_status_with_size(now)}" for was, now in pairs]


def _moved_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each check whose size has shifted."""
    lines = []
    for claim, was, now in comparison.moved:
        seeds = "the same seeds" if shifts.is_paired(was, now) else "other seeds"
        lines.append(f"{_name(claim, now)}: {describe_shift(was, now)}, on {seeds}")
    return lines


def _drifted_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each check whose drift the new run has revealed."""
    return [
        f"{_name(claim, check)}: {describe_drift(check, drift, comparison.new.run)}"
        for claim, check, drift in comparison.drifted
    ]


def _added_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim or check that only the new record has."""
    lines = []
    for claim, check in comparison.added:
        if check:
            lines.append(f"a check of {_name(claim, check)}")
        else:
            lines.append(f"{_name(claim)}: {_status_with_size(claim)}")
    return lines


def _removed_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim or check that only the old record has."""
    return [
        f"a check of {_name(claim, check)}" if check else _name(claim)
        for claim, check in comparison.removed
    ]


def _lines_for_claims(
    comparison: RecordComparison, find_edits: Callable[[ClaimEntry, ClaimEntry], Iterable[str]]
) -> list[str]:
    """Return a line for each edit that `find_edits(was, now)` finds in a claim of both records."""
    lines = []
    for was, now in comparison.common_claims:
        lines += [f"{_name(now)}: {edit}" for edit in find_edits(was, now)]
    return lines


def _lines_for_checks(
    comparison: RecordComparison, find_edits: Callable[[Check, Check], Iterable[str]]
) -> list[str]:
    """Return a line for each edit that `find_edits(was, now)` finds in a check of both records."""
    lines = []
    for claim, was, now in comparison.common_checks:
        lines += [f"{_name(claim, now)}: {edit}" for edit in find_edits(was, now)]
    return lines


def _rule_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each change of rule, with the number of checks that it affects.

    The checks are not named, since one such change may affect them all.
    """
    check_counts: Counter[str] = Counter()
    for pair in comparison.common_checks:
        check_counts.update(_rule_edits(pair.was, pair.now))
    return [f"{edit}, in {words.plural(count, 'check')}" for edit, count in check_counts.items()]


def _older_result_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim that was compared with an older night, and not the last.

    Such a claim had no verdict on the last night. Its line gives the date of the older night, and
    what has changed in the environment since.
    """
    environment = comparison.new.run.environment
    lines = []
    for claim, older_run in comparison.older_results:
        changed = environment_changes(older_run.environment, environment)
        causes = possible_causes(changed, "since", environment)
        lines.append(f"{_name(claim)}: {words.date(older_run.started)} ({causes})")
    return lines


def _warn_of_missing_claims(old_or_new: str, run: RunEntry) -> Iterator[str]:
    """Yield a warning if the run did not cover all claims."""
    if run.partial or not run.complete:
        kind = "partial" if run.complete else "incomplete"
        yield f"The {old_or_new} run was {kind}, so it may lack claims that exist."


def _run_name(run: RunEntry) -> str:
    """Name a run by its date and its seed block."""
    return f"{words.date(run.started)} (seed block {run.seed})"


def _name(claim: ClaimEntry, check: Check | None = None) -> str:
    """Name a claim, or one of its checks, by the claim's title and the record key."""
    key = check.key if check else claim.key
    return f"{words.title(claim)} ({key})"


def _status(claim: ClaimEntry) -> str:
    """Return the claim's status, followed by a note in brackets if the claim is unverified.

    The status "outdated", for a supported claim that is marked `expect_refuted`, is spelt out.
    """
    status = "supported, against its expect_refuted mark" if claim.is_outdated else claim.status
    if claim.is_unverified:
        status += f" ({words.unverified_label(claim.checks)})"
    return status


def _status_with_size(claim: ClaimEntry) -> str:
    """Return the claim's status, with the size of the first check that has the claim's verdict.

    The status stands alone if there is no such check, or if it has no estimate.
    """
    # `listed_checks` leaves out the cells of tables, since no one cell speaks for its claim.
    deciding = [check for check in claim.listed_checks if check.verdict == claim.verdict]
    if deciding and deciding[0].mean is not None:
        return f"{_status(claim)}, {sizes.size(deciding[0])}"
    return _status(claim)


# What has been edited in a claim


def claim_edits(was: ClaimEntry, now: ClaimEntry) -> list[str]:
    """List the edits of a claim's checks, of its citations and of its `expect_refuted` mark."""
    return [*_check_edits(was, now), *_citation_edits(was, now), *_expect_refuted_edits(was, now)]


def _check_edits(was: ClaimEntry, now: ClaimEntry) -> list[str]:
    """List the edits of a claim's checks, each after its kind: "margin: alpha 0.001 -> 0.05"."""
    # A check that ended in an error before it had sides has nothing that could be compared.
    pairs = [pair for pair in matched_checks(was, now) if pair.was.sides and pair.now.sides]
    finders = {"rule": _rule_edits, "margin": _margin_edits, "experiment": _experiment_edits}
    edits = []
    for kind, find_edits in finders.items():
        for pair in pairs:
            edits += [f"{kind}: {edit}" for edit in find_edits(pair.was, pair.now)]
    return list(dict.fromkeys(edits))  # an edit that several checks share is listed once


def _expect_refuted_edits(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    """Yield a line if the claim has gained or lost its `expect_refuted` mark."""
    if was.expect_refuted is None and now.expect_refuted is not None:
        yield "expect_refuted was added"
    if was.expect_refuted is not None and now.expect_refuted is None:
        yield "expect_refuted was removed"


def _margin_edits(was: Check, now: Check) -> Iterator[str]:
    """Yield any change of what a check claims, and of its alpha."""
    if was.verb != now.verb or was.region != now.region:
        yield f"{regions.claimed(was)} -> {regions.claimed(now)}"
    if was.alpha != now.alpha:
        yield f"alpha {was.alpha:g} -> {now.alpha:g}"


def _rule_edits(was: Check, now: Check) -> Iterator[str]:
    """Yield any change of the edition of the rules that decided a check, and of `min_seeds`."""
    # The edition, in `rules`, rises with each release that could give the same values another
    # verdict. It does not affect `measure` or `reproduces`, which have no inference.
    if was.rules != now.rules and now.has_inference:
        yield f"the plugin's rules, edition {was.rules} -> {now.rules}"
    if was.min_seeds != now.min_seeds:
        yield f"min_seeds {was.min_seeds or 'by default'} -> {now.min_seeds or 'by default'}"


def _experiment_edits(was: Check, now: Check) -> Iterator[str]:
    """Yield any change of the code that a check compares."""
    if was.sides != now.sides:
        yield f"{sentences.measured_code(was)} -> {sentences.measured_code(now)}"


def _statement_edits(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    """Yield the claim's old statement, if it has changed."""
    if was.statement != now.statement:
        yield f'it said "{was.statement}"'


def _citation_edits(was: ClaimEntry, now: ClaimEntry) -> Iterator[str]:
    """Yield any change of the phrases that a claim cites, and of the paragraphs that hold them."""
    # Each phrase has the digest of its paragraph, or None if the run did not have the text.
    old_digests = {citation.phrase: citation.paragraph for citation in was.cites}
    new_digests = {citation.phrase: citation.paragraph for citation in now.cites}
    if not old_digests:  # a first citation replaces nothing, and has no earlier paragraph
        return
    if old_digests.keys() != new_digests.keys():
        yield f"it cited {_quoted(old_digests)}, and now cites {_quoted(new_digests) or 'nothing'}"
    for phrase, new_digest in new_digests.items():
        if _are_known_to_differ(old_digests.get(phrase), new_digest):
            yield f'the paragraph with "{phrase}" has changed'


def _are_known_to_differ(old_digest: str | None, new_digest: str | None) -> bool:
    """Tell whether both runs have a digest of a paragraph, and the two are different."""
    return bool(old_digest and new_digest) and old_digest != new_digest


def _quoted(phrases: Iterable[str]) -> str:
    """List the phrases, each in quotation marks."""
    return ", ".join(f'"{phrase}"' for phrase in phrases)


# How a size has changed, and what may have caused it


def describe_shift(was: Check, now: Check) -> str:
    """Give a check's old size and its new one, and say whether the change helps the statement."""
    direction = _direction(now, before=was.mean or 0, after=now.mean or 0)
    return f"{sizes.size(was)} -> {sizes.size(now)}, {direction}"


def describe_drift(check: Check, drift: Drift, last_run: RunEntry) -> str:
    """Give a check's means over the first n and the last n nights of a drift, and what changed.

    n is `drift.nights`. The line has the form "0.91 on 5 nights from DAY -> 0.88 on 5 nights up to
    DAY, DIRECTION (CAUSES)". `check` is from `last_run`, which has revealed the drift.
    """
    scale = scale_of(check)
    # `apart_from` adds digits until the two means look different.
    before = scale.text(drift.before, apart_from=[drift.after])
    after = scale.text(drift.after, apart_from=[drift.before])
    direction = _direction(check, drift.before, drift.after)
    changed = environment_changes(drift.since.environment, last_run.environment)
    causes = possible_causes(changed, "in between", last_run.environment)
    return (
        f"{before} on {drift.nights} nights from {words.day(drift.since.started)} -> "
        f"{after} on {drift.nights} nights up to {words.day(last_run.started)}, "
        f"{direction} ({causes})"
    )


def _direction(check: Check, before: float, after: float) -> str:
    """Say whether a check's mean has moved for or against its statement.

    A measurement asserts nothing, so its mean has only moved "upwards" or "downwards".
    """
    if check.is_measurement:
        scale = scale_of(check)  # it may negate the values, and the word must fit what is shown
        return "upwards" if scale.to_shown(after) > scale.to_shown(before) else "downwards"
    low, high = as_interval(check.region)
    # The room is the distance to the region's nearer end. It is negative outside the region.
    room_before = min(before - low, high - before)
    room_after = min(after - low, high - after)
    return "in the statement's favour" if room_after > room_before else "against the statement"


def environment_changes(old: Environment, new: Environment) -> list[str]:
    """List what differs in the commit, the machine and the packages: "numpy: 2.1.0 -> 2.2.0"."""
    values_by_name = {"commit": (_commit_name(old), _commit_name(new)), **machine_changes(old, new)}
    return [f"{name}: {was} -> {now}" for name, (was, now) in values_by_name.items() if was != now]


def _commit_name(environment: Environment) -> str:
    """Name the code that a run used: its commit, and whether there were local changes."""
    commit = (environment.commit or "none")[:_SHORT_COMMIT_LENGTH]
    return f"{commit} with local changes" if environment.dirty else commit


def possible_causes(changed: list[str], when: str, environment: Environment) -> str:
    """Join the lines on what has changed into one clause, or say that only the seeds did.

    `changed` comes from `environment_changes`. With "since" as `when`, the clause is, for example,
    "changed since: numpy: 2.1.0 -> 2.2.0", or "nothing changed since but the seeds".

    `environment` is that of the later run. If that run had code that was not committed, "nothing
    changed" gets a caveat, since the record can't show a change in such code.
    """
    if changed:
        return f"changed {when}: {'; '.join(changed)}"
    is_all_code_known = bool(environment.commit) and not environment.dirty
    caveat = "" if is_all_code_known else ", unless in code that was not committed"
    return f"nothing changed {when} but the seeds{caveat}"
