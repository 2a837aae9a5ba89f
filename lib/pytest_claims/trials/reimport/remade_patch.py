"""Making and undoing one of the claim's patches, from its description.

A *site* is the place that a patch changes: an attribute or a key of some object, its *holder*. A
*route* leads from a module to a holder, as `model.AGENT.client` does. A *trap* takes the place of a
value that is not at hand. If anything uses the trap, it trips the alarm, which stops the work.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from pytest_claims.trials.patches.site import ABSENT, Site
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.sent_patches import SentPatch
from pytest_claims.trials.reimport.trap import Trap

# A patch is made before its value is there only if unpickling that value has imported a module.
_STILL_UNPICKLING = "its value needs a module that uses it as it is imported"
_NO_SUCH_INSTANCE = "it is on an object that a new interpreter does not have"


class _Replaced(NamedTuple):
    """A site at which a patch has been made, with what was there before."""

    site: Site
    original: Any


class RemadePatch:
    """One of the claim's patches in a new interpreter, where it is made and undone many times.

    It puts a trap in place for as long as it has no value.
    """

    def __init__(self, sent: SentPatch, alarm: Alarm) -> None:
        self.sent = sent
        self._alarm = alarm
        self._value: Any = None
        # The reason that a trap gives for the missing value. It is None once `set_value` has run.
        self._why_not_unpickled: str | None = _STILL_UNPICKLING
        self._replaced: list[_Replaced] = []  # empty while the patch is not in force

    def is_due_at(self, moment: float) -> bool:
        """Say whether the claim's process had this patch at that moment of its history."""
        return moment >= self.sent.first_moment

    def set_value(self, value: Any) -> None:
        """Take the patch's value, which has been unpickled."""
        self._value = value
        self._why_not_unpickled = None

    def do_without_value(self, reason: str) -> None:
        """Note why the patch's value can't be unpickled, for the message of its traps."""
        self._why_not_unpickled = reason

    def make(self) -> None:
        """Put the patch in force, at those of its sites whose modules are imported by now.

        This does nothing if the patch is in force already.
        """
        is_in_force = bool(self._replaced)
        if is_in_force:
            return
        sites = _existing_sites(self.sent)
        for site in sites:
            self._replace(site, self._value_or_trap(site))
        if not sites:
            self._trap_method_of_missing_instance()

    def _trap_method_of_missing_instance(self) -> None:
        """If the patch is for `client.ask` and there is no `client`, put a trap at `Client.ask`."""
        class_site = _class_site_for_missing_instance(self.sent)
        if class_site is not None:
            self._replace(class_site, self._trap(class_site, _NO_SUCH_INSTANCE))

    def undo(self) -> None:
        """Put back what the patch has replaced, if it is in force."""
        while self._replaced:
            site, original = self._replaced.pop()
            site.put(original)

    def _replace(self, site: Site, replacement: Any) -> None:
        """Put a value or a trap at a site, and note how to undo that. Skip a read-only site."""
        original = site.get()
        # What today's code lets a test assign to may be read-only in a revision's code.
        with suppress(AttributeError, TypeError):
            site.put(replacement)
            self._replaced.append(_Replaced(site, original))

    def _value_or_trap(self, site: Site) -> Any:
        """Return the patch's value if it is at hand, and otherwise a trap for this site."""
        why_missing = self.sent.why_unsent or self._why_not_unpickled
        if why_missing:
            return self._trap(site, why_missing)
        return self._value

    def _trap(self, site: Site, why_missing: str) -> Trap:
        """Make a trap to take the place of what this site holds now."""
        reason = (
            f"it uses {self.sent.label}, whose patch can't be sent to a new interpreter "
            f"({why_missing}). The real one was not called. Make the patch inside the experiment"
        )
        return Trap(reason, self._alarm, original=site.get())


@contextmanager
def patched_with_copies(patches: list[SentPatch], copies: list[Any]) -> Iterator[None]:
    """For a `with` block, put a copy of each patch's value at the patch's sites.

    `copies` has one copy for each of `patches`. This is for a repeat that runs in the claim's own
    process. The repeat then calls the copies of the mocks, and the test's own mocks do not record
    those calls.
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
    """Return the site `Client.ask` for a patch of `client.ask` whose `client` was not found.

    The project may make `client` only on first use, and it would then be unpatched. A trap on the
    class still prevents the real call. The result is None if the patch is not on an instance's
    method, if the class is not imported yet, or if a later import may still make `client`.
    """
    class_route = patch.class_route  # It is None unless the patch is on an instance's method.
    if class_route is None or not class_route.is_loaded():
        return None
    if _may_come_with_a_later_import(patch):
        return None
    return Site(class_route.follow(), patch.name)


def _may_come_with_a_later_import(patch: SentPatch) -> bool:
    """Say whether a patch's holder belongs to modules of which none has been imported yet."""
    if not patch.routes:  # No module leads to it, as when a cache or a closure holds it.
        return False
    return not any(route.is_loaded() for route in patch.routes)
