"""Making the claim's patches in a new interpreter, each at the moment at which it applies.

The claim's process imported most modules before any patch, so `from billing import ask` gave them
the real function, and no library was loaded with a mock in the place of `open`. But a module that a
test imports under a patch must get that patch again, or its import would make a real call. So each
import runs with the patches that it had the first time, and the trials run with all of them.

A *moment* is a point in the history of the claim's process, given as a number. Moment 3 is the
import of the project's third module. A patch is *due* from the moment that is its
`first_module_number` on. A new interpreter may import in another order, so around each import it
moves to that module's moment, and then back. With each move, patches are made or undone.
There is one exception. Once trials have started, and while other threads are running, an import
keeps all the patches, since one of those threads could otherwise make a real call.

No module is imported for a patch's sake. It is patched if and when the experiment imports it.

A *site* is the place that a patch changes: an attribute or a key of some object, its *holder*. A
*route* leads from a module to a holder, as `model.AGENT.client` does. A *trap* takes the place of a
patch's value that is not at hand, and trips the alarm, which stops the work, if anything uses it.
"""

import importlib
import math
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any, NamedTuple

from pytest_claims.trials.fingerprints.project import is_library_file
from pytest_claims.trials.patches.routes import Route
from pytest_claims.trials.patches.site import ABSENT, Site
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.import_hook import around_each_import
from pytest_claims.trials.reimport.sent_patches import BEFORE_ALL_IMPORTS, SentPatch
from pytest_claims.trials.reimport.trap import Trap

# The moments that are not the import of one of the project's modules, which count from 1.
_WITHOUT_PATCHES = -1
_WITH_STUBS_ONLY = BEFORE_ALL_IMPORTS  # This is 0. A stub is a fake module in `sys.modules`.
_IN_TRIALS = math.inf


class _PatchedSite(NamedTuple):
    """A site at which a patch has been made, with what has to be put back to undo it."""

    site: Site
    original: Any


