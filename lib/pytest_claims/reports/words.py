"""Numbers and verdicts in plain words, the same in every view."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise

from pytest_claims.record import Check, ClaimEntry, Record

STATUSES = ("supported", "finding", "refuted", "inconclusive", "error", "skipped", "not run")

T_ASSUMPTION = (
    "The t rule assumes roughly normal seeds, and can be wrong when values are skewed or a rare "
    "run diverges."
)

SEEDS_IN_A_ROW = (
    "Seeds 0, 1, 2, ... overlap if an experiment uses seed + fold: set claims_seed = 1 to be safe."
)

_NO_TESTS_RAN = 5  # pytest's exit code, as when every file skipped itself
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without control characters and colour codes."""
    return _CONTROL.sub("", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def formatter(values: Iterable[float | None]) -> Callable[[float], str]:
    """Formats to three digits, or to as many more as keep these values apart."""
    known = sorted({value for value in values if value is not None})
    digits = 3
    while digits < 15 and any(f"{a:.{digits}g}" == f"{b:.{digits}g}" for a, b in pairwise(known)):
        digits += 1
    return lambda value: f"{float(f'{value + 0.0:.{digits}g}'):.{max(digits, 6)}g}"


def _formatter(check: Check) -> Callable[[float], str]:
    return formatter([check.mean, *check.interval, *check.region, check.printed])


def needs_attention(claim: ClaimEntry) -> bool:
    return not claim.is_as_expected and (claim.verdict is not None or claim.outcome == "not run")


def title(claim: ClaimEntry) -> str:
    statement = claim.statement or claim.id
    return f"{statement} [{claim.parameters}]" if claim.parameters else statement


def counts(record: Record) -> dict[str, int]:
    found = Counter(claim.status for claim in record.claims)
    return {name: found[name] for name in STATUSES if found[name]}


def count_text(name: str, count: int) -> str:
    return plural(count, name) if name in ("finding", "error") else f"{count} {name}"


def headline(record: Record) -> str:
    if not record.run.complete:
        return "Incomplete"
    if not record.has_verdicts and record.run.exit_code in (0, _NO_TESTS_RAN):
        return "Nothing was decided"
    return "Passed" if record.passed else "Failed"


def tally(record: Record) -> str:
    return ", ".join(count_text(*entry) for entry in counts(record).items()) or "no claims ran"


def facts(record: Record) -> list[str]:
    """What a reader should know about the run as a whole."""
    run, trials = record.run, record.run.trials
    unshared = f" ({trials.unshared:,} of them unshared)" if trials.unshared else ""
    lines = [
        f"Seed block {run.seed}. Trials: {trials.computed:,} computed{unshared}, "
        f"{trials.shared:,} shared, {trials.reused:,} reused.",
    ]
    if run.error_bound:
        percent = min(100 * run.error_bound, 100)
        lines.append(f"The chance of any wrong verdict is at most {percent:.3g}%.")
    checks = [check for claim in record.claims for check in claim.checks if check.mean is not None]
    if any(check.verified is not None for check in checks):
        verified = sum(bool(check.verified) for check in checks)
        repeats = plural(trials.repeated, "repeated trial")
        lines.append(f"{verified:,} of {plural(len(checks), 'check')} verified, by {repeats}.")
    if not run.seed_chosen and any(check.rule for check in checks):
        lines.append(SEEDS_IN_A_ROW)
    return lines


def region(check: Check) -> str:
    show = _formatter(check)
    low, high = check.region
    if check.printed is not None and high is not None:
        return f"{show(check.printed)} +/- {high - check.printed:.3g}"
    if low is not None and high is not None:
        return f"between {show(low)} and {show(high)}"
    if low is not None:
        return f"above {show(low)}"
    return "-" if high is None else f"below {show(high)}"


def estimate(check: Check) -> str:
    """`[low estimate high]`, or the bare mean where there is no inference."""
    if check.mean is None:
        return "-"
    show = _formatter(check)
    if check.verb == "reproduces" or (check.identical and check.verdict == "supported"):
        return show(check.mean)
    low, high = check.interval
    ends = ["-inf" if low is None else show(low), "inf" if high is None else show(high)]
    return f"[{ends[0]} {show(check.mean)} {ends[1]}]"


def brief(check: Check) -> str:
    label = f"{check.label}: " if check.label else ""
    if check.mean is None:
        return f"{label}no estimate after {plural(len(check.numbers), 'seed')}"
    return f"{label}{estimate(check)}, claimed {region(check)}, {plural(len(check.seeds), 'seed')}"


def sentence(check: Check) -> str:
    """What was measured, against what was claimed."""
    if check.mean is None:
        return check.error or "There is no estimate."
    seeds = plural(len(check.seeds), "seed")
    if check.verb == "reproduces":
        return f"The mean on {seeds} is {estimate(check)}; the published figure is {region(check)}."
    if check.identical and check.verdict == "supported":
        return (
            f"The two functions agree on all {seeds}, so on most seeds the difference is "
            f"{estimate(check)}; the claim needs it {region(check)}."
        )
    if check.verb == "usually":
        found = f"The condition held on {round(sum(check.numbers))} of {seeds}, a share of"
    else:
        found = f"Over {seeds}, the mean {'' if is_against_zero(check) else 'difference '}is"
    return f"{found} {estimate(check)}; the claim needs it {region(check)}."


def side_count(check: Check) -> str | None:
    """What holds of a mean's seeds without any assumption."""
    if check.verb in ("usually", "reproduces") or check.mean is None:
        return None
    return f"{check.on_claimed_side:,} of {plural(len(check.seeds), 'seed')} were {region(check)}."


def verification(check: Check) -> str | None:
    if check.verified is None or check.mean is None:
        return None
    return (
        "Verified: a repeat gave the same result."
        if check.verified
        else "Not verified by a repeat."
    )


def is_against_zero(check: Check) -> bool:
    return check.sides[1:] == ["0"]


def advice(check: Check) -> str | None:
    """What to do about an inconclusive check."""
    if check.verdict != "inconclusive":
        return None
    if check.identical:
        return (
            "All values are identical, which gives no verdict: the experiment probably ignores its "
            "seed, or the argument that tells the two sides apart. For what really is constant, "
            "use claim.usually."
        )
    if check.more_seeds is None:
        return (
            "The effect sits on the boundary of the claimed region, as far as these seeds can "
            "tell, so more seeds may never decide it."
        )
    budget = 2 * (len(check.seeds) + check.more_seeds)
    return (
        f"About {plural(_rounded(check.more_seeds), 'more seed')} would decide it, if the effect "
        f"stays as measured. To leave room, set max_seeds={_rounded(budget)}."
    )


def _rounded(count: int) -> int:
    step = 10 ** max(len(str(count)) - 2, 0)
    return int(math.ceil(count / step) * step)


def statement(check: Check) -> str:
    """The verdict, what it rests on, and what to do about it."""
    label = f" ({check.label})" if check.label else ""
    lines = [f"{str(check.verdict).capitalize()}{label}: {sentence(check)}", advice(check)]
    return "\n".join([*filter(None, lines), *check.notes])


def failure(check: Check) -> str:
    return f"{statement(check)}\nMeasured: {measured(check)}"


def measured(check: Check) -> str:
    return check.sides[0] if is_against_zero(check) else " - ".join(check.sides)


def rule(check: Check) -> str:
    """The rule, its assumption, and what so few seeds can have missed."""
    if check.rule is None:
        return "No inference: the mean on fixed seeds is compared with the figure."
    limits = f"alpha {check.alpha:g}, at most {check.max_seeds} seeds"
    if check.rule == "betting":
        return f"Betting confidence sequence, {limits}. It holds for any distribution."
    text = f"t confidence sequence, {limits}. {T_ASSUMPTION}"
    if check.seeds:
        rare = 1 - check.alpha ** (1 / len(check.seeds))
        text += f" An outcome rarer than {rare:.0%} may not have been seen."
    return text


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2g} s" if 0.01 <= seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def sections(claims: list[ClaimEntry]) -> dict[str, list[ClaimEntry]]:
    grouped: dict[str, list[ClaimEntry]] = {}
    for claim in claims:
        grouped.setdefault(claim.section.rstrip(".") or "Claims", []).append(claim)
    return grouped


def date(started: str) -> str:
    """A record's start time, to the minute."""
    return f"{started[:10]} {started[11:16]} UTC" if started else "undated"
