"""What a new interpreter has in the place of a patch whose value could not be sent to it.

Leaving the original there would let a trial make the real call that the patch was to prevent. To
give up at once would be too strict, since most experiments never use such a patch. A trap does
nothing until it is used. Then it trips the `Alarm`, which tells the claim's process and raises.
"""

import sys
from types import FrameType
from typing import Any, NoReturn

from pytest_claims.trials.patches.site import ABSENT
from pytest_claims.trials.reimport.alarm import Alarm


class Trap:
    """An object that trips the alarm when it is used in almost any way.

    The plugin's own code gets the original instead, since it has to work on even if the claim has
    patched something as basic as `open`.
    """

    __slots__ = ("_alarm", "_original", "_reason")

    def __init__(self, reason: str, alarm: Alarm, original: Any) -> None:
        """`reason` is the alarm's message. `original` is what the trap replaces, or else ABSENT."""
        self._reason = reason
        self._alarm = alarm
        self._original = original

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._may_use_original():
            return self._original(*arguments, **keywords)
        return self._trip()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """Answer `instance.method`, where the trap has replaced a method of the class.

        The plugin's code gets the original method, bound as usual. All other code gets the trap
        itself, which trips the alarm only if that code goes on to use it.
        """
        if self._may_use_original() and hasattr(self._original, "__get__"):
            return self._original.__get__(instance, owner)
        return self

    def __getattr__(self, name: str) -> Any:
        """Trip the alarm when an attribute is read, unless the plugin's code is the reader.

        The plugin's code gets the original's attribute. A special name such as `__wrapped__` is
        reported as missing, to any reader.
        """
        if name.startswith("__"):  # `inspect`, `copy` and the like are only looking.
            raise AttributeError(name)
        if self._may_use_original():
            return getattr(self._original, name)
        return self._trip()

    def _trip(self, *_: Any) -> NoReturn:
        """Trip the alarm. This takes any arguments, so that it can serve as each method below."""
        self._alarm.trip(self._reason)

    # Python looks these up on the class, without asking `__getattr__`.
    __bool__ = __len__ = __iter__ = __next__ = __contains__ = __getitem__ = __setitem__ = _trip
    __enter__ = __exit__ = __aenter__ = __aexit__ = __await__ = __array__ = __fspath__ = _trip
    __float__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __matmul__ = _trip

    def _may_use_original(self) -> bool:
        """Say whether there is an original, and the code that is using the trap is the plugin's.

        The standard library's frames are skipped, since the plugin may reach the trap through
        them, as `Path.open` calls `io.open`.
        """
        if self._original is ABSENT:
            return False
        frame: FrameType | None = sys._getframe(2)  # Frames 0 and 1 are the trap's own methods.
        while frame is not None:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package not in sys.stdlib_module_names:
                return package == "pytest_claims"
            frame = frame.f_back
        return False
