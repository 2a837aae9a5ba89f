"""Telling whether the patch of a `with` block or of a decorator is still in force.

Such a patch may end before its test does, unlike a fixture's. Neither `unittest.mock` nor pytest
keeps a list of them, so they are looked for among all the objects that the garbage collector
knows. That takes up to a tenth of a second with torch loaded.

A *patcher* is the object that has made a patch and will undo it: what `mock.patch` or
`mock.patch.dict` returns, or the generator behind `MonkeyPatch.context()`.
"""

import sys
import weakref
from collections.abc import Iterable
from types import GeneratorType
from typing import Any, Self

from pytest_claims.trials.system.objects import instances_of


class TemporaryPatches:
    """The patches of `with` blocks and decorators that were in force at one moment."""

    def __init__(self, patchers: Iterable[object] = ()) -> None:
        # The only sign that a `patch.dict` has ended is that its patcher has been freed. These
        # references are weak, so that they do not prevent that.
        self._patchers = [weakref.ref(patcher) for patcher in patchers]

    @classmethod
    def now(cls) -> Self:
        """Find the temporary patches that are in force now.

        A patch that was begun with `.start()` is not temporary, and is left out.
        """
        # The patcher of `MonkeyPatch.context()` is a generator. `_is_in_force` rejects all others.
        patcher_classes: list[type] = [GeneratorType]
        begun_with_start = []
        mock = sys.modules.get("unittest.mock")
        if mock:
            patcher_classes += [mock._patch, mock._patch_dict]
            begun_with_start = mock._patch._active_patches
        in_force = filter(_is_in_force, instances_of(patcher_classes))
        return cls(patcher for patcher in in_force if patcher not in begun_with_start)

    def are_in_force(self) -> bool:
        """Say whether all the patches are still in force. If there were none, the answer is no."""
        return bool(self._patchers) and not self.has_any_ended()

    def has_any_ended(self) -> bool:
        """Say whether at least one patch has ended. If there were none, the answer is no."""
        patchers = [weak_reference() for weak_reference in self._patchers]
        return any(not _is_in_force(patcher) for patcher in patchers)


def _is_in_force(patcher: Any) -> bool:
    """Say whether a patcher's patch is in force. `patcher` is None if it has been freed.

    A `mock.patch.dict` shows no sign of its end, so it counts as in force until it is freed.
    """
    if patcher is None:
        return False
    if isinstance(patcher, GeneratorType):
        return _is_open_monkeypatch_context(patcher)
    # A `mock.patch` has the attribute `is_local` from its start to its end.
    is_running_mock_patch = hasattr(patcher, "is_local")
    if is_running_mock_patch:
        return True
    # A `mock.patch.dict` sets `_original` at its start.
    is_begun_patch_dict = getattr(patcher, "_original", None) is not None
    return is_begun_patch_dict


def _is_open_monkeypatch_context(generator: Any) -> bool:
    """Say whether a generator belongs to a `with MonkeyPatch.context()` that has not ended."""
    is_monkeypatch_context = generator.gi_code.co_qualname == "MonkeyPatch.context"
    # The generator is suspended at its `yield` for as long as its `with` block runs.
    return bool(is_monkeypatch_context and generator.gi_suspended)
