"""Divides the user's code into sections, within which what an experiment reads must stay as it is.

`trial(...)` only writes an experiment down, and a check runs it later. A value that changes in
between is either a mistake or a fixture's deliberate patch, and only the moment of the change tells
which. So each call of `trial` belongs to a section of the user's code. A change within that section
is refused, and a change after its end is a patch.

- A module's import is a section, whether the module is a test file, a conftest or a helper.
- So is a claim's own code.
- A script or a notebook has no end of import. Its section ends as it opens a Session or a claim.
- A fixture's code is a section whose changes don't count, since a fixture may patch what it has
  made. Two sides that it makes with different values are still refused.

The pytest plugin loads this module in every project, so it imports only the standard library.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType
from typing import Protocol
from weakref import WeakSet

_MODULE_NAMES_OF_SCRIPTS = ("__main__", "__mp_main__")


class SectionMember(Protocol):
    """What a section needs of a `Snapshot`, whose module is too heavy to import here."""

    def note_final_changes(self) -> None:
        """Remember what has changed by now. The section is ending, so later changes won't count."""


class CodeSection:
    """A part of the user's code, with the snapshots of the calls of `trial` that it has made.

    Attributes
    ----------
    ending
        How messages name the section's end, such as "this check" or "the end of test_a.py".
    is_in_script
        Whether this is code of a script or a notebook. No fixture patches anything there, so two
        sides are compared with each other even if different sections have made them.
    is_open
        Whether the section has yet to end.
    snapshots
        They are held weakly, so that an experiment which the author has dropped can be freed.
    """

    def __init__(self, ending: str = "this check", *, is_in_script: bool = False) -> None:
        """Start a section that is open and has no snapshots yet."""
        self.ending = ending
        self.is_in_script = is_in_script
        self.is_open = True
        self.snapshots: WeakSet[SectionMember] = WeakSet()

    def end(self, *, refuse_changes: bool = True) -> None:
        """End the section, so that changes from now on count as deliberate patches.

        With `refuse_changes`, each snapshot first notes what has changed within the section, and a
        later check refuses that. Without it, those changes are allowed too.
        """
        if self.is_open and refuse_changes:
            for snapshot in list(self.snapshots):
                snapshot.note_final_changes()
        self.is_open = False


class ClaimSection(CodeSection):
    """The section that is a claim's own code.

    It carries the run's `is_project` to the calls of `trial`, which need that for their snapshots.
    """

    def __init__(self, is_project: Callable[[str], bool]) -> None:
        """`is_project` says whether a module is the project's, as the claim's run sees it."""
        super().__init__()
        self.is_project = is_project


# The section of the claim or the fixture whose code is running, if any is.
running_section: ContextVar[CodeSection | None] = ContextVar("running_section", default=None)
# The sections of the imports that are under way, by the frame that runs the module's code.
_import_sections: dict[FrameType, CodeSection] = {}
# The section of whatever runs outside any claim, fixture or import.
_script_section = CodeSection(is_in_script=True)


def section_of_caller() -> CodeSection:
    """Return the section that the calling code is in.

    That is the innermost import under way, or else the running claim or fixture, or the script.
    """
    _end_imports_that_finished_unnoticed()
    frame = _innermost_import_frame()
    if frame is None:
        return running_section.get() or _script_section
    if frame not in _import_sections:
        _import_sections[frame] = _open_section_of_import(frame)
    return _import_sections[frame]


def _open_section_of_import(frame: FrameType) -> CodeSection:
    """Make the section of the module that this frame is importing. It will end with the import."""
    _watch_for_end_of_import(frame.f_globals.get("__spec__"))
    file_name = os.path.basename(frame.f_code.co_filename)
    return CodeSection(ending=f"the end of {file_name}")


def code_of_callers() -> list[CodeType]:
    """List the code objects of the user's functions on the stack, the innermost first.

    The list ends with the claim's function, or with the module that is being imported.
    """
    codes = []
    for frame in _frame_and_callers(sys._getframe()):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in ("_pytest", "importlib"):  # what has called the claim, or imports the module
            break
        if package != "pytest_claims":
            codes.append(frame.f_code)
    return codes


