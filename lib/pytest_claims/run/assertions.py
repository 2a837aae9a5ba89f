"""Telling a failed assertion on a check from a bug in the code that follows the check.

In a claim that is marked `expect_refuted`, the refuted check returns, and the test's code goes on.
That code may take support for granted:

    check = claim.greater(a, b)
    gain = check.estimate
    assert gain > 0

Such a failure only repeats the finding, and is forgiven. Any other exception makes the claim an
error. To tell them apart, this module reads the source of the failing line, and looks for a
variable that holds a check or was computed from one. It follows only plain assignments within a
function. Where it has no source, or loses the trail, the failure counts as an error.
"""

import ast
import linecache
import traceback
from collections.abc import Sequence
from types import FrameType

from pytest_claims.checks.claim import Claim
from pytest_claims.record import Check


def is_assertion_on(checks: Sequence[Check], error: BaseException | None) -> bool:
    """Say whether `error` is a failed assertion on one of the checks, or on a value taken from one.

    Every frame of the traceback counts, since the assertion may lie in a helper such as
    `np.testing.assert_allclose(check.estimate, 1)`.
    """
    if not isinstance(error, AssertionError):
        return False
    frames_and_lines = traceback.walk_tb(error.__traceback__)
    return any(_line_uses_a_check(frame, line, checks) for frame, line in frames_and_lines)


def _line_uses_a_check(frame: FrameType, line: int, checks: Sequence[Check]) -> bool:
    """Say whether the statement at a frame's line mentions a variable that stems from a check.

    After `gain = check.estimate`, both `check` and `gain` stem from a check.
    """
    check_variables = _variables_holding_check_or_claim(frame, checks)
    if not check_variables:
        return False
    # Go down the function, adding each variable that is computed from one of those found so far.
    for statement in _statements_up_to(frame, line):
        mentions_a_check = bool(_variables_in(statement) & check_variables)
        if _includes_line(statement, line):  # this is the statement that failed
            return mentions_a_check
        if mentions_a_check:
            check_variables |= _variables_assigned_by(statement)
    return False  # there is no source, or the line is no assignment, assertion or call


def _includes_line(statement: ast.stmt, line: int) -> bool:
    """Say whether a statement, which may have several lines, includes this one."""
    return statement.lineno <= line <= (statement.end_lineno or 0)


def _variables_assigned_by(statement: ast.stmt) -> set[str]:
    """Return the variables to the left of an assignment's "=", or none for another statement."""
    if not isinstance(statement, ast.Assign):
        return set()
    return {name for target in statement.targets for name in _variables_in(target)}


def _variables_holding_check_or_claim(frame: FrameType, checks: Sequence[Check]) -> set[str]:
    """Return the names of a frame's local variables that hold one of the checks, or a claim."""
    # The claim counts because of `assert claim.greater(a, b).estimate > 0`.
    return {
        name
        for name, value in frame.f_locals.items()
        if isinstance(value, Claim) or any(value is check for check in checks)
    }


def _statements_up_to(frame: FrameType, last_line: int) -> list[ast.stmt]:
    """Return the assignments, assertions and calls of a frame's function, in order, up to a line.

    The list is empty if the source can't be read.
    """
    source = "".join(linecache.getlines(frame.f_code.co_filename))
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    first_line = frame.f_code.co_firstlineno
    statements: list[ast.stmt] = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.Assign | ast.Assert | ast.Expr)
        and first_line <= node.lineno <= last_line
    ]
    return sorted(statements, key=lambda statement: statement.lineno)


def _variables_in(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
