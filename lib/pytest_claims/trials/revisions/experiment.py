"""An experiment at a revision, as one that any runner can run: it asks a child of its own."""

import atexit
import io
import os
import pickle
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials import process_settings
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.experiment import Experiment, Launcher
from pytest_claims.trials.identity.contents import state_of
from pytest_claims.trials.identity.project import is_test_file, module_file
from pytest_claims.trials.placeholders import DRAW
from pytest_claims.trials.processes.child import Child
from pytest_claims.trials.processes.launch import Startup
from pytest_claims.trials.processes.packer import warning_filters, with_pickled_example
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.installed import Installed, installed_packages
from pytest_claims.trials.revisions.loader import Layout, RevisionLoader, unplaced
from pytest_claims.trials.temporary import TemporaryFolder, using_the_disk
from pytest_claims.trials.watch.accesses import Accesses
from pytest_claims.trials.watch.trial import TrialWatcher


class RevisionResolver:
    """Turns an experiment that names a revision into a call of that commit's code."""

    def __init__(self, root: str, threads: int, test_patterns: list[str]) -> None:
        self._root, self._threads = root, threads
        self._patterns = [*test_patterns, "conftest.py"]
        self._found: dict[str, tuple[str, str]] = {}  # so that a branch can't move in mid-run
        self._installed: dict[str, Installed] = {}

    def resolve(self, experiment: Experiment) -> Experiment:
        if (revision := experiment.revision) is None:
            return experiment
        if revision not in self._found:
            self._found[revision] = git.find(self._root, revision)
        top, commit = self._found[revision]
        if commit not in self._installed:
            self._installed[commit] = installed_packages(top, git.tracked(top, commit))
        installed = self._installed[commit]
        if installed.unplaced and isinstance(experiment.fn, Launcher):
            raise unplaced(installed.unplaced[0])  # what a script imports can't be watched
        pickled, modules = _by_name(experiment, top)
        files = {name: module_file(name) or "" for name in sorted(modules)}
        tests = {name: file for name, file in files.items() if is_test_file(file, self._patterns)}
        version = sha([state_of(file) for file in tests.values()])
        place = top, self._root, os.getcwd(), tests, version, installed.folders, installed.unplaced
        text = f"{experiment.text} = {commit[:10]}"
        call = RevisionCall(experiment.function, text, commit, pickled, *place, self._threads)
        kwargs, names = {"draw": DRAW}, frozenset([DRAW.name])
        return replace(
            experiment, fn=call, text=text, revision=None, kwargs=kwargs, placeholders=names
        )

    def note_on_equal_sides(self, revision: str) -> str:
        """What a reader needs in order to see whether the change was tested at all."""
        files = git.changed_since(*self._found[revision])
        if not files:
            return f"No tracked file differs from {revision}."
        more = f" and {len(files) - 8} more" if len(files) > 8 else ""
        return (
            f"These files differ from {revision}, and changed no result: {', '.join(files[:8])}"
            f"{more}. Both sides get today's arguments, so a changed setting that is passed as an "
            "argument is not compared: let the experiment read it."
        )


def _by_name(experiment: Experiment, top: str) -> tuple[bytes, set[str]]:
    """Pickled so that the revision's own functions, classes and files take the place of today's."""
    modules: set[str] = set()

    class Pickler(pickle.Pickler):
        """Notes the modules that it names, and marks paths into the checkout."""

        def reducer_override(self, value: Any) -> Any:
            if callable(value):
                modules.add(getattr(value, "__module__", None) or "")
            return NotImplemented

        def persistent_id(self, value: Any) -> bytes | None:
            """A path into the checkout, after a byte that says whether it is a `Path`."""
            text = str(value) if isinstance(value, Path) or type(value) is str else ""
            is_path = os.path.isabs(text) and text.isprintable() and text != sys.executable
            if is_path and Path(os.path.realpath(text)).is_relative_to(top):
                return bytes([isinstance(value, Path)]) + os.fsencode(text)
            return None

    try:
        Pickler(buffer := io.BytesIO()).dump(experiment)
        if "__main__" in modules:
            raise pickle.PicklingError("it is defined in the running script or notebook")
    except Exception as error:
        raise ClaimError(
            f"{experiment.text} can't be looked up at that revision: {error}. Define it, and the "
            "functions and classes in its arguments, at the top level of a module or test file."
        ) from None
    return buffer.getvalue(), modules


@dataclass
class _Checkout:
    """A copy of one commit's files, and the process that works in it."""

    folder: TemporaryFolder
    child: Child


_checkouts: dict[str, _Checkout] = {}


@atexit.register
def close_checkouts() -> None:
    while _checkouts:
        _, checkout = _checkouts.popitem()
        checkout.child.end()
        checkout.folder.remove()


@dataclass(frozen=True)
class RevisionCall(Launcher):
    """Runs the pickled experiment in a process that works in a copy of the commit."""

    function: str
    text: str
    commit: str
    pickled: bytes
    top: str
    root: str
    cwd: str
    test_files: dict[str, str]
    test_files_digest: str  # for the key, since today's may stand in for the revision's
    folders: dict[str, str]
    unplaced: list[str]
    threads: int

    @property
    def launches(self) -> str:
        return self.function

    def __call__(self, *, draw: Draw) -> Any:
        __tracebackhide__ = True
        checkout, key = self._checkout(), sha([self.pickled.hex(), self.cwd])
        copy = str(checkout.folder.path)
        layout = Layout(
            self.top,
            copy,
            self.root,
            self.cwd,
            self.test_files,
            Installed(self.folders, self.unplaced),
        )
        loader = pickle.dumps(RevisionLoader(layout, key, self.pickled))
        pickled = PickledExperiments(loader, self.threads, warning_filters(), id=key)
        reply = checkout.child.ask(pickled, (key, with_pickled_example(draw)))
        if reply.status == "unloadable":
            raise ClaimError(f"{self.text} can't be loaded at that revision: {reply.text}.")
        if reply.result is None:
            raise ClaimError(f"{self.text} failed at that revision:\n{reply.text.rstrip()}")
        if TrialWatcher.active:
            _pass_on(reply.accesses, TrialWatcher.active.accesses, copy)
        values = [part.value() for part in reply.result.parts()]
        return values if draw.batch else values[0]

    def _checkout(self) -> _Checkout:
        name = sha([self.top, self.commit, process_settings.variables()])
        if name not in _checkouts:
            folder = TemporaryFolder()
            try:
                with using_the_disk():
                    git.export(self.top, self.commit, folder.path)
            except BaseException:
                folder.remove()
                raise
            startup = Startup.here(os.environ.get("PYTHONHASHSEED", "0"))
            _checkouts[name] = _Checkout(folder, Child(partial(startup.interpreter, quiet=False)))
        return _checkouts[name]


def _pass_on(theirs: Accesses, ours: Accesses, copy: str) -> None:
    """The commit's own files never change, but those that are linked in can."""

    def outside(paths: Iterable[str]) -> set[str]:
        return {real for real in map(os.path.realpath, paths) if not real.startswith(copy)}

    ours.read |= outside(theirs.read)
    ours.written |= outside(theirs.written)
    ours.appended |= outside(theirs.appended)
    ours.read_back |= outside(theirs.read_back)
    ours.variables |= theirs.variables
