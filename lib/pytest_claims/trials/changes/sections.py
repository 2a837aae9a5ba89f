"""The sections of a user's code within which an experiment's set-up must stay as it is.

`trial(...)` only writes an experiment down, and a check runs it later. A value that changes in
between is either a mistake or a fixture's deliberate patch, and only the moment of the change tells
which. So each call of `trial` belongs to a stretch. A change within it is refused, and a change
after its end is a patch.

- A module's import is a stretch, whether the module is a test file, a conftest or a helper.
- So is a claim's own code.
- A script or a notebook has no end of import. Its stretch ends as it opens a Session or a claim.
- A fixture's code is a stretch with no verdict at its end, since a fixture may patch what it has
  made. Two sides that it makes with different values are still refused.

The pytest plugin loads this module in every project, so it imports only the standard library.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Protocol
from weakref import WeakSet

_SCRIPTS = ("__main__", "__mp_main__")
_END_OF_SCRIPT = "the opening of the next Session or claim"


class Member(Protocol):
    """What was noted for one call of `trial`."""

    def settle(self) -> None:
        """Remember what has changed by now, since later changes will not count."""


class CodeSection:
    """A part of the user's code, and the calls of `trial` that it has made."""

    def __init__(self, ending: str = "this check") -> None:
        """`ending` names its end in an error's message."""
        self.ending = ending
        self.is_open = True
        self.is_in_script = False  # or in a notebook, where no fixture patches anything
        self.members: WeakSet[Member] = WeakSet()

    def end(self, settles: bool = True) -> None:
        """Ends the stretch. `settles` holds whatever has changed by now against its members."""
        if self.is_open and settles:
            for member in list(self.members):
                member.settle()
        self.is_open = False


class ClaimSection(CodeSection):
    """The code of a claim."""

    def __init__(self, is_project: Callable[[str], bool]) -> None:
        super().__init__()
        self.is_project = is_project


def _new_script() -> CodeSection:
    stretch = CodeSection()
    stretch.is_in_script = True
    return stretch


# The claim or the fixture whose code is running.
running_section: ContextVar[CodeSection | None] = ContextVar("running_section", default=None)
_imports: dict[FrameType, CodeSection] = {}  # by the frame that runs the module's code
_script = _new_script()  # what runs outside all of those


def current() -> CodeSection:
    """Gives the stretch that the caller is in."""
    # Nothing has reported the end of such an import, so a patch may have followed it already.
    end_finished_imports(settles=False)
    frame = _importing_frame()
    if frame is None:
        return running_section.get() or _script
    if frame not in _imports:
        _imports[frame] = CodeSection(ending=f"the end of {_file_name(frame)}")
        _report_end_of_import(frame.f_globals.get("__spec__"))
    return _imports[frame]


def running() -> list[CodeSection]:
    """Lists the sections whose code is running now."""
    end_finished_imports(settles=False)
    found = [running_section.get(), *_imports.values()]
    if isinstance(_script, ClaimSection):
        found.append(_script)
    return [stretch for stretch in found if stretch is not None]


def end_finished_imports(settles: bool = True) -> None:
    """Ends the stretch of each module whose code has run to its end."""
    if not _imports:
        return
    frames: set[FrameType] = set()
    for top in sys._current_frames().values():
        frames.update(_frames_from(top))
    for frame in _imports.keys() - frames:
        _imports.pop(frame).end(settles)


def end_script() -> None:
    """Ends all that a script or a notebook has run so far, as it opens a Session or a claim."""
    global _script
    for stretch in [_script, *running()]:
        stretch.ending = _END_OF_SCRIPT
        stretch.end()
    _script = _new_script()
    _imports.clear()
    running_section.set(None)


def continue_script_in_claim() -> None:
    """Makes the claim that a Session has just opened the stretch of the code that follows.

    A notebook may run each cell in a context of its own, where `running_section` is not set.
    """
    global _script
    _script = running_section.get() or _script
    _script.is_in_script = True


@contextmanager
def in_fixture() -> Iterator[None]:
    """Makes a stretch of the code of one fixture."""
    stretch = CodeSection()
    token = running_section.set(stretch)
    try:
        yield
    finally:
        stretch.end(settles=False)
        if running_section.get() is stretch:  # or else the fixture has opened a Session's claim
            running_section.reset(token)


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _importing_frame() -> FrameType | None:
    """Finds the frame of the innermost module that is being imported."""
    for frame in _frames_from(sys._getframe()):
        name = str(frame.f_globals.get("__name__"))
        if name.startswith("_pytest."):  # whatever has started pytest is no part of a test
            return None
        if frame.f_code.co_name != "<module>" or name in _SCRIPTS:
            continue
        # Text that is given to `exec` looks like a module too, but comes from no module's file.
        if frame.f_code.co_filename.startswith("<") or "__spec__" not in frame.f_globals:
            continue
        return frame
    return None


def _file_name(frame: FrameType) -> str:
    return os.path.basename(frame.f_code.co_filename)


def _report_end_of_import(spec: object) -> None:
    """Arranges to hear when the module of this spec has been imported.

    Python has no hook for that, but its import system clears `_initializing` on the spec just then.
    pytest's `--import-mode=importlib` goes round that system, so the plugin reports those ends.
    """
    if type(spec) is ModuleSpec and getattr(spec, "_initializing", False):
        spec.__class__ = _SpecThatReportsItsEnd


class _SpecThatReportsItsEnd(ModuleSpec):
    """Stands in for the class of a module's spec until the module has been imported."""

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value:
            self.__class__ = ModuleSpec  # type: ignore[assignment]
            end_finished_imports()
