"""Putting a comparison of records into words, for `pytest-claims compare`.

`history/compare.py` finds what has changed. `summary` and `sections` write it out, with the words
of `edits.py` and `movements.py`.

Throughout, `was` comes from a claim's or a check's last result, and `now` from the new record. A
claim's *status* is the word that views show for it: its verdict, or a word such as "finding".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pytest_claims.history import shifts
from pytest_claims.history.compare import CheckPair, ClaimPair, RecordComparison
from pytest_claims.history.differences import BlindSpot
from pytest_claims.record import Check, ClaimEntry, Ranking, RunEntry
from pytest_claims.reports import edits, movements, sizes, words
from pytest_claims.reports.edits import Edit, EditKind

# Checks that have come or gone, the kind "check", are under "Added" and "Removed" instead.
_HEADING_BY_KIND: dict[EditKind, str] = {
    "statement": "Changed statements",
    "paragraph": "Changed paragraphs",
    "rule": "Changed rules",
    "margin": "Changed margins",
    "experiment": "Changed experiments",
    "data": "Changed data",
    "other": "Other changes",
    "environment": "Changed environment",
}
# An edit that more checks share gets one line, with their number in place of their names.
_MAX_LINES_FOR_ONE_EDIT = 3


def summary(comparison: RecordComparison) -> str:
    """Say in one sentence whether anything needs a look, and which two runs were compared."""
    if comparison.is_alarm:  # a verdict got worse, a size moved or drifted, or the run broke off
        news = "Something changed"
    elif comparison.changed_by_rule:  # claims whose new verdict is due to another statistical rule
        news = "No effect was shown to move, but a change of rule changed verdicts"
    elif comparison.possibly_moved:
        news = "No verdict got worse, but an effect may have moved"
    elif _returned_lines(comparison):
        news = "No verdict got worse, and an effect returned to an earlier size"
    else:
        news = "No verdict got worse and no effect was shown to move"
    return f"{news} from {_run_name(comparison.old.run)} to {_run_name(comparison.new.run)}."


def sections(comparison: RecordComparison) -> dict[str, list[str]]:
    """Return a line for each change, by heading: first results, then possible causes, then notes.

    A heading with no lines is left out.
    """
    results = _changed_results(comparison)
    causes = _possible_causes(comparison)
    notes = [
        *_warn_of_missing_claims("old", comparison.old.run),
        *_warn_of_missing_claims("new", comparison.new.run),
    ]
    is_unexplained = any(results.values()) and not any(causes.values())
    if is_unexplained:
        notes.append(_say_that_no_cause_was_found(comparison))
    lines_by_heading = results | causes | _uncompared_claims(comparison) | {"Notes": notes}
    return {heading: lines for heading, lines in lines_by_heading.items() if lines}


# What has happened


def _changed_results(comparison: RecordComparison) -> dict[str, list[str]]:
    """Return the lines on changed verdicts, sizes and rankings, by heading, most urgent first."""
    return {
        "Verdicts that got worse": _worse_lines(comparison),
        "Effects that moved": [_moved_line(pair) for pair in comparison.moved],
        "Effects that drifted": _drifted_lines(comparison),
        "Effects that may have moved": [
            f"{_name(pair.claim, pair.now)}: "
            f"{movements.describe_unconfirmed_move(pair.was, pair.now)}"
            for pair in comparison.possibly_moved
        ],
        "Effects that returned": _returned_lines(comparison),
        "Verdicts that changed with the rule, where no effect was shown to move": _verdict_lines(
            comparison.changed_by_rule
        ),
        "Other changed verdicts": _verdict_lines(comparison.other_verdicts),
        "Rankings that changed": _ranking_lines(comparison),
    }


def _worse_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim or check that has got worse, and for a run that broke off."""
    worse_claims = comparison.worse
    lines = _verdict_lines(worse_claims)
    for pair in comparison.worse_checks:  # only those whose claim has no line above
        lines.append(f"{_name(pair.claim, pair.now)}: {_how_a_check_got_worse(pair)}")
    if comparison.broke_off:
        lines.append(f"The new run did not finish. {' '.join(comparison.new.run.problems)}")
    return lines


def _how_a_check_got_worse(pair: CheckPair) -> str:
    """Give a check's old verdict, its new one and its size, or say how many runs have diverged."""
    if pair.now.diverged:
        return movements.describe_divergence(pair.now)
    return f"{pair.was.verdict} -> {pair.now.verdict}, {sizes.size(pair.now)}"


def _verdict_lines(pairs: list[ClaimPair]) -> list[str]:
    """Return a line for each claim, with its old status, its new one and its new size.

    For example: "Ours is better. (test_gain): supported -> refuted, 1.2 points less".
    """
    return [
        f"{_name(pair.now)}: {_status(pair.was)} -> {_status_with_size(pair.now)}" for pair in pairs
    ]


