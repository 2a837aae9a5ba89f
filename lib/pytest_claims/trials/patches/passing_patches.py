"""The patches that may end before their test does: those of a `with` block or a decorator.

Neither `unittest.mock` nor pytest keeps a list of them, so they are looked for among all the
objects that the garbage collector knows. That takes up to a tenth of a second with torch loaded.
"""

import gc
import sys
import weakref
from collections.abc import Iterable
from types import GeneratorType
from typing import Any


class PassingPatches:
    """Remembers some patches, without keeping them alive."""

    def __init__(self, patches: Iterable[object] = ()) -> None:
        self._patches = [weakref.ref(patch) for patch in patches]

    @classmethod
    def now(cls) -> "PassingPatches":
        """Find those that are in force. One that was begun with `.start()` lasts, and is none."""
        kinds: set[type] = {GeneratorType}
        started = []
        mock = sys.modules.get("unittest.mock")
        if mock:
            kinds |= {mock._patch, mock._patch_dict}
            started = mock._patch._active_patches
        candidates = [each for each in gc.get_objects() if type(each) in kinds]
        return cls(each for each in candidates if _is_in_force(each) and each not in started)

    def are_in_force(self) -> bool:
        """Tell whether there are any, and none has ended."""
        return bool(self._patches) and not self.have_ended()

    def have_ended(self) -> bool:
        return not all(_is_in_force(patch()) for patch in self._patches)


def _is_in_force(patch: Any) -> bool:
    if isinstance(patch, GeneratorType):
        return patch.gi_code.co_qualname == "MonkeyPatch.context" and patch.gi_suspended
    # `patch` has the first attribute while it holds. `patch.dict` keeps the second afterwards, and
    # is known to have ended only once it is gone.
    return hasattr(patch, "is_local") or getattr(patch, "_original", None) is not None
