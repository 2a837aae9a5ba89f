"""Finds the syntax of a user's call of `trial`, so that a gate can see which values are literals.

Most trials never need it. So only the caller's code and its current instruction are noted at the
call, and the source is read when `.at` asks. Python records the span of source behind each
instruction, which tells apart two calls on one line and does not care what `trial` was imported as.

There is one exception. pytest compiles an `assert` statement anew, and gives each call in it the
span of the whole statement. Every call there that has the right keywords is then a candidate.
"""

import ast
import linecache
import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from types import CodeType

from pytest_claims.trials.fingerprints.project import callers_frame

_BYTES_PER_INSTRUCTION = 2

_Position = tuple[int | None, int | None]  # a line and a column, where Python has recorded them


@dataclass(frozen=True)
class CallSite:
    """The place in the user's code from which the plugin was called."""

    file: str
    code: CodeType  # that of the calling function or module
    offset: int  # the position of the calling instruction in that code, in bytes

    @classmethod
    def of_caller(cls) -> "CallSite":
        """Return the innermost call that is being made from outside the plugin."""
        frame = callers_frame()
        file = frame.f_code.co_filename
        # After the project's folder is moved, pytest's cached bytecode still has the old path,
        # while `__file__` has the new one. So that is preferred if it names the same file.
        module_file = frame.f_globals.get("__file__") or ""
        if os.path.basename(module_file) == os.path.basename(file):
            file = module_file
        return cls(file, frame.f_code, frame.f_lasti)

    def possible_calls(self, keywords: Collection[str]) -> list[ast.Call]:
        """Return the syntax of each call in the source that may be this call of `trial`.

        Usually there is exactly one, and there is none if the source can't be found. Inside an
        `assert` statement, the position does not tell the calls apart. There, every call is
        returned that passes these `keywords`, which are the names that `trial` was given.
        """
        start, end = self._span()
        tree = self._syntax_tree()
        statement = _assert_spanning(start, end, tree)
        if statement is not None:
            return [call for call in _calls_in(statement) if _may_be_trial_call(call, keywords)]
        # Only the end is compared. For `a.b()` on two lines, Python records the start of `b`,
        # while the syntax tree starts at `a`.
        return [call for call in _calls_in(tree) if _end_of(call) == end]

    def _span(self) -> tuple[_Position, _Position]:
        """Return where the source of the calling instruction starts, and where it ends."""
        # `co_positions` yields one span of source for each instruction, in their order.
        instruction_index = self.offset // _BYTES_PER_INSTRUCTION
        spans_from_there = islice(self.code.co_positions(), instruction_index, None)
        line, end_line, column, end_column = next(spans_from_there)
        return (line, column), (end_line, end_column)

    def _syntax_tree(self) -> ast.Module:
        """Parse the calling file as it is now."""
        linecache.checkcache(self.file)  # forgets the file if it has changed
        return _parse("".join(linecache.getlines(self.file)))


def _assert_spanning(start: _Position, end: _Position, tree: ast.Module) -> ast.Assert | None:
    """Return the `assert` statement that starts and ends at these positions, if there is one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and _start_of(node) == start and _end_of(node) == end:
            return node
    return None


def _start_of(node: ast.Assert) -> _Position:
    return node.lineno, node.col_offset


def _end_of(node: ast.Assert | ast.Call) -> _Position:
    return node.end_lineno, node.end_col_offset


def _calls_in(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


@lru_cache(maxsize=1)  # the gates of one file follow each other
def _parse(source: str) -> ast.Module:
    """Parse a file's source. One that can't be parsed counts as empty."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module(body=[], type_ignores=[])


def _may_be_trial_call(call: ast.Call, keywords: Collection[str]) -> bool:
    """Say whether this call has the form `trial(fn, ...)`, with exactly these keywords."""
    if len(call.args) != 1:  # the function is the only positional argument of `trial`
        return False
    written = {keyword.arg for keyword in call.keywords if keyword.arg is not None}
    unpacks_a_dict = any(keyword.arg is None for keyword in call.keywords)
    if unpacks_a_dict:  # `**options` may supply all the other keywords
        return written <= set(keywords)
    return written == set(keywords)