def _moved_line(pair: CheckPair) -> str:
    """Describe the shift of one check, and say whether its seeds were the same."""
    line = f"{_name(pair.claim, pair.now)}: {movements.describe_shift(pair.was, pair.now)}"
    is_on_recorded_runs = pair.now.counted_rows is not None
    if is_on_recorded_runs:  # these have no seeds
        return line
    seeds = "the same seeds" if shifts.is_paired(pair.was, pair.now) else "other seeds"
    return f"{line}, on {seeds}"


def _returned_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each check that has got an earlier size back, as a change was undone."""
    lines = []
    for pair in comparison.common_checks:
        if pair.night_returned_to is not None:
            date = words.date(comparison.nights[pair.night_returned_to].run.started)
            text = movements.describe_return(pair.was, pair.now, date)
            lines.append(f"{_name(pair.claim, pair.now)}: {text}")
    return lines


def _drifted_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each drift that the new run has revealed."""
    lines = []
    for trend, drift in comparison.drifted:
        text = movements.describe_drift(trend, drift, comparison.nights, comparison.comparer)
        lines.append(f"{_name(trend.claim, trend.latest)}: {text}")
    return lines


def _ranking_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each table whose ranking has changed, in its order or in its bars."""
    lines = []
    for pair in comparison.common_claims:
        old_rankings = {table.key: table.ranking for table in pair.was.tables}
        for table in pair.now.tables:
            old_ranking = old_rankings.get(table.key)
            if old_ranking is None or table.ranking is None:
                continue
            # The texts are compared, since the exact mean ranks and p-values are no news.
            old_text = _ranking_text(old_ranking)
            new_text = _ranking_text(table.ranking)
            if old_text != new_text:
                lines.append(f"{words.title(pair.now)} ({table.key}): {old_text} -> {new_text}")
    return lines


def _ranking_text(ranking: Ranking) -> str:
    """Write a ranking's order and the rows that it joins: "a, b, c (not told apart: a, b)"."""
    rows_from_best_to_worst = ", ".join(ranking.mean_ranks)
    bar_texts = [", ".join(bar) for bar in ranking.joined if len(bar) > 1]
    joined_rows = "; ".join(bar_texts)
    remark = f"not told apart: {joined_rows}" if joined_rows else "all told apart"
    return f"{rows_from_best_to_worst} ({remark})"


# What may have caused it


def _possible_causes(comparison: RecordComparison) -> dict[str, list[str]]:
    """Return the lines on what was added, removed or edited between the runs, by heading."""
    return {
        "Added": _added_lines(comparison),
        "Removed": _removed_lines(comparison),
        **_edit_lines_by_heading(comparison),
        "Changed since an error": _lines_since_errors(comparison),
        "Compared with their last result, which is older": _older_result_lines(comparison),
    }


def _added_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim or check that is surely new."""
    lines = _lines_on_new_claims(comparison) if comparison.old.is_full else []
    for claim, _, new_check in _added_or_removed_checks(comparison):
        if new_check:
            lines.append(_describe_check(claim, new_check))
    return lines


def _removed_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim or check that has surely been removed."""
    lines = [_name(claim) for claim in comparison.removed] if comparison.new.is_full else []
    for claim, old_check, _ in _added_or_removed_checks(comparison):
        if old_check:
            lines.append(_describe_check(claim, old_check))
    return lines


def _lines_on_new_claims(comparison: RecordComparison) -> list[str]:
    """Return a line for each claim that only the new record has, with its result."""
    return [f"{_name(claim)}: {_status_with_size(claim)}" for claim in comparison.added]


def _uncompared_claims(comparison: RecordComparison) -> dict[str, list[str]]:
    """List, by heading, the claims that a partial or broken run lacks, though they may exist."""
    lines_by_heading = {}
    if not comparison.old.is_full:
        lines_by_heading["No result in the old run"] = _lines_on_new_claims(comparison)
    if not comparison.new.is_full:
        lines_by_heading["No result in the new run"] = [*map(_name, comparison.removed)]
    return lines_by_heading


def _lines_since_errors(comparison: RecordComparison) -> list[str]:
    """Return a line for each edit of a check that ended in an error last time, and now has not."""
    return [
        f"{_name(pair.claim, pair.now)}: {edit.text}"
        for pair in comparison.common_checks
        for edit in edits.describe_changes(pair.edits_since_error)
    ]


def _added_or_removed_checks(
    comparison: RecordComparison,
) -> Iterator[tuple[ClaimEntry, Check | None, Check | None]]:
    """Yield each check that a claim has gained or lost, if the claim is in both records.

    An added check comes as (claim, None, check), and a removed one as (claim, check, None).
    """
    for pair in comparison.common_claims:
        for change in pair.changes:
            is_check_added_or_removed = change.field == "ClaimEntry.checks"
            if is_check_added_or_removed:
                yield pair.now, change.old, change.new


