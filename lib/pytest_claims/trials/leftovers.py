"""What trials have left in the project's globals, so that it is not sent to a new process.

A new process gets the globals that a claim has patched, and all those of a script or a notebook.
If it also got what an earlier trial left in them, it would inherit the leak and agree. So the
objects that an experiment can reach are noted before its check, and whatever has changed by the
end goes into a log. While an experiment is keyed or pickled, the logged changes are undone.

The log belongs to the process, since a leftover outlives the run or `Session` that made it.
"""

import math
import sys
import warnings
from argparse import Namespace
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from operator import is_
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from pytest_claims.trials.identity.fingerprint import ATOMS, is_patch
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.names import Place
from pytest_claims.trials.identity.project import project_modules
from pytest_claims.trials.processes.pickler import MOST_BYTES_OF_A_GLOBAL, TooLarge, dumps

_MOST_OBJECTS = 50_000  # in one global of a module
_ABSENT = object()
_DICTS = (dict, defaultdict, OrderedDict, Counter)
_SEQUENCES = (list, set, deque)


class _Items(tuple[Any, ...]):
    """The contents of a list or a set, which are logged as one entry."""


@dataclass
class _Changed:
    """One object that trials have changed."""

    target: Any
    # Of a container, by key: what trials found there and what they left, the latest last.
    entries: dict[Any, list[tuple[Any, Any]]] = field(default_factory=dict)
    # Of an array, or any other object that can't be taken apart: its pickle before the change.
    original: bytes | None = None


_log: dict[int, _Changed] = {}


