"""Lets SEED through pydantic's validation of a field that is an `int`.

pydantic's compiled validator makes a plain number of what it is given, so SEED can only get through
as a stand-in number. That number must not stay: `config.seed + 1`, or a generator that a
validator seeds, would silently be the same in every trial.

So SEED is put back before any of the user's code can read the model: when pydantic calls
a validator, and when it returns. Computing with the field then raises, as it does in a dataclass.
pydantic has no hook for those two moments, so a profile function (`sys.setprofile`) watches for
them, from when the stand-in is given out until that one call of pydantic ends.

A strict field never asks for a stand-in, and refuses SEED with pydantic's own error.
"""

import dataclasses
import sys
from collections import deque
from collections.abc import Iterator
from types import FrameType
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.seeds import SEED_LIMIT

# It is below 2**31, as a seed's field may demand, and is neither a trial's seed nor a round number.
_STAND_IN = SEED_LIMIT + 12_345


def lend_number(seed: Any, frame: FrameType) -> int:
    """Return the stand-in, and install the profile function that later replaces it by SEED.

    `seed` is the placeholder SEED, and `frame` is that of pydantic's code that asks for a number.
    """
    outermost = _entry_into_pydantic(frame)  # The watch lasts until this frame returns.
    # A model may have SEED in several fields, and one profile function restores them all.
    profiler = sys.getprofile()
    is_watched_already = isinstance(profiler, _SeedRestorer) and profiler.outermost is outermost
    if not is_watched_already:
        sys.setprofile(_SeedRestorer(seed, outermost))
    return _STAND_IN


def _entry_into_pydantic(frame: FrameType) -> FrameType:
    """Go up from a frame of pydantic to the one at which pydantic was entered."""
    while frame.f_back and is_pydantic(frame.f_back):
        frame = frame.f_back
    return frame


def is_pydantic(frame: FrameType) -> bool:
    """Say whether this frame runs pydantic's own code."""
    return _package_of(frame) in ("pydantic", "pydantic_core", "pydantic_settings")


def _package_of(frame: FrameType) -> str:
    """Name the top-level package whose code a frame runs."""
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users_validator(frame: FrameType) -> bool:
    """Say whether this frame runs a function of the user's that pydantic has called."""
    package = _package_of(frame)
    if is_pydantic(frame) or package == "pytest_claims" or package in sys.stdlib_module_names:
        return False
    return frame.f_back is not None and is_pydantic(frame.f_back)


def _data_given_to_validator(frame: FrameType) -> Iterator[Any]:
    """Yield each value through which a validator that is about to start could read the stand-in."""
    for argument in frame.f_locals.values():  # the locals so far are its arguments
        # pydantic's `ValidationInfo` gives a validator the earlier fields, in its `data`.
        is_info = type(argument).__name__ == "ValidationInfo"
        yield argument.data if is_info else argument


