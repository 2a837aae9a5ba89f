"""Claims and runs in plain words, the same in every view."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote

from pytest_claims.record import Check, ClaimEntry, Omitted, Record

STATUSES = (
    *("supported", "measured", "finding", "ruled out"),
    *("refuted", "outdated", "inconclusive", "error", "skipped", "not run"),
)

_NO_TESTS_RAN = 5  # pytest's exit code, as when every file skipped itself
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without control characters and colour codes."""
    return _CONTROL.sub("", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def range_name(checks: Iterable[Check]) -> str:
    """For the key of their plots."""
    levels = sorted({check.level for check in checks})
    return f"{' or '.join(map(percent, levels))} range".lstrip()


def needs_attention(claim: ClaimEntry) -> bool:
    return not claim.is_as_expected and (claim.verdict is not None or claim.outcome == "not run")


def title(claim: ClaimEntry) -> str:
    statement = claim.statement or claim.id
    is_whole = claim.states_parameters or not claim.parameters
    return statement if is_whole else f"{statement} [{claim.parameters}]"


def anchor(claim: ClaimEntry) -> str:
    """Made from the key alone, so that a link outlives changes to the other claims."""
    return "claim-" + quote(claim.key, safe=":", errors="backslashreplace")


def cite_anchor(claim: ClaimEntry, number: int) -> str:
    """Of the claim's phrase with this number, in `source.html`."""
    return f"cite-{number}-{anchor(claim)}"


def explanation(claim: ClaimEntry) -> str | None:
    """Of a status that the checks alone don't explain."""
    if claim.is_refuted_as_expected:
        return f"Refuted, as expected. {claim.expect_refuted}"
    if claim.is_outdated:
        return "It is supported, so its expect_refuted mark is out of date, and that fails."
    return None


def first_line(message: str | None) -> str:
    """With the next one, if it ends in a colon."""
    line = re.sub(r":\s*\n\s*", ": ", (message or "").strip(), count=1).partition("\n")[0]
    return line if len(line) <= 700 else f"{line[:700]}..."


def breakdown(claim: ClaimEntry) -> str | None:
    """Why there is no verdict on the statement. A reader should meet this before the statement."""
    why = first_line(claim.message)
    if claim.verdict == "error":
        place = f" ({claim.location})" if claim.location else ""
        return f"This claim could not be run{place}: {why}"
    return f"Skipped: {why}" if claim.outcome == "skipped" and why else None


def left_out(omitted: list[Omitted]) -> dict[str, list[Omitted]]:
    """By a sentence that says how many, and why."""
    grouped: dict[str | None, list[Omitted]] = {}
    for claim in omitted:
        grouped.setdefault(claim.reason, []).append(claim)
    return {
        f"Left out {plural(len(claims), 'claim')}: {reason or 'not selected.'}": claims
        for reason, claims in grouped.items()
    }


def omissions(record: Record) -> dict[str, list[Omitted]]:
    """Like `left_out`. A record from an older release has only the numbers."""
    selection = record.run.selection
    counted = {f"Left out {plural(n, 'claim')}: {why}" for why, n in selection.left_out.items()}
    found = left_out(selection.omitted) or {sentence: [] for sentence in sorted(counted)}
    if record.run.partial and record.run.complete and not found:
        return {f"Only these claims were asked for: {' '.join(selection.args)}": []}
    return found


def subject(record: Record) -> str:
    return record.run.title or "Claims"


def counts(claims: Iterable[ClaimEntry]) -> dict[str, int]:
    found = Counter(claim.status for claim in claims)
    return {name: found[name] for name in STATUSES if found[name]}


def status(claim: ClaimEntry) -> str:
    return ", ".join(filter(None, [claim.status, doubt(claim.checks) * claim.is_unverified]))


def doubt(checks: Iterable[Check]) -> str:
    """What stands beside a verdict that rests on these checks. Empty if they are verified."""
    causes = {check.unverified_cause for check in checks if check.is_unverified}
    return "unverified: not repeatable" if causes == {"noise"} else "unverified" * bool(causes)


def count_text(name: str, claims: Iterable[ClaimEntry]) -> str:
    """How many of them have this status: "5 supported (1 unverified)"."""
    found = [claim for claim in claims if claim.status == name]
    text = plural(len(found), name) if name in ("finding", "error") else f"{len(found)} {name}"
    unverified = sum(claim.is_unverified for claim in found)
    return f"{text} ({unverified} unverified)" if unverified else text


def outcome(record: Record) -> str:
    if not record.run.complete:
        return "Incomplete"
    if not record.has_verdicts and record.run.exit_code in (0, _NO_TESTS_RAN):
        return "Nothing was decided"
    return "Passed" if record.passed else "Failed"


def groups(claims: Iterable[ClaimEntry]) -> dict[str, list[ClaimEntry]]:
    """What is counted apart, by its name. The experiments on what the source says have none."""
    found: dict[str, list[ClaimEntry]] = {"": [], "identities": [], "beyond the source": []}
    for claim in claims:
        own = "identities" * claim.is_identity
        found[own if claim.beyond is None else "beyond the source"].append(claim)
    return {name: members for name, members in found.items() if members}


def tally(record: Record) -> str:
    parts = (
        ", ".join([group] * bool(group) + [count_text(name, claims) for name in counts(claims)])
        for group, claims in groups(record.claims).items()
    )
    return "; ".join(parts) or "no claims ran"


def facts(record: Record) -> list[str]:
    """What a reader should know about the run as a whole."""
    run, trials = record.run, record.run.trials
    unshared = f" ({trials.unshared:,} of them unshared)" if trials.unshared else ""
    lines = [
        f"Seed block {run.seed}. Trials: {trials.computed:,} computed{unshared}, "
        f"{trials.shared:,} shared, {trials.reused:,} reused.",
    ]
    if trials.calls:
        lines.append(
            f"Made {plural(trials.calls, 'call')} on examples in all, counting repeats and any "
            "made ahead."
        )
    if run.error_bound:
        percent = min(100 * run.error_bound, 100)
        lines.append(f"The chance of any wrong verdict is at most {percent:.3g}%.")
    checks = [check for claim in record.claims for check in claim.checks if check.mean is not None]
    if repeatable := [check for check in checks if check.verified is not None]:
        verified = sum(bool(check.verified) for check in repeatable)
        repeats = plural(trials.repeated, "repeated trial")
        lines.append(f"{verified:,} of {plural(len(repeatable), 'check')} verified, by {repeats}.")
    if early := sum(check.stopped_early for check in checks):
        sizes = "its size" if early == 1 else "their sizes"
        lines.append(
            f"{plural(early, 'check')} stopped early, so {sizes} may be exaggerated. "
            "claim.measure gives a size to publish."
        )
    return lines


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2g} s" if 0.01 <= seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def rough_duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds >= 2 * length:
            return plural(round(seconds / length), unit)
    return "a second or two"


def sections(claims: list[ClaimEntry]) -> dict[str, list[ClaimEntry]]:
    grouped: dict[str, list[ClaimEntry]] = {}
    for claim in claims:
        grouped.setdefault(claim.section.rstrip(".") or "Claims", []).append(claim)
    return grouped


def date(started: str) -> str:
    """A record's start time, to the minute."""
    return f"{started[:10]} {started[11:16]} UTC" if started else "undated"
