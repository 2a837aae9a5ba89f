"""From a claim's checks, and how its test ended, to its verdict and pytest's outcome."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from typing import NamedTuple

import pytest

from pytest_claims.errors import CheckFailed, ClaimError
from pytest_claims.record import Check, Verdict
from pytest_claims.reporting.words import failure, sentence
from pytest_claims.trials.sources import VERBS


class Judgement(NamedTuple):
    verdict: Verdict | None
    ending: BaseException | None  # what pytest is to see the test raise


def judge(
    checks: list[Check],
    raised: BaseException | None,
    expect_refuted: str | None,
    allow_inconclusive: bool,
    function: Callable[..., object] | None,
) -> Judgement:
    skipped = isinstance(raised, pytest.skip.Exception | pytest.xfail.Exception)
    if raised and not skipped and not isinstance(raised, CheckFailed):
        return Judgement("error", raised)
    worst = {check.verdict: check for check in reversed(checks)}
    if "error" in worst:
        return _misuse(f"A check ended in an error that the test caught:\n{worst['error'].error}")
    if skipped and not worst.keys() & {"refuted", "inconclusive"}:
        return Judgement(None, raised)
    if not checks:
        return _misuse(
            "This test takes `claim` but makes no check. Call claim.greater, claim.less, "
            "claim.equal, claim.usually or claim.reproduces."
        )
    if None in worst:
        return Judgement(None, pytest.skip.Exception("replayed one seed: no verdict"))

    if expect_refuted is not None:
        if len(checks) > 1 or _has_more_checks(function):
            return _misuse(
                "A claim marked expect_refuted makes exactly one check, since the first to be "
                "refuted ends the test. Give each check a test of its own."
            )
        if "refuted" in worst:
            return Judgement("refuted", pytest.xfail.Exception(expect_refuted))
        if "supported" in worst:
            message = f"The expect_refuted mark is out of date. Supported: {sentence(checks[0])}"
            return Judgement("supported", CheckFailed(message))

    if "refuted" in worst:
        return Judgement("refuted", CheckFailed(failure(worst["refuted"])))
    if "inconclusive" in worst:
        message = failure(worst["inconclusive"])
        ending = pytest.xfail.Exception(message) if allow_inconclusive else CheckFailed(message)
        return Judgement("inconclusive", ending)
    return Judgement("error" if raised else "supported", raised)


def _misuse(message: str) -> Judgement:
    return Judgement("error", ClaimError(message))


def _has_more_checks(function: Callable[..., object] | None) -> bool:
    """Whether the source shows a second check, which a refuted first one keeps from running."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]  # type: ignore[arg-type]
    except (OSError, TypeError, SyntaxError):
        return False
    return _count_checks(getattr(definition, "body", [])) > 1


def _count_checks(statements: list[ast.stmt]) -> int:
    count = 0
    for statement in statements:
        match getattr(statement, "value", statement):
            case ast.Call(func=ast.Attribute(value=ast.Name(id="claim"), attr=verb)):
                count += verb in VERBS
            case ast.For(body=body) | ast.While(body=body):
                count += 2 * _count_checks(body)
    return count
