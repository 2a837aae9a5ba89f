"""An experiment at a revision, as something that a new interpreter can load."""

import atexit
import inspect
import io
import os
import pickle
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.cache.contents import state_of
from pytest_claims.trials.cache.keys import Keys, Task
from pytest_claims.trials.cache.names import names_used
from pytest_claims.trials.cache.project import is_test_file, module_file
from pytest_claims.trials.experiment import Experiment, Launcher
from pytest_claims.trials.revisions import git
from pytest_claims.trials.revisions.edits import Edits
from pytest_claims.trials.revisions.installed import Installed, installed_packages
from pytest_claims.trials.revisions.loader import Layout, load_in_copy, unplaced
from pytest_claims.trials.revisions.patches import Globals, PatchFinder
from pytest_claims.trials.temporary import TemporaryFolder, using_the_disk

_SAVING = re.compile(r"save|dump$|write|tofile|to_(csv|parquet|pickle|json|feather|hdf)")

_checkouts: dict[tuple[str, str], TemporaryFolder] = {}  # by repository and commit


@atexit.register
def close_checkouts() -> None:
    while _checkouts:
        _checkouts.popitem()[1].remove()


@dataclass(frozen=True)
class RevisionCall:
    """A pickled experiment, and the commit whose code it is to run. All of it is in the key."""

    commit: str
    pickled: bytes
    layout: Layout
    test_files_digest: str  # since today's test files may stand in for the revision's
    patched: Globals
    saves: bool  # whether its code has a call that may write a file

    def may_be_a_cache(self, path: str) -> bool:
        """Of a file that it has read. One from the checkout may be the work of today's code."""
        is_linked = Path(path).is_relative_to(self.layout.top)
        return is_linked and (self.saves or "cache" in path.removeprefix(self.layout.top).lower())

    def prepared(self) -> "RevisionCall":
        """With a copy of the commit's files on this machine."""
        if (name := (self.layout.top, self.commit)) not in _checkouts:
            folder = TemporaryFolder()
            try:
                with using_the_disk():
                    git.export(*name, folder.path)
            except BaseException:
                folder.remove()
                raise
            _checkouts[name] = folder
        return replace(self, layout=replace(self.layout, copy=str(_checkouts[name].path)))

    def load(self) -> tuple[Experiment, dict[str, ModuleType]]:
        experiment = load_in_copy(self.layout, self.pickled)
        self.patched.refuse_if_lacking()
        return experiment, {}


class RevisionResolver:
    """Turns an experiment that names a revision into a call of that commit's code."""

    def __init__(self, root: str, keys: Keys, test_patterns: list[str]) -> None:
        self._root, self._keys, self._patterns = root, keys, test_patterns
        self._patches = PatchFinder(keys, test_patterns)
        self._found: dict[str, tuple[str, str]] = {}  # so that a branch can't move in mid-run
        self._installed: dict[str, Installed] = {}

    def resolve(
        self, experiment: Experiment, revision: str, functions: Collection[Any]
    ) -> RevisionCall:
        """`functions` are those that the check applies to the experiment's results."""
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
        layout = Layout(top, "", self._root, os.getcwd(), tests, installed)
        today = self._keys.task(replace(experiment, revision=None))
        edits = Edits(top, commit, self._keys.is_project, self._patterns)
        edits.refuse_missed(experiment, functions, today.context)
        patched = self._patches.patches(today)
        return RevisionCall(commit, pickled, layout, version, patched, _saves(today))

    def note_on_equal_sides(self, revision: str) -> str:
        """What a reader needs in order to see whether the change was tested at all."""
        files = git.changed_since(*self._found[revision])
        if not files:
            return f"No tracked file differs from {revision}."
        more = f" and {len(files) - 8} more" if len(files) > 8 else ""
        listed = ", ".join(files[:8])
        return f"These files differ from {revision}, and changed no result: {listed}{more}."


def _saves(today: Task) -> bool:
    values = list(today.reached.values())
    values += [member for v in values if isinstance(v, type) for member in vars(v).values()]
    functions = (inspect.unwrap(v) for v in values if callable(v))
    codes = [f.__code__ for f in functions if isinstance(f, FunctionType)]
    return any(_SAVING.match(name) for code in codes for name in names_used(code).every)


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
