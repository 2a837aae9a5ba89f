"""Putting claims and whole runs into plain words, which are the same in every view.

The file goes from small to large: numbers and text, one claim, several claims, and a run. The words
for a single check are in `sentences.py`.

A claim's *status* is the word that views show for it. That is its verdict, except in these cases:

- "finding": it is refuted, as its `expect_refuted` mark says.
- "ruled out": the same, but its `claim_beyond` mark says that it tests more than the source text.
- "outdated": it is supported, although it is marked `expect_refuted`.
- "skipped" or "not run": it has no verdict.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote

from pytest_claims.record import Check, ClaimEntry, OmittedClaim, Record

# Every status, in the order in which counts are listed.
_STATUSES = (
    "supported",
    "measured",
    "finding",
    "ruled out",
    "refuted",
    "outdated",
    "inconclusive",
    "error",
    "skipped",
    "not run",
)
_STATUSES_THAT_ARE_NOUNS = ("finding", "error")

_NO_TESTS_RAN = 5  # pytest's exit code, as when every file skipped itself
_MAX_LINE_LENGTH = 700  # of a message's first line; a longer one would swamp a list of claims

# A terminal's colour code, or any control character other than a tab and a line feed.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_BREAK_AFTER_COLON = re.compile(r":\s*\n\s*")

_SECONDS_BY_UNIT = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


# Numbers and text


def printable(text: str) -> str:
    """Return the text without control characters and colour codes."""
    return _UNPRINTABLE.sub("", text)


def plural(count: int, noun: str) -> str:
    """Write a count with its noun: "1 seed", "1,000 seeds"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def percent(share: float) -> str:
    """Write a share in per cent, with no needless digits: 0.95 gives "95%"."""
    return f"{100 * share:.6g}%"


def duration(seconds: float) -> str:
    """Write a time that was measured: "0.25 s", "42 s" or "3 min 5 s"."""
    if 0.01 <= seconds < 10:  # two significant digits
        return f"{seconds:.2g} s"
    if seconds < 100:  # whole seconds, so a time below 0.01 s is written as "0 s"
        return f"{seconds:.0f} s"
    minutes, rest = divmod(seconds, 60)
    whole_seconds = math.floor(rest)  # rounded down, so that 179.7 s is not "2 min 60 s"
    return f"{minutes:.0f} min {whole_seconds:.0f} s"


def rough_duration(seconds: float) -> str:
    """Write a time that is forecast, in the largest unit of which it has at least two."""
    for unit, unit_seconds in _SECONDS_BY_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return plural(round(seconds / unit_seconds), unit)
    return "a second or two"


def day(started: str) -> str:
    """Return the day of a run's start, which is in ISO 8601 form: "2026-01-31"."""
    return started[: len("YYYY-MM-DD")]


def date(started: str) -> str:
    """Write a run's start, which is in ISO 8601 form, to the minute: "2026-01-31 03:00 UTC"."""
    if not started:
        return "undated"
    hour_and_minute = started[len("YYYY-MM-DDT") : len("YYYY-MM-DDThh:mm")]
    return f"{day(started)} {hour_and_minute} UTC"


def first_line(message: str | None) -> str:
    """Return the first line of a message, cut short if it is very long.

    A line that ends in a colon says little alone, so the first line of that kind is joined with the
    next. The two lines "It failed:" and "no file" give "It failed: no file".
    """
    joined = _LINE_BREAK_AFTER_COLON.sub(": ", (message or "").strip(), count=1)
    line = joined.partition("\n")[0]
    if len(line) > _MAX_LINE_LENGTH:
        return f"{line[:_MAX_LINE_LENGTH]}..."
    return line


# One claim


def title(claim: ClaimEntry) -> str:
    """Return the claim's statement, followed by its parameters unless it states them already."""
    statement = claim.statement or claim.id
    if claim.parameters and not claim.states_parameters:
        return f"{statement} [{claim.parameters}]"
    return statement


def status(claim: ClaimEntry) -> str:
    """Write the claim's status, with a warning if it is unverified: "supported, unverified"."""
    if claim.is_unverified:
        return f"{claim.status}, {unverified_label(claim.checks)}"
    return claim.status


def unverified_label(checks: Iterable[Check]) -> str:
    """Return the words to show beside a verdict on these checks, or "" if none is unverified."""
    causes = {check.unverified_cause for check in checks if check.is_unverified}
    if not causes:
        return ""
    if causes == {"noise"}:  # the experiments' results vary by themselves, as timings do
        return "unverified: not repeatable"
    return "unverified"


