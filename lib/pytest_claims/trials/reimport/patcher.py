"""Making the claim's patches in a new interpreter, each at the moment at which it applies.

The claim's process imported most modules before any patch, so `from billing import ask` gave them
the real function, and no library was loaded with a mock in the place of `open`. But a module that a
test imports under a patch must get that patch again, or its import would make a real call. So each
import runs with the patches that it had the first time, and the trials run with all of them.

No module is imported for a patch's sake. It is patched if and when the experiment imports it.
"""

import importlib
import math
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.import_hook import around_each_import
from pytest_claims.trials.reimport.patch_site import ABSENT, Route, Site
from pytest_claims.trials.reimport.routes import follow
from pytest_claims.trials.reimport.sent_patches import Patch
from pytest_claims.trials.reimport.trap import Trap

# A moment is the number of one of the project's imports (see `Patch.first_import`), or else:
_BEFORE_THE_PROJECT = -1
_WITH_STUBS_ONLY = 0
_IN_TRIALS = math.inf


class Patcher:
    """Keeps in force the patches that belong to the current moment."""

    def __init__(
        self, patches: list[Patch], order: dict[str, int], libraries: Collection[str], alarm: Alarm
    ) -> None:
        """The claim's process has imported the project in this `order`, and these `libraries`."""
        self._patches = patches
        self._order = order
        self._libraries = libraries
        self._alarm = alarm
        self._moment: float = _BEFORE_THE_PROJECT
        self._unread: Iterator[Any] = iter(())
        self._values: list[Any] = []  # those of the first patches, as far as they have been read
        self._is_reading = False
        self.failure: str | None = None  # why the other values can't be read
        self._made: dict[int, list[tuple[Site, Any]]] = {}  # each patch's sites, with originals
        self._lock = threading.RLock()

    def install(self, values: Iterator[Any]) -> None:
        """Start following imports. `values` unpickles the value of each patch, when it is due."""
        self._unread = values
        if self._patches:
            around_each_import(self._importing)

    def read_values(self, count: float = math.inf) -> None:
        """Unpickle the values of the first `count` patches. One that fails leaves traps."""
        if self._is_reading:  # a value has imported a module
            return
        self._is_reading = True
        try:
            while len(self._values) < min(count, len(self._patches)):
                with self._at(min(self._moment, _WITH_STUBS_ONLY)):
                    self._values.append(next(self._unread))
                self._lift(len(self._values) - 1)  # any trap that stood in for it meanwhile
        except StopIteration:
            pass
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"
        finally:
            self._is_reading = False

    def start_trials(self) -> None:
        self._move_to(_IN_TRIALS)

    @contextmanager
    def _importing(self, spec: ModuleSpec) -> Iterator[None]:
        moment = self._moment
        if spec.name in self._order:
            moment = self._order[spec.name]
        elif spec.name in self._libraries:
            moment = min(moment, _WITH_STUBS_ONLY)
        elif spec.has_location and not is_library_file(spec.origin or ""):
            moment = max(moment, _WITH_STUBS_ONLY)
        if self._moment == _IN_TRIALS and threading.active_count() > 1:
            moment = _IN_TRIALS  # or another thread could make a real call meanwhile
        with self._at(moment):
            yield
            self._import_patched_submodules(spec.name)

    def _import_patched_submodules(self, package: str) -> None:
        """Imported later, a submodule would take its place in the package back from its patch."""
        for patch in self._patches:
            name = f"{package}.{patch.name}"
            if (package, ()) in patch.routes and (name in self._order or name in self._libraries):
                with self._at(min(self._moment, patch.first_import - 1)), suppress(ImportError):
                    importlib.import_module(name)

    @contextmanager
    def _at(self, moment: float) -> Iterator[None]:
        before = self._moment
        self._move_to(moment)
        try:
            yield
        finally:
            has_moved_on = self._moment == _IN_TRIALS  # if a thread's import outlasts the loading
            self._move_to(_IN_TRIALS if has_moved_on else before)

    def _move_to(self, moment: float) -> None:
        due = [n for n, patch in enumerate(self._patches) if patch.first_import <= moment]
        self.read_values(len(due))  # the patches are in the order of their first imports
        with self._lock:
            self._moment = moment
            for number in sorted(self._made.keys() - due, reverse=True):
                self._lift(number)
            for number in due:
                if number not in self._made:
                    self._make(number)

    def _make(self, number: int) -> None:
        patch = self._patches[number]
        sites = _sites(patch)
        unsent = patch.unsent
        if not unsent and number >= len(self._values):
            unsent = self.failure or "its value needs a module that uses it as it is imported"
        is_expected = not patch.routes or any(map(_is_loaded, patch.routes))
        if not sites and is_expected and patch.class_route and _is_loaded(patch.class_route):
            sites = [Site(follow(patch.class_route), patch.name)]
            unsent = "it is on an object that a new interpreter does not have"
        for site in sites:
            original = site.get()
            value = self._trap(patch, unsent, original) if unsent else self._values[number]
            with suppress(AttributeError, TypeError):  # a revision's object may take no patch
                site.put(value)
                self._made.setdefault(number, []).append((site, original))

    def _lift(self, number: int) -> None:
        for site, original in reversed(self._made.pop(number, [])):
            site.put(original)

    def _trap(self, patch: Patch, unsent: str, original: Any) -> Trap:
        reason = (
            f"it uses {patch.label}, whose patch can't be sent to a new interpreter ({unsent}). "
            "The real one was not called. Make the patch inside the experiment"
        )
        return Trap(reason, self._alarm, original)


@contextmanager
def with_copies(patches: list[Patch], values: list[Any]) -> Iterator[None]:
    """In the claim's process: replace each patch's value by the copy that a repeat shares."""
    with ExitStack() as undo:
        for patch, value in zip(patches, values, strict=True):
            for site in [] if patch.unsent else _sites(patch):
                undo.callback(site.put, site.get())
                site.put(value)
        yield


def _sites(patch: Patch) -> list[Site]:
    holders = [follow(route) for route in patch.routes if _is_loaded(route)]
    found = {id(each): each for each in holders if each is not ABSENT and each is not None}
    return [Site(holder, patch.name, patch.is_key) for holder in found.values()]


def _is_loaded(route: Route) -> bool:
    module = sys.modules.get(route[0])
    spec = getattr(module, "__dict__", {}).get("__spec__")
    return module is not None and not getattr(spec, "_initializing", False)
