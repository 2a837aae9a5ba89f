"""Telling a failed assertion on a check from a bug in the code that follows the check."""

import ast
import linecache
import traceback
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from pytest_claims.checks.claim import Claim
from pytest_claims.record import Check


def is_assertion_on(checks: Sequence[Check], error: BaseException | None) -> bool:
    """As `assert check.estimate > 0` is, or an assertion on a value that was taken from it."""
    if not isinstance(error, AssertionError):
        return False
    return any(_line_uses(checks, *place) for place in traceback.walk_tb(error.__traceback__))


def _line_uses(checks: Sequence[Check], frame: FrameType, line: int) -> bool:
    names = {
        name
        for name, value in frame.f_locals.items()
        if isinstance(value, Claim) or any(value is check for check in checks)
    }
    with suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)) if names else "")
        statements = [
            n for n in ast.walk(tree) if isinstance(n, ast.Assign | ast.Assert | ast.Expr)
        ]
        for statement in sorted(statements, key=lambda node: node.lineno):
            if frame.f_code.co_firstlineno <= statement.lineno <= line:
                mentioned = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name)}
                if line <= (statement.end_lineno or 0):
                    return bool(mentioned & names)
                if isinstance(statement, ast.Assign) and mentioned & names:
                    names |= {
                        node.id
                        for target in statement.targets
                        for node in ast.walk(target)
                        if isinstance(node, ast.Name)
                    }
    return False