def needs_attention(claim: ClaimEntry) -> bool:
    """Return whether the claim has a verdict that its author does not expect, or was never run."""
    if claim.verdict is None:
        return claim.outcome == "not run"  # otherwise it was skipped, which needs no attention
    return not claim.is_as_expected


def expect_refuted_note(claim: ClaimEntry) -> str | None:
    """Return a sentence on how a claim that is marked `expect_refuted` has ended.

    A refuted claim quotes the reason that the author gave in the mark. For a supported one, the
    mark is out of date. Any other verdict, or a claim without the mark, gives None.
    """
    if claim.is_refuted_as_expected:
        return f"Refuted, as expected. {claim.expect_refuted}"
    if claim.is_outdated:
        return "It is supported, so its expect_refuted mark is out of date, and that fails."
    return None


def why_undecided(claim: ClaimEntry) -> str | None:
    """Say why a claim has no real answer: "This claim could not be run: ..." or "Skipped: ...".

    Views put this before the statement, so that nobody takes the statement to have been tested. It
    is None for any other claim, and for one that was skipped without a reason.
    """
    reason = first_line(claim.message)
    if claim.verdict == "error":
        place = f" ({claim.location})" if claim.location else ""
        return f"This claim could not be run{place}: {reason}"
    if claim.outcome == "skipped" and reason:
        return f"Skipped: {reason}"
    return None


def anchor(claim: ClaimEntry) -> str:
    """Return the HTML id of the claim in `report.html`.

    It is made from the record key alone, so that a link outlives changes to the other claims.
    """
    return "claim-" + quote(claim.key, safe=":", errors="backslashreplace")


def cite_anchor(claim: ClaimEntry, number: int) -> str:
    """Return the HTML id in `source.html` of the claim's citation with this number, from 1."""
    return f"cite-{number}-{anchor(claim)}"


# Several claims


def by_section(claims: list[ClaimEntry]) -> dict[str, list[ClaimEntry]]:
    """Group the claims by the heading that reports list them under. The default is "Claims"."""
    sections: dict[str, list[ClaimEntry]] = {}
    for claim in claims:
        heading = claim.section.rstrip(".") or "Claims"
        sections.setdefault(heading, []).append(claim)
    return sections


def by_category(claims: Iterable[ClaimEntry]) -> dict[str, list[ClaimEntry]]:
    """Sort the claims into the three categories for which reports give separate counts.

    - "": the ordinary claims, whose counts need no heading.
    - "identities": claims that are true by construction.
    - "beyond the source": claims that test something which the source text does not say.

    A category without claims is left out.
    """
    categories: dict[str, list[ClaimEntry]] = {"": [], "identities": [], "beyond the source": []}
    for claim in claims:
        if claim.beyond is not None:
            categories["beyond the source"].append(claim)
        elif claim.is_identity:
            categories["identities"].append(claim)
        else:
            categories[""].append(claim)
    return {name: members for name, members in categories.items() if members}


def status_counts(claims: Iterable[ClaimEntry]) -> dict[str, int]:
    """Count the claims of each status that occurs, in the order in which views list them."""
    counts = Counter(claim.status for claim in claims)
    return {name: counts[name] for name in _STATUSES if counts[name]}


def status_count_text(status_name: str, claims: Iterable[ClaimEntry]) -> str:
    """Say how many of the claims have this status: "2 findings", "5 supported (1 unverified)"."""
    matching = [claim for claim in claims if claim.status == status_name]
    if status_name in _STATUSES_THAT_ARE_NOUNS:
        text = plural(len(matching), status_name)
    else:
        text = f"{len(matching)} {status_name}"
    unverified_count = sum(claim.is_unverified for claim in matching)
    if unverified_count:
        text += f" ({unverified_count} unverified)"
    return text


def by_reason_left_out(omitted: list[OmittedClaim]) -> dict[str, list[OmittedClaim]]:
    """Group omitted claims by their reason. The key of each group is the sentence to show above it.

    An example is {"Left out 2 claims: too slow": [first, second]}. A claim without a reason was
    simply not selected.
    """
    claims_by_reason: dict[str | None, list[OmittedClaim]] = {}
    for claim in omitted:
        claims_by_reason.setdefault(claim.reason, []).append(claim)
    return {
        _left_out_sentence(len(claims), reason or "not selected."): claims
        for reason, claims in claims_by_reason.items()
    }


def _left_out_sentence(count: int, reason: str) -> str:
    """Say how many claims were omitted for one reason."""
    return f"Left out {plural(count, 'claim')}: {reason}"


def range_name(checks: Iterable[Check]) -> str:
    """Name the checks' ranges for the legend of their plots: "95% range", "90% or 95% range"."""
    levels = sorted({check.level for check in checks})
    if not levels:
        return "range"
    return f"{' or '.join(map(percent, levels))} range"


