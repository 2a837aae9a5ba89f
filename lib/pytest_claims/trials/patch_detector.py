"""Telling when a claim can't have patched anything, so that it may borrow without a repeat.

A borrowed result must be what the claim would have computed itself. Where the claim has fixtures,
or its code has called or assigned anything outside itself, only a repeat can show that. But most
claims just build quantities and check them. This module follows a claim's code between its checks
with a profiling hook, and gives up at the first thing that it can't vouch for.
"""

import dis
import os
import sys
from functools import cache
from types import CodeType, FrameType, ModuleType
from typing import Any

UNPATCHED = "unpatched"  # the same in every worker of a run

_MOST_EVENTS = 100_000  # the hook slows code down, so it does not stay for ever
_CHANGING_OPERATIONS = {
    *("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "IMPORT_NAME"),
    *("DELETE_ATTR", "DELETE_SUBSCR", "DELETE_GLOBAL"),
}
_CHANGING_BUILTINS = {"setattr", "delattr", "exec", "eval", "next", "open", "__import__"}
_READING_METHODS = {"items", "keys", "values", "get", "copy"}


class PatchDetector:
    """`stop` names the state of the process. The name changes whenever the state may have."""

    def __init__(self) -> None:
        self._state = _new_name()
        self._skipped: FrameType | None = None  # the plugin's own call that is under way
        self._awaited: CodeType | None = None
        self._events = 0
        self._hook = self._on_event

    def start_at(self, test: CodeType) -> None:
        """The process is unpatched as this function begins."""
        self._awaited, self._skipped = test, None
        self._install()

    def resume(self) -> None:
        """Follow the code that has called the plugin, once the plugin returns to it."""
        frame = sys._getframe()
        while frame.f_back and _is_ours(frame.f_back):
            frame = frame.f_back
        self._awaited, self._skipped = None, frame
        self._install()

    def stop(self) -> str:
        is_following = sys.getprofile() is self._hook
        if is_following:
            sys.setprofile(None)
        if not is_following or self._awaited:
            self._state = _new_name()
        self._skipped = None
        return self._state

    def _install(self) -> None:
        self._events = 0
        if sys.getprofile() is None:  # a user's profiler has the right of way
            sys.setprofile(self._hook)

    def _on_event(self, frame: FrameType, event: str, called: Any) -> None:
        self._events += 1
        if self._events > _MOST_EVENTS or not self._is_harmless(frame, event, called):
            sys.setprofile(None)

    def _is_harmless(self, frame: FrameType, event: str, called: Any) -> bool:
        if self._awaited:
            if frame.f_code is not self._awaited:
                return True
            self._awaited, self._state = None, UNPATCHED
        if self._skipped:
            if event != "return" or frame is not self._skipped:
                return True
            self._skipped = None
        if event == "call" and _is_ours(frame):
            self._skipped = frame
        elif event == "call":
            return _changes_nothing(frame.f_code)
        elif event == "return":
            return frame.f_back is not None and _changes_nothing(frame.f_back.f_code)
        return event != "c_call" or _only_reads(called)


def _new_name() -> str:
    return os.urandom(8).hex()


def _is_ours(frame: FrameType) -> bool:
    name = str(frame.f_globals.get("__name__"))
    return name.startswith("pytest_claims.") and not name.startswith("pytest_claims.plugin")


@cache
def _changes_nothing(code: CodeType) -> bool:
    """Apart from its own variables, and from what the functions that it calls may do."""
    return not any(
        step.opname in _CHANGING_OPERATIONS
        or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))
        for step in dis.get_instructions(code)
    )


def _only_reads(builtin: Any) -> bool:
    owner = getattr(builtin, "__self__", None)
    if isinstance(owner, ModuleType):
        return owner.__name__ in ("builtins", "math") and builtin.__name__ not in _CHANGING_BUILTINS
    is_immutable = isinstance(owner, str | int | float | tuple)
    return is_immutable or (type(owner) is dict and builtin.__name__ in _READING_METHODS)
