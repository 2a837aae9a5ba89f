"""Lets SEED through pydantic's validation of a field that is an `int`.

pydantic's compiled validator makes a plain number of what it is given, so SEED can only get through
by lending it a stand-in. That number must not stay: `config.seed + 1`, or a generator that a
validator seeds, would silently be the same in every trial.

So SEED is put back before any of the user's code can read the model: when pydantic calls
a validator, and when it returns. Computing with the field then raises, as it does in a dataclass.
pydantic has no hook for those two moments, so a profile function (`sys.setprofile`) watches for
them, from the loan until that one call of pydantic ends.

A strict field never asks for a stand-in, and refuses SEED with pydantic's own error.
"""

import dataclasses
import sys
from collections import deque
from types import FrameType
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.seeds import SEED_LIMIT

# It is below 2**31, as a seed's field may demand, and is neither a trial's seed nor a round number.
_STAND_IN = SEED_LIMIT + 12_345


def lend_number(seed: Any, frame: FrameType) -> int:
    """Return the stand-in, and have `seed` put back wherever pydantic's running call leaves it."""
    while frame.f_back and is_pydantic(frame.f_back):
        frame = frame.f_back
    watch = sys.getprofile()
    if not (isinstance(watch, _Watch) and watch.outermost is frame):
        sys.setprofile(_Watch(seed, frame))
    return _STAND_IN


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_pydantic(frame: FrameType) -> bool:
    """Say whether this frame runs pydantic's own code."""
    return _package_of(frame) in ("pydantic", "pydantic_core", "pydantic_settings")


def _is_users_validator(frame: FrameType) -> bool:
    package = _package_of(frame)
    if is_pydantic(frame) or package == "pytest_claims" or package in sys.stdlib_module_names:
        return False
    return frame.f_back is not None and is_pydantic(frame.f_back)


class _Watch:
    """The profile function for one call of pydantic."""

    def __init__(self, seed: Any, outermost: FrameType) -> None:
        self.outermost = outermost
        self._seed = seed
        self._previous: Any = sys.getprofile()
        # The running validators that were handed the stand-in itself, each with what it got.
        self._handed: dict[FrameType, Any] = {}

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and _is_users_validator(frame):
            self._before_validator(frame)
        elif event == "return" and frame in self._handed:
            if result != self._handed.pop(frame):
                self._stop()
                raise _no_value(f"The validator {frame.f_code.co_name} changes or refuses it")
        elif event == "return" and frame is self.outermost:
            self._stop()
            for value in frame.f_locals.values():  # `__init__` returns nothing, and has `self`
                self._put_back(value, set())
            if self._put_back(result, set()) is not result:
                raise _no_value("pydantic was asked for its value")

    def _before_validator(self, frame: FrameType) -> None:
        """Put SEED back in what a validator gets. The value of its own field can't be replaced."""
        for value in frame.f_locals.values():
            if type(value).__name__ == "ValidationInfo":
                value = value.data
            if self._put_back(value, set()) is not value:
                self._handed[frame] = value

    def _stop(self) -> None:
        if hasattr(self._previous, "enable"):  # cProfile's, which is no Python function
            self._previous.enable()
        else:
            sys.setprofile(self._previous)

    def _put_back(self, value: Any, seen: set[int]) -> Any:
        """Return the value with SEED for each stand-in. What can be changed in place, is."""
        if type(value) in (int, float) and value == _STAND_IN:
            return self._seed
        if isinstance(value, tuple | set | frozenset):
            items = [self._put_back(item, seen) for item in value]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return getattr(value, "_make", type(value))(items)
        if id(value) in seen:
            return value
        seen.add(id(value))
        if isinstance(value, dict | list | deque):
            entries = value.items() if isinstance(value, dict) else enumerate(value)
            for key, old in list(entries):
                new = self._put_back(old, seen)
                if new is not old:
                    value[key] = new
        elif hasattr(type(value), "__pydantic_fields_set__"):  # a model
            self._put_back(vars(value), seen)
            self._put_back(getattr(value, "__pydantic_extra__", None), seen)
        elif dataclasses.is_dataclass(type(value)):
            for field in dataclasses.fields(value):
                old = getattr(value, field.name, None)
                new = self._put_back(old, seen)
                if new is not old:
                    object.__setattr__(value, field.name, new)
        return value


def _no_value(cause: str) -> ClaimError:
    return ClaimError(
        f"SEED has no value until a trial runs. {cause}, and every trial would get the same result "
        "of that. Build the configuration inside the experiment, from the seed that it is given."
    )