class Snapshot:
    """The objects that one check's experiments can reach, as they stood before its trials."""

    def __init__(self, tasks: Iterable[Task], is_project: Callable[[str], bool]) -> None:
        self._is_project = is_project
        self._containers: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._pickles: dict[int, tuple[Any, bytes]] = {}
        self._seen: dict[int, object] = {}
        self.too_large: set[Place] = set()  # to be watched, and so to be sent
        for name in {*project_modules(), "__main__", *(m for t in tasks for m in t.modules)}:
            if module := sys.modules.get(name):
                self._note(module)
        for name in filter(is_project, {module for task in tasks for module in task.modules}):
            for value in list(getattr(sys.modules.get(name), "__dict__", {}).values()):
                if isinstance(value, type):
                    self._note(value)
        for task in tasks:
            self._walk([task.experiment.fn, *filter(callable, task.experiment.kwargs.values())])
            for place, value in task.reached.items():
                if not self._walk([value], is_limited=place[0] != "__main__"):
                    self.too_large.add(place)

    def log_changes(self) -> None:
        """Everything that has changed since the last call is taken to be the work of trials."""
        for number, (container, before) in self._containers.items():
            now = _entries(container)
            if len(now) == len(before) and all(map(_is_same, now.values(), before.values())):
                continue
            for key in before | now:
                old, new = before.get(key, _ABSENT), now.get(key, _ABSENT)
                if not _is_same(old, new) and self._could_be_sent(container, new):
                    entries = _log.setdefault(number, _Changed(container)).entries
                    earlier = entries.get(key, [])
                    # The one before is kept too, since monkeypatch may bring it back.
                    others = [pair for pair in earlier if not _is_same(pair[1], old)][-1:]
                    entries[key] = [*others, (_before_trials(earlier, old), new)]
            self._containers[number] = container, now
        for number, (target, original) in self._pickles.items():
            if number not in _log and _pickled(target) != original:
                _log[number] = _Changed(target, original=original)

    def _could_be_sent(self, container: Any, value: Any) -> bool:
        """A library's own housekeeping is never sent, and is better left alone."""
        if isinstance(container, ModuleType | type):
            home = container.__module__ if isinstance(container, type) else container.__name__
            return self._is_project(home) or is_patch(value, self._is_project)
        return True

    def _note(self, container: Any) -> Iterable[Any]:
        _, entries = self._containers.setdefault(id(container), (container, _entries(container)))
        return entries[None] if isinstance(container, _SEQUENCES) else entries.values()

    def _walk(self, waiting: list[Any], is_limited: bool = False) -> bool:
        """Return whether all that these objects hold was noted."""
        most_seen = len(self._seen) + _MOST_OBJECTS if is_limited else math.inf
        room = MOST_BYTES_OF_A_GLOBAL if is_limited else math.inf
        while waiting and len(self._seen) < most_seen:
            value = waiting.pop()
            if type(value) in ATOMS or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if (parts := self._parts(value)) is not None:
                waiting += [part for part in parts if type(part) not in ATOMS]
                continue
            try:
                if original := _pickled(value, room):
                    self._pickles[id(value)] = value, original
                    room -= len(original)
            except TooLarge:
                return False
        return not waiting

    def _parts(self, value: Any) -> Iterable[Any] | None:
        """The objects that it holds, or None if only its pickle can show that it has changed."""
        kind = type(value)
        if isinstance(value, ModuleType | bytes):
            return ()
        if isinstance(value, type):
            members = self._note(value)
            return [*members, *value.__bases__] if self._is_project(value.__module__) else ()
        if kind is FunctionType:
            if value.__globals__ is not getattr(
                sys.modules.get(value.__module__), "__dict__", None
            ):
                self._note(value.__globals__)  # as of a function that `exec` has made
            return [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        if kind is partial:
            return [value.func, value.args, value.keywords]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if kind in (*_DICTS, *_SEQUENCES, CellType):
            return self._note(value)
        if isinstance(value, tuple | frozenset):
            return value
        is_ours = kind in (Namespace, SimpleNamespace) or self._is_project(kind.__module__)
        if is_ours and hasattr(value, "__dict__"):
            items = self._note(value) if isinstance(value, (*_DICTS, *_SEQUENCES)) else ()
            return [kind, vars(value), *items]
        if callable(value) and "__wrapped__" in dir(value):
            return [value.__wrapped__]
        return None


@contextmanager
def undone(is_verifying: object) -> Iterator[dict[int, bytes]]:
    """Take the logged changes out of their containers for a moment.

    Yields the original pickles of the other changed objects, by their ids. Where nothing is
    verified, keys and other workers have to see things as they are, and nothing is undone.
    """
    if not is_verifying:
        yield {}
        return
    for number in [n for n, changed in _log.items() if sys.getrefcount(changed.target) <= 2]:
        del _log[number]  # only the log still holds it
    with ExitStack() as redo:
        for changed in list(_log.values()):
            now = _entries(changed.target) if changed.entries else {}
            for key, pairs in reversed(changed.entries.items()):
                left = now.get(key, _ABSENT)
                if not _is_same(original := _before_trials(pairs, left), left):
                    redo.callback(_put, changed.target, key, left)
                    _put(changed.target, key, original)
        yield {number: changed.original for number, changed in _log.items() if changed.original}


def _before_trials(pairs: list[tuple[Any, Any]], value: Any) -> Any:
    """A value that no trial has left, such as a fixture's patch, stands for itself."""
    return next((old for old, new in reversed(pairs) if _is_same(new, value)), value)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) is _Items and len(a) == len(b) and all(map(is_, a, b)))


def _entries(container: Any) -> dict[Any, Any]:
    if isinstance(container, CellType):
        with suppress(ValueError):  # not yet assigned
            return {None: container.cell_contents}
        return {}
    if isinstance(container, _SEQUENCES):
        return {None: _Items(container)}
    return dict.copy(container) if isinstance(container, dict) else dict(vars(container))


def _put(container: Any, key: Any, value: Any) -> None:
    with suppress(Exception):  # a container that refuses was not changed in this way either
        if isinstance(container, _SEQUENCES):
            container.clear()
            (container.update if isinstance(container, set) else container.extend)(value)
        elif isinstance(container, dict):
            container.__delitem__(key) if value is _ABSENT else container.__setitem__(key, value)
        else:
            name = "cell_contents" if key is None else key
            delattr(container, name) if value is _ABSENT else setattr(container, name, value)


def _pickled(value: Any, most_bytes: float = math.inf) -> bytes | None:
    """None for what can't be pickled, and so can't be sent either."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return dumps(value, most_bytes=most_bytes)
    except TooLarge:
        raise
    except Exception:
        return None
