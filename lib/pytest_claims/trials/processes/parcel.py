"""An experiment packed up for another process."""

import functools
import importlib
import io
import math
import pickle
import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle

from pytest_claims.trials.identity.fingerprint import Caches, Fingerprint
from pytest_claims.trials.identity.keys import Keys, Task
from pytest_claims.trials.identity.names import Place, look_up
from pytest_claims.trials.identity.project import Uncertain, is_test_file, project_modules

_CACHED = type(functools.cache(len))


@dataclass(frozen=True)
class Parcel:
    experiments: bytes  # by key: this one, and any packed together with it
    warning_filters: list[bytes]
    threads: int
    # The other process imports these modules itself, and must find these globals in them.
    project: frozenset[str]
    context: dict[Place, str]
    assigned: Collection[Place]
    exact: bool
    names: Collection[str]  # for `Watch`

    def globals_here(self, caches: Caches, exact: bool) -> dict[Place, str]:
        """The digests that the context's globals have in this process."""
        fingerprint, found = Fingerprint(self.project.__contains__, caches, exact), {}
        for place in self.context:
            with suppress(ImportError, Uncertain):
                importlib.import_module(place[0])
                value = look_up(place)
                if place in self.assigned and not exact:
                    value = caches.as_first_seen(place, value)
                found[place] = fingerprint.entry(place, value)
        return found


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would send a test file's @cache function by name, which can't be imported.
        by_value = cloudpickle.list_registry_pickle_by_value
        if isinstance(value, _CACHED) and value.__module__ in by_value():
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class _BoundedBuffer(io.BytesIO):
    room = math.inf

    def write(self, data: Any) -> int:
        self.room -= memoryview(data).nbytes
        if self.room < 0:
            raise ValueError("it is too large")
        return super().write(data)


def _dumps(value: object, most_bytes: float = math.inf) -> bytes:
    buffer = _BoundedBuffer()
    buffer.room = most_bytes
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def warning_filters() -> list[bytes]:
    return [_dumps(entry) for entry in warnings.filters]


class Packer:
    def __init__(self, test_patterns: list[str], threads: int, keys: Keys) -> None:
        self._patterns = [*test_patterns, "conftest.py"]
        self._threads, self._keys = threads, keys

    def pack(self, task: Task) -> bytes:
        """Raises Uncertain if another process could not be trusted to give our values."""
        if task.local_reason:
            raise Uncertain(task.local_reason)
        return self.pack_together([task], must_match=True)[task.key]

    def pack_together(
        self, tasks: list[Task], most_bytes: float = math.inf, must_match: bool = False
    ) -> dict[str, bytes]:
        """By key. In a process that loads several of them, they share their globals as here."""
        files = project_modules()
        by_value = {name for name, file in files.items() if is_test_file(file, self._patterns)}
        try:
            with ExitStack() as undo:
                # Only pytest can import a test file, so what one defines travels by value.
                for name in by_value - cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(sys.modules[name])
                    undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
                experiments = _dumps({task.key: task.experiment for task in tasks}, most_bytes)
                filters = warning_filters()
        except Exception as error:
            raise Uncertain(f"it can't be pickled ({error})") from None
        sent, parcels = by_value | {"__main__"}, {}
        for task in tasks:
            context = {p: d for p, d in task.context.items() if must_match and p[0] not in sent}
            project = frozenset([*files, *filter(self._keys.is_project, task.modules)])
            setting = filters, self._threads, project - {"__main__"}, context, task.assigned
            parcel = Parcel(experiments, *setting, self._keys.exact, task.names)
            parcels[task.key] = pickle.dumps(parcel)
        return parcels
