"""What turns a new child process into one that sees the project as a revision has it."""

import importlib.util
import io
import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.revisions.installed import Installed

_PACKAGE_FOLDERS = ("", "src", "lib")


def unplaced(module: str) -> ClaimError:
    return ClaimError(
        f"The module {module} would come from an installed copy and not from the revision. Add its "
        "folder in the repository to pytest's `pythonpath`, or install it with pip install -e"
    )


@dataclass(frozen=True)
class Layout:
    """Where the checkout and the copy are. As a finder, it leads imports to the copy."""

    top: str  # of the checkout
    copy: str  # of the revision's files
    root: str  # pytest's
    cwd: str
    test_files: dict[str, str]  # by module
    installed: Installed

    def moved(self, path: str) -> str:
        """Where the copy has what the checkout has here. Any other path stays."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.top) or is_library_file(str(real)):
            return path
        return os.path.join(self.copy, *real.relative_to(self.top).parts)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """An editable install, or a path that the code adds, would lead back to today's files."""
        others = (finder for finder in sys.meta_path if not isinstance(finder, Layout))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if not (spec and spec.has_location and spec.origin) or name.startswith("pytest_claims."):
            return spec
        # A link in the copy, such as a strict editable install's, may lead to today's file too.
        if os.path.realpath(spec.origin).startswith(self.copy + os.sep):
            return spec
        if (old := self.moved(spec.origin)) == spec.origin:
            if name.partition(".")[0] in (*self.installed.folders, *self.installed.unplaced):
                raise unplaced(name)
            return spec
        if not os.path.exists(old):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, old)


def load_in_copy(layout: Layout, pickled: bytes) -> Experiment:
    """Move this process into the copy, and unpickle the experiment there."""
    _enter_copy(layout)
    os.makedirs(layout.moved(layout.cwd), exist_ok=True)
    os.chdir(layout.moved(layout.cwd))
    experiment: Experiment = _RevisionUnpickler(io.BytesIO(pickled), layout).load()
    return experiment


def _enter_copy(layout: Layout) -> None:
    sys.path[:] = [layout.moved(entry) for entry in sys.path]
    ours = [os.path.join(layout.copy, folder) for folder in layout.installed.folders.values()]
    ours += [entry for entry in sys.path if entry.startswith(layout.copy)]
    # The project may have been installed as a copy, which these must come before.
    ours += [os.path.join(layout.moved(layout.root), folder) for folder in _PACKAGE_FOLDERS]
    libraries = next((n for n, entry in enumerate(sys.path) if "-packages" in entry), len(sys.path))
    sys.path[libraries:libraries] = ours
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join([*ours, *map(layout.moved, filter(None, inherited))])
    sys.meta_path.insert(0, layout)


class _RevisionUnpickler(pickle.Unpickler):
    """Looks each function and class up in the revision's code."""

    def __init__(self, file: io.BytesIO, layout: Layout) -> None:
        super().__init__(file)
        self._layout = layout

    def persistent_load(self, marked: bytes) -> str | Path:
        path = self._layout.moved(os.fsdecode(marked[1:]))
        return Path(path) if marked[0] else path

    def find_class(self, module: str, name: str) -> Any:
        """A test file that the revision lacks, as in a gate's first pull request, is today's."""
        if (today := self._layout.test_files.get(module)) is not None:
            old = self._layout.moved(today)
            for file in filter(os.path.exists, (old, today)):
                if not hasattr(sys.modules.get(module), name.partition(".")[0]):
                    _execute(module, Path(file).read_bytes(), old)
        try:
            return super().find_class(module, name)
        except AttributeError:
            raise ClaimError(f"its {module} has no {name}") from None


def _execute(name: str, source: bytes, file: str) -> None:
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = file, name.rpartition(".")[0]
    exec(compile(source, file, "exec"), vars(module))
