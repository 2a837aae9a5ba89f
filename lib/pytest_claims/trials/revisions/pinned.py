"""An experiment at a revision, as one that any runner can run: it asks a child of its own."""

import atexit
import io
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials import ambient
from pytest_claims.trials.experiment import Experiment, Launcher
from pytest_claims.trials.identity.contents import state_of
from pytest_claims.trials.identity.project import is_test_file, module_file
from pytest_claims.trials.placeholders import folder_prefix
from pytest_claims.trials.processes.child import Child
from pytest_claims.trials.processes.parcel import Parcel, warning_filters
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.inside import Arrival, Layout
from pytest_claims.trials.watch import Footprint, Watch


class Pinner:
    def __init__(self, root: str, threads: int, test_patterns: list[str]) -> None:
        self._root, self._threads = root, threads
        self._patterns = [*test_patterns, "conftest.py"]
        self._found: dict[str, tuple[str, str]] = {}  # so that a branch can't move in mid-run

    def pin(self, experiment: Experiment) -> Experiment:
        if (revision := experiment.revision) is None:
            return experiment
        if revision not in self._found:
            self._found[revision] = git.find(self._root, revision)
        top, commit = self._found[revision]
        pickled, modules = _by_name(experiment, top)
        files = {name: module_file(name) or "" for name in sorted(modules)}
        tests = {name: file for name, file in files.items() if is_test_file(file, self._patterns)}
        version = sha([state_of(file) for file in tests.values()])
        place = top, self._root, os.getcwd(), tests, version
        text = f"{experiment.text} = {commit[:10]}"
        pinned = Pinned(experiment.function, text, commit, pickled, *place, self._threads)
        return Experiment(pinned, {}, text, experiment.uncopied, experiment.local)


def _by_name(experiment: Experiment, top: str) -> tuple[bytes, set[str]]:
    """Pickled so that the revision's own functions, classes and files take the place of today's."""
    modules: set[str] = set()

    class Pickler(pickle.Pickler):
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
class _Site:
    """A copy of one commit's files, and the process that works in it."""

    copy: str
    child: Child


_sites: dict[str, _Site] = {}


@atexit.register
def close_sites() -> None:
    while _sites:
        _, site = _sites.popitem()
        site.child.end()
        shutil.rmtree(site.copy, ignore_errors=True)


@dataclass(frozen=True)
class Pinned(Launcher):
    function: str
    text: str
    commit: str
    pickled: bytes
    top: str
    root: str
    cwd: str
    test_files: dict[str, str]
    test_files_digest: str  # for the key, since today's may stand in for the revision's
    threads: int

    @property
    def launches(self) -> str:
        return self.function

    def __call__(self, *, seed: int) -> Any:
        __tracebackhide__ = True
        site, key = self._site(), sha([self.pickled.hex(), self.cwd])
        layout = Layout(self.top, site.copy, self.root, self.cwd, self.test_files)
        arrival = pickle.dumps(Arrival(layout, key, self.pickled))
        parcel = Parcel(arrival, warning_filters(), self.threads, frozenset(), {}, (), False, ())
        reply = site.child.ask(key, pickle.dumps(parcel), seed, wanted=lambda: True)
        if reply.status == "unloadable":
            raise ClaimError(f"{self.text} can't be loaded at that revision: {reply.text}.")
        if reply.result is None:
            raise ClaimError(f"{self.text} failed at that revision:\n{reply.text.rstrip()}")
        if Watch.active:
            _pass_on(reply.footprint, Watch.active.footprint, site.copy)
        return reply.result.value()

    def _site(self) -> _Site:
        name = sha([self.top, self.commit, ambient.variables()])
        if name not in _sites:
            copy = os.path.realpath(tempfile.mkdtemp(prefix=folder_prefix(os.getpid())))
            child = Child(list(sys.path), os.environ.get("PYTHONHASHSEED", "0"), quiet=False)
            _sites[name] = _Site(copy, child)
            try:
                git.export(self.top, self.commit, Path(copy))
            except BaseException:
                shutil.rmtree(_sites.pop(name).copy, ignore_errors=True)
                raise
        return _sites[name]


def _pass_on(theirs: Footprint, ours: Footprint, copy: str) -> None:
    """The commit's own files never change, but those that are linked in can."""

    def outside(paths: Iterable[str]) -> set[str]:
        return {real for real in map(os.path.realpath, paths) if not real.startswith(copy)}

    ours.read |= outside(theirs.read)
    ours.written |= outside(theirs.written)
    ours.appended |= outside(theirs.appended)
    ours.read_back |= outside(theirs.read_back)
    ours.variables |= theirs.variables
