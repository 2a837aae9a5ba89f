"""What a new interpreter has in the place of a patch that could not be sent to it."""

import sys
from types import FrameType
from typing import Any, NoReturn

from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.patch_site import ABSENT


class Trap:
    """Trips the alarm when it is used. The plugin's own code gets the original instead."""

    __slots__ = ("_alarm", "_original", "_reason")

    def __init__(self, reason: str, alarm: Alarm, original: Any) -> None:
        self._reason = reason
        self._alarm = alarm
        self._original = original

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._serves_the_plugin():
            return self._original(*arguments, **keywords)
        return self._trip()

    def __get__(self, instance: Any, kind: type | None = None) -> Any:
        if self._serves_the_plugin() and hasattr(self._original, "__get__"):
            return self._original.__get__(instance, kind)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # `inspect`, `copy` and the like are only looking
            raise AttributeError(name)
        if self._serves_the_plugin():
            return getattr(self._original, name)
        return self._trip()

    def _trip(self, *_: Any) -> NoReturn:
        self._alarm.trip(self._reason)

    __bool__ = __len__ = __iter__ = __next__ = __contains__ = __getitem__ = __setitem__ = _trip
    __enter__ = __exit__ = __aenter__ = __aexit__ = __await__ = __array__ = __fspath__ = _trip
    __float__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __matmul__ = _trip

    def _serves_the_plugin(self) -> bool:
        """The plugin may call it through the standard library, as `Path.open` calls `io.open`."""
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and self._original is not ABSENT:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package not in sys.stdlib_module_names:
                return package == "pytest_claims"
            frame = frame.f_back
        return False