class _SeedRestorer:
    """The profile function that puts SEED in place of the stand-in, during one call of pydantic."""

    def __init__(self, seed: Any, outermost: FrameType) -> None:
        """`outermost` is the frame of that call. When it returns, this function removes itself."""
        self.outermost = outermost
        self._seed = seed
        self._previous_profiler: Any = sys.getprofile()
        # The running validators whose argument still has the stand-in, each with that argument.
        self._given_stand_in: dict[FrameType, Any] = {}

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        """Handle a call or a return. Python reports each one to the profile function."""
        if event == "call" and _is_users_validator(frame):
            self._before_validator(frame)
        elif event == "return" and frame in self._given_stand_in:
            self._after_validator(frame, result)
        elif event == "return" and frame is self.outermost:
            self._after_pydantic(frame, result)

    def _before_validator(self, frame: FrameType) -> None:
        """Put SEED back in the arguments of a validator.

        An argument can only be changed in place, which is impossible for the stand-in itself or for
        a tuple that holds it. Such an argument is noted, so that `_after_validator` can check it.
        """
        for argument in _data_given_to_validator(frame):
            restored = self._restore(argument, seen=set())
            if restored is not argument:  # it could not be changed in place
                self._given_stand_in[frame] = argument

    def _after_validator(self, frame: FrameType, result: Any) -> None:
        """Refuse a validator that was given the stand-in, unless it has returned that unchanged."""
        argument = self._given_stand_in.pop(frame)
        # A validator that has raised also differs here, since Python reports its result as None.
        if result != argument:
            self._uninstall()  # the error ends the watch
            raise _no_value_error(f"The validator {frame.f_code.co_name} changes or refuses it")

    def _after_pydantic(self, frame: FrameType, result: Any) -> None:
        """Stop watching, and put SEED back in the model that pydantic has made.

        A result that can't be changed in place, such as the bare stand-in, is refused.
        """
        self._uninstall()
        for value in frame.f_locals.values():  # `__init__` returns nothing, but has `self`
            self._restore(value, seen=set())
        restored = self._restore(result, seen=set())
        if restored is not result:  # it could not be changed in place
            raise _no_value_error("pydantic was asked for its value")

    def _uninstall(self) -> None:
        """Put back the profile function that was there before."""
        if hasattr(self._previous_profiler, "enable"):  # cProfile's, which is no Python function
            self._previous_profiler.enable()
        else:
            sys.setprofile(self._previous_profiler)

    def _restore(self, value: Any, seen: set[int]) -> Any:
        """Return the value with SEED in place of each stand-in within it.

        Most values are changed in place, and returned. A different object comes back only for the
        stand-in itself, and for a tuple or a set that holds it. `seen` has the ids of the objects
        that have been visited already, so that a cycle does no harm.
        """
        if type(value) in (int, float) and value == _STAND_IN:
            return self._seed
        if isinstance(value, tuple | set | frozenset):
            return self._rebuilt_with_seed(value, seen)
        if id(value) not in seen:
            seen.add(id(value))
            self._restore_in_place(value, seen)
        return value

    def _rebuilt_with_seed(self, value: Any, seen: set[int]) -> Any:
        """Return a new tuple or set with SEED in it, or the same one if no item is replaced."""
        items = [self._restore(item, seen) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        rebuild = getattr(value, "_make", type(value))  # a named tuple has `_make`
        return rebuild(items)

    def _restore_in_place(self, value: Any, seen: set[int]) -> None:
        """Put SEED back within a dict, a list, a deque, a model or a dataclass."""
        if isinstance(value, dict | list | deque):
            self._restore_items(value, seen)
        elif hasattr(type(value), "__pydantic_fields_set__"):  # a model
            # A model keeps its declared fields in one dict, and any undeclared ones in another.
            # `_restore` changes a dict in place, so its result is not needed.
            self._restore(vars(value), seen)
            self._restore(getattr(value, "__pydantic_extra__", None), seen)
        elif dataclasses.is_dataclass(type(value)):
            self._restore_fields(value, seen)

    def _restore_items(self, container: Any, seen: set[int]) -> None:
        """Put SEED back among the items of a dict, a list or a deque."""
        entries = container.items() if isinstance(container, dict) else enumerate(container)
        for key, old in list(entries):
            new = self._restore(old, seen)
            if new is not old:
                container[key] = new

    def _restore_fields(self, instance: Any, seen: set[int]) -> None:
        """Put SEED back among the fields of a dataclass."""
        for field in dataclasses.fields(instance):
            old = getattr(instance, field.name, None)
            new = self._restore(old, seen)
            if new is not old:
                object.__setattr__(instance, field.name, new)  # it may be frozen


def _no_value_error(cause: str) -> ClaimError:
    """Build the error for a configuration that needs the value of SEED as it is validated."""
    return ClaimError(
        f"SEED has no value until a trial runs. {cause}, and every trial would get the same result "
        "of that. Build the configuration inside the experiment, from the seed that it is given."
    )