# A run


def run_title(record: Record) -> str:
    """Return the heading of the run's reports."""
    return record.run.title or "Claims"


def run_result(record: Record) -> str:
    """Say how the whole run ended: "Passed", "Failed", "Incomplete" or "Nothing was decided"."""
    if not record.run.complete:
        return "Incomplete"
    nothing_failed = record.run.exit_code in (0, _NO_TESTS_RAN)
    if nothing_failed and not record.has_verdicts:
        return "Nothing was decided"
    return "Passed" if record.passed else "Failed"


def tally(record: Record) -> str:
    """Count the run's claims by status: "5 supported, 1 finding; identities, 2 supported"."""
    tallies = []
    for category, claims in by_category(record.claims).items():
        counts = ", ".join(status_count_text(name, claims) for name in status_counts(claims))
        tallies.append(f"{category}, {counts}" if category else counts)
    return "; ".join(tallies) or "no claims ran"


def omissions(record: Record) -> dict[str, list[OmittedClaim]]:
    """Return sentences on the claims that the run did not cover, each with the claims it means.

    An example is {"Left out 2 claims: not selected.": [first, second]}. The sentences say as much
    as the record knows:

    - If it lists the omitted claims, each reason comes with its claims.
    - If it only counts them, each reason comes with an empty list.
    - If it only knows that the run was partial, one sentence quotes pytest's arguments.
    """
    selection = record.run.selection
    if selection.omitted:
        return by_reason_left_out(selection.omitted)
    count_by_reason = selection.left_out  # a record from an older release has only these counts
    if count_by_reason:
        sentences = [_left_out_sentence(count, why) for why, count in count_by_reason.items()]
        return {sentence: [] for sentence in sorted(sentences)}
    if _was_asked_for_only_some(record):
        return {f"Only these claims were asked for: {' '.join(selection.args)}": []}
    return {}


def _was_asked_for_only_some(record: Record) -> bool:
    """Return whether the run lacks claims by its user's choice, and not because it broke off."""
    return record.run.partial and record.run.complete


def run_facts(record: Record) -> list[str]:
    """Return sentences on the whole run: its trials, and how far its results can be trusted."""
    run = record.run
    facts = _facts_on_trials(record)
    sum_of_alphas = run.error_bound  # over all checks. It may exceed 1, which a chance can't.
    if sum_of_alphas:
        bound_in_percent = min(100 * sum_of_alphas, 100)
        facts.append(f"The chance of any wrong verdict is at most {bound_in_percent:.3g}%.")
    return facts + _facts_on_checks(record)


def _facts_on_trials(record: Record) -> list[str]:
    """Say which seed block the run used, and how many trials it computed or borrowed.

    If experiments ran on examples, a second sentence counts all those calls, even the ones whose
    results no check has read.
    """
    trials = record.run.trials
    unshared = f" ({trials.unshared:,} of them unshared)" if trials.unshared else ""
    facts = [
        f"Seed block {record.run.seed}. Trials: {trials.computed:,} computed{unshared}, "
        f"{trials.shared:,} shared, {trials.reused:,} reused.",
    ]
    calls_on_examples = trials.calls
    if calls_on_examples:
        facts.append(
            f"Made {plural(calls_on_examples, 'call')} on examples in all, counting repeats and "
            "any made ahead."
        )
    return facts


def _facts_on_checks(record: Record) -> list[str]:
    """Say how many of the checks that have an estimate were verified, and stopped early."""
    all_checks = [check for claim in record.claims for check in claim.checks]
    checks = [check for check in all_checks if check.mean is not None]
    facts = [_fact_on_verified(checks, record.run.trials.repeated), _fact_on_early_stops(checks)]
    return [fact for fact in facts if fact is not None]


def _fact_on_verified(checks: list[Check], repeat_count: int) -> str | None:
    """Say how many of the checks were verified, or return None if none could have been."""
    # `verified` is None where there was nothing to repeat, as for recorded runs.
    verifiable = [check for check in checks if check.verified is not None]
    if not verifiable:
        return None
    verified_count = sum(check.verified is True for check in verifiable)
    repeats = plural(repeat_count, "repeated trial")
    return f"{verified_count:,} of {plural(len(verifiable), 'check')} verified, by {repeats}."


def _fact_on_early_stops(checks: list[Check]) -> str | None:
    """Say how many of the checks stopped early, or return None if none did."""
    early_count = sum(check.stopped_early for check in checks)
    if not early_count:
        return None
    sizes = "its size" if early_count == 1 else "their sizes"
    return (
        f"{plural(early_count, 'check')} stopped early, so {sizes} may be exaggerated. "
        "claim.measure gives a size to publish."
    )