class PatchApplier:
    """Keeps in force the patches that are due at the current moment, and no others.

    It is used in this order:

    1. `install` starts following imports, and the project is then imported.
    2. `read_all_values` may be called, before the experiment is unpickled.
    3. `start_trials` puts all the patches in force.

    Otherwise a value is unpickled only once it is due, since unpickling may import modules. A patch
    whose value is not at hand gets a `Trap` in its place.

    The methods can call each other in a circle: a move unpickles a value, that imports a module,
    and the import makes another move. This inner move unpickles nothing, and uses traps for the
    values that are still unread.
    """

    def __init__(
        self,
        patches: list[SentPatch],
        moment_by_module: dict[str, int],
        libraries: Collection[str],
        alarm: Alarm,
    ) -> None:
        """`patches` are sorted by `first_module_number`.

        `moment_by_module` has the project's modules that the claim's process has imported, and
        `libraries` names the others.
        """
        self._patches = patches
        self._moment_by_module = moment_by_module
        self._libraries = libraries
        self._alarm = alarm
        self._moment: float = _WITHOUT_PATCHES
        self._lock = threading.RLock()
        self._made: dict[int, list[_PatchedSite]] = {}  # by the index of each patch in force

        self._values: list[Any] = []  # those of the first patches, as far as they have been read
        self._unread_values: Iterator[Any] = iter(())
        self._is_reading = False
        self.read_failure: str | None = None  # why the remaining values can't be read

    def install(self, values: Iterator[Any]) -> None:
        """Start following imports. Each step of `values` unpickles the next patch's value."""
        self._unread_values = values
        if self._patches:
            around_each_import(self._importing)

    def start_trials(self) -> None:
        """Put all the patches in force."""
        self._move_to(_IN_TRIALS)

    def read_all_values(self) -> None:
        """Unpickle every patch's value that is still unread. A failure sets `read_failure`.

        The experiment is pickled after the values, in the same stream. So the code that loads it
        calls this first, to get past even those values that are not due yet.
        """
        self._read_values(len(self._patches))

    def _read_values(self, count: int) -> None:
        """Unpickle values until the first `count` patches have theirs, or until one fails.

        A failure is not raised. It sets `read_failure`, and the patches without a value get traps.
        A call from within the unpickling of a value does nothing.
        """
        if self._is_reading:
            return
        self._is_reading = True
        try:
            while len(self._values) < count:
                self._read_next_value()
        except StopIteration:
            # `_unread_values` has raised in an earlier call, and so has nothing more to give. That
            # call has set `read_failure`, which must not be overwritten.
            pass
        except Exception as error:
            self.read_failure = f"{type(error).__name__}: {error}"
        finally:
            self._is_reading = False

    def _read_next_value(self) -> None:
        """Unpickle the value of the first patch that lacks one, and remove any trap for it."""
        index = len(self._values)
        # Unpickling may import libraries. These moves read no value, since `_is_reading` is set.
        with self._at(self._moment_for_libraries()):
            self._values.append(next(self._unread_values))
        # If the patch was due before its value was read, it was made with a trap. Undo it, so that
        # it is made with the value by the `_move_to` that has led here. After `read_all_values`,
        # that falls to the next import or to `start_trials`.
        self._undo(index)

    def _moment_for_libraries(self) -> float:
        """Return the moment at which to import a library, which must see no patch but the stubs.

        That is `_WITH_STUBS_ONLY`, or `_WITHOUT_PATCHES` if not even the stubs are in force now.
        """
        return min(self._moment, _WITH_STUBS_ONLY)

    @contextmanager
    def _importing(self, spec: ModuleSpec) -> Iterator[None]:
        """Let a module be imported with the patches that it should see.

        If it is a package, those of its submodules that a patch will replace are imported after it.
        """
        with self._at(self._moment_for_import(spec)):
            yield  # The module of `spec` is imported here.
            self._import_patched_submodules(spec.name)

    def _moment_for_import(self, spec: ModuleSpec) -> float:
        """Return the moment whose patches a module should see while it is imported."""
        if self._moment == _IN_TRIALS and threading.active_count() > 1:
            return _IN_TRIALS  # With a patch undone, another thread could make a real call.
        if spec.name in self._moment_by_module:
            return self._moment_by_module[spec.name]  # as in the claim's process
        if spec.name in self._libraries:
            return self._moment_for_libraries()
        return self._moment_for_new_module(spec)

    def _moment_for_new_module(self, spec: ModuleSpec) -> float:
        """Return the moment for a module that the claim's process has not imported.

        There is no earlier import to copy, so the module sees the patches that are in force now. A
        module of the project always sees the stubs too, since it may import one.
        """
        is_project_file = spec.has_location and not is_library_file(spec.origin or "")
        if is_project_file:
            return max(self._moment, _WITH_STUBS_ONLY)
        return self._moment

    def _import_patched_submodules(self, package: str) -> None:
        """Import now each submodule of this package that a patch is going to replace.

        Say that a patch replaces `billing.client`. Importing that submodule sets the attribute
        `client` of `billing`, and would overwrite the patch if it came later. So it is imported
        here, at a moment before the patch is due. The experiment may never need it, so an
        ImportError is ignored.
        """
        for patch in self._patches:
            submodule = f"{package}.{patch.name}"
            is_known_module = submodule in self._moment_by_module or submodule in self._libraries
            is_on_this_package = Route(package) in patch.routes
            if is_known_module and is_on_this_package:
                before_the_patch = min(self._moment, patch.first_module_number - 1)
                with self._at(before_the_patch), suppress(ImportError):
                    importlib.import_module(submodule)

    @contextmanager
    def _at(self, moment: float) -> Iterator[None]:
        """Move to a moment for the length of a `with` block, and then back.

        If the block ends at `_IN_TRIALS`, all the patches stay in force instead. That happens if
        another thread has started the trials meanwhile, or if `moment` itself is `_IN_TRIALS`.
        """
        previous_moment = self._moment
        self._move_to(moment)
        try:
            yield
        finally:
            ends_in_trials = self._moment == _IN_TRIALS
            self._move_to(_IN_TRIALS if ends_in_trials else previous_moment)

    def _move_to(self, moment: float) -> None:
        """Undo the patches that are not due at a moment, and make those that are.

        Any of their values that are still unread are unpickled first.
        """
        due = [
            index
            for index, patch in enumerate(self._patches)
            if patch.first_module_number <= moment
        ]
        # The patches are sorted, so those that are due come first. Reading may import modules, and
        # so make moves of its own. It is therefore finished before this move takes the lock.
        self._read_values(len(due))
        with self._lock:
            self._moment = moment
            # The latest is undone first, since one patch may have been made on top of another.
            for index in sorted(self._made.keys() - due, reverse=True):
                self._undo(index)
            for index in due:
                if index not in self._made:
                    self._make(index)

    def _make(self, index: int) -> None:
        """Make one patch at each of its sites that exists so far.

        If there is no such site because the patched instance is missing, its class gets a trap. If
        nothing can be put anywhere, the patch stays unmade, and the next move tries again.
        """
        patch = self._patches[index]
        sites = _existing_sites(patch)
        if sites:
            self._put_at_sites(index, sites, why_trap=self._why_value_is_missing(index))
            return
        class_site = _class_site_for_missing_instance(patch)
        if class_site is not None:
            why_trap = "it is on an object that a new interpreter does not have"
            self._put_at_sites(index, [class_site], why_trap)

    def _put_at_sites(self, index: int, sites: list[Site], why_trap: str | None) -> None:
        """Put a patch's value or a trap at each site that takes it, and note how to undo that.

        `why_trap` is the reason for using a trap, for its message. With None, the value is used.
        """
        patch = self._patches[index]
        for site in sites:
            original = site.get()
            value = self._trap(patch, why_trap, original) if why_trap else self._values[index]
            # In a revision's code, the holder may be of a kind that can't be assigned to.
            with suppress(AttributeError, TypeError):
                site.put(value)
                self._made.setdefault(index, []).append(_PatchedSite(site, original))

    def _undo(self, index: int) -> None:
        """Undo one patch, if it is in force."""
        for site, original in reversed(self._made.pop(index, [])):
            site.put(original)

    def _why_value_is_missing(self, index: int) -> str | None:
        """Say why a patch's value is not at hand, or return None if it is."""
        why_unsent = self._patches[index].why_unsent
        if why_unsent:
            return why_unsent
        if index >= len(self._values):
            # Either unpickling has failed, or it is under way and its import has led here.
            return self.read_failure or "its value needs a module that uses it as it is imported"
        return None

    def _trap(self, patch: SentPatch, why_missing: str, original: Any) -> Trap:
        """Make the trap that stands in for a patch's missing value."""
        reason = (
            f"it uses {patch.label}, whose patch can't be sent to a new interpreter "
            f"({why_missing}). The real one was not called. Make the patch inside the experiment"
        )
        return Trap(reason, self._alarm, original)