def _describe_check(claim: ClaimEntry, check: Check) -> str:
    """Name a check by its claim and by what it measures."""
    return f"a check of {_name(claim, check)}: {edits.check_name(check)}"


def _edit_lines_by_heading(comparison: RecordComparison) -> dict[str, list[str]]:
    """Return a line for each edit of a claim, a check or the run, under the heading of its kind."""
    lines_by_kind: dict[EditKind, list[str]] = defaultdict(list)
    for claim_pair in comparison.common_claims:
        for edit in edits.describe_changes(claim_pair.changes):
            lines_by_kind[edit.kind].append(f"{_name(claim_pair.now)}: {edit.text}")
    for edit, check_pairs in _checks_by_edit(comparison).items():
        lines_by_kind[edit.kind] += _lines_for_edit(edit, check_pairs)
    for edit in _edits_of_run(comparison):
        lines_by_kind[edit.kind].append(edit.text)
    return {heading: lines_by_kind[kind] for kind, heading in _HEADING_BY_KIND.items()}


def _edits_of_run(comparison: RecordComparison) -> Iterable[Edit]:
    """Return what differs between the last two runs as a whole, such as a package's version."""
    new_night = comparison.new_night  # the new record's index among the nights
    field_changes = comparison.comparer.run_changes(new_night - 1, new_night)
    return edits.describe_changes(field_changes)


def _checks_by_edit(comparison: RecordComparison) -> dict[Edit, list[CheckPair]]:
    """Return each edit of a check, with all the checks that it was made in."""
    checks_by_edit = defaultdict(list)
    for pair in comparison.common_checks:
        for edit in edits.describe_changes(pair.differences.in_check):
            checks_by_edit[edit].append(pair)
    return checks_by_edit


def _lines_for_edit(edit: Edit, pairs: list[CheckPair]) -> list[str]:
    """Return a line for each check that has this edit, or one line for all if they are many."""
    if len(pairs) > _MAX_LINES_FOR_ONE_EDIT:
        return [f"{edit.text}, in {words.plural(len(pairs), 'check')}"]
    return [f"{_name(pair.claim, pair.now)}: {edit.text}" for pair in pairs]


def _older_result_lines(comparison: RecordComparison) -> list[str]:
    """Return a line for each check whose last result is older than the previous night.

    That happens if the previous night skipped the check. The line gives the date of the result that
    the check was compared with, and all that has changed for the check since then.
    """
    previous_night = comparison.new_night - 1  # nights are known by their index
    lines = []
    for pair in comparison.common_checks:
        night_of_last_result = pair.differences.since
        if night_of_last_result < previous_night:
            date = words.date(comparison.nights[night_of_last_result].run.started)
            causes = edits.possible_causes(pair.differences, "since")
            lines.append(f"{_name(pair.claim, pair.now)}: {date} ({causes})")
    return lines


def _say_that_no_cause_was_found(comparison: RecordComparison) -> str:
    """Write the note for a comparison in which results have changed, but no cause is on record.

    The note names what else may explain the change: new seeds, or any blind spot of the records.
    """
    blind_spots: set[BlindSpot] = set()
    for pair in comparison.common_checks:
        blind_spots |= pair.differences.blind_spots
    # A claim that was skipped or ended in an error may have stopped over something that it read
    # outside its checks, such as a file. No record shows that, so its inputs are a blind spot.
    has_unfinished_claim = any(claim.verdict in (None, "error") for claim in comparison.new.claims)
    if has_unfinished_claim or comparison.broke_off:
        blind_spots.add("inputs")
    has_new_seeds = any(pair.differences.has_new_seeds for pair in comparison.common_checks)
    return f"As to the cause, {edits.no_change('in between', blind_spots, has_new_seeds)}."


def _warn_of_missing_claims(old_or_new: str, run: RunEntry) -> Iterator[str]:
    """Yield a warning if the run did not cover all claims."""
    if run.partial or not run.complete:
        kind = "partial" if run.complete else "incomplete"
        yield f"The {old_or_new} run was {kind}, so it may lack claims that exist."


# Names


def _run_name(run: RunEntry) -> str:
    """Name a run by its date and its seed block."""
    return f"{words.date(run.started)} (seed block {run.seed})"


def _name(claim: ClaimEntry, check: Check | None = None) -> str:
    """Name a claim by its title and its record key, as in "Ours is better. (test_gain)".

    With a `check`, the key is that of the check, as in "Ours is better. (test_gain#2)".
    """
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
    """Return the claim's status and a size, as in "supported, 9.2 points more".

    The size is that of the first check whose verdict is the same as the claim's. The status stands
    alone if there is no such check, or if that check has no estimate.
    """
    # `listed_checks` leaves out the cells of tables, since no one cell speaks for its claim.
    deciding_checks = [check for check in claim.listed_checks if check.verdict == claim.verdict]
    if deciding_checks and deciding_checks[0].mean is not None:
        return f"{_status(claim)}, {sizes.size(deciding_checks[0])}"
    return _status(claim)
