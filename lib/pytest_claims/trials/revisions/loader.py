"""Makes a new interpreter see the project as a revision has it, and loads the experiment there.

Many ways lead back to today's files: `sys.path`, the working directory, an editable install, a path
in an argument. Each is redirected to the revision's copy. An import that can only come from an
installed copy of today's code is refused.
"""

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
from pytest_claims.trials.revisions.installed import InstalledModules

# In the experiment's pickle, a path into the checkout has one of these bytes in front. It says
# whether the argument was a `Path` or text.
PATH_MARK = b"P"
TEXT_MARK = b"T"

# Where projects usually keep their packages, below pytest's root directory.
_PACKAGE_FOLDERS = ("", "src", "lib")


@dataclass(frozen=True)
class RevisionLayout:
    """Where today's checkout is, and where the copy of a revision's files is.

    Attributes
    ----------
    top
        The checkout's top folder, which holds .git.
    root
        pytest's root directory, which is `top` or a folder within it.
    cwd
        The claim's working directory.
    test_files
        The path of each of today's test files that the experiment names, by the module's name.
    installed
        The project's modules that pip has installed. The revision must not import those copies.
    copy
        The top folder of the revision's copy. It is "" until that copy has been made, which is just
        before the new interpreter starts. `path_in_copy` must not be called earlier.
    """

    top: str
    root: str
    cwd: str
    test_files: dict[str, str]
    installed: InstalledModules
    copy: str = ""

    def path_in_copy(self, path: str) -> str:
        """Translate a path in the checkout to the same place in the revision's copy.

        TOP/src/net.py becomes COPY/src/net.py. A path outside the checkout, or of a library's file,
        is returned unchanged.
        """
        real = Path(os.path.realpath(path))
        # A library may lie within the checkout, as in .venv/. Both sides use the same libraries.
        if not real.is_relative_to(self.top) or is_library_file(str(real)):
            return path
        return os.path.join(self.copy, *real.relative_to(self.top).parts)


def load_in_copy(layout: RevisionLayout, pickled: bytes) -> Experiment:
    """Move this process into the revision's copy, and unpickle the experiment there."""
    _redirect_imports(layout)
    working_directory = layout.path_in_copy(layout.cwd)
    os.makedirs(working_directory, exist_ok=True)
    os.chdir(working_directory)
    experiment: Experiment = _RevisionUnpickler(io.BytesIO(pickled), layout).load()
    return experiment


def installed_copy_error(module: str) -> ClaimError:
    """Make the error for a module of the project that the revision can't get its own version of."""
    return ClaimError(
        f"The module {module} would come from an installed copy and not from the revision. Add its "
        "folder in the repository to pytest's `pythonpath`, or install it with pip install -e"
    )


def _redirect_imports(layout: RevisionLayout) -> None:
    """Make this process, and the Python programs that it starts, import from the copy."""
    # This process searches the copy's folders, and has a hook for imports that get around those.
    search_path = [layout.path_in_copy(entry) for entry in sys.path]
    project_folders = _project_folders_in_copy(layout, search_path)
    sys.path[:] = _inserted_before_site_packages(project_folders, search_path)
    sys.meta_path.insert(0, _RevisionFinder(layout))

    # The programs that it starts have no such hook. They find the copy through PYTHONPATH.
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    redirected = [layout.path_in_copy(entry) for entry in inherited if entry]
    os.environ["PYTHONPATH"] = os.pathsep.join(project_folders + redirected)


def _project_folders_in_copy(layout: RevisionLayout, sys_path_in_copy: list[str]) -> list[str]:
    """List the copy's folders that may hold the project's modules, in the order to search them.

    First come the folders that pip has installed from, then those on `sys.path`, and last the usual
    ones, such as src/. `sys_path_in_copy` is `sys.path` with each folder of the checkout already
    translated to the copy's.
    """
    pip_folders = layout.installed.folders.values()  # relative ones, such as "src"
    installed_from = [os.path.join(layout.copy, folder) for folder in pip_folders]
    on_sys_path = [entry for entry in sys_path_in_copy if entry.startswith(layout.copy)]
    root_in_copy = layout.path_in_copy(layout.root)
    usual = [os.path.join(root_in_copy, folder) for folder in _PACKAGE_FOLDERS]
    return installed_from + on_sys_path + usual


def _inserted_before_site_packages(folders: list[str], search_path: list[str]) -> list[str]:
    """Add folders to a search path ahead of site-packages, which may have today's project."""
    for position, entry in enumerate(search_path):
        if "-packages" in entry:  # site-packages, or Debian's dist-packages
            return search_path[:position] + folders + search_path[position:]
    return search_path + folders