def sections_in_progress() -> list[CodeSection]:
    """List the sections of the claim, the fixture and the imports whose code is running now."""
    _end_imports_that_finished_unnoticed()
    sections = [running_section.get(), *_import_sections.values()]
    # `continue_script_in_claim` makes an open claim's section the script's section. It is added
    # from there, since `running_section` may be unset in a notebook's later cell.
    script_has_opened_a_claim = isinstance(_script_section, ClaimSection)
    if script_has_opened_a_claim:
        sections.append(_script_section)
    return [section for section in sections if section is not None]


def end_finished_imports(*, refuse_changes: bool = True) -> None:
    """End the section of each import whose frame is no longer on the stack of any thread.

    `refuse_changes` is passed on to `CodeSection.end`.
    """
    if not _import_sections:
        return
    running_frames: set[FrameType] = set()
    for innermost in sys._current_frames().values():
        running_frames.update(_frame_and_callers(innermost))
    for frame in _import_sections.keys() - running_frames:
        _import_sections.pop(frame).end(refuse_changes=refuse_changes)


def start_next_script_section() -> None:
    """End the script's current section and every running one, and start the script's next.

    The script itself goes on. A script or a notebook does this as it opens a Session or a claim.
    The section of an import under way ends too, since the script may itself be a module that is
    being imported.
    """
    global _script_section
    for section in [_script_section, *sections_in_progress()]:
        section.ending = "the opening of the next Session or claim"
        section.end()
    _script_section = CodeSection(is_in_script=True)
    _import_sections.clear()
    running_section.set(None)


def continue_script_in_claim() -> None:
    """Make the section of the claim that a Session has just opened the script's section too.

    A notebook may run each cell in a context of its own, where `running_section` is not set.
    """
    global _script_section
    claim_section = running_section.get()
    if claim_section is not None:
        _script_section = claim_section
    # A `ClaimSection` starts with False, but this claim's code is a script's and has no fixtures.
    _script_section.is_in_script = True


@contextmanager
def in_fixture() -> Iterator[None]:
    """Run the code of one fixture as a section of its own, whose changes are allowed."""
    section = CodeSection()
    token = running_section.set(section)
    try:
        yield
    finally:
        section.end(refuse_changes=False)
        # A fixture that opens a claim of a Session replaces the running section by that claim's,
        # which has to stay. Otherwise the section from before the fixture is restored.
        is_still_the_running_one = running_section.get() is section
        if is_still_the_running_one:
            running_section.reset(token)


def _end_imports_that_finished_unnoticed() -> None:
    """End the sections of imports that have finished unnoticed, and allow their changes.

    It is too late to compare, since a deliberate patch may have followed the import already.
    """
    end_finished_imports(refuse_changes=False)


def _frame_and_callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _innermost_import_frame() -> FrameType | None:
    """Return the frame of the innermost module that is being imported, if the caller is in one."""
    for frame in _frame_and_callers(sys._getframe()):
        module = str(frame.f_globals.get("__name__"))
        # The frames beyond pytest's are those of whatever has started pytest, and not a test's.
        if module.startswith("_pytest."):
            return None
        if module not in _MODULE_NAMES_OF_SCRIPTS and _runs_a_modules_file(frame):
            return frame
    return None


def _runs_a_modules_file(frame: FrameType) -> bool:
    """Say whether a frame runs the top-level code of a module's file."""
    if frame.f_code.co_name != "<module>":
        return False
    # Text that is given to `exec` looks like a module too, but has no file or no spec.
    return not frame.f_code.co_filename.startswith("<") and "__spec__" in frame.f_globals


def _watch_for_end_of_import(spec: object) -> None:
    """Arrange for `end_finished_imports` to be called once this spec's module has been imported.

    Python has no hook for that, but its import system clears `_initializing` on the spec just then.
    So the spec is given a class that notices the assignment. pytest's `--import-mode=importlib`
    does not use that system, and there the plugin calls `end_finished_imports` itself.
    """
    if type(spec) is ModuleSpec and getattr(spec, "_initializing", False):
        spec.__class__ = _SpecThatReportsItsEnd


class _SpecThatReportsItsEnd(ModuleSpec):
    """Stands in for the class of a module's spec until the module has been imported."""

    def __setattr__(self, name: str, value: object) -> None:
        """Set the attribute. If that marks the end of the import, become a plain spec again."""
        super().__setattr__(name, value)
        if name == "_initializing" and not value:
            self.__class__ = ModuleSpec  # type: ignore[assignment]
            end_finished_imports()