@contextmanager
def patched_with_copies(patches: list[SentPatch], copies: list[Any]) -> Iterator[None]:
    """In the claim's process, replace each patch's value by its copy during a `with` block.

    A repeat runs there on a copy of the experiment. With copies of the mocks too, the repeat's
    calls are not recorded on the test's own mocks.
    """
    with ExitStack() as undo:
        for patch, copy in zip(patches, copies, strict=True):
            if patch.why_unsent:  # Its value can't be pickled, so it has no copy.
                continue
            for site in _existing_sites(patch):
                undo.callback(site.put, site.get())
                site.put(copy)
        yield


def _existing_sites(patch: SentPatch) -> list[Site]:
    """List the sites that a patch's routes lead to in the modules that are loaded, each once."""
    holders_by_id = {}
    for route in patch.routes:
        if route.is_loaded():
            holder = route.follow()
            if holder is not ABSENT and holder is not None:
                holders_by_id[id(holder)] = holder
    return [Site(holder, patch.name, patch.is_key) for holder in holders_by_id.values()]


def _class_site_for_missing_instance(patch: SentPatch) -> Site | None:
    """Return the site for a trap when a patch's holder is an instance that was not found here.

    A patch such as `client.ask = fake` can't be made if a function makes `client` on first use. A
    trap at `Client.ask`, on the class, still prevents the real call. Return None if the patch is
    not on an instance's method, or if a later import may yet bring the instance or its class.
    """
    # `class_route` leads to the instance's class. It is None if no class needs a trap.
    if patch.class_route is None or not patch.class_route.is_loaded():
        return None
    # `routes` is empty if no module leads to the instance, as when a cache or a closure holds it.
    awaits_an_import = bool(patch.routes) and not any(route.is_loaded() for route in patch.routes)
    if awaits_an_import:
        return None
    return Site(patch.class_route.follow(), patch.name)
