"""What there is to say about one check, the same in every view."""

import math

from pytest_claims.record import Check
from pytest_claims.reports import sizes
from pytest_claims.reports.words import plural

T_ASSUMPTION = (
    "The t rule assumes roughly normal seeds, and can be wrong when values are skewed or a rare "
    "run diverges."
)

_TESTS = {
    "t": "One-sided t-test, which assumes roughly normal values",
    "welch": "Welch's one-sided test, which assumes roughly normal values and is approximate",
    "binomial": "Exact binomial test",
    "betting": "Betting interval, which holds for any distribution",
}


def brief(check: Check) -> str:
    result = str(sizes.result(check))
    label = f"{check.label}: " if check.label and not result.startswith(f"{check.label} ") else ""
    claimed = "" if check.mean is None else f"; claimed: {sizes.claimed(check)}"
    return f"{label}{result}{claimed}"


def sentence(check: Check) -> str:
    """What was measured, against what was claimed."""
    if check.mean is None:
        return check.error or "There is no estimate."
    return f"{sizes.result(check)}. {expectation(check)}"


def expectation(check: Check) -> str:
    text = f"{'Claimed' if check.printed is None else 'Published'}: {sizes.claimed(check)}."
    if check.identical and check.verdict == "supported":
        text += f" The two functions agree on all {sizes.count(check)}, and so on most seeds."
    return text


def side_count(check: Check) -> str | None:
    """What holds of a mean's seeds without any assumption."""
    if check.verb in ("usually", "reproduces") or check.mean is None or check.test == "welch":
        return None
    return f"{check.on_claimed_side:,} of {sizes.count(check)} were as claimed."


def verification(check: Check) -> str | None:
    if check.verified is None or check.mean is None:
        return None
    if not check.verified:
        return (
            "Unverified: verification was turned off." if check.unverified_cause == "off" else None
        )
    return "Verified: a repeat gave the same result."


def advice(check: Check) -> str | None:
    """What to do about an inconclusive check."""
    if check.verdict != "inconclusive":
        return None
    if check.identical and check.rows:
        return "All values are identical, which gives no verdict on a mean. Use claim.usually."
    if needed := sizes.detectable(check):
        return (
            f"At alpha {check.alpha:g}, {sizes.count(check)} like these could have shown only "
            f"{needed}. Adding runs until it passes is no evidence: choose a new number first."
        )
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
    verdict = str(check.verdict).capitalize() + ", unverified" * check.is_unverified
    lines = [f"{verdict}{label}: {sentence(check)}", advice(check)]
    return "\n".join([*filter(None, lines), *check.notes])


def failure(check: Check) -> str:
    return f"{statement(check)}\nMeasured: {measured(check)}"


def measured(check: Check) -> str:
    return check.sides[0] if check.sides[1:] == ["0"] else " - ".join(check.sides)


def rule(check: Check) -> str:
    """The rule, its assumption, and what so few seeds can have missed."""
    if check.test:
        p_value = "" if check.p_value is None else f", p = {check.p_value:.2g}"
        return f"{_TESTS[check.test]}, one look, alpha {check.alpha:g}{p_value}."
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
