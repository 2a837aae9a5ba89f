"""An experiment packed up for another process."""

import functools
import importlib
import io
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cloudpickle

from pytest_claims.trials.identity.fingerprint import Fingerprint, Place, look_up
from pytest_claims.trials.identity.keys import Task
from pytest_claims.trials.identity.project import Uncertain, is_test_file, project_modules

_CACHED = type(functools.cache(len))


@dataclass(frozen=True)
class Parcel:
    experiment: bytes
    warning_filters: list[bytes]
    threads: int
    # The other process imports these modules itself, and must find these globals in them.
    project: frozenset[str]
    context: dict[Place, str]

    def first_difference(self, verified: set[tuple[Place, str]]) -> str | None:
        """A global that is not here what it is in pytest. Those that agree join `verified`."""
        fingerprint = Fingerprint(self.project.__contains__)
        for place, digest in self.context.items():
            if (place, digest) not in verified:
                try:
                    importlib.import_module(place[0])
                    if fingerprint.entry(place, look_up(place)) != digest:
                        return ".".join(place)
                except (ImportError, Uncertain):
                    return ".".join(place)
                verified.add((place, digest))
        return None


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would send a test file's @cache function by name, which can't be imported.
        by_value = cloudpickle.list_registry_pickle_by_value
        if isinstance(value, _CACHED) and value.__module__ in by_value():
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


class Packer:
    def __init__(self, test_patterns: list[str], threads: int) -> None:
        self._patterns = [*test_patterns, "conftest.py"]
        self._threads = threads
        self._modules_seen = 0
        self._project: frozenset[str] = frozenset()
        self._by_value: set[str] = set()

    def pack(self, task: Task) -> bytes:
        """Raises Uncertain if another process could not be trusted to give the same values."""
        if task.local_reason:
            raise Uncertain(task.local_reason)
        if len(sys.modules) != self._modules_seen:
            files = project_modules()
            self._modules_seen, self._project = len(sys.modules), frozenset(files)
            self._by_value = {n for n, file in files.items() if is_test_file(file, self._patterns)}
        try:
            with ExitStack() as undo:
                # Only pytest can import a test file, so what one defines travels by value.
                reached = {module for module, _ in task.context}
                for name in reached & self._by_value - cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(sys.modules[name])
                    undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
                experiment = _dumps(task.experiment)
                filters = [_dumps(entry) for entry in warnings.filters]
        except Exception as error:
            raise Uncertain(f"it can't be pickled ({error})") from None
        sent = self._by_value | {"__main__"}
        context = {p: digest for p, digest in task.context.items() if p[0] not in sent}
        return pickle.dumps(
            Parcel(
                experiment, filters, self._threads, self._project | reached - {"__main__"}, context
            )
        )
