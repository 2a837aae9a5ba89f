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

    def candidates(self, keywords: Collection[str]) -> list[ast.Call]:
        """Return the calls in the source that this one may be: as a rule one, and none if unknown.

        `keywords` are the names of the arguments that the call has passed. They narrow the choice
        inside an `assert` statement, where the position alone does not tell the calls apart.
        """
        start, end = self._span()
        nodes = _calls_and_asserts_ending_at(end, self._syntax_tree())
        statement = _assert_starting_at(start, nodes)
        if statement is not None:  # The span is a whole assert, so any call within it may be meant.
            calls = [part for part in ast.walk(statement) if isinstance(part, ast.Call)]
            return [call for call in calls if _may_be_trial_call(call, keywords)]
        return [node for node in nodes if isinstance(node, ast.Call)]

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


def _assert_starting_at(start: _Position, nodes: list[ast.Assert | ast.Call]) -> ast.Assert | None:
    """Return the `assert` statement among these nodes that starts at this position, if any."""
    for node in nodes:
        if isinstance(node, ast.Assert) and _start_of(node) == start:
            return node
    return None


def _start_of(node: ast.Assert) -> _Position:
    return node.lineno, node.col_offset


def _calls_and_asserts_ending_at(end: _Position, tree: ast.Module) -> list[ast.Assert | ast.Call]:
    """List the calls and the `assert` statements of a file that end at this position.

    Their starts are not compared. For a method that is called on a later line than its object,
    Python records the method's name as the start, while the syntax tree starts at the object.
    """
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Assert | ast.Call) and (node.end_lineno, node.end_col_offset) == end
    ]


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
    written = {keyword.arg for keyword in call.keywords}
    if None in written:  # None stands for `**kwargs`, which may supply all the other keywords
        return written - {None} <= set(keywords)
    return written == set(keywords)
