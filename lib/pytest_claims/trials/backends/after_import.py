"""Acting on a library at once if it is loaded, and otherwise as soon as it is imported.

An experiment may run `import torch` in its own body. torch has to be seeded and limited all the
same, but the plugin must not import it for a project that does not use it.
"""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def once_imported(library: str, action: Callable[[Any], object], scope: ExitStack) -> None:
    """Call `action` with a library's module, as soon as the library is loaded.

    If it is loaded already, that is now. Otherwise it is right after a later import. Once `scope`
    has closed, an import no longer calls `action`.
    """
    module = sys.modules.get(library)
    if module:
        action(module)
    else:
        finder = _ActingFinder(library, action)
        sys.meta_path.insert(0, finder)
        scope.callback(sys.meta_path.remove, finder)


class _ActingFinder:
    """A finder for `sys.meta_path` that calls `action(module)` once a library has been imported."""

    def __init__(self, library: str, action: Callable[[Any], object]) -> None:
        self._library = library
        self._action = action
        self._is_asking_others = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Answer Python's question of where a module is, which it asks at each new import.

        For the library, return what the other finders answer, with the action added to the loader.
        For any other module return None, which makes Python ask the next finder.
        """
        if name != self._library or self._is_asking_others:
            return None
        spec = self._ask_other_finders(name)
        if spec and spec.loader:
            self._add_action_to(spec.loader)
        return spec

    def _ask_other_finders(self, name: str) -> ModuleSpec | None:
        """Find a module as Python would without this finder."""
        self._is_asking_others = True  # Python asks this finder too, which must then return None.
        try:
            return importlib.util.find_spec(name)
        finally:
            self._is_asking_others = False

    def _add_action_to(self, loader: Any) -> None:
        """Make a loader call the action after it has run the library's code.

        Python runs a module's code by calling `loader.exec_module`. So that method is wrapped, on
        this one loader and for one call.
        """
        real_exec_module = loader.exec_module

        def exec_module_and_act(module: ModuleType) -> None:
            """Remove this wrapper, run the module's code, and act if that is still wanted."""
            vars(loader).pop("exec_module", None)  # the method of the loader's class applies again
            real_exec_module(module)
            # `once_imported` takes this finder out of `sys.meta_path` when its scope closes.
            is_still_wanted = self in sys.meta_path
            if is_still_wanted:
                self._action(module)

        loader.exec_module = exec_module_and_act
