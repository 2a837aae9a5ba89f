"""Lets SEED through pydantic's validation of a field that is an `int`.

pydantic's compiled validator makes a plain number of what it is given, so SEED can only get through
as a fixed *dummy* number. That number must not stay: `config.seed + 1`, or a generator that a
validator seeds, would silently be the same in every trial.

So SEED is put back before any of the user's code can read the model: when pydantic calls
a validator, and when it returns. Computing with the field then raises, as it does in a dataclass.
pydantic has no hook for those two moments, so a profile function (`sys.setprofile`) watches for
them, from when the dummy is given out until that one call of pydantic ends.

A strict field never asks for a dummy, and refuses SEED with pydantic's own error.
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
_DUMMY = SEED_LIMIT + 12_345


def lend_number(seed: Any, frame: FrameType) -> int:
    """Return a dummy number for pydantic to validate, and arrange for SEED to replace it later.

    `seed` is the placeholder SEED, and `frame` is that of pydantic's code that asks for a number.
    """
    entry_frame = _entry_into_pydantic(frame)  # The watch lasts until this frame returns.
    # A model may have SEED in several fields. The watcher for the first field restores them all.
    if not _is_watched_already(entry_frame):
        sys.setprofile(_ValidationWatcher(seed, entry_frame))
    return _DUMMY


def _is_watched_already(entry_frame: FrameType) -> bool:
    """Say whether the current profile function is the watcher for this call of pydantic."""
    profiler = sys.getprofile()
    return isinstance(profiler, _ValidationWatcher) and profiler.entry_frame is entry_frame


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
    """Yield each value through which a validator that is about to start could read the dummy."""
    for argument in frame.f_locals.values():  # the locals so far are its arguments
        # pydantic's `ValidationInfo` gives a validator the earlier fields, in its `data`.
        is_info = type(argument).__name__ == "ValidationInfo"
        yield argument.data if is_info else argument


class _ValidationWatcher:
    """The profile function that puts SEED in place of the dummy, during one call of pydantic."""

    def __init__(self, seed: Any, entry_frame: FrameType) -> None:
        """`entry_frame` is the frame of that call. When it returns, the watch ends."""
        self.entry_frame = entry_frame
        self._seed = seed
        self._previous_profiler: Any = sys.getprofile()
        # The running validators whose argument still has the dummy, each with that argument.
        self._unrestored_arguments: dict[FrameType, Any] = {}

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        """React when a user's validator starts or returns, and when pydantic itself returns.

        Python calls this at every call and return of a function. On a return, `result` is the
        returned value.
        """
        if event == "call" and _is_users_validator(frame):
            self._before_validator(frame)
        elif event == "return" and frame in self._unrestored_arguments:
            self._after_validator(frame, result)
        elif event == "return" and frame is self.entry_frame:
            self._after_pydantic(frame, result)

    def _before_validator(self, frame: FrameType) -> None:
        """Put SEED back in a validator's arguments, and note an argument for which that fails."""
        for argument in _data_given_to_validator(frame):
            is_restored = _try_to_put_back(self._seed, argument)
            if not is_restored:
                self._unrestored_arguments[frame] = argument

    def _after_validator(self, frame: FrameType, result: Any) -> None:
        """Refuse a validator whose argument held the dummy, unless it has returned that argument.

        A validator that returns `seed + 1` has computed with the dummy, and SEED can't be put back
        into the sum. A validator that has raised is refused too, since Python reports its result as
        None.
        """
        argument = self._unrestored_arguments.pop(frame)
        if result != argument:
            self._uninstall()  # the error ends the watch
            raise _no_value_error(f"The validator {frame.f_code.co_name} changes or refuses it")

    def _after_pydantic(self, frame: FrameType, result: Any) -> None:
        """Stop watching, and put SEED back in the model or other value that pydantic has made.

        This raises if pydantic returns a value that can't be changed in place, such as the bare
        dummy number.
        """
        self._uninstall()
        # A model's `__init__` returns nothing, so the new model is found among the locals, as
        # `self`. Other locals may keep the dummy, which does no harm as the frame is ending.
        for value in frame.f_locals.values():
            _try_to_put_back(self._seed, value)
        is_restored = _try_to_put_back(self._seed, result)
        if not is_restored:
            raise _no_value_error("pydantic was asked for its value")

    def _uninstall(self) -> None:
        """Put back the profile function that was there before."""
        # cProfile's profiler is no Python function, and has to install itself.
        is_cprofile = hasattr(self._previous_profiler, "enable")
        if is_cprofile:
            self._previous_profiler.enable()
        else:
            sys.setprofile(self._previous_profiler)


