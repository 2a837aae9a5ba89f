"""What a `child.Child` runs: it loads parcels and runs their seeds until its parent is gone."""

import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError, explain
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.contents import file_digest
from pytest_claims.trials.identity.fingerprint import Caches
from pytest_claims.trials.identity.names import Place
from pytest_claims.trials.identity.project import module_file, project_modules
from pytest_claims.trials.isolation import Isolation, seeded_imports
from pytest_claims.trials.processes.child import Inventory, Reply, Request, pump
from pytest_claims.trials.processes.parcel import Parcel
from pytest_claims.trials.watch import Watch


@dataclass
class _Loaded:
    parcel: Parcel
    experiment: Experiment
    isolation: Isolation
    warning_filters: list[Any]
    globals_left: dict[Place, str]  # as its own latest trial left them
    origin: str = "child"
    trials: int = 0


class _Server:
    def __init__(self) -> None:
        self._loaded: dict[str, _Loaded] = {}
        self._unpacked: dict[str, Experiment] = {}
        self._latest: _Loaded | None = None
        self._caches = Caches()
        self._as_imported: dict[Place, str] = {}  # before any trial filled a cache in them
        self._as_first_loaded: dict[Place, str] = {}  # the same, as keys with a repeat read them
        self._project: set[str] = set()
        self._inventory = (0, Inventory(frozenset(), {}, {}, ""))

    def answer(self, request: Request) -> Reply:
        if request.forget:
            self._loaded.clear()
        reply = self._load(request.key, request.parcel) if request.parcel else Reply("done")
        if reply.status == "done" and request.seed is not None:
            loaded = self._loaded[request.key]
            watch = Watch(loaded.parcel.names if request.look else ())
            reply = replace(self._run(loaded, request.seed, watch), footprint=watch.footprint)
        return replace(reply, inventory=self._take_inventory()) if request.inventory else reply

    def _load(self, key: str, packed: bytes) -> Reply:
        try:
            parcel: Parcel = pickle.loads(packed)
            self._project |= parcel.project
            with seeded_imports():
                if key not in self._unpacked:
                    self._unpacked = pickle.loads(parcel.experiments)
                experiment = self._unpacked.pop(key)
                now = parcel.globals_here(self._caches, exact=False)
            compared = parcel.globals_here(self._caches, exact=True) if parcel.exact else now
            self._as_imported = compared | self._as_imported
            untouched = {
                place: self._as_first_loaded.setdefault(place, now[place]) for place in now
            }
        except Exception as error:
            return Reply("unloadable", explain(error))
        for place, digest in parcel.context.items():
            if digest != self._as_imported.get(place):
                return Reply("differs", ".".join(place))
        filters = []
        for packed_filter in parcel.warning_filters:
            with suppress(Exception):  # a warning that can't be imported here can't be raised here
                filters.append(pickle.loads(packed_filter))
        self._loaded[key] = _Loaded(
            parcel, experiment, Isolation(parcel.threads), filters, untouched
        )
        return Reply("done")

    def _switch_to(self, loaded: _Loaded) -> None:
        """Results get an origin of their own once another experiment has changed their globals."""
        if (latest := self._latest) is not loaded:
            if latest:
                latest.globals_left = latest.parcel.globals_here(self._caches, exact=False)
            if loaded.globals_left != loaded.parcel.globals_here(self._caches, exact=False):
                loaded.origin = os.urandom(8).hex()
        self._latest = loaded

    def _run(self, loaded: _Loaded, seed: int, watch: Watch) -> Reply:
        self._switch_to(loaded)
        predecessors, loaded.trials = loaded.trials, loaded.trials + 1
        try:
            with warnings.catch_warnings():
                warnings.filters = loaded.warning_filters  # so that `-W error` means the same here
                result = loaded.isolation.run(loaded.experiment, seed, watch)
            return Reply(
                "done", result=replace(result, origin=loaded.origin, predecessors=predecessors)
            )
        except ClaimError as error:
            return Reply("raised", explain(error))
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals["__name__"].startswith("pytest_claims."):
                frames = frames.tb_next
            return Reply("raised", "".join(traceback.format_exception(type(error), error, frames)))

    def _take_inventory(self) -> Inventory:
        if self._inventory[0] != len(sys.modules):
            files = {name: module_file(name) for name in self._project} | project_modules()
            inventory = Inventory(
                packages=frozenset(name.partition(".")[0] for name in list(sys.modules)),
                versions=_versions(),
                sources={name: _first_digest(file) for name, file in files.items() if file},
                cpu=environment.cpu(),
            )
            self._inventory = (len(sys.modules), inventory)
        return self._inventory[1]


_versions = cache(environment.versions)


@cache
def _first_digest(file: str) -> str:
    return file_digest(Path(file))


def serve() -> None:
    # The pipes move out of the way of an experiment that prints or reads.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[Request] = SimpleQueue()

    def listen() -> None:
        pump(requests, inbox)
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    server = _Server()
    while True:
        pickle.dump(server.answer(inbox.get()), replies)
        replies.flush()