class _RevisionFinder:
    """An import hook that swaps a file of today's checkout for the revision's.

    Changing `sys.path` is not enough. An editable install, or a path that the code adds by itself,
    would still lead to today's files.
    """

    def __init__(self, layout: RevisionLayout) -> None:
        self._layout = layout

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Find a module as Python would, and take it from the copy if it is in the checkout.

        Python calls this for each import, with the parameters of any import hook. It raises
        ModuleNotFoundError if the revision lacks the module, and ClaimError if one of the
        project's modules would come from site-packages, which has today's code.
        """
        spec = self._find_as_usual(name, path)
        if spec is None or not spec.has_location or not spec.origin:
            return spec  # there is no file to swap, as for a built-in module
        if name.startswith("pytest_claims."):
            return spec  # the plugin stays today's, even if it lies within the checkout
        if self._is_revisions_file(spec.origin):
            return spec
        replacement = self._layout.path_in_copy(spec.origin)
        is_outside_project = replacement == spec.origin  # Only the project's files are translated.
        if is_outside_project:
            self._refuse_installed_copy(name)
            return spec
        if not os.path.exists(replacement):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, replacement)

    def _is_revisions_file(self, file: str) -> bool:
        """Say whether a file lies in the revision's copy already."""
        # Links are resolved, since one in the copy may lead back to a file of today's.
        return os.path.realpath(file).startswith(self._layout.copy + os.sep)

    def _refuse_installed_copy(self, name: str) -> None:
        """Raise if this module, which was found outside the checkout, may be the project's own."""
        package = name.partition(".")[0]
        installed = self._layout.installed
        if package in installed.folders or package in installed.unplaced:
            raise installed_copy_error(name)

    def _find_as_usual(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Return what the first of the other import hooks finds."""
        for finder in sys.meta_path:
            if not isinstance(finder, _RevisionFinder):
                spec = finder.find_spec(name, path)
                if spec is not None:
                    return spec
        return None


class _RevisionUnpickler(pickle.Unpickler):
    """Looks each function and class up in the revision's code, and each path in its copy."""

    def __init__(self, file: io.BytesIO, layout: RevisionLayout) -> None:
        super().__init__(file)
        self._layout = layout

    def persistent_load(self, marked_path: bytes) -> str | Path:
        """Return the copy's version of a checkout's path. pickle calls this for each marked path.

        `marked_path` is `PATH_MARK` or `TEXT_MARK`, followed by the path.
        """
        mark = marked_path[:1]
        path = self._layout.path_in_copy(os.fsdecode(marked_path[1:]))
        return Path(path) if mark == PATH_MARK else path

    def find_class(self, module: str, name: str) -> Any:
        """Look up a function or a class. pickle calls this for each one that it has by name."""
        if module in self._layout.test_files:
            top_level_name = name.partition(".")[0]  # "Model" for "Model.load"
            self._load_test_file(module, needed_name=top_level_name)
        try:
            return super().find_class(module, name)
        except AttributeError:
            # The user reads "... can't be loaded at that revision: its model has no train."
            raise ClaimError(f"its {module} has no {name}") from None

    def _load_test_file(self, module: str, needed_name: str) -> None:
        """Load a test file's module, unless it is loaded and defines `needed_name`.

        The revision's version of the file is tried first, and then today's. Today's is needed in
        the pull request that adds a gate, since the revision does not have the gate yet.
        """
        todays_file = self._layout.test_files[module]
        revisions_file = self._layout.path_in_copy(todays_file)
        if not _is_defined(module, needed_name) and os.path.exists(revisions_file):
            _run_as_module(module, Path(revisions_file).read_bytes(), revisions_file)
        if not _is_defined(module, needed_name) and os.path.exists(todays_file):
            # This replaces the module from above. Even today's text runs as the revision's file,
            # so that `__file__` leads to the copy.
            _run_as_module(module, Path(todays_file).read_bytes(), revisions_file)


def _is_defined(module: str, name: str) -> bool:
    """Say whether a module is loaded, and has this name at its top level."""
    return hasattr(sys.modules.get(module), name)


def _run_as_module(name: str, source: bytes, file: str) -> None:
    """Run source code as the module of this name, which will believe that it is in `file`."""
    module = ModuleType(name)
    module.__file__ = file
    module.__package__ = name.rpartition(".")[0]
    sys.modules[name] = module
    exec(compile(source, file, "exec"), vars(module))