def _try_to_put_back(seed: Any, value: Any) -> bool:
    """Change a value in place, so that it has SEED for each dummy. Return whether that worked.

    It can't work for the dummy itself, nor for a tuple or a set that holds it.
    """
    value_with_seed = _DummyReplacer(seed).with_seed(value)
    # Another object comes back only if the given one has a dummy that it can't be rid of.
    return value_with_seed is value


class _DummyReplacer:
    """Walks through one value, and replaces each dummy within it by SEED."""

    def __init__(self, seed: Any) -> None:
        self._seed = seed
        self._visited_ids: set[int] = set()  # so that a cycle does no harm

    def with_seed(self, value: Any) -> Any:
        """Return the value with SEED in place of each dummy within it.

        The dummy itself gives SEED, and a tuple or a set that holds it gives a new tuple or set.
        Any other value is returned as the same object, after it has been changed in place.
        """
        if type(value) in (int, float) and value == _DUMMY:
            return self._seed
        if isinstance(value, tuple | set | frozenset):
            return self._rebuilt_with_seed(value)
        if id(value) not in self._visited_ids:
            self._visited_ids.add(id(value))
            self._restore_in_place(value)
        return value

    def _rebuilt_with_seed(self, value: Any) -> Any:
        """Return a new tuple or set with SEED in it, or the same one if no item is replaced."""
        items = [self.with_seed(item) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        rebuild = getattr(value, "_make", type(value))  # a named tuple has `_make`
        return rebuild(items)

    def _restore_in_place(self, value: Any) -> None:
        """Put SEED back within a dict, a list, a deque, a model or a dataclass."""
        if isinstance(value, dict | list | deque):
            self._restore_items(value)
        elif hasattr(type(value), "__pydantic_fields_set__"):  # a model
            self._restore_model(value)
        elif dataclasses.is_dataclass(type(value)):
            self._restore_fields(value)

    def _restore_model(self, model: Any) -> None:
        """Put SEED back among the declared fields of a pydantic model, and any extra ones."""
        # Each kind of field has a dict, which `with_seed` changes in place.
        self.with_seed(vars(model))
        self.with_seed(getattr(model, "__pydantic_extra__", None))

    def _restore_items(self, container: Any) -> None:
        """Put SEED back among the items of a dict, a list or a deque."""
        entries = container.items() if isinstance(container, dict) else enumerate(container)
        for key, old in list(entries):
            new = self.with_seed(old)
            if new is not old:
                container[key] = new

    def _restore_fields(self, instance: Any) -> None:
        """Put SEED back among the fields of a dataclass."""
        for field in dataclasses.fields(instance):
            old = getattr(instance, field.name, None)
            new = self.with_seed(old)
            if new is not old:
                object.__setattr__(instance, field.name, new)  # it may be frozen


def _no_value_error(cause: str) -> ClaimError:
    """Build the error for a configuration that needs the value of SEED as it is validated.

    `cause` begins a sentence of the message, as in "pydantic was asked for its value".
    """
    return ClaimError(
        f"SEED has no value until a trial runs. {cause}, and every trial would get the same result "
        "of that. Build the configuration inside the experiment, from the seed that it is given."
    )
