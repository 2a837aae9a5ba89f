"""What a `child.Child` runs: it loads parcels and runs their seeds until its parent is gone."""

import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.fingerprint import Place
from pytest_claims.trials.identity.project import file_digest, module_file, project_modules
from pytest_claims.trials.isolation import Isolation
from pytest_claims.trials.processes.child import Inventory, Reply, Request, pump
from pytest_claims.trials.processes.parcel import Parcel


class _Server:
    def __init__(self) -> None:
        self._parcels: dict[str, tuple[Experiment, Isolation, list[Any]]] = {}
        self._verified: set[tuple[Place, str]] = set()
        self._project: set[str] = set()
        self._inventory = (0, Inventory(frozenset(), {}, {}, ""))

    def answer(self, request: Request) -> Reply:
        if request.forget:
            self._parcels.clear()
        refusal = self._load(request.key, request.parcel) if request.parcel else None
        reply = refusal or self._run(request.key, request.seed)
        return replace(reply, inventory=self._take_inventory()) if request.inventory else reply

    def _load(self, key: str, packed: bytes) -> Reply | None:
        try:
            parcel: Parcel = pickle.loads(packed)
            self._project |= parcel.project
            experiment = pickle.loads(parcel.experiment)
            if difference := parcel.first_difference(self._verified):
                return Reply("differs", difference)
        except Exception as error:
            return Reply("unloadable", f"{type(error).__name__}: {error}")
        filters = []
        for packed_filter in parcel.warning_filters:
            with suppress(Exception):  # a warning that can't be imported here can't be raised here
                filters.append(pickle.loads(packed_filter))
        self._parcels[key] = (experiment, Isolation(parcel.threads), filters)
        return None

    def _run(self, key: str, seed: int | None) -> Reply:
        if seed is None:
            return Reply("done")
        experiment, isolation, filters = self._parcels[key]
        try:
            with warnings.catch_warnings():
                warnings.filters = filters  # so that `-W error` means the same here
                return Reply("done", *isolation.run(experiment, seed))
        except ClaimError as error:
            return Reply("raised", str(error))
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
